"""The signatures of a tensor's methods, for type checkers. They follow NumPy's."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex, TypedDict, TypeVar, Unpack

from numpy.typing import DTypeLike

R = TypeVar("R", covariant=True)
Shape = SupportsIndex | Sequence[SupportsIndex]
Axis = Shape | None
Dtype = DTypeLike | None


class Unary(Protocol[R]):
    def __call__(self) -> R: ...


class Binary(Protocol[R]):
    def __call__(self, other: Any, /) -> R: ...


class Chosen(TypedDict, total=False):
    keepdims: bool
    where: Any
    initial: Any


class Total(Protocol[R]):
    def __call__(self, axis: Axis = None, dtype: Dtype = None, **options: Unpack[Chosen]) -> R: ...


class Extreme(Protocol[R]):
    def __call__(self, axis: Axis = None, **options: Unpack[Chosen]) -> R: ...


class Method(Protocol[R]):
    def __call__(self, *args: Any, **kwargs: Any) -> R: ...

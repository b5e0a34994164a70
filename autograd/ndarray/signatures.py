"""The signatures of a tensor's methods, for type checkers. They follow NumPy's."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex, TypeVar

from numpy.typing import DTypeLike

R = TypeVar("R", covariant=True)
Shape = SupportsIndex | Sequence[SupportsIndex]
Axis = Shape | None
Dtype = DTypeLike | None


class Unary(Protocol[R]):
    def __call__(self) -> R: ...


class Binary(Protocol[R]):
    def __call__(self, other: Any, /) -> R: ...


class Total(Protocol[R]):
    def __call__(
        self,
        axis: Axis = None,
        dtype: Dtype = None,
        *,
        keepdims: bool = False,
        initial: Any = ...,
        where: Any = ...,
    ) -> R: ...


class Extreme(Protocol[R]):
    def __call__(
        self, axis: Axis = None, *, keepdims: bool = False, initial: Any = ..., where: Any = ...
    ) -> R: ...


class Spread(Protocol[R]):
    def __call__(
        self,
        axis: Axis = None,
        dtype: Dtype = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
        where: Any = ...,
        correction: float = ...,
    ) -> R: ...


class Method(Protocol[R]):
    def __call__(self, *args: Any, **kwargs: Any) -> R: ...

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


class Mean(Protocol[R]):
    def __call__(
        self, axis: Axis = None, dtype: Dtype = None, *, keepdims: bool = False, where: Any = ...
    ) -> R: ...


class Place(Protocol[R]):
    def __call__(self, axis: SupportsIndex | None = None, *, keepdims: bool = False) -> R: ...


class Truth(Protocol[R]):
    def __call__(self, axis: Axis = None, *, keepdims: bool = False, where: Any = ...) -> R: ...


class Spread(Protocol[R]):
    def __call__(
        self,
        axis: Axis = None,
        dtype: Dtype = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
        where: Any = ...,
        mean: Any = ...,
        correction: float = ...,
    ) -> R: ...


class Running(Protocol[R]):
    def __call__(self, axis: Axis = None, dtype: Dtype = None) -> R: ...


class Trace(Protocol[R]):
    def __call__(
        self, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Dtype = ...
    ) -> R: ...


class Diagonal(Protocol[R]):
    def __call__(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> R: ...


class Squeeze(Protocol[R]):
    def __call__(self, axis: Axis = None) -> R: ...


class Round(Protocol[R]):
    def __call__(self, decimals: int = 0) -> R: ...


class Ravel(Protocol[R]):
    def __call__(self, order: str = "C") -> R: ...


class Swap(Protocol[R]):
    def __call__(self, axis1: int, axis2: int) -> R: ...


class Repeat(Protocol[R]):
    def __call__(self, repeats: Any, axis: int | None = None) -> R: ...


class Take(Protocol[R]):
    def __call__(self, indices: Any, axis: int | None = None, *, mode: str = "raise") -> R: ...


class Sort(Protocol[R]):
    def __call__(
        self, axis: int | None = -1, kind: str | None = None, *, stable: Any = ...
    ) -> R: ...

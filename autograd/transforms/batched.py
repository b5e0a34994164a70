"""The box of `vmap`. It looks like one sample, and holds them all along a hidden first axis."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..core import Function, Op, Settings, Value
from ..messages.conversions import library_advice
from ..messages.exits import refusal
from ..ndarray.methods import ArrayMethods
from ..ndarray.operators import Operators
from ..ndarray.views import Handle
from ..ops.operands import taken_out, to_array, value_of
from ..ops.unused import identity
from ..rules.shape import astype_op, copy_op
from ..tensor import Tensor
from ..tree import is_atom, leaves

if TYPE_CHECKING:
    from .batch import Batch

_GIVE_ARRAYS = np.copy, np.where, np.zeros_like, np.ones_like, np.empty_like  # even with no axes


def innermost(x: Value) -> Value:
    """The array or tensor inside `x`, with an axis for each batch, the outermost first."""
    return innermost(x._all()) if type(x) is Batched else x


def batches_of(x: Any) -> list[Batch]:
    """The batches that map `x`, the outermost first."""
    return [*batches_of(x._whole), x._batch] if type(x) is Batched else []


def inside(function: Function, x: Value, *args: Any, **kwargs: Any) -> Value:
    """`x` with `function` applied to the array or tensor inside it."""
    if type(x) is not Batched:
        return function(x, *args, **kwargs)
    return Batched(inside(function, x._all(), *args, **kwargs), x._batch)


def like_a_stack(whole: Value) -> Value:
    """`whole`, or a copy that lies in memory as `np.stack` would lay its samples."""
    array = _array_in(whole)
    if type(array) is not np.ndarray or type(whole) is Batched or array.flags.c_contiguous:
        return whole
    pairs = zip(array.strides[1:], array.shape[1:], strict=True)
    steps = [abs(step) for step, n in pairs if step and n > 1]
    return whole.copy() if steps == sorted(steps, reverse=True) else whole


def is_repeated(whole: Value) -> bool:
    """Is it one sample, broadcast along the batch?"""
    array = _array_in(whole)
    return type(array) is np.ndarray and array.strides[0] == 0


def _array_in(x: Value) -> Value:
    """What holds the numbers of `x`, for a look at its layout."""
    while type(x) is Batched:
        x = x._whole
    return x._live()._value if isinstance(x, Tensor) else x


def _has_c_order(array: Value, ndim: int) -> bool:
    """Are its last `ndim` axes contiguous, in C order?"""
    expected = array.dtype.itemsize
    for axis in range(-1, -ndim - 1, -1):
        if array.shape[axis] > 1 and array.strides[axis] != expected:
            return False
        expected *= array.shape[axis]
    return True


def _refusal(problem: str, remedy: str, *, may_be_caught: bool = False) -> Any:
    def refuse(self: Batched, *args: Any, **kwargs: Any) -> NoReturn:
        self._all()  # which says so if it has escaped
        error = TypeError(
            library_advice()
            or f"Under vmap a mapped value differs from sample to sample, so {problem}. {remedy}"
        )
        raise error if may_be_caught else refusal(error)

    return refuse


def _if_constant(convert: Function, refuse: Function) -> Any:
    """A conversion that only a value can have which is the same in every sample."""

    def method(self: Batched, *args: Any, **kwargs: Any) -> Any:
        whole = self._all()
        if self._varies or not len(whole):
            refuse(self)
        return convert(whole[0], *args, **kwargs)

    return method


def _read_only(x: Value, dtype: Any = None, copy: bool | None = None) -> Value:
    array = np.array(x, dtype)
    array.flags.writeable = bool(copy)  # a write into what seems to be a view would be lost
    return array


_NO_BRANCH = _refusal("Python cannot branch on it", "Choose with np.where(condition, a, b).")
_NO_NUMBER = _refusal(
    "it is no one number",
    "Use np.* functions on it. To write it into np.zeros(n), `import autograd.numpy as np`.",
)
_NO_INDEX = _refusal(  # NumPy asks this of any exponent or index, and then tries other ways
    "it is no one number", "For a slice, use x[i + np.arange(n)].", may_be_caught=True
)
_NO_ARRAY = _refusal(
    "it cannot become, index or go into a plain array",
    "After `import autograd.numpy as np`, np.array([x, y]), np.array(table)[i] and writing "
    "into np.zeros(n) all work.",
)
constant_truth = _if_constant(bool, _NO_BRANCH)


class Batched(Operators[Any], ArrayMethods[Any]):
    def __init__(self, whole: Value, batch: Batch, varies: bool = True) -> None:
        is_view = getattr(whole, "_view", None)  # a later write into its base must not show here
        self._whole = whole._alias() if is_view else whole
        self._batch, self._level = batch, batch.level
        self._varies = varies  # False for a constant, which is mapped only to take mapped values
        self._shape = whole.shape[1:]
        self.ndim = len(self._shape)

    shape: Any = property(operator.attrgetter("_shape"))  # so `x.shape = ...` raises
    ndim = 0
    dtype: Any = property(lambda self: self._whole.dtype)
    size: Any = property(lambda self: math.prod(self.shape))
    _tracked: Any = property(lambda self: getattr(self._all(), "_tracked", False))

    @property  # type: ignore[misc]
    def __class__(self) -> type[Any]:
        """To `isinstance` it is what one sample would be, so that a user's code branches alike."""
        if isinstance(self._whole, Tensor):
            return Tensor
        return np.ndarray if self.shape else self.dtype.type

    def _blank(self) -> Value:
        """A plain array of one sample's shape and dtype."""
        return np.broadcast_to(self.dtype.type(0), self.shape)

    def _all(self) -> Value:
        """All the samples."""
        if not self._batch.is_running():
            raise TypeError(
                "A mapped value has left its vmap: it was stored, or closed over by a primitive or "
                "by another thread. Return it from the mapped function, or pass it as an operand."
            )
        if self._shared:
            self._refresh()
        return self._whole

    def _apply(self, op: Op, operands: Sequence[Value], settings: Settings) -> Value:
        batch = self._batch
        self._all()
        result = batch.apply(op, operands, settings)
        if not batch.maps(result):
            return result
        if not result.shape:  # `+=` changes a 0-d array, and leaves a scalar
            is_copy = self._was_an_array and op in (identity, copy_op, astype_op)
            result._was_an_array = is_copy or op.forward in _GIVE_ARRAYS
        if not self._varies and getattr(op, "pure", True):
            mapped = filter(batch.maps, leaves((list(operands), settings), is_atom))
            result._varies = any(x._varies for x in mapped)
        return result

    def __array_function__(self, function: Function, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.array:  # how `to_array` asks for a copy
            return inside(to_array, self._read(), args[1])
        return super().__array_function__(function, types, args, kwargs)

    def __repr__(self) -> str:
        return f"mapped({self._whole!r})"

    # As a handle

    def _read(self) -> Batched:
        return Batched(value_of(self._all()), self._batch, self._varies)

    def _alias(self) -> Batched:
        return Batched(self._whole, self._batch, self._varies)

    def _become(self, new: Value) -> None:
        self._whole = self._batch.expose(new)
        self._varies = self._batch.maps(new) and new._varies

    def _is_scalar(self) -> bool:
        is_view_of_an_array = not self.shape and self.base is not None and self.base.shape
        return not (self.shape or is_view_of_an_array)

    def _is_immutable(self) -> bool:
        """That a view was taken of it says nothing here, for we take views of scalars too."""
        return self._is_scalar() and not (self._was_an_array or self._view)

    def _check_writable(self) -> None:
        if self._is_immutable():
            raise TypeError("Under vmap this is a number, and no array. Write into np.array(x).")

    def _can_be_viewed(self) -> bool:
        return True

    def _layouts(self) -> str:
        if not self.shape:
            return "CS"  # a batch of 0-d arrays looks like a batch of scalars
        array = _array_in(self)
        if isinstance(array, Handle):  # a stand-in knows what holds at every call
            return "C" if array._layouts() == "C" else "CF"
        return "C" if _has_c_order(array, self.ndim) else "CF"

    # As a tensor

    requires_grad = _tracked
    name = property(lambda self: getattr(self._whole, "name", None))

    @property
    def data(self) -> Value:
        """A read-only view of the values."""
        values = np.broadcast_to(taken_out(self), self.shape)
        values._link(self, lambda x: np.broadcast_to(value_of(x), x.shape))  # type: ignore[attr-defined]
        return values

    def detach(self) -> Value:
        return inside(lambda x: x.detach() if isinstance(x, Tensor) else x, self)

    def named(self, name: str) -> Batched:
        if isinstance(self._whole, Tensor):
            self._whole.named(name)
        return self

    def _as_tensor(self, requires_grad: bool = False, **options: Any) -> Value:
        return self.backward() if requires_grad else inside(Tensor, self, **options)

    def __deepcopy__(self, memo: Any = None) -> Value:
        return self.copy()

    __copy__ = __deepcopy__
    backward = retain_grad = assign = _refusal("it has no .grad", "Use ag.vmap(ag.grad(f)).")
    item = _if_constant(lambda x, *index: x.item(*index), _NO_NUMBER)
    tolist = _if_constant(lambda x: x.tolist(), _NO_NUMBER)
    __int__ = _if_constant(int, _NO_NUMBER)
    __float__ = _if_constant(float, _NO_NUMBER)
    __complex__ = _if_constant(complex, _NO_NUMBER)
    __index__ = _if_constant(operator.index, _NO_INDEX)
    __hash__ = _if_constant(hash, _NO_NUMBER)
    __array__ = _if_constant(_read_only, _NO_ARRAY)
    __reduce__ = _NO_ARRAY

    def __bool__(self) -> bool:
        return self._batch.truth(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

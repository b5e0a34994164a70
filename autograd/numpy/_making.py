"""The functions that make arrays. Inside a transform, they make what it can write into."""

import functools
from typing import Any

import numpy as np

from ..composites.arrange import gathered
from ..core import Box, Function, Value
from ..mode import MODE
from ..ndarray.views import Handle
from ..ops.operands import as_operand, cast, holds_boxes, is_float, is_stand_in, to_array
from ..ops.tracing import blank
from ..tensor import Tensor, wrap

__all__ = ["array", "asarray", "c_", "eye", "identity", "isscalar", "r_"]
__all__ += ["empty", "empty_like", "full", "full_like", "ones", "ones_like", "zeros", "zeros_like"]


def _is_ours(x: Any) -> bool:
    return isinstance(x, Box) or holds_boxes(x)


def _writable(new: Value, as_tensor: bool = False) -> Value:
    """A new array as what can hold the values of the transforms that are at work."""
    if not (is_stand_in(new) or type(new) is np.ndarray) or new.dtype.kind not in "fiubc":
        return new
    mode = MODE.get()
    if is_float(new) and (as_tensor or mode.differentiating):
        made = wrap(new)
    else:
        made = new if is_stand_in(new) else blank(new)
    if mode.batch and not mode.walking:
        made = mode.batch.repeat(made)
        made._varies, made._was_an_array = is_stand_in(new), True
    return made


def _making(function: Function) -> Function:
    @functools.wraps(function, assigned=("__name__", "__qualname__"))
    def make(*args: Any, **kwargs: Any) -> Value:
        """As NumPy's, but like a tensor or inside a transform, the result can take tensors."""
        if not function.__name__.endswith("_like"):
            return _writable(function(*args, **kwargs))
        a, *rest = args or [kwargs.pop("a")]
        a = as_operand(a) if holds_boxes(a) else a
        return _writable(function(a, *rest, **kwargs), as_tensor=isinstance(a, Tensor))

    return make


zeros, zeros_like = _making(np.zeros), _making(np.zeros_like)
ones, ones_like = _making(np.ones), _making(np.ones_like)
eye, identity = _making(np.eye), _making(np.identity)
# Zeros will do for `empty`, and a function that leaves some of them gives the same value each time.
empty, empty_like = zeros, zeros_like


def asarray(a: Any, dtype: Any = None, order: Any = None, **options: Any) -> Value:
    """As `np.asarray`, but a tensor stays one, and nested lists of tensors become one."""
    if not _is_ours(a):
        return np.asarray(a, dtype, order, **options)
    return array(a, dtype, order=order, **{"copy": None, **options})


def array(object: Any, dtype: Any = None, *, copy: Any = True, **options: Any) -> Value:
    """As `np.array`, but a tensor stays one, and nested lists of tensors become one."""
    if not _is_ours(object):
        new = np.array(object, dtype, copy=copy, **options)
        return _writable(new) if copy else new
    x = as_operand(object) if dtype is None else cast(object, dtype)
    missing_axes = options.get("ndmin", 0) - x.ndim
    if missing_axes > 0:
        x = x.reshape((1,) * missing_axes + x.shape)
    if isinstance(x, Handle) and not x._can_be_viewed():  # a scalar becomes a 0-d array
        return np.copy(x)  # type: ignore[call-overload]
    is_new = holds_boxes(object)
    return np.copy(x, options.get("order") or "K") if copy and not is_new else x


def full(shape: Any, fill_value: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Value:
    """As `np.full`. The value may be a tensor."""
    if not _is_ours(fill_value):
        return _writable(np.full(shape, fill_value, dtype, *args, **kwargs))
    return np.broadcast_to(asarray(fill_value, dtype), shape).copy()


def full_like(a: Any, fill_value: Any, *args: Any, **kwargs: Any) -> Value:
    """As `np.full_like`. The value may be a tensor."""
    if not (_is_ours(a) or _is_ours(fill_value)):
        return _writable(np.full_like(a, fill_value, *args, **kwargs))
    like = zeros_like(a, *args, **kwargs)
    if _is_ours(fill_value):
        return full(like.shape, fill_value, like.dtype)
    return _writable(np.full(like.shape, fill_value, like.dtype), isinstance(like, Tensor))


def isscalar(element: Any) -> bool:
    """As `np.isscalar`, and true of a tensor where NumPy would have a scalar."""
    return bool(element._is_scalar()) if isinstance(element, Handle) else np.isscalar(element)


class Joiner:
    """`np.r_` or `np.c_`. NumPy's own, run on the entries' positions, shows where each goes."""

    def __init__(self, numpys: Any) -> None:
        self._numpys = numpys

    def __getitem__(self, key: Any) -> Value:
        items = list(key) if type(key) is tuple else [key]
        if not any(map(_is_ours, items)):
            return self._numpys[key]
        directives = [items.pop(0)] if isinstance(items[0], str) else []
        parts = [np.r_[x] if type(x) is slice else as_operand(x) for x in items]
        # Python's numbers take the others' dtype.
        pairs = zip(items, parts, strict=True)
        kinds = [x if type(x) in (int, float, complex) else part.dtype for x, part in pairs]
        parts = [cast(part, np.result_type(*kinds)) for part in parts]
        return gathered(lambda places: to_array(self._numpys[(*directives, *places)]), parts)


r_, c_ = Joiner(np.r_), Joiner(np.c_)

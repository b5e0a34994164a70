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
_NEEDS_A_COPY = "This array can only be made by copying. Pass copy=None to allow that."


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
        """As NumPy's, but inside a transform the result can take tensors.

        >>> import autograd.numpy as np
        >>> def f(x):
        ...     row = np.zeros(2)
        ...     row[0] = x * x
        ...     return row.sum()
        >>> print(ag.grad(f)(3.0))
        6.0
        """
        return _writable(function(*args, **kwargs))

    return make


def _making_like(function: Function) -> Function:
    @functools.wraps(function, assigned=("__name__", "__qualname__"))
    def make(a: Any, *args: Any, **kwargs: Any) -> Value:
        """As NumPy's, but like a tensor or inside a transform, the result can take tensors.

        >>> import autograd.numpy as np
        >>> type(np.zeros_like(ag.Tensor([1.0, 2.0]))).__name__
        'Tensor'
        """
        a = as_operand(a) if holds_boxes(a) else a
        return _writable(function(a, *args, **kwargs), as_tensor=isinstance(a, Tensor))

    return make


zeros, zeros_like = _making(np.zeros), _making_like(np.zeros_like)
ones, ones_like = _making(np.ones), _making_like(np.ones_like)
eye, identity = _making(np.eye), _making(np.identity)
# Zeros will do for `empty`, and a function that leaves some of them gives the same value each time.
empty, empty_like = zeros, zeros_like


def asarray(a: Any, dtype: Any = None, order: Any = None, **options: Any) -> Value:
    """As `np.asarray`, but a tensor stays one, and nested lists of tensors become one.

    >>> import autograd.numpy as np
    >>> t = ag.Tensor([1.0, 2.0])
    >>> np.asarray(t) is t
    True
    """
    if not _is_ours(a):
        return np.asarray(a, dtype, order, **options)
    np.asarray(np.zeros(()), None, order, **options)  # NumPy judges the options
    return array(a, dtype, order=order, copy=options.get("copy"))


def array(object: Any, dtype: Any = None, *, copy: Any = True, **options: Any) -> Value:
    """As `np.array`, but a tensor stays one, and nested lists of tensors become one.

    >>> import autograd.numpy as np
    >>> print(ag.grad(lambda x: np.array([x, x * x]).sum())(3.0))
    7.0
    """
    if not _is_ours(object):
        new = np.array(object, dtype, copy=copy, **options)
        return _writable(new) if copy else new
    x = as_operand(object) if dtype is None else cast(object, dtype)
    # NumPy judges the options, and adds the axes that `ndmin` asks for.
    ndim = np.array(np.zeros((1,) * x.ndim), **options).ndim
    order: Any = (options.get("order") or "K").upper()
    is_new = holds_boxes(object) or x.dtype != object.dtype
    is_a_scalar = isinstance(x, Handle) and not x._can_be_viewed()  # it becomes a 0-d array
    may_copy = copy is None or bool(copy)
    if (is_new or is_a_scalar) and not may_copy:
        raise ValueError(_NEEDS_A_COPY)
    if is_a_scalar or (copy and not is_new):
        x = np.copy(x, order)
    elif order in ("C", "F"):
        x = _in_order(x, order, may_copy)
    return x if ndim == x.ndim else x[(None,) * (ndim - x.ndim)]


def _in_order(x: Value, order: Any, may_copy: bool) -> Value:
    """A view of `x` if NumPy would have laid that out in this order, and otherwise a copy."""
    if not isinstance(x, Handle):
        return np.array(x, order=order, copy=None if may_copy else False, like=x)

    def step(y: Value) -> Value:
        arrange: Function = np.copy if isinstance(y, Box) else np.asarray
        return arrange(y, order=order)

    result = step(x)
    result._link(x, step)  # as with a reshape, NumPy is then asked whether that step copies
    if not may_copy and result.base is None:
        raise ValueError(_NEEDS_A_COPY)
    return result


def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", **options: Any) -> Value:
    """As `np.full`. The value may be a tensor.

    >>> import autograd.numpy as np
    >>> print(ag.grad(lambda x: np.full(3, x).sum())(1.0))
    3.0
    """
    if not _is_ours(fill_value):
        return _writable(np.full(shape, fill_value, dtype, order, **options))
    np.empty(0, dtype, order, **options)  # NumPy judges the options
    return np.copy(np.broadcast_to(asarray(fill_value, dtype), shape), order or "C")


def full_like(a: Any, fill_value: Any, *args: Any, **kwargs: Any) -> Value:
    """As `np.full_like`. The value may be a tensor.

    >>> import autograd.numpy as np
    >>> print(ag.grad(lambda x: np.full_like([1.0, 2.0], x).sum())(1.0))
    2.0
    """
    if not (_is_ours(a) or _is_ours(fill_value)):
        return _writable(np.full_like(a, fill_value, *args, **kwargs))
    like = zeros_like(a, *args, **kwargs)
    is_by_columns = like._layouts()[0] == "F" if isinstance(like, Handle) else like.flags.fnc
    filled = full(like.shape, fill_value, like.dtype, "F" if is_by_columns else "C")
    return _writable(filled, isinstance(like, Tensor))


def isscalar(element: Any) -> bool:
    """As `np.isscalar`, and true of a tensor where NumPy would have a scalar.

    >>> import autograd.numpy as np
    >>> np.isscalar(ag.Tensor([1.0, 2.0])[0])
    True
    """
    return bool(element._is_scalar()) if isinstance(element, Handle) else np.isscalar(element)


class Joiner:
    """`np.r_` or `np.c_`. NumPy's own, run on the entries' positions, shows where each goes.

    >>> import autograd.numpy as np
    >>> np.r_[0, ag.Tensor([1.0, 2.0])].tolist()
    [0.0, 1.0, 2.0]
    """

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

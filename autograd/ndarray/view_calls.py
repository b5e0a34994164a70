"""Which of NumPy's calls give views, and linking their results to their arguments."""

from typing import Any

import numpy as np

from ..core import Box, Function, Value
from ..ops.copies import freeze
from ..ops.operands import holds_boxes, is_float
from .views import Handle

# NumPy's functions that can give a view of their argument.
VIEWS: set[Function] = {np.reshape, np.ravel, np.squeeze, np.expand_dims, np.real, np.imag}
VIEWS |= {np.transpose, np.swapaxes, np.moveaxis, np.rollaxis, np.einsum}
VIEWS |= {np.matrix_transpose, np.linalg.matrix_transpose, np.diag, np.diagonal, np.linalg.diagonal}
VIEWS |= {np.flip, np.fliplr, np.flipud, np.rot90}
VIEWS |= {np.broadcast_to, np.lib.stride_tricks.sliding_window_view}
_SEVERAL: set[Function] = {np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit}
_SEVERAL |= {np.atleast_1d, np.atleast_2d, np.atleast_3d, np.broadcast_arrays}
_SEVERAL |= {getattr(np, "unstack", np.split)}
VIEWS |= _SEVERAL
_COMPOSED_AS_IN_NUMPY = {np.meshgrid, np.real_if_close}  # so their views are right as they are


def unread_view(function: Function, args: Any, kwargs: Any) -> Any:
    """The call's result as a view that is taken when it is read, if its source is being filled."""
    source = args[0] if args else None
    is_filling = isinstance(source, Handle) and source._is_filling()
    if not is_filling or function in _SEVERAL or holds_boxes([args[1:], kwargs]):
        return None
    return source._unread_view(view_step(function, args, kwargs, source, None))  # type: ignore[union-attr]


def link_views(function: Function, args: Any, kwargs: Any, result: Any) -> None:
    """Make the results of a NumPy call views where NumPy's can be, however we composed them."""
    given = (*args, *kwargs.values())
    several = isinstance(result, (tuple, list))
    for k, y in enumerate(result if several else (result,)):
        if not isinstance(y, Handle) or (y._view is None and function not in VIEWS):
            continue
        if any(y is x for x in given) or function in _COMPOSED_AS_IN_NUMPY:
            continue
        y._refresh()
        y._unlink()
        sources = [x for x in given if isinstance(x, Handle)]
        if several and function.__name__.startswith(("atleast", "broadcast")):
            sources = [x for x in args[k : k + 1] if isinstance(x, Handle)]
        is_product = function is np.einsum and len(args) > (2 if isinstance(args[0], str) else 3)
        is_number = function is np.einsum and not y.shape
        if function in VIEWS and sources and not (is_product or is_number):
            step = view_step(function, args, kwargs, sources[0], k if several else None)
            y._link(sources[0], step)


def view_step(function: Function, args: Any, kwargs: Any, source: Any, k: int | None) -> Function:
    def kept(arg: Any) -> Any:
        """The user may change a shape, an axis or the split points later."""
        return arg if arg is source or (isinstance(arg, Box) and is_float(arg)) else freeze(arg)

    args = [kept(arg) for arg in args]
    kwargs = {name: kept(arg) for name, arg in kwargs.items()}

    def step(x: Value) -> Value:
        swapped = {name: x if arg is source else arg for name, arg in kwargs.items()}
        result = function(*[x if arg is source else arg for arg in args], **swapped)
        return result if k is None else result[k]

    return step

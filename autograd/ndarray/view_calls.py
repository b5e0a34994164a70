"""Which of NumPy's calls give views, and linking their results to their arguments."""

from typing import Any

import numpy as np

from ..core import Function, Value
from .views import Handle

# NumPy's functions that can give a view of their argument.
VIEWS: set[Function] = {np.reshape, np.ravel, np.squeeze, np.expand_dims, np.real, np.imag}
VIEWS |= {np.transpose, np.swapaxes, np.moveaxis, np.rollaxis, np.einsum}
VIEWS |= {np.matrix_transpose, np.linalg.matrix_transpose, np.diag, np.diagonal, np.linalg.diagonal}
VIEWS |= {np.flip, np.fliplr, np.flipud, np.rot90, np.atleast_1d, np.atleast_2d, np.atleast_3d}
VIEWS |= {
    np.split,
    np.array_split,
    np.hsplit,
    np.vsplit,
    np.dsplit,
    getattr(np, "unstack", np.split),
}
VIEWS |= {np.broadcast_to, np.broadcast_arrays, np.lib.stride_tricks.sliding_window_view}
_COMPOSED_AS_IN_NUMPY = {np.meshgrid, np.real_if_close}  # so their views are right as they are


def link_views(function: Function, args: Any, kwargs: Any, result: Any) -> None:
    """Make the results of a NumPy call views where NumPy's can be, however we composed them."""
    given = (*args, *kwargs.values())
    several = isinstance(result, (tuple, list))
    for k, y in enumerate(result if several else (result,)):
        if not isinstance(y, Handle) or (y._view is None and function not in VIEWS):
            continue
        if any(y is x for x in given) or function in _COMPOSED_AS_IN_NUMPY:
            continue
        y._unlink()
        sources = [x for x in given if isinstance(x, Handle)]
        if several and function.__name__.startswith(("atleast", "broadcast")):
            sources = [x for x in args[k : k + 1] if isinstance(x, Handle)]
        is_product = function is np.einsum and len(args) > (2 if isinstance(args[0], str) else 3)
        if function in VIEWS and sources and not is_product:
            y._link(sources[0], _again(function, args, kwargs, sources[0], k if several else None))


def _again(function: Function, args: Any, kwargs: Any, source: Handle, k: int | None) -> Function:
    def step(x: Value) -> Value:
        swapped = {name: x if arg is source else arg for name, arg in kwargs.items()}
        result = function(*[x if arg is source else arg for arg in args], **swapped)
        return result if k is None else result[k]

    return step

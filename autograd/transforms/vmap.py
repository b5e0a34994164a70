"""`vmap`: a function of one sample as a function of a batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import Function, Value
from ..mode import MODE
from ..ndarray.views import Handle
from ..ops.buffers import settled
from ..ops.foreign import check_plain
from ..ops.operands import as_operand
from ..ops.pullback import unshared
from ..tensor import Tensor
from ..tree import leaves, tree_map
from ..wrappers import transform
from . import batch_rules  # noqa: F401 (importing them fills the table)
from .batched import SHARED_WRITE, Batch, Batched

_OWN_COPY = (
    "vmap's function writes into its own copy of an argument, and the caller would not see that. "
    "Write into a .copy() of it, and return the new values."
)


@transform
def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """`f` for every sample along an axis of its arguments at once, with the results stacked.

    `in_axes` is that axis, or one for each argument or for each part of a tree; None passes an
    argument whole. Keyword arguments are mapped along axis 0. `out_axes` places the results' axis.
    """

    def mapped(*args: Any, **kwargs: Any) -> Any:
        batch = Batch()

        def sample(x: Any, axis: int) -> Batched:
            whole = _batch_first(x, axis)
            given.add(id(whole))
            samples.append((x, whole, Batched(whole, batch)))
            return samples[-1][-1]

        def result(y: Any, axis: int) -> Value:
            whole = settled(batch.expose(y))
            is_handle = isinstance(whole, Tensor | Batched)
            whole = whole._alias() if is_handle else unshared(whole, given)
            return np.moveaxis(whole, 0, axis) if axis else whole

        samples: list[tuple[Any, Value, Batched]] = []  # each argument, before and inside
        given: set[int] = set()  # the arrays that a result must not be
        args = _along(in_axes, args, sample, batch, "in_axes")
        kwargs = _along(0, kwargs, sample, batch, "in_axes")
        sizes = [len(whole) for _, whole, _ in samples]
        if len(set(sizes)) != 1:
            found = f"their sizes are {sizes}" if sizes else "none is mapped"
            raise ValueError(
                f"vmap needs mapped arguments of one batch size, but {found}. Name each one's "
                "batch axis in in_axes, with None for those that all samples share."
            )
        batch.size = sizes[0]
        shared = [(x, x.tobytes("A")) for x in leaves(args) if type(x) is np.ndarray]
        results = batch.run(lambda: _along(out_axes, f(*args, **kwargs), result, batch, "out_axes"))
        if any(x.tobytes("A") != before for x, before in shared):
            raise TypeError(SHARED_WRITE)
        for x, whole, sample_inside in samples:
            if sample_inside._whole is not whole:
                _report_write(x, results)
        return results

    return mapped


def _report_write(argument: Any, results: Any) -> None:
    """The function wrote into its copy of an argument. Say so, if the caller expects a change."""
    mode = MODE.get()
    if results is None or (isinstance(argument, Handle) and (mode.differentiating or mode.batch)):
        raise TypeError(_OWN_COPY)


def _along(axes: Any, tree: Any, convert: Function, batch: Batch, name: str) -> Any:
    """`tree` with `convert(leaf, axis)` for each leaf. One axis serves a whole branch."""
    if axes is None:
        if any(map(batch.maps, leaves(tree))):
            raise ValueError("out_axes is None for a result that is mapped. Give it an axis.")
        return tree
    if isinstance(axes, int | np.integer):
        return tree_map(lambda x: convert(x, axes), tree)
    if isinstance(axes, list | tuple) and isinstance(tree, list | tuple):
        matches = len(axes) == len(tree)
    else:
        matches = isinstance(tree, type(axes)) and not isinstance(axes, float | str)
    if not matches:
        raise ValueError(
            f"{name} has {axes!r} where the values are nested as {tree_map(lambda _: 0, tree)}. "
            "Give an integer or None, or one for each of them."
        )
    return tree_map(
        lambda branch, axis: _along(axis, branch, convert, batch, name),
        tree,
        axes,
        is_leaf=lambda branch: branch is not tree,
    )


def _batch_first(x: Any, axis: int) -> Value:
    check_plain(x)
    x = as_operand(x)
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(
            f"vmap cannot map axis {axis} of an argument of shape {x.shape}. Pass arrays, not "
            "lists, with a batch axis; in in_axes, None leaves an argument whole."
        )
    if isinstance(x, Tensor | Batched):
        x._read()  # a view catches up with its base
        x = x._alias()
    return np.moveaxis(x, axis, 0) if axis else x

"""`vmap`: a function of one sample as a function of a batch."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..core import Function, Value
from ..messages.exits import heeding_refusals
from ..ndarray.lineage import lineage_of
from ..ndarray.views import Handle
from ..ops.buffers import settled
from ..ops.foreign import check_plain
from ..ops.operands import as_operand, takes_over
from ..ops.pullback import unshared
from ..tree import leaves, tree_map
from ..wrappers import transform
from .batch import Batch
from .batched import Batched, like_a_stack
from .effects import Effects

for _rules in ".batch_rules", ".batch_indexing":
    importlib.import_module(_rules, __package__)  # which fills the table


@transform
def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """`f` for every sample along an axis of its arguments at once, with the results stacked.

    `in_axes` is that axis, or one for each argument or for each part of a tree; None passes an
    argument whole. Keyword arguments are mapped along axis 0. `out_axes` places the results' axis.
    If `f` draws random numbers or changes anything that the samples share, it runs in a loop.

    >>> ag.vmap(np.dot, in_axes=(0, None))(np.eye(2), np.array([3.0, 4.0]))
    array([3., 4.])
    """

    def mapped(*args: Any, **kwargs: Any) -> Any:
        return _Call(f, in_axes, args, kwargs).results(out_axes)

    return mapped


def on_rows(f: Function, rows: Value) -> Value:
    """`vmap(f)(rows)` for the library's own `f`, which gives one array and has no effects."""
    batch = Batch(len(rows))
    return _own(batch.run(lambda: batch.expose(f(batch.hide(rows)))), {id(rows)})


class _Argument(NamedTuple):
    given: Any
    axis: int
    sample: Batched  # what the function gets
    whole: Value  # what that held at first


class _Call:
    """One call of a mapped function."""

    def __init__(self, f: Function, in_axes: Any, args: Any, kwargs: Any) -> None:
        self.f, self.in_axes, self.args, self.kwargs = f, in_axes, args, kwargs
        self.batch = Batch()
        self.mapped: list[_Argument] = []
        shared: list[Any] = []
        self.samples = self._arguments(self._mapped, shared.append)
        self.batch.size = _one_size([len(x.whole) for x in self.mapped])
        self.effects = Effects(f, *shared)

    def _arguments(self, convert: Function, note_shared: Function = id) -> tuple[Any, Any]:
        args = _along(self.in_axes, self.args, convert, note_shared, "in_axes")
        return args, _along(0, self.kwargs, convert, note_shared, "in_axes")

    def _mapped(self, x: Any, axis: int) -> Batched:
        sample = Batched(_batch_first(x, axis), self.batch)
        self.mapped.append(_Argument(x, axis, sample, sample._whole))
        return sample

    def results(self, out_axes: Any) -> Any:
        batch, (args, kwargs) = self.batch, self.samples
        batch.effects = self.effects
        try:
            outputs = self.effects.run(lambda: batch.run(heeding_refusals, self.f, *args, **kwargs))
        finally:
            batch.effects = None  # a graph may keep the batch, but not the copies that these hold
        is_done = not (self.effects.once and batch.size)
        outputs = outputs if is_done else self._rest_in_a_loop(outputs)
        given = {id(x.whole) for x in self.mapped}  # the arrays that a result must not be

        def result(y: Any, axis: int) -> Value:
            whole = _own(like_a_stack(settled(batch.expose(y))), given)
            return np.moveaxis(whole, 0, axis) if axis else whole

        results = batch.run(_along, out_axes, outputs, result, self._check_shared, "out_axes")
        if is_done:
            self._write_back(slice(None))  # last, since an output may view an argument's old values
        return results

    def _check_shared(self, result: Any) -> None:
        if any(map(self.batch.maps, leaves(result))):
            raise ValueError(
                "out_axes is None for a result that is mapped. Give it an axis."
                + (f" {_loop_advice(self.effects.once[0])}" if self.effects.once else "")
            )

    def _rest_in_a_loop(self, outputs: Any) -> Any:
        """The call has had the effects of one sample. So it stands for the first, and no more.

        To undo them might undo another thread's work, so that is only for a call that cannot stand.
        """
        if self.effects.for_each:
            raise TypeError(
                f"Under vmap a primitive that {self.effects.for_each[0]} has run for all samples, "
                f"so the function cannot go on in a loop. {_loop_advice(self.effects.once[0])}"
            )
        batch, rows = self.batch, []

        def first_sample(y: Any) -> Value:
            return batch.expose(y)[0].copy() if batch.maps(y) else y

        if not (self.effects.has_stored(batch.maps) and self.effects.undo()):
            rows.append(batch.run(tree_map, first_sample, outputs))
            self._write_back(slice(1))
        for i in range(len(rows), batch.size):
            args, kwargs = self._arguments(lambda x, axis, i=i: _moved(x, axis)[i])
            rows.append(self.f(*args, **kwargs))
        return tree_map(batch.stacked, *rows)

    def _write_back(self, rows: slice) -> None:
        """A loop's samples are views of the arguments, so what it writes into them stays."""
        written = [x for x in self.mapped if x.sample._whole is not x.whole]
        for x in written:
            others = [other.given for other in self.mapped if other is not x]
            others += [*self.effects.around.arrays, *self.effects.handles.values()]
            if any(_overlap(x.given, other) for other in others):
                raise TypeError(
                    "vmap's function writes into a mapped argument that it also reaches in another "
                    "way, where it would not see the write. Pass a .copy() of the argument."
                )
        for x in written:
            _moved(x.given, x.axis)[rows] = settled(x.sample._whole)[rows]


def _loop_advice(effect: str) -> str:
    return (
        f"The function {effect}, which differs from sample to sample. Make such values before the "
        "call, and pass them in: ag.vmap(f)(x, rng.normal(size=len(x))) with f(x, noise)."
    )


def _along(axes: Any, tree: Any, convert: Function, note_shared: Function, name: str) -> Any:
    """`tree` with `convert(leaf, axis)` for each leaf. One axis serves a whole branch."""
    if axes is None:
        note_shared(tree)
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
        lambda branch, axis: _along(axis, branch, convert, note_shared, name),
        tree,
        axes,
        is_leaf=lambda branch: branch is not tree,
    )


def _one_size(sizes: list[int]) -> int:
    if len(set(sizes)) != 1:
        found = f"their sizes are {sizes}" if sizes else "none is mapped"
        raise ValueError(
            f"vmap needs mapped arguments of one batch size, but {found}. Name each one's "
            "batch axis in in_axes, with None for those that all samples share."
        )
    return sizes[0]


def _batch_first(x: Any, axis: int) -> Value:
    check_plain(x)
    x = as_operand(x)
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(
            f"vmap cannot map axis {axis} of an argument of shape {x.shape}. Pass arrays, not "
            "lists, with a batch axis; in in_axes, None leaves an argument whole."
        )
    if takes_over(x):
        x._read()  # a view catches up with its base
        x = x._alias()
    return _moved(x, axis)


def _moved(x: Any, axis: int) -> Value:
    return np.moveaxis(as_operand(x), axis, 0) if axis else as_operand(x)


def _own(whole: Value, given: set[int]) -> Value:
    """A result that shares nothing with the arguments or the other results."""
    return whole._alias() if takes_over(whole) else unshared(settled(whole), given)


def _overlap(a: Any, b: Any) -> bool:
    if isinstance(a, Handle) and isinstance(b, Handle):
        return lineage_of(a).root is lineage_of(b).root
    return not (isinstance(a, Handle) or isinstance(b, Handle)) and np.shares_memory(a, b)

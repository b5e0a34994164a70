"""The steps from a root array down to one of its views, to read the view or to write into it."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..core import Box, Function, Op, Value
from ..messages.exits import refusal
from ..ops.copies import is_frozen
from ..ops.operands import holds_boxes, value_of
from ..rules.index import getitem, setitem
from ..tree import is_atom, tree_map

FEW = 8  # a piece under an eighth of its root is quicker to reach by its positions than by steps
_VIEW_OR_COPY = (
    "Whether NumPy would reshape this array to a view or to a copy depends on its layout in "
    "memory, and one of the two was written into. Take a .copy() before or after reshaping."
)


class Indexing(NamedTuple):
    """The step `x[key]`."""

    key: Any

    def __call__(self, x: Value) -> Value:
        return x[self.key if isinstance(x, Box) else plain_index(self.key)]


class Lineage(NamedTuple):
    root: Any
    steps: list[Function]
    trial: Any = None  # what NumPy takes by those steps from an empty array
    is_certain: bool = True  # or does it depend on the layout which steps copy?

    @property
    def is_writable(self) -> bool:
        trial = self.trial
        return not self.steps or (trial.flags.writeable and trial.dtype == self.root.dtype)

    def certain(self) -> Self:
        if not self.is_certain:
            raise refusal(ValueError(_VIEW_OR_COPY))
        return self

    def read(self, index: Any = ...) -> Value:
        """The view's present contents, or those at a plain `index`."""
        positions = self._positions(index)
        if positions is None:
            view = taken(self.root._alias(), self.steps)
            return view if index is ... else getitem(view, index)
        # Gathered in the order of the memory, the entries get the layout that the view would have.
        order = np.argsort([-abs(stride) for stride in positions.strides], stable=True)
        piece = getitem(self.root._alias(), unravelled(positions.transpose(order), self.root.shape))
        return piece if np.all(np.diff(order) > 0) else piece.transpose(np.argsort(order).tolist())

    def written(self, op: Op, index: Any, value: Value) -> Value:
        """The root's contents after a write into the view."""
        levels = [self.root._alias()]
        if self.steps and (positions := self._positions(index, least_steps=1)) is not None:
            return apply(op, value, unravelled(positions, self.root.shape), levels[0])
        for step in self.steps:
            levels.append(step(levels[-1]))
        new = apply(op, value, index, levels.pop())
        for step in reversed(self.steps):
            parent = levels.pop()
            if isinstance(step, Indexing):
                new = apply(setitem, new, step.key, parent)
            elif parent.shape:
                positions = step(np.arange(parent.size).reshape(parent.shape)).reshape(-1)
                new = setitem(new.reshape(-1), unravelled(positions, parent.shape), parent)
            else:
                new = new.reshape(())
        return new

    def _positions(self, index: Any, least_steps: int = 2) -> Value:
        """Where a small piece of a large root lies. Each step on the way would cost a copy."""
        shared = self.root._shared
        is_direct = len(self.steps) + (index is not ...) < least_steps
        if is_direct or not shared.is_filling or not self.is_writable:
            return None
        if holds_boxes([index, *[step.key for step in self.steps if isinstance(step, Indexing)]]):
            return None  # the positions differ from sample to sample, or from call to call
        key = self.root.shape, self.root._layouts()[0]
        if key not in shared.positions:
            numbers = np.arange(self.root.size).reshape(self.root.shape)
            shared.positions[key] = np.asarray(numbers, order=key[1])
        positions = taken(shared.positions[key], self.steps)[index]
        return positions if FEW * positions.size < self.root.size else None


def lineage_of(x: Any) -> Lineage:
    """NumPy itself says which steps copy, and a copy is a root of its own."""
    if not x._view:
        return Lineage(x, [])
    root, chain = x, []
    while root._view and root._view.parent._shared is root._shared:
        chain.append(root)
        root = root._view.parent
    shape, dtype = root.shape, root.dtype
    trials = [dtype.type() if k == "S" else np.empty(shape, dtype, k) for k in root._layouts()]
    views: list[Any] = []  # those on the way from the root
    looks: list[Any] = []  # how each of them lies in the root's memory
    is_certain = True
    for child in reversed(chain):
        results = [child._view.step(trial) for trial in trials]
        is_view = [np.may_share_memory(*pair) for pair in zip(results, trials, strict=True)]
        is_certain = is_certain and len(set(is_view)) == 1
        trials = results
        look = [(y.shape, y.strides, y.dtype, y.flags.writeable) for y in results]
        if not any(is_view):
            root, views, looks = child, [], []
            continue
        # A loop must not make the way ever longer, so a view may take an earlier one's place.
        place, step = len(views), child._view.step
        if look in looks:  # the steps went in a circle, as those of `u = u.T` do
            place = looks.index(look)
            step = views[place]._view.step
        elif views and child is not x and (both := _sliced_twice(views[-1]._view, step)):
            place, step = place - 1, both  # as after `u = u[1:]`; `+=` needs x's own parent
        if place < len(views):
            child._view = child._view._replace(parent=views[place]._view.parent, step=step)
        views[place:], looks[place:] = [child], [look]
    return Lineage(root, [view._view.step for view in views], trials[0], is_certain)


def _sliced_twice(view: Any, step: Function) -> Indexing | None:
    """One step in place of that view's and the next, if both are only slices."""
    ranges = [range(n) for n in view.parent.shape]
    for each in (view.step, step):
        key = each.key if isinstance(each, Indexing) else None
        for axis, part in enumerate(key if type(key) is tuple else [key]):
            if type(part) is not slice or not is_frozen(part):
                return None
            ranges[axis] = ranges[axis][part]
    return Indexing(tuple(slice(r.start, None if r.stop < 0 else r.stop, r.step) for r in ranges))


def unravelled(positions: Value, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """The index that names the entries at those flat positions."""
    # In NumPy 2.4, unravel_index gives wrong numbers for a long column, so it gets a row.
    rows = np.unravel_index(np.ravel(positions), shape)
    return tuple(row.reshape(np.shape(positions))[()] for row in rows)


def taken(x: Value, steps: list[Function]) -> Value:
    for step in steps:
        x = step(x)
    return x


def apply(op: Op, /, *operands: Value, **settings: Any) -> Value:
    """`op(*operands)`, where the highest box may be a part of an index."""
    top = None
    for x in operands:
        for part in x if type(x) is tuple else (x,):
            if isinstance(part, Box) and (top is None or part._level > top._level):
                top = part
    return op.forward(*operands, **settings) if top is None else top._apply(op, operands, settings)


def plain_index(index: Any) -> Any:
    """An index for plain arrays. Where a box has no one value, 0 stands for it."""

    def plain(x: Any) -> Any:
        value = value_of(x)
        value = np.zeros(x.shape, x.dtype)[()] if isinstance(value, Box) else value
        return np.asarray(value) if getattr(x, "_was_an_array", False) else value  # no view

    return tree_map(plain, index, is_leaf=is_atom)

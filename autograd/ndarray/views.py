"""NumPy's views and writes, on values that never change.

A view remembers the step that took it from its parent. A write goes up those steps and gives the
root a new value, and a view that is out of date takes itself from the root again. `+=` makes a new
tensor, as it always has; so it notes which entries NumPy would have changed, and a later use of
those warns.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..core import Box, Function, Op, Value
from ..messages.places import user_line, user_place, warn
from ..mode import MODE, using
from ..ops.buffers import is_basic
from ..ops.operands import as_operand, is_float, is_mapped, value_of
from ..ops.unused import add_at
from ..rules.index import getitem, setitem
from ..tree import is_atom, tree_map


class Shared:
    """What a tensor and its views have in common."""

    has_changed = False  # in any of the ways below
    writes = 0
    missed_a_change = False
    left_behind_at: Any = None  # the line that updated the root and gave it a `Shared` of its own


class View(NamedTuple):
    parent: Any
    step: Function  # from the parent, or any array of its shape, to the view
    writes: int  # how many the view has seen
    recording: bool


class Missed(NamedTuple):
    entries: Any  # not 0 where NumPy's `+=` would have changed the root
    place: Any  # the line that did it


class Indexing(NamedTuple):
    key: Any

    def __call__(self, x: Value) -> Value:
        return x[self.key if isinstance(x, Box) else _plain(self.key)]


class Handle(Box):
    """A box that can be indexed and written into, by taking on another's contents."""

    shape: Any
    dtype: Any
    _shared: Shared | None = None
    _view: View | None = None
    _missed: Missed | None = None
    _is_rebound = False  # did `+=` make it?

    # What a subclass provides.
    _alias: Function  # a new handle on the same contents, which is no view
    _become: Function  # take on the contents of another handle
    _is_scalar: Function  # would it be one of NumPy's scalars, which are never views?

    def _layouts(self) -> str:
        """How NumPy might have stored it, the likeliest first: in C or F order, or as a Scalar."""
        return "CF"

    def _check_writable(self) -> None:
        pass

    def _can_be_viewed(self) -> bool:
        """`ravel` and `[None]` give a view of an array, even a 0-d one, but a copy of a scalar."""
        return not self._is_scalar()

    # Reading

    def __getitem__(self, index: Any) -> Any:
        source = self
        if self._shared and self._shared.missed_a_change:  # only what is taken counts as used
            self._refresh()
            source = self._alias()
        result = _highest(source, index)._apply(getitem, (source, index), {})
        is_array = not result._is_scalar() or _has_ellipsis(index)  # `u[0, ...]` is a 0-d view
        if is_array and (is_basic(index) or is_basic(_plain(index))):
            result._link(self, Indexing(index))
        elif source is not self:
            self._warn_if_missed(index)
        return result

    @property
    def base(self) -> Any:
        """The tensor that this is a view of, or None."""
        root, steps, _ = self._lineage()
        return root if steps else None

    def _link(self, parent: Handle, step: Function) -> None:
        if parent._can_be_viewed():
            shared = self._shared = parent._shared = parent._shared or Shared()
            self._view = View(parent, step, shared.writes, MODE.get().recording)

    def _unlink(self) -> None:
        self._shared = self._view = self._missed = None

    def _catch_up(self) -> None:
        """Call this before the contents are used, if they are shared."""
        self._refresh()
        self._warn_if_missed(...)
        if self._shared and (place := self._shared.left_behind_at):
            self._shared.left_behind_at = None
            _warn_of_change(place)

    def _refresh(self) -> None:
        view = self._view
        if view and self._shared and view.writes != self._shared.writes:
            root, steps, _ = self._lineage(for_certain=True)
            if steps:
                self._become(using(recording=view.recording).run(_taken, root._alias(), steps))
            self._view = view._replace(writes=self._shared.writes)

    def _lineage(self, for_certain: bool = False) -> tuple[Handle, list[Function], Any]:
        """The root, the steps from there, and an empty array that NumPy took by those steps.

        NumPy itself says which steps copy, and a copy is a root of its own.
        """
        if not self._view:
            return self, [], None
        root, chain = self, []
        while root._view and root._view.parent._shared is root._shared:
            chain.append((root, root._view.step))
            root = root._view.parent
        steps: list[Function] = []
        trials = [_empty(root, layout) for layout in root._layouts()]
        for child, step in reversed(chain):
            taken = [step(trial) for trial in trials]
            is_view = [np.may_share_memory(*pair) for pair in zip(taken, trials, strict=True)]
            if for_certain and len(set(is_view)) > 1:
                raise ValueError(
                    "Whether NumPy would reshape this array to a view or to a copy depends on its "
                    "layout in memory, and one of the two was written into. Take a .copy() before "
                    "or after reshaping."
                )
            root, steps = (root, [*steps, step]) if is_view[0] else (child, [])
            trials = taken
        return root, steps, trials[0]

    # Writing

    def __setitem__(self, index: Any, value: Any) -> None:
        self._write(setitem, index, value)

    def _write(self, op: Op, index: Any, value: Any) -> None:
        root, steps, trial = self._lineage(for_certain=True)
        if steps and not (trial.flags.writeable and trial.dtype == root.dtype):
            raise ValueError(
                "This tensor is a read-only view, as a broadcast, a diagonal or a complex number's "
                "part is. Write into the tensor that it was taken from, or into a .copy()."
            )
        root._check_writable()
        self._warn_if_missed(index, quietly=getattr(value, "_is_rebound", False))
        value = _fitted(value, self, index)
        if root._tracked and not MODE.get().recording:  # the other entries stay in the graph
            new = using(recording=True).run(_written, root, steps, op, index, value_of(value))
        else:
            new = _written(root, steps, op, index, value)
        if is_mapped(new) and new._level > root._level:
            raise TypeError(
                "This array is the same for the whole batch, so it cannot hold a mapped value. "
                "Make it inside the mapped function, after `import autograd.numpy as np`."
            )
        root._become(new)
        if root._shared:
            root._shared.writes += 1
            root._shared.has_changed = True

    def _rebind(self, result: Any) -> Any:
        """`self += x` has given `result`."""
        if not self._is_scalar():
            if result.dtype != self.dtype and np.can_cast(result.dtype, self.dtype, "same_kind"):
                result = result.astype(self.dtype)  # as NumPy, which writes in place, must
            if result._is_scalar():
                result = np.copy(result)  # a 0-d array stays one, so it can still have views
            self._miss_a_change()
            result._is_rebound = True
        return result

    def _miss_a_change(self) -> None:
        root, steps, _ = self._lineage()
        is_complex = root.dtype.kind == "c"  # whose parts are views too
        if root._missed:
            entries = root._missed.entries
        else:
            entries = np.zeros(root.shape, root.dtype if is_complex else bool, root._layouts()[0])  # type: ignore[call-overload]
        changed = _taken(entries, steps)
        if changed.flags.writeable:
            changed[...] = 1 + 1j if changed.dtype.kind == "c" else 1
            root._missed = Missed(entries, user_place())
            root._shared = root._shared or Shared()
            root._shared.missed_a_change = root._shared.has_changed = True

    def _warn_if_missed(self, index: Any, quietly: bool = False) -> None:
        """Warn once if those entries missed a change. `t[i] += v` writes it back, `quietly`."""
        if not (self._shared and self._shared.missed_a_change):
            return
        root, steps, _ = self._lineage()
        if root._missed is None:
            return
        entries, place = root._missed
        entries, index = _taken(entries, steps), _plain(index)
        if quietly:
            entries[index] = 0
        elif entries[index].any():
            root._missed = None
            _warn_of_change(place)


def _warn_of_change(place: Any) -> None:
    warn(
        f"NumPy would see a change here that this tensor missed, at {user_line()}\n"
        f"On tensors, += and its like change no other tensor or view, at {user_line(place)}\n"
        "Write `a[...] += b` to change a in place, or `a = a + b` to leave it."
    )


def _empty(like: Handle, layout: Any) -> Any:
    return like.dtype.type() if layout == "S" else np.empty(like.shape, like.dtype, layout)


def _taken(x: Value, steps: list[Function]) -> Value:
    for step in steps:
        x = step(x)
    return x


def _written(root: Handle, steps: list[Function], op: Op, index: Any, value: Value) -> Value:
    """The root's contents, after writing into the view that the steps lead to."""
    levels = [root._alias()]
    for step in steps:
        levels.append(step(levels[-1]))
    new = _apply_write(op, levels.pop(), index, value)
    for step, parent in zip(reversed(steps), reversed(levels), strict=True):
        if isinstance(step, Indexing):
            new = _apply_write(setitem, parent, step.key, new)
        elif parent.shape:
            positions = step(np.arange(parent.size).reshape(parent.shape))
            # In NumPy 2.4, unravel_index gives wrong numbers for a long column, so it gets a row.
            index = np.unravel_index(positions.reshape(-1), parent.shape)
            new = setitem(new.reshape(-1), index, parent)
        else:
            new = new.reshape(())
    return new


def _apply_write(op: Op, x: Value, index: Any, value: Value) -> Value:
    operands = (x, index, value) if op is add_at else (value, index, x)
    return _highest(_highest(x, index), value)._apply(op, operands, {})


def _fitted(value: Any, target: Handle, index: Any) -> Value:
    """`value` as a number or an array that may be written into `target[index]`."""
    value = value if type(value) in (int, float, bool, complex) else as_operand(value)
    is_tracked = isinstance(value, Box) and value._tracked and MODE.get().recording
    if is_tracked and not is_float(target):
        raise TypeError(
            f"A tensor of {target.dtype} would truncate this value and drop its gradient. Make it "
            "a tensor of floats."
        )
    if is_tracked and value.ndim > 1 and value.shape[0] == 1:  # NumPy lets spare axes of 1 go
        ndim = np.broadcast_to(0, target.shape)[_plain(index)].ndim
        value = value.reshape(value.shape[-ndim:] if ndim else ()) if value.ndim > ndim else value
    return value


def _has_ellipsis(index: Any) -> bool:
    return index is ... or (type(index) is tuple and any(part is ... for part in index))


def _highest(box: Box, index: Any) -> Any:
    """The box that takes an operation over, which may stand in the index."""
    for part in index if type(index) is tuple else (index,):
        if isinstance(part, Box) and part._level > box._level:
            box = part
    return box


def _plain(index: Any) -> Any:
    """An index for plain arrays. Where a box has no one value, 0 stands for it."""

    def plain(x: Any) -> Any:
        x = value_of(x)
        return np.zeros(x.shape, x.dtype)[()] if isinstance(x, Box) else x  # type: ignore[attr-defined]

    return tree_map(plain, index, is_leaf=is_atom)

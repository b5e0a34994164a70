"""NumPy's views and writes, on values that never change.

A view remembers the step that took it from its parent. A write goes up those steps and gives the
root a new value, and a view that is out of date takes itself from the root again.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..core import Box, Function, Op
from ..mode import MODE, using
from ..ops.buffers import is_basic
from ..ops.operands import is_mapped, value_of
from ..rules.index import getitem, setitem
from .indexing import Indexing, fitted, has_ellipsis, highest, plain_index, taken, written
from .rebinding import Skipped, rebound, warn_if_skipped, warn_of_change


class Shared:
    """What a tensor and its views have in common."""

    has_changed = False  # in any of the ways below
    writes = 0
    has_skipped = False  # did a `+=` leave one of them as it was?
    left_behind_at: Any = None  # the line that updated the root and gave it a `Shared` of its own


class View(NamedTuple):
    parent: Any
    step: Function  # from the parent, or any array of its shape, to the view
    writes: int  # how many the view has seen
    recording: bool


class Handle(Box):
    """A box that can be indexed and written into, by taking on another's contents."""

    shape: Any
    dtype: Any
    _shared: Shared | None = None
    _view: View | None = None
    _is_private = False  # is it certain that nobody else can change the contents?
    _skipped: Skipped | None = None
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
        if self._shared and self._shared.has_skipped:  # only what is taken counts as used
            self._refresh()
            source = self._alias()
        result = highest(source, index)._apply(getitem, (source, index), {})
        is_array = not result._is_scalar() or has_ellipsis(index)  # `u[0, ...]` is a 0-d view
        if is_array and (is_basic(index) or is_basic(plain_index(index))):
            result._link(self, Indexing(index))
        elif source is not self:
            warn_if_skipped(self, index)
        return result

    @property
    def base(self) -> Any:
        """The tensor that this is a view of, or None."""
        root, steps, _ = self._lineage()
        return root if steps else None

    def _link(self, parent: Handle, step: Function) -> None:
        if parent._can_be_viewed():
            self._shared = parent._share()
            self._is_private = False
            self._view = View(parent, step, self._shared.writes, MODE.get().recording)

    def _share(self) -> Shared:
        if not self._shared:
            self._shared = Shared()
            self._is_private = False
        return self._shared

    def _unlink(self) -> None:
        self._shared = self._view = self._skipped = None

    def _catch_up(self) -> None:
        """Call this before the contents are used, if they are shared."""
        self._refresh()
        warn_if_skipped(self, ...)
        if self._shared and (place := self._shared.left_behind_at):
            self._shared.left_behind_at = None
            warn_of_change(place)

    def _refresh(self) -> None:
        view = self._view
        if view and self._shared and view.writes != self._shared.writes:
            root, steps, _ = self._lineage(for_certain=True)
            if steps:
                self._become(using(recording=view.recording).run(taken, root._alias(), steps))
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
        warn_if_skipped(self, index, quietly=getattr(value, "_is_rebound", False))
        value = fitted(value, self, index)
        if root._tracked and not MODE.get().recording:  # the other entries stay in the graph
            new = using(recording=True).run(written, root, steps, op, index, value_of(value))
        else:
            new = written(root, steps, op, index, value)
        if is_mapped(new) and new._level > root._level:
            raise TypeError(
                "This array is the same for the whole batch, so it cannot hold a mapped value. "
                "Make it inside the mapped function, after `import autograd.numpy as np`."
            )
        root._become(new)
        if root._shared:
            root._shared.writes += 1
            root._shared.has_changed = True

    def _augmented(self, result: Any) -> Any:
        """What `self += x` leaves in the name, given `result = self + x`."""
        return result if self._is_scalar() else rebound(self, result)


def _empty(like: Handle, layout: Any) -> Any:
    return like.dtype.type() if layout == "S" else np.empty(like.shape, like.dtype, layout)

"""NumPy's views and writes, on values that never change.

A view remembers the step that took it from its parent. A write goes up those steps and gives the
root a new value, and a view that is out of date takes itself from the root again.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core import Box, Function, Op, Value
from ..messages.exits import refusal
from ..mode import MODE, running_batch, using
from ..ops import buffers
from ..ops.buffers import is_basic
from ..ops.copies import freeze, is_frozen
from ..ops.operands import as_operand, holds_boxes, is_float, is_mapped, value_of
from ..ops.table import NO_SETTINGS
from ..rules.index import getitem, setitem
from .lineage import Indexing, Lineage, apply, lineage_of, plain_index

_ADD = "Write `a = a + b`, and not `a += b`."
_READ_ONLY = (
    "This tensor is a read-only view, as a broadcast, a diagonal or a complex number's part is. "
    "Write into the tensor that it was taken from, or into a .copy()."
)
_SAME_FOR_ALL = (
    "This array is the same for the whole batch, so it cannot hold a mapped value. Make it inside "
    "the mapped function, after `import autograd.numpy as np`."
)
_USED_UP = (
    "Under vmap, `a += b` has given the name `a` an array for each sample, which its other names "
    "and views cannot follow. Write `a = a + b`, or start from np.zeros_like(b) + a."
)


class Shared:
    """What a tensor and its views have in common."""

    writes = 0
    is_filling = False  # was a large tensor written into? Then a view of it costs a copy.
    is_used_up = False  # did `+=` under `vmap` have to give its name another array?

    def __init__(self) -> None:
        self.lenders: set[int] = set()  # the ids of those whose array may change at any moment
        self.positions: dict[Any, Value] = {}  # each root's entries, numbered


class View(NamedTuple):
    parent: Any
    step: Function  # from the parent, or any array of its shape, to the view
    writes: int  # how many the view has seen
    recording: bool
    origin: Lineage | None = None  # while it is unread: its root as it was, should that be assigned


class Handle(Box):
    """A box that can be indexed and written into, by taking on another's contents."""

    shape: Any
    dtype: Any
    _shared: Shared | None = None
    _view: View | None = None
    _is_private = False  # is it certain that its contents are up to date, and its own?
    _holds_an_array = False  # as a tensor does, where a batch or a stand-in holds more
    _was_an_array = False  # a 0-d one is kept as a scalar, but `+=` must not treat it so

    # What a subclass provides.
    _alias: Function  # a new handle on the same contents, which is no view
    _become: Function  # take on the contents of another handle
    _is_scalar: Function  # would it be one of NumPy's scalars, which are never views?

    def _layouts(self) -> str:
        """How NumPy might have stored it, the likeliest first: in C or F order, or as a Scalar."""
        return "CF"

    def _check_writable(self) -> None:
        """Raise if it must not be written into now."""

    def _can_be_viewed(self) -> bool:
        """`ravel` and `[None]` give a view of an array, even a 0-d one, but a copy of a scalar."""
        return not self._is_scalar()

    # Reading

    def __getitem__(self, index: Any) -> Any:
        is_plain = type(index) is int or is_frozen(index)  # so no higher box takes it over
        is_filling = self._shared and self._is_filling() and (is_plain or not holds_boxes([index]))
        if is_filling and (piece := self._piece(index)) is not None:
            return piece
        if is_plain:
            result = self._apply(getitem, (self, index), NO_SETTINGS)
        else:
            result = apply(getitem, self, index)
        has_dots = index is ... or (type(index) is tuple and type(...) in map(type, index))
        is_array = has_dots or not result._is_scalar()  # `u[0, ...]` is a 0-d view
        if is_array and is_basic(index):
            result._link(self, Indexing(index))
        elif is_array and is_basic(plain_index(index)):
            result._link(self, Indexing(freeze(index)))
        return result

    def _is_filling(self) -> bool:
        return bool(self._holds_an_array and self._shared and self._shared.is_filling)

    def _piece(self, index: Any) -> Any:
        """`self[index]` without reading the rest, or None if the usual way is as quick."""
        if is_basic(index):
            piece = np.empty(self.shape, buffers.NO_BYTES)[index]
            is_large = piece.size * self.dtype.itemsize >= buffers.SMALL
            if type(piece) is np.ndarray and (self._view or is_large):
                return self._unread_view(Indexing(index))
        if not self._is_outdated():
            return None
        lineage = lineage_of(self).certain()
        return self._as_it_was_taken(lineage.read, index) if lineage.steps else None

    def _unread_view(self, step: Any) -> Any:
        """A view that is out of date from the start, so nothing is taken until it is read."""
        view = self._from_parts(None)  # type: ignore[attr-defined]
        view._link(self, step)
        lineage = lineage_of(view)
        if not (lineage.steps and lineage.is_certain and lineage.is_writable):
            return None
        root = lineage.root._alias()
        root._shared = self._shared
        view._value = np.broadcast_to(self.dtype.type(0), lineage.trial.shape)
        view._view = view._view._replace(writes=-1, origin=lineage._replace(root=root))
        if root._tracked and view._view.recording:
            view._node.op, view._tracked = getitem, True
        return view

    @property
    def base(self) -> Any:
        """The tensor that this is a view of, or None."""
        lineage = lineage_of(self)
        return lineage.root if lineage.steps else None

    def _link(self, parent: "Handle", step: Function) -> None:
        if parent._can_be_viewed():
            self._shared = parent._share()
            self._is_private = False
            recording = bool(MODE.get().recording) and (not parent._view or parent._view.recording)
            self._view = View(parent, step, self._shared.writes, recording)

    def _share(self) -> Shared:
        self._shared = self._shared or Shared()
        return self._shared

    def _unlink(self) -> None:
        self._shared = self._view = None

    def _count_write(self) -> None:
        """Have the views catch up before they are read."""
        if self._shared:
            self._shared.writes += 1

    def _is_outdated(self) -> bool:
        view, shared = self._view, self._shared
        if not (view and shared):
            return False
        if shared.lenders:
            lineage_of(self).root._taken_back()  # it counts a write into its lent array
        return view.writes != shared.writes

    def _refresh(self) -> None:
        """Call this before the contents are used."""
        if not self._shared:
            return
        if self._shared.is_used_up:
            raise refusal(TypeError(_USED_UP))
        if self._view and self._is_outdated():
            lineage = lineage_of(self).certain() if self._shared.writes else lineage_of(self)
            if source := lineage if lineage.steps else self._view.origin:
                self._become(self._as_it_was_taken(source.read))
            self._view = self._view._replace(writes=self._shared.writes, origin=None)

    def _as_it_was_taken(self, read: Function, *args: Any) -> Any:
        """A view that was taken under `no_grad` stays outside the graph, and others inside."""
        assert self._view
        return using(recording=self._view.recording).run(read, *args)

    # Writing

    def __setitem__(self, index: Any, value: Any) -> None:
        # `a[i] += b` has written through the view already, and now puts it back where it is.
        view = value._view if isinstance(value, Handle) and value._is_outdated() else None
        is_in_place = view and view.parent is self and getattr(view.step, "key", view) is index
        if not (is_in_place and value._shared is self._shared):
            self._write(setitem, index, value)

    def _write(self, op: Op, index: Any, value: Any) -> None:
        lineage = lineage_of(self).certain()
        if not lineage.is_writable:
            raise refusal(ValueError(_READ_ONLY))
        root = lineage.root
        root._check_writable()
        value = _fitted(value, self, index)
        if root._tracked and not MODE.get().recording:  # the other entries stay in the graph
            new = using(recording=True).run(lineage.written, op, index, value_of(value))
        else:
            new = lineage.written(op, index, value)
        if is_mapped(new) and new._level > root._level:
            raise refusal(TypeError(_SAME_FOR_ALL))
        root._take_on(new)
        if self._shared and root._holds_an_array:
            is_large = new.nbytes >= buffers.SMALL
            is_much = is_large and is_frozen(index) and buffers.takes_much(self, index, new.size)
            self._shared.is_filling = is_large and not is_much

    def _take_on(self, new: Any) -> None:
        """Give a root new contents."""
        mode = MODE.get()
        if mode.batch:
            mode.batch.note_write(self)
        self._become(new)
        self._view = None  # if it was taken from another array, then as a copy
        self._count_write()

    def _is_immutable(self) -> bool:
        """Does it stand for a number, and not for a 0-d array?"""
        return self._is_scalar() and not (self._was_an_array or self._shared)

    def _augmented(self, result: Any) -> Any:
        """`self += x`, given `result = self + x`. As in NumPy, only a number stays as it is."""
        if self._is_immutable():
            return result
        if result.shape != self.shape:
            raise ValueError(f"An array of shape {self.shape} cannot hold {result.shape}. {_ADD}")
        if result.dtype != self.dtype and not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(f"An array of {self.dtype} cannot hold {result.dtype}. {_ADD}")
        if is_mapped(result) and result._level > self._level and not self._view:
            # It cannot take on a batch axis. So its name does, and any other use is refused.
            running_batch().check_write(self)
            self._share().is_used_up = True
            self._is_private = False
            return result.astype(self.dtype, copy=False)
        is_alike = result.dtype == self.dtype and result._layouts() == self._layouts()
        if is_alike and self.shape and not self._view:
            self._take_on(result)
        else:
            self._write(setitem, ..., result)
        return self


def _fitted(value: Any, target: Value, index: Any) -> Value:
    """`value` as a number or an array that may be written into `target[index]`."""
    is_number = type(value) in (int, float, bool, complex) or isinstance(value, np.floating)
    value = value if is_number else as_operand(value)
    is_tracked = isinstance(value, Box) and value._tracked and MODE.get().recording
    if is_tracked and not is_float(target):
        problem = f"A tensor of {target.dtype} would truncate this value and drop its gradient."
        raise refusal(TypeError(f"{problem} Make it a tensor of floats."))
    if is_tracked and value.ndim > 1 and value.shape[0] == 1:  # NumPy lets spare axes of 1 go
        ndim = np.broadcast_to(0, target.shape)[plain_index(index)].ndim
        value = value.reshape(value.shape[-ndim:] if ndim else ()) if value.ndim > ndim else value
    return value

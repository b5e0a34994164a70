"""Lending a tensor's array to the user, through `.data` or `np.asarray`.

The user gets a copy that no graph has seen, and from then on that copy is the tensor's value. While
anybody holds it, it may change at any moment, so each read takes a snapshot. Once nobody does, the
loan ends. A view lends a part of its base's array.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import Function, Value
from ..messages.exits import note_exit, refusal
from ..mode import MODE
from ..ops.buffers import Version
from ..ops.copies import same_bits, snapshot
from ..ops.operands import needs_gradient, to_array, value_of
from .lineage import FEW, lineage_of, taken
from .spent import note_update
from .views import Handle, Shared

TOO_DEAR = 1 << 20  # bytes; so large an array is not copied for the sake of a small view
_SEEN_BY_AN_ARRAY = (
    "This tensor shares its memory with a plain array from numpy.asarray, which would get these "
    "values without their gradient. Use autograd.numpy.asarray there, or take a copy."
)


class Lending(Handle):
    _value: Value
    nbytes: int
    _lent = False
    _is_aliased = False  # was it lent by `np.asarray`, which unlike `.data` is no deliberate stop?
    _last_seen: Value = None  # what the lent array held when the views last looked

    # What `Storage` provides.
    _live: Function
    assign: Function

    @property
    def data(self) -> NDArray[Any]:
        """The values. Writing to them changes this tensor, but no graph already recorded.

        >>> x = ag.Tensor([1.0, 2.0])
        >>> x.data[0] = 5
        >>> x
        Tensor([5., 2.])
        """
        if self._tracked:
            note_exit()
        return self._lend()  # type: ignore[no-any-return]

    @data.setter
    def data(self, value: Any) -> None:
        if self._view:
            self._lend()[...] = value_of(value)
        elif value is self._live()._value:  # `t.data -= step` has written its buffer already
            note_update(self)
        else:
            self.assign(value_of(value))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        is_converted = dtype is not None and dtype != self.dtype
        if copy or is_converted or not self._lends_memory():
            return super().__array__(dtype, copy)  # type: ignore[misc, no-any-return]
        lineage_of(self).root._is_aliased = True
        return self._lend()  # type: ignore[no-any-return]

    def _lends_memory(self) -> bool:
        """Does it stand for a plain array, which `np.asarray` would not copy?"""
        return isinstance(self._read(), np.ndarray | Version) and not needs_gradient(self)

    def _lend(self) -> Value:
        live = self._live()
        lineage = lineage_of(self)
        if lineage.steps:
            root = lineage.root
            is_dear = root.nbytes > max(TOO_DEAR, FEW * self.nbytes)
            if not lineage.is_certain or (is_dear and not MODE.get().differentiating):
                return np.broadcast_to(self._read(), self.shape)  # read-only, so no write is lost
            return taken(root._lend(), lineage.steps)
        if not live._lent:
            self._refresh()
            self._last_seen = live._value if self._shared else None
            live._value = to_array(live._value)
            live._lent = True
            live._is_private = False
            if self._shared:
                self._shared.lenders.add(id(self))
        return live._value

    def _share(self) -> Shared:
        shared = super()._share()
        if self._last_seen is not None:  # it is lent
            shared.lenders.add(id(self))
        return shared

    def _is_held_elsewhere(self) -> bool:
        return sys.getrefcount(self._value) > 2  # ours, and the argument of this call

    def _taken_back(self) -> Value:
        """The value, safe from whoever holds the lent array."""
        live = self._live()
        if not live._lent:
            live._is_private = not live._view
            return live._value
        is_held = live._is_held_elsewhere()
        now = snapshot(live._value) if is_held else live._value
        if self._shared and self._last_seen is not None:
            is_traced = type(now) is not np.ndarray  # so it might differ at the next call
            if is_traced or not same_bits(now, np.asarray(self._last_seen)):
                self._count_write()
        self._last_seen = now
        if not is_held:
            self._end_loan()
        return now

    def _end_loan(self) -> None:
        self._live()._lent = self._is_aliased = False
        self._last_seen = None
        if self._shared:
            self._shared.lenders.discard(id(self))

    def _write_into_loan(self, new: Any) -> None:
        """A write into the tensor shows in the lent array too."""
        live = self._live()
        if new._tracked and self._is_aliased and live._is_held_elsewhere():
            raise refusal(TypeError(_SEEN_BY_AN_ARRAY))
        live._value[...] = new._value

"""What a mapped function does beside giving its results: it may draw, count, or write.

`vmap` calls it once, where a loop would call it for each sample. So it has to know.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core import Function, Value
from ..ndarray.lineage import lineage_of
from ..ndarray.views import Handle
from ..ops.buffers import Version
from ..surroundings import Listener, Surroundings, Walk
from ..tensor import Tensor


class Effects:
    """It watches all that a function and its shared arguments can reach.

    Each effect is a phrase, such as "draws from the random generator `rng`". Those in `once`
    happened once for the whole batch, and those in `for_each` happened for each sample.
    """

    def __init__(self, *roots: Any) -> None:
        self._roots, self.around = roots, Surroundings(*roots)
        self._listener = Listener()
        boxes = [x for x in self.around.boxes if isinstance(x, Handle)]
        self.handles = {id(root): root for root in (lineage_of(x).root for x in boxes)}
        self._note_values()
        self.once = [f"may advance {words}" for words in self.around.iterators]
        self.once += [f"may call {words}" for words in self.around.machine_code]
        self.for_each: list[str] = []

    def _note_values(self) -> None:
        tensors = [x for x in self.handles.values() if issubclass(type(x), Tensor)]
        self._values = [(x, x._taken_back()) for x in tensors]

    def run(self, function: Function) -> Any:
        result = self._listener.run(function) if self.around.may_call_outside else function()
        self.once += self._changes() + self._listener.outside
        return result

    def has_stored(self, is_mapped: Function) -> bool:
        """Has the call left one of its mapped values somewhere outside, as `log.append(x)` does?"""
        return any(map(is_mapped, Walk(*self._roots).boxes))

    def undo(self) -> bool:
        """Take all the effects back, if that can be done."""
        changes = [x for x in self.around.changes() if x.kind != "set-up"]
        if self.once != [str(change) for change in changes]:
            return False
        for change in changes:
            change.undo()
        return True

    @contextlib.contextmanager
    def looping(self) -> Iterator[None]:
        """The block goes through the samples one by one, as a user's primitive does."""
        self._move_changes_to(self.once)
        earlier = len(self._listener.outside)
        with self.around.allowing_draws():
            yield
        del self._listener.outside[earlier:]
        self._move_changes_to(self.for_each)

    def _move_changes_to(self, effects: list[str]) -> None:
        if changes := self._changes():
            effects += changes
            self.around.renew()
            self._note_values()

    def _changes(self) -> list[str]:
        found = [change for change in self.around.changes() if change.kind != "set-up"]
        for change in found:
            if isinstance(change.holder, np.ndarray) and not change.holder.flags.writeable:
                raise ValueError(f"The function {change}, which is read-only. Pass a .copy().")
        changes = [str(change) for change in found]
        if not all(_is_same(x._taken_back(), before) for x, before in self._values):
            changes.append("changes a tensor that all samples share")
        return changes


def _is_same(now: Value, before: Value) -> bool:
    """Reading `.data` gives a tensor a new array with the old numbers."""
    if now is before:
        return True
    are_known = all(issubclass(type(x), np.ndarray | np.generic | Version) for x in (now, before))
    return are_known and now.tobytes() == before.tobytes()

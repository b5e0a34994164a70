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
from ..surroundings import Surroundings
from ..tensor import Tensor


class Effects:
    """It watches all that a function and its shared arguments can reach.

    Each effect is a phrase, such as "draws from the random generator `rng`". Those in `once`
    happened once for the whole batch, and those in `for_each` happened for each sample.
    """

    def __init__(self, *roots: Any) -> None:
        self._roots = roots
        self._look()
        self.for_each: list[str] = []
        self.once = [f"may advance {words}" for words in self._around.iterators]

    def _look(self) -> None:
        self._around = Surroundings(*self._roots)
        boxes = [x for x in self._around.boxes if isinstance(x, Handle)]
        self.handles = {id(root): root for root in (lineage_of(x).root for x in boxes)}
        tensors = [x for x in self.handles.values() if issubclass(type(x), Tensor)]
        self._values = [(x, x._taken_back()) for x in tensors]

    @property
    def arrays(self) -> list[Value]:
        return self._around.arrays

    def run(self, function: Function) -> Any:
        listening = self._around
        result = listening.run(function)
        self.once += self._changes()
        if listening is not self._around:  # only the first has heard of any new generator
            self.once += [str(change) for change in listening.changes() if change.holder is None]
        return result

    @contextlib.contextmanager
    def looping(self) -> Iterator[None]:
        """The block goes through the samples one by one, as a user's primitive does."""
        self._move_changes_to(self.once)
        with self._around.allowing_draws():
            yield
        self._move_changes_to(self.for_each)

    def _move_changes_to(self, effects: list[str]) -> None:
        if changes := self._changes():
            effects += changes
            self._look()

    def _changes(self) -> list[str]:
        changes = [str(change) for change in self._around.changes() if change.kind != "set-up"]
        if not all(_is_same(x._taken_back(), before) for x, before in self._values):
            changes.append("changes a tensor that all samples share")
        return changes


def _is_same(now: Value, before: Value) -> bool:
    """Reading `.data` gives a tensor a new array with the old numbers."""
    if now is before:
        return True
    are_known = all(issubclass(type(x), np.ndarray | np.generic | Version) for x in (now, before))
    return are_known and now.tobytes() == before.tobytes()

"""What a checkpointed function changes outside itself, so that its second run changes nothing."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..core import Variable, next_number
from ..ndarray.views import Handle
from ..tree import leaves
from .batched import Batched


class Journal:
    """Each tensor, generator or model that a run was about to change, as it was then."""

    def __init__(self, outer: Journal | None, is_rerun: bool = False) -> None:
        self.start = next_number()
        self.outer = outer
        self.is_rerun: bool = is_rerun or bool(outer and outer.is_rerun)
        self._entries: dict[int, tuple[Callable[[], Any], Any]] = {}

    def note(self, x: Any) -> None:
        if self.outer:
            self.outer.note(x)
        if id(x) in self._entries and self._entries[id(x)][0]() is x:
            return
        # A tensor may come to hold the graph that holds this journal, so the reference is weak.
        reference = (lambda: x) if isinstance(x, np.random.Generator) else weakref.ref(x)
        is_its_own = isinstance(x, Handle) and self._has_made(x)
        self._entries[id(x)] = reference, None if is_its_own else _state_of(x)
        if isinstance(x, Handle) and not is_its_own:
            for part in (x._shared, x._value if getattr(x, "_lent", False) else None):  # type: ignore[attr-defined]
                if part is not None:
                    self.note(part)

    def note_generators(self, arguments: Any) -> None:
        for x in leaves(arguments):
            if isinstance(x, np.random.Generator):
                self.note(x)

    def _has_made(self, x: Any) -> bool:
        while type(x) is Batched:
            x = x._whole
        return isinstance(x, Variable) and x._node.number > self.start

    def is_from_outside(self, x: Handle) -> bool:
        reference, state = self._entries.get(id(x), (lambda: None, None))
        return state is not None if reference() is x else not self._has_made(x)

    def changed(self) -> list[tuple[Any, Any]]:
        """What is still alive of the things from outside, each with its earlier state."""
        pairs = [(reference(), state) for reference, state in self._entries.values()]
        return [(x, state) for x, state in pairs if x is not None and state is not None]

    def close(self) -> None:
        self.outer = None
        self._entries = {id(x): self._entries[id(x)] for x, _ in self.changed()}

    @contextlib.contextmanager
    def rewound(self) -> Iterator[Journal]:
        """Put all back as the first run found it, and afterwards as it is now."""
        second = Journal(None, is_rerun=True)
        try:
            for x, _ in self.changed():
                second.note(x)
            for x, state in self.changed():
                _put_back(x, state)
            yield second
        finally:
            for x, state in second.changed():
                _put_back(x, state)


def _state_of(x: Any) -> Any:
    if isinstance(x, np.random.Generator):
        return x.bit_generator.state
    return x.copy() if type(x) is np.ndarray else dict(vars(x))


def _put_back(x: Any, state: Any) -> None:
    if isinstance(x, np.random.Generator):
        x.bit_generator.state = state
    elif type(x) is np.ndarray:
        x[...] = state
    else:
        vars(x).clear()
        vars(x).update(state)

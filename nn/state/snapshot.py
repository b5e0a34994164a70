"""Going back to an earlier state, after the best epoch or after a failure."""

from collections import deque
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any

import numpy as np

from autograd import Tensor, no_grad
from autograd._shared import node_of

from .contents import ATOMS, attributes, has_attributes, parts


class Snapshot:
    """All that some models and optimizers hold at this moment, but for gradients and draws."""

    def __init__(self, *roots: Any) -> None:
        self.kept: list[tuple[Any, Any]] = []  # each object, with a shallow copy of its contents
        seen, stack = set(), list(roots)
        while stack:
            x = stack.pop()
            if type(x) in ATOMS or id(x) in seen:
                continue
            seen.add(id(x))
            if isinstance(x, Tensor):
                self.kept += [(x, x.detach())] if x.base is None else []  # a view follows its base
            elif isinstance(x, np.ndarray):
                self.kept += [(x, x.copy())] if x.flags.writeable else []
            elif isinstance(x, list | tuple | deque | set):
                self.kept.append((x, items := list(x)))
                stack += items
            elif isinstance(x, MethodType):
                stack += (parts(x) or {}).values()
            elif isinstance(x, dict) or has_attributes(x):
                self.kept.append((x, entries := dict(x) if isinstance(x, dict) else attributes(x)))
                stack += entries.values()

    def add_generators(self, rngs: Iterable[Any]) -> None:
        self.kept += [(rng.bit_generator, {"state": rng.bit_generator.state}) for rng in rngs]

    @no_grad()
    def restore(self) -> None:
        """Put it all back in place, so that optimizers and compiled steps see it."""
        for x, then in self.kept:
            if isinstance(x, Tensor) and not node_of(x).op:
                x.assign(then)
            elif isinstance(x, Tensor | np.ndarray):
                if not np.array_equal(x, then, equal_nan=x.dtype.kind in "fc"):
                    x[...] = then
            elif isinstance(x, dict):
                x.clear()
                for key, value in then.items():
                    x[key] = value
            elif isinstance(x, list | deque | set):
                x.clear()
                (x.update if isinstance(x, set) else x.extend)(then)
            elif not isinstance(x, tuple):
                for name in attributes(x).keys() - then.keys():
                    object.__delattr__(x, name)
                for name, value in then.items():
                    object.__setattr__(x, name, value)

    def attempt(self, change: Callable[[], object]) -> None:
        """Make a change whole or not at all, even under Ctrl-C."""
        try:
            change()
        except BaseException:
            self.restore()
            raise

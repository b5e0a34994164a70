"""An ODE's right-hand side at hundreds of times and states, in as few calls as can be."""

import numpy as np

from ..core import Function, Value
from ..messages.exits import heeding_refusals
from ..mode import using
from ..ops.buffers import settled
from ..ops.operands import value_of
from ..transforms.batch import Batch


class _Following(Batch):
    """A batch as of `vmap`. At an `if` it goes the first sample's way, and notes who would not."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.agrees = np.ones(size, bool)

    def truth(self, condition: Value) -> bool:
        outcomes = settled(value_of(self.expose(condition))).reshape(self.size) != 0
        self.agrees &= outcomes == outcomes[0]
        return bool(outcomes[0])

    def slopes(self, f: Function, times: Value, states: Value) -> Value:
        return self.expose(f(self.hide(times), self.hide(states)))


def at_each(f: Function, times: Value, states: Value) -> Value:
    """`f(t, y)` for each time and its row of the states."""
    try:
        with using(refusals=[]), np.errstate(all="ignore"):  # SciPy's run has given the warnings
            return heeding_refusals(_by_branches, f, times, states)
    except Exception:  # it calls math.cos(t), say. If it is wrong, then the loop raises too
        return np.stack([f(t, y) for t, y in zip(times, states, strict=True)])


def _by_branches(f: Function, times: Value, states: Value) -> Value:
    """One mapped call for each group of samples that take the same way through `f`."""
    waiting, groups, parts = [np.arange(len(times))], [], []
    while waiting:
        group = waiting.pop()
        batch = _Following(len(group))
        slopes = batch.run(batch.slopes, f, times[group], states[group])
        if batch.agrees.all():
            groups.append(group)
            parts.append(slopes)
        else:
            waiting += [group[batch.agrees], group[~batch.agrees]]
    return np.concatenate(parts)[np.argsort(np.concatenate(groups))] if parts[1:] else parts[0]

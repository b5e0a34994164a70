"""Places along an ODE's solution where its right-hand side changes from one formula to another.

If the time of such a switch depends on a tensor, then moving it changes the solution, and the graph
knows nothing of that. At a jump this spoils the first derivatives, and at a kink the second ones.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import Function, Node, Op, Value
from ..mode import using
from ..ops.operands import value_of
from ..ops.unused import dense
from ..transforms.recorder import record
from ._plain import listening, refuse

# From an operation's result and operands, which of its pieces they are on.
_JUMPS: dict[str, Function] = {
    **dict.fromkeys(["sign", "floor", "ceil", "trunc", "rint", "round"], lambda out, *_: out),
    **dict.fromkeys(["floor_divide", "heaviside"], lambda out, *_: out),
    **dict.fromkeys(["remainder", "fmod"], lambda out, x, y: np.rint((x - out) / y)),
    **dict.fromkeys(["copysign", "arctan2"], lambda out, *_: np.signbit(out)),
}
_KINKS = {"absolute", "fabs", "relu", "maximum", "minimum", "fmax", "fmin", "max", "min"}
_HALVINGS = 24


class Recorded:
    """A call of `f`, as `record` gives it, with the pieces that tracked tensors have chosen."""

    def __init__(self, f: Function, x: Value) -> None:
        self.x = x
        self._seen: list[tuple[str, Value, Sequence[Value]]] = []
        with listening() as self._decisions, using(watcher=self):
            result, self.recipe, self.closed_over = record(f, x)
        self.value = value_of(result)
        self.has_choices = bool(self._seen or self._decisions)

    def forward(self, result: Any, op: Op, values: Sequence[Value]) -> None:
        if result._tracked and (op.name in _JUMPS or op.name in _KINKS):
            self._seen.append((op.name, result._value, values))

    def backward(self, node: Node, i: int, g: Value, part: Value) -> None:
        pass

    def pieces(self, with_kinks: bool) -> list[Any]:
        pieces = [outcome for _, outcome in self._decisions]
        for name, out, values in self._seen:
            if name in _JUMPS:
                pieces.append(_JUMPS[name](out, *values))
            elif with_kinks:
                pieces.append(np.isin(values[0], out))  # the entries that it hands on
        return [np.asarray(piece).tolist() for piece in pieces]

    def slopes(self) -> dict[Node | None, Value]:
        """The gradients of a mix of its results: in `x`, and in each closed-over tensor."""
        weights = np.random.default_rng(0).uniform(1, 2, self.value.shape)
        operands = [self.x, *map(value_of, self.closed_over)]
        found = self.recipe.pull_back({0: weights}, operands, range(len(operands)))
        nodes = [None, *(x._node for x in self.closed_over)]
        return {nodes[i]: dense(g) for i, g in found.items()}


def crosses_a_kink(name: str, f: Function, times: Value, states: Value) -> bool:
    """Does the path through those points cross a kink that a tensor places? A jump is refused."""

    def at(point: Value) -> Recorded:
        return Recorded(lambda y: f(point[0], y), point[1:])

    points = np.column_stack([times, states])
    calls = [at(point) for point in points]
    sizes = np.abs([call.value for call in calls]).max(0)
    has_kink = False
    for (start, first), (end, last) in itertools.pairwise(zip(points, calls, strict=True)):
        with_kinks, before, after = not has_kink, first, last
        if before.pieces(with_kinks) == after.pieces(with_kinks):
            continue
        for _ in range(_HALVINGS):
            middle = (start + end) / 2
            if (call := at(middle)).pieces(with_kinks) == before.pieces(with_kinks):
                start, before = middle, call
            else:
                end, after = middle, call
        if np.any(abs(after.value - before.value) > 1e-6 * sizes):
            refuse(
                name,
                f"the right-hand side jumps near t = {start[0]:.4g}, at a time that depends on the "
                "state or on a tensor. Smooth the switch, as with np.tanh((t - stop) / width)",
            )
        has_kink = has_kink or _slopes_jump(first, before, after, last)
    return has_kink


def _slopes_jump(*calls: Recorded) -> bool:
    """Between the middle two calls, to judge by the sizes in all four."""
    all_slopes = [call.slopes() for call in calls]
    for key in set().union(*all_slopes):
        slopes = np.broadcast_arrays(*[each.get(key, 0.0) for each in all_slopes])
        if np.any(abs(slopes[2] - slopes[1]) > 1e-4 * np.abs(slopes).max(0)):
            return True
    return False

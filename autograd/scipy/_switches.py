"""Places along an ODE's solution where its right-hand side changes from one formula to another.

If the time of such a switch depends on a tensor, then moving it changes the solution, and the graph
knows nothing of that. At a jump this spoils the first derivatives, and at a kink the second ones.
"""

import itertools
from collections.abc import Iterator, Sequence
from operator import add, sub
from typing import Any

import numpy as np

from ..core import Function, Node, Op, Value
from ..mode import using
from ..ops.operands import value_of
from ..ops.unused import dense
from ..transforms.recorder import record
from ._plain import listening, on_values, refuse, unmapped

# From an operation's result and operands, which of its pieces they are on.
_JUMPS: dict[str, Function] = {
    **dict.fromkeys(["sign", "floor", "ceil", "trunc", "rint", "round"], lambda out, *_: out),
    **dict.fromkeys(["floor_divide", "heaviside"], lambda out, *_: out),
    **dict.fromkeys(["remainder", "fmod"], lambda out, x, y: np.rint((x - out) / y)),
    **dict.fromkeys(["copysign", "arctan2"], lambda out, *_: np.signbit(out)),
}
_KINKS = {"absolute", "fabs", "relu", "maximum", "minimum", "fmax", "fmin", "max", "min"}
_HALVINGS = 24
_JUMP = (
    "the right-hand side jumps near t = {:.4g}, at a time that depends on the state or on a "
    "tensor. Smooth the switch, as with np.tanh((t - stop) / width)"
)


class Recorded:
    """`f(t, y)` as `record` gives it, with the pieces that tracked tensors have chosen."""

    def __init__(self, f: Function, t: Value, y: Value) -> None:
        self._seen: list[tuple[str, Value, Sequence[Value]]] = []
        with listening() as self._decisions, using(watcher=self):
            result, self.recipe, self.closed_over = record(lambda y: f(t, y), y)
        self.t, self.y, self.value = t, y, value_of(result)
        self.operands = [y, *map(value_of, self.closed_over)]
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
        return [np.asarray(unmapped(piece)).tolist() for piece in pieces]

    def slopes(self) -> dict[Node | None, Value]:
        """The gradients of a mix of its results: in `y`, and in each closed-over tensor."""
        weights = np.random.default_rng(0).uniform(1, 2, self.value.shape)
        found = self.recipe.pull_back({0: weights}, self.operands, range(len(self.operands)))
        nodes = [None, *(x._node for x in self.closed_over)]
        return {nodes[i]: dense(g) for i, g in found.items()}


def _halving(f: Function, ends: list[Recorded], is_past: Function) -> Iterator[list[Recorded]]:
    """Ever closer pairs of calls, of which the second is past the switch and the first is not."""
    for _ in range(_HALVINGS):
        with np.errstate(all="ignore"):  # we may hit the very place where v / abs(v) is 0 / 0
            call = Recorded(f, (ends[0].t + ends[1].t) / 2, (ends[0].y + ends[1].y) / 2)
        yield (ends := [ends[0], call] if is_past(call) else [call, ends[1]])


def crosses_a_kink(name: str, f: Function, times: Value, states: Value) -> bool:
    """Does the path through those points cross a kink that a tensor places? A jump is refused."""
    calls = [Recorded(f, t, y) for t, y in zip(times, states, strict=True)]
    sizes, has_kink = np.abs([call.value for call in calls]).max(0), False

    def is_past(call: Recorded) -> bool:
        return call.pieces(with_kinks=not has_kink) != first.pieces(with_kinks=not has_kink)

    for first, last in itertools.pairwise(calls):
        if is_past(last):
            *_, (before, after) = _halving(f, [first, last], is_past)
            if not np.all(abs(after.value - before.value) <= 1e-6 * sizes):
                refuse(name, _JUMP.format(before.t))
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


def sharp_turns(name: str, f: Function, times: Value, states: Value, slopes: Value) -> list[float]:
    """Times for the mesh, which lead into each place where `f` changes much between two points.

    SciPy may step over a steep `tanh`, all of whose derivative lies inside. And `v / norm(v)`
    jumps, though none of its operations does.
    """
    changes = abs(np.diff(slopes, axis=0))
    sizes = np.maximum(abs(slopes).max(0), abs(states).max(0) / np.ptp(times))
    noise = 1e-4 * sizes + 1e-12 * sizes.max()  # an entry may be nothing but round-off
    with np.errstate(all="ignore"):
        rates = np.pad(changes / abs(np.diff(times))[:, None], [(1, 1), (0, 0)])
        stands_out = rates[1:-1] > 4 * np.maximum(rates[:-2], rates[2:])
        sharpness = stands_out * changes / noise
    turns = []
    for k in np.flatnonzero(sharpness.max(1) > 1):
        ends = [Recorded(f, times[j], states[j]) for j in (k, k + 1)]
        turns += _closing_in(name, f, ends, sharpness[k].argmax())
    return turns


def _closing_in(name: str, f: Function, ends: list[Recorded], i: int) -> list[float]:
    """The times on the way to where entry `i` of `f` turns. If it jumps, there are none."""
    start, end = (call.value[i] for call in ends)
    times: list[float] = []
    halves = _halving(f, ends, lambda call: not abs(call.value[i] - start) < abs(end - start) / 2)
    for before, after in halves:
        if abs(after.value[i] - before.value[i]) <= 0.7 * abs(end - start):
            return times
        times += [before.t, after.t]
    # If the state or a tensor places the jump, then a nudge to one side crosses it.
    rng, (y, *parameters) = np.random.default_rng(0), before.operands
    sizes = [abs(y) + abs(ends[1].y - ends[0].y), *(abs(x) + (x == 0) for x in parameters)]
    nudges = [1e-5 * size * rng.uniform(1, 2, np.shape(size)) for size in sizes]
    with on_values(), np.errstate(all="ignore"):
        up, down = (before.recipe(*map(op, before.operands, nudges))[0][i] for op in (add, sub))
    if abs(up + down - 2 * before.value[i]) > max(abs(end - start) / 2, 1e-3 * abs(up - down)):
        refuse(name, _JUMP.format(before.t))
    return []

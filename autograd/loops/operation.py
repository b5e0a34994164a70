"""A loop as one operation. Its rule is another loop, so it has derivatives of every order."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compiler.program import Unfollowable, error_state
from ..compiler.simplify import live_steps
from ..compiler.traced import apply
from ..core import Function, Node, Value
from ..messages.places import parameter_names
from ..mode import MODE
from ..ops.buffers import settled
from ..ops.operands import value_of
from ..tensor import Tensor, wrap
from ..transforms.batched import batches_of, innermost
from ..transforms.compound import Compound
from ..tree import leaves, paths, rebuild
from .body import Body, Kind
from .lowering.loop import Cycle
from .runner import Runner
from .settling import Settling, hidden
from .showing import Step, shown
from .zeros import Slopes, slopes_behind


@dataclass(frozen=True)
class Loop:
    """A body, run on arrays: first the carries, then the rows, then what all steps share.

    It gives the last carries and the ys. If it `keeps` the carries for the way back, there follow
    the stacks of those before each step, and of those after it, which share their memory.
    """

    body: Body
    carries: int
    rows: int
    length: int
    reverse: bool
    keeps: bool
    native: bool

    __name__ = "scan"

    def parts(self, operands: Any) -> tuple[Any, Any, Any]:
        n, m = self.carries, self.rows
        return operands[:n], operands[n : n + m], operands[n + m :]

    @property
    def cycle(self) -> Cycle:
        body, n = self.body, self.carries
        steps = live_steps(body.steps, body.outputs, for_errors=False)
        ys = body.outputs[n:] + body.inputs[: n * self.keeps]
        return Cycle(steps, *self.parts(body.inputs), body.outputs[:n], ys, self.reverse)

    @property
    def sides(self) -> tuple[slice, slice, int]:
        """In a stack of all the carries: those before each step, those after, and the last."""
        return (np.s_[1:], np.s_[:-1], 0) if self.reverse else (np.s_[:-1], np.s_[1:], -1)

    @functools.cached_property
    def runner(self) -> Runner:
        key = self.carries, self.rows, self.reverse, self.keeps, self.native
        if key not in self.body.made:
            self.body.made[key] = Runner(self.cycle, self.native)
        return self.body.made[key]  # type: ignore[no-any-return]

    @property
    def note(self) -> str:
        """What a compiled program's source says of it."""
        way = "in one native loop" if self.native else "on Python's floats"
        return f"{self.length} steps, {way if self.runner.lowered else 'on NumPy'}"

    def __call__(self, *values: Value) -> tuple[Value, ...]:
        n, kinds = self.carries, self.body.kinds
        ys = [np.empty((self.length, *y.shape), y.dtype) for y in kinds[n:]]
        states = [np.empty((self.length + 1, *x.shape), x.dtype) for x in kinds[: n * self.keeps]]
        earlier, later, end = self.sides
        before, after = [x[earlier] for x in states], [x[later] for x in states]
        last = self.runner(self.length, *self.parts(list(map(settled, values))), ys + before)
        for stack, x in zip(states, last, strict=False):
            stack[end] = x
        return *[x[()] if not x.shape else x for x in last], *ys, *before, *after


@dataclass(frozen=True)
class Scan(Compound):
    loop: Loop
    slopes: tuple[Slopes, ...]  # what lies behind each operand
    names: tuple[str, ...]  # what the step calls its carries and rows

    name = "scan"
    vjps = {}  # noqa: RUF012 (it is never changed)
    length = property(lambda self: self.loop.length)
    reverse = property(lambda self: self.loop.reverse)
    carries = property(lambda self: self.loop.carries)
    rows = property(lambda self: self.loop.rows)
    reverse_only = property(lambda self: self.loop.body.reverse_only)

    def compute(self, *values: Value) -> list[Value]:
        return list(apply(self.loop, *values))

    def backward(
        self, gradients: Any, results: Any, operands: Any, wanted: Any
    ) -> dict[int, Value]:
        from .backward import pull_back  # which makes scans in turn

        return pull_back(self, gradients, results, operands, wanted)

    def one_step(self, node: Node) -> Step:
        """The first step of the scan that left this node, to be drawn."""
        carry, xs, shared = self.loop.parts(node.values)
        row = [x[-1 if self.reverse else 0] for x in xs]
        inputs, outputs = shown(self.loop.body, [*carry, *row, *shared], self.names)
        return Step(*self.loop.parts(inputs), outputs[: self.carries], outputs[self.carries :])


def rolled(
    step: Function,
    carry: Any,
    xs: Any,
    length: int,
    reverse: bool,
    shared: tuple[Any, ...] = (),
    *,
    native: bool = False,
    later: Any = None,
    memo: dict[Any, Any] | None = None,
) -> tuple[Any, Any]:
    """The scan of `step(carry, x, *shared)` as one operation. It may raise `Unfollowable`.

    A user's step comes with the `later` carry that it gave, and one of ours with a `memo`.
    """
    mode = MODE.get()
    if not {"warn", "ignore"}.issuperset(dict(error_state()).values()):
        raise Unfollowable("np.errstate is set to stop at the step that goes wrong")
    native = native or getattr(mode.tracer, "native", False)
    settling = Settling(step, carry, xs, shared, native)
    trace = settling.of_a_user(later) if memo is None else settling.of_our_own(memo)
    (body, closed, template, batches), first = trace, settling.carry
    rows = [_steps_first(x) for x in leaves(xs)]
    operands = [*map(innermost, first), *rows, *map(innermost, leaves(shared)), *closed]
    keeps = any(end is not None for end in body.ends)
    loop = Loop(body, len(first), len(rows), length, reverse, keeps, native)
    slopes = tuple(map(slopes_behind, operands))
    names = leaves(list(map(paths, (carry, xs), parameter_names(step)))) if memo is None else []
    results = Scan(loop, slopes, tuple(names))(*operands)

    outputs = []
    for i, (y, kind, its_batches) in enumerate(zip(results, body.kinds, batches, strict=False)):
        y = _as_kind(y, kind, is_stack=i >= len(first))
        if its_batches and i >= len(first):
            y = np.moveaxis(y, 0, len(its_batches))
        outputs.append(hidden(y, its_batches))
    return rebuild(template, outputs)  # type: ignore[no-any-return]


def _steps_first(x: Value) -> Value:
    batches = batches_of(x)
    return np.moveaxis(innermost(x), len(batches), 0) if batches else x


def _as_kind(y: Value, kind: Kind, is_stack: bool) -> Value:
    """A result as the plain loop would give it. A counter needs no gradient, and is no tensor."""
    if kind.is_tracked and isinstance(y, Tensor):
        return y
    y = value_of(y)
    if kind.is_python and not is_stack:
        return apply(type(kind.dtype.type(0).item()), y)
    return wrap(y) if kind.is_tensor else y

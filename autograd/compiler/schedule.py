"""In what order the steps run, which of them run together, and which buffer each one writes."""

import operator
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from .formulas import Formula, exact_formula
from .program import WRITES, Var
from .scalars import FEWEST, on_floats
from .simplify import may_raise

BLOCK_BYTES = 1 << 17  # a few arrays of this size fit in a core's own cache
SMALL_BYTES = 1 << 14  # below this, writing into an old buffer saves under 5%
LONGEST_LINE = 4  # calls in one expression
LONGEST_LOOP = 5000  # steps; Numba needs about 2 ms for each
WIDEST_LOOP = 64  # operands; with more, passing them costs what the loop saves
DEEPEST_LOOP = 16  # axes; each gets a block, and Python nests only 20
AUGMENTED = (operator.add, operator.sub, operator.mul, operator.truediv)


class Run(NamedTuple):
    """Steps that run together: as one "line", in "blocks" of rows, or in a "native" loop."""

    kind: str
    steps: list[Var]

    @property
    def operands(self) -> list[Var]:
        """What it reads from outside."""
        inside = set(self.steps)
        return list({x: None for step in self.steps for x in step.operands if x not in inside})


class Plan:
    """`replaces` tells which output, if any, is the new value of an input.

    An input that is `fresh` is a loop's carry. The program may overwrite it, so cannot run twice.
    """

    def __init__(self, steps: list[Var], outputs: Any, replaces: dict[Var, int], native: bool):
        is_small = all(step.nbytes < BLOCK_BYTES for step in steps)
        self.is_in_a_loop = any(x.fresh and not x.function for y in steps for x in y.operands)
        floats = on_floats(steps, outputs) if is_small and not self.is_in_a_loop else None
        if floats:
            (steps, outputs), replaces = floats, {}
        self.uses_floats = bool(floats)
        steps, self.outputs = _with_own_outputs(steps, outputs)
        self.runs = _with_long_lines(_chains(steps, native), self.outputs)
        successors = {x: self.outputs[i] for x, i in replaces.items()}
        self.overwrites, self.last_use = _buffers(self.runs, self.outputs, successors)

    def results(self, run: Run) -> dict[Var, Var]:
        """The steps of `run` that outlive it, each with the variable that first had its buffer."""
        owners: dict[Var, Var] = {}
        for step in run.steps:
            old = self.overwrites.get(step, step)
            owners[step] = owners.get(old, old)
        return {x: owners[x] for x in run.steps if self.last_use.get(x, x) not in owners}


def _with_own_outputs(steps: list[Var], outputs: list[Any]) -> tuple[list[Var], list[Any]]:
    """Whoever gets an output may write to it, so each needs a buffer of its own."""
    steps, outputs, claimed = list(steps), list(outputs), set()
    for i, x in enumerate(outputs):
        if isinstance(x, Var) and x.is_array:
            if not x.fresh or x in claimed:
                outputs[i] = Var(x.shape, x.dtype, x.form, np.copy, (x,), {}, [x], fresh=True)
                outputs[i].phase = steps[-1].phase if steps else "forward"
                steps.append(outputs[i])
            claimed.add(x)
    return steps, outputs


def _chains(steps: list[Var], native: bool) -> list[Run]:
    """Gather elementwise steps of one shape."""
    runs: list[Run] = []
    chain: dict[Var, None] = {}
    chain_key: Any = None

    def close() -> None:
        run = Run(chain_key and chain_key[0], list(chain))
        runs.extend([run] if _pays(run) else [Run("line", [step]) for step in chain])
        chain.clear()

    for step in steps:
        key = _chain_key(step, native)
        is_break = key != chain_key or len(chain) == LONGEST_LOOP
        if chain and is_break and (key or not _can_go_ahead(step, chain)):
            close()
        if key:
            chain[step], chain_key = None, key
        else:
            runs.append(Run("line", [step]))
    close()
    return runs


def _can_go_ahead(step: Var, chain: dict[Var, None]) -> bool:
    """A view or a scalar need not cut a chain in two."""
    is_cheap = not step.fresh or not any(x.shape for x in (step, *step.operands))
    return is_cheap and chain.keys().isdisjoint(step.operands) and not step.guard


def _chain_key(step: Var, native: bool) -> Any:
    """Equal for steps that can share a loop, and None for a step that fits in none."""
    if native and isinstance(step.function, Formula):
        return "native", ()
    if not step.shape or step.form != "C" or step.strict:
        return None
    if native and len(step.shape) <= DEEPEST_LOOP and exact_formula(step):
        return "native", step.shape
    if step.nbytes > 2 * BLOCK_BYTES and step.is_elementwise:
        return "blocks", step.shape, step.errstate
    return None


def _pays(run: Run) -> bool:
    if len(run.steps) < 2 or (run.kind == "native" and len(run.operands) > WIDEST_LOOP):
        return False
    return bool(run.steps[0].shape) or len(run.steps) >= FEWEST


def _with_long_lines(runs: list[Run], outputs: list[Any]) -> list[Run]:
    """Move each nameless value that is used once into the line that uses it."""
    read = [x for x in outputs if isinstance(x, Var)]
    for run in runs:
        for step in run.steps:
            repeats = isinstance(step.function, Formula) and step.function.text.count("{0}") > 1
            read += [*step.operands] * (2 if repeats else 1)
    uses = Counter(read)
    lines: dict[Var, Run] = {}  # by their last steps
    for run in runs:
        last = run.steps[-1]
        earlier: list[Var] = []
        for x in last.operands if run.kind == "line" else ():
            if x in lines and lines[x].kind == "line" and uses[x] == 1 and _fits_into(last, x):
                calls = sum(step.fresh for step in (*earlier, *lines[x].steps))
                if calls < LONGEST_LINE and len(lines[x].steps) < 4 * LONGEST_LINE:
                    earlier += lines.pop(x).steps
        lines[last] = Run(run.kind, earlier + run.steps) if earlier else run
    return list(lines.values())


def _fits_into(user: Var, x: Var) -> bool:
    if x.name or may_raise(x) or x.errstate != user.errstate:
        return False
    if x.function in WRITES or (user.function in WRITES and x is user.args[0]):
        return False  # a write is a statement, and its target needs a name
    if x.function in (getattr, operator.getitem) and not x.fresh:
        return True
    return x.phase == user.phase and all(y.nbytes < SMALL_BYTES for y in (x, *x.operands))


def _buffers(runs: list[Run], outputs: list[Any], successors: dict[Var, Any]) -> tuple[Any, Any]:
    """The dead operand whose buffer each step takes, and the last step to read each variable."""
    steps = [step for run in runs for step in run.steps]
    until = {x: len(steps) for x in outputs if isinstance(x, Var)}  # a buffer's last reader
    viewed_until: dict[Var, int] = {}  # the same, through a view
    user: dict[Var, Var | None] = {}  # None where there are several
    for i, step in reversed(list(enumerate(steps))):
        is_view = not step.fresh or step.dtype is None
        reach = until.get(step, i) if is_view else i
        for x in step.operands:
            user[x] = None if x in user else step
            until[x] = max(until.get(x, 0), reach)
            if is_view:
                viewed_until[x] = max(viewed_until.get(x, 0), reach)

    # A replay that raises must have changed no input, so those wait until nothing can raise.
    last_risk = max((i for i, step in enumerate(steps) if may_raise(step)), default=-1)
    overwrites, start = {}, 0
    for run in runs:
        unnamed = set(run.steps[:-1]) if run.kind == "line" else set()
        for i, step in enumerate(run.steps, start):
            if not step.is_array:
                continue
            for x in sorted(step.operands, key=lambda x: x not in successors):
                # A loop that overwrote x could meet its own writes again, through a view of x.
                is_dead = until[x] == i and viewed_until.get(x, -1) < start
                if not is_dead or {x, step} & unnamed or not _can_overwrite(step, x, run):
                    continue
                new: Any = successors.get(x)
                is_passing = new and user.get(step) is new and until[step] < len(steps)
                is_update = step is new or (is_passing and new.ufunc)
                is_large = step.nbytes >= SMALL_BYTES
                is_worthwhile = run.kind != "line" or is_large or step.function in WRITES
                reads_well = step is new and step.function in AUGMENTED
                is_ours = x.fresh and x.pure  # a primitive's result is kept for a rerun
                if (is_worthwhile or reads_well) and (is_ours or (is_update and i > last_risk)):
                    overwrites[step] = x
                    break
        start += len(run.steps)
    return overwrites, {x: steps[i] if i < len(steps) else None for x, i in until.items()}


def _can_overwrite(step: Var, x: Var, run: Run) -> bool:
    if step.function in WRITES:
        return x.is_like(step) and x is step.args[0] and step.operands.count(x) == 1
    takes_out = bool(step.ufunc) or run.kind == "native"
    return takes_out and x.is_like(step) and bool(step.shape) and step.form in ("C", "F")

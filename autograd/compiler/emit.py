"""A plan as a Python function, and its source."""

import ast
import linecache
import math
import operator
import re
import weakref
from collections import defaultdict
from types import FunctionType
from typing import Any

import numpy as np

from ..core import Function
from ..messages.places import package
from ..ops.buffers import is_basic, with_added
from ..ops.table import OPERATORS
from .native import Loop, machine_code
from .program import OUTCOMES, WRITES, TraceError, Var, invoke, layout
from .schedule import AUGMENTED, BLOCK_BYTES, Plan, Run
from .spelling import Speller

LONG_PROGRAM = 40  # variables
_SPARE = re.compile(r"(?<!\w)\((?![\d, ]*\))|, [])]")  # to parse every line would be slow


def emit(plan: Plan, inputs: list[Var], title: str) -> tuple[str, Function, float]:
    """The source, the function, and the number of its first line that overwrites an input."""
    writer = _Writer(plan)
    name = writer.new_name(title)
    header = f"def {name}({', '.join(map(writer.name, inputs))}):"
    body = _indented(writer.body())
    loops = [f"# compiled by Numba\ndef {loop}{text}\n" for text, loop in writer.loops.items()]
    head = "\n".join([*writer.notes, *loops, header])
    source = "\n".join([head, *body])

    file = f"<compiled {name} at {id(writer.namespace):#x}>"
    exec(compile(source, file, "exec"), writer.namespace)
    function = writer.namespace.pop(name)
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)  # for tracebacks
    weakref.finalize(function, linecache.cache.pop, file, None)
    for text, loop in writer.loops.items():
        writer.namespace[loop] = machine_code(f"def loop{text}")
    function = _with_infinities(function) if plan.uses_floats else function
    return source, function, head.count("\n") + 2 + writer.harmless_lines


def _with_infinities(function: FunctionType) -> Function:
    """Where Python's floats raise, the same code runs again on NumPy's, which give inf or NaN."""
    namespace = {**function.__globals__, "math": np, "float": np.float64}
    on_numpy = FunctionType(function.__code__, namespace)

    def call(*inputs: Any) -> Any:
        try:
            return function(*inputs)
        except (ArithmeticError, ValueError):
            return on_numpy(*inputs)

    return call


def _guarded(function: Any, pure: bool, expected: Any, line: str) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        outcomes = [] if pure else OUTCOMES.get()
        try:
            result = invoke(function, args, kwargs)
        except Exception as error:
            outcomes.append((function, error))
            raise
        outcomes.append((function, result))
        if layout(result) != expected:
            raise TraceError(
                f"compile cannot replay a result whose shape depends on the data, at {line}\nIt "
                f"was {expected} and is now {layout(result)}. Keep it fixed, or do not compile."
            )
        return result

    return call


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _tidy(statement: str) -> str:
    """Without the brackets and commas that Python does not need."""
    return ast.unparse(ast.parse(statement)) if _SPARE.search(statement) else statement


class _Writer(Speller):
    def __init__(self, plan: Plan) -> None:
        super().__init__(is_long=plan.is_in_a_loop or len(plan.last_use) > LONG_PROGRAM)
        self.plan = plan
        self.loops: dict[str, str] = {}  # the name of each native loop, by its source
        self.harmless_lines = math.inf
        self.dying = defaultdict(list)  # a number takes no memory to speak of, but its name does
        for x, step in plan.last_use.items():
            if x.function and (x.shape or not x.name):
                self.dying[step].append(x)
        self.holders: defaultdict[Var, list[str]] = defaultdict(list)  # a buffer's older names

    def body(self) -> list[str]:
        lines, phase = [], None
        errstate: tuple[Any, ...] = ()
        for run in self.plan.runs:
            write = {"line": self.line, "blocks": self.blocks, "native": self.native}[run.kind]
            step = run.steps[-1]
            if step.phase != phase:
                lines.append(f"{'    ' * bool(errstate and step.errstate)}# {step.phase}")
            if step.errstate and step.errstate != errstate:
                settings = ", ".join(f"{key}={how!r}" for key, how in step.errstate)
                lines.append(f"with np.errstate({settings}):")
            phase, errstate = step.phase, step.errstate
            if any(not self.plan.overwrites.get(x, x).function for x in run.steps):
                self.harmless_lines = min(self.harmless_lines, len(lines))
            own = write(run) + self.release(run)
            lines += _indented(own) if errstate else own
            self.shown_as.clear()
        return [*lines, _tidy(f"return {self.text(tuple(self.plan.outputs))}")]

    def call(self, step: Var) -> str:
        is_ours = package(getattr(step.function, "__module__", None)) in ("autograd", "nn")
        if not step.guard or (step.pure and is_ours):  # our own kernels keep their shapes
            return self.expression(step)
        guarded = _guarded(step.function, step.pure, *step.guard)
        return self.expression(step, self.bind((step, "guard"), step.title, guarded))

    def line(self, run: Run) -> list[str]:
        for step in run.steps[:-1]:
            self.shown_as[step] = f"({self.call(step)})"
        step = run.steps[-1]
        lines = self.write(step) if step.function in WRITES else [self.statement(step)]
        return [_tidy(line) for line in lines]

    def write(self, step: Var) -> list[str]:
        """Item assignment: into the array itself if nothing reads that later, or else a copy."""
        x, index, values = step.args
        start = x.constant if isinstance(x, Var) and step.form == "C" else None
        if step in self.plan.overwrites:
            self.inherit(step, x)
            lines = []
        elif start is not None and not start.tobytes().strip(b"\0"):
            lines = [f"{self.name(step)} = np.zeros({x.shape}, {self.text(x.dtype)})"]
        else:
            lines = [f"{self.name(step)} = np.array({self.text(x)})"]
        if step.function is with_added and not is_basic(index):
            return [*lines, f"np.add.at{self.text((step, index, values))}"]
        sign = "+=" if step.function is with_added else "="
        return [*lines, f"{self.name(step)}[{self.index(index)}] {sign} {self.text(values)}"]

    def statement(self, step: Var, keep_name: bool = False) -> str:
        old = self.plan.overwrites.get(step)
        if old is None:
            call = self.call(step)
            return f"{self.name(step)} = {call}" if step in self.plan.last_use else call
        if not keep_name and step.name and step.name != old.name:
            self.holders[step] = [*self.holders[old], self.name(old)]
            return f"{self.name(step)} = {self.call_into(step, old)}"
        self.inherit(step, old)
        commutes = step.function in (operator.add, operator.mul) and step.dtype.kind != "c"
        if step.function in AUGMENTED and (step.args[0] is old or commutes):
            other = self.arguments(step)[step.args[0] is old]
            return f"{self.text(old)} {OPERATORS[step.function][0]}= {other}"
        return self.call_into(step, old)

    def inherit(self, step: Var, old: Var) -> None:
        self.names[step], self.holders[step] = self.name(old), self.holders[old]
        if old in self.shown_as:
            self.shown_as[step] = self.shown_as[old]

    def call_into(self, step: Var, out: Var) -> str:
        if not step.ufunc:
            return f"{self.text(out)} = {self.call(step)}"
        args = ", ".join(self.arguments(step))
        return f"{self.text(step.ufunc)}({args}, out={self.text(out)})"

    def allocations(self, run: Run) -> dict[Var, str]:
        """The line that makes each new array for a loop to fill."""
        inside = set(run.steps)
        owners = [x for x in self.plan.results(run).values() if x in inside]
        return {x: f"{self.name(x)} = np.empty({x.shape}, {self.text(x.dtype)})" for x in owners}

    def blocks(self, run: Run) -> list[str]:
        """The steps of `run` on a few rows at a time, while those are in the cache."""
        shape, new = run.steps[0].shape, self.allocations(run)
        for x in (*run.operands, *new):
            if len(x.shape) == len(shape) and x.shape[0] == shape[0]:  # the others broadcast
                self.shown_as[x] = f"{self.name(x)}[rows]"
        size = max(1, shape[0] * BLOCK_BYTES // max(step.nbytes for step in run.steps))
        body = [
            _tidy(self.call_into(step, step) if step in new else self.statement(step, True))
            for step in run.steps
        ]
        own = {self.name(x): None for x in run.steps if x not in self.shown_as}
        body += [f"del {', '.join(own)}"] if own else []  # a block goes before the next is made
        loop = f"for start in range(0, {shape[0]}, {size}):"
        return [*new.values(), loop, *_indented([f"rows = slice(start, start + {size})", *body])]

    def native(self, run: Run) -> list[str]:
        results = self.plan.results(run)
        loop = Loop(run, results)
        if loop.source not in self.loops:
            self.loops[loop.source] = self.new_name("loop")
        new = list(self.allocations(run).values()) if loop.shape else []
        args = [self.loop_argument(x, loop) for x in loop.arguments]
        call = _tidy(f"{self.loops[loop.source]}({', '.join(args)})")
        if not loop.shape:
            return [f"[{', '.join(map(self.name, results))}] = {call}"]
        for step, owner in results.items():
            self.inherit(step, owner)
        return [*new, call]

    def loop_argument(self, x: Any, loop: Loop) -> str:
        if isinstance(x, Var) and (x.shape or not loop.shape):
            return self.text(x)
        if isinstance(x, Var) and x.constant is None:
            return f"float({self.text(x)})"
        return self.text(float(getattr(x, "constant", x)))

    def release(self, run: Run) -> list[str]:
        """Let go of dead arrays: big ones at once, and small ones when their names serve again."""
        dead = [x for step in run.steps for x in self.dying.get(step, ()) if x in self.names]
        if not dead:
            return []
        results = self.plan.results(run)
        reused = set(results.values())
        inner = set(run.steps) - results.keys()
        dead = [x for x in dead if x not in reused and x not in inner]
        sizes = {name: x.nbytes for x in dead for name in (*self.holders[x], self.name(x))}
        self.spare += [name for name in sizes if name in self.scratch]
        big = [name for name, size in sizes.items() if size >= BLOCK_BYTES]
        return [f"del {', '.join(big)}"] if big else []

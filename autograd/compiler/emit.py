"""A plan as Python source. Nothing of the user's enters it except cleaned names."""

from __future__ import annotations

import builtins
import functools
import itertools
import keyword
import linecache
import math
import operator
import re
import weakref
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from ..core import Function
from ..table import OPERATORS
from .program import TraceError, Var, layout
from .simplify import BLOCK_BYTES, Plan

_serial = itertools.count(1)


def emit(plan: Plan, inputs: list[Var], title: str) -> tuple[str, Function]:
    writer = _Writer(plan)
    name = writer.new_name(title)
    body = [f"def {name}({', '.join(map(writer.name, inputs))}):"]
    phase = None
    for run in plan.runs:
        lines = [] if run[0].phase == phase else [f"# {run[0].phase}"]
        lines += [writer.statement(run[0])] if len(run) == 1 else writer.loop(run)
        body += [f"    {line}" for line in lines + writer.release(run)]
        phase = run[0].phase
    body.append(f"    return {writer.text(tuple(plan.outputs))}")
    source = "\n".join([*writer.notes, *body])

    file = f"<compiled {name} {next(_serial)}>"
    exec(compile(source, file, "exec"), writer.namespace)
    function = writer.namespace.pop(name)
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)  # for tracebacks
    weakref.finalize(function, linecache.cache.pop, file, None)
    return source, function


def _guarded(function: Any, expected: Any, line: str) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if layout(result) != expected:
            raise TraceError(
                f"compile cannot replay a result whose shape depends on the data, at {line}\nIt "
                f"was {expected} and is now {layout(result)}. Keep it fixed, or do not compile."
            )
        return result

    return call


class _Writer:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.namespace: dict[str, Any] = {"np": np}
        self.notes: list[str] = []
        self.names: dict[Any, str] = {}
        self.taken = {"np", "rows", "start", *keyword.kwlist, *dir(builtins)}
        self.counts: Counter[str] = Counter()
        self.sliced: set[str] = set()  # the names that stand for whole arrays inside a loop
        self.dying = defaultdict(list)
        for x, step in plan.last_use.items():
            self.dying[step].append(x)
        self.holders: defaultdict[Var, list[str]] = defaultdict(list)
        self.scratch: set[str] = set()  # the names t1, t2 and so on, which serve again and again
        self.spare: list[str] = []

    def new_name(self, wish: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", wish).strip("_")[:40] or "t"
        name = stem = "v" + stem if stem[0].isdigit() else stem
        while name in self.taken or name == "t":
            self.counts[stem] += 1
            name = f"{stem}{'_' * stem[-1].isdigit()}{self.counts[stem]}"
        self.taken.add(name)
        return name

    def name(self, x: Var) -> str:
        if x not in self.names and x.function and not x.name:
            self.names[x] = self.spare.pop() if self.spare else self.new_name("t")
            self.scratch.add(self.names[x])
        elif x not in self.names:
            self.names[x] = self.new_name(x.name or ("x" if x.constant is None else "constant"))
            if x.constant is not None:
                self.namespace[self.names[x]] = x.constant
                values = f" {x.constant.tolist()}" if x.constant.size <= 8 else ""
                self.notes.append(f"# {self.names[x]}: {x.dtype} {x.shape}{values}")
        return self.names[x]

    def bind(self, key: Any, wish: str, value: Any) -> str:
        """A name for an object that has no literal."""
        if key not in self.names:
            self.names[key] = self.new_name(wish)
            self.namespace[self.names[key]] = value
        return self.names[key]

    def text(self, x: Any) -> str:
        if isinstance(x, Var):
            return self.name(x) + "[rows]" * (self.name(x) in self.sliced)
        if type(x) in (tuple, list):
            items = ", ".join(map(self.text, x))
            return f"[{items}]" if type(x) is list else f"({items}{',' * (len(x) == 1)})"
        if type(x) is slice:
            return f"slice{self.text((x.start, x.stop, x.step))}"
        if (
            x is None
            or x is ...
            or type(x) in (bool, int, str)
            or (type(x) is float and math.isfinite(x))
        ):
            return "..." if x is ... else repr(x)
        if isinstance(x, np.generic | float):
            name = self.bind((type(x), repr(x)), "constant", x)
            self.notes += [note] if (note := f"# {name}: {x!r}") not in self.notes[-50:] else []
            return name
        name = str(getattr(x.type if isinstance(x, np.dtype) else x, "__name__", type(x).__name__))
        for prefix, module in (("np", np), ("np.linalg", np.linalg)):
            if vars(module).get(name) is getattr(x, "type", x):
                return f"{prefix}.{name}"
        return self.bind(id(x), name, x)

    def operand(self, x: Any) -> str:
        return f"({self.text(x)})" if self.text(x).startswith("-") else self.text(x)

    def index(self, x: Any) -> str:
        if type(x) is tuple and x and not any(type(part) is tuple for part in x):
            return ", ".join(map(self.index, x)) + "," * (len(x) == 1)
        if type(x) is slice:
            parts = ["" if n is None else self.text(n) for n in (x.start, x.stop, x.step)]
            return ":".join(parts if parts[2] else parts[:2])
        return self.text(x)

    def expression(self, step: Var) -> str:
        function, args = step.function, step.args
        if function in OPERATORS:
            sign, operands = OPERATORS[function][0], list(map(self.operand, args))
            is_small = sign == "@" and sum(x.nbytes for x in step.operands) < 1 << 15
            if not (is_small and [len(x.shape) for x in step.operands] == [2, 2]):
                return f" {sign} ".join(operands) if args[1:] else sign + operands[0]
            function = np.dot
        if function is np.dot and isinstance(args[0], Var) and args[0].is_array:
            function = "dot"  # the method starts a microsecond sooner
        if function is operator.getitem:
            return f"{self.text(args[0])}[{self.index(args[1])}]"
        if function is getattr:
            return f"{self.text(args[0])}.{args[1]}"
        if step.guard:
            wish = function if isinstance(function, str) else function.__name__
            if isinstance(function, str):
                function = functools.partial(
                    lambda name, x, *a, **k: getattr(x, name)(*a, **k), wish
                )
            callee = self.bind((step, "guard"), wish, _guarded(function, *step.guard))
        elif isinstance(function, str):
            callee, args = f"{self.text(args[0])}.{function}", args[1:]
        else:
            callee = self.text(function)
        keywords = [
            f"{key}={self.text(x)}"
            if re.fullmatch(r"[a-z_]+", key) and not keyword.iskeyword(key)
            else f"**{{{key!r}: {self.text(x)}}}"
            for key, x in step.kwargs.items()
        ]
        return f"{callee}({', '.join([*map(self.text, args), *keywords])})"

    def statement(self, step: Var, keep_name: bool = False) -> str:
        old = self.plan.overwrites.get(step)
        if old is None:
            expression = self.expression(step)
            return f"{self.name(step)} = {expression}" if step in self.plan.last_use else expression
        if keep_name or not step.name or step.name == old.name:
            self.names[step], self.holders[step] = self.name(old), self.holders[old]
            others = [x for x in step.args if x is not old] or [old]
            commutes = step.function in (operator.add, operator.mul)
            is_augmented = (
                hasattr(operator, f"i{step.function.__name__}") and step.function in OPERATORS
            )
            if is_augmented and (step.args[0] is old or commutes):
                return f"{self.text(old)} {OPERATORS[step.function][0]}= {self.text(others[0])}"
        else:
            self.holders[step] = [*self.holders[old], self.name(old)]
        target = "" if self.name(step) == self.name(old) else f"{self.name(step)} = "
        return target + self.call_into(step, old)

    def call_into(self, step: Var, out: Var) -> str:
        args = ", ".join(map(self.text, step.args))
        return f"{self.text(step.ufunc)}({args}, out={self.text(out)})"

    def loop(self, run: list[Var]) -> list[str]:
        """The steps of `run` on a few rows at a time, while those are in the cache."""
        inside = set(run)
        roots: dict[Var, Var] = {}  # the variable whose buffer each step ends up in
        for step in run:
            old = self.plan.overwrites.get(step, step)
            roots[step] = roots.get(old, old)
        kept = {roots[step] for step in run if self.plan.last_use[step] not in inside}
        outer = [x for step in run for x in step.operands if x.shape and x not in inside]
        self.sliced = {self.name(x) for x in (*outer, *[x for x in run if x in kept])}
        lines = [
            f"{self.name(x)} = np.empty({x.shape}, {self.text(x.dtype)})" for x in run if x in kept
        ]
        n = run[0].shape[0]
        size = max(1, n * BLOCK_BYTES // max(step.nbytes for step in run))
        lines += [
            f"for start in range(0, {n}, {size}):",
            f"    rows = slice(start, start + {size})",
        ]
        for step in run:
            whole = step in kept and step not in self.plan.overwrites
            lines.append(
                f"    {self.call_into(step, step) if whole else self.statement(step, True)}"
            )
        return lines

    def release(self, run: list[Var]) -> list[str]:
        """Let go of dead arrays: big ones at once, and small ones when their names serve again."""
        reused = {self.plan.overwrites.get(step) for step in run}
        dead = [x for step in run for x in self.dying[step] if x not in reused and x.function]
        sizes = {name: x.nbytes for x in dead for name in (*self.holders[x], self.name(x))}
        self.spare += [name for name in sizes if name in self.scratch]
        big = [name for name, size in sizes.items() if size >= BLOCK_BYTES]
        in_loop = {self.name(step) for step in run if len(run) > 1} - self.sliced
        blocks, whole = [n for n in big if n in in_loop], [n for n in big if n not in in_loop]
        self.sliced = set()
        deletions = {"    del ": blocks, "del ": whole}  # a block goes before the next is made
        return [start + ", ".join(names) for start, names in deletions.items() if names]

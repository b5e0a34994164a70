"""A chain of elementwise steps as one loop, which Numba turns into machine code.

NumPy passes over memory once for each operation. The loop takes one entry through all of them.
"""

import ast
import functools
import math
from typing import Any

import numpy as np

from .formulas import FLOAT, conversion, exact_formula, literal
from .program import Var
from .schedule import Run

# Without fastmath nothing is reordered or fused, so every bit is as NumPy would have it.
JIT_OPTIONS = {"error_model": "numpy"}


def import_numba() -> Any:
    try:
        import numba
    except ImportError as error:
        raise ImportError("Native code needs Numba: `pip install 'plaingrad[native]'`.") from error
    return numba


@functools.lru_cache(maxsize=1024)
def machine_code(source: str, file: str | None = None) -> Any:
    """The function `loop` of this text. It is compiled at its first call, and shared by all.

    If a `file` has the text, Numba keeps the machine code beside it, for later processes.
    """
    jit = functools.partial(import_numba().njit, **JIT_OPTIONS)
    namespace = {"__name__": __name__, "np": np, "math": math, "jit": jit}
    exec(compile(source, file or "<loop>", "exec"), namespace)
    return jit(namespace["loop"], cache=bool(file))


def nest(ranges: dict[int, Any], body: list[str]) -> list[str]:
    """The lines of `body` inside a loop for each axis, over as many entries as `ranges` says."""
    for axis, length in reversed(ranges.items()):
        body = [f"for i{axis} in range({length}):", *[f" {line}" for line in body]]
    return body


class Loop:
    """The text of a loop, which tells only its form, and the `arguments` that it needs.

    `results` gives the buffer of each step that is wanted afterwards. Scalars are returned.
    """

    def __init__(self, run: Run, results: dict[Var, Var]) -> None:
        self.shape = run.steps[0].shape
        self.arguments: list[Any] = []
        self._parameters: dict[Any, str] = {}
        self._values: dict[Var, str] = {}
        body = []
        for number, step in enumerate(run.steps, 1):
            formula = exact_formula(step)
            assert formula is not None
            pairs = enumerate(zip(step.args, formula.dtypes, strict=True))
            operands = [f"{{{i}}}" in formula.text and self._operand(*pair) for i, pair in pairs]
            body.append(f"t{number} = {formula.text.format(*operands)}")
            self._values[step] = f"t{number}"
        # All reading comes before any writing, so a result may take the place of any operand.
        if self.shape:
            body += [f"{self._entry(buffer)} = {self._values[x]}" for x, buffer in results.items()]
        else:
            body.append(f"return ({''.join(f'{self._values[x]},' for x in results)})")
        self.source = self._function(body, next(iter(results.values()), run.steps[0]))

    def _function(self, body: list[str], whole: Var) -> str:
        axes = [axis for axis, n in enumerate(self.shape) if n != 1]
        lines = nest({axis: f"{self._parameter(whole)}.shape[{axis}]" for axis in axes}, body)
        header = f"def loop({', '.join(self._parameters.values())}):"
        return ast.unparse(ast.parse("\n ".join([header, *lines]))).removeprefix("def loop")

    def _parameter(self, x: Any) -> str:
        key = x if isinstance(x, Var) else object()  # so that equal numbers make no other form
        if key not in self._parameters:
            self._parameters[key] = f"x{len(self.arguments) + 1}"
            self.arguments.append(x)
        return self._parameters[key]

    def _entry(self, x: Var) -> str:
        first = len(self.shape) - len(x.shape)
        index = ["0" if n == 1 else f"i{axis}" for axis, n in enumerate(x.shape, first)]
        return f"{self._parameter(x)}[{', '.join(index)}]"

    def _operand(self, x: Any, dtype: Any) -> str:
        if not self.shape and not isinstance(x, Var):
            return literal(x)
        if isinstance(x, Var) and (x in self._values or x.shape or not self.shape):
            text = self._values.get(x) or (self._entry(x) if x.shape else self._parameter(x))
            given = x.dtype
        else:  # a single number arrives as a Python float
            text, given = self._parameter(x), FLOAT
        return text if given == dtype else conversion(dtype).format(text)

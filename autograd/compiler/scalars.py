"""A program of mostly scalar arithmetic, on Python's floats in place of NumPy's."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .formulas import BOOL, FLOAT, Formula, close_formula
from .program import Var, nested

FEWEST = 16  # a shorter program saves nothing by leaving NumPy's scalars


def _float_formula(step: Var) -> Formula | None:
    if step.shape or step.guard or step.form == "python":
        return None
    formula = close_formula(step)
    return formula if formula and {*formula.dtypes} <= {FLOAT, BOOL} else None


def on_floats(steps: list[Var], outputs: list[Any]) -> tuple[list[Var], list[Any]] | None:
    """The program rewritten for Python's floats, which are 3 times as fast, if that pays.

    They raise where NumPy gives inf or NaN. It then runs again, so it must have no effects.
    """
    formulas = {step: formula for step in steps if (formula := _float_formula(step))}
    if len(formulas) < max(FEWEST, len(steps) / 2) or not all(step.pure for step in steps):
        return None
    program: list[Var] = []
    floats: dict[Var, Var] = {}  # each scalar as one of Python's numbers
    copies: dict[Var, Var] = {}  # the other values, in the new program

    def added(like: Var, dtype: Any, function: Any, *args: Any) -> Var:
        operands = [x for x in args if isinstance(x, Var)]
        program.append(Var((), dtype, "python", function, args, {}, operands, fresh=True))
        program[-1].phase, program[-1].errstate = like.phase, like.errstate
        return program[-1]

    def as_python(x: Any, dtype: Any, user: Var) -> Any:
        convert = float if dtype == FLOAT else bool
        if not isinstance(x, Var) or x.constant is not None:
            return convert(getattr(x, "constant", x))
        if x not in floats:
            kind = (BOOL, bool) if x.dtype == BOOL else (FLOAT, float)
            floats[x] = added(user, *kind, copies.get(x, x))
        if floats[x].dtype == dtype:
            return floats[x]
        return added(user, FLOAT, Formula("1.0 if {0} else 0.0", (BOOL,)), floats[x])

    def restored(x: Any, phase: str) -> Any:
        """`x` for a step that expects NumPy's types."""
        if not isinstance(x, Var):
            return x
        if x in formulas and x not in copies:
            convert, given = np.array if x.is_array else x.dtype.type, [floats[x]]
            copies[x] = Var((), x.dtype, x.form, convert, (*given,), {}, given, fresh=True)
            copies[x].phase = phase
            program.append(copies[x])
        return copies.get(x, x)

    for step in steps:
        if formula := formulas.get(step):
            pairs = zip(step.args, formula.dtypes, strict=True)
            floats[step] = added(step, step.dtype, formula, *[as_python(*p, step) for p in pairs])
            floats[step].name = step.name
        else:
            parts = step.args, step.kwargs, step.operands
            args, kwargs, operands = nested(partial(restored, phase=step.phase), parts)
            copies[step] = replace(step, args=args, kwargs=kwargs, operands=operands)
            program.append(copies[step])
    return program, [restored(x, program[-1].phase) for x in outputs]

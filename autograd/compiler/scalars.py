"""Elementwise steps as arithmetic on single numbers, for scalar programs and for native loops."""

import operator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..ops.table import OPERATORS
from .program import Var, nested

FLOAT, BOOL = np.dtype(float), np.dtype(bool)
FEWEST = 16  # a shorter program saves nothing by leaving NumPy's scalars

_INFIX = {ufunc: f"{{0}} {sign} {{1}}" for sign, ufunc in OPERATORS.values()}
# These are rounded correctly, and so give NumPy's very bits.
_ARITHMETIC: dict[Any, str] = {
    **{ufunc: _INFIX[ufunc] for ufunc in (np.add, np.subtract, np.multiply, np.divide)},
    **{ufunc: _INFIX[ufunc] for sign, ufunc in OPERATORS.values() if sign[0] in "<>=!"},
    np.negative: "-{0}",
    np.square: "{0} * {0}",
    np.absolute: "abs({0})",
    np.sqrt: "math.sqrt({0})",
    np.maximum: "{0} if {0} > {1} or {0} != {0} else {1}",  # only NaN differs from itself
    np.minimum: "{0} if {0} < {1} or {0} != {0} else {1}",
    np.isnan: "{0} != {0}",
    np.isfinite: "math.isfinite({0})",
}
_LOGIC: dict[Any, str] = {
    np.bitwise_and: "{0} & {1}",
    np.logical_and: "{0} & {1}",
    np.bitwise_or: "{0} | {1}",
    np.logical_or: "{0} | {1}",
    np.invert: "not {0}",
    np.logical_not: "not {0}",
}
# The `math` module's may differ from NumPy's in the last digit, so only scalar programs use them.
_ROUNDED = "exp expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh atanh"
_TRANSCENDENTAL = {getattr(np, name): f"math.{name}({{0}})" for name in _ROUNDED.split()}


class Formula(NamedTuple):
    """Python text with a numbered blank for each argument, and the dtype that each must have."""

    text: str
    dtypes: tuple[Any, ...]


def exact_formula(step: Var) -> Formula | None:
    """How to get one entry of `step`, if plain arithmetic gives what NumPy gives."""
    if isinstance(step.function, Formula):
        return step.function
    common = _common_dtype(step)
    if common is None:
        return None
    is_float, dtypes = common in (np.float32, np.float64), (common,) * len(step.args)
    if step.function is np.where:
        is_mask = getattr(step.args[0], "dtype", None) == BOOL
        fits = is_mask and (is_float or common == BOOL)
        return Formula("{1} if {0} else {2}", (BOOL, common, common)) if fits else None
    if step.function is operator.pow:
        is_square = is_float and type(step.args[1]) in (int, float) and step.args[1] == 2
        return Formula("{0} * {0}", dtypes) if is_square and step.args[0].is_array else None
    if {getattr(x, "dtype", FLOAT).kind for x in step.args} == {"i", "u"}:
        return None  # NumPy compares signed with unsigned exactly, though their sum is a float
    table = _ARITHMETIC if is_float else _LOGIC if common == BOOL else {}
    return Formula(table[step.ufunc], dtypes) if step.ufunc in table else None


def _common_dtype(step: Var) -> Any:
    """The dtype in which NumPy computes an elementwise step, if its operands are ordinary."""
    if not step.is_elementwise or step.form == "python" or step.strict:
        return None
    kinds: list[Any] = []
    for x in step.args:
        if not isinstance(x, Var | np.generic | int | float):
            return None
        if isinstance(x, int | float) and not isinstance(x, np.generic):
            kinds.append(x)
        elif x.dtype.char not in "?bBhHiIlLqQfd" or not x.dtype.isnative:
            return None
        else:  # Python's numbers take the precision of the array beside them
            kinds.append(x.dtype.type(0).item() if getattr(x, "form", "") == "python" else x.dtype)
    return step.dtype if step.function is np.where else np.result_type(*kinds)


def _float_formula(step: Var) -> Formula | None:
    if step.shape or step.guard:
        return None
    formula = exact_formula(step)
    if formula is None and _common_dtype(step) is FLOAT:
        if step.ufunc in _TRANSCENDENTAL:
            return Formula(_TRANSCENDENTAL[step.ufunc], (FLOAT,))
        if step.function is operator.pow and not any(x.is_array for x in step.operands):
            return Formula("math.pow({0}, {1})", (FLOAT, FLOAT))  # ** could turn complex
    return formula if formula and {*formula.dtypes} <= {FLOAT, BOOL} else None


def on_floats(steps: list[Var], outputs: list[Any]) -> tuple[list[Var], list[Any]] | None:
    """A program that is mostly scalar arithmetic, rewritten for Python's floats: 3 times as fast.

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

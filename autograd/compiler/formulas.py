"""Elementwise steps as arithmetic on single numbers, in text that Python and Numba both read.

Scalar programs, native loops and the loops of `scan` all take their formulas from here.
"""

from typing import Any, NamedTuple

import numpy as np

from ..ops.table import OPERATORS
from .program import Var

FLOAT, INT, BOOL = np.dtype(float), np.dtype(np.int64), np.dtype(bool)

_INFIX = {ufunc: f"{{0}} {sign} {{1}}" for sign, ufunc in OPERATORS.values()}
_COMPARISONS = {ufunc: _INFIX[ufunc] for sign, ufunc in OPERATORS.values() if sign[0] in "<>=!"}
_ON_ALL_NUMBERS: dict[Any, str] = {
    **{ufunc: _INFIX[ufunc] for ufunc in (np.add, np.subtract, np.multiply)},
    **_COMPARISONS,
    np.negative: "-{0}",
    np.square: "{0} * {0}",
    np.absolute: "abs({0})",
    np.maximum: "{0} if {0} > {1} or {0} != {0} else {1}",  # only NaN differs from itself
    np.minimum: "{0} if {0} < {1} or {0} != {0} else {1}",
    np.isnan: "{0} != {0}",
}
_LOGIC: dict[Any, str] = {
    **dict.fromkeys((np.bitwise_and, np.logical_and, np.multiply, np.minimum), "{0} & {1}"),
    **dict.fromkeys((np.bitwise_or, np.logical_or, np.add, np.maximum), "{0} | {1}"),
    **dict.fromkeys((np.bitwise_xor, np.logical_xor, np.not_equal), "{0} != {1}"),
    **dict.fromkeys((np.invert, np.logical_not), "not {0}"),
    np.equal: "{0} == {1}",
}
# By the kind of the operands. These are rounded correctly, and so give NumPy's very bits.
_EXACT: dict[str, dict[Any, str]] = {
    "b": _LOGIC,
    "f": {
        **_ON_ALL_NUMBERS,
        np.divide: "{0} / {1}",
        np.sqrt: "math.sqrt({0})",
        np.isfinite: "math.isfinite({0})",
        np.isinf: "math.isinf({0})",
    },
}

_OF_ONE = """exp expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh
atanh fabs"""
_OF_TWO = "pow atan2 hypot copysign"  # not ** for pow, which could turn complex
_DIVISIONS = {ufunc: _INFIX[ufunc] for ufunc in (np.floor_divide, np.remainder)}
# The `math` module's may differ from NumPy's in the last digit.
_ROUNDED: dict[Any, str] = {
    **{getattr(np, name): f"math.{name}({{0}})" for name in _OF_ONE.split()},
    **{getattr(np, name): f"math.{name}({{0}}, {{1}})" for name in _OF_TWO.split()},
    **_DIVISIONS,
    np.reciprocal: "1.0 / {0}",
    np.exp2: "math.pow(2.0, {0})",
    np.sign: "1.0 if {0} > 0 else -1.0 if {0} < 0 else abs({0})",
    np.floor: "{0} // 1.0 if math.isfinite({0}) else {0}",
    np.ceil: "-(-{0} // 1.0) if math.isfinite({0}) else {0}",
    np.logaddexp: "{0} + math.log(2.0) if {0} == {1} else "  # equal infinities have no difference
    "({0} if {0} > {1} else {1}) + math.log1p(math.exp(-abs({0} - {1})))",
}
# Whoever uses these must see to it that they do not overflow.
_WHOLE: dict[Any, str] = {
    **_ON_ALL_NUMBERS,
    **{ufunc: _INFIX[ufunc] for ufunc in (np.bitwise_and, np.bitwise_or, np.bitwise_xor)},
    **{ufunc: f"{text} if {{1}} else 1 << 62" for ufunc, text in _DIVISIONS.items()},
}
_ANY = {"b": _LOGIC, "i": _WHOLE, "u": _WHOLE, "f": _EXACT["f"] | _ROUNDED}


class Formula(NamedTuple):
    """Python text with a numbered blank for each argument, and the dtype that each must have."""

    text: str
    dtypes: tuple[Any, ...]


def exact_formula(step: Var) -> Formula | None:
    """How to get one entry of `step`, if plain arithmetic gives what NumPy gives."""
    if isinstance(step.function, Formula):
        return step.function
    return None if step.form == "python" else _formula(step, _EXACT)


def close_formula(step: Var) -> Formula | None:
    """Likewise, if the `math` module gives it up to round-off."""
    return _formula(step, _ANY)


def ufunc_text(ufunc: np.ufunc, dtype: Any) -> str:
    """The formula of a ufunc on operands of that dtype."""
    return _ANY[dtype.kind][ufunc]


def _formula(step: Var, tables: dict[str, dict[Any, str]]) -> Formula | None:
    common = _common_dtype(step)
    if common is None or common.kind not in tables or common == np.float16:
        return None
    dtypes = (common,) * len(step.args)
    if step.function is np.where:
        return Formula("{1} if {0} else {2}", (BOOL, common, common))
    ufunc = step.ufunc or np.power
    if not step.ufunc and type(step.args[1]) in (int, float) and step.args[1] == 2:
        ufunc = np.square if step.args[0].is_array else ufunc  # a shortcut of an array's **
    text = tables[common.kind].get(ufunc)
    return Formula(text, dtypes) if text else None


def _common_dtype(step: Var) -> Any:
    """The dtype in which NumPy computes an elementwise step, if its operands are ordinary."""
    if not step.is_elementwise or step.strict or step.dtype is None:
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
    if step.dtype != BOOL or step.function is np.where:
        return step.dtype
    if {getattr(x, "dtype", FLOAT).kind for x in step.args} == {"i", "u"}:
        return None  # NumPy compares signed with unsigned exactly, though their sum is a float
    return np.result_type(*kinds)


def literal(number: Any) -> str:
    """One of Python's numbers as text."""
    return f"({number!r})".replace("inf", "math.inf").replace("nan", "math.nan")


def conversion(dtype: Any) -> str:
    """The formula that gives a number that dtype."""
    return "({0} != 0)" if dtype == BOOL else f"np.{dtype.name}({{0}})"

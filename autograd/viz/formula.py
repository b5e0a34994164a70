"""Values and calls as short text, with brackets only where they are needed."""

import re
from collections import Counter
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core import Settings, Value
from ..ops.calls import Call
from ..ops.table import OPERATORS
from ..tree import is_atom, tree_map
from .typeset import number, shortened

LOOSE, COMPARISON, SUM, MATMUL, PRODUCT, POWER, ATOM = range(7)

SIGNS = {ufunc.__name__: sign for sign, ufunc in OPERATORS.values() if ufunc.nin == 2}
SIGNS |= {"subtract": "−", "multiply": "×"}
SPARSE = {"sparse_product": "matmul", "spsolve": "spsolve"}  # the operations of rules/sparse.py
_BINDINGS = {"+": SUM, "−": SUM, "@": MATMUL, "**": POWER}
_BINDINGS |= dict.fromkeys(["×", "·", "/", "//", "%"], PRODUCT)


class Term(NamedTuple):
    text: str
    binding: int = ATOM  # how tightly it holds together

    def within(self, binding: int) -> str:
        """Its text, as an operand of something that binds so tightly."""
        return self.text if self.binding >= binding else f"({self.text})"


class Names:
    """Gives no two values one name: the second u is u#2, and nameless ones are v1, v2 and so on."""

    def __init__(self, users_own: Container[str | None]) -> None:
        self.users_own, self.counts = users_own, Counter[object]()

    def new(self, wish: str | None, has_subscript: bool = False) -> str:
        key = (wish, has_subscript) if wish else None  # hₜ is not mistaken for h
        while True:
            self.counts[key] = n = self.counts[key] + 1
            name = f"v{n}" if not wish else wish if n == 1 else f"{wish}#{n}"
            if name == wish or name not in self.users_own:
                return name


def named(name: str) -> Term:
    name = repr(name) if name.isdigit() else name  # or it would pass for a number
    return Term(name, LOOSE if re.search(r"[-−+*×·/@ ]", name) else ATOM)


def in_full(x: Value) -> list[str]:
    """A line for each row, or none if the array is too large."""
    x = np.asarray(x)
    if x.ndim == 0:
        return [number(x[()])]
    if x.ndim > 2 or not x.size or max(x.shape) > 4:
        return []
    rows = [list(map(number, row)) for row in np.atleast_2d(x)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [f"[{', '.join(map(str.rjust, row, widths))}]" for row in rows]


def size_of(x: Value) -> float:
    """Its norm, even where the squares would underflow."""
    return float(np.hypot.reduce(abs(np.ravel(x)).astype(float), initial=0.0))


def norm(x: Value) -> str:
    return number(size_of(x))


def in_brief(g: Value) -> list[str]:
    """A gradient in full, or its norm."""
    return [] if g is None else in_full(g) or [f"norm {norm(g)}"]


def term(x: Any) -> Term:
    """Any argument of a call."""
    if isinstance(x, Term):
        return x
    if isinstance(x, list | tuple):
        inside = shortened([term(item).text for item in (x if len(x) < 9 else (*x[:4], x[-1]))])
        return Term(f"[{inside}]" if isinstance(x, list) else f"({inside}{',' * (len(x) == 1)})")
    if isinstance(x, slice):
        parts = ["" if n is None else term(n).text for n in (x.start, x.stop, x.step)]
        return Term(":".join(parts if parts[2] else parts[:2]))
    is_array = hasattr(x, "__array__") and not isinstance(x, type)
    if is_array and np.ndim(x) == 1 and len(x) > 4 and np.array_equal(x, np.arange(len(x))):
        return Term(f"arange({len(x)})")
    if is_array and np.ndim(x):
        lines = in_full(x)
        return Term(lines[0] if len(lines) == 1 else f"array{np.shape(x)}")
    if is_array or isinstance(x, int | float | complex):
        text = in_full(x)[0]
        return Term(text, LOOSE if text[0] == "-" or text[-1] == "j" else ATOM)
    if x is None or x is ... or isinstance(x, str | np.dtype):
        return Term("..." if x is ... else str(x))
    return Term(str(getattr(x, "__name__", type(x).__name__)))  # never an address, which would vary


def infix(left: Term, sign: str, right: Term) -> Term:
    binding = _BINDINGS.get(sign, COMPARISON)
    on_left = binding if binding in (SUM, PRODUCT) else max(binding + 1, POWER * (sign == "@"))
    on_right = ATOM if right.text[0] == "−" else max(on_left, binding + 1)
    return Term(f"{left.within(on_left)} {sign} {right.within(on_right)}", binding)


def subscript(index: Any) -> str:
    parts = index if type(index) is tuple else (index,)
    return f"[{shortened([term(part).text for part in parts])}]"


def written(name: str, args: Sequence[Any], kwargs: Settings) -> Term:
    """A call, as one would type it."""
    terms = [term(x) for x in args]
    match name, terms:
        case _, [left, right] if name in SIGNS:
            return infix(left, SIGNS[name], right)
        case "negative", [x]:
            return Term(f"−{x.within(ATOM if x.text[0] == '−' else PRODUCT)}", PRODUCT)
        case "transpose", [x] | [x, Term("None")] if not kwargs:
            return Term(f"{x.within(ATOM)}.T")
        case "index", [x, _]:
            return Term(x.within(ATOM) + subscript(args[1]))
        case _, [values, x, shape, _] if name in SPARSE:
            matrix = Term(f"sparse({values.text}, {shape.text}){'.T' * (args[3] is True)}")
            return written(SPARSE[name], [matrix, x], {})
        case "setitem", [values, _, x]:
            return Term(f"{x.within(ATOM)} with {subscript(args[1])} = {values.text}", LOOSE)
        case "add_at", [values, _, x]:
            return Term(f"{x.within(ATOM)} with {subscript(args[1])} += {values.text}", LOOSE)
    texts = [x.text for x in terms] + [f"{key}={term(x).text}" for key, x in kwargs.items()]
    return Term(f"{name}({shortened(texts)})")


def written_with(substitute: Callable[[Any], Any], call: Call) -> Term:
    """A recorded call, with a substitute for each of its arguments."""
    args, kwargs = tree_map(substitute, (call.args, dict(call.kwargs)), is_leaf=is_atom)
    return written(call.name, args, kwargs)

"""A rule in symbols. It is run on stand-ins, which write down what it does with them."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import Function, Node, Op, Settings, Value
from ..messages.places import is_users
from ..ndarray.methods import ArrayMethods
from ..ndarray.operators import Operators
from ..ops.operands import TENSOR, is_float, value_of
from ..tree import is_atom, tree_map
from .formula import ATOM, LOOSE, POWER, PRODUCT, SIGNS, SUM, Term, infix, subscript, term, written

LONGEST = 66  # characters; a longer rule explains nothing
# Where one of these changes nothing, it is left out.
_SILENT = {"astype", "real", "copy", "reshape", "broadcast_to", "sum"}
_SILENT |= {"with_value", "undefined_where"}


def _comparing(ufunc: np.ufunc) -> Any:
    """A tensor's comparison gives a plain array at once, which would have no formula."""
    return lambda self, other: ufunc(self, other)


class Symbol(Operators["Symbol"], ArrayMethods["Symbol"]):
    """An array and its formula. It has the numbers too, so a rule can branch as it really did."""

    _level = TENSOR + 0.5  # above a tensor, and no batch
    _alias = copy.copy
    _is_scalar = staticmethod(lambda: True)  # so it has no views
    __lt__, __le__ = _comparing(np.less), _comparing(np.less_equal)
    __gt__, __ge__ = _comparing(np.greater), _comparing(np.greater_equal)
    __eq__, __ne__ = _comparing(np.equal), _comparing(np.not_equal)
    __hash__ = object.__hash__

    def __init__(self, value: Value, formula: Term, shapes: str = "") -> None:
        self._value = np.broadcast_to(value, np.shape(value))  # read-only: the graph shares it
        self.formula = formula._replace(text=formula.text[: LONGEST + 1])
        self.shapes = shapes  # its last operation, with shapes in place of the operands

    def _read(self) -> Value:
        return self._value

    def _become(self, new: "Symbol") -> None:
        vars(self).update(vars(new))

    def _apply(self, op: Op, operands: Sequence[Value], settings: Settings) -> Value:
        return _call(op.name, op.forward, operands, settings)

    def __array_function__(self, function: Function, types: Any, args: Any, kwargs: Any) -> Any:
        return _call(function.__name__, function, args, kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        is_plain = method == "__call__"
        return _call(ufunc.__name__, ufunc, inputs, kwargs) if is_plain else NotImplemented


def _call(name: str, function: Function, args: Any, kwargs: Any) -> Any:
    values, settings = tree_map(value_of, (tuple(args), kwargs), is_leaf=is_atom)
    result = function(*values, **settings)
    is_array = isinstance(result, np.ndarray | np.generic)  # and not a shape, say
    return _symbol(result, name, args, kwargs) if is_array else result


def _symbol(value: Value, name: str, args: Any, kwargs: Any) -> Symbol:
    first = args[0]
    is_rounding = name == "astype" and is_float(value)
    is_same = name in _SILENT and np.array_equal(value_of(first), value, equal_nan=True)
    if isinstance(first, Symbol) and (is_rounding or is_same):
        return Symbol(value, first.formula, first.shapes)
    if name == "swapaxes" and value.ndim == 2 and (args[1] + args[2]) % 2:
        name, args = "transpose", (first, None)
    shapes = ""
    if name in SIGNS and all(np.ndim(x) for x in args):
        shapes = f" {SIGNS[name].replace('×', '·')} ".join(str(np.shape(x)) for x in args)
    call = tuple(args), kwargs
    args, kwargs = tree_map(lambda x: getattr(x, "formula", x), call, is_leaf=is_atom)
    return Symbol(value, _on_paper(name, args, kwargs), shapes)


def _on_paper(name: str, args: Sequence[Any], kwargs: Settings) -> Term:
    """A call, as one would write it by hand."""
    match name, [term(x) for x in args]:
        case ("multiply", [Term("1"), x]) | ("multiply" | "divide" | "power", [x, Term("1")]):
            return x
        case ("multiply", [Term("−1"), x]) | ("multiply", [x, Term("−1")]):
            return written("negative", [x], {})
        case ("square", [x]) | ("power", [x, Term("2")]):
            return Term(f"{x.within(ATOM)}²", POWER)
        case "multiply", [x, y] if x == y and "(" not in x.text and "[" not in x.text:
            return _on_paper("square", [x], {})
        case "multiply", [x, y] if len(x.text) == 1 and x.text != "g" and y.binding == SUM:
            return Term(f"{x.text}({y.text})", PRODUCT)  # but g(…) would read as a function
        case "multiply", [x, y]:
            return infix(x, "·", y)
        case "sum", [x, *_] if type(args[-1]) is tuple and len(args[-1]) == 1:
            return written("sum", [x], {"axis": args[-1][0], **kwargs})
        case "scatter_add", [x]:
            return Term(f"zeros with {subscript(kwargs['places'][0])} += {x.text}", LOOSE)
        case "scatter_add", _:
            raise ValueError("Pieces from several places make no short formula.")
        case "transpose", [x, Term("(0, 1)")]:
            return x
        case "transpose", [x] | [x, Term("None" | "(1, 0)")] if not kwargs:
            return Term(f"{x.within(ATOM)}ᵀ")
        case "reshape", _ if kwargs == {"order": "C"}:
            return written(name, args, {})
        case "where", [condition, *branches]:
            numbers = [0 if x.text == "False" else x for x in branches]
            return written(name, [condition, *numbers], {})
        case "conjugate", [x]:
            return written("conj", [x], {})
    return written(name, args, kwargs)


def _by_weight(g: Value, out: Value, x: Value, *_: Value) -> Value:
    if g.ndim > 2:
        return np.tensordot(g, x, (tuple(range(g.ndim - 1)),) * 2)
    return np.outer(g, x) if g.ndim == 1 else g.T @ x


# These rules as a textbook has them. Our own are written for speed, or against round-off.
_TEXTBOOK: dict[str, list[Function]] = {
    "linear": [lambda g, out, x, weight, *_: g @ weight, _by_weight, lambda g, *_: g],
    "relu": [lambda g, out, x: g * (out > 0)],
    "sigmoid": [lambda g, out, x: g * out * (1 - out)],
}


def textbook(node: Node) -> Op | None:
    is_ours = node.op.name in _TEXTBOOK and not any(map(is_users, node.op.vjps.values()))
    return Op(node.op.forward, *_TEXTBOOK[node.op.name]) if is_ours else None


def dressed(formulas: dict[Node, Term], node: Node) -> Node:
    """`node` with symbols for values: a name, or else the formula that made the value."""
    pairs = zip(node.inputs, node.values, strict=True)
    values = [Symbol(value, formulas[x]) if x in formulas else value for x, value in pairs]
    formulas.setdefault(node, _symbol(node.out, node.op.name, values, node.settings).formula)
    return Node(textbook(node) or node.op, Symbol(node.out, formulas[node]), values)

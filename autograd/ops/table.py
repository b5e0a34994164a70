"""The tables of what tensors support: NumPy's calls, and Python's operators."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import Function, Node, Op, Settings, Value

NO_SETTINGS: Settings = {}  # one for all nodes, since each container makes work for the collector
# What each NumPy function or ufunc does when one of its arguments is a tensor.
NUMPY: dict[Function, Function] = {}

# Python's operators, with the sign and the ufunc of each.
OPERATORS: dict[Any, tuple[str, np.ufunc]] = {
    operator.add: ("+", np.add),
    operator.sub: ("-", np.subtract),
    operator.mul: ("*", np.multiply),
    operator.truediv: ("/", np.divide),
    operator.floordiv: ("//", np.floor_divide),
    operator.mod: ("%", np.remainder),
    operator.pow: ("**", np.power),
    operator.matmul: ("@", np.matmul),
    operator.and_: ("&", np.bitwise_and),
    operator.or_: ("|", np.bitwise_or),
    operator.xor: ("^", np.bitwise_xor),
    operator.lt: ("<", np.less),
    operator.le: ("<=", np.less_equal),
    operator.gt: (">", np.greater),
    operator.ge: (">=", np.greater_equal),
    operator.eq: ("==", np.equal),
    operator.ne: ("!=", np.not_equal),
    operator.neg: ("-", np.negative),
    operator.invert: ("~", np.invert),
}


class Elementwise(Op):
    """Each entry of its result comes from the entries at that place in its broadcast operands."""


class Joint(Op):
    """An operation on any number of operands. One rule serves them all, and is told which.

    It is `rule(i, g, out, operands, **settings)`. As one list, n operands cost n steps, not n * n.
    """

    def __init__(self, forward: Function, rule: Function, name: str | None = None) -> None:
        super().__init__(forward, name=name)
        self.rule = rule

    def pull_back(self, g: Value, node: Node, i: int) -> Value:
        return self.rule(i, g, node.out, node.values, **node.settings)


def implements(*functions: Function) -> Callable[[Function], Function]:
    """Enter the decorated function in the table; its parameters bear NumPy's names."""

    def register(implementation: Function) -> Function:
        NUMPY.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def implements_each(*functions: Function) -> Callable[[Function], Function]:
    """Like `implements`, for one that takes the NumPy function as its first argument."""

    def register(implementation: Function) -> Function:
        NUMPY.update({f: functools.partial(implementation, f) for f in functions})
        return implementation

    return register


def rule(ufunc: np.ufunc, *vjps: Function | None, forward: Function | None = None) -> Op:
    """The `Op` for a ufunc and its operands' rules. It is entered in the table."""
    if not isinstance(ufunc, np.ufunc):
        raise TypeError(
            f"{ufunc.__name__} is no ufunc, so its arguments have names. Make an Op (Elementwise, "
            "if it treats each entry alone), and call that from a function under @implements."
        )
    kind = Op if ufunc.signature else Elementwise
    op = NUMPY[ufunc] = kind(forward or ufunc, *vjps, name=ufunc.__name__)
    return op

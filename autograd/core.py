"""An operation is a forward function and one vector-Jacobian product (VJP) per operand.

A rule `vjp(g, out, *operands)` takes the gradient `g` of the operation's result `out` and gives the
gradient of one operand. It is written with operators and `np.*` calls, so it computes when it is
handed arrays and is itself recorded when it is handed tensors: one rule serves every order.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

Value = Any  # a number, an array or a tensor: rules and composites take them alike
Function = Callable[..., Any]


class Operand:
    """The base of `Tensor`, through which an operation is recorded without importing it."""

    __slots__ = ()
    _record: Function
    _read: Function
    _as_constant: Function


class Op:
    """`forward`, with `vjps[i]` the rule for operand `i`, or None where there is no gradient.

    An operation on any number of operands gives `joint` instead. It takes a rule's arguments once
    and returns a function from `i` to that gradient, so that n operands cost n steps and not n*n.
    """

    __slots__ = ("constants", "forward", "joint", "name", "vjps")

    def __init__(
        self,
        forward: Function,
        *vjps: Function | None,
        name: str | None = None,
        joint: Function | None = None,
    ) -> None:
        self.forward = forward
        self.vjps = dict(enumerate(vjps))
        self.constants = {i for i, vjp in enumerate(vjps) if vjp is None}
        self.joint = joint
        self.name = name or forward.__name__.strip("_")

    def __call__(self, *operands: Value, **settings: Any) -> Value:
        for operand in operands:
            if isinstance(operand, Operand):
                return operand._record(self, operands, settings)
        return self.forward(*operands, **settings)

    def no_rule(self, i: int) -> NoReturn:
        raise TypeError(
            f"{self.name} has no rule for operand {i}, which requires a gradient. Detach it, or "
            "give ag.primitive one rule for each operand (None where there is no gradient)."
        )

    def __repr__(self) -> str:
        return f"<operation {self.name}>"


class Piece(NamedTuple):
    """A gradient that is `values` at `index` and zero elsewhere.

    The walk gathers an operand's pieces and makes one array of them all, with `assemble(pieces,
    shape)`, so `x[i]` in a loop does not cost `x.size` each time.
    """

    values: Value
    place: Any
    assemble: Callable[[list[Piece], tuple[int, ...]], Value]

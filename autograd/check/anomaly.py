"""Stopping at the operation that makes the first NaN or infinity."""

import weakref
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..core import Node, Op, Value
from ..messages.places import user_line
from ..mode import MODE, using
from ..ndarray.saving import node_of
from ..ops.buffers import is_version
from ..ops.operands import value_of
from ..ops.table import Elementwise
from ..ops.unused import add_at, dense
from ..rules.index import getitem, setitem
from ..tensor import Tensor
from ..transforms.batched import Batched, innermost

# For each node, the user's line and the step of any scan that it was recorded in.
_PLACES: weakref.WeakKeyDictionary[Node, tuple[str, str]] = weakref.WeakKeyDictionary()


class AnomalyError(FloatingPointError):
    """An operation made a NaN or an infinity from finite operands.

    >>> with ag.detect_anomaly(), np.errstate(all="ignore"):
    ...     np.log(ag.Tensor(0.0))
    Traceback (most recent call last):
    autograd.check.anomaly.AnomalyError: log made -inf in the forward pass, from 0...
    """


def detect_anomaly() -> using:
    """Raise `AnomalyError` at the first NaN or infinity made, forward or backward.

    >>> with ag.detect_anomaly(), np.errstate(all="ignore"):
    ...     ag.grad(np.sqrt)(0.0)
    Traceback (most recent call last):
    autograd.check.anomaly.AnomalyError: sqrt made inf in the backward pass for operand 0, ...
    """
    return using(watcher=_Detector())


class _Detector:
    def __init__(self, step: str = "") -> None:
        self.step = step

    def in_step(self, t: int) -> "_Detector":
        """The one that watches step `t` of a scan."""
        return _Detector(f", in step {t} of a scan{self.step}")

    def forward(self, result: Tensor, op: Op, values: Sequence[Value]) -> None:
        node = node_of(result)
        _PLACES[node] = f"at {user_line()}", self.step
        # A rule is judged by its result, where unused entries are 0. A large array that is being
        # filled holds only what other operations have made.
        if not MODE.get().walking and not is_version(result):
            _inspect(node, op, result, values, f"forward pass{self.step}")

    def backward(self, node: Node, i: int, g: Value, part: Value) -> None:
        if node.op not in (getitem, setitem, add_at):  # those only move the gradient
            _, step = _PLACES.get(node, ("", self.step))
            when = f"backward pass for operand {i}{step}"
            _inspect(node, node.op, dense(part), [*node.values, dense(g)], when)


def _inspect(node: Node, op: Op, result: Value, operands: Sequence[Value], when: str) -> None:
    if np.isfinite(value_of(innermost(result))).all():
        return
    if type(result) is Batched:  # as in a Jacobian, whose rows are mapped
        result._batch.each(partial(_inspect, node, op), (result, operands, when), {})
        return
    result = np.asarray(value_of(result))
    made = ~np.isfinite(result)
    numbers = [x for x in operands if hasattr(x, "ndim") or isinstance(x, int | float | complex)]
    arrays = [np.asarray(value_of(x)) for x in numbers]
    by_entry = isinstance(op, Elementwise) and np.broadcast(*arrays).shape == made.shape
    for array in arrays:  # a value that was there before, such as a mask of -inf, is no news
        made = made & (np.isfinite(array) if by_entry else np.isfinite(array).all())
    if not made.any():
        return

    index = tuple(np.argwhere(made)[0].tolist())
    by_entry = by_entry or all(a.shape in ((), made.shape) for a in arrays)
    seen = [_shown(np.broadcast_to(a, made.shape)[index] if by_entry else a) for a in arrays]
    if when.startswith("backward"):
        seen[-1] = f"the incoming gradient {seen[-1]}"
    place = f" at {list(index)}" if index else ""
    line, _ = _PLACES.get(node, ("outside detect_anomaly, so its line is unknown.", ""))
    raise AnomalyError(
        f"{op.name} made {result[index]:.6g}{place} in the {when}, from {' and '.join(seen)}.\n"
        f"It was recorded {line}"
    )


def _shown(x: Value) -> str:
    if x.size > 6:
        return f"a {x.shape} array from {x.min():.6g} to {x.max():.6g}"
    return str(x.tolist()) if x.ndim else f"{x:.6g}"

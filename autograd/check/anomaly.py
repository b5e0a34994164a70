"""Stopping at the operation that makes the first NaN or infinity."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import value_of
from ..core import Box, Node, Op, Value
from ..drafts import Draft
from ..mode import using
from ..origin import user_line
from ..state import node_of
from ..table import NUMPY
from ..tensor import Tensor
from ..unused import dense

_LINES: weakref.WeakKeyDictionary[Node, str] = weakref.WeakKeyDictionary()


class AnomalyError(FloatingPointError):
    """An operation made a NaN or an infinity from finite operands."""


def detect_anomaly() -> using:
    """Raise `AnomalyError` at the first NaN or infinity made, forward or backward.

    >>> with ag.detect_anomaly(), np.errstate(all="ignore"):
    ...     np.log(ag.Tensor([1.0, -1.0]))
    Traceback (most recent call last):
    autograd.check.anomaly.AnomalyError: log made nan at [1] in the forward pass, from -1.
    ...
    """
    return using(watcher=_Detector())


class _Detector:
    def forward(self, result: Tensor, op: Op, values: Sequence[Value]) -> None:
        node = node_of(result)
        _LINES[node] = user_line()
        _inspect(node, op, result, values, "forward pass")

    def backward(self, node: Node, i: int, g: Value, part: Value) -> None:
        when = f"backward pass for operand {i}"
        _inspect(node, node.op, dense(part), node.values, when, dense(g))


def _inspect(
    node: Node, op: Op, result: Value, operands: Sequence[Value], when: str, g: Value = None
) -> None:
    result, *arrays = (
        np.asarray(value_of(x))
        for x in (result, *operands, g)
        if isinstance(x, Box | Draft | np.ndarray | np.number | float | int)
    )
    made = ~np.isfinite(result)
    if not made.any():
        return
    ufunc: Any = getattr(np, op.name, None)
    aligned = isinstance(ufunc, np.ufunc) and not ufunc.signature and NUMPY.get(ufunc) is op
    for array in arrays:  # a value that was there before, such as a mask of -inf, is no news
        made = made & (np.isfinite(array) if aligned else np.isfinite(array).all())
    if not made.any():
        return

    index = tuple(np.argwhere(made)[0].tolist())
    aligned = aligned or all(a.shape in ((), made.shape) for a in arrays)
    seen = [_entry(a, made.shape, index) if aligned else _range(a) for a in arrays]
    line = _LINES.get(node)
    incoming = "" if g is None else f" and the incoming gradient {seen.pop()}"
    raise AnomalyError(
        f"{op.name} made {_entry(result, made.shape, index)}{f' at {list(index)}' * bool(index)} "
        f"in the {when}, from {' and '.join(seen)}{incoming}.\nIt was recorded "
        + (f"at {line}" if line else "outside detect_anomaly, so its line is unknown.")
    )


def _entry(array: Any, shape: tuple[int, ...], index: tuple[int, ...]) -> str:
    return f"{np.broadcast_to(array, shape)[index]:.6g}"


def _range(array: Any) -> str:
    if array.size <= 6:
        return str(array.tolist())
    return f"a {array.shape} array from {array.min():.6g} to {array.max():.6g}"

"""The columns of a Jacobian, by one sweep forward over a recorded graph. It needs no new rules.

An elementwise rule gives each entry's slope, which serves forward as well as backward. An
operation that only moves entries, or a product, is linear, and so is its own derivative.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..core import Node, Value
from ..ndarray.lineage import apply
from ..ops.buffers import is_basic, settled
from ..ops.table import Elementwise, Joint
from ..rules.index import getitem
from ..rules.products import matmul
from .batch import Batch


class Tangent(NamedTuple):
    """How a value changes with each input. Most values depend on only a few of them."""

    columns: tuple[int, ...]  # those inputs
    changes: Value  # one array like the value for each


def can_sweep(nodes: Sequence[Node]) -> bool:
    ops = {node.op for node in nodes if node.edges} - {matmul}
    are_known = all(isinstance(op, Elementwise) or getattr(op, "is_linear", False) for op in ops)
    return are_known and all(node.out.dtype.kind == "f" for node in nodes if node.edges)


def swept(nodes: Sequence[Node], starts: dict[Node, Tangent]) -> Tangent | None:
    """The tangent of the last node, from those of some inputs. None if it depends on none."""
    tangents = dict(starts)
    last_user = {node.inputs[i]: node for node in nodes for i in node.edges}
    for node in nodes:
        given = {i: tangents[node.inputs[i]] for i in node.edges if node.inputs[i] in tangents}
        if given and (tangent := _pushed(node, given)):
            tangents[node] = tangent
        for i in given:
            if last_user[node.inputs[i]] is node:
                tangents.pop(node.inputs[i], None)
    return tangents.get(nodes[-1])


def _pushed(node: Node, given: dict[int, Tangent]) -> Tangent | None:
    if isinstance(node.op, Elementwise):
        parts = [_times_slope(node, i, tangent) for i, tangent in given.items()]
        return _total([part for part in parts if part])
    if node.op is matmul:
        return _total([_run(node, {i: tangent}, node.values) for i, tangent in given.items()])
    if node.op is getitem and is_basic(index := node.values[1]):  # the usual case, in less time
        columns, changes = given[0]
        return _pruned(Tangent(columns, changes[:, *(index if type(index) is tuple else [index])]))
    return _run(node, given, [_unchanging(node, i) for i in range(len(node.values))])


def _times_slope(node: Node, i: int, tangent: Tangent) -> Tangent | None:
    columns, changes = tangent
    shape = node.out.shape
    ones = np.broadcast_to(node.out.dtype.type(1), shape)
    slope = node.op.vjps[i](ones, node.out, *node.values, **node.settings)
    if slope is None:
        return None
    new_axes = [1] * (len(shape) + 1 - changes.ndim)
    changes = changes.reshape(len(columns), *new_axes, *changes.shape[1:])
    if slope is ones:
        return Tangent(columns, np.broadcast_to(changes, (len(columns), *shape)))
    return Tangent(columns, changes * slope)


def _unchanging(node: Node, i: int) -> Value:
    """Zeros for an operand that is moved. A setting, such as an index, stays as it is."""
    x = node.values[i]
    is_moved = isinstance(node.op, Joint) or node.op.vjps.get(i) is not None
    return np.zeros(getattr(x, "shape", ()), node.out.dtype) if is_moved else x


def _run(node: Node, given: dict[int, Tangent], others: Sequence[Value]) -> Tangent:
    """The node's operation on all columns at once, with the `given` tangents as operands."""
    columns = _union(given.values())
    batch = Batch(len(columns))
    operands = list(others)
    for i, tangent in given.items():
        operands[i] = batch.hide(_widened(tangent, columns))
    changes = batch.run(lambda: batch.expose(apply(node.op, *operands, **node.settings)))
    return Tangent(columns, settled(changes))


def _pruned(tangent: Tangent) -> Tangent | None:
    """`p[i]` depends on one input, where `p` depends on all."""
    columns, changes = tangent
    if changes.size > len(columns) ** 2:  # too large to be a part of the inputs
        return tangent
    kept = np.flatnonzero(changes.reshape(len(columns), -1).any(1))
    return Tangent(tuple(columns[k] for k in kept), changes[kept]) if kept.size else None


def _union(parts: Iterable[Tangent]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(column for part in parts for column in part.columns))


def _widened(tangent: Tangent, columns: tuple[int, ...]) -> Value:
    """Its changes for those columns, which include its own."""
    if tangent.columns == columns:
        return tangent.changes
    rows = {column: row for row, column in enumerate(columns)}
    changes = np.zeros((len(columns), *tangent.changes.shape[1:]), tangent.changes.dtype)
    changes[[rows[column] for column in tangent.columns]] = tangent.changes
    return changes


def _total(parts: list[Tangent]) -> Tangent | None:
    if len(parts) < 2:
        return parts[0] if parts else None
    columns = _union(parts)
    if len(columns) == sum(len(part.columns) for part in parts):  # no two share an input
        return Tangent(columns, np.concatenate([part.changes for part in parts]))
    first, *others = [_widened(part, columns) for part in parts]
    return Tangent(columns, sum(others, first))

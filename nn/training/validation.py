"""The loss and the accuracy on held-out samples."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd import Tensor, no_grad, tree_map
from autograd._shared import ancestors, is_float, leaves, next_number, node_of

from ..losses import LOSSES, accuracy
from ..module import Module
from .evaluate import BATCH, Loss, concatenated, has_rows, loss_of
from .history import History

_MOST_OUTPUTS = 2**18  # numbers; up to here the loss sees the whole set at once
_BINARY = "binary_cross_entropy"


def validate(model: Module, loss: Loss, X: Any, y: Any, history: History) -> None:
    def loss_on(rows: Any) -> float:
        return _judged(loss, no_grad().run(model, X[rows]), y[rows])[0]

    parts = [(rows, *_judged(loss, outputs, y[rows])) for rows, outputs in _run(model, X)]
    groups, values, shares = zip(*parts, strict=True)
    weights = [len(rows) / len(X) for rows in groups]
    value = np.dot(weights, values)
    if len(parts) > 1 and loss not in LOSSES:  # a few parts, joined, show if it is a mean or a sum
        order = np.argsort(values)
        few = sorted({order[0], *order[-2:]})
        joint, each = loss_on(np.concatenate([groups[i] for i in few])), np.take(values, few)
        if not math.isclose(joint, np.average(each, weights=np.take(weights, few)), rel_tol=1e-5):
            is_sum = math.isclose(joint, each.sum(), rel_tol=1e-5)
            value = sum(values) if is_sum else loss_on(np.arange(len(X)))
    history.val_loss.append(float(value))
    if None not in shares:
        history.val_accuracy.append(float(np.dot(weights, shares)))


def _run(model: Module, X: Any) -> Iterator[tuple[Any, Any]]:
    """Some rows at a time, with their outputs."""
    first, held = 0, []
    for start in range(0, len(X), BATCH):
        stop = min(start + BATCH, len(X))
        held.append(outputs := no_grad().run(model, X[start:stop].copy()))
        is_full = len(held) * sum(map(np.size, leaves(outputs))) >= _MOST_OUTPUTS
        if is_full or stop == len(X) or not has_rows(outputs, stop - start):
            yield np.arange(first, stop), concatenated(held)
            first, held = stop, []


def _judged(loss: Loss, outputs: Any, y: Any) -> tuple[float, float | None]:
    """The loss is recorded, for its graph shows if it is one for classes, however it is wrapped."""
    start = next_number()
    value = loss_of(loss, tree_map(_tracked, outputs), y)
    nodes = [node for node in ancestors([node_of(value)], start) if node.op]
    scoring = [node for node in nodes if node.op.name in ("cross_entropy", "nll_loss", _BINARY)]
    scores, kind = outputs, None
    if len(scoring) == 1 and scoring[0].values[0].size in map(np.size, leaves(outputs)):
        kind = scoring[0].op.name
        if kind == _BINARY or not isinstance(outputs, Tensor):
            scores = Tensor(scoring[0].values[0])
    has_classes = isinstance(scores, Tensor) and _has_classes(kind, scores.shape, y)
    return value.item(), accuracy(scores, y, threshold=0) if has_classes else None


def _tracked(x: Any) -> Any:
    """A result with a graph behind it, as in training."""
    return Tensor(x.detach(), True).copy() if isinstance(x, Tensor) and is_float(x) else x


def _has_classes(kind: str | None, shape: tuple[int, ...], y: Any) -> bool:
    if shape[1:] in ((), (1,)):
        return kind == _BINARY and y.size == np.prod(shape) and bool(np.isin(y, (0, 1)).all())
    if y.shape == shape:
        one_hot = np.isin(y, (0, 1)).all() and (y.sum(-1) == 1).all()
        return kind not in (None, _BINARY) or bool(one_hot)
    one_each = y.shape in (shape[:-1], (*shape[:-1], 1))
    return one_each and bool(np.isin(y, range(shape[-1])).all())

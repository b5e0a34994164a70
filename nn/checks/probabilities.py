"""Noticing probabilities where a loss or `accuracy` takes logits, however they were made.

Logits may lie between 0 and 1 by chance, as those of a fresh network do. Probabilities must.
"""

from typing import Any

import numpy as np

from autograd import Tensor, tree_map
from autograd._shared import (
    UNTRACED,
    Elementwise,
    Moving,
    Node,
    all_samples,
    node_of,
    numbers_of,
    plain,
)

from .once import warn_once

ORDER = "The prediction comes first: are the two arguments swapped?"
_REDUCTIONS = ("softmax", "log_softmax", "logsumexp", "log_sum", "mean")
_DEPTH = 12  # operations; no way to spell a sigmoid or a softmax takes more


def are_probabilities(x: Tensor, per_row: bool) -> bool:
    """Are they all between 0 and 1, and not by chance?"""
    x = all_samples(x)
    values = numbers_of(x)
    if not (values.size and 0 <= values.item(0) <= 1):  # the usual case
        return False
    node = node_of(x)
    if node.op and node.op.name == "linear":
        return False
    if _leave_range(values) or not np.any((values > 0) & (values < 1)):
        return False
    if per_row and values.size > 4 and np.allclose(values.sum(-1), 1):
        return True
    if x.requires_grad and getattr(node.op, "pure", True):
        return _stay_in_range(node)
    # With nothing to run again, the sign is that many values fill the range and none leaves it.
    return not per_row and values.size >= 16 and values.min() < 0.2 and values.max() > 0.8


def _leave_range(values: Any) -> bool:
    return bool(values.min() < 0 or values.max() > 1)


def _stay_in_range(node: Node) -> bool:
    """Run the last operations again on far other inputs. Only a squashing keeps the range."""
    for scale in (3, -3, 10, -10, 100, -100):
        try:
            with np.errstate(all="ignore"):
                values = _disturbed(node, _DEPTH, scale, np.random.default_rng(abs(scale)), {})
        except Exception:  # a user's pure primitive may refuse such inputs
            return False
        if _leave_range(np.where(np.isnan(values), 0, values)):  # NaN: a softmax has overflowed
            return False
    return True


def _disturbed(node: Node, depth: int, scale: float, rng: Any, done: dict[Node, Any]) -> Any:
    op = node.op
    is_cheap = isinstance(op, Elementwise | Moving) or (op and op.name in _REDUCTIONS)
    if not (depth and is_cheap and getattr(op, "pure", True)):
        return None
    values, settings = tree_map(plain, (list(node.values), node.settings))
    for i in node.edges:
        source = node.inputs[i]
        if source not in done:
            done[source] = _disturbed(source, depth - 1, scale, rng, done)
        if done[source] is None:
            done[source] = values[i] + scale * rng.normal(size=values[i].shape)
        values[i] = done[source]
    return plain(UNTRACED.run(op.forward, *values, **settings))


def check_logits(name: str, prediction: Tensor, target: Tensor, per_row: bool) -> None:
    if are_probabilities(prediction, per_row):
        warn_once(
            f"{name} takes logits, but was given probabilities. Leave out the softmax or sigmoid."
        )
    is_backwards = target.requires_grad and not prediction.requires_grad
    if is_backwards and are_probabilities(target, per_row):
        warn_once(f"{name} has a gradient for its target alone. {ORDER}")


def check_logarithms(prediction: Tensor) -> None:
    values = numbers_of(all_samples(prediction))
    if values.size and values.item(values.argmax()) > 1e-3:  # log(p + 1e-6) may be just above 0
        warn_once(
            "nll_loss takes log-probabilities, which are never above 0. End the model with "
            "log_softmax, in place of any softmax; or give its raw logits to cross_entropy."
        )


def check_threshold(outputs: Tensor, half_is_better: bool) -> None:
    if are_probabilities(outputs, False) or (half_is_better and not _leave_range(outputs)):
        warn_once(
            "accuracy reads a single output as a logit, but these look like probabilities. "
            "Pass threshold=0.5; or, if they are logits, threshold=0."
        )

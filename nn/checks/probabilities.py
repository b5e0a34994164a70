"""Noticing probabilities where a loss or `accuracy` takes logits, however they were made."""

from contextvars import ContextVar
from typing import Any

import numpy as np

from autograd import Tensor, tree_map
from autograd._shared import UNTRACED, Elementwise, Moving, all_samples, node_of, plain, warn

ORDER = "The prediction comes first: are the two arguments swapped?"
_REDUCTIONS = ("softmax", "log_softmax", "logsumexp", "log_sum", "mean")
_DEPTH = 12  # operations; no way to spell a sigmoid or a softmax takes more
SAID: ContextVar[set[str]] = ContextVar("said")  # `fit` sets this, to warn once and not each step


def warn_once(message: str) -> None:
    if message not in (said := SAID.get(set())):
        said.add(message)
        warn(message)


def in_unit_range(values: Any) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1)


def are_probabilities(x: Tensor, per_row: bool) -> bool:
    """Are they all between 0 and 1, and not by chance, as a fresh network's logits may be?"""
    x = all_samples(x)
    values = plain(x._read())
    if not (values.size and 0 <= values.item(0) <= 1 and 0 <= values.item(-1) <= 1):  # as a rule
        return False
    if not in_unit_range(values) or not np.any((values > 0) & (values < 1)):
        return False
    if per_row and values.size > 4 and np.allclose(values.sum(-1), 1):
        return True
    if x.requires_grad:
        return all(_stays_in_range(node_of(x), scale) for scale in (3, -3, 99, -99, 9999, -9999))
    # With nothing to run again, the sign is that many values fill the range and none leaves it.
    return not per_row and values.size >= 16 and values.min() < 0.2 and values.max() > 0.8


def _stays_in_range(last: Any, scale: int) -> bool:
    """Run the last operations again on far other inputs. Only a squashing keeps the range."""
    rng, done = np.random.default_rng(abs(scale)), {}

    def disturbed(node: Any, value: Any, depth: int) -> Any:
        op = node.op
        values, settings = tree_map(plain, (list(node.values), node.settings))
        is_pure = getattr(op, "pure", True)  # if not, it may draw or count, and must not run again
        is_activation = not is_pure and len(values) == 1 and values[0].size == node.out.size >= 4
        if is_activation and in_unit_range(plain(node.out)) and not in_unit_range(values[0]):
            return 1 - plain(node.out)  # it has been seen to squash, so take other such values
        is_cheap = isinstance(op, Elementwise | Moving) or (op and op.name in _REDUCTIONS)
        if depth and is_cheap and is_pure:
            for i in node.edges:
                if node.inputs[i] not in done:
                    done[node.inputs[i]] = disturbed(node.inputs[i], values[i], depth - 1)
                values[i] = done[node.inputs[i]]
            out = plain(UNTRACED.run(op.forward, *values, **settings))
            if not np.array_equal(out, plain(node.out)):  # some operations only hold their value
                return out
        return value + scale * rng.normal(size=np.shape(value))

    try:
        with np.errstate(all="ignore"):
            values = disturbed(last, np.inf, _DEPTH)
            return in_unit_range(np.where(np.isnan(values), 0, values))  # a softmax may overflow
    except Exception:  # a user's pure primitive may refuse such inputs
        return False


def check_logits(name: str, prediction: Tensor, target: Tensor, per_row: bool) -> None:
    if are_probabilities(prediction, per_row):
        warn_once(f"{name} takes logits, not probabilities. Leave out the softmax or sigmoid.")
    if target.requires_grad and not prediction.requires_grad and are_probabilities(target, per_row):
        warn_once(f"{name} has a gradient for its target alone. {ORDER}")


def check_logarithms(prediction: Tensor) -> None:
    values = plain(all_samples(prediction)._read())
    if values.size and values.item(values.argmax()) > 1e-3:  # log(p + 1e-6) may be just above 0
        warn_once(
            "nll_loss takes log-probabilities, which are never above 0. End the model with "
            "log_softmax, in place of any softmax; or give its raw logits to cross_entropy."
        )


def check_threshold(outputs: Tensor, half_is_better: bool) -> None:
    if are_probabilities(outputs, False) or (half_is_better and in_unit_range(outputs)):
        warn_once(
            "accuracy reads a single output as a logit, but these look like probabilities. "
            "Pass threshold=0.5; or, if they are logits, threshold=0."
        )

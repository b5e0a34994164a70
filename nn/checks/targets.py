"""A loss's two arguments as tensors, with the target checked against the prediction."""

from typing import Any

import numpy as np

from autograd import Tensor, primitive
from autograd._shared import as_floats, opaque

from .arguments import check_real
from .probabilities import ORDER
from .samples import as_numbers


def as_labels(labels: Any, n: int) -> Any:
    # As unsigned numbers the negative ones are huge, so one comparison clears the usual case.
    # The full check would add 8% to a small eager step.
    if labels.dtype == np.int64 and labels.size:
        unsigned = labels.view(np.uint64)
        if unsigned.item(unsigned.argmax()) < n:
            return labels
    wrong = ~((labels >= 0) & (labels < n) & (labels == np.floor(labels * 1.0)))
    if wrong.any():
        raise ValueError(
            f"The label {labels[wrong].flat[0]} is not a class number: with {n} classes, labels "
            f"are whole numbers in the range 0 to {n - 1}. Renumber them, as np.unique(y, "
            "return_inverse=True) does, or change the number of outputs."
            + (f" {ORDER}" if np.any(labels % 1 > 0) else "")
        )
    return labels.astype(np.int64)


def _check_shares(target: Any) -> Any:
    wrong = ~((target >= 0) & (target <= 1))
    if wrong.any():
        raise ValueError(
            f"A target with the prediction's shape holds probabilities, from 0 to 1, but this one "
            f"holds {target[wrong].flat[0]}. For yes and no, use 1 and 0; class numbers go "
            f"in a vector, one for each sample. {ORDER}"
        )
    return wrong


# As primitives, the checks run at every call of a compiled step too, and once for a whole vmap.
checked_labels = primitive(opaque(as_labels, pure=True), None, pure=True, elementwise=True)
check_shares = primitive(_check_shares, None, name="check_probabilities", elementwise=True)


def as_tensors(prediction: Any, target: Any, reduction: str) -> tuple[Tensor, Tensor]:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}.")
    if prediction is None:
        raise TypeError("The prediction is None. Does the model's forward lack a return?")
    prediction = as_floats(prediction if isinstance(prediction, Tensor) else Tensor(prediction))
    return prediction, target if isinstance(target, Tensor) else as_numbers(target, "target")


def matched(name: str, prediction: Any, target: Any, reduction: str) -> tuple[Tensor, Tensor]:
    prediction, target = as_tensors(prediction, target, reduction)
    if prediction.shape != target.shape:
        raise ValueError(
            f"{name}: prediction is {prediction.shape} but target is {target.shape}, and the two "
            "must be equal. Reshape one of them, or turn class numbers into rows with one_hot."
        )
    return prediction, target


def with_classes(name: str, prediction: Any, target: Any, reduction: str) -> tuple[Tensor, Tensor]:
    """The scores, and a target of their shape or else a class number for each sample."""
    scores, given = as_tensors(prediction, target, reduction)
    check_real(name, scores, given)
    shape = scores.shape
    if not shape or shape[-1] < 2:
        raise ValueError(
            f"{name} needs an output for each of two or more classes, but prediction is "
            f"{shape}. For a single logit, use binary_cross_entropy_with_logits."
            + (f" {ORDER}" if given.size > scores.size else "")
        )
    if given.shape == shape:
        check_shares(given)
        return scores, given
    labels = labels_for(name, scores, given)
    return scores, labels if given is target else labels.named("labels")


def labels_for(name: str, scores: Any, target: Tensor) -> Tensor:
    samples = scores.shape[:-1]
    if target.shape not in (samples, (*samples, 1)):
        raise ValueError(
            f"{name}: prediction is {scores.shape} but target is {target.shape}. Give class "
            f"numbers of shape {samples}, or probabilities of shape {scores.shape}."
            + (f" {ORDER}" if target.size > scores.size else "")
        )
    return target if target.shape == samples else target[..., 0]

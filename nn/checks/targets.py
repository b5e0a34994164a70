"""Targets: class numbers and probabilities, checked against the prediction."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Tensor, primitive
from autograd._shared import opaque

from ..activations import is_squashed
from ..data import as_numbers
from ..numerics.dtypes import floats
from .advice import warn
from .arguments import positive

ORDER = "The prediction comes first: are the two arguments swapped?"


def _as_labels(labels: Any, n: int) -> Any:
    # As unsigned numbers the negative ones are huge, so one comparison clears the usual case.
    if labels.dtype == np.int64 and labels.size:
        unsigned = labels.view(np.uint64)
        if unsigned.item(unsigned.argmax()) < n:  # on a batch, a fifth of the time of max()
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


def _probabilities(target: Any) -> Any:
    wrong = ~((target >= 0) & (target <= 1))
    if wrong.any():
        raise ValueError(
            f"A target with the prediction's shape holds probabilities, from 0 to 1, but this one "
            f"holds {target[wrong].flat[0]}. For yes and no, use 1 and 0; class numbers go "
            f"in a vector, one for each sample. {ORDER}"
        )
    return wrong


# As primitives, the checks run at every call of a compiled step too, and once for a whole vmap.
_as_labels.__name__ = "checked_labels"
_checked_labels = primitive(opaque(_as_labels, pure=True), None, pure=True, elementwise=True)
check_probabilities = primitive(_probabilities, None, name="check_probabilities", elementwise=True)


def checked_labels(labels: Any, n: int) -> Any:
    """An array is spared the primitive's dispatch."""
    return (_as_labels if type(labels) is np.ndarray else _checked_labels)(labels, n)


def as_tensors(prediction: Any, target: Any, reduction: str) -> tuple[Tensor, Tensor]:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}.")
    prediction = floats(prediction if isinstance(prediction, Tensor) else Tensor(prediction))
    return prediction, target if isinstance(target, Tensor) else as_numbers(target, "target")


def check_roles(name: str, prediction: Any, target: Any, wants: str = "logits") -> None:
    """Warn if a sigmoid or softmax has made the prediction, or a target that is being trained."""
    if is_squashed(prediction):
        warn_of_probabilities(name, wants)
    elif _is_tracked(target) and not _is_tracked(prediction) and is_squashed(target):
        warn(f"{name} has a gradient for its target alone. {ORDER}")


def _is_tracked(x: Any) -> bool:
    return isinstance(x, Tensor) and x.requires_grad


def check_not_softmax(name: str, scores: Any, wants: str = "logits") -> None:
    """Warn of rows that sum to 1, however they were made. A compiled step does not look."""
    if type(scores) is np.ndarray and scores.size and 0 < scores.item(0) < 1:
        first = scores[(0,) * (scores.ndim - 1)].tolist()  # nearly all logits fail on this row
        if abs(sum(first) - 1) > 1e-6 or scores.min() < 0 or not np.allclose(scores.sum(-1), 1):
            return
        if scores.size > 4 or wants != "logits":  # a few logits may sum to 1 by chance
            warn_of_probabilities(name, wants)


def warn_of_probabilities(name: str, wants: str) -> None:
    remedy = "Leave out the" if wants == "logits" else "Use log_softmax in place of the"
    warn(f"{name} takes {wants}, but was given probabilities. {remedy} softmax or sigmoid.")


def as_dtype_of(prediction: Tensor, target: Tensor) -> Tensor:
    keeps = target.dtype == prediction.dtype or target.requires_grad
    return target if keeps else Tensor(target, dtype=prediction.dtype, name=target.name)


def matched(name: str, prediction: Any, target: Any, reduction: str) -> tuple[Tensor, Tensor]:
    prediction, target = as_tensors(prediction, target, reduction)
    if prediction.shape != target.shape:
        raise ValueError(
            f"{name}: prediction is {prediction.shape} but target is {target.shape}, and the two "
            "must be equal. Reshape one of them, or turn class numbers into rows with one_hot."
        )
    return prediction, target


def labels_for(name: str, scores: Any, target: Tensor) -> Tensor:
    samples = scores.shape[:-1]
    if target.shape not in (samples, (*samples, 1)):
        raise ValueError(
            f"{name}: prediction is {scores.shape} but target is {target.shape}. Give class "
            f"numbers of shape {samples}, or probabilities of shape {scores.shape}."
            + (f" {ORDER}" if target.size > scores.size else "")
        )
    return target if target.shape == samples else target[..., 0]


def is_label(labels: Any, n: int) -> Any:
    return labels[..., None] == np.arange(n)


def one_hot(labels: ArrayLike, n: int) -> NDArray[np.float32]:
    """A row of `n` for each class number: 1 in its place and 0 elsewhere.

    >>> nn.one_hot([2, 0], 3)
    array([[0., 0., 1.],
           [1., 0., 0.]], dtype=float32)
    """
    numbers = _checked_labels(as_numbers(labels, "labels"), positive("n", n))
    numbers = numbers[:, 0] if numbers.shape[1:] == (1,) else numbers
    return is_label(numbers, n).astype(np.float32)  # type: ignore[no-any-return]

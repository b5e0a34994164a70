"""Which samples a model has got right."""

from typing import Any

import numpy as np

from ..checks.probabilities import ORDER
from ..checks.targets import labels_for
from .fused_losses import checked_labels


def share_right(scores: Any, target: Any, threshold: float) -> float:
    if scores.shape[-1] == 1:
        if np.any(target > 1):
            raise ValueError(
                f"accuracy reads a single output as the score of two classes, but a label is "
                f"{target.max().item()}. Pass all of the model's outputs, not their argmax. {ORDER}"
            )
        scores = np.concatenate([np.full(scores.shape, threshold, scores.dtype), scores], -1)
    if target.shape == scores.shape:
        ranked = np.argsort(-scores, -1, stable=True)
        wanted = np.take_along_axis(target == target.max(-1, keepdims=True), ranked, -1)
        right = np.all(wanted[..., :-1] >= wanted[..., 1:], -1)
        right = np.where(target.any(-1), right, np.all(scores <= threshold, -1))
    else:
        labels = checked_labels(labels_for("accuracy", scores, target), scores.shape[-1])
        right = scores.argmax(-1) == labels
    return float(np.mean(right & ~np.isnan(scores).any(-1)))

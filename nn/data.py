"""Samples, split into two sets and cut into batches."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from .checks.arguments import positive
from .checks.samples import Samples, paired

Seed: TypeAlias = "int | np.random.Generator | None"


def split(X: Any, y: Any, fraction: float = 0.2, rng: Seed = None) -> tuple[Samples, Samples]:
    """Training and validation samples; a random `fraction` goes to validation.

    >>> (X, y), (X_val, y_val) = nn.split(np.eye(10), np.arange(10), rng=0)
    >>> len(X), len(X_val)
    (8, 2)
    """
    X, y = paired(X, y)
    n = round(fraction * len(X))
    if not 0 < n < len(X):
        raise ValueError(f"fraction={fraction} of {len(X)} leaves a side empty. Go nearer to 0.5.")
    held, kept = np.split(np.random.default_rng(rng).permutation(len(X)), [n])
    return (X[kept], y[kept]), (X[held], y[held])


def batches(
    X: Any, y: Any, batch_size: int | None, order: str = "shuffle", rng: Seed = None
) -> Iterator[Samples]:
    """One pass over the samples, shuffled or "round_robin". The last batch may be short.

    >>> [y.tolist() for X, y in nn.batches(np.eye(5), np.arange(5), 2, "round_robin")]
    [[0, 1], [2, 3], [4]]
    """
    X, y = paired(X, y)
    size = len(X) if batch_size is None else positive("batch_size", batch_size)
    if order not in ("shuffle", "round_robin"):
        raise ValueError(f"order must be 'shuffle' or 'round_robin', not {order!r}.")
    rows = np.arange(len(X))
    if order == "shuffle":
        np.random.default_rng(rng).shuffle(rows)
    parts = (rows[start : start + size] for start in range(0, len(X), size))
    return ((X[part], y[part]) for part in parts)

"""Checks of sizes, rates and other settings."""

from typing import Any

import numpy as np


def positive(name: str, n: Any) -> int:
    if not isinstance(n, int | np.integer) or n < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {n!r}.")
    return int(n)

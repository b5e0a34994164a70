"""Checks of the arguments of layers, optimizers and `fit`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from autograd._shared import is_complex


def positive(name: str, n: Any) -> int:
    if not isinstance(n, int | np.integer) or n < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {n!r}.")
    return int(n)


def in_range(name: str, value: float, below: float = math.inf) -> float:
    if not 0 <= value < below:
        raise ValueError(f"{name} must be at least 0 and below {below}, not {value}.")
    return float(value)


def check_real(name: str, *arrays: Any) -> None:
    for x in arrays:
        if is_complex(x):
            raise TypeError(f"{name} takes real numbers, not complex. Give z.real or abs(z).")


def check_alike(mine: Mapping[str, Any], given: Mapping[str, Any], owner: str) -> None:
    """Raise unless the two have the same names and shapes."""
    problems = [f"{name} is missing" for name in mine if name not in given]
    for name, value in given.items():
        if name not in mine:
            problems.append(f"{name} is not in the {owner}")
        elif value.shape != mine[name].shape:
            problems.append(f"{name} is {value.shape} but the {owner}'s is {mine[name].shape}")
        elif not np.can_cast(value.dtype, mine[name].dtype, "same_kind"):
            problems.append(f"{name} is {value.dtype} but the {owner}'s is {mine[name].dtype}")
    if problems:
        raise ValueError(
            f"These values do not fit the {owner}: {'; '.join(problems)}. Nothing was changed. "
            f"Build the {owner} like the one that they came from."
        )


def check_training(loss: Any, optimizer: Any, callback: Any, compile: Any) -> None:
    if not callable(loss):
        raise TypeError(f"loss must be a function, such as nn.cross_entropy, not {loss!r}.")
    if not hasattr(optimizer, "step") or isinstance(optimizer, type):
        raise TypeError("fit takes an optimizer itself, such as nn.Adam(model.parameters()).")
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function (epoch, model, history), not {callback!r}.")
    if compile not in (None, True, False, "native"):
        raise ValueError(f"compile must be None, True, False or 'native', not {compile!r}.")

"""What a layer is given, as a tensor of the shape that it needs."""

from typing import Any

import numpy as np

from autograd import Tensor
from autograd._shared import is_float, warn


def as_input(layer: object, x: Any, weight: Tensor, name: str = "input") -> Tensor:
    """`x` as a tensor that suits `weight`. Plain data takes its dtype; a tensor keeps its own."""
    if not isinstance(x, Tensor) or not is_float(x):
        x = Tensor(x, dtype=weight.dtype, name=x.name if isinstance(x, Tensor) else name)
    shape, n = x.shape, weight.shape[-1]
    if not shape or shape[-1] != n:
        wanted = ", ".join(map(str, [*shape[:-1], n])) if len(shape) > 2 else f"samples, {n}"
        raise ValueError(
            f"{type(layer).__name__} takes {n} features along the last axis, but its {name} has "
            f"shape {shape}. Reshape it to ({wanted}), or change the layer's size."
        )
    return x  # type: ignore[no-any-return]


def check_sequences(shape: tuple[int, ...], n: int) -> None:
    if len(shape) != 3 or not shape[1]:
        raise ValueError(
            f"RNN takes (batch, time, {n}) with at least one step, not {shape}."
            + " For a single sequence, pass x[None]." * (len(shape) == 2 and shape[1] == n)
            + " For rows that are sequences of numbers, pass x[..., None]."
            * (len(shape) - 1 == n == 1)
        )


def side_by_side(x: Any, n: int) -> Any:
    """A list with an entry for each of `n` inputs, such as other units' outputs, as one array."""
    if not isinstance(x, list | tuple) or len(x) != n:
        return x
    tensors = [entry for entry in x if isinstance(entry, Tensor)]
    are_samples = all(np.shape(entry)[-1:] == (n,) for entry in x)
    if are_samples and not any(entry.requires_grad for entry in tensors):
        if tensors:
            warn(
                f"These {n} tensors of {n} numbers are read as {n} samples. To be clear, pass "
                "np.stack(x); or np.stack(x, -1), if each is one input for a batch."
            )
        return x
    if tensors or any(np.ndim(entry) and not isinstance(entry, list | tuple) for entry in x):
        return np.stack(np.broadcast_arrays(*x), -1)
    return x

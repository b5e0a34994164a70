"""Checks of the arguments of layers, optimizers and `fit`."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Concatenate, ParamSpec, Protocol, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Tensor
from autograd._shared import is_complex, is_float, node_of, note_origin

from ..state.contents import Holder

P = ParamSpec("P")


class Typed(Protocol[P]):
    @overload
    def __call__(self, x: Tensor, *args: P.args, **kwargs: P.kwargs) -> Tensor: ...
    @overload
    def __call__(self, x: ArrayLike, *args: P.args, **kwargs: P.kwargs) -> NDArray[Any]: ...


def typed(f: Callable[Concatenate[Any, P], Any]) -> Typed[P]:
    """Tell a type checker that a tensor gives a tensor, and plain data an array."""
    return f  # type: ignore[return-value]


def positive(name: str, n: Any) -> int:
    if not isinstance(n, int | np.integer) or n < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {n!r}.")
    return int(n)


def in_range(name: str, value: float, below: float = math.inf) -> float:
    if not 0 <= value < below:
        raise ValueError(f"{name} must be at least 0 and below {below}, not {value}.")
    return float(value)


def two_shares(name: str, pair: tuple[float, float]) -> tuple[float, float]:
    first, second = pair
    return in_range(name, first, 1), in_range(name, second, 1)


def a_flag(_name: str, value: object) -> bool:
    return bool(value)


def checked_parameters(params: Any) -> list[Tensor]:
    """Each once, so that a shared parameter steps once."""
    given = list(params) if isinstance(params, Iterable) and not isinstance(params, Tensor) else []
    if not given or not all(isinstance(p, Tensor) for p in given):
        raise ValueError("An optimizer takes a list of tensors, such as model.parameters().")
    for i, p in enumerate(given):
        if op := node_of(p).op:
            raise ValueError(
                f"Tensor {i} of this optimizer would never move: it is the result of {op.name}, "
                "and not a leaf. Make the values first, as in nn.Parameter(0.01 * values)."
            )
    return list({id(p): p for p in given}.values())


def check_model(model: object, second: str) -> None:
    if not isinstance(model, Holder):
        raise TypeError(f"Give the model and then the {second}, not {type(model).__name__} first.")


def check_real(name: str, *arrays: Any) -> None:
    for x in arrays:
        if is_complex(x):
            raise TypeError(f"{name} takes real numbers, not complex. Give z.real or abs(z).")


def check_training(
    loss: Any, optimizer: Any, callback: Any, compile: Any, schedule: Any, patience: Any, held: Any
) -> None:
    if not callable(loss):
        raise TypeError(f"loss must be a function, such as nn.cross_entropy, not {loss!r}.")
    if not hasattr(optimizer, "step") or isinstance(optimizer, type):
        raise TypeError("fit takes an optimizer itself, such as nn.Adam(model.parameters()).")
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function (epoch, model, history), not {callback!r}.")
    if compile not in (None, True, False, "native"):
        raise ValueError(f"compile must be None, True, False or 'native', not {compile!r}.")
    if schedule not in (None, "cosine") and not callable(schedule):
        raise ValueError(f"schedule must be 'cosine' or a function of the epoch, not {schedule!r}.")
    if patience is not None and positive("patience", patience) and held is None:
        raise ValueError("patience watches the validation loss. Pass validation=(X_val, y_val).")


def as_input(layer: object, x: Any, weight: Tensor, role: str = "input") -> Tensor:
    """`x` as a tensor that suits `weight`. Plain data takes its dtype; a tensor keeps its own."""
    if not isinstance(x, Tensor) or not is_float(x):
        name = x.name if isinstance(x, Tensor) else role
        x = note_origin(Tensor(x, dtype=weight.dtype, name=name), x)
    shape, n = x.shape, weight.shape[-1]
    if not shape or shape[-1] != n:
        wanted = ", ".join(map(str, [*shape[:-1], n])) if len(shape) > 2 else f"samples, {n}"
        raise ValueError(
            f"{type(layer).__name__} takes {n} features along the last axis, but its {role} has "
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
    are_outputs = any(t.requires_grad or not (node_of(t).owner or t._view) for t in tensors)
    if not are_outputs and all(np.shape(entry)[-1:] == (n,) for entry in x):
        if tensors:
            raise ValueError(
                f"These {n} tensors may be {n} samples or {n} inputs. Pass np.stack(x) for "
                "samples, or np.stack(x, -1) for inputs."
            )
    elif any(hasattr(entry, "shape") for entry in x):
        return np.stack(np.broadcast_arrays(*x), -1)
    return x

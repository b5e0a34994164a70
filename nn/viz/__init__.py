"""The network as a directed graph. `describe` finds its neurons, `labels` says what is written
on them, and `canvas` places it all."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from autograd import Drawing, Tensor

from ..checks.arguments import positive
from ..layers import RNN
from ..module import Module
from .canvas import Canvas, folded
from .describe import Column, backpropagate, describe
from .labels import image


def draw(
    model: Module,
    x: Any = None,
    *,
    target: Any = None,
    loss: Callable[[Any, Any], Any] | None = None,
    labels: Literal["auto", "values", "symbols", "none"] = "auto",
    image_shape: Sequence[int] | None = None,
    input_names: Sequence[Any] | None = None,
    output_names: Sequence[Any] | None = None,
    group: int = 1,
    max_neurons: int = 10,
    steps: int = 3,
) -> Drawing:
    """The neurons and weights of `model`, with their activations on the sample `x`, if given.

    With that sample's `target` and a `loss`, it shows the gradients too. No `.grad` changes.
    Each `group` consecutive inputs share a node, as a pixel's three colours might. A layer wider
    than `max_neurons` shows its first and last few. An RNN is unrolled for `steps` steps.
    """
    if isinstance(model, Tensor):
        raise TypeError("nn.draw takes a model. For the graph behind a tensor, use ag.draw(loss).")
    if labels not in ("auto", "values", "symbols", "none"):
        raise ValueError(f'labels must be "auto", "values", "symbols" or "none", not {labels!r}.')
    wants_gradients = target is not None or loss is not None
    if wants_gradients and (x is None or target is None or not callable(loss)):
        raise TypeError("Gradients need a sample, its target= and a loss function as loss=.")
    if image_shape is not None and x is None:
        raise TypeError("image_shape needs a sample to show, as in nn.draw(model, X[0], ...).")
    with np.errstate(all="ignore"):
        columns = describe(model, x, group, positive("steps", steps))
        value = None if loss is None else backpropagate(model, columns, target, loss)
        drawn = columns[: 2 * steps] if isinstance(model, RNN) else folded(columns)
        for column in drawn:
            if column.role == "input":
                column.names = _listed(input_names, column, "input")
                column.block = "" if image_shape is None else image(column.values, (*image_shape,))
        drawn[-1].names = _listed(output_names, drawn[-1], "output")
        most = max(2, positive("max_neurons", max_neurons))
        return Drawing(Canvas(columns, drawn, most, labels).painted(value))


def _listed(names: Sequence[Any] | None, column: Column, role: str) -> Sequence[Any]:
    if names is not None and len(names := list(names)) != (n := column.width):
        raise ValueError(f"There are {n} {role} nodes but {len(names)} names. Give one for each.")
    return names or []

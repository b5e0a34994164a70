"""`draw`: a model's neurons where they can be shown, and otherwise its architecture."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from autograd import Drawing
from autograd._shared import MODE, is_numbers, left_as_it_is, using

from ..checks.arguments import positive
from ..module import Module
from .architecture import Pass
from .blocks import Blocks
from .canvas import Canvas, folded, unrolled
from .describe import Column, NoNeurons, backpropagate, describe, is_recurrent
from .labels import image
from .parts import Part


def draw(
    model: Module,
    x: Any = None,
    *more: Any,
    target: Any = None,
    loss: Callable[[Any, Any], Any] | None = None,
    depth: int | None = None,
    labels: Literal["auto", "values", "symbols", "none"] = "auto",
    image_shape: Sequence[int] | None = None,
    input_names: Sequence[Any] | None = None,
    output_names: Sequence[Any] | None = None,
    group: int = 1,
    max_neurons: int = 10,
    steps: int = 3,
) -> Drawing:
    """A picture of `model` at work on `x`, with its gradients if given a `target` and a `loss`.

    An MLP or an RNN, on one sample or on none, shows its neurons. Each `group` consecutive inputs
    share a node, a layer wider than `max_neurons` shows its first and last few, and an RNN is
    unrolled for `steps` steps. All else shows its architecture, and so does any model that is given
    a `depth`: that many levels of nested modules are seen. The model is left as it was.

    >>> model = nn.MLP([2, 3, 1], rng=0)
    >>> "3 units, relu" in nn.draw(model, [1, 0]).source
    True
    >>> "(50, 3)" in nn.draw(model, np.ones((50, 2))).source
    True
    """
    _check_arguments(model, x, target, loss, depth, labels, image_shape)
    most, steps = max(2, positive("max_neurons", max_neurons)), positive("steps", steps)
    with np.errstate(all="ignore"), left_as_it_is(model):
        try:
            if depth is not None:
                raise NoNeurons("depth= asks for its layers")
            if more or (isinstance(x, tuple | dict) and not is_numbers(x)):
                raise NoNeurons("it has several inputs")
            columns = describe(model, x, group, steps)
            value = None if loss is None else backpropagate(model, columns, target, loss)
        except NoNeurons as error:
            reason = f"nn.draw cannot show this model's neurons: {error}."
        else:
            drawn = unrolled(columns, steps) if is_recurrent(columns) else folded(columns)
            _name_columns(drawn, input_names, output_names, image_shape)
            return Drawing(Canvas(columns, drawn, most, labels).painted(value))

        if x is None:
            raise TypeError(f"{reason} For its architecture, give an input: nn.draw(model, x).")
        if labels != "auto" or image_shape is not None or group != 1:
            raise TypeError(
                f"{reason} For its architecture, drop labels=, image_shape= and group=."
            )
        run = Pass(model, (x, *more))
        if loss is not None:
            run.measure(using(recording=True).run(_loss_of, loss, run.result, target))
        _name_boxes(run.inputs, input_names, "input")
        _name_boxes(run.outputs, output_names, "output")
        return Drawing(Blocks(run, run.laid_out(depth)).painted())


def _check_arguments(
    model: Any, x: Any, target: Any, loss: Any, depth: Any, labels: str, image_shape: Any
) -> None:
    if not isinstance(model, Module):
        raise TypeError(
            f"nn.draw takes a module, not a {type(model).__name__}. For the graph behind a tensor "
            "or a function, use ag.draw(loss) or ag.draw(f, x)."
        )
    if MODE.get().batch or MODE.get().tracer:
        raise TypeError("nn.draw cannot draw inside vmap or compile. Draw the model outside.")
    if labels not in ("auto", "values", "symbols", "none"):
        raise ValueError(f'labels must be "auto", "values", "symbols" or "none", not {labels!r}.')
    if depth is not None and not (isinstance(depth, int | np.integer) and depth >= 0):
        raise ValueError(f"depth must be a whole number of at least 0, not {depth!r}.")
    wants_gradients = target is not None or loss is not None
    if wants_gradients and (x is None or target is None or not callable(loss)):
        raise TypeError("Gradients need a sample, its target= and a loss function as loss=.")
    if image_shape is not None and x is None:
        raise TypeError("image_shape needs a sample to show, as in nn.draw(model, X[0], ...).")


def _loss_of(loss: Callable[[Any, Any], Any], outputs: Any, target: Any) -> Any:
    """As in `fit`, a single output takes a target that lacks its axis."""
    target = np.array(target) if is_numbers(target) else target
    lacks_axis = hasattr(target, "shape") and getattr(outputs, "shape", ()) == (*target.shape, 1)
    return loss(outputs, np.expand_dims(target, -1) if lacks_axis else target)


def _name_columns(drawn: list[Column], input_names: Any, output_names: Any, shape: Any) -> None:
    for column in drawn:
        if column.role == "input":
            column.names = _listed(input_names, column.width, "input")
            column.block = "" if shape is None else image(column.values, (*shape,))
    neurons = [column for column in drawn if column.sources]
    for column in [c for c in neurons if c.role == "output"] or neurons[-1:]:
        column.names = _listed(output_names, column.width, "output")


def _name_boxes(boxes: list[Part], names: Sequence[Any] | None, role: str) -> None:
    for box, name in zip(boxes, _listed(names, len(boxes), role), strict=False):
        box.lines = [str(name)]


def _listed(names: Sequence[Any] | None, n: int, role: str) -> Sequence[Any]:
    if names is not None and len(names := list(names)) != n:
        raise ValueError(f"There are {n} {role} nodes but {len(names)} names. Give one for each.")
    return names or []

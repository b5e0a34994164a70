"""A network as columns of neurons, with their values and gradients on one sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from autograd import Tensor, grad, no_grad, value_and_grad
from autograd._shared import typeset

from ..activations import name_of, step
from ..layers import RNN, Dropout, Linear, Perceptron
from ..module import Module
from ..networks import MLP, Sequential
from ..training.evaluate import evaluating


@dataclass(eq=False)
class Column:
    role: str  # input, hidden, output or fold
    width: int
    number: int  # of its layer, or of its time step
    caption: list[str]
    group: int = 1  # how many inputs share a node
    # The columns that feed it, each with weights of shape (width, its width, entries per node).
    sources: list[tuple["Column", Any]] = field(default_factory=list)
    bias: Any = None
    parameters: Sequence[Tensor] = ()
    functions: Sequence[Callable[[Any], Any]] = ()
    values: Any = None  # each neuron's activation, if there is a sample
    grads: Any = None  # the gradient of each value, if there is a loss
    deltas: Any = None  # and of each weighted sum, which is also that of its bias
    names: Sequence[Any] = ()
    block: str = ""  # the label of a column that is one node: an image, or a fold

    def id(self, i: int = 0) -> str:
        return f"{self.role}{self.number}_{i}"

    @property
    def activation(self) -> str:
        names = [name for name in map(name_of, self.functions) if name != "identity"]
        return ", ".join(names) or "identity"

    @property
    def predicted(self) -> int | None:
        """The largest of several outputs, if there is just one."""
        if self.role != "output" or self.values is None or self.width == 1:
            return None
        largest = np.flatnonzero(self.values == self.values.max())
        return int(largest[0]) if len(largest) == 1 else None

    def rows(self, most: int) -> list[range]:
        """A row for each neuron, or for the first and last few and each run of those left out."""
        few = max(most // 2 - 1, 1) if self.width > most else self.width
        cuts = {*range(few + 1), *range(self.width - few, self.width + 1)}
        if self.predicted is not None:
            cuts |= {self.predicted, self.predicted + 1}
        starts = sorted(cuts)
        return list(map(range, starts, starts[1:]))

    def is_dead(self, i: int) -> bool:
        is_relu = self.activation.split(", ")[-1] == "relu"
        return is_relu and self.values is not None and bool(self.values[i] == 0)


class Weight(NamedTuple):
    """From neuron `j` of the `source` to neuron `i` of the `target`."""

    source: Column
    j: int
    target: Column
    i: int
    value: Any  # an entry for each of the inputs that share a node


def _flattened(part: Any) -> list[Any]:
    """Its layers and activations, in order. `_check` notices a subclass that does more."""
    if isinstance(part, MLP):
        pairs = zip(part.layers, part.activations, strict=False)
        return [x for pair in pairs for layer in pair for x in _flattened(layer)]
    if isinstance(part, Sequential):
        return [x for layer in part.layers for x in _flattened(layer)]
    if isinstance(part, Perceptron):
        return [part, partial(step, at_zero=0)]
    if isinstance(part, Module) and not isinstance(part, Linear | Dropout):
        raise _cannot_draw(type(part).__name__ + " inside another model" * isinstance(part, RNN))
    return [] if isinstance(part, Dropout) else [part]


def _cannot_draw(what: str) -> TypeError:
    return TypeError(
        f"nn.draw cannot draw {what}. It draws an MLP, a Perceptron, an RNN on its own, or a "
        "Sequential of Linear layers and activations. ag.draw(model(x)) draws any computation."
    )


def _array(x: Any, dtype: Any = None) -> Any:
    x = x.detach() if isinstance(x, Tensor) else Tensor(x)
    if x.dtype.kind == "c":
        raise _cannot_draw("complex numbers")
    return np.asarray(x, dtype)


@no_grad()
def describe(model: Any, x: Any, group: int, steps: int) -> list[Column]:
    """The columns of `model`, each after those that feed it."""
    is_rnn = isinstance(model, RNN)
    columns = _unrolled(model, x, group, steps) if is_rnn else _layers(model, x, group)
    _check(model, columns, measure=lambda f, x: f(x))
    if x is not None:
        for column, values in _run(columns, _samples(columns)[0]).items():
            column.values = _array(values).ravel() if column.sources else column.values
    return columns


def _inputs(weight: Tensor, group: int, x: Any, number: int, title: str) -> Column:
    n = weight.shape[-1]
    if group < 1 or n % group:
        raise ValueError(f"{n} inputs do not form nodes of {group}. Give a group that divides {n}.")
    if x is not None and (x := _array(x, weight.dtype)).size != n:
        raise ValueError(f"x must be one sample of {n} values, not of shape {x.shape}. Pass X[0].")
    size = typeset.counted(n // group, "node") + (f" of {group}" if group > 1 else "")
    values = None if x is None else x.reshape(-1, group)
    return Column("input", n // group, number, [title, size], group, values=values)


def _neurons(title: str, number: int, layer: Any, sources: Any, functions: Any) -> Column:
    width = len(np.atleast_2d(_array(sources[0][1])))
    column = Column("output" if title == "output" else "hidden", width, number, [title])
    column.sources = [(c, _array(w).reshape(width, c.width, c.group)) for c, w in sources]
    column.bias = None if layer.bias is None else _array(layer.bias).ravel()
    column.parameters, column.functions = layer.parameters(), functions
    column.caption.append(f"{typeset.counted(width, 'unit')}, {column.activation}")
    column.caption.append(typeset.counted(layer.num_parameters(), "parameter"))
    return column


def _layers(model: Any, x: Any, group: int) -> list[Column]:
    parts = _flattened(model)
    starts = [i for i, part in enumerate(parts) if isinstance(part, Module)]
    if starts[:1] != [0]:
        raise _cannot_draw(f"what begins with {name_of(parts[0]) if parts else 'nothing'}")
    columns = [_inputs(parts[0].weight, group, x, 0, "input")]
    for k, (start, end) in enumerate(pairwise([*starts, len(parts)]), 1):
        layer, last = parts[start], columns[-1]
        if layer.weight.shape[-1] != last.width * last.group:
            raise _cannot_draw(f"{layer!r} after a layer of width {last.width}")
        title = "output" if k == len(starts) else f"hidden {k}" if len(starts) > 2 else "hidden"
        columns.append(_neurons(title, k, layer, [(last, layer.weight)], parts[start + 1 : end]))
    return columns


def _unrolled(rnn: RNN, x: Any, group: int, steps: int) -> list[Column]:
    if x is not None:
        x, n_in = _array(x), rnn.weight_ih.shape[1]
        if x.shape[-1:] != (n_in,) or x.shape[:-2] not in ((), (1,)) or x.ndim < 2 or not x.size:
            raise ValueError(f"x must be one sequence, of shape (time, {n_in}), not {x.shape}.")
    sequence = [None] * steps if x is None else x.reshape(-1, n_in)
    columns: list[Column] = []
    for t, sample in enumerate(sequence, 1):
        inputs = _inputs(rnn.weight_ih, group, sample, t, f"input, step {t}")
        sources = [(inputs, rnn.weight_ih)] + ([(columns[-1], rnn.weight_hh)] if t > 1 else [])
        title = f"hidden, step {t}" + f" of {len(sequence)}" * (len(sequence) > steps)
        columns += [inputs, _neurons(title, t, rnn, sources, [rnn.activation])]
        if t > 1:
            columns[-1].caption[-1] = "the same parameters"
    return columns


def _samples(columns: list[Column]) -> Tensor:
    """The user's sample, if any, and a few random ones. Each has a row per column of inputs."""
    rows, weights = [c.values for c in columns if not c.sources], columns[1].sources[0][1]
    samples = np.random.default_rng(0).normal(size=(4, len(rows), weights[0].size))
    if rows[0] is not None:
        samples[0] = np.reshape(rows, (len(rows), -1))
    return Tensor(samples, dtype=weights.dtype)


def _run(columns: list[Column], x: Any, nudges: Any = None) -> dict[Column, Any]:
    """Each column's values, as a batch of one, with nudges before and after its activation."""
    outputs, rows = dict[Column, Any](), iter(x)
    for column, (before, after) in zip(columns, nudges or [(0, 0)] * len(columns), strict=True):
        if not column.sources:
            outputs[column] = next(rows)[None] + after
            continue
        total = before if column.bias is None else before + column.bias
        for source, weights in column.sources:
            total = total + outputs[source] @ weights.reshape(column.width, -1).T
        for function in column.functions:
            total = function(total)
            if np.size(total) != column.width:
                raise _cannot_draw(f"{name_of(function)}, which changes a layer's width")
        outputs[column] = np.reshape(total, (1, -1)) + after
    return outputs


def _prediction(model: Module, outputs: dict[Column, Any]) -> Any:
    neurons = [values for column, values in outputs.items() if column.sources]
    if isinstance(model, RNN):
        return np.stack(neurons, 1)
    return neurons[-1][0] if isinstance(model, Perceptron) else neurons[-1]


def _check(model: Module, columns: list[Column], measure: Callable[[Any, Any], Any]) -> None:
    """Refuse unless the model itself agrees with its picture, on the sample and on random ones."""

    def results(f: Callable[[Any], Any]) -> Any:
        return np.array([_array(measure(f, x), float).ravel() for x in _samples(columns)])

    shown = results(lambda x: _prediction(model, _run(columns, x)))
    with evaluating(model):
        own = results(lambda x: model(x[None] if isinstance(model, RNN) else x))
    round_off = 1e-3 * abs(own[np.isfinite(own)]).max(initial=0)
    if shown.shape != own.shape or not np.allclose(shown, own, 0, round_off, equal_nan=True):
        raise _cannot_draw(f"{type(model).__name__}, which computes more than its layers show")


def backpropagate(model: Module, columns: list[Column], target: Any, loss: Any) -> float:
    """Give the columns their gradients, and return the loss. No `.grad` changes."""
    target = np.asarray(target.detach() if isinstance(target, Tensor) else target)
    x = _samples(columns)[0]

    def nudged_loss(nudges: list[Any]) -> Any:
        prediction = _prediction(model, _run(columns, x, nudges))
        if target.size == prediction.size:
            return loss(prediction, target.reshape(prediction.shape))
        return loss(prediction, target if target.shape[:1] == (1,) else target[None])

    zeros = [np.zeros((2, c.values.size), x.dtype) for c in columns]
    value, gradients = value_and_grad(nudged_loss)(zeros)  # a nudge's gradient is its neuron's
    # An uneven sum of the outputs, since the plain sum of a softmax has no slope.
    _check(model, columns, measure=lambda f, x: grad(lambda x: np.cumsum(f(x)).sum())(x))
    for column, gradient in zip(columns, gradients, strict=True):
        column.deltas, grads = _array(gradient, float)
        column.grads = grads.reshape(column.values.shape)
    return float(value.item())

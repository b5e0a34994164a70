"""A network as columns of neurons, with their values and gradients on one sample."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from autograd import Tensor, grad, no_grad, value_and_grad
from autograd._shared import typeset

from ..activations import log_softmax, name_of, sigmoid, softmax, step, tanh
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


def is_recurrent(columns: list[Column]) -> bool:
    return columns[0].number == 1  # steps count from 1, and the input of other models is layer 0


class Weight(NamedTuple):
    """From neuron `j` of the `source` to neuron `i` of the `target`."""

    source: Column
    j: int
    target: Column
    i: int
    value: Any  # an entry for each of the inputs that share a node


class NoNeurons(TypeError):
    """Neurons cannot show this model or this input, for the reason given."""


def _flattened(part: Any) -> list[Any]:
    """Its layers and activations, in order. `_check` notices a subclass that does more."""
    if isinstance(part, MLP):
        pairs = zip(part.layers, part.activations, strict=False)
        return [x for pair in pairs for layer in pair for x in _flattened(layer)]
    if isinstance(part, Sequential):
        return [x for layer in part.layers for x in _flattened(layer)]
    if isinstance(part, Perceptron):
        return [part, partial(step, at_zero=0)]
    if isinstance(part, Module) and not isinstance(part, Linear | Dropout | RNN):
        inside = [x for x in part._modules()[1:] if not isinstance(x, Dropout)]
        if {*map(type, inside)} != {RNN, Linear}:
            raise NoNeurons(f"{type(part).__name__} is no plain row of layers")
        return sorted(inside, key=lambda x: isinstance(x, Linear))
    return [] if isinstance(part, Dropout) else [part]


def _array(x: Any, dtype: Any = None) -> Any:
    x = x.detach() if isinstance(x, Tensor) else Tensor(x)
    if x.dtype.kind == "c":
        raise NoNeurons("it has complex numbers")
    return np.asarray(x, dtype)


@no_grad()
def describe(model: Any, x: Any, group: int, steps: int) -> list[Column]:
    """The columns of `model`, each after those that feed it."""
    parts = _flattened(model)
    if parts and isinstance(parts[0], RNN):
        columns = _recurrent(model, parts, x, group, steps)
    else:
        columns = _layers(parts, x, group)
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
        raise NoNeurons(f"x has shape {x.shape}, and is not one sample of {n} values, as X[0] is")
    size = typeset.counted(n // group, "node") + (f" of {group}" if group > 1 else "")
    values = None if x is None else x.reshape(-1, group)
    return Column("input", n // group, number, [title, size], group, values=values)


def _neurons(title: str, number: int, layer: Any, sources: Any, functions: Any) -> Column:
    width = len(np.atleast_2d(_array(sources[0][1])))
    column = Column("output" if title.startswith("output") else "hidden", width, number, [title])
    column.sources = [(c, _array(w).reshape(width, c.width, c.group)) for c, w in sources]
    column.bias = None if layer.bias is None else _array(layer.bias).ravel()
    column.parameters, column.functions = layer.parameters(), functions
    column.caption.append(f"{typeset.counted(width, 'unit')}, {column.activation}")
    column.caption.append(typeset.counted(layer.num_parameters(), "parameter"))
    return column


def _layers(parts: list[Any], x: Any, group: int) -> list[Column]:
    starts = [i for i, part in enumerate(parts) if isinstance(part, Module)]
    if starts[:1] != [0] or any(isinstance(part, RNN) for part in parts):
        raise NoNeurons("it is no plain row of linear layers, each with its activation")
    columns = [_inputs(parts[0].weight, group, x, 0, "input")]
    for k, (start, end) in enumerate(pairwise([*starts, len(parts)]), 1):
        layer, last = parts[start], columns[-1]
        if layer.weight.shape[-1] != last.width * last.group:
            raise NoNeurons(f"{layer!r} follows a layer of width {last.width}")
        title = "output" if k == len(starts) else f"hidden {k}" if len(starts) > 2 else "hidden"
        columns.append(_neurons(title, k, layer, [(last, layer.weight)], parts[start + 1 : end]))
    return columns


def _recurrent(model: Module, parts: list[Any], x: Any, group: int, steps: int) -> list[Column]:
    """An RNN, alone or with an output layer. We try the usual ways to join them."""
    rnn, *rest = parts
    heads = [part for part in rest if isinstance(part, Module)]
    states = _unrolled(rnn, x, group, steps)
    ways: Iterable[list[Column]] = [] if heads else [states]
    if len(heads) == 1 and isinstance(heads[0], Linear):
        listed = rest[rest.index(heads[0]) + 1 :]
        usual: list[list[Any]] = [[], [sigmoid], [softmax], [log_softmax], [tanh]]
        endings = [listed] if listed else usual
        readers = [states[1::2], states[-1:]]  # of every step, or of the last
        ways = (_with_outputs(states, heads[0], *way) for way in product(readers, endings))
    for columns in ways:
        with suppress(NoNeurons):
            _check(model, columns, measure=lambda f, x: f(x))
            return columns
    raise NoNeurons(f"{type(model).__name__} is more than an RNN with one output layer")


def _with_outputs(
    states: list[Column], head: Linear, read: list[Column], functions: list[Any]
) -> list[Column]:
    if head.weight.shape[1] != read[0].width:
        raise NoNeurons(f"{head!r} does not take one state of the RNN")
    outputs = []
    for state in read:
        title = f"output, step {state.number}" if len(read) > 1 else "output"
        outputs.append(_neurons(title, state.number, head, [(state, head.weight)], functions))
    for column in outputs[1:]:
        column.caption[-1] = "the same parameters"
    return sorted([*states, *outputs], key=lambda column: column.number)


def _unrolled(rnn: RNN, x: Any, group: int, steps: int) -> list[Column]:
    if x is not None:
        x, n_in = _array(x), rnn.weight_ih.shape[1]
        if x.shape[-1:] != (n_in,) or x.shape[:-2] not in ((), (1,)) or x.ndim < 2 or not x.size:
            raise NoNeurons(f"x has shape {x.shape}, and is not one sequence, (time, {n_in})")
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
                raise NoNeurons(f"{name_of(function)} changes a layer's width")
        outputs[column] = np.reshape(total, (1, -1)) + after
    return outputs


def _prediction(model: Module, outputs: dict[Column, Any]) -> Any:
    *_, last = outputs
    neurons = [values for column, values in outputs.items() if column.role == last.role]
    if len(neurons) > 1 or last.role == "hidden":  # one for each step
        return np.stack(neurons, 1)
    return neurons[0][0] if isinstance(model, Perceptron) else neurons[0]


def _check(model: Module, columns: list[Column], measure: Callable[[Any, Any], Any]) -> None:
    """Refuse unless the model itself agrees with its picture, on the sample and on random ones."""

    def results(f: Callable[[Any], Any]) -> Any:
        return np.array([_array(measure(f, x), float).ravel() for x in _samples(columns)])

    try:
        shown = results(lambda x: _prediction(model, _run(columns, x)))
        with evaluating(model):
            own = results(lambda x: model(x[None] if is_recurrent(columns) else x))
    except (TypeError, ValueError, IndexError) as error:  # it wants other inputs, or gives more
        raise NoNeurons(str(error).rstrip(".")) from None
    round_off = 1e-3 * abs(own[np.isfinite(own)]).max(initial=0)
    if shown.shape != own.shape or not np.allclose(shown, own, 0, round_off, equal_nan=True):
        raise NoNeurons(f"{type(model).__name__} computes more than its layers show")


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

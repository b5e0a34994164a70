"""A network as columns of neurons, with their values and gradients on one sample."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from autograd import Tensor, value_and_grad

from ..activations import name_of, step
from ..layers import RNN, Dropout, Linear, Perceptron
from ..module import Module
from ..networks import MLP, Sequential


@dataclass(eq=False)
class Column:
    role: str  # input, hidden or output
    width: int
    number: int  # of its layer, or of its time step
    caption: list[str]
    # The columns that feed it, each with weights of shape (width, its width, entries per node).
    sources: list[tuple[Column, Any]] = field(default_factory=list)
    bias: Any = None
    functions: Sequence[Callable[[Any], Any]] = ()
    values: Any = None  # each neuron's activation, if there is a sample
    grads: Any = None  # the gradient of each value, if there is a loss
    deltas: Any = None  # and of each weighted sum, which is also that of its bias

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


def _is(part: Any, kind: type[Module]) -> bool:
    return isinstance(part, kind) and type(part).forward is kind.forward


def _flattened(part: Any) -> list[Any]:
    if _is(part, MLP):
        return [x for pair in zip(part.layers, part.activations, strict=True) for x in pair]
    if _is(part, Sequential):
        return [x for layer in part.layers for x in _flattened(layer)]
    if _is(part, Perceptron):
        return [part, partial(step, at_zero=0)]
    if isinstance(part, Module) and not (_is(part, Linear) or _is(part, Dropout)):
        raise _cannot_draw(f"{type(part).__name__}{' inside another model' * _is(part, RNN)}")
    return [] if isinstance(part, Dropout) else [part]


def _cannot_draw(what: str) -> TypeError:
    return TypeError(
        f"nn.draw cannot draw {what}. It draws an MLP, a Perceptron, an RNN on its own, or a "
        "Sequential of Linear layers and activations. ag.draw(model(x)) draws any computation."
    )


def _array(x: Any) -> Any:
    if x is None:
        return None
    x = x.detach() if isinstance(x, Tensor) else Tensor(x)
    if x.dtype.kind == "c":
        raise _cannot_draw("complex numbers")
    return np.array(x, float)


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def _inputs(n: int, group: int, x: Any, number: int) -> Column:
    if group < 1 or n % group:
        raise ValueError(f"{n} inputs do not form nodes of {group}. Give a group that divides {n}.")
    if x is not None and x.size != n:
        raise ValueError(
            f"x must be one sample of {n} values, but its shape is {x.shape}. Pass X[0]."
        )
    size = _count(n // group, "node") + (f" of {group}" if group > 1 else "")
    values = None if x is None else x.reshape(-1, group)
    return Column("input", n // group, number, ["input", size], values=values)


def describe(model: Any, x: Any, group: int, steps: int) -> list[Column]:
    """The columns of `model`, each after those that feed it."""
    x = _array(x)
    columns = _unrolled(model, x, group, steps) if _is(model, RNN) else _layers(model, x, group)
    outputs = _run(columns, _no_nudges(columns))
    for column, values in outputs.items():
        if column.sources and x is not None:
            column.values = _array(values).ravel()
    return columns


def _layers(model: Any, x: Any, group: int) -> list[Column]:
    parts = _flattened(model) if isinstance(model, Module) else [model]
    starts = [i for i, part in enumerate(parts) if isinstance(part, Module)]
    if starts[:1] != [0]:
        raise _cannot_draw(f"what begins with {name_of(parts[0]) if parts else 'nothing'}")
    columns = [_inputs(parts[0].weight.shape[-1], group, x, 0)]
    for start, end in zip(starts, [*starts[1:], len(parts)], strict=True):
        layer, last = parts[start], columns[-1]
        weight = np.atleast_2d(_array(layer.weight))
        width, n_in = weight.shape
        if n_in != last.width * (group if last.role == "input" else 1):
            raise _cannot_draw(f"{layer!r} after a layer of width {last.width}")
        role = "output" if end == len(parts) else "hidden"
        column = Column(role, width, len(columns), [], functions=parts[start + 1 : end])
        column.sources = [(last, weight.reshape(width, last.width, -1))]
        column.bias = None if layer.bias is None else _array(layer.bias).ravel()
        column.caption = [
            f"hidden {column.number}" if role == "hidden" and len(starts) > 2 else role,
            f"{_count(width, 'unit')}, {column.activation}",
            _count(layer.num_parameters(), "parameter"),
        ]
        columns.append(column)
    return columns


def _unrolled(rnn: RNN, x: Any, group: int, steps: int) -> list[Column]:
    width, n_in = rnn.weight_ih.shape
    if x is not None:
        if x.shape[-1:] != (n_in,) or x.shape[:-2] not in ((), (1,)) or x.ndim < 2 or not x.size:
            raise ValueError(f"x must be one sequence, of shape (time, {n_in}), not {x.shape}.")
        x = x.reshape(-1, n_in)
    length = steps if x is None else len(x)
    from_input = _array(rnn.weight_ih).reshape(width, -1, 1)
    from_state = _array(rnn.weight_hh)[..., None]
    columns: list[Column] = []
    for t in range(1, length + 1):
        inputs = _inputs(n_in, group, None if x is None else x[t - 1], t)
        inputs.caption[0] = f"input, step {t}"
        state = Column("hidden", width, t, [], bias=_array(rnn.bias), functions=[rnn.activation])
        state.sources = [(inputs, from_input.reshape(width, -1, group))]
        state.sources += [(columns[-1], from_state)] if columns else []
        state.caption = [
            f"hidden, step {t}" + (f" of {length}" if length > steps else ""),
            f"{_count(width, 'unit')}, {state.activation}",
            "the same parameters" if columns else _count(rnn.num_parameters(), "parameter"),
        ]
        columns += [inputs, state]
    return columns


def _no_nudges(columns: list[Column]) -> list[Any]:
    """Zeros to add to each weighted sum and each value. Their gradients are the neurons' own."""
    return [np.zeros((2, c.width if c.values is None else c.values.size)) for c in columns]


def _run(columns: list[Column], nudges: list[Any]) -> dict[Column, Any]:
    """Each column's values, as a batch of one. Without a sample, this only checks the widths."""
    outputs: dict[Column, Any] = {}
    for column, (before, after) in zip(columns, nudges, strict=True):
        if not column.sources:
            outputs[column] = None if column.values is None else column.values.ravel() + after[None]
            continue
        total = Tensor(np.zeros((1, column.width))) + before
        for source, weights in column.sources:
            if outputs[source] is not None:
                total = total + outputs[source] @ weights.reshape(column.width, -1).T
        total = total if column.bias is None else total + column.bias
        for function in column.functions:
            total = function(total)
            if np.size(total) != column.width:
                raise _cannot_draw(f"{name_of(function)}, which changes a layer's width")
        outputs[column] = np.reshape(total, (1, -1)) + after
    return outputs


def backpropagate(model: Module, columns: list[Column], target: Any, loss: Any) -> float:
    """Give the columns their gradients, and return the loss. No `.grad` changes."""
    target = np.asarray(target.detach() if isinstance(target, Tensor) else target)

    def nudged_loss(nudges: list[Any]) -> Any:
        outputs = _run(columns, nudges)
        prediction = outputs[columns[-1]]
        if isinstance(model, RNN):
            prediction = np.stack([outputs[c] for c in columns if c.sources], 1)
        elif isinstance(model, Perceptron):
            prediction = prediction[0]
        if target.size == prediction.size:
            return loss(prediction, target.reshape(prediction.shape))
        return loss(prediction, target if target.shape[:1] == (1,) else target[None])

    value, gradients = value_and_grad(nudged_loss)(_no_nudges(columns))
    for column, (deltas, grads) in zip(columns, gradients, strict=True):
        column.deltas, column.grads = deltas, grads.reshape(column.values.shape)
    return float(value.item())

"""Which neurons and weights a picture of a network shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from autograd import Tensor

from ..activations import name_of, step
from ..layers import RNN, Dropout, Linear, Perceptron
from ..module import Module
from ..networks import MLP, Sequential


@dataclass(eq=False)
class Column:
    role: str  # input, hidden or output
    width: int
    place: float  # from the left, in layers
    caption: list[str]
    values: Any = None  # each neuron's activation, if there is a sample
    bias: Any = None
    is_relu: bool = False
    names: Sequence[Any] | None = None
    below: bool = False  # a recurrent network's inputs go under its states
    # The columns that feed it, each with weights of shape (width, its width, entries per node).
    sources: list[tuple[Column, Any]] = field(default_factory=list)

    def shown(self, most: int) -> list[int]:
        """All the neurons, or the first and last few."""
        if self.width <= most:
            return list(range(self.width))
        first = max(most // 2 - 1, 1)
        return [*range(first), *range(self.width - first, self.width)]

    def is_dead(self, i: int) -> bool:
        return self.is_relu and self.values is not None and bool(self.values[i] == 0)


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
    return (
        None if x is None else np.array(x.detach() if isinstance(x, Tensor) else Tensor(x), float)
    )


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def _inputs(n: int, group: int, x: Any, place: float) -> Column:
    if group < 1 or n % group:
        raise ValueError(f"{n} inputs do not form nodes of {group}. Give a group that divides {n}.")
    if x is not None and x.size != n:
        raise ValueError(
            f"x must be one sample of {n} values, but its shape is {x.shape}. Pass X[0]."
        )
    size = _count(n // group, "node") + (f" of {group}" if group > 1 else "")
    return Column(
        "input", n // group, place, ["input", size], None if x is None else x.reshape(-1, group)
    )


def describe(model: Any, x: Any, group: int, steps: int) -> list[Column]:
    if _is(model, RNN):
        return _unrolled(model, _array(x), group, steps)
    parts = _flattened(model) if isinstance(model, Module) else [model]
    starts = [i for i, part in enumerate(parts) if isinstance(part, Module)]
    if starts[:1] != [0]:
        raise _cannot_draw(f"what begins with {name_of(parts[0]) if parts else 'nothing'}")
    columns = [_inputs(parts[0].weight.shape[-1], group, _array(x), 0)]
    for start, end in zip(starts, [*starts[1:], len(parts)], strict=True):
        layer, functions, last = parts[start], parts[start + 1 : end], columns[-1]
        weight, bias = np.atleast_2d(_array(layer.weight)), _array(layer.bias)
        if weight.shape[1] != last.width * (group if last.role == "input" else 1):
            raise _cannot_draw(f"{layer!r} after a layer of width {last.width}")
        sample = np.zeros(weight.shape[1]) if x is None else last.values.ravel()
        values = Tensor(sample[None] @ weight.T + (0 if bias is None else bias))
        for function in functions:
            values = function(values)
            if np.size(values) != len(weight):
                raise _cannot_draw(f"{name_of(function)}, which changes a layer's width")
        names = [name for name in map(name_of, functions) if name != "identity"] or ["identity"]
        role = "output" if end == len(parts) else "hidden"
        size, parameters = _count(len(weight), "unit"), _count(layer.num_parameters(), "parameter")
        column = Column(
            role, len(weight), len(columns), [role, f"{size}, {', '.join(names)}", parameters]
        )
        column.values = None if x is None else _array(values).ravel()
        column.bias, column.is_relu = None if bias is None else bias.ravel(), names[-1] == "relu"
        column.sources = [(last, weight.reshape(len(weight), last.width, -1))]
        columns.append(column)
    return columns


def _unrolled(rnn: RNN, x: Any, group: int, steps: int) -> list[Column]:
    width, n_in = rnn.weight_ih.shape
    if x is not None:
        if x.shape[-1:] != (n_in,) or x.shape[:-2] not in ((), (1,)) or x.ndim < 2:
            raise ValueError(f"x must be one sequence, of shape (time, {n_in}), not {x.shape}.")
        x = x.reshape(-1, n_in)
    states = None if x is None else _array(rnn(x[None]))[0]
    length, name = steps if x is None else len(x), name_of(rnn.activation)
    columns: list[Column] = []
    for t in range(min(steps, length)):
        inputs = _inputs(n_in, group, None if x is None else x[t], t - 0.5)
        inputs.caption[0], inputs.below = f"input, step {t + 1}", True
        shared = "the same parameters" if t else _count(rnn.num_parameters(), "parameter")
        of = f" of {length}" if length > steps else ""
        state = Column(
            "hidden",
            width,
            t,
            [f"hidden, step {t + 1}{of}", f"{_count(width, 'unit')}, {name}", shared],
        )
        state.values, state.bias = None if states is None else states[t], _array(rnn.bias)
        state.is_relu = name == "relu"
        state.sources = [(inputs, _array(rnn.weight_ih).reshape(width, -1, group))]
        state.sources += [(columns[-1], _array(rnn.weight_hh)[..., None])] if t else []
        columns += [inputs, state]
    return columns

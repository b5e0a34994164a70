"""The architecture of any model, from one forward pass: layers, operations and shapes."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from autograd import Tensor
from autograd._shared import (
    formula,
    gradients,
    is_numbers,
    leaves,
    next_number,
    node_of,
    parameter_names,
    paths,
    rebuild,
    using,
    value_of,
)

from ..module import Module
from .crowding import close_known_blocks, join_operations, leave_out_the_middle
from .folding import shortened
from .layout import FEW_BOXES, Layout
from .parts import Part, Wire
from .tracing import Tracer, Weights

_MOST_BOXES = 60
_TOLERATED = 1.15  # times the size of a slide, before blocks close


class Pass:
    """What `model` did with its inputs, as parts inside a `root`."""

    def __init__(self, model: Module, inputs: Sequence[Any]) -> None:
        self.tracer = tracer = Tracer(model)
        args, kwargs = _arguments(model, inputs)
        named = [*zip(args, parameter_names(model.forward), strict=False)]
        named += [(x, name) for name, x in kwargs.items()]
        names = [path for x, name in named for path in paths(x, name)]
        given = list(map(_as_tensor, leaves((args, kwargs))))
        self.inputs = [
            Part("input", [name], makes=[tracer.wire_for(x, is_input=True)], signature=k)
            for k, (x, name) in enumerate(zip(given, names, strict=True))
            if isinstance(x, Tensor)
        ]
        args, kwargs = rebuild((args, kwargs), given)
        watched = using(recording=True, watcher=tracer)
        self.result = watched.run(tracer.run_layer, model, model, args, kwargs)
        (self.root,) = tracer.calls[0].inside
        self.outputs = self._outputs()
        self._guess_lost_wires()
        self.sizes: dict[Any, float] = {}  # the norm of the gradient at each node
        self.loss: float | None = None

    def _outputs(self) -> list[Part]:
        outputs = []
        for y, path in zip(leaves(self.result), paths(self.result, "output"), strict=True):
            if isinstance(y, Tensor | np.ndarray):
                part = Part("output", [path.removeprefix("output.")], number=next_number())
                if isinstance(source := self.tracer.source_of(y), Wire):
                    part.reads, source.last_read = [source], part.number
                elif isinstance(source, Weights):
                    part.parameters = source.parameters
                else:
                    self.tracer.strangers[part] = [y.shape]
                part.signature = part.number
                outputs.append(part)
        return outputs

    def _guess_lost_wires(self) -> None:
        """A value that nothing reads has gone on as plain data, as in `np.eye(n)[tokens]`.

        It most likely comes back as the next unknown array with as many rows.
        """
        for wire in (wire for part in (*self.inputs, self.root) for wire in part.makes):
            for part, shapes in self.tracer.strangers.items() if wire.last_read < 0 else ():
                if part.number > wire.number and wire.shape[:1] in [x[:1] for x in shapes]:
                    wire.last_read, wire.is_guessed = part.number, True
                    for reader in (*self.root.walk(), *self.outputs):
                        if part in reader.walk() and wire not in reader.makes:
                            reader.reads.append(wire)
                    break

    def measure(self, loss: Tensor) -> None:
        """Find the size of each gradient. No `.grad` changes."""
        if not isinstance(loss, Tensor) or loss.size != 1:
            raise TypeError("loss= must compute one number from the model's output and the target.")
        self.loss = loss.item()
        seeds = [(node_of(loss), np.ones_like(value_of(loss)))] if loss.requires_grad else []
        for node, g in gradients(seeds, {wire.node for wire in self.root.makes}).items():
            self.sizes[node] = formula.size_of(g)

    def laid_out(self, depth: int | None) -> Layout:
        """The boxes, open to that depth, or else as far as fits a slide."""
        for level in range(_depth_of(self.root), 1, -1) if depth is None else ():
            if _fits(whole := self._boxes(level)):
                return Layout(whole)
            close_known_blocks(whole)
            if _fits(whole):
                return Layout(whole)
        return Layout(self._boxes(1 if depth is None else depth))

    def _boxes(self, depth: int) -> Part:
        parts = [*self.inputs, *(self.root.inside if depth else [self.root]), *self.outputs]
        whole = Part("block", [], inside=shortened(parts, depth, {}))
        if len(whole.leaves()) > FEW_BOXES:
            join_operations(whole)
        for block in whole.walk():
            if len(block.inside) > _MOST_BOXES:
                leave_out_the_middle(block, _MOST_BOXES // 4)
        return whole


def _fits(whole: Part) -> bool:
    return len(whole.leaves()) <= _MOST_BOXES and Layout(whole).excess <= _TOLERATED


def _depth_of(part: Part) -> int:
    return 1 + max((_depth_of(x) for x in part.inside if x.kind == "block"), default=0)


def _arguments(model: Module, inputs: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """A lone tuple or dict stands for all the arguments, if `forward` takes that many."""
    names = list(takewhile(bool, parameter_names(model.forward, rest="")))
    first, *others = inputs
    if not others and isinstance(first, dict) and {*names[:1]} <= first.keys() <= {*names}:
        return [], {name: _as_array(x) for name, x in first.items()}
    if not others and type(first) is tuple and not is_numbers(first) and len(names) >= len(first):
        inputs = first
    return list(map(_as_array, inputs)), {}


def _as_array(x: Any) -> Any:
    return np.array(x) if is_numbers(x) and x else x


def _as_tensor(x: Any) -> Any:
    """A copy whose operations can be seen. An option, such as a count, stays as it is."""
    if isinstance(x, Tensor):
        return Tensor(x.detach())
    is_array = hasattr(x, "__array__") and np.ndim(x) and np.asarray(x).dtype.kind not in "US"
    return Tensor(x) if is_array or isinstance(x, float) else x

"""One forward pass, written down as parts and wires.

The graph would not do: it lacks all that needs no gradient, such as frozen layers. So we look on.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from types import FrameType
from typing import Any, NamedTuple, Self

import numpy as np

from autograd import Tensor
from autograd._shared import (
    Onlooker,
    all_samples,
    arrays,
    formula,
    is_atom,
    leaves,
    next_number,
    node_of,
    rebuild,
    value_of,
)

from ..module import Module, Parameter
from ..state.contents import find
from .frames import frames_since, method_in
from .parts import Parameters, Part, Wire, holding, parameters_of, unique

_LONGEST = 40  # characters in a formula of parameters


class Weights(NamedTuple):
    """A parameter, or what was computed from parameters alone, such as `W.T`. It gets no box."""

    term: formula.Term
    parameters: Parameters
    number: int = -1


@dataclass
class Call:
    """A layer that is running."""

    layer: Any
    path: str
    frame: FrameType
    given: list[Any] = field(default_factory=list)  # the wires among its arguments
    inside: list[Part] = field(default_factory=list)


class Tracer(Onlooker):
    def __init__(self, model: Module) -> None:
        self.paths = {id(x): path for path, x in find(model, (Module, Parameter))}
        self.known: dict[int, tuple[Any, Any]] = {}  # by the id of a node or a value, kept alive
        self.copies = arrays.ByValue[Wire]()
        self.calls = [Call(None, "", sys._getframe(1))]
        self.callers: dict[Part, list[FrameType]] = {}  # the user's functions that a part ran in
        self.strangers: dict[Part, list[Any]] = {}  # the shapes of its arrays of unknown origin
        self.note_parameters(model)

    # What the engine tells us

    def forward(self, result: Any, op: Any, values: Sequence[Any]) -> None:
        node = node_of(result)
        nodes = node.inputs if node.op is op else [None] * len(values)
        operands = list(map(self.source_of, values, nodes))
        self.note_operation(op.name, operands, result, next_number())

    def backward(self, node: Any, i: int, g: Any, part: Any) -> None:
        """A model may take a derivative, and its rules' operations come to `forward`."""

    def in_step(self, t: int) -> Self:
        """With this, a scan runs as a plain loop, whose steps then fold like any other's."""
        return self

    def note_call(self, name: str, args: Any, kwargs: Any, start: int, result: Any) -> None:
        """The call stands for its operations, also where they read more than its arguments."""
        inside, steps = self.calls[-1].inside, list[Part]()
        while inside and inside[-1].number > start:
            steps.insert(0, inside.pop())
        if not self.note_operation(name, self.sources_in((args, kwargs)), result, start, steps):
            inside += steps

    def run_layer(self, layer: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if layer is self.calls[-1].layer:  # `Module.__call__` tells us of the model again
            return function(*args, **kwargs)
        owned = self.note_parameters(layer)
        call = Call(layer, self.paths.get(id(layer), self.calls[-1].path), sys._getframe())
        call.given = [x for x in self.sources_in((args, kwargs)) if isinstance(x, Wire)]
        self.calls.append(call)
        try:
            result = function(*args, **kwargs)
            self.sources_in(result)  # a view may be taken only now that it is read
            if not call.inside:
                result = self.passed_on(result, call)
        finally:
            self.calls.pop()
        self.add(self.layer_of(layer, self.with_functions(call.inside, layer), owned))
        return result

    # Where values come from

    def note_parameters(self, layer: Any) -> Parameters:
        found = list(find(layer, Parameter))
        for path, p in found:
            if id(node_of(p)) not in self.known:
                term = formula.named(self.paths.get(id(p), path))
                self.remember(p, Weights(term, {id(p): p}))
        return {id(p): p for _, p in found}

    def remember(self, x: Any, source: Wire | Weights) -> None:
        """Only the node outlasts `.data`, and only the value outlasts `.detach()`."""
        for key in (node_of(x), value_of(x)) if isinstance(x, Tensor) else (x,):
            self.known[id(key)] = key, source

    def wire_for(self, x: Any, is_input: bool = False) -> Wire:
        value = value_of(x := all_samples(x))
        wire = Wire(value, next_number(), node_of(x) if isinstance(x, Tensor) else None)
        self.remember(x, wire)
        # An array of zeros is more likely a first state than a copy of some dead units.
        if type(value) is np.ndarray and (is_input or np.any(value.flat[1:] != value.flat[:1])):
            self.copies[value].append(wire)
        return wire

    def source_of(self, x: Any, node: Any = None) -> Any:
        """The wire or the weights that `x` is, or else `x` itself."""
        if isinstance(x := all_samples(x), Tensor):
            x, node = value_of(x), node_of(x)
        if entry := self.known.get(id(node)) or self.known.get(id(x)):
            return entry[1]
        if type(x) is np.ndarray and (equal := self.copies[x]):
            given = self.calls[-1].given
            return min(equal, key=lambda wire: (wire not in given, wire.last_read >= 0))
        if not is_atom(x) and type(x) is not slice:  # an index may hold arrays
            return rebuild(x, map(self.source_of, leaves(x, is_atom)), is_atom)
        return x

    def sources_in(self, tree: Any) -> list[Any]:
        return [self.source_of(x) for x in leaves(tree)]

    # Making parts

    def note_operation(
        self, name: str, operands: list[Any], result: Any, start: int, steps: Sequence[Part] = ()
    ) -> bool:
        """Say whether it got a box, which then holds the `steps` that carried it out."""
        sources = leaves(operands, is_atom)
        inner = [wire for step in steps for wire in step.makes]
        read = [wire for step in steps for wire in step.reads if wire.number < start]
        wires = unique([*(x for x in sources if isinstance(x, Wire)), *read])
        parameters = parameters_of([*(x for x in sources if isinstance(x, Weights)), *steps])
        strangers = [x.shape for x in sources if isinstance(x, np.ndarray) and x.size > 1]
        results = [y for y in leaves(result) if isinstance(y, Tensor | np.ndarray)]
        results = [y for y in results if not self.is_older(y, start)]  # it may hand one back
        if not (results and (wires or parameters)):
            return False
        if not (wires or strangers or steps):
            terms = [x.term if isinstance(x, Weights) else x for x in operands]
            term = formula.written(name, terms, {})
            term = term if len(term.text) < _LONGEST else formula.Term(f"{name}(…)")
            for y in results:
                self.remember(y, Weights(term, parameters, start + 1))
            return False
        text = _text(name, operands, self.calls[-1].path)
        part = Part("operation", [text], "", wires, [*map(self.wire_for, results)], parameters)
        shapes = [x.shape for x in part.makes] + [p.shape for p in parameters.values()]
        part.signature, part.number = (name, *shapes), next_number()
        part.makes += inner
        for wire in wires + inner:
            wire.last_read = part.number
        self.strangers[part] = strangers
        self.add(part)
        return True

    def is_older(self, y: Any, start: int) -> bool:
        entry = self.known.get(id(value_of(y)))
        return entry is not None and entry[1].number < start

    def passed_on(self, result: Any, call: Call) -> Any:
        """A layer that ran no operation, as `Dropout` in `eval()`, still lies on the way."""
        outputs = [y.copy() if isinstance(y, Tensor | np.ndarray) else y for y in leaves(result)]
        wires = [self.wire_for(y, True) for y in outputs if isinstance(y, Tensor | np.ndarray)]
        weights = [x for x in self.sources_in(result) if isinstance(x, Weights)]
        lines = [x.term.text for x in weights] or ["identity"]
        part = Part("operation", lines, "", call.given, wires, parameters_of(weights))
        call.inside[:], part.number = [part], next_number()
        for wire in call.given:
            wire.last_read = part.number
        return rebuild(result, outputs)

    def add(self, part: Part) -> None:
        self.callers[part] = frames_since(self.calls[-1].frame)
        self.calls[-1].inside.append(part)

    def layer_of(self, layer: Any, inside: list[Part], owned: Parameters) -> Part:
        title = layer if isinstance(layer, str) else type(layer).__name__
        is_block = any(part.kind != "operation" for part in inside) and not isinstance(layer, str)
        part = holding("block" if is_block else "layer", [title], inside)
        part.name, part.parameters = self.paths.get(id(layer), ""), owned | part.parameters
        frozen = [not p.requires_grad for p in part.parameters.values()]
        part.signature = part.signature, *frozen
        return part

    def with_functions(self, parts: list[Part], layer: Any) -> list[Part]:
        """The parts, where a helper such as `pool(x)` is one operation, if it has no parameters."""

        def outermost(part: Part) -> FrameType | None:
            frames = self.callers.get(part)
            return frames.pop() if frames else None

        grouped = []
        for frame, group in groupby(parts, outermost):
            inside = list(group)
            name, owner = method_in(frame) if frame else ("", None)
            is_plain = all(x.kind == "operation" and not x.parameters for x in inside)
            if owner is not None and owner is not layer:  # as in `self.encoder.forward(x)`
                inside = self.with_functions(inside, owner)
                grouped.append(self.layer_of(owner, inside, self.note_parameters(owner)))
            elif is_plain and name.isidentifier() and name not in ("forward", "__call__"):
                grouped.append(holding("operation", [name], inside))
            else:
                grouped += self.with_functions(inside, layer) if frame else inside
        return grouped


def _text(name: str, operands: list[Any], path: str) -> str:
    """An operation as its box names it, such as `× 0.5`, `@ W.T`, `[:, -1]` or `softmax`."""

    def word(x: Any) -> Any:
        if isinstance(x, Weights):
            return x.term._replace(text=x.term.text.removeprefix(f"{path}."))
        if isinstance(x, np.ndarray) and x.size > 1:
            return formula.Term("array")
        return formula.Term("·") if isinstance(x, Wire) else x

    words = rebuild(operands, map(word, leaves(operands, is_atom)), is_atom)
    if name == "setitem":
        return f"{formula.subscript(words[1])} ="
    if name in formula.SIGNS and operands[0] is operands[1]:
        words[1] = formula.Term("itself")
    if name == "index" or name in formula.SIGNS:
        text = formula.written(name, words[:2], {}).text
        return text.removeprefix("·").removesuffix("·").strip()
    weights = [word(x).text for x in operands if isinstance(x, Weights)]
    return f"{name}({', '.join(weights)})" if weights else name

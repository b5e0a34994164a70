"""One step of a scan as an ordinary graph, for pictures."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from ..compiler.program import Var, invoke, nested
from ..core import Node, Value
from ..mode import using
from ..ops.calls import Argument, Call
from ..ops.lean import keep_all
from ..ops.operands import is_float
from ..tensor import Tensor, wrap
from .body import Body

_RECORDING = using(recording=True, trim=keep_all, refusals=None, watcher=None)


class Step(NamedTuple):
    carry: list[Tensor]
    x: list[Tensor]
    closed: list[Tensor]
    new: list[Tensor]
    y: list[Tensor]


def shown(body: Body, operands: list[Value], names: Any) -> tuple[list[Tensor], list[Tensor]]:
    """The step's inputs and outputs. All floats are tracked, for a picture shows all the work."""
    value = body.evaluated(operands)
    tensors = {x: _tensor(value(x)) for x in body.inputs}
    inputs = list(tensors.values())
    for x, name in zip(inputs, names, strict=False):
        x.name = name
    for x in filter(is_float, inputs):
        x.requires_grad = True

    def followed(x: Any) -> Any:
        """No gradient has asked for its node, so its call is made again, on tensors."""
        if type(x) is Var and x not in tensors and x.function and x.dtype is not None:
            tensors[x] = value(x)
            with contextlib.suppress(Exception):  # not every call of a trace takes tensors
                call = nested(followed, (x.args, x.kwargs or {}))
                tensors[x] = _RECORDING.run(invoke, x.function, *call)
        return tensors[x] if type(x) is Var and x in tensors else value(x)

    def seen(x: Any) -> Any:
        x = followed(x)
        return Argument(x._node, x._value) if isinstance(x, Tensor) else x

    nodes = [x._node for x in inputs]
    for op, fields, sources, name, call in body.records:
        args, kwargs = nested(seen, (call.args, call.kwargs)) if call else ((), {})
        parents = [
            _node_of(followed(x) if type(x) is Var else x) if k is None else nodes[k]
            for x, k in zip(fields[1], sources, strict=True)
        ]
        edges = tuple(i for i, parent in enumerate(parents) if parent)
        out, given, settings = nested(value, fields)
        nodes.append(Node(op, out, given, settings, parents, edges, name=name))
        if call:
            nodes[-1].call = Call(call.name, args, kwargs, nodes[call.start].number - 1)
        if type(fields[0]) is Var:
            tensors[fields[0]] = wrap(out, nodes[-1], True)
    return inputs, [
        _tensor(followed(y)) if end is None else wrap(value(y), nodes[end], True)
        for y, end in zip(body.outputs, body.ends, strict=True)
    ]


def _tensor(x: Value) -> Tensor:
    """Without a copy, so that a picture knows an integer again where a rule is given it."""
    return x if isinstance(x, Tensor) else wrap(x if hasattr(x, "dtype") else np.asarray(x)[()])


def _node_of(x: Value) -> Node | None:
    return x._node if isinstance(x, Tensor) and x._tracked else None

"""Mistakes in a model or a training loop that would raise no error."""

import inspect
from collections.abc import Container, Iterable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from autograd import Tensor, no_grad
from autograd._shared import FORGOTTEN, UNTRACED, node_of, package, spend, warn

from ..state.contents import CONTAINERS, Holder, find, is_numeric, parts_of, places

_NO_GRADIENT = (
    "step() changed nothing, since no parameter has a gradient. Call zero_grad(), "
    "loss.backward() and step() in that order, with the model's own parameters."
)
_STATELESS = ("nn", "autograd", "numpy", "functools")  # or else saved with `optimizer=`


def checked_parameters(params: Any) -> list[Tensor]:
    """Each once, so that a shared parameter steps once."""
    given = list(params) if isinstance(params, Iterable) and not isinstance(params, Tensor) else []
    if not given or not all(isinstance(p, Tensor) for p in given):
        raise ValueError("An optimizer takes a list of tensors, such as model.parameters().")
    for i, p in enumerate(given):
        if op := node_of(p).op:
            warn(
                f"Tensor {i} of this optimizer will never move: it is the result of {op.name}, and "
                "not a leaf. Make the values first, as in nn.Parameter(0.01 * values)."
            )
    return list({id(p): p for p in given}.values())


def checked_gradients(optimizer: Any, params: list[Tensor]) -> list[Any]:
    """The gradient of each parameter, or None. An optimizer warns only of its first slip."""
    gradients = [p.grad for p in params]
    stale = [spend(p, g) for p, g in zip(params, gradients, strict=True) if g is not None]
    if (any(stale) or not stale) and not optimizer._has_warned:
        optimizer._has_warned = True
        warn(FORGOTTEN if stale else _NO_GRADIENT)
    return gradients


def check_attribute(module: Any, name: str, value: Any, parameter: type) -> None:
    old = vars(module).get(name)
    if isinstance(old, parameter) and not isinstance(value, parameter | None):
        raise TypeError(
            f"{name} is a parameter, and would no longer be trained. Write {name}.assign(value); "
            "or, to differentiate by values of your own, nn.functional_call(model, params, x)."
        )
    if module._named:  # it has run, so a tensor is more likely an activation kept for a look
        is_setting = name == "training" or name in module._followed
        if type(value) in (bool, int, float, complex) and value is not old and not is_setting:
            vars(module)["_changed"] = {name, *vars(module).get("_changed", ())}
    elif type(value) is Tensor and name[0] != "_" and value.requires_grad:
        warn(
            f"{type(module).__name__}.{name} requires a gradient but is not a Parameter, so "
            "parameters() leaves it out. Wrap it in nn.Parameter(...)."
        )


def _within(x: Any, known: Container[int], depth: int = 5) -> Iterator[Any]:
    """What lies a few references deep in `x`, unless the model owns it."""
    if depth and id(x) not in known:
        yield x
        for part in [p for _, p in find(x, Tensor)] if isinstance(x, Holder) else parts_of(x):
            yield from _within(part, known, depth if isinstance(x, Holder) else depth - 1)


def warn_of_hidden_parameters(model: Holder, parameter: Any) -> bool:
    """Look into sets, closures, class attributes and other objects, and say if any hides one."""
    known = {id(x) for _, x in find(model, (Holder, parameter))}
    others = [(path, x) for path, x in find(model, object) if not isinstance(x, CONTAINERS)]
    for kind in {base for _, module in find(model, Holder) for base in type(module).__mro__}:
        others += [(name, x) for name, x in vars(kind).items() if not isinstance(x, FunctionType)]
    found = [(path, x) for path, other in others for x in _within(other, known)]
    hiding = sorted({path for path, x in found if isinstance(x, parameter) and x.requires_grad})
    if hiding:
        warn(
            f"{type(model).__name__}.{', '.join(hiding)} holds parameters that parameters() cannot "
            "see, so they are neither trained nor saved. Keep each layer in an attribute of the "
            "instance, or in a list, tuple or dict there."
        )
    return bool(hiding)


def warn_of_unsaved_state(model: Holder) -> None:
    """Name the arrays that are no buffers, and the Python numbers that have changed in use."""
    known = {id(x) for _, x in find(model, (Holder, Tensor, np.ndarray))}
    for path, container, key, x in places(model):
        if isinstance(x, Tensor | np.ndarray | np.generic):
            is_lost = not is_numeric(x) and known.isdisjoint(map(id, parts_of(x)))
        elif isinstance(x, (*CONTAINERS, type)) or inspect.isroutine(x):
            is_lost = False
        else:
            parts = [] if package(type(x).__module__) in _STATELESS else _within(x, known)
            is_lost = key in getattr(container, "_changed", ()) or any(map(is_numeric, parts))
        if is_lost:
            warn(
                f"The checkpoint leaves out {path}. To save a value, keep it as a tensor or an "
                "array of numbers in an attribute of the model, or in a list or dict there."
            )


@UNTRACED
@no_grad()
def warn_if_broadcasts(loss: Any, y: Any) -> None:
    """A loss that broadcasts takes 2 outputs with 3 targets, and minds if those are a column."""
    outputs, targets = Tensor([[0.25], [0.625]]), np.array([y.min(), y.max(), y.max()])
    try:
        loss(outputs, targets)
        of_vector, of_column = (loss(outputs, t).item() for t in (targets[:2], targets[:2, None]))
    except Exception:  # it minds the shapes, as it should
        return
    if abs(of_vector - of_column) > 1e-6 * abs(of_column):
        warn(
            "The model's outputs have shape (n, 1) and y has shape (n,), so this loss broadcasts "
            "them to (n, n) and compares every output with every target. Pass y.reshape(-1, 1)."
        )

"""Attributes of a module that training or a checkpoint would pass over."""

from collections.abc import Container, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from autograd import Tensor
from autograd._shared import package, warn

from ..state.contents import CONTAINERS, Holder, find, parts_of, places
from ..state.snapshots import is_numeric

_PYTHON_NUMBERS = (bool, int, float, complex)
_OURS = ("nn", "autograd", "numpy")  # an optimizer and a generator are saved in their own way


def check_attribute(module: Any, name: str, value: Any, parameter: type) -> None:
    old = vars(module).get(name)
    if isinstance(old, parameter) and not isinstance(value, parameter | None):
        raise TypeError(
            f"{name} is a parameter, and would no longer be trained or saved. To set its "
            f"numbers, write {name}.assign(value). To differentiate by values of your own, "
            "use nn.functional_call(model, params, x)."
        )
    if module._named:  # it has run, so a tensor is more likely an activation kept for a look
        is_setting = name == "training" or name in module._followed
        if type(value) in _PYTHON_NUMBERS and value is not old and not is_setting:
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


def warn_of_hidden_parameters(model: Holder, parameter: Any) -> None:
    """Look into sets, closures, class attributes and other objects."""
    known = {id(x) for _, x in find(model, (Holder, parameter))}
    others = [(path, x) for path, x in find(model, object) if not isinstance(x, CONTAINERS)]
    for kind in {base for _, module in find(model, Holder) for base in type(module).__mro__}:
        others += [(name, x) for name, x in vars(kind).items() if not isinstance(x, FunctionType)]
    for path, other in others:
        if any(isinstance(x, parameter) and x.requires_grad for x in _within(other, known)):
            warn(
                f"{type(model).__name__}.{path} holds parameters that parameters() cannot see, "
                "so they are neither trained nor saved. Keep each layer in an attribute of the "
                "instance, or in a list, tuple or dict there."
            )


def warn_of_unsaved_state(model: Holder) -> None:
    """Name the arrays that are no buffers, and the Python numbers that have changed in use."""
    known = {id(x) for _, x in find(model, (Holder, Tensor, np.ndarray))}
    unsaved = []
    for path, container, key, x in places(model):
        if type(x) in _PYTHON_NUMBERS:
            is_state = key in getattr(container, "_changed", ())
        elif isinstance(x, Tensor | np.ndarray):
            is_state = not is_numeric(x)
        elif callable(x) or isinstance(x, CONTAINERS) or package(type(x).__module__) in _OURS:
            is_state = False
        else:
            is_state = any(hasattr(type(part), "__array__") for part in _within(x, known))
        unsaved += [path] * is_state
    if unsaved:
        warn(
            f"The checkpoint leaves out {', '.join(unsaved)}. To save a value, keep it as a tensor "
            "or an array of numbers in an attribute of the model, or in a list or dict there."
        )

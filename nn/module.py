"""`Module`: anything that holds parameters and maps inputs to outputs."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from autograd import Tensor, as_layer

from .checks import stale_steps
from .checks.advice import warn


class Parameter(Tensor):
    """A tensor that a module lists among its `parameters()`, for an optimizer to train."""

    _path: str | None = None  # the name that a module gave it

    def __init__(
        self,
        data: ArrayLike,
        requires_grad: bool = True,
        *,
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        values = data.detach() if isinstance(data, Tensor) else data
        super().__init__(values, requires_grad, dtype=dtype, name=name)
        if isinstance(data, Tensor) and data.requires_grad and self.requires_grad:
            self.assign(data)  # the same values, but `assign` warns if that cuts a gradient


class Module:
    """Subclass it, keep parameters and modules in attributes (or lists and dicts), write `forward`.

    >>> class Scale(nn.Module):
    ...     def __init__(self):
    ...         self.factor = nn.Parameter(2.0)
    ...     def forward(self, x):
    ...         return self.factor * x
    >>> Scale()(3.0).item()
    6.0
    """

    _named = _searched = _is_layer = False
    _followed: tuple[str, ...] = ()  # the attributes whose changes a compiled step follows

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        module = super().__new__(cls)  # here, so that a subclass need not call __init__
        module._training = Tensor(True)  # a tensor, so that a compiled step sees it change
        return module

    _training: Tensor

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} needs a forward(self, x) method.")

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
        if not self._named:
            self._named = True
            self._is_layer = bool(self._name_parameters()) and len(self._modules()) == 1
        stale_steps.follow()
        if self._is_layer:  # pictures show it as one box
            return as_layer(type(self).__name__, self.forward, *args, **kwargs)
        return self.forward(*args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(vars(self).get(name), Parameter) and not isinstance(value, Parameter | None):
            raise TypeError(
                f"{name} is a parameter, and would no longer be trained or saved. To set its "
                f"numbers, write {name}.assign(value). To differentiate by values of your own, "
                "use nn.functional_call(model, params, x)."
            )
        # Once the module has run, such a tensor is more likely an activation kept for a look.
        if type(value) is Tensor and not (self._named or name[0] == "_") and value.requires_grad:
            warn(
                f"{type(self).__name__}.{name} requires a gradient but is not a Parameter, so "
                "parameters() and checkpoints leave it out. Wrap it in nn.Parameter(...)."
            )
        if name in self._followed:
            if vars(self).get(name, value) is not value:
                stale_steps.changed()
            value = stale_steps.FollowedList(value) if type(value) is list else value
        super().__setattr__(name, value)

    def _children(self) -> Iterable[tuple[Any, Any]]:
        return vars(self).items()

    def _find(self, kind: Any) -> Iterator[tuple[str, Any]]:
        """All of one kind in this module, itself included, once each and with its path."""
        seen: set[int] = set()
        stack: list[tuple[str, Any]] = [("", self)]
        while stack:
            path, item = stack.pop()
            if id(item) in seen:
                continue
            seen.add(id(item))
            if isinstance(item, kind):
                yield path[1:], item
            if isinstance(item, _CONTAINERS):
                stack += reversed([(f"{path}.{key}", child) for key, child in _entries(item)])

    def _modules(self) -> list[Module]:
        return [module for _, module in self._find(Module)]

    def _warn_of_hidden_parameters(self) -> None:
        """Look a few references deep into sets, closures, class attributes and other objects."""
        known = {id(item) for _, item in self._find(Module | Parameter)}
        places = [(path, x) for path, x in self._find(object) if not isinstance(x, _CONTAINERS)]
        for kind in {base for module in self._modules() for base in type(module).__mro__}:
            places += [
                (name, x) for name, x in vars(kind).items() if not isinstance(x, FunctionType)
            ]
        for path, place in places:
            if any(p.requires_grad and id(p) not in known for p in _within(place, known, depth=4)):
                warn(
                    f"{type(self).__name__}.{path} holds parameters that parameters() cannot see, "
                    "so they are neither trained nor saved. Keep each layer in an attribute of the "
                    "instance, or in a list, tuple or dict there."
                )

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """Each parameter once, under its path, such as `layers.0.weight`."""
        if not self._searched:
            self._searched = True
            self._warn_of_hidden_parameters()
        return self._name_parameters()

    def _name_parameters(self) -> list[tuple[str, Parameter]]:
        found = list(self._find(Parameter))
        for path, p in found:
            # Pictures show this name. The outermost module has the longest path; a user's stays.
            if p.name == p._path and len(path) > len(p._path or ""):
                p.name = p._path = path
        return found

    def parameters(self) -> list[Parameter]:
        return [p for _, p in self.named_parameters()]

    def num_parameters(self) -> int:
        return sum(p.size for p in self.parameters())

    def zero_grad(self) -> None:
        for p in self.parameters():
            p.zero_grad()

    @property
    def training(self) -> bool:
        return bool(self._training)

    @training.setter
    def training(self, mode: bool) -> None:
        self._training.assign(bool(mode))

    def train(self, mode: bool = True) -> Self:
        """Turn dropout on, here and in every module inside."""
        for module in self._modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        """Turn dropout off, here and in every module inside."""
        return self.train(False)

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """A copy of every parameter's values, by name."""
        state = {}
        for name, p in self.named_parameters():
            if name in state:
                raise ValueError(f"Two parameters are both called {name}. Change a dict's key.")
            state[name] = np.array(p.detach())
        return state

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Take every parameter's values from `state`, or raise and change nothing."""
        mine = dict(self.named_parameters())
        # Copies, since the values may be these very parameters. `assign` warns of a lost gradient.
        given = {key: x.copy() if isinstance(x, Tensor) else Tensor(x) for key, x in state.items()}
        check_fit(mine, given, "model")
        for name, p in mine.items():
            p.assign(given[name])

    def _settings(self) -> str:
        return ""

    def __repr__(self) -> str:
        lines, inside = [], "\0"
        for path, member in self._find(Module):
            if not path.startswith(inside):
                lines.append(f"{path and f'  {path}: '}{member._headline()}")
                inside = f"{path}." if path else inside
        return "\n".join(lines)

    def _headline(self) -> str:
        n = self.num_parameters()
        count = f": {n:,} parameter{'s' * (n > 1)}" if n else ""
        return f"{type(self).__name__}({self._settings()}){count}"


_CONTAINERS = (Module, list, tuple, dict)


def _entries(container: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(container, Module):
        return [entry for entry in container._children() if entry[0] != "_training"]
    return container.items() if isinstance(container, dict) else enumerate(container)


def _within(x: Any, known: set[int], depth: int) -> Iterator[Parameter]:
    if isinstance(x, Module | Parameter):
        if id(x) not in known:
            yield from (p for _, p in x._find(Parameter)) if isinstance(x, Module) else [x]
    elif depth and not isinstance(x, Tensor | type | ModuleType):
        if isinstance(x, FunctionType):
            parts = list(x.__closure__ or ())  # its globals are nobody's own
        elif isinstance(x, np.ndarray) and x.dtype == object:
            parts = list(x.flat)
        else:
            parts = gc.get_referents(x)
        for part in parts:
            yield from _within(part, known, depth - 1)


def check_fit(mine: Mapping[str, Any], given: Mapping[str, Any], owner: str) -> None:
    """Raise unless the two have the same names and shapes."""
    problems = [f"{name} is missing" for name in mine if name not in given]
    for name, value in given.items():
        if name not in mine:
            problems.append(f"{name} is not in the {owner}")
        elif value.shape != mine[name].shape:
            problems.append(f"{name} is {value.shape} but the {owner}'s is {mine[name].shape}")
        elif not np.can_cast(value.dtype, mine[name].dtype, "same_kind"):
            problems.append(f"{name} is {value.dtype} but the {owner}'s is {mine[name].dtype}")
    if problems:
        raise ValueError(
            f"These values do not fit the {owner}: {'; '.join(problems)}. Nothing was changed. "
            f"Build the {owner} like the one that they came from."
        )

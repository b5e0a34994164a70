"""`Module`: anything that holds parameters and maps inputs to outputs."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd import Tensor


class Parameter(Tensor):
    """A tensor that a module lists among its `parameters()`, for an optimizer to train."""

    _path: str | None = None  # the name that a module gave it

    def __init__(
        self,
        data: Any,
        requires_grad: bool = True,
        *,
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        data = data.detach() if isinstance(data, Tensor) else data
        super().__init__(data, requires_grad, dtype=dtype, name=name)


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

    _named = False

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
            self.named_parameters()
        return self.forward(*args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(vars(self).get(name), Parameter) and not isinstance(value, Parameter | None):
            raise TypeError(
                f"{name} is a parameter, and would no longer be trained or saved. Write "
                f"{name}.assign(value), or give a new nn.Parameter."
            )
        # Once the module has run, such a tensor is more likely an activation kept for a look.
        if type(value) is Tensor and not (self._named or name[0] == "_") and value.requires_grad:
            warnings.warn(
                f"{type(self).__name__}.{name} requires a gradient but is not a Parameter, so "
                "parameters() and checkpoints leave it out. Wrap it in nn.Parameter(...).",
                stacklevel=2,
            )
        super().__setattr__(name, value)

    def _children(self) -> Iterable[tuple[Any, Any]]:
        return vars(self).items()

    def _members(self) -> Iterator[tuple[str, Module | Parameter]]:
        """This module, and every module and parameter inside it, once each and with its path."""
        seen: set[int] = set()
        stack: list[tuple[str, Any]] = [("", self)]
        while stack:
            path, item = stack.pop()
            if not isinstance(item, Module | Parameter | list | tuple | dict) or id(item) in seen:
                continue
            seen.add(id(item))
            if isinstance(item, Module | Parameter):
                yield path[1:], item
            if not isinstance(item, Parameter):
                stack += reversed([(f"{path}.{key}", child) for key, child in _entries(item)])

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """Each parameter once, under its path, such as `layers.0.weight`."""
        found = [(path, p) for path, p in self._members() if isinstance(p, Parameter)]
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
        for _, member in self._members():
            if isinstance(member, Module):
                member.training = mode
        return self

    def eval(self) -> Self:
        """Turn dropout off, here and in every module inside."""
        return self.train(False)

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """A copy of every parameter's values, by name."""
        return {name: np.array(p.detach()) for name, p in self.named_parameters()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take every parameter's values from `state`, or raise and change nothing."""
        mine = dict(self.named_parameters())
        given = {name: Tensor(value) for name, value in state.items()}
        problems = [f"{name} is missing" for name in mine if name not in given]
        for name, value in given.items():
            if name not in mine:
                problems.append(f"{name} is not in the model")
            elif value.shape != mine[name].shape:
                problems.append(f"{name} is {value.shape} but the model's is {mine[name].shape}")
        if problems:
            raise ValueError(
                f"These weights do not fit the model: {'; '.join(problems)}. Nothing was changed. "
                "Build the model with the layers and sizes that it was saved with."
            )
        for name, p in mine.items():
            p.assign(given[name])

    def _settings(self) -> str:
        return ""

    def __repr__(self) -> str:
        lines, inside = [], "\0"
        for path, member in self._members():
            if isinstance(member, Module) and not path.startswith(inside):
                lines.append(f"{path and f'  {path}: '}{member._headline()}")
                inside = f"{path}." if path else inside
        return "\n".join(lines)

    def _headline(self) -> str:
        n = self.num_parameters()
        count = f": {n:,} parameter{'s' * (n > 1)}" if n else ""
        return f"{type(self).__name__}({self._settings()}){count}"


def _entries(container: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(container, Module):
        return container._children()
    return container.items() if isinstance(container, dict) else enumerate(container)

"""`Module`: anything that holds parameters and maps inputs to outputs."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from autograd import Tensor, as_layer
from autograd._shared import MODE, Onlooker

from .checks.arguments import check_alike
from .checks.mistakes import check_attribute, warn_of_hidden_parameters
from .state import retracing
from .state.contents import Holder, by_name, find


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


class Module(Holder):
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
    _training: Tensor
    _followed: tuple[str, ...] = ()  # the attributes whose changes a compiled step follows

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        module = super().__new__(cls)  # here, so that a subclass need not call __init__
        module._training = Tensor(True)  # a tensor, so that a compiled step sees it change
        return module

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """Compute the outputs. Call the module itself, as `model(x)`, to run this."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward(self, x) method.")

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
        if not self._named:
            self._is_layer = bool(self._name_parameters()) and len(self._modules()) == 1
            self._named = True
        retracing.follow()
        if (watcher := MODE.get().watcher) and isinstance(watcher, Onlooker):  # nn.draw
            return watcher.run_layer(self, self.forward, args, kwargs)  # type: ignore[no-any-return]
        if self._is_layer:  # pictures show it as one box
            return as_layer(type(self).__name__, self.forward, *args, **kwargs)
        return self.forward(*args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        check_attribute(self, name, value, Parameter)
        if name in self._followed:
            if value is not vars(self).get(name, value):
                retracing.changed()
            value = retracing.FollowedList(value) if type(value) is list else value
        super().__setattr__(name, value)

    def _modules(self) -> "list[Module]":
        return [module for _, module in find(self, Module)]

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """Each parameter once, under its path, such as `layers.0.weight`."""
        if not self._searched:
            vars(self)["_searched"] = True
            warn_of_hidden_parameters(self, Parameter)
        return self._name_parameters()

    def _name_parameters(self) -> list[tuple[str, Parameter]]:
        found = list(find(self, Parameter))
        for path, p in found:
            # Pictures show this name. The outermost module has the longest path; a user's stays.
            if p.name == p._path and len(path) > len(p._path or ""):
                p.name = p._path = path
        return found

    def parameters(self) -> list[Parameter]:
        """Each parameter once, for an optimizer."""
        return [p for _, p in self.named_parameters()]

    def num_parameters(self) -> int:
        """How many numbers the parameters hold."""
        return sum(p.size for p in self.parameters())

    def zero_grad(self) -> None:
        """Forget the gradient of every parameter."""
        for p in self.parameters():
            p.zero_grad()

    @property
    def training(self) -> bool:
        """Is dropout on? `train` and `eval` set this."""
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
        return by_name((name, np.array(p.detach())) for name, p in self.named_parameters())

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Take every parameter's values from `state`, or raise and change nothing."""
        mine = dict(self.named_parameters())
        # Copies, since the values may be these very parameters. `assign` warns of a lost gradient.
        given = {key: x.copy() if isinstance(x, Tensor) else Tensor(x) for key, x in state.items()}
        check_alike(mine, given, "model")
        for name, p in mine.items():
            p.assign(given[name])

    def _settings(self) -> str:
        return ""

    def __repr__(self) -> str:
        lines, inside = [], "\0"
        for path, member in find(self, Module):
            if not path.startswith(inside):
                lines.append(f"{path and f'  {path}: '}{member._headline()}")
                inside = f"{path}." if path else inside
        return "\n".join(lines)

    def _headline(self) -> str:
        n = self.num_parameters()
        count = f": {n:,} parameter{'s' * (n > 1)}" if n else ""
        return f"{type(self).__name__}({self._settings()}){count}"

"""`Module`: anything that holds parameters and maps inputs to outputs."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from autograd import Tensor, as_layer, stop_gradient
from autograd._shared import MODE, Onlooker, needs_gradient, next_number, refusal

from .checks.untrained import LISTED_BY, WATCHES, check_all_listed, note_new
from .state.contents import Holder, find
from .state.gathering import gathered
from .state.restoring import Restoring
from .state.snapshot import Snapshot

_CUT = (
    "A new Parameter would take the numbers of this value, and cut its gradient off. To tie two "
    "weights, use the same one twice; to compute one, use nn.functional_call(model, params, x). "
    "For a copy, .detach() the value."
)


class Parameter(Tensor):
    """A tensor that a module lists among its `parameters()`, for an optimizer to train.

    >>> nn.Parameter([1, 2])
    Parameter([1., 2.], requires_grad=True)
    """

    _path: str | None = None  # the name that a module gave it

    def __init__(
        self,
        data: ArrayLike,
        requires_grad: bool = True,
        *,
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        if requires_grad and needs_gradient(data):
            raise refusal(TypeError(_CUT))
        values = data.detach() if isinstance(data, Tensor) else data
        super().__init__(values, requires_grad, dtype=dtype, name=name)
        note_new(self)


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
    _training = True
    # `predict` leaves that alone, for other threads. Its own has here the ids of those that train.
    _evaluating = ContextVar[frozenset[int] | None]("evaluating", default=None)
    _eval_path: str | None = None  # if the user has called eval(): its path from that module
    # For each attribute that may be set, what checks and converts a value. None refuses any.
    _setters: ClassVar[dict[str, Callable[[Any], Any] | None]] = {}

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        note_new(cls)
        return super().__new__(cls)

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """Compute the outputs. Call the module itself, as `model(x)`, to run this."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward(self, x) method.")

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
        if not self._named:
            self._is_layer = bool(self._name_parameters()) and len(self._modules()) == 1
            self._named = True
        if (watcher := MODE.get().watcher) and isinstance(watcher, Onlooker):  # nn.draw
            return watcher.run_layer(self, self.forward, args, kwargs)  # type: ignore[no-any-return]
        start = next_number()
        if self._is_layer:  # pictures show it as one box
            outputs = as_layer(type(self).__name__, self.forward, *args, **kwargs)
        else:
            outputs = self.forward(*args, **kwargs)
        if watch := WATCHES.get(id(self)):
            watch.see_call(self, start, (args, kwargs), outputs)
        return outputs

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(vars(self).get(name), Parameter) and not isinstance(value, Parameter | None):
            raise TypeError(
                f"{name} is a parameter, and would no longer be trained. Write "
                f"{name}.assign(value); or, to differentiate by values of your own, "
                "nn.functional_call(model, params, x)."
            )
        if setter := self._setters.get(name):
            value = setter(value)
        elif name in (*self._setters, "requires_grad") and type(self).__module__.startswith("nn."):
            raise AttributeError(
                f"Setting {type(self).__name__}.{name} would have no effect. It reads only "
                f"{', '.join(key for key in vars(self) if key[0] != '_')}. Set one of those, or "
                "the requires_grad of each parameter, or build a new layer."
            )
        super().__setattr__(name, value)

    def _modules(self) -> "list[Module]":
        return [module for _, module in find(self, Module)]

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """Each parameter once, under its path, such as `layers.0.weight`."""
        if not self._searched:
            check_all_listed(self)
            self._searched = True
        found = self._name_parameters()
        LISTED_BY.update((id(p), self) for _, p in found)
        return found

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
        return sum(p.size for _, p in self._name_parameters())

    def zero_grad(self) -> None:
        """Forget the gradient of every parameter."""
        for _, p in self._name_parameters():
            p.zero_grad()

    @property
    def training(self) -> bool:
        """Is dropout on? `train` and `eval` set this."""
        ids = self._evaluating.get()
        return self._training if ids is None else id(self) in ids

    @training.setter
    def training(self, mode: bool) -> None:
        if (ids := self._evaluating.get()) is not None:
            mine = frozenset(map(id, self._modules()))
            self._evaluating.set(ids | mine if mode else ids - mine)
            return
        for path, module in find(self, Module):
            # A part that had its own eval() keeps that note, so that `fit` leaves it off.
            nearest = path if module._eval_path is None else min(module._eval_path, path, key=len)
            module._training, module._eval_path = bool(mode), None if mode else nearest

    def train(self, mode: bool = True) -> Self:
        """Turn dropout on, here and in every module inside."""
        self.training = mode
        return self

    def eval(self) -> Self:
        """Turn dropout off, here and in every module inside."""
        return self.train(False)

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """A copy of all that `nn.save` writes: the parameters and buffers, by path.

        Python's numbers, strings and lists are no entries, but ride along on the dict itself.
        """
        check_all_listed(self, Parameter)
        state = gathered(self)
        state.update({name: np.array(stop_gradient(x)) for name, x in state.items()})
        return state if state.others else dict(state)

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Take every parameter, and any other state, from `state`; or raise and change nothing."""
        Snapshot(self).attempt(Restoring(self, state, getattr(state, "others", {})).run)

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

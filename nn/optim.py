"""Optimizers. All that changes between steps lives in tensors, so a compiled step follows it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Tensor
from autograd._shared import array_of, is_complex, replace_value

from .checks.arguments import check_alike, in_range
from .checks.mistakes import checked_gradients, checked_parameters
from .numerics.precision import accumulate, divided, like, unpacked
from .state import retracing


def _zeros(p: Tensor, name: str) -> Tensor:
    return Tensor(unpacked(np.zeros(p.shape, p.dtype)), name=f"{p.name or 'p'}.{name}")


class Optimizer:
    """What SGD and Adam have in common. Each gives the formula of its step, as `_moved`."""

    _STATE: tuple[str, ...] = ()  # the names of each parameter's tensors in `_state`
    _SETTINGS: tuple[str, ...] = ()  # with a leading underscore, each is an attribute
    _has_warned = False
    _moved: Any  # it takes arrays: on tensors, a small step would take a quarter longer

    def __init__(self, params: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        self._params = checked_parameters(params)
        self._state: list[tuple[Tensor, ...]] = [() for _ in self._params]
        self._lr = Tensor(in_range("lr", lr), name="lr")
        self._weight_decay = in_range("weight_decay", weight_decay)
        # glibc hands freed memory back to the system until it has seen one large block freed.
        # Freeing this saves a third of an eager step of 1,024 samples through three layers of 256.
        np.empty(30 << 20, np.uint8)

    @property
    def lr(self) -> float:
        """The learning rate, which may be set between steps."""
        return float(self._lr)

    @lr.setter
    def lr(self, lr: float) -> None:
        self._lr.assign(in_range("lr", lr))

    def zero_grad(self) -> None:
        """Forget the gradients, since `backward` adds to those that are there."""
        for p in self._params:
            p.grad = None

    def step(self) -> None:
        """Move every parameter that has a gradient."""
        retracing.follow()
        lr = array_of(self._lr)
        gradients = checked_gradients(self, self._params)
        for p, g, state in zip(self._params, gradients, self._state, strict=True):
            if g is not None and g.dtype.char in "fd":
                replace_value(p, self._moved(array_of(p), g, lr, state))
            elif g is not None:  # float16 or complex
                new = self._moved(unpacked(array_of(p)), unpacked(g), lr, state)
                p.assign(new[..., 0] + 1j * new[..., 1] if is_complex(p) else new)

    def _tensors(self) -> dict[str, Tensor]:
        found = {"lr": self._lr}
        for i, state in enumerate(self._state):
            found |= {f"{i}.{name}": t for name, t in zip(self._STATE, state, strict=False)}
        return found

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """A copy of the settings, and of what is kept for each parameter, by its position."""
        state = {name: np.array(getattr(self, f"_{name}"), float) for name in self._SETTINGS}
        return state | {name: np.array(t) for name, t in self._tensors().items()}

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Go on from a `state_dict()`, with its rate and settings; or raise and change nothing."""
        given = {name: np.asarray(value) for name, value in state.items()}
        check_alike(self.state_dict(), given, "optimizer")
        tensors = self._tensors()
        given |= {name: given[name].astype(tensor.dtype) for name, tensor in tensors.items()}
        for name, tensor in tensors.items():
            tensor.assign(given[name])
        for name in self._SETTINGS:
            if getattr(self, f"_{name}") != given[name].tolist():
                setattr(self, f"_{name}", given[name].tolist())
                retracing.changed()


class SGD(Optimizer):
    """Gradient descent, with PyTorch's forms of momentum and weight decay."""

    _STATE, _SETTINGS = ("velocity",), ("weight_decay", "momentum", "nesterov")

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float,
        momentum: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self._momentum, self._nesterov = in_range("momentum", momentum), nesterov
        if momentum:
            self._state = [(_zeros(p, "velocity"),) for p in self._params]
        elif nesterov:
            raise ValueError("nesterov=True needs a momentum above 0, such as momentum=0.9.")

    def _moved(self, p: Any, g: Any, lr: Any, state: tuple[Tensor, ...]) -> Any:
        if self._weight_decay:
            g = self._weight_decay * p + g
        if state:
            velocity = accumulate(state[0], self._momentum, g)
            g = self._momentum * velocity + g if self._nesterov else velocity
        return like(p, -lr) * g + p  # in this order, NumPy reuses the product's buffer


class Adam(Optimizer):
    """Steps along the mean gradient, divided by its root mean square, as PyTorch's Adam does."""

    _STATE, _SETTINGS = ("sum", "squares", "steps"), ("weight_decay", "betas", "eps")

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr, weight_decay)
        self._betas = [in_range("a beta", beta, 1) for beta in betas]
        self._eps = in_range("eps", eps)
        for dtype in {unpacked(np.zeros(0, p.dtype)).dtype for p in self._params}:
            if eps and not dtype.type(eps):  # a gradient of 0 would then step by 0 / 0
                raise ValueError(f"eps={eps} is 0 in {dtype}. Pass a larger one.")
        self._state = [
            (_zeros(p, "sum"), _zeros(p, "squares"), Tensor(0.0, name=f"{p.name or 'p'}.steps"))
            for p in self._params
        ]

    def _moved(self, p: Any, g: Any, lr: Any, state: tuple[Tensor, ...]) -> Any:
        if self._weight_decay:
            g = self._weight_decay * p + g
        beta1, beta2 = self._betas
        total = accumulate(state[0], beta1, g)
        squares = accumulate(state[1], beta2, g * g)
        replace_value(state[2], t := array_of(state[2]) + 1.0)
        # Dividing a decayed sum by the sum of its weights gives the mean, with its bias corrected.
        weight = (1.0 - beta1**t) / (1 - beta1)
        root_weight = np.sqrt((1.0 - beta2**t) / (1 - beta2))
        rate, eps = like(p, lr * root_weight / weight), like(p, self._eps * root_weight)
        return divided(total, np.sqrt(squares) + eps) * -rate + p

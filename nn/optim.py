"""Optimizers. All that changes between steps lives in tensors, so a compiled step follows it."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Tensor, no_grad, primitive

from .checks import stale_steps
from .checks.advice import warn
from .module import check_fit
from .numerics.dtypes import is_complex, widened


def _check(name: str, value: float, below: float = math.inf) -> float:
    if not 0 <= value < below:
        raise ValueError(f"{name} must be at least 0 and below {below}, not {value}.")
    return float(value)


def _unpacked(x: Any) -> Any:
    """The numbers to compute with: float32 at least, and a complex one as a pair, as in PyTorch."""
    return np.stack([np.real(x), np.imag(x)], -1) if is_complex(x) else widened(x)


def _zeros(p: Tensor, name: str) -> Tensor:
    return Tensor(_unpacked(np.zeros(p.shape, p.dtype)), name=f"{p.name or 'p'}.{name}")


class Optimizer:
    _STATE: tuple[str, ...] = ()  # the names of each parameter's tensors in `_state`
    _SETTINGS: tuple[str, ...] = ()  # with a leading underscore, each is an attribute
    _has_warned = False

    def __init__(self, params: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        is_list = isinstance(params, Iterable) and not isinstance(params, Tensor)
        given = list(params) if is_list else []
        if not given or not all(isinstance(p, Tensor) for p in given):
            raise ValueError("An optimizer takes a list of tensors, such as model.parameters().")
        self._params = list({id(p): p for p in given}.values())  # a shared parameter steps once
        self._state: list[tuple[Tensor, ...]] = [() for _ in self._params]
        self._lr = Tensor(_check("lr", lr), name="lr")
        self._weight_decay = _check("weight_decay", weight_decay)
        # glibc hands freed memory back to the system, to fault it in again at the next step, until
        # it has seen one large block freed. Freeing this untouched one saves a third of an eager
        # step of 1,024 samples through three layers of 256.
        np.empty(30 << 20, np.uint8)

    @property
    def lr(self) -> float:
        """The learning rate, which may be set between steps."""
        return float(self._lr)

    @lr.setter
    def lr(self, lr: float) -> None:
        self._lr.assign(_check("lr", lr))

    def zero_grad(self) -> None:
        for p in self._params:
            p.grad = None

    @no_grad()
    def step(self) -> None:
        """Move every parameter that has a gradient."""
        stale_steps.follow()
        has_moved = False
        for p, state in zip(self._params, self._state, strict=True):
            if (g := p.grad) is not None:
                has_moved = True
                move = self._moved if g.dtype.char in "fd" else self._moved_unpacked
                p.assign(move(p, g, state))
        if not (has_moved or self._has_warned):
            self._has_warned = True
            warn(
                "step() changed nothing, since no parameter has a gradient. Call zero_grad(), "
                "loss.backward() and step() in that order, with the model's own parameters."
            )

    def _moved(self, p: Tensor, g: Any, state: tuple[Tensor, ...]) -> Any:
        raise NotImplementedError

    def _moved_unpacked(self, p: Tensor, g: Any, state: tuple[Tensor, ...]) -> Any:
        moved = self._moved(_unpacked(p), _unpacked(g), state)
        return moved[..., 0] + 1j * moved[..., 1] if is_complex(p) else moved

    def _with_decay(self, p: Tensor, g: Any) -> Any:
        return (p * self._weight_decay).data + g if self._weight_decay else g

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
        check_fit(self.state_dict(), given, "optimizer")
        for name, tensor in self._tensors().items():
            tensor.assign(given[name])
        for name in self._SETTINGS:
            if getattr(self, f"_{name}") != given[name].tolist():
                setattr(self, f"_{name}", given[name].tolist())
                stale_steps.changed()


def _decay_and_add(total: Tensor, decay: float, term: Any) -> Any:
    """Update a running sum in its own buffer: big temporaries are most of an optimizer's cost."""
    values = total.data
    values *= decay
    values += term
    return values


def _descend(p: Any, direction: Any, lr: Any) -> Any:
    moved = direction * (-lr).astype(p.dtype)
    moved += p
    return moved


def _descend_scaled(
    p: Any, total: Any, squares: Any, steps: Any, lr: Any, beta1: float, beta2: float, eps: float
) -> Any:
    # Decayed sums stand for the usual two means. Dividing by the sum of their weights, which is
    # the bias correction too, then happens on scalars and saves two passes over the arrays.
    weight = (1.0 - beta1**steps) / (1 - beta1)
    root_weight = np.sqrt((1.0 - beta2**steps) / (1 - beta2))
    moved = np.sqrt(squares)
    moved += (eps * root_weight).astype(p.dtype)
    moved = np.divide(total, moved, out=moved if p.ndim else None)
    moved *= (-lr * root_weight / weight).astype(p.dtype)
    moved += p
    return moved


_sgd_update = primitive(_descend, None, None, None, pure=True)
_adam_update = primitive(_descend_scaled, *[None] * 5, pure=True)


class SGD(Optimizer):
    """Gradient descent, with PyTorch's forms of momentum and weight decay.

    >>> x = nn.Parameter(2.0)
    >>> optimizer = nn.SGD([x], lr=0.5)
    >>> ((20 - x) ** 2).backward()
    >>> optimizer.step()
    >>> x.item()
    20.0
    """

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
        self._momentum, self._nesterov = _check("momentum", momentum), nesterov
        if momentum:
            self._state = [(_zeros(p, "velocity"),) for p in self._params]
        elif nesterov:
            raise ValueError("nesterov=True needs a momentum above 0, such as momentum=0.9.")

    def _moved(self, p: Tensor, g: Any, state: tuple[Tensor, ...]) -> Any:
        g = self._with_decay(p, g)
        if state:
            velocity = _decay_and_add(state[0], self._momentum, g)
            g = self._momentum * velocity + g if self._nesterov else velocity
        if type(g) is np.ndarray and g.size < 4096:
            # Copies cost less than an operation here, which saves 8% of a small eager step.
            return p.data - g * self._lr.data.astype(g.dtype)
        return _sgd_update(p, g, self._lr)


class Adam(Optimizer):
    """Steps along the mean gradient, divided by its root mean square, as PyTorch's Adam does.

    >>> x = nn.Parameter(2.0)
    >>> optimizer = nn.Adam([x], lr=0.5)
    >>> ((20 - x) ** 2).backward()
    >>> optimizer.step()
    >>> round(x.item(), 6)
    2.5
    """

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
        self._betas, self._eps = [_check("a beta", beta, 1) for beta in betas], _check("eps", eps)
        for dtype in {_unpacked(np.zeros(0, p.dtype)).dtype for p in self._params}:
            if eps and not dtype.type(eps):  # a gradient of 0 would then step by 0 / 0
                raise ValueError(f"eps={eps} is 0 in {dtype}. Pass a larger one.")
        self._state = [
            (_zeros(p, "sum"), _zeros(p, "squares"), Tensor(0.0, name=f"{p.name or 'p'}.steps"))
            for p in self._params
        ]

    def _moved(self, p: Tensor, g: Any, state: tuple[Tensor, ...]) -> Any:
        g = self._with_decay(p, g)
        (total, squares, steps), (beta1, beta2) = state, self._betas
        steps.assign(steps + 1.0)
        sums = _decay_and_add(total, beta1, g), _decay_and_add(squares, beta2, g * g)
        return _adam_update(p, *sums, steps, self._lr, beta1, beta2, self._eps)

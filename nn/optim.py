"""Optimizers: what they all share, and then two formulas."""

from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Tensor
from autograd._shared import MODE, array_of, replace_value

from .checks.arguments import a_flag, checked_parameters, in_range, two_shares
from .checks.mistakes import check_update, checked_gradients
from .checks.untrained import WATCHES, Watch
from .numerics.precision import packed, unpacked
from .state import optimizers
from .state.settings import Settings, as_float
from .state.snapshot import Snapshot


class Optimizer(Settings):
    """Subclass it, and write `update`. Each keyword is a setting, which may be set at any time.

    >>> class RMSProp(nn.Optimizer):
    ...     def start(self, p):
    ...         return {"v": np.zeros_like(p)}
    ...     def update(self, p, g, state):
    ...         state.v = self.rho * state.v + (1 - self.rho) * g**2
    ...         return p - self.lr * g / np.sqrt(state.v)
    >>> w = nn.Parameter([1.0, -1.0])
    >>> np.sum(w**2).backward()
    >>> RMSProp([w], lr=0.25, rho=0.75).step()
    >>> w.tolist()
    [0.5, -0.5]
    """

    lr: float
    _has_warned = False
    _checks: Mapping[str, Any] = dict.fromkeys(["lr"], in_range)

    def __init__(self, params: Iterable[Tensor], lr: float, **settings: Any) -> None:
        for name, value in {"lr": lr, **settings}.items():
            setattr(self, name, value)
        self._params = checked_parameters(params)
        self._names = optimizers.distinct([p.name for p in self._params])
        self._state: list[dict[str, Tensor]] = [{} for _ in self._params]
        self._add_state()
        Watch(self)

    def start(self, p: Any) -> dict[str, Any]:
        """What to keep for the parameter with the values `p`: arrays and numbers, by name.

        The constructor calls it. `update` finds each as an attribute of `state`, and a number as
        NumPy's float64: take its root with `np.sqrt`. Each result is cast back to its own dtype.
        """
        return {}

    def update(self, p: Any, g: Any, state: Any) -> Any:
        """A parameter's new values, from the arrays `p` and `g`. Set the attributes of `state`."""
        raise NotImplementedError(f"{type(self).__name__} needs an update(self, p, g, state).")

    def parameters(self) -> list[Tensor]:
        """The tensors that it moves."""
        return list(self._params)

    def zero_grad(self) -> None:
        """Forget the gradients, since `backward` adds to those that are there."""
        for p in self._params:
            p.grad = None

    def step(self) -> None:
        """Move every parameter that has a gradient."""
        gradients = checked_gradients(self, self._params)
        if watch := WATCHES.get(id(self)):
            watch.check(idle=[g is None for g in gradients].count(True))
        is_ours = type(self).update in (SGD.update, Adam.update)
        for p, g, state in zip(self._params, gradients, self._state, strict=True):
            if g is not None:
                move = self._move_directly if is_ours and g.dtype.char in "fd" else self._move
                move(p, g, state)

    def _move(self, p: Tensor, g: Any, kept: dict[str, Tensor]) -> None:
        """`update` works on copies, so it may write into them. `assign` keeps each dtype."""
        state = SimpleNamespace(**{name: array_of(x).copy() for name, x in kept.items()})
        new = self.update(unpacked(array_of(p)).copy(), unpacked(g).copy(), state)
        check_update(self, new, vars(state), kept)
        p.assign(packed(new, p))
        for name, x in kept.items():
            x.assign(getattr(state, name))

    def _move_directly(self, p: Tensor, g: Any, kept: dict[str, Tensor]) -> None:
        """Our own formulas need no checks. Large state stays in its buffer, which saves a tenth."""
        if not kept:
            return replace_value(p, self.update(array_of(p), g, None))
        is_large = g.size > 2**14 and not MODE.get().tracer
        values = {name: x.data if is_large else array_of(x).copy() for name, x in kept.items()}
        replace_value(p, self.update(array_of(p), g, state := SimpleNamespace(**values)))
        for name, x in kept.items():
            if not (is_large and x.ndim):  # or else it was written in place
                replace_value(x, getattr(state, name))

    def _add_state(self) -> None:
        for p, name, kept in zip(self._params, self._names, self._state, strict=True):
            for key, x in self.start(unpacked(array_of(p)).copy()).items():
                if key not in kept:
                    kept[key] = Tensor(float(x) if type(x) is int else x, name=f"{name}.{key}")

    def __setattr__(self, name: str, value: Any) -> None:
        kind = type(self)
        if name in self._checks:
            value = self._checks[name](name, value)
        elif kind in (SGD, Adam) and name[0] != "_" and not hasattr(kind, name):
            known = ", ".join(self._checks)
            raise AttributeError(f"{kind.__name__} has no setting {name}, only {known}.")
        old = vars(self).get(name, True)
        super().__setattr__(name, value)
        if (old is None or (np.isscalar(old) and not old)) and hasattr(self, "_state"):
            self._add_state()  # a momentum that is turned on needs a velocity

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """A copy of the settings, and of what is kept for each parameter, under its name."""
        return optimizers.state_of(self, self._names)

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        """Go on from a `state_dict()`, with its rate and settings; or raise and change nothing."""
        Snapshot(self).attempt(lambda: optimizers.restore(self, self._names, state))


class SGD(Optimizer):
    """Gradient descent, with PyTorch's forms of momentum and weight decay.

    >>> x = nn.Parameter(2.0)
    >>> (x * x).backward()
    >>> nn.SGD([x], lr=0.25).step()
    >>> x.item()
    1.0
    """

    _checks = dict.fromkeys(("lr", "momentum", "weight_decay"), in_range) | {"nesterov": a_flag}

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float,
        momentum: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        if nesterov and not momentum:
            raise ValueError("nesterov=True needs a momentum above 0, such as momentum=0.9.")
        self.momentum, self.weight_decay, self.nesterov = momentum, weight_decay, nesterov
        super().__init__(params, lr)

    def start(self, p: Any) -> dict[str, Any]:
        """A velocity, if there is a momentum."""
        return {"velocity": np.zeros_like(p)} if self.momentum else {}

    def update(self, p: Any, g: Any, state: Any) -> Any:
        """One step down the gradient, or along the velocity."""
        if self.weight_decay:
            g = g + self.weight_decay * p
        if self.momentum:
            state.velocity *= self.momentum
            state.velocity += g
            g = g + self.momentum * state.velocity if self.nesterov else state.velocity
        return p - self.lr * g


class Adam(Optimizer):
    """Steps along the mean gradient, divided by its root mean square (Kingma and Ba, 2015).

    >>> x = nn.Parameter(2.0)
    >>> (1000 * x).backward()
    >>> nn.Adam([x], lr=0.25).step()
    >>> round(x.item(), 6)
    1.75
    """

    _checks = dict.fromkeys(("lr", "eps", "weight_decay"), in_range) | {"betas": two_shares}

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        self.betas, self.eps, self.weight_decay = betas, eps, weight_decay
        super().__init__(params, lr)

    def start(self, p: Any) -> dict[str, Any]:
        """The first and second moments, and the number of steps."""
        if self.eps and not p.dtype.type(self.eps):  # a gradient of 0 would step by 0 / 0
            raise ValueError(f"eps={self.eps} is 0 in {p.dtype}. Pass a larger one.")
        return {"m": np.zeros_like(p), "v": np.zeros_like(p), "t": 0}

    def update(self, p: Any, g: Any, state: Any) -> Any:
        """Algorithm 1 of the paper, in the faster order that its section 2 gives."""
        beta1, beta2 = self.betas
        state.t = state.t + 1
        # Both moments start at 0. Two numbers correct that bias, in place of two more arrays.
        root = (1 - beta2**state.t) ** 0.5
        lr = as_float(self.lr * root / (1 - beta1**state.t))
        eps = (self.eps * root).astype(p.dtype)  # so NumPy adds it in the buffer of the root
        if self.weight_decay:
            g = g + self.weight_decay * p
        state.m *= beta1
        state.m += (1 - beta1) * g
        state.v *= beta2
        state.v += (1 - beta2) * g * g
        return -lr * state.m / (np.sqrt(state.v) + eps) + p  # in this order, NumPy reuses a buffer

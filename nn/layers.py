"""The layers that networks are made of."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from autograd import Tensor, primitive
from autograd._shared import as_floats, where_nonzero

from .activations import Activation, as_function, elementwise, name_of, step
from .checks.arguments import as_input, check_sequences, positive, side_by_side
from .data import Seed
from .module import Module, Parameter
from .numerics.linear import linear


def _weights(n_out: int, n_in: int, variance: float, rng: Seed, dtype: DTypeLike) -> Parameter:
    bound = math.sqrt(3 * variance)
    return Parameter(np.random.default_rng(rng).uniform(-bound, bound, (n_out, n_in)), dtype=dtype)


def _gain(activation: Activation) -> float:
    """A rectifier halves the signal's mean square, so its weights get twice the variance."""
    return 2.0 if name_of(activation) in ("relu", "leaky_relu", "elu", "softplus") else 1.0


class Linear(Module):
    """`x @ weight.T + bias`. The first weights suit the activation named in `init_for`.

    >>> nn.Linear(3, 2)(np.ones((5, 3))).shape
    (5, 2)
    """

    _setters = dict.fromkeys(("n_in", "n_out", "rng", "dtype", "init_for"))

    def __init__(
        self,
        n_in: int,
        n_out: int,
        bias: bool = True,
        *,
        rng: Seed = None,
        dtype: DTypeLike = np.float32,
        init_for: str | Activation = "identity",
    ) -> None:
        variance = _gain(as_function(init_for)) / positive("n_in", n_in)
        self.weight = _weights(positive("n_out", n_out), n_in, variance, rng, dtype)
        self.bias = Parameter(np.zeros(n_out, dtype)) if bias else None

    def forward(self, x: Any) -> Tensor:
        """From `(..., n_in)` to `(..., n_out)`."""
        x = as_input(self, x, self.weight)
        return linear(x, self.weight, self.bias)  # type: ignore[no-any-return]

    def _settings(self) -> str:
        n_out, n_in = self.weight.shape
        return f"{n_in}, {n_out}" + (", bias=False" if self.bias is None else "")


class Perceptron(Module):
    """1 if `weights · x + bias > 0`, and otherwise 0.

    >>> nand = nn.Perceptron([-2, -2], 3)
    >>> nand([[0, 1], [1, 1]]).tolist()
    [1.0, 0.0]
    """

    _setters = dict.fromkeys(["weights"])

    def __init__(self, weights: ArrayLike, bias: ArrayLike) -> None:
        self.weight, self.bias = Parameter(weights, dtype=float), Parameter(bias, dtype=float)
        if self.weight.ndim != 1 or self.bias.ndim != 0:
            raise ValueError(
                f"A perceptron has a vector of weights and one bias, not shapes "
                f"{self.weight.shape} and {self.bias.shape}. For a layer, use Linear and step."
            )

    def forward(self, x: Any) -> Tensor:
        """`x` is a sample, rows of samples, or a list of other perceptrons' outputs."""
        x = as_input(self, side_by_side(x, len(self.weight)), self.weight)
        return step(x @ self.weight + self.bias, at_zero=0)  # type: ignore[no-any-return]

    def _settings(self) -> str:
        return f"{self.weight.tolist()}, {self.bias.item()}"


# The mask is not `pure`, so that every replay of a compiled step draws anew.
_mask = primitive(lambda rng, shape, p: rng.random(shape, np.float32) >= p, name="dropout_mask")
_dropout = elementwise(
    "dropout",
    lambda x, kept, scale: x * kept * scale,
    lambda g, _out, _x, kept, scale: where_nonzero(kept, g * scale),  # 0 * NaN would be NaN
)


def _probability(p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"Dropout takes a probability from 0 to 1, not {p}.")
    return float(p)


def _generator(seed: Seed) -> Any:
    return np.random.default_rng(seed)  # NumPy loads np.random only now


class Dropout(Module):
    """In training, zero each entry with probability `p`, and scale the rest to keep the mean.

    >>> nn.Dropout(0.5, rng=0)(np.ones(4))
    array([2., 2., 2., 0.])
    """

    _setters: ClassVar[dict[str, Any]] = {"p": _probability, "rng": _generator}

    def __init__(self, p: float, *, rng: Seed = None) -> None:
        self.p = p
        self.rng = rng

    def forward(self, x: Any) -> Any:
        """`x` under a fresh mask, or `x` itself in `eval()` mode."""
        if not (self.p and self.training):
            return x
        x = as_floats(x)
        scale = 1 / (1 - self.p) if self.p < 1 else 0.0
        return _dropout(x, _mask(self.rng, x.shape, self.p), scale)

    def _settings(self) -> str:
        return str(self.p)


class RNN(Module):
    """`h[t] = activation(weight_ih @ x[t] + weight_hh @ h[t-1] + bias)`, for every `t`.

    >>> nn.RNN(3, 8)(np.ones((2, 5, 3))).shape
    (2, 5, 8)
    """

    _setters = dict.fromkeys(("n_in", "n_hidden", "rng", "dtype")) | {"activation": as_function}

    def __init__(
        self,
        n_in: int,
        n_hidden: int,
        activation: str | Activation = "tanh",
        *,
        rng: Seed = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        rng, self.activation = np.random.default_rng(rng), as_function(activation)
        variance = _gain(self.activation) / positive("n_in", n_in)
        self.weight_ih = _weights(positive("n_hidden", n_hidden), n_in, variance, rng, dtype)
        # An orthogonal matrix neither grows nor shrinks the state as the steps go by.
        self.weight_hh = Parameter(np.linalg.qr(rng.normal(size=(n_hidden,) * 2))[0], dtype=dtype)
        self.bias = Parameter(np.zeros(n_hidden, dtype))

    def forward(self, x: Any, h0: Any = None) -> Tensor:
        """From `(batch, time, n_in)` to all the states. The one before the first is `h0`, or 0."""
        check_sequences(np.shape(x), self.weight_ih.shape[1])
        x = as_input(self, x, self.weight_ih)
        shape = (len(x), len(self.weight_hh))
        h = as_input(self, np.zeros(shape) if h0 is None else h0, self.weight_hh, "h0")
        if h.shape not in (shape, shape[1:], (1, shape[1])):
            raise ValueError(f"RNN's first state must have shape {shape}, not {h.shape}.")
        drive = linear(x, self.weight_ih, self.bias)
        states = []
        for t in range(x.shape[1]):
            h = self.activation(drive[:, t] + linear(h, self.weight_hh))
            states.append(h)
        return np.stack(states, 1)  # type: ignore[return-value]

    def _settings(self) -> str:
        n_hidden, n_in = self.weight_ih.shape
        return f"{n_in}, {n_hidden}, {name_of(self.activation)}"

"""Networks: layers, applied in turn."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from autograd import Tensor

from .activations import Activation, as_function, identity, name_of
from .checks.arguments import positive
from .data import Seed
from .layers import Dropout, Linear
from .module import Module


def _functions(given: Iterable[Any]) -> list[Any]:
    if isinstance(given, str):
        raise TypeError(f"Give a list, with an entry for each layer, and not just {given!r}.")
    return [as_function(f) for f in given]


def _dropout(given: Any) -> Any:
    if not (given is None or callable(given)):
        raise TypeError(f"MLP.dropout is a layer or None. Set it to nn.Dropout({given}).")
    return given


class Sequential(Module):
    """Modules and plain functions, applied in turn.

    >>> nn.Sequential(nn.Linear(2, 3), nn.relu, nn.Linear(3, 1)).num_parameters()
    13
    """

    _setters: ClassVar[dict[str, Any]] = {"layers": _functions}

    def __init__(self, *layers: str | Callable[[Any], Any]) -> None:
        for layer in layers:
            if not (callable(layer) or isinstance(layer, str)):
                raise TypeError(
                    f"Sequential takes modules and functions, not a {type(layer).__name__}. "
                    "For a list, write Sequential(*layers)."
                )
        self.layers: list[Any] = list(layers)

    def forward(self, x: Any) -> Tensor:
        """Hand each layer the output of the one before."""
        for layer in self.layers:
            x = layer(x)
        return x  # type: ignore[no-any-return]

    def __getitem__(self, index: int | slice) -> Any:
        """One layer, or for a slice the network that those layers make."""
        return Sequential(*self.layers[index]) if isinstance(index, slice) else self.layers[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)

    def _children(self) -> Iterable[tuple[Any, Any]]:
        others = [item for item in vars(self).items() if item[0] != "layers"]
        return [*enumerate(self.layers), *others]  # PyTorch's names: 0.weight, 2.weight

    def _settings(self) -> str:
        return ", ".join(map(name_of, self.layers))


class MLP(Module):
    """Linear layers of the given `sizes`, input first, with an activation after each.

    >>> nn.MLP([784, 128, 10])(np.ones((5, 784))).shape
    (5, 10)
    """

    _setters = dict.fromkeys(("activation", "output_activation", "rng", "dtype"))
    _setters |= {"activations": _functions, "dropout": _dropout}

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str | Activation | Sequence[str | Activation] = "relu",
        output_activation: str | Activation = "identity",
        *,
        dropout: float = 0.0,
        rng: Seed = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        if np.ndim(sizes) != 1 or len(sizes) < 2:
            raise ValueError(f"MLP needs an input and an output size, like [4, 2], not {sizes}.")
        sizes = [positive("a layer's size", n) for n in sizes]
        n_hidden = len(sizes) - 2
        if isinstance(activation, str) or not isinstance(activation, Sequence):
            activation = [as_function(activation)] * n_hidden
        if len(activation) != n_hidden:
            raise ValueError(
                f"MLP has {n_hidden} hidden layers but {len(activation)} activations. Give one for "
                "each, and the last layer's as output_activation."
            )
        rng = np.random.default_rng(rng)
        self.activations = [as_function(f) for f in (*activation, output_activation)]
        self.layers = [
            Linear(n_in, n_out, rng=rng, dtype=dtype, init_for=f)
            for (n_in, n_out), f in zip(itertools.pairwise(sizes), self.activations, strict=True)
        ]
        self.dropout = Dropout(dropout, rng=rng) if dropout else None
        if sizes[0] == 1 and n_hidden and self.activations[0] is not identity:
            # With one input and no bias the units would all bend at 0, and act as two. So they
            # bend at even steps over [-1, 1]. Nothing is drawn, so a seed's other weights stay.
            first: Any = self.layers[0]
            kinks = (2 * np.arange(sizes[1]) + 1) / sizes[1] - 1
            first.bias.assign(-kinks * first.weight.detach()[:, 0])

    @property
    def sizes(self) -> list[int]:
        """The number of inputs, and then of each layer's units."""
        return [self.layers[0].weight.shape[1], *(len(layer.weight) for layer in self.layers)]

    def features(self, x: Any) -> Tensor:
        """The last hidden layer: the feature map that the network has learned."""
        if len(self.layers) != len(self.activations):
            raise ValueError("An MLP needs as many .activations as .layers. Edit both lists.")
        for layer, activation in zip(self.layers[:-1], self.activations, strict=False):
            x = activation(layer(x))
            if self.dropout:
                x = self.dropout(x)
        return x  # type: ignore[no-any-return]

    def forward(self, x: Any) -> Tensor:
        """The output layer, applied to the features."""
        return self.activations[-1](self.layers[-1](self.features(x)))  # type: ignore[no-any-return]

    def _settings(self) -> str:
        return ", ".join([str(self.sizes), *map(name_of, self.activations)])

"""What a training run recorded."""

import functools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class History:
    """One entry for each epoch. The validation lists are empty where they do not apply.

    >>> nn.History(val_loss=[3.0, 1.0, 2.0]).best_epoch
    1
    """

    train_loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    val_accuracy: list[float] = field(default_factory=list)

    @property
    def best_epoch(self) -> int | None:
        """The position of the lowest validation loss."""
        finite = [(loss, i) for i, loss in enumerate(self.val_loss) if math.isfinite(loss)]
        return min(finite)[1] if finite else None

    def _latest(self) -> str:
        figures = [f"{name} {values[-1]:.4g}" for name, values in vars(self).items() if values]
        return ", ".join([f"epoch {len(self.train_loss)}", *figures])

    def plot(self, *, ax: Any = None, label: str | None = None, log: bool = False) -> Any:
        """Draw the learning curves, and return the matplotlib figure.

        `ax` is an axes for the loss, or a pair for the loss and the accuracy. Each run there gets
        a colour of its own, and its `label` in the legend. `log` gives the loss a log scale.

        >>> figure = nn.History([4.0, 2.0]).plot(label="slow", log=True)
        >>> figure = nn.History([4.0, 0.1]).plot(label="fast", ax=figure.axes)
        >>> [line.get_label() for line in figure.axes[0].lines]
        ['slow', 'fast']
        """
        n = 2 if self.val_accuracy else 1
        panels = np.ravel(new_figure(4.5 * n, 3.2).subplots(1, n) if ax is None else ax)
        color = _curve(panels[0], "loss", self.train_loss, label or "training")
        validation = f"{label}, validation" if label else "validation"
        if self.val_loss:
            _curve(panels[0], "loss", self.val_loss, validation, color=color, ls="--")
        if self.val_accuracy and len(panels) > 1:
            _curve(panels[1], "accuracy", self.val_accuracy, validation, color=color, ls="--")
        if log:
            panels[0].set_yscale("log")
        return panels[0].figure


def _curve(axes: Any, quantity: str, values: list[float], label: str, **style: Any) -> Any:
    """Draw a value for each epoch, and give the colour that the curve got."""
    marker = "." if len(values) < 40 else None
    (line,) = axes.plot(range(1, len(values) + 1), values, marker=marker, label=label, **style)
    axes.set(xlabel="epoch", ylabel=quantity)
    if axes.get_xscale() == "linear":
        axes.locator_params(axis="x", integer=True)
    axes.legend()
    return line.get_color()


def new_figure(width: float, height: float) -> Any:
    """An empty matplotlib figure of so many inches."""
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError("A plot needs matplotlib: `pip install matplotlib`.") from None
    figure = pyplot.figure(figsize=(width, height), layout="constrained")
    # Jupyter would show it as the cell's result, and again as an open figure. So when it is
    # asked for its HTML, which it has none of, it closes.
    figure._repr_html_ = functools.partial(pyplot.close, figure)
    return figure

"""What a training run recorded."""

import functools
import math
from dataclasses import dataclass, field
from typing import Any


@dataclass
class History:
    """One entry for each epoch. The validation lists are empty where they do not apply."""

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

    def plot(self) -> Any:
        """Draw the learning curves, and return the matplotlib figure."""
        try:
            from matplotlib import pyplot, ticker
        except ImportError:
            raise ImportError("History.plot needs matplotlib: `pip install matplotlib`.") from None
        panels = {"loss": {"training": self.train_loss, "validation": self.val_loss}}
        if self.val_accuracy:
            panels["accuracy"] = {"validation": self.val_accuracy}
        size = (4.5 * len(panels), 3.2)
        figure, grid = pyplot.subplots(1, len(panels), figsize=size, squeeze=False, layout="tight")
        for axes, (quantity, curves) in zip(grid[0], panels.items(), strict=True):
            for label, values in curves.items():
                if values:
                    color = "C0" if label == "training" else "C1"
                    style = ".-" if len(values) < 40 else "-"
                    axes.plot(range(1, len(values) + 1), values, style, color=color, label=label)
            axes.set(xlabel="epoch", ylabel=quantity)
            axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
            axes.legend()
        # Jupyter would show it as the cell's result, and again as an open figure. So when it is
        # asked for its HTML, which it has none of, it closes.
        figure._repr_html_ = functools.partial(pyplot.close, figure)
        return figure

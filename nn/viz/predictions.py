"""`plot_predictions`: what a model of one or two features has learned, beside its data."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from autograd import no_grad
from autograd._shared import left_as_it_is, typeset

from ..activations import sigmoid
from ..checks.arguments import check_model
from ..checks.samples import paired
from ..module import Module
from ..training.evaluate import predict
from ..training.history import new_figure
from .units import first_hidden_layer

_POINTS = 150  # along each axis
_MOST_PANELS, _MOST_NAMED = 32, 10
# After Okabe and Ito, as in the drawings.
_CLASSES = ["#e69f00", "#0072b2", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#f0e442", "#555555"]
_UNITS = {"color": typeset.COLOURS["gradient"], "linewidth": 0.8, "linestyle": "--"}


class Grid(NamedTuple):
    """Points at even steps over the data's range, and a little beyond."""

    axes: list[Any]  # the coordinates of each feature
    points: Any  # a row for each

    def image(self, values: Any) -> tuple[Any, ...]:
        """What matplotlib's `plot` or `contourf` takes, given a value for each point."""
        return *self.axes, np.reshape(values, [_POINTS] * len(self.axes))


def plot_predictions(
    model: Module, X: ArrayLike, y: ArrayLike, *, hidden: bool = False, ax: Any = None
) -> Any:
    """Plot the data, with the decision regions for two features or the fitted curve for one.

    `hidden=True` adds the units of the first hidden layer as dashed lines, and in a new figure a
    panel for each. It draws on `ax`, if given, and returns the matplotlib figure.

    >>> model = nn.Sequential(nn.Linear(2, 3, rng=0), nn.tanh, nn.Linear(3, 2, rng=1))
    >>> figure = nn.plot_predictions(model, [[0, 0], [0, 1], [1, 1]], [0, 1, 0], hidden=True)
    >>> [axes.get_title() for axes in figure.axes[1:]]
    ['unit 1', 'unit 2', 'unit 3']
    """
    check_model(model, "samples")
    names = list(getattr(X, "columns", ()))
    with no_grad():
        samples, targets = paired(X, y)
    samples = samples[:, None] if samples.ndim == 1 else samples
    if samples.shape[1:] not in ((1,), (2,)):
        raise ValueError(
            f"plot_predictions shows one or two features, but X has shape {samples.shape}. For a "
            "model of more, plot its errors, or train one on two features, such as X[:, :2]."
        )
    grid = _grid(samples)
    with left_as_it_is(model), np.errstate(all="ignore"):  # the grid may leave its domain
        at_samples = _table(predict(model, X if names else samples))
        on_grid = _table(predict(model, grid.points))
        units = first_hidden_layer(model, grid.points) if hidden else None
    targets = _targets(targets, at_samples.shape[1], samples.shape[1])

    if ax is None:
        ax = _new_axes(grid, None if units is None else units.outputs)
    plot = _plot_curve if samples.shape[1] == 1 else _plot_regions
    plot(ax, grid, on_grid, samples, targets, _threshold(at_samples, targets))
    if units is not None:
        _plot_units(ax, grid, units.sums, units.outputs)
    labels = [*names, "y"] if names else ["x", "y"] if len(grid.axes) == 1 else ["$x_1$", "$x_2$"]
    ax.set_xlabel(labels[0], parse_math=not names)
    ax.set_ylabel(labels[1], parse_math=not names)
    if 0 < len(ax.get_legend_handles_labels()[0]) <= _MOST_NAMED + 2:
        ax.legend(fontsize="small", handlelength=1.2, framealpha=0.9, markerscale=0.8)
    return ax.figure


def _grid(samples: Any) -> Grid:
    if not np.isfinite(samples).all():
        raise ValueError("X holds NaN or an infinite value, which has no place. Fill or drop it.")
    low, high = samples.min(0) * 1.0, samples.max(0) * 1.0
    margins = np.where(high > low, (high - low) * (0.15 if len(low) == 2 else 0.03), 1)
    axes = list(np.linspace(low - margins, high + margins, _POINTS).T)
    return Grid(axes, np.stack(np.meshgrid(*axes), -1).reshape(-1, len(axes)))


def _table(outputs: Any) -> Any:
    if not isinstance(outputs, np.ndarray) or outputs.ndim > 2:
        raise TypeError(
            "plot_predictions needs one row of outputs for each sample. Choose it, as in "
            "nn.Sequential(model, lambda outputs: outputs[0])."
        )
    return outputs.reshape(len(outputs), -1).astype(float)


def _targets(y: Any, outputs: int, features: int) -> Any:
    """A class number or a value for each sample. Only several curves need a row of values."""
    y = y.reshape(len(y), -1).astype(float)
    is_one_hot = y.shape[1] == outputs > 1 and (y >= 0).all() and np.allclose(y.sum(1), 1)
    if is_one_hot:
        return y.argmax(1)
    if y.shape[1] == 1 and (outputs == 1 or np.isin(y, range(outputs)).all()):
        return y[:, 0]
    if y.shape[1] == outputs and features == 1:
        return y
    raise ValueError(
        f"The model has {typeset.counted(outputs, 'output')}, which y does not fit. Give class "
        "numbers or one-hot rows, or a value for each sample of a model with one output."
    )


def _threshold(outputs: Any, y: Any) -> float | None:
    """Where one output says yes, if `y` is yes or no: half-way, or at 0 if it is a logit."""
    if outputs.shape[1] > 1 or not (set(y) <= {0, 1} or set(y) == {-1, 1}):
        return None
    if -1 in y:
        return 0.0
    errors = [np.sum((outputs[:, 0] > threshold) != y) for threshold in (0, 0.5)]
    is_far_out = abs(outputs - 0.5).max() > 1.5
    return 0.0 if outputs.min() < 0 and (is_far_out or errors[0] < errors[1]) else 0.5


def _plot_curve(ax: Any, grid: Grid, outputs: Any, X: Any, y: Any, threshold: float | None) -> None:
    label = "model"
    if outputs.shape[1] > 1 and y.ndim == 1:
        outputs, label = outputs.argmax(1), "predicted class"
    elif threshold == 0 and y.min() >= 0:
        outputs, label = sigmoid(outputs), "sigmoid(model)"
    for k, values in enumerate(y.reshape(len(y), -1).T):
        ax.scatter(X, values, s=14, color="#999999", label=None if k else "data")
    ax.plot(grid.axes[0], outputs, linewidth=2)[0].set_label(label)


def _plot_regions(
    ax: Any, grid: Grid, outputs: Any, X: Any, y: Any, threshold: float | None
) -> None:
    dots = {"s": np.clip(3000 / len(X), 6, 90), "edgecolors": "black", "linewidths": 0.5}
    if outputs.shape[1] == 1 and threshold is None:  # a surface, in the colours of its data
        scale = {"vmin": np.nanmin(y), "vmax": np.nanmax(y)}
        ax.contourf(*grid.image(outputs), levels=20, **scale)
        ax.figure.colorbar(ax.scatter(*X.T, c=y, **dots, **scale), ax=ax, label="y")
        return
    labels: Any = range(outputs.shape[1])
    if threshold is not None:
        labels = (-1 if -1 in y else 0), 1
        outputs = np.c_[np.full(len(outputs), threshold), outputs]
    for k, label in enumerate(labels):
        color = _CLASSES[k] if len(labels) <= len(_CLASSES) else f"C{k}"
        lead = outputs[:, k] - np.delete(outputs, k, 1).max(1)  # its region is where it leads
        if np.any(lead > 0):
            ax.contourf(*grid.image(lead), [0, np.inf], colors=color, alpha=0.25)
        _contour(ax, grid, lead, colors="black", linewidths=1)
        ax.scatter(*X[y == label].T, color=color, label=f"class {label}", zorder=3, **dots)


def _contour(ax: Any, grid: Grid, values: Any, **look: Any) -> None:
    """The line where the values are 0, if it is in sight."""
    if np.any(values < 0) and np.any(values > 0):
        ax.contour(*grid.image(values), [0], **look)


def _plot_units(ax: Any, grid: Grid, sums: Any, outputs: Any) -> None:
    alpha = np.clip(10 / sums.shape[1], 0.1, 0.8)  # many lines would bury the data
    if len(grid.axes) == 1:
        ax.set_ylim(ax.get_ylim())  # the data and the curve decide the scale
        ax.plot(grid.axes[0], outputs, alpha=alpha, **_UNITS)[0].set_label("hidden units")
        return
    for values in sums.T:
        _contour(
            ax, grid, values, colors=_UNITS["color"], linewidths=0.8, linestyles="--", alpha=alpha
        )
    ax.plot([], [], label="a unit's sum is 0", **_UNITS)


def _new_axes(grid: Grid, units: Any) -> Any:
    """The main axes of a new figure, which has a panel for what each of the `units` computes."""
    if units is None:
        return new_figure(4.8, 3.8).subplots()
    n = min(units.shape[1], _MOST_PANELS)
    rows = min(4, math.ceil(math.sqrt(n)))
    columns = math.ceil(n / rows)
    width = columns * 3.8 / max(rows, 2)
    figure = new_figure(4.8 + width, 3.8)
    left, right = figure.add_gridspec(1, 2, width_ratios=[4.8, width])
    main, places = figure.add_subplot(left), right.subgridspec(rows, columns)
    reach = 1.3 * abs(units[np.isfinite(units)]).max(initial=1e-9)
    for k in range(n):
        panel = figure.add_subplot(places[k], xticks=[], yticks=[])
        panel.set_title(f"unit {k + 1}", fontsize="small", pad=2)
        if len(grid.axes) == 1:
            panel.axhline(0, color="#999999", linewidth=0.5)
            panel.plot(*grid.image(units[:, k]), color=_UNITS["color"])
        else:
            panel.pcolormesh(*grid.image(units[:, k]), cmap="PRGn_r", vmin=-reach, vmax=reach)
    key = "Purple is positive, white 0 and green negative. " * (len(grid.axes) == 2)
    key += f"These are {n} of {units.shape[1]:,} units." * (n < units.shape[1])
    figure.supxlabel(key, x=1, ha="right", fontsize="small")
    return main

"""The learning curves."""

import pytest
from matplotlib import pyplot

import nn

SLOW = nn.History([4.0, 3.0], [5.0, 3.5], [0.5, 0.6])
FAST = nn.History([4.0, 0.1], [5.0, 0.2], [0.5, 0.9])


@pytest.fixture(autouse=True)
def _no_figure_stays_open():
    yield
    pyplot.close("all")


def curves(axes):
    return {line.get_label(): list(line.get_ydata()) for line in axes.lines}


def test_the_loss_and_the_accuracy_get_a_panel_each():
    loss, accuracy = SLOW.plot().axes
    assert curves(loss) == {"training": [4, 3], "validation": [5, 3.5]}
    assert curves(accuracy) == {"validation": [0.5, 0.6]}
    assert loss.get_yscale() == "linear"


def test_runs_share_an_axes_and_differ_in_colour():
    figure, axes = pyplot.subplots()
    assert SLOW.plot(ax=axes, label="slow") is figure
    FAST.plot(ax=axes, label="fast", log=True)
    assert list(curves(axes)) == ["slow", "slow, validation", "fast", "fast, validation"]
    assert len({line.get_color() for line in axes.lines}) == 2
    assert axes.get_yscale() == "log"


def test_a_run_joins_the_figure_of_another():
    figure = FAST.plot(label="fast", ax=SLOW.plot(label="slow", log=True).axes)
    assert [len(axes.lines) for axes in figure.axes] == [4, 2]
    assert [axes.get_yscale() for axes in figure.axes] == ["log", "linear"]

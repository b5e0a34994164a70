import numpy as np
import pytest

import nn

pyplot = pytest.importorskip("matplotlib.pyplot")
CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


@pytest.fixture(autouse=True)
def _close_the_figures():
    yield
    pyplot.close("all")


def linear(weight, bias):
    layer = nn.Linear(*np.shape(weight)[::-1], dtype=float)
    layer.load_state_dict({"weight": np.array(weight, float), "bias": np.array(bias, float)})
    return layer


def contours(axes, filled=False):
    found = [x for x in axes.collections if getattr(x, "filled", None) is filled]
    return [x.get_paths()[0] for x in found]


def dots(axes):
    found = zip(*axes.get_legend_handles_labels(), strict=True)
    return {label: x.get_offsets().tolist() for x, label in found if hasattr(x, "get_offsets")}


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (linear([[0, 0], [4, 4]], [0, -6]), [0, 0, 0, 1]),
        (linear([[0, 0], [4, 4]], [0, -6]), nn.one_hot([0, 0, 0, 1], 2)),
        (linear([[4, 4]], [-6]), [0, 0, 0, 1]),  # a logit
        (linear([[0.5, 0.5]], [-0.25]), [[0], [0], [0], [1]]),  # least squares
        (nn.Sequential(linear([[4, 4]], [-6]), nn.sigmoid), [False, False, False, True]),
        (nn.Perceptron([2, 2], -3), [0, 0, 0, 1]),
    ],
)
def test_the_boundary_of_and_lies_where_the_model_changes_its_mind(model, y):
    (axes,) = nn.plot_predictions(model, CORNERS, y).axes
    for line in contours(axes):
        np.testing.assert_allclose(line.vertices.sum(1), 1.5, atol=0.01)
    no, yes = contours(axes, filled=True)
    assert (no.contains_points(CORNERS) == ~yes.contains_points(CORNERS)).all()
    assert yes.contains_points(CORNERS).tolist() == [False, False, False, True]
    assert dots(axes) == {"class 0": CORNERS[:3].tolist(), "class 1": [[1, 1]]}


def test_one_feature_gives_the_curve_on_the_given_axes():
    figure, (_, right) = pyplot.subplots(1, 2)
    model = nn.Sequential(linear([[2]], [1]), nn.Dropout(0.5))
    assert nn.plot_predictions(model, [0, 1, 2], [1, 2, 6], ax=right) is figure
    x, y = right.lines[0].get_data()
    np.testing.assert_allclose(y, 2 * x + 1)
    assert (dots(right), model.training) == ({"data": [[0, 1], [1, 2], [2, 6]]}, True)


class ByHand(nn.Module):
    def __init__(self):
        self.W, self.b = nn.Parameter([[1.0, -2.0]]), nn.Parameter([0.0, 1.0])
        self.V = nn.Parameter([[1.0], [1.0]])

    def forward(self, x):
        return np.maximum(x @ self.W + self.b, 0) @ self.V


@pytest.mark.parametrize(
    "model", [ByHand(), nn.Sequential(linear([[1], [-2]], [0, 1]), nn.relu, linear([[1, 1]], [0]))]
)
def test_each_hidden_unit_has_a_panel_with_what_it_computes(model):
    _, *panels = nn.plot_predictions(model, [-1, 0, 2], [3, 1, 2], hidden=True).axes
    (x, first), (_, second) = (panel.lines[-1].get_data() for panel in panels)
    np.testing.assert_allclose([first, second], np.maximum([x, 1 - 2 * x], 0))


def test_hidden_units_of_two_features_are_lines():
    model = nn.Sequential(linear([[1, 0], [0, 2]], [-0.2, -1]), nn.sigmoid, linear([[1, 1]], [9]))
    axes = pyplot.subplots()[1]
    nn.plot_predictions(model, CORNERS, [0, 0, 0, 1], hidden=True, ax=axes)
    upright, level = contours(axes)
    np.testing.assert_allclose(upright.vertices[:, 0], 0.2)
    np.testing.assert_allclose(level.vertices[:, 1], 0.5)


def test_a_frame_names_the_axes_and_a_surface_has_a_colour_bar():
    frame = pytest.importorskip("pandas").DataFrame(CORNERS, columns=["$ a_b_c $", "age"])
    figure = nn.plot_predictions(linear([[1, 2]], [0]), frame, [0, 2, 1, 3.5])
    figure.canvas.draw()
    axes, bar = figure.axes
    assert (axes.get_xlabel(), axes.get_ylabel(), bar.get_ylabel()) == (*frame.columns, "y")


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (nn.Linear(3, 2), np.eye(3), [0, 1, 1], "one or two features"),
        (nn.Linear(2, 2), CORNERS, [0, 1], "same length"),
        (nn.Linear(2, 2), CORNERS, [0, 1, 2, 3], "2 outputs, which y does not fit"),
        (nn.Linear(1, 1), [0, np.nan], [0, 1], "NaN"),
        (nn.Linear(2, 2), CORNERS, [0, 1, 1, 0], "needs a hidden layer"),
    ],
)
def test_mistakes_are_named_and_open_no_figure(model, X, y, message):
    with pytest.raises(ValueError, match=message):
        nn.plot_predictions(model, X, y, hidden="hidden" in message)
    assert not pyplot.get_fignums()

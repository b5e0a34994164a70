import re
from xml.etree import ElementTree

import numpy as np
import pytest

import autograd as ag
import nn
from nn.viz.describe import backpropagate, describe


def test_columns_have_captions_and_the_models_own_activations():
    model, x = nn.MLP([3, 4, 2], output_activation="softmax", dropout=0.5, rng=0), [1, -2, 3]
    inputs, hidden, outputs = describe(model, x, 1, 3)
    assert [inputs.caption, hidden.caption, outputs.caption] == [
        ["input", "3 nodes"],
        ["hidden", "4 units, relu", "16 parameters"],
        ["output", "2 units, softmax", "10 parameters"],
    ]
    assert model.training
    np.testing.assert_allclose(outputs.values, model.eval()(x).data, rtol=1e-6)
    dead = [hidden.is_dead(i) for i in range(4)]
    assert dead == (model.features(x) == 0).tolist() != [False] * 4


@pytest.mark.parametrize(
    ("model", "options", "edges"),
    [
        (nn.MLP([3, 4, 1]), {}, 16),
        (nn.Sequential(nn.Linear(2, 3), nn.tanh, nn.Dropout(0.1), nn.Linear(3, 2, False)), {}, 12),
        (nn.Perceptron([5, 3, 1], -6), {}, 3),
        (nn.RNN(1, 2), {"steps": 3}, 3 * 2 + 2 * 4),
        (nn.Linear(6, 1), {"group": 3}, 2),
        (nn.Linear(1, 31), {"max_neurons": 30}, 28),
        (nn.MLP([784, 128, 10]), {}, 8 * 8 + 8 * 10),
    ],
)
def test_one_edge_for_each_weight_shown(model, options, edges):
    source = nn.draw(model, **options).source
    assert source.count(" -> ") == edges
    assert source == nn.draw(model, **options).source


def test_colour_is_sign_and_width_is_size():
    source = nn.draw(nn.Perceptron([4, -2], 10.5)).source
    assert [line.split("[")[1] for line in source.splitlines() if " -> " in line] == [
        'color="#0072b2ff" penwidth=3.00]',
        'color="#e69f00ff" penwidth=1.70]',
    ]
    assert all(text in source for text in ("label=<4>", "label=<-2>", "b = 10.5"))


def texts(drawing):
    found = ElementTree.fromstring(drawing._repr_svg_()).findall(".//{*}text")
    return [re.sub(r"\s+", " ", text.text).strip() for text in found]


def test_labels_are_values_symbols_or_none():
    model = nn.MLP([2, 2, 1], rng=0)
    model.layers[0].weight.assign([[1, 2], [3, 4]])
    symbols = texts(nn.draw(model, labels="symbols"))
    assert {"x₂", "w₂₁⁽¹⁾", "h₂⁽¹⁾", "+ b₁⁽²⁾", "h⁽¹⁾ = relu(W⁽¹⁾x + b⁽¹⁾)"} <= set(symbols)
    values = texts(nn.draw(model, labels="values"))
    assert values[values.index("3") - 1] == "2"  # row by row, and so are the symbols:
    assert symbols[symbols.index("w₂₁⁽¹⁾") - 1] == "w₁₂⁽¹⁾"
    assert not {"1", "3", "b = 0"} & set(texts(nn.draw(model, [1, 1], labels="none")))


WITH_GRADIENTS = {"target": 0, "loss": nn.cross_entropy}


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ([4, 5], {"labels": "symbols"}),
        ([4, 5], {}),
        ([4, 5], WITH_GRADIENTS),
        ([3, 3, 3], WITH_GRADIENTS),
        ([2, 4, 2], WITH_GRADIENTS),
        ([3, 3, 3], {"labels": "symbols", **WITH_GRADIENTS}),
        ([3] * 21, WITH_GRADIENTS),
        ([3] * 21, {"labels": "values", **WITH_GRADIENTS}),
        ([6, 3], {"group": 2, **WITH_GRADIENTS}),
    ],
)
def test_labels_do_not_overlap(sizes, options):
    drawing = nn.draw(nn.MLP(sizes, "sigmoid", rng=0), np.arange(sizes[0]) + 0.5, **options)
    svg = ElementTree.fromstring(drawing._repr_svg_())
    patches = svg.findall(".//{*}g[@class='node']/{*}polygon[@stroke='white']")
    corners = np.array([re.findall(r"[-\d.]+", p.get("points"))[:8] for p in patches], float)
    corners = corners.reshape(-1, 4, 2)
    low, high = corners.min(1), corners.max(1)
    overlap = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)
    assert (overlap > 0).all(-1).sum() == len(patches) > 10  # each meets only itself


@pytest.mark.parametrize(
    ("model", "x", "target", "loss"),
    [
        (nn.MLP([3, 4, 2], "tanh", rng=0, dtype=float), [1, -2, 3], 1, nn.cross_entropy),
        (nn.MLP([2, 3, 1], rng=0, dtype=float), [1, 2], [0.5], nn.mse_loss),
        (nn.RNN(1, 2, rng=0, dtype=float), [[1], [2], [-1]], np.ones((3, 2)), nn.mse_loss),
    ],
)
def test_the_gradients_are_those_of_training(model, x, target, loss):
    columns = describe(model, x, 1, 2)
    value = backpropagate(model, columns, target, loss)
    assert "∇" in nn.draw(model, x, target=target, loss=loss).source
    assert all(p.grad is None for p in model.parameters())
    batch = ag.Tensor([x], requires_grad=True, dtype=float)
    expected = loss(model(batch), np.array([target]))
    expected.backward()
    assert value == pytest.approx(expected.item())
    inputs = [c for c in columns if c.role == "input"]
    np.testing.assert_allclose(np.ravel([c.grads for c in inputs]), batch.grad.ravel())
    shares = [np.outer(c.deltas, s.values) for c in columns for s, _ in c.sources if s in inputs]
    np.testing.assert_allclose(sum(shares), model.parameters()[0].grad)


def test_a_deep_network_folds_and_its_gradient_is_seen_to_vanish():
    model = nn.MLP([4] * 21 + [2], "sigmoid", rng=0)
    drawing = nn.draw(model, [1, 2, 3, 4], target=0, loss=nn.cross_entropy)
    assert "17 more" in texts(drawing)
    assert int(re.search(r'width="(\d+)pt', drawing._repr_svg_())[1]) < 1200
    bars = re.findall(r'color="#7b2d8e" height=([\d.]+)', drawing.source)
    assert len(bars) == 22
    assert float(bars[0]) < 0.1 < float(bars[10]) < 0.9 < float(bars[-1])


def test_the_predicted_class_is_marked_even_in_a_wide_layer():
    model = nn.Linear(1, 30)
    model.weight.assign(np.eye(30)[:, [17]])
    assert "17 ← predicted" in texts(nn.draw(model, [1], output_names=range(30)))
    assert "predicted" not in nn.draw(model, [0]).source  # a tie


def test_an_image_is_shown_pixel_by_pixel():
    source = nn.draw(nn.Linear(6, 2), [0, 1, 0, 0, 0.2, 1], image_shape=(2, 3)).source
    rows = [re.findall(r'bgcolor="#(..)', row) for row in source.split("<tr>")[1:]]
    assert rows == [["00", "ff", "00"], ["00", "33", "ff"]]


class Residual(nn.Linear):
    def forward(self, x):
        return x + super().forward(x)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Residual(2, 2), {}, r"cannot draw Residual.*ag\.draw"),
        (nn.Sequential(nn.RNN(1, 2), nn.Linear(2, 1)), {}, "RNN inside"),
        (nn.Sequential(nn.Linear(2, 2), np.sum), {}, "changes a layer's width"),
        (nn.Linear(2, 1), {"x": np.ones((5, 2))}, "one sample"),
        (nn.Linear(2, 1), {"input_names": ["a"]}, "2 input nodes but 1 names"),
        (nn.Linear(4, 1), {"group": 3}, "divides"),
        (ag.Tensor(1.0), {}, r"ag\.draw\(loss\)"),
        (nn.Linear(2, 1), {"labels": "names"}, "symbols"),
        (nn.Linear(2, 1), {"x": [1, 2], "target": 1}, "a loss function"),
        (nn.Linear(2, 1), {"target": 1, "loss": nn.mse_loss}, "need a sample"),
        (nn.Linear(4, 1), {"image_shape": (2, 2)}, "needs a sample"),
        (nn.Linear(4, 1), {"x": np.ones(4), "image_shape": (2, 3)}, "4 values"),
    ],
)
def test_it_says_what_it_cannot_draw(model, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nn.draw(model, **options)

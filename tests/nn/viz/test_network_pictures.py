import re
from itertools import pairwise

import numpy as np
import pytest
from pictures import architecture, overlaps, read, texts

import autograd as ag
import nn
from nn.viz.describe import describe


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
LONG_NAMES = {"input_names": ["WWWWWWWWWWWW", "one\ntwo\nthree\nfour\nfive"]}


@pytest.fixture
def quick_renderer(monkeypatch):
    monkeypatch.setenv("PATH", "")  # the wheel starts no process


@pytest.mark.parametrize("seed", [0, 3, 7])
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ([4, 5], {"labels": "symbols"}),
        ([4, 5], WITH_GRADIENTS),
        ([2, 4, 2], WITH_GRADIENTS | LONG_NAMES),
        ([3, 3, 3], {"labels": "symbols", **WITH_GRADIENTS}),
        ([3] * 21, WITH_GRADIENTS),
        ([3] * 21, {"labels": "values", **WITH_GRADIENTS}),
        ([6, 3], {"group": 3, **WITH_GRADIENTS, **LONG_NAMES}),
        ([6, 14, 30], {"image_shape": (2, 3), **WITH_GRADIENTS}),
    ],
)
def test_nothing_covers_anything(quick_renderer, sizes, options, seed):
    model = nn.MLP(sizes, "sigmoid", rng=seed)
    assert overlaps(nn.draw(model, np.arange(sizes[0]) + 0.5, **options)) == []


@pytest.mark.parametrize("labels", ["auto", "values", "symbols"])
def test_nothing_covers_anything_in_an_rnn(dot, labels):
    options = {"target": np.ones((5, 3)), "loss": nn.mse_loss, "labels": labels, **LONG_NAMES}
    assert overlaps(nn.draw(nn.RNN(2, 3, rng=1), np.eye(5, 2) / 7, **options)) == []


def short(x):
    return ag.Drawing.number(float(x), 2)


def place(node):
    return np.array(node.pos.rstrip("!").split(","), float)


def on_white(picture):
    return [node for node in picture.nodes.values() if getattr(node, "color", "") == "white"]


def label_on(picture, tail, head):
    """The lines of the one label whose middle lies on that edge."""
    start, end = place(picture.nodes[tail]), place(picture.nodes[head])

    def detour(spot):
        return sum(np.linalg.norm([spot - start, end - spot], axis=1)) - np.linalg.norm(end - start)

    (label,) = [node for node in on_white(picture) if detour(place(node)) < 1e-5]
    return label.lines


def note_at(picture, neuron, side=-1):
    """The lines just below a neuron, or just above it."""
    spot = place(picture.nodes[neuron]) + np.array([0, 0.5 * side])
    (note,) = [node for node in on_white(picture) if np.linalg.norm(place(node) - spot) < 0.2]
    return note.lines


@pytest.mark.parametrize(
    ("outputs", "target", "loss"), [(2, 1, nn.cross_entropy), (1, [0.5], nn.mse_loss)]
)
def test_every_number_is_that_of_training(outputs, target, loss):
    model, x = nn.MLP([2, 3, outputs], "tanh", rng=0, dtype=float), [0.7, -2]
    model.layers[0].bias.assign([0.1, 0.2, -0.3])
    picture = read(nn.draw(model, x, target=target, loss=loss))
    assert all(p.grad is None for p in model.parameters())
    values = {"input0": ag.Tensor([x], requires_grad=True)}
    values["hidden1"] = model.features(values["input0"]).retain_grad()
    values["output2"] = model.layers[1](values["hidden1"]).retain_grad()
    expected = loss(values["output2"], np.array([target]))
    expected.backward()
    assert picture.footer[1] == (
        f"The loss is {expected.item():.4g}. ∇ and the rings show its gradients"
    )
    for column, y in values.items():
        for i in range(y.size):
            assert picture.nodes[f"{column}_{i}"].lines == [short(y.data[0, i])]
            assert note_at(picture, f"{column}_{i}")[0] == f"∇ {short(y.grad[0, i])}"
    for layer, (source, column) in zip(model.layers, pairwise(values), strict=True):
        for (i, j), w in np.ndenumerate(layer.weight.data):
            lines = [short(w), f"∇ {short(layer.weight.grad[i, j])}"]
            assert label_on(picture, f"{source}_{j}", f"{column}_{i}") == lines
            bias = f"b = {short(layer.bias.data[i])}, ∇ {short(layer.bias.grad[i])}"
            assert note_at(picture, f"{column}_{i}")[1] == bias


def test_the_shares_of_an_rnns_steps_add_up_to_its_gradients():
    rnn, x, y = nn.RNN(1, 2, rng=0, dtype=float), [[1], [2], [-1]], np.ones((3, 2))
    picture = read(nn.draw(rnn, x, target=y, loss=nn.mse_loss))
    assert picture.footer[1].endswith("each use's share of a parameter's")
    states = rnn([x])
    nn.mse_loss(states, y[None]).backward()

    def total(labels):
        return pytest.approx(sum(float(lines[-1].split("∇")[-1]) for lines in labels), abs=0.02)

    for i in range(2):
        neurons = {t: f"hidden{t}_{i}" for t in (1, 2, 3)}
        shown = [picture.nodes[neuron].lines for neuron in neurons.values()]
        assert shown == [[short(h)] for h in states.data[0, :, i]]
        assert rnn.bias.grad[i] == total(note_at(picture, x, side=1) for x in neurons.values())
        inputs = [label_on(picture, f"input{t}_0", neurons[t]) for t in neurons]
        assert rnn.weight_ih.grad[i, 0] == total(inputs)
        earlier = [label_on(picture, f"hidden{t - 1}_0", neurons[t]) for t in (2, 3)]
        assert rnn.weight_hh.grad[i, 0] == total(earlier)


def test_a_layer_that_is_used_twice_shows_shares_and_says_so():
    layer = nn.Linear(1, 1, rng=0)
    drawing = nn.draw(nn.Sequential(layer, layer), [1], target=[0], loss=nn.mse_loss)
    assert read(drawing).footer[1].endswith("each use's share of a parameter's")


def test_a_threshold_is_crossed_in_the_models_own_precision():
    layer = nn.Linear(2, 1)
    layer.load_state_dict({"weight": [[1, -1e-9]], "bias": [-1.0]})
    model = nn.Sequential(layer, nn.step)
    assert model([1, 1]).item() == 1  # in float64 the sum is below zero
    assert read(nn.draw(model, [1, 1])).nodes["output1_0"].lines == ["1"]


def changed(model, **attributes):
    for name, value in attributes.items():
        setattr(model, name, value)
    return model


def subclass(kind, **methods):
    return type("Mine", (kind,), methods)


def with_first_layer(layer):
    model = nn.MLP([2, 2, 1], rng=0)
    model.layers[0] = layer
    return model


class Residual(nn.Linear):
    def forward(self, x):
        return x + super().forward(x)


def skipping(self, x):
    return nn.MLP.features(self, x) + x


@pytest.mark.parametrize("x", [None, [0, 0], [1, 2]])
@pytest.mark.parametrize(
    "model",
    [
        subclass(nn.MLP, features=skipping)([2, 2, 1], rng=0),
        subclass(nn.Linear, __call__=lambda self, x: 1.01 * self.forward(x))(2, 1, rng=0),
        subclass(nn.Linear, __call__=lambda self, x: self.forward(x)[:, :1])(2, 3, rng=0),
        changed(nn.MLP([2, 2, 1], rng=0), dropout=np.sin),
        changed(nn.Linear(2, 2, rng=0), forward=np.tanh),
        changed(nn.Perceptron([1, 1], 0), forward=np.sum),
        nn.Sequential(changed(nn.Linear(2, 2, rng=0), forward=np.tanh), nn.relu),
        nn.MLP([2, 2, 2], Residual(2, 2)),
        with_first_layer(Residual(2, 2)),
    ],
)
def test_a_model_that_computes_more_than_its_layers_shows_no_neurons(model, x):
    with pytest.raises(TypeError, match="cannot show this model's neurons"):
        nn.draw(model, x, labels="values")
    assert model.training
    assert architecture(nn.draw(model, [[1, 2]])).boxes[-1] == "output"


def test_a_difference_on_the_sample_alone_is_noticed():
    clipped = subclass(nn.Linear, __call__=lambda self, x: self.forward(np.minimum(x, 100)))
    assert "<b>" in nn.draw(clipped(1, 1, rng=0), [99]).source
    assert "minimum" in nn.draw(clipped(1, 1, rng=0), [300]).source


def test_a_changed_rnn_is_refused():
    backwards = subclass(nn.RNN, __call__=lambda self, x: self.forward(x[:, ::-1]))
    with pytest.raises(TypeError, match="Mine is more than an RNN"):
        nn.draw(backwards(1, 2, rng=0))


def test_gradients_that_are_not_the_models_are_not_shown():
    frozen = subclass(nn.MLP, features=lambda self, x: nn.MLP.features(self, x).detach())
    model = frozen([2, 3, 2], "tanh", "softmax", rng=0)
    assert read(nn.draw(model, [1, 2])).nodes["output2_0"].lines == [short(model([1, 2]).data[0])]
    boxes = architecture(nn.draw(model, [1, 2], target=[1, 0], loss=nn.mse_loss)).boxes
    assert boxes[1] == "layers.0 | Linear | 9 parameters | ∇ 0"


@pytest.mark.parametrize(
    "model",
    [
        subclass(nn.MLP, features=lambda self, x: +nn.MLP.features(self, x))([2, 2, 1], rng=0),
        with_first_layer(nn.Sequential(nn.Linear(2, 3, rng=0), nn.tanh, nn.Linear(3, 2, rng=1))),
        nn.MLP([2, 9, 1], dropout=0.9, rng=0),
        nn.MLP([2, 9, 1], rng=0, dtype=np.float16),
        nn.MLP([2, 2, 1], np.log, rng=0),
        nn.Perceptron([1, -1], 1),
    ],
)
def test_a_model_that_is_just_its_layers_is_drawn(model):
    picture = read(nn.draw(model, [2, 1], target=[3], loss=nn.mse_loss))
    assert model.training
    with np.errstate(all="ignore"):
        expected = short(nn.predict(model, [2, 1]).item())
    assert [x.lines for name, x in picture.nodes.items() if "output" in name] == [[expected]]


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


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Residual(2, 2), {}, r"Residual computes more.*nn\.draw\(model, x\)"),
        (nn.Sequential(nn.RNN(1, 2), nn.RNN(2, 1)), {}, "more than an RNN"),
        (nn.Sequential(nn.Linear(2, 2), np.sum), {}, "changes a layer's width"),
        (nn.Linear(2, 1), {"x": np.ones((5, 2)), "group": 2}, "one sample"),
        (nn.Linear(2, 1), {"input_names": ["a"]}, "2 input nodes but 1 names"),
        (nn.Linear(1, 1), {"x": [1j], "labels": "values"}, "complex"),
        (nn.Sequential(nn.tanh, nn.Linear(1, 1)), {}, "no plain row"),
        (nn.Sequential(nn.Linear(1, 2), nn.Linear(3, 1)), {}, "width 2"),
        (nn.RNN(2, 2), {"x": np.ones((2, 3, 2)), "labels": "none"}, "one sequence"),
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


def test_names_stand_beside_their_own_neurons():
    picture = read(nn.draw(nn.MLP([1, 2, 2]), input_names=["in"], output_names=["up", "down"]))
    at = {node.lines[0]: place(node) for node in picture.nodes.values() if node.lines}
    for name, neuron, side in (("in", "input0_0", -1), ("down", "output2_1", 1)):
        across, up = at[name] - place(picture.nodes[neuron])
        assert (0.3 < side * across < 1, up) == (True, 0)


def test_the_bars_stand_on_one_line_below_the_norms_that_they_show():
    model, x = nn.MLP([2, 3, 3, 3, 1], "sigmoid", rng=0), ag.Tensor([1.0, 2.0], requires_grad=True)
    nodes = list(read(nn.draw(model, x, target=[9], loss=nn.mse_loss)).nodes.values())
    bars = [k for k, node in enumerate(nodes) if getattr(node, "width", "") == "0.35"]
    feet = [place(nodes[k])[1] - float(nodes[k].height) / 2 for k in bars]
    assert feet == pytest.approx([feet[0]] * 5, abs=0.002)
    nn.mse_loss(model(x), [9]).backward()
    assert nodes[bars[0] + 1].lines == [short(np.linalg.norm(x.grad))]


class Tagger(nn.Module):
    def __init__(self):
        self.out, self.rnn = nn.Linear(2, 1, rng=1), nn.RNN(1, 2, rng=0)

    def forward(self, x):
        return nn.sigmoid(self.out(self.rnn(x)))


def classifier():
    return nn.Sequential(nn.RNN(1, 2, rng=0), lambda h: h[:, -1], nn.Linear(2, 1, rng=1))


@pytest.mark.parametrize(("model", "steps"), [(Tagger(), [1, 2, 3]), (classifier(), [6])])
def test_an_rnn_with_an_output_layer_is_unrolled(quick_renderer, model, steps):
    x = np.linspace(-1, 1, 6)[:, None]
    y = model(x[None])
    drawing = nn.draw(model, x, target=np.zeros(y.shape[1:]), loss=nn.mse_loss)
    picture = read(drawing)
    shown = {name: node.lines for name, node in picture.nodes.items() if "output" in name}
    values = [[short(value)] for value in y.data.ravel()]
    assert shown == {f"output{t}_0": value for t, value in zip(steps, values, strict=False)}
    assert (f"hidden{steps[-1]}_1", f"output{steps[-1]}_0") in [x.ends for x in picture.edges]
    assert overlaps(drawing) == []


@pytest.mark.parametrize("length", [4, 50])
def test_an_rnns_bars_stand_under_their_steps_or_under_the_fold(length):
    x = np.ones((length, 1))
    picture = read(nn.draw(classifier(), x, target=[1], loss=nn.mse_loss))
    across = {node.lines[0]: place(node)[0] for node in picture.nodes.values() if node.lines}
    for t, bar in ((1, "h⁽¹⁾"), (2, "h⁽²⁾"), (length, "h⁽⁴⁾" if length == 4 else "h⁽⁵⁰⁾")):
        assert across[bar] == place(picture.nodes[f"hidden{t}_0"])[0]
    fold = picture.nodes["fold3_0"]
    assert abs(across["h⁽³⁾"] - place(fold)[0]) < float(fold.width) / 2

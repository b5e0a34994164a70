"""Modules, layers, activations, losses and optimizers, on their own."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import nn
from nn.activations import ACTIVATIONS
from nn.losses import LOSSES

INF = np.inf
rng = np.random.default_rng(0)
Z, WEIGHTS, LABELS = rng.normal(size=(3, 4)), rng.uniform(0.1, 0.9, (3, 4)), np.array([3, 0, 1])


@pytest.mark.parametrize("f", [*ACTIVATIONS.values(), nn.logsumexp])
def test_activations_are_right_stable_and_keep_float32(f):
    assert ag.gradcheck(f, Z, order=2)
    x = ag.Tensor(np.float32([-1e30, -100, 0, 45, 1e30]), requires_grad=True)
    y = f(x)
    y.sum().backward()
    assert y.dtype == np.float32
    assert np.isfinite([*y.data.flat, *x.grad]).all()


@pytest.mark.parametrize("f", [nn.sigmoid, nn.leaky_relu, nn.elu])
@pytest.mark.parametrize("slope", [0.3, WEIGHTS[0]])
def test_a_slope_can_be_learned(f, slope):
    assert ag.gradcheck(f, Z, slope, order=2)
    assert np.all(ag.grad(lambda slope: f(-abs(Z), slope).sum())(slope) < 0)


@pytest.mark.parametrize("f", [nn.leaky_relu, nn.elu])
def test_a_slope_keeps_float32(f):
    assert f(ag.Tensor(np.float32(Z)), nn.Parameter(0.3)).dtype == np.float32


def test_conventions_at_zero():
    slopes = [ag.grad(f)(0.0) for f in (nn.relu, nn.leaky_relu, nn.step, nn.elu)]
    assert slopes == [0, 0.01, 0, 1]
    assert [nn.step(0.0), nn.step(0.0, at_zero=0), nn.Perceptron([1], 0)([0]).item()] == [1, 0, 0]
    assert ag.grad(lambda x: nn.sigmoid(x, slope=8))(0.0) == 2


@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("loss", LOSSES)
def test_losses_are_right_in_prediction_and_target(loss, reduction):
    z = Z - 3 * (loss is nn.nll_loss)  # log-probabilities are negative
    assert ag.gradcheck(lambda z, y: loss(z, y, reduction), z, WEIGHTS, order=2)
    assert loss(z.astype(np.float32), WEIGHTS, reduction).dtype == np.float32


def test_the_quadratic_loss_sums_over_outputs():
    assert nn.quadratic_loss(Z, WEIGHTS).item() == pytest.approx(4 * np.mean((Z - WEIGHTS) ** 2))


def test_two_labels_on_one_sample():
    y = np.array([[1.0, 0, 1, 0]])
    assert_allclose(ag.grad(nn.cross_entropy)(Z[:1], y), 2 * nn.softmax(Z[:1]) - y)
    assert nn.cross_entropy(900 * y, y).item() == pytest.approx(2 * np.log(2))


def test_saturated_logits_keep_their_gradient():
    gradient = ag.grad(nn.binary_cross_entropy_with_logits)
    assert_allclose(gradient(np.array([0.0, -60, 60]), [0.25, 1, 0], "sum"), [0.25, -1, 1])
    assert_allclose(ag.grad(nn.cross_entropy)(np.array([[1e4, 0]]), [1]), [[1, -1]])


@pytest.mark.parametrize(
    "labels",
    [
        [3, 0, 1],
        LABELS * 1.0,
        LABELS[:, None],
        LABELS.astype(np.uint8),
        pd.Series(LABELS, [9, 8, 7]),
    ],
)
def test_labels_as_users_hold_them(labels):
    expected = -nn.log_softmax(Z)[range(3), LABELS].mean()
    assert nn.cross_entropy(Z, labels).item() == pytest.approx(expected)
    assert_array_equal(nn.one_hot(labels, 4), np.eye(4)[LABELS])
    assert nn.accuracy(np.eye(4)[[3, 0, 2]], labels) == 2 / 3


def test_accuracy_reads_one_output_as_a_logit():
    assert nn.accuracy([[2.0], [-1.0], [0.3], [0.3]], [1, 0, 0, 1]) == 0.75
    assert nn.accuracy([[np.nan, 0]], [0]) == 0


def test_accuracy_with_several_labels_or_none():
    logits = [[3, 1, 2], [3, 2, 1], [-1, -2, -3], [1, -2, -3]]
    rows = [[1, 0, 1], [1, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert [nn.accuracy([z], [y]) for z, y in zip(logits, rows, strict=True)] == [1, 0, 1, 0]


def test_a_tensor_that_would_miss_training_and_checkpoints_is_named():
    layer = nn.Linear(1, 1)
    with pytest.raises(TypeError, match=r"weight\.assign"):
        layer.weight = np.ones((1, 1))
    with pytest.warns(UserWarning, match=r"Linear\.gain .* not a Parameter"):
        layer.gain = nn.Parameter(1.0) * 0.01


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.mse_loss(np.ones((3, 1)), np.ones(3)), r"\(3, 1\).*\(3,\).*one_hot"),
        (lambda: nn.quadratic_loss(Z, LABELS), r"\(3, 4\).*\(3,\).*one_hot"),
        *((lambda k=k: nn.cross_entropy(Z, [0, k, 1]), f"label {k}") for k in (-1, 4, 0.5, np.nan)),
        (lambda: nn.nll_loss(Z, [0, 1]), r"\(3, 4\).*\(2,\)"),
        (lambda: nn.cross_entropy(Z, ["a", "b", "c"]), "text"),
        (lambda: nn.cross_entropy(Z[:, :1], [0, 0, 0]), "binary_cross_entropy"),
        (lambda: nn.binary_cross_entropy_with_logits([0.0], [-1]), "from 0 to 1"),
        (lambda: nn.accuracy(LABELS, LABELS), "argmax"),
        (lambda: nn.save("path", nn.Linear(1, 1)), "model and then the path"),
        (lambda: nn.mse_loss(Z, Z, "avg"), "reduction"),
        (lambda: nn.Linear(3, 2)(Z), r"3 features.*\(3, 4\)"),
        (lambda: nn.softmax(Z, dim=1), "axis="),
        (lambda: nn.logsumexp(Z, keepdim=True), "keepdims="),
        (lambda: nn.MLP([4]), "an input and an output"),
        (lambda: nn.MLP([4, 0, 2]), "at least 1"),
        (lambda: nn.MLP([4, 3, 2], "swish"), "relu"),
        (lambda: nn.MLP([4, 3, 2], ["relu", "tanh"]), "1 hidden layers but 2"),
        (lambda: nn.RNN(4, 2)(Z), r"x\[None\]"),
        (lambda: nn.RNN(1, 2)(Z), r"x\[..., None\]"),
        (lambda: nn.RNN(4, 2)(Z[None], np.ones((3, 2))), r"first state .* \(1, 2\)"),
        (lambda: nn.Perceptron(Z, 0), "vector of weights"),
        (lambda: nn.Adam(nn.Linear(1, 1).parameters(), betas=(0.9, 1)), "below 1"),
        (lambda: nn.SGD(nn.Linear(1, 1).parameters(), 1, nesterov=True), "needs a momentum"),
        (lambda: nn.split(Z, LABELS, 0.1), "empty"),
        (lambda: nn.split(Z, LABELS, 0.9), "empty"),
        (lambda: nn.Dropout(1.5), "probability"),
        (lambda: nn.Sequential([nn.relu]), r"\*layers"),
        (lambda: nn.SGD([], 0.1), "parameters"),
        (lambda: nn.Adam(nn.Linear(1, 1).parameters(), lr=-1), "lr"),
        (lambda: nn.Adam(nn.Linear(1, 1).parameters(), eps=1e-60), "0 in float32"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("shape", [(4,), (3, 4), (2, 3, 4), (0, 4)])
@pytest.mark.parametrize("bias", [True, False])
def test_linear_takes_any_batch(shape, bias):
    layer, x = nn.Linear(4, 2, bias, rng=0), np.random.default_rng(0).normal(size=shape)
    assert_allclose(layer(x).data, x @ layer.weight.data.T, atol=1e-6)
    if x.size:
        assert ag.gradcheck(layer, x, wrt=layer.named_parameters(), order=2)
    else:
        layer(x).sum().backward()
        assert_array_equal(layer.weight.grad, np.zeros((2, 4)))


@pytest.mark.parametrize("x", [Z, Z.tolist(), pd.DataFrame(Z), np.ones((3, 4), np.uint8)])
def test_plain_input_takes_the_layers_dtype(x):
    assert nn.MLP([4, 3, 2], dropout=0.5)(x).dtype == np.float32


@pytest.mark.parametrize("activation", ["relu", "identity"])
def test_initial_weights_keep_the_signals_size(activation):
    model = nn.MLP([300] * 12, activation, rng=0)
    assert 0.4 < np.mean(model(np.random.default_rng(1).normal(size=(50, 300))).data ** 2) < 2.5


def test_dropout_acts_in_training_only():
    layer, x = nn.Dropout(0.25, rng=0), ag.Tensor(np.ones(10_000), requires_grad=True)
    y = layer(x)
    y.sum().backward()
    assert np.mean(y.data == 0) == pytest.approx(0.25, abs=0.02)
    assert y.data.mean() == pytest.approx(1, abs=0.03)
    assert_array_equal(x.grad, y.data)
    assert nn.Sequential(layer).eval()(x) is x


def test_a_shared_parameter_is_listed_and_stepped_once():
    first, second = nn.Linear(1, 1, False), nn.Linear(1, 1, False)
    second.weight = first.weight
    first.weight.assign([[3.0]])
    model = nn.Sequential(first, second, first)
    assert [name for name, _ in model.named_parameters()] == ["0.weight"]
    model([1.0]).backward()
    nn.SGD([first.weight, second.weight], 1.0).step()
    assert first.weight.item() == 3 - 27


def test_parameters_are_found_in_containers():
    class Model(nn.Module):
        def __init__(self):
            self.heads = {"a": [nn.Linear(1, 1, False)], "b": (nn.Parameter(1.0),)}
            self.itself = self

    assert list(Model().state_dict()) == ["heads.a.0.weight", "heads.b.0"]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_models_copy_whole(clone):
    hidden = nn.MLP([4, 5, 2], "elu", dropout=0.5, rng=0)
    model = nn.Sequential(hidden, nn.softmax, nn.Linear(2, 2, rng=0))
    model(Z).sum().backward()
    twin = clone(model)
    assert_array_equal(twin(Z).data, model(Z).data)
    twin.eval()(Z).sum().backward()
    assert model.training
    for p, q in zip(model.parameters(), twin.parameters(), strict=True):
        assert not np.shares_memory(p.data, q.data)
        assert not np.array_equal(p.grad, q.grad)


def test_a_vector_counts_as_many_samples_in_the_quadratic_loss():
    with pytest.warns(UserWarning, match="reshape"):
        assert nn.quadratic_loss([3.0, 1.0], [0, 0]).item() == 5
    assert nn.quadratic_loss([[3.0], [1.0]], [[0], [0]]).item() == 5
    assert nn.quadratic_loss([[3.0, 1.0]], [[0, 0]]).item() == 10


@pytest.mark.parametrize("name", ["relu", "sigmoid"])
@pytest.mark.parametrize("dtype", [np.float32, float])
def test_an_activation_is_the_tensors_method(name, dtype):
    x = np.array([-INF, -30, -1, 0, 2, 16, 30, INF, np.nan], dtype)
    ours, theirs = getattr(nn, name), getattr(ag.Tensor, name)
    assert_array_equal(ours(x), theirs(ag.Tensor(x)).data)
    seed = np.array([INF, *[1] * 8], dtype)
    with np.errstate(invalid="ignore"):
        assert_array_equal(ag.vjp(ours, x)[1](seed), ag.vjp(theirs, x)[1](seed))


def test_the_tails_of_relu_and_sigmoid():
    with np.errstate(all="ignore"):
        assert ag.grad(lambda x: nn.relu(x) ** 0.25)(-3.0) == 0
    assert_allclose(ag.grad(nn.sigmoid)(np.float32(17)), np.exp(-17), 1e-5)


def test_a_threshold_of_whole_numbers_trains_a_network():
    fires = ag.primitive(lambda x: (x > 0).astype(int), lambda g, out, x: g / 8)
    model = nn.MLP([4, 3, 1], fires, rng=0, dtype=float)
    model(Z).sum().backward()
    assert_allclose(model.layers[0].bias.grad, 3 * model.layers[1].weight.data[0] / 8)
    assert ag.gradcheck(lambda x: x * ag.primitive(np.signbit, lambda g, *_: 0 * g)(x), Z)


@pytest.mark.parametrize("bits", [[0, 1], [1, 1], [[0, 1], [1, 1]], [[0, 0], [0, 1], [1, 1]]])
def test_perceptrons_take_each_others_outputs(bits):
    nand, either = nn.Perceptron([-2, -2], 3), nn.Perceptron([2, 2], -1)
    both, only_first = nn.Perceptron([2, 2], -3), nn.Perceptron([2, -2], -1)
    a, b = np.array(bits).T
    assert_array_equal(both([nand(bits), either(bits)]).data, a ^ b)
    assert_array_equal(only_first((either(bits), nand(bits))).data, a & b)
    assert_array_equal(both([nand(bits), 1]).data, 1 - (a & b))
    with ag.no_grad():
        assert_array_equal(only_first([either(bits), nand(bits)]).data, a & b)


def test_a_list_of_rows_is_still_a_list_of_samples():
    gate, rows = nn.Perceptron([2, -2], -1), np.array([[1, 0], [1, 1]])
    assert gate(list(rows)).tolist() == gate(rows.tolist()).tolist() == [1, 0]
    with pytest.warns(UserWarning, match="np.stack"):
        assert gate(list(ag.Tensor(rows))).tolist() == [1, 0]


def test_an_rnn_follows_its_recurrence_from_orthogonal_weights():
    layer, x, h = nn.RNN(4, 3, rng=1, dtype=float), Z[None], np.array([0.5, -1, 2])
    layer.bias.assign([1, 2, -3])
    w, u, b = layer.state_dict().values()
    assert_allclose(np.linalg.svd(u)[1], 1)
    assert_allclose(layer(x).data[0, 0], np.tanh(w @ Z[0] + b))
    for state, row in zip(layer(x, h).data[0], Z, strict=True):
        h = np.tanh(w @ row + u @ h + b)
        assert_allclose(state, h)


def test_every_public_name_and_method_has_a_docstring():
    for name in nn.__all__:
        public = getattr(nn, name)
        assert public.__doc__, name
        for kind in getattr(public, "__mro__", ()):
            for key, member in vars(kind).items() if kind.__module__.startswith("nn") else ():
                if key[0] != "_" and (callable(member) or isinstance(member, property)):
                    assert member.__doc__, f"{name}.{key}"

"""`Linear`, `Dropout`, `Perceptron` and `RNN`."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import nn

rng = np.random.default_rng(0)
Z, WEIGHTS, LABELS = rng.normal(size=(3, 4)), rng.uniform(0.1, 0.9, (3, 4)), np.array([3, 0, 1])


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


def test_dropout_acts_in_training_only():
    layer, x = nn.Dropout(0.25, rng=0), ag.Tensor(np.ones(10_000), requires_grad=True)
    y = layer(x)
    y.sum().backward()
    assert np.mean(y.data == 0) == pytest.approx(0.25, abs=0.02)
    assert y.data.mean() == pytest.approx(1, abs=0.03)
    assert_array_equal(x.grad, y.data)
    assert nn.Sequential(layer).eval()(x) is x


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
    with pytest.raises(ValueError, match=r"np\.stack"):
        gate(list(ag.Tensor(rows)))


def test_an_rnn_follows_its_recurrence_from_orthogonal_weights():
    layer, x, h = nn.RNN(4, 3, rng=1, dtype=float), Z[None], np.array([0.5, -1, 2])
    layer.bias.assign([1, 2, -3])
    w, u, b = layer.state_dict().values()
    assert_allclose(np.linalg.svd(u)[1], 1)
    assert_allclose(layer(x).data[0, 0], np.tanh(w @ Z[0] + b))
    for state, row in zip(layer(x, h).data[0], Z, strict=True):
        h = np.tanh(w @ row + u @ h + b)
        assert_allclose(state, h)


@pytest.mark.parametrize("prepare", [nn.identity, ag.compile])
def test_a_dropped_entry_passes_nothing_back(prepare):
    layer = nn.Dropout(1.0)
    gradient = prepare(ag.grad(lambda x: np.sqrt(layer(x)).sum()))
    with np.errstate(all="ignore"):
        assert [gradient(np.array([4.0])).tolist() for _ in range(3)] == [[0]] * 3


@pytest.mark.parametrize(
    "layer",
    [nn.Linear(4, 2), nn.RNN(4, 2), nn.Perceptron([1], 0), nn.MLP([4, 3, 2]), nn.Sequential()],
    ids=type,
)
def test_what_a_layer_would_not_read_cannot_be_set(layer):
    for name in {*inspect.signature(type(layer)).parameters, "requires_grad"} - {*vars(layer)}:
        with pytest.raises(AttributeError, match=name):
            setattr(layer, name, 1)


def test_an_attribute_is_taken_as_the_constructor_takes_it():
    rnn, dropout = nn.RNN(4, 2, rng=0), nn.Dropout(0.5)
    rnn.activation, dropout.rng = "identity", 7
    assert_array_equal(rnn(Z[None]).data, nn.RNN(4, 2, "identity", rng=0)(Z[None]).data)
    assert_array_equal(dropout(Z), nn.Dropout(0.5, rng=7)(Z))
    with pytest.raises(ValueError, match="probability"):
        dropout.p = 2

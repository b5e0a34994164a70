"""`MLP` and `Sequential`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from training_runs import X, train

import autograd as ag
import nn


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_one_input_and_a_wide_layer_learn_a_sine(seed):
    x = np.linspace(0, 1, 100)[:, None]
    wave, model = np.sin(2 * np.pi * x), nn.MLP([1, 200, 1], rng=seed)
    train(x, wave, model, 0.01, loss=nn.mse_loss, epochs=1500, batch_size=None, schedule="cosine")
    assert abs(nn.predict(model, x) - wave).max() < 0.04


def test_spreading_the_kinks_takes_no_random_numbers():
    rng = np.random.default_rng(0)
    first, last = nn.Linear(1, 5, rng=rng, init_for="relu"), nn.Linear(5, 1, rng=rng)
    layers = nn.MLP([1, 5, 1], rng=0).layers
    assert [x.weight.tolist() for x in layers] == [first.weight.tolist(), last.weight.tolist()]
    assert not nn.MLP([2, 5, 1]).layers[0].bias.data.any()


CHANGES = {
    "p": lambda model: setattr(model.dropout, "p", 0.1),
    "p to 0": lambda model: setattr(model.dropout, "p", 0),
    "rng": lambda model: setattr(model.dropout, "rng", np.random.default_rng(5)),
    "no dropout": lambda model: setattr(model, "dropout", None),
    "one activation": lambda model: model.activations.__setitem__(0, nn.tanh),
    "all activations": lambda model: setattr(model, "activations", [nn.elu, nn.tanh]),
    "one layer": lambda model: model.layers.__setitem__(1, nn.Linear(4, 2, rng=3)),
    "no bias": lambda model: setattr(model.layers[0], "bias", None),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_compiled_call_follows_the_settings_of_layers(change):
    def outputs(prepare):
        model = nn.MLP([1, 4, 2], dropout=0.5, rng=0)
        call = prepare(lambda x: model(x))
        before = [call(X[:, :1]).data for _ in range(3)]
        change(model)
        return before + [call(X[:, :1]).data for _ in range(3)]

    assert_array_equal(outputs(ag.no_grad()), outputs(lambda f: ag.no_grad()(ag.compile(f))))


rng = np.random.default_rng(0)
Z, WEIGHTS, LABELS = rng.normal(size=(3, 4)), rng.uniform(0.1, 0.9, (3, 4)), np.array([3, 0, 1])


@pytest.mark.parametrize("x", [Z, Z.tolist(), pd.DataFrame(Z), np.ones((3, 4), np.uint8)])
def test_plain_input_takes_the_layers_dtype(x):
    assert nn.MLP([4, 3, 2], dropout=0.5)(x).dtype == np.float32


@pytest.mark.parametrize("activation", ["relu", "identity"])
def test_initial_weights_keep_the_signals_size(activation):
    model = nn.MLP([300] * 12, activation, rng=0)
    assert 0.4 < np.mean(model(np.random.default_rng(1).normal(size=(50, 300))).data ** 2) < 2.5


def test_a_threshold_of_whole_numbers_trains_a_network():
    fires = ag.primitive(lambda x: (x > 0).astype(int), lambda g, out, x: g / 8)
    model = nn.MLP([4, 3, 1], fires, rng=0, dtype=float)
    model(Z).sum().backward()
    assert_allclose(model.layers[0].bias.grad, 3 * model.layers[1].weight.data[0] / 8)
    assert ag.gradcheck(lambda x: x * ag.primitive(np.signbit, lambda g, *_: 0 * g)(x), Z)


def test_the_parts_of_an_mlp_may_be_set_as_its_constructor_takes_them():
    model = nn.MLP([2, 3, 2], "tanh", rng=0)
    model.activations = ["sigmoid", "identity"]
    assert_array_equal(model(X).data, nn.MLP([2, 3, 2], "sigmoid", rng=0)(X).data)
    with pytest.raises(TypeError, match=r"nn\.Dropout\(0\.5\)"):
        model.dropout = 0.5
    model.layers.append(nn.Linear(2, 2))
    with pytest.raises(ValueError, match="as many"):
        model(X)

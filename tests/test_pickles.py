"""Tensors, models and optimizers that each release pickled still load, and go on as they would."""

import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import nn


@pytest.fixture(params=["release_0_1", "release_0_2"])
def stored(request):
    return pickle.loads((Path(__file__).parent / f"fixtures/{request.param}.pickle").read_bytes())


def test_a_tensor_keeps_its_name_and_adds_to_its_gradient(stored):
    x = stored["tensor"]
    (x * stored["constant"]).sum().backward()
    assert (x.name, x.tolist(), x.grad.tolist()) == ("x", [1, 2], [5, 7])


@pytest.mark.parametrize("name", ["mlp", "sequential", "rnn", "perceptron"])
def test_a_model_gives_its_outputs(stored, name):
    outputs = stored["models"][name](stored["inputs"][name])
    assert_allclose(outputs.data, stored["outputs"][name], rtol=1e-5)


@pytest.mark.parametrize("name", ["mlp", "sequential"])
def test_an_optimizer_takes_its_next_step(stored, name):
    model, x = stored["models"][name], stored["inputs"][name]
    nn.mse_loss(model(x), x).backward()
    stored["optimizers"][name].step()
    assert_allclose(model(x).data, stored["outputs_after_a_step"][name], rtol=1e-5)


def test_a_history_and_a_loss(stored):
    assert isinstance(stored["history"], nn.History)
    assert len(stored["history"].train_loss) == 2
    assert stored["loss"] is nn.cross_entropy

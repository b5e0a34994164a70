"""The activations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import nn
from nn.activations import ACTIVATIONS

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

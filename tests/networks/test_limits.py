"""Narrow floats and infinities, in activations, losses and optimizers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import nn
from nn.losses import LOSSES

INF = np.inf


@pytest.mark.parametrize("loss", LOSSES)
def test_a_float16_loss_counts_past_65504(loss):
    z, y = np.tile([-2.0, -1.0], (70_000, 1)), np.tile([1.0, 0.0], (70_000, 1))
    scaled = ag.value_and_grad(lambda z: 1000 * loss(z, y))
    value, gradient = scaled(z.astype(np.float16))
    assert value.dtype == gradient.dtype == np.float16
    for narrow, wide in zip((value, gradient), scaled(z), strict=True):
        assert_allclose(narrow, wide, 2e-3)


def test_a_float16_square_may_overflow_where_the_mean_does_not():
    assert nn.mse_loss(np.float16([300, 0, 0]), np.zeros(3)).item() == 30_000


@pytest.mark.parametrize("f", [nn.softmax, nn.log_softmax, nn.logsumexp])
def test_float16_sums_along_any_axis(f):
    z = np.zeros((5000, 2))
    assert_allclose(f(z.astype(np.float16), 0), f(z, 0), 2e-3)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_bias_gathers_a_long_batch(dtype):
    layer = nn.Linear(1, 2, dtype=dtype)
    layer(np.ones((10**6, 1))).backward(np.full((10**6, 2), 0.01))
    assert_allclose(layer.bias.grad, 1e4, 2e-3)


@pytest.mark.parametrize("prepare", [nn.identity, ag.compile])
@pytest.mark.parametrize(
    ("make", "gradient"),
    [
        (lambda p: nn.Adam(p, 2**-6), 300),
        (lambda p: nn.Adam(p, 2**-6), 2**-14),
        (lambda p: nn.SGD(p, 1e-8, momentum=0.99), 30_000),
    ],
)
def test_float16_parameters_step_like_float64(make, gradient, prepare):
    narrow, wide = nn.Parameter(np.float16([0])), nn.Parameter([0.0])
    step = prepare(make([narrow, wide]).step)
    for _ in range(60):
        narrow.grad = wide.grad = [gradient]
        step()
    assert narrow.dtype == np.float16
    assert_allclose(narrow.item(), wide.item(), 0.01)


@pytest.mark.parametrize("prepare", [nn.identity, ag.compile])
@pytest.mark.parametrize(
    ("loss", "z", "y", "value", "gradient"),
    [
        (nn.binary_cross_entropy_with_logits, [INF, -INF], [1, 0], 0, [0, 0]),
        (nn.binary_cross_entropy_with_logits, [INF, -INF], [0, 1], INF, [0.5, -0.5]),
        (nn.cross_entropy, [INF, 2, -INF], 0, 0, [0, 0, 0]),
        (nn.cross_entropy, [INF, 2, -INF], 1, INF, [1, -1, 0]),
        (nn.cross_entropy, [INF, 2, -INF], [1, 0, 0], 0, [0, 0, 0]),
        (nn.cross_entropy, [3, 3, -INF], [0.5, 0.5, 0], np.log(2), [0, 0, 0]),
        (nn.cross_entropy, [np.nan, 2], 1, np.nan, [np.nan, np.nan]),
        (nn.nll_loss, [0, -INF], [1, 0], 0, [-1, 0]),
    ],
)
def test_a_loss_at_infinity_is_its_limit(loss, z, y, value, gradient, prepare):
    f = prepare(ag.value_and_grad(loss))
    for _ in range(3):
        found = f(np.array(z, float), np.array(y))
    assert_allclose(found[0], value)
    assert_array_equal(found[1], gradient)


def test_an_impossible_row_spoils_no_sum_of_probabilities():
    z = np.array([[-INF, -INF], [0.0, 0.0]])
    with np.errstate(divide="ignore"):
        gradient = ag.grad(lambda z: nn.logsumexp(nn.logsumexp(z)))(z)
    assert_array_equal(gradient, [[0, 0], [0.5, 0.5]])

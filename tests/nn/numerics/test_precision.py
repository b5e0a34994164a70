"""Narrow floats, infinities and complex numbers, in activations, losses and optimizers."""

import tracemalloc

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
@pytest.mark.parametrize(("dtype", "n"), [(np.float16, 4000), (np.float32, 10**6)])
def test_sums_along_any_axis_do_not_drift(f, dtype, n):
    z = np.zeros((n, 2))
    z[0] = 1
    assert_allclose(f(z.astype(dtype), 0)[:2], f(z, 0)[:2], 2 * np.finfo(dtype).eps)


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


@pytest.mark.parametrize("prepare", [nn.identity, ag.compile])
@pytest.mark.parametrize(
    "f",
    [
        *(nn.step, nn.sigmoid, nn.tanh, nn.relu, nn.leaky_relu, nn.elu, nn.softplus),
        nn.Dropout(1e-9, rng=0),
        lambda x: nn.mse_loss(x, np.zeros(x.shape), "none"),
        lambda x: nn.binary_cross_entropy_with_logits(x, np.zeros(x.shape), "none"),
    ],
)
def test_a_dropped_entry_does_not_poison_the_gradient(f, prepare):
    masked = prepare(ag.grad(lambda x: np.where(x > 0, f(np.log(x)), 0).sum()))
    with np.errstate(invalid="ignore"):
        found = [masked(np.array([2.0, -1.0])) for _ in range(3)][-1]
    assert_allclose(found, [ag.grad(lambda x: f(np.log(x)))(2.0), 0])


def test_a_mask_drops_missing_targets():
    y = np.array([3, np.nan])
    gradient = ag.grad(lambda p: nn.mse_loss(p, y, "none")[~np.isnan(y)].sum())(np.ones(2))
    assert_array_equal(gradient, [-4, 0])


C = np.array([[1 + 2j, -1 + 0.5j], [0.5 - 1j, 2j]])


@pytest.mark.parametrize(("loss", "count"), [(nn.mse_loss, 4), (nn.quadratic_loss, 2)])
@pytest.mark.parametrize(
    ("p", "y"), [(C, C.T), (C, C.real), (C.real, C), (np.complex64(C), C.real)]
)
def test_a_complex_error_counts_by_its_modulus(loss, count, p, y):
    value, gradient = ag.value_and_grad(loss)(p, y)
    assert_allclose(value, np.sum(abs(p - y) ** 2) / count)
    expected = 2 * (p - y) / count
    assert_allclose(gradient, expected if np.iscomplexobj(p) else expected.real)


@pytest.mark.parametrize(
    "f",
    [
        *(nn.step, nn.sigmoid, nn.relu, nn.leaky_relu, nn.elu, nn.softplus),
        *(nn.softmax, nn.log_softmax, nn.logsumexp),
        lambda z: nn.sigmoid(z.real, 1j),
        lambda z: nn.leaky_relu(z.real, 1j),
        lambda z: nn.cross_entropy(z, [0, 1]),
        lambda z: nn.nll_loss(z.real, z),
        lambda z: nn.binary_cross_entropy_with_logits(z, np.eye(2)),
        lambda z: nn.accuracy(z, [0, 1]),
    ],
)
def test_what_needs_an_order_refuses_complex_numbers(f):
    for z in (C, ag.Tensor(C, requires_grad=True)):
        with pytest.raises(TypeError, match="not complex"):
            f(z)


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("optimizer", [nn.SGD, nn.Adam])
def test_a_complex_layer_learns(optimizer, compile):
    X = np.random.default_rng(0).normal(size=(32, 2, 2)) @ [1, 1j]
    layer = nn.Linear(2, 2, dtype=np.complex64, rng=0)
    options = {"loss": nn.mse_loss, "epochs": 200, "compile": compile, "rng": 0}
    nn.fit(layer, X, X @ C.T + 1j, optimizer=optimizer(layer.parameters(), 0.1), **options)
    assert_allclose(layer.weight.data, C, atol=1e-3)
    assert_allclose(layer.bias.data, 1j, atol=1e-3)


def test_a_loss_keeps_no_large_array_alive():
    z = np.zeros((1000, 500))
    tracemalloc.start()
    nn.cross_entropy(z, np.zeros(1000, int))
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < z.nbytes / 4


def test_at_zero_elu_curves_as_it_does_below():
    assert ag.grad(ag.grad(nn.elu))(0.0) == 1

"""Each transform is linear, so NumPy's results on unit arrays give its exact gradient."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag

NORMS = [None, "backward", "ortho", "forward"]


def check(transform, shape, is_real):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape) + (0 if is_real else 1j * rng.normal(size=shape))
    expected = transform(x)
    assert_allclose(transform(ag.Tensor(x)).data, expected, atol=1e-14, rtol=0, strict=True)
    weights = rng.normal(size=expected.shape) + 1j * rng.normal(size=expected.shape)

    def loss(x):
        return np.sum(np.real(weights * transform(x)))

    units = np.eye(x.size).reshape(x.size, *shape)
    slopes = [loss(unit) + (0 if is_real else 1j * loss(1j * unit)) for unit in units]
    assert_allclose(ag.grad(loss)(x), np.reshape(slopes, shape), atol=1e-12, strict=True)


def kinds_of_input(name):
    return [True] if name.startswith("rfft") else [True, False]


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize("norm", NORMS)
def test_one_axis(name, norm):
    f = getattr(np.fft, name)
    lengths = [None, 1, 2, 3, 4, 7, 8]
    for n, axis, is_real in itertools.product(lengths, [0, -1], kinds_of_input(name)):
        check(lambda x, n=n, axis=axis: f(x, n, axis, norm), (3, 4), is_real)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize("suffix", ["2", "n"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"axes": None, "norm": "ortho"},
        {"axes": [1]},
        {"axes": np.array([2, 0]), "norm": "forward"},
        {"axes": (1, 1)},
        {"s": (5, 2), "axes": (-1, 0)},
        {"s": np.array([2, 5]), "axes": (1, 2)},
        {"s": (-1, -1), "axes": (0, 1)},
    ],
    ids=str,
)
def test_several_axes(name, suffix, settings):
    f = getattr(np.fft, name + suffix)
    for is_real in kinds_of_input(name):
        check(lambda x: f(x, **settings), (2, 3, 4), is_real)


def test_phases_are_numpys_on_the_negative_axis():
    x = np.array([-1.0, -2, -3, -2])
    for f in (np.fft.fft, np.fft.ifft, np.fft.rfft):
        assert_array_equal(np.angle(f(ag.Tensor(x))).data, np.angle(f(x)))


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (lambda x: np.fft.fft(x, 0), "number of FFT data points"),
        (lambda x: np.fft.fft(x, axis=2), "out of bounds"),
        (lambda x: np.fft.fft(x, norm="unit"), "norm"),
        (lambda x: np.fft.fft2(x, (2, 2, 2)), "one length for each axis"),
        (lambda x: np.fft.fft(x, out=np.zeros((2, 2), complex)), "out="),
        (lambda x: np.fft.rfft(1j * x), "rfft"),
    ],
)
def test_bad_arguments(f, words):
    with pytest.raises((TypeError, ValueError), match=words):
        f(ag.Tensor(np.eye(2), requires_grad=True))

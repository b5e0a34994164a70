"""The options of the solvers, the Fourier transforms and `cdist` mean what they do in SciPy."""

import inspect

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.spatial
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd.scipy import fft, linalg
from autograd.scipy.spatial.distance import cdist

_real, _imag = np.random.default_rng(0).normal(size=(2, 4, 4))
REAL, COMPLEX = (
    _real + 6 * np.eye(4),
    _real + 6 * np.eye(4) + 1j * (_imag - np.diag(np.diag(_imag))),
)
STRUCTURES = [None, "gen", "diagonal", "upper triangular", "lower triangular", "sym", "her", "pos"]
INV_TAKES_A_STRUCTURE = "assume_a" in inspect.signature(linalg.inv).parameters  # SciPy 1.17


def tracked(x):
    return ag.Tensor(x, requires_grad=True)


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("structure", [*STRUCTURES, "tridiagonal", "banded", "positive definite"])
def test_solve_reads_the_entries_that_scipy_reads(structure, lower):
    b = np.arange(4.0)
    for a, transposed in [(REAL, False), (REAL, True), (COMPLEX, False)]:
        options = {"lower": lower, "assume_a": structure}
        expected = scipy.linalg.solve(a, b, transposed=transposed, **options)
        found = linalg.solve(tracked(a), b, overwrite_a=True, transposed=transposed, **options)
        assert_allclose(found.data, expected, atol=1e-14)
        if INV_TAKES_A_STRUCTURE and not transposed and structure != "diagonal":
            assert_allclose(linalg.inv(tracked(a), **options).data @ b, expected, atol=1e-14)


@pytest.mark.parametrize(
    ("a", "options", "words"),
    [
        ([[1.0, 2], [2, 1]], {"assume_a": "pos"}, "positive definite"),
        ([[1.0, 2], [2, 4]], {}, "Singular"),
        ([[1.0, 0], [0, np.nan]], {}, "check_finite"),
        ([[1.0, 0], [0, 1]], {"assume_a": "sparse"}, "assume_a='sparse'"),
    ],
)
def test_solve_refuses_what_scipy_refuses(a, options, words):
    with pytest.raises(ValueError, match=words):
        linalg.solve(tracked(a), [1, 1], **options)


@pytest.mark.skipif(not INV_TAKES_A_STRUCTURE, reason="needs SciPy 1.17")
def test_the_inverse_of_a_diagonal_matrix():
    found = linalg.inv(tracked(np.diag([2.0, 4])), assume_a="diagonal")
    assert_array_equal(found.data, np.diag([0.5, 0.25]))
    with pytest.raises(ValueError, match="diagonal"):
        linalg.inv(tracked(REAL), assume_a="diagonal")


def test_a_determinant_of_singles_does_not_overflow():
    assert linalg.det(tracked(np.diag(np.float32([1e30, 1e30])))).item() == pytest.approx(1e60)


@pytest.mark.parametrize("lower", [False, True])
def test_cho_factor_fills_the_other_triangle_as_this_scipy_does(lower):
    expected = scipy.linalg.cho_factor(REAL, lower)[0]
    assert_allclose(linalg.cho_factor(tracked(REAL), lower)[0].data, expected)


def test_each_factor_of_a_stack_may_have_its_own_triangle():
    a, b = COMPLEX @ COMPLEX.conj().T, np.arange(4.0)
    flags = np.array([False, True])
    factors = np.stack([scipy.linalg.cho_factor(a, lower)[0] for lower in flags])
    assert_allclose(linalg.cho_solve((tracked(factors), flags), b).data @ a.T, [b, b], atol=1e-13)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32"])
@pytest.mark.parametrize("name", ["fft", "irfft", "rfft2", "irfftn"])
def test_a_transform_has_scipys_dtype(name, dtype):
    x = REAL.astype(dtype)
    found = getattr(fft, name)(ag.Tensor(x)).data
    assert_allclose(found, getattr(scipy.fft, name)(x), atol=1e-5, strict=True)


def test_a_transform_refuses_a_plan_and_a_repeated_axis():
    with pytest.raises(NotImplementedError, match="plan="):
        fft.fft(tracked(REAL), plan=object())
    with pytest.raises(ValueError, match="repeated axis"):
        fft.fftn(tracked(REAL), axes=(0, -2))


def test_a_distance_of_zero_has_a_gradient_of_zero():
    points = np.array([[0.0, 0], [0, 0], [3, 4]])
    for gradient in (
        ag.grad(lambda x: cdist(x, x).sum()),
        ag.grad(lambda x: 2 * cdist(x, points).sum()),
    ):
        assert_allclose(gradient(points), [[-1.2, -1.6], [-1.2, -1.6], [2.4, 3.2]])
    squared = ag.hessian(lambda x: cdist([x], points[:1], "sqeuclidean").sum())
    assert_array_equal(squared(np.zeros(2)), 2 * np.eye(2))


def test_points_far_from_the_origin_keep_their_distance():
    assert cdist(tracked([[1e9, 0]]), [[1e9 + 3, 4]]).item() == 5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "cosine"}, "'euclidean' and 'sqeuclidean'"),
        ({"out": np.zeros((4, 4))}, "no option but w="),
        ({"w": [1, 2]}, r"shapes are .*\(2,\)"),
        ({"w": [1, 2, 3, -1]}, "weights of 0 or more"),
    ],
)
def test_cdist_refuses(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        cdist(tracked(REAL), REAL, **options)


def test_cdist_has_every_metric_where_no_gradient_is_at_stake():
    expected = scipy.spatial.distance.cdist(REAL, REAL, "cosine")
    assert_array_equal(cdist(ag.Tensor(REAL), REAL, "cosine"), expected)

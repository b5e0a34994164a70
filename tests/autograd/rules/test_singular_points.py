"""At ties, low rank, zeros and infinities, a derivative is right or NaN: never another number."""

import numpy as np
import pytest
from numpy import linalg
from numpy.testing import assert_allclose

import autograd as ag

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
RNG = np.random.default_rng(11)
TURN = linalg.qr(RNG.normal(size=(4, 4)))[0]
WEIGHTS = RNG.normal(size=(4, 4))


def derivative(f, order):
    return f if order == 0 else derivative(ag.grad(f), order - 1)


def along(f, a, v, order):
    return derivative(lambda t: f(a + t * v), order)(0.0)


def weighed(y):
    return np.sum(y * WEIGHTS[: y.shape[0], : y.shape[1]])


def by_eigh(a, power):
    w, v = linalg.eigh(a)
    return (v * w**power) @ v.T


def by_svd(a, power):
    u, s, vt = linalg.svd(a, full_matrices=False)
    return (u * s**power) @ vt


def product(a):
    q, r = linalg.qr(a)
    return q @ r


def leibniz(a):
    return np.dot(a[0], np.cross(a[1], a[2]))


# Each smooth function is written twice: through a factorisation, and without one.
SYMMETRIC = [
    (lambda a: np.sum((linalg.eigvalsh(a) - 1) ** 2), lambda a: np.sum((a - np.eye(3)) ** 2)),
    (lambda a: np.sum(linalg.eigh(a)[0] ** 3), lambda a: np.trace(a @ a @ a)),
    (lambda a: np.sum(linalg.eigvals(a) ** 2).real, lambda a: np.trace(a @ a)),
    (lambda a: weighed(by_eigh(a, 2)), lambda a: weighed(a @ a)),
    (lambda a: weighed(by_eigh(a, 1)), weighed),  # the vectors of 0 are used, with a gradient of 0
]
GENERAL = [
    (lambda a: np.sum(linalg.svdvals(a) ** 2), lambda a: np.sum(a**2)),
    (lambda a: weighed(by_svd(a, 3)), lambda a: weighed(a @ a.T @ a)),
    (lambda a: weighed(by_svd(a, 1)), weighed),
    (lambda a: product(a)[-1, 2], lambda a: a[-1, 2]),
    (lambda a: weighed(product(a)), weighed),
    (lambda a: np.sum(linalg.qr(a, "r") ** 2), lambda a: np.sum(a**2)),
]
SPECTRA = [(0, 0, 0), (1, 1, 1), (2, 1, 1), (2, 0, 0), (2, 1, 0), (0, 1, 2)]


def assert_right_or_nan(factored, direct, a, v):
    for order in (1, 2, 3):
        found = along(factored, a, v, order)
        assert np.isnan(found) or np.isclose(found, along(direct, a, v, order), atol=1e-6), order
        if np.isnan(found) and order == 2:  # the third is slow, and is built on this NaN
            break


@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize(("factored", "direct"), SYMMETRIC)
def test_tied_eigenvalues(factored, direct, spectrum):
    v = (WEIGHTS + WEIGHTS.T)[:3, :3]
    for direction in (v, v - np.diag(np.diag(v))):
        assert_right_or_nan(factored, direct, np.diag(spectrum) * 1.0, direction)


@pytest.mark.parametrize("shape", [(3, 3), (4, 3), (3, 4)])
@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize(("factored", "direct"), GENERAL)
def test_low_rank_and_tied_singular_values(factored, direct, spectrum, shape):
    a = np.eye(shape[0], 3) * spectrum @ np.eye(3, shape[1])
    turn = linalg.qr(TURN[: shape[0], : shape[0]])[0]
    for point in (a, turn @ a):
        assert_right_or_nan(factored, direct, point, TURN[: shape[0], : shape[1]])


@pytest.mark.parametrize("spectrum", SPECTRA)
def test_the_determinant_has_every_derivative(spectrum):
    a, v = np.diag(spectrum) * 1.0, WEIGHTS[:3, :3]
    for order in (1, 2, 3, 4):
        assert along(linalg.det, a, v, order) == pytest.approx(
            along(leibniz, a, v, order), abs=1e-9
        )


def test_what_ignores_the_tie_keeps_its_derivatives():
    a = TURN * [1, 1, 2, 4] @ TURN.T
    assert ag.gradcheck(lambda a: linalg.eigvalsh(a)[-1], a, order=2)
    assert ag.gradcheck(lambda a: linalg.eigh(a)[0][-1], a, order=2)
    assert ag.gradcheck(lambda a: linalg.svdvals(a)[0], a, order=2)
    assert ag.gradcheck(lambda a: linalg.svd(a)[0][:, 0] ** 2, a)
    slope = ag.jvp(lambda a: np.sum(linalg.eigvalsh(a)), (a,), (WEIGHTS,))[1]
    assert slope == pytest.approx(np.trace(WEIGHTS))


def test_a_mask_of_the_data_is_replayed():
    def projector(a):
        w, v = linalg.eigh(a)
        kept = np.where(w > 1.5, v, 0)
        return weighed(kept @ kept.T)

    compiled = ag.compile(ag.grad(projector))
    for spectrum in [(0, 1, 2, 3), (0, 1, 2, 3), (1, 1, 2, 3), (0, 1, 2, 2), (0, 0, 0, 2)]:
        a = np.diag(spectrum) * 1.0
        assert np.isfinite(compiled(a)).all() == (spectrum.count(2) == 1)
        assert_allclose(compiled(a), ag.grad(projector)(a), atol=1e-12)


def test_a_null_vector_has_a_gradient():
    a = TURN[:, :3] * [2, 1, 0] @ linalg.qr(WEIGHTS[:3, :3])[0]
    assert ag.gradcheck(lambda a: linalg.svd(a, False)[2][-1] ** 2, a)


def test_the_independent_columns_of_qr_have_a_gradient():
    a = np.array([[1.0, 5, 2], [2, 1, 4], [3, -2, 6], [0, 1, 0]])
    assert ag.gradcheck(lambda a: linalg.qr(a)[0][:, :2], a, order=2)
    assert ag.gradcheck(lambda a: linalg.qr(a)[1][:2], a, order=2)
    assert ag.gradcheck(lambda a: linalg.qr(a)[1], a[:3], order=2)
    assert np.isnan(ag.grad(lambda a: weighed(linalg.qr(a)[0]))(a)).all()


@pytest.mark.parametrize("a", [np.zeros((3, 3)), np.diag([1.0, 0, 1]), np.ones((3, 3))])
def test_the_columns_after_a_dependent_one_have_no_gradient(a):
    assert np.isnan(ag.grad(lambda a: linalg.qr(a)[0][1, 2])(a)).any()
    assert np.isnan(ag.jvp(lambda a: linalg.qr(a)[0], (a,), (TURN[:3, :3],))[1][:, 2]).all()


def test_a_jordan_block_has_no_gradient():
    gradient = ag.grad(lambda a: np.sum(linalg.eigvals(a) ** 2).real)(np.array([[1, 0.01], [0, 1]]))
    assert np.isnan(gradient).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("order", [0.5, -1, 1.5, 3])
def test_a_norm_at_zero(order):
    gradient = ag.grad(lambda x: linalg.norm(x, order))
    assert_allclose(gradient(np.zeros(3)), 0)
    others = gradient(np.array([1.0, -4])) if order > 0 else [0, 0]
    assert_allclose(gradient(np.array([0, 1.0, -4])), [0, *others])


def test_kinks_are_flat_at_every_order():
    assert derivative(lambda x: np.hypot(x, 0), 2)(0.0) == 0
    assert_allclose(ag.grad(lambda a: linalg.norm(a, "nuc"))(np.zeros((2, 2))), 0)


def test_an_even_norm_is_smooth_at_a_zero_entry():
    assert derivative(lambda x: linalg.norm(np.stack([x, 1]), 4), 4)(0.0) == pytest.approx(6)


def test_mixed_derivatives_of_a_power_of_zero():
    for first, second in [(0, 1), (1, 0)]:
        mixed = ag.grad(ag.grad(np.power, first), second)
        assert mixed(0.0, 2.0) == 0
        assert not np.isfinite(mixed(0.0, 1.0))
        assert not np.isfinite(mixed(0.0, 0.0))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "total",
    [
        np.logaddexp.reduce,
        lambda x: np.logaddexp(np.logaddexp(x[0], x[1]), x[2]),
        lambda x: np.logaddexp2(np.logaddexp2(x[0], x[1]), x[2]),
    ],
)
def test_sums_of_exponentials_at_infinity(total):
    impossible = np.array([-np.inf, -np.inf, 2])
    assert_allclose(ag.grad(total)(impossible), [0, 0, 1])
    assert_allclose(ag.hessian(total)(impossible), 0)
    assert_allclose(ag.grad(total)(np.array([1, np.inf, 2])), [0, 1, 0])
    assert_allclose(ag.grad(total)(np.array([1e300, 0, 1e300])), [0.5, 0, 0.5])


def test_a_tie_that_is_no_jordan_block_has_a_gradient():
    gradient = ag.grad(lambda a: np.sum(linalg.eigvals(a) ** 2).real)
    assert_allclose(gradient(np.diag([2.0, 2, 5])), np.diag([4, 4, 10]))


@pytest.mark.parametrize("spectrum", [(3, 1, 0), (3, 0, 0)])
def test_singular_values_of_exactly_zero_do_not_harm_the_leading_vector(spectrum):
    assert ag.gradcheck(lambda a: weighed(linalg.svd(a)[0][:, :1]), np.diag(spectrum) * 1.0)


def test_the_free_phase_of_an_unused_vector_does_no_harm():
    a = np.array([[1, 0.5j, 0], [-0.5j, 2, 0], [0, 0, 7]])  # the last vector starts with 0
    assert ag.gradcheck(lambda a: np.sum(linalg.eigh(a)[1][:, 0].imag), a)

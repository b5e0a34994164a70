"""A vector whose own value is not tied has every derivative, whatever the other values do."""

import numpy as np
import pytest
from numpy import linalg
from numpy.testing import assert_allclose

import autograd as ag
from autograd.composites.statistics import squared_size


def random(rng, shape, dtype):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype is complex else 0)


def assert_three_derivatives(vector, a, dtype=float):
    """Along a line, each against differences of the one before. No sign or phase matters."""
    rng = np.random.default_rng(0)
    direction = random(rng, a.shape, dtype) / 4
    weights = random(rng, vector(a).shape * 2, dtype)

    def f(t):
        v = vector(a + t * direction)
        return np.real(np.conj(v) @ weights @ v)

    for _ in range(3):
        expected = (f(1e-5) - f(-1e-5)) / 2e-5
        f = ag.grad(f)
        assert_allclose(f(0.0), expected, rtol=1e-5, atol=1e-7, equal_nan=False)


def with_values(values, shape, dtype):
    rng = np.random.default_rng(1)
    u, v = (linalg.qr(random(rng, (n, len(values)), dtype))[0] for n in shape)
    return u, v, (u * values) @ v.conj().T


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("triangle", "LU")
@pytest.mark.parametrize("values", [(-1, 2, 2, 2), (0, 1, 1, 3)])
def test_an_eigenvector_of_a_hermitian_matrix(values, triangle, dtype):
    u = with_values(values, (4, 4), dtype)[0]
    a = (u * values) @ u.conj().T
    assert_three_derivatives(lambda a: linalg.eigh(a, triangle)[1][:, 0], a, dtype)


def top(a):
    values, vectors = linalg.eig(a)
    i = np.argmax(np.real(values))
    return vectors[:, i] * values[i]


MARKOV = np.full((4, 4), 0.1) + 0.6 * np.eye(4)
JORDAN = np.array([[1.0, 1, 0, 2], [0, 1, 1, -1], [0, 0, 1, 0.5], [0, 0, 0, 3]])
SKEW = np.eye(4) + np.random.default_rng(2).normal(size=(4, 4)) / 3


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("skew", [np.eye(4), SKEW], ids=["plain", "skew"])
@pytest.mark.parametrize("a", [MARKOV, JORDAN, JORDAN.T], ids=["tied", "upper", "lower"])
def test_an_eigenvector_of_any_matrix(a, skew, dtype):
    assert_three_derivatives(top, (skew @ a @ linalg.inv(skew)).astype(dtype), dtype)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("shape", [(3, 3), (5, 3), (3, 5)])
@pytest.mark.parametrize("values", [(3, 1, 1), (2, 0, 0), (2, 1, 0)])
def test_a_pair_of_singular_vectors(values, shape, dtype):
    def first_pair(a):
        u, _, vh = linalg.svd(a, full_matrices=False)
        return np.concatenate([u[:, 0], np.conj(vh[0])])

    assert_three_derivatives(first_pair, with_values(values, shape, dtype)[2], dtype)


@pytest.mark.parametrize("rows", [3, 5])
def test_a_null_vector(rows):
    a = with_values((1, 1, 0), (rows, 3), float)[2]
    assert_three_derivatives(lambda a: linalg.svd(a, full_matrices=False)[2][-1], a)


def test_the_ground_state_of_three_spins():
    def on(matrix, i):
        return np.kron(np.kron(np.eye(2**i), matrix), np.eye(2 ** (2 - i)))

    z = [on(np.diag([1.0, -1]), i) for i in range(3)]
    coupling = sum(z[i] @ z[i - 1] for i in range(3))
    field = sum(on(1 - np.eye(2), i) for i in range(3))

    def magnetisation(h):
        v = linalg.eigh(-coupling - h * field)[1][:, 0]
        return v @ field @ v

    # The energy is -1 - h - 2 sqrt(1 - h + h²), and the magnetisation is minus its slope.
    expected = -2.25 * (2 * 1.3 - 1) / (1 - 1.3 + 1.3**2) ** 2.5
    assert_allclose(ag.grad(ag.grad(magnetisation))(1.3), expected)


@pytest.mark.parametrize(
    "vector",
    [lambda a: linalg.eigh(a)[1][:, -1], lambda a: linalg.svd(a[:, :3], False)[0][:, 0], top],
)
def test_the_hessian_when_compiled_and_mapped(vector):
    hessian = ag.hessian(lambda a: np.sum(squared_size(vector(a)) * np.arange(4)))
    stack = np.stack([MARKOV, 2 * MARKOV, np.diag([3.0, 1, 1, 1])])
    expected = np.stack([hessian(a) for a in stack])
    assert np.isfinite(expected).all()
    assert_allclose(ag.vmap(hessian)(stack), expected, atol=1e-10)
    compiled = ag.compile(hessian)
    assert_allclose([compiled(a) for a in stack], expected, atol=1e-10)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
@pytest.mark.parametrize("factor", [linalg.eigh, linalg.eig, lambda a: linalg.svd(a)[::2]])
def test_the_scale_of_the_matrix_does_not_matter(factor, scale):
    gradient = ag.grad(lambda a: np.sum(abs(factor(a)[1]) ** 4))
    assert_allclose(gradient(scale * SKEW) * scale, gradient(SKEW), atol=1e-10)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("shape", [(4, 4), (6, 4), (4, 6)])
def test_tiny_singular_values_cost_no_digits(shape, dtype):
    a = with_values((1, 0.5, 1e-10, 1e-12), shape, dtype)[2]
    weights = random(np.random.default_rng(3), shape, float)

    def rebuilt(a):
        u, s, vh = linalg.svd(a, full_matrices=False)
        return np.sum(weights * np.real((u * s) @ vh))

    assert_allclose(ag.grad(rebuilt)(a), weights, atol=1e-13)

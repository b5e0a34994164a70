"""A smooth function that is written with a kink gets its Hessian there, or a refusal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag

A = np.array([[1.0, 2.0], [3.0, 4.0]])
ZERO, V = np.zeros(2), np.array([1.0, -2.0])
SMOOTH = """
np.sum(abs(x) ** 2); np.sum(np.fabs(x) * abs(x)); abs(x[0] + 1j * x[1]) ** 2; abs(x[0] - x[1]) ** 2
np.hypot(x[0], x[1]) ** 2; np.copysign(x[0], 1) ** 2; np.sum(abs(np.fft.fft(x)) ** 2)
norm(A @ x) ** 2; np.cos(norm(x)); norm(1j * x) ** 2; norm(A * x, "fro") ** 2; norm(x[:1], 3) ** 2
np.sum(norm(A * x, axis=0) ** 2); np.std(x + 1) ** 2; np.nanstd(x) ** 2; np.exp(-norm(x) ** 2)
np.sum(np.where(abs(x) < 1, abs(x) ** 2 / 2, abs(x) - 0.5))
np.sum(np.maximum(x, 0) + np.log1p(np.exp(-abs(x))) - x / 2)
"""
SMOOTH = SMOOTH.strip().replace("\n", "; ").split("; ")
SECOND_DERIVATIVES = {
    "hessian": lambda f, x: ag.hessian(f)(x),
    "hvp": lambda f, x: ag.hvp(f)(x, V),
    "forward over reverse": lambda f, x: ag.jvp(ag.grad(f), (x,), (V,)),
    "reverse over forward": lambda f, x: ag.grad(lambda x: ag.jvp(f, (x,), (V,))[1])(x),
    "mapped": lambda f, x: ag.vmap(ag.hessian(f))(np.stack([V, x])),
    "compiled": lambda f, x: [*map(ag.compile(ag.hessian(f)), (V, 2 * V, 3 * V, x))],
}


def function(source):
    return lambda x: eval(source, {"np": np, "norm": np.linalg.norm, "A": A, "x": x})


@pytest.mark.parametrize("way", SECOND_DERIVATIVES)
@pytest.mark.parametrize("source", SMOOTH)
def test_the_curvature_at_a_kink_is_refused(source, way):
    with pytest.raises(ValueError, match=r"kink.*np.sum\(r\*\*2\)"):
        SECOND_DERIVATIVES[way](function(source), ZERO)


@pytest.mark.parametrize("source", SMOOTH)
def test_first_derivatives_keep_their_convention(source):
    f = function(source)
    assert_array_equal(ag.grad(f)(ZERO), ZERO)
    assert_array_equal(ag.vmap(ag.grad(f))(ZERO[None]), [ZERO])
    weight = ag.Tensor(2.0, requires_grad=True)  # so the rules are recorded
    assert ag.jvp(lambda x: weight * f(x), (ZERO,), (V,))[1].item() == 0


@pytest.mark.parametrize(
    ("source", "hessian"),
    [
        ("np.sum((A @ x) ** 2)", 2 * A.T @ A),
        ("((x[0] + 1j * x[1]) * (x[0] + 1j * x[1]).conj()).real", 2 * np.eye(2)),
        ("np.sum(np.logaddexp(x, 0))", np.eye(2) / 4),
        ("np.var(x)", np.eye(2) - 0.5),
    ],
)
def test_the_remedy_works(source, hessian):
    assert_allclose(ag.hessian(function(source))(ZERO), hessian)


def test_a_true_kink_keeps_the_convention():
    assert_array_equal(ag.hessian(function("np.sum(abs(x) + x**2) + norm(x)"))(ZERO), 2 * np.eye(2))


@pytest.mark.parametrize("way", [lambda f: f, ag.compile])
@pytest.mark.parametrize("distance", [abs, lambda d: np.linalg.norm(d[..., None], axis=-1)])
def test_a_kink_that_never_moves_is_no_matter(distance, way):
    def energy(distance):
        return lambda x: np.sum(np.exp(-(distance(x[:, None] - x) ** 2)))

    hessian = way(ag.hessian(energy(distance)))
    for x in (V, 2 * V, V / 2):
        assert_allclose(hessian(x), ag.hessian(energy(lambda d: d))(x))


def test_one_entry_of_0_is_no_kink_of_a_higher_norm():
    assert ag.gradcheck(function("norm(x, 5)"), np.array([0.0, 2.0]), order=2)

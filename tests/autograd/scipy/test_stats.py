"""The options of frozen distributions, singular covariances, and large counts."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.stats
from helpers import leaf
from numpy.testing import assert_allclose

import autograd as ag
from autograd.scipy import stats

MEAN, COV = np.array([0.5, -1.0]), np.array([[2.0, 0.3], [0.3, 1]])
POINTS = np.array([[0.5, 1.0], [2, 0]])
OPTIONS = [{"allow_singular": True}, {"seed": 3}, {"maxpts": 99, "abseps": 0.1, "releps": 0.1}]
CALLS = [lambda d: d.entropy(), lambda d: d.logpdf(POINTS), lambda d: d.pdf(x=POINTS[0])]


@pytest.mark.parametrize(("options", "call"), list(itertools.product(OPTIONS, CALLS)))
def test_a_frozen_normal_takes_its_options(options, call):
    def f(mean, cov):
        return call(stats.multivariate_normal(mean, cov, **options))

    assert_allclose(f(leaf(MEAN), leaf(COV)).data, f(MEAN, COV))
    assert ag.gradcheck(f, MEAN, np.eye(2), order=2)


def test_a_frozen_distribution_refuses_an_unknown_option():
    with pytest.raises(TypeError, match="singular"):
        stats.multivariate_normal(leaf(MEAN), singular=True)
    with pytest.raises(TypeError, match="scale"):
        stats.poisson(leaf(1.0), scale=2)


def test_a_frozen_dirichlet_takes_a_seed():
    found = stats.dirichlet(leaf([1.0, 2]), seed=0).pdf([0.25, 0.75])
    assert_allclose(found.item(), 1.5)


def test_a_frozen_distribution_follows_what_scipys_follows():
    cov = COV.copy()
    normal, gamma = stats.multivariate_normal(MEAN, cov), stats.gamma(2, loc=-1)
    cov *= 9
    normal.mean, gamma.kwds["loc"] = -MEAN, -3
    for frozen in (normal, gamma):
        assert_allclose(frozen.logpdf(leaf(POINTS)).data, frozen.logpdf(POINTS))
    with pytest.raises(AttributeError, match="Freeze a new one"):
        stats.multivariate_normal(ag.Tensor(MEAN)).mean = -MEAN


Covariance = scipy.stats.Covariance
OBJECTS = [
    Covariance.from_diagonal([0.0, 2.0]),
    Covariance.from_diagonal([1e-14, 2.0]),
    Covariance.from_eigendecomposition(([0.0, 2.0], np.eye(2))),
    Covariance.from_cholesky(np.linalg.cholesky(COV)),
    Covariance.from_precision(COV),
]


@pytest.mark.parametrize("cov", OBJECTS)
def test_a_covariance_object(cov):
    def f(x, mean):
        return stats.multivariate_normal.logpdf(x, mean, cov)

    for mean in (MEAN, np.array(0.5)):
        assert_allclose(f(leaf(POINTS), leaf(mean)).data, f(POINTS, mean))
    slope = -np.linalg.pinv(cov.covariance) @ (POINTS[0] - MEAN)
    compiled = ag.compile(ag.grad(f))
    for gradient in (ag.grad(f), compiled, compiled, compiled):
        assert_allclose(gradient(POINTS[0], MEAN), slope)
    assert_allclose(ag.vmap(lambda x: f(x, MEAN))(POINTS), f(POINTS, MEAN))
    assert stats.multivariate_normal(leaf(MEAN), cov).entropy() == pytest.approx(
        scipy.stats.multivariate_normal(MEAN, cov).entropy()
    )


@pytest.mark.parametrize("small", [0, 1e-12])
def test_the_entropy_of_a_singular_normal(small):
    cov = np.diag([2.0, small, 3])
    found = stats.multivariate_normal.entropy(cov=leaf(cov))
    assert_allclose(found.item(), scipy.stats.multivariate_normal.entropy(cov=cov))


def test_the_entropy_of_a_covariance_that_keeps_its_rank():
    def entropy(basis):
        return stats.multivariate_normal.entropy(cov=basis @ basis.T)

    assert ag.gradcheck(entropy, np.linalg.qr(np.vander([1.0, 2, 4], 2))[0], order=2)


@pytest.mark.parametrize("n", [1e6, 1e12, 1e15])
def test_a_binomial_pmf_at_a_large_count(n):
    def pmf(p):
        return stats.binom.pmf(n / 2, n, p)

    peak = pmf(leaf(0.5)).item()
    assert peak == pmf(0.5) == pytest.approx((np.pi * n / 2) ** -0.5, 0.03)
    assert_allclose(ag.grad(ag.grad(pmf))(0.5), -4 * n * peak, 1e-6)
    assert_allclose(ag.grad(lambda p: stats.binom.pmf(1, n, p))(0.0), n, 1e-9)


@pytest.mark.parametrize("n", [1e6, 1e12, 1e15])
@pytest.mark.parametrize(
    "call",
    [
        "binom.pmf(n / 4 + 10, n, x / 4)",
        "binom.logpmf(n / 4, n, x / 4)",
        "binom.pmf(3, n, x / n)",
        "poisson.pmf(n + 10, n * x)",
        "poisson.logpmf(n, n * x)",
        "poisson.cdf(n, n * x)",
        "beta.pdf(x / 4, n, 3 * n)",
        "beta.logpdf(x / 4, n, 3 * n)",
        "gamma.pdf(n * x, n)",
        "chi2.pdf(n * x, n)",
        "t.pdf(x, n)",
    ],
)
def test_scipys_value_at_a_large_count(call, n):
    ours, theirs = (eval(f"stats.{call}", {"stats": stats, "n": n, "x": x}) for x in (leaf(1.0), 1))
    assert_allclose(ours.item(), theirs, 1e-7)


def test_the_array_api_switch_does_not_hide_the_ufuncs():
    code = "import autograd as ag; from autograd.scipy import stats, special\n"
    code += "assert ag.gradcheck(lambda x: stats.norm.cdf(x) + special.polygamma(1, x), 0.5)"
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"SCIPY_ARRAY_API": "1"}, check=True
    )

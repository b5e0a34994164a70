"""SciPy beyond the call table: tails, the edges of supports, refusals, and plain data."""

import itertools
import math
import pickle
import re
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.linalg
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from scipy_calls import ROWS

import autograd as ag
import autograd.scipy
from autograd.ndarray.refusals import numpy_name
from autograd.ops.table import NUMPY
from autograd.scipy import linalg, special, stats


def nth(f, n):
    return f if n == 0 else nth(ag.grad(f), n - 1)


def tracked(x):
    return ag.Tensor(np.array(x, float), requires_grad=True)


def test_every_rule_has_a_row():
    names = re.findall(r"special\.(\w+)", " ".join(ROWS))
    used = {getattr(special, name).__name__ for name in names}
    ruled = {f.__name__.strip("_") for f in NUMPY if numpy_name(f).startswith("scipy.")}
    assert len(ruled) > 35
    assert ruled <= used


@pytest.mark.parametrize("wrap", ["", "ag.compile"])
def test_the_rules_load_on_first_use(wrap):
    code = (
        "import sys, autograd as ag; assert 'scipy' not in sys.modules; import scipy.special as s;"
        f"f = {wrap}(ag.grad(s.expit)); assert [f(0.0) for _ in range(4)] == [0.25] * 4"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_other_names_are_scipys_own():
    assert special.gammaln is scipy.special.gammaln
    assert special.zeta is scipy.special.zeta
    assert stats.gumbel_r is scipy.stats.gumbel_r
    assert linalg.lu is scipy.linalg.lu
    assert autograd.scipy.constants is scipy.constants
    assert stats.norm.ppf(0.3) == scipy.stats.norm.ppf(0.3)
    assert stats.gamma(2, scale=3).mean() == 6
    with pytest.raises(AttributeError):
        special.no_such_function  # noqa: B018


def test_plain_data_goes_to_scipy():
    assert special.logsumexp([1j, 2]) == scipy.special.logsumexp([1j, 2])
    ours, theirs = (s.multivariate_normal([0, 1], seed=3) for s in (stats, scipy.stats))
    assert_array_equal([ours.rvs(), ours.rvs()], [theirs.rvs(), theirs.rvs()])
    assert_allclose(ag.grad(ours.logpdf)(np.zeros(2)), [0, 1])


def test_a_distribution_can_be_pickled():
    prior = pickle.loads(pickle.dumps(stats.norm(1, scale=2)))
    assert ag.grad(prior.logpdf)(3.0) == -0.5
    assert pickle.loads(pickle.dumps(special.logsumexp)) is special.logsumexp


def with_zero(f):
    return lambda x: f(np.stack([x, 0 * x]))


SMALL = math.exp(-50)


# The expected values are the leading terms of each function's series.
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("f", "x", "slopes"),
    [
        (special.log_ndtr, -1e8, [1e8, -1, 2e-24]),
        (special.expit, 50, [SMALL, -SMALL, SMALL]),
        (special.log_expit, 50, [SMALL, -SMALL, SMALL]),
        (special.i0e, 1e8, np.array([-0.5e-12, 0.75e-20]) / math.sqrt(2 * math.pi)),
        (special.i1e, -1e8, np.array([-0.5e-12, -0.75e-20]) / math.sqrt(2 * math.pi)),
        (lambda a: special.betaln(a, 1), 1e12, [-1e-12, 1e-24]),
        (lambda a: special.beta(1, a), 101, [-(101.0**-2), 2 * 101.0**-3]),
        (special.rgamma, 0, [1, 2 * np.euler_gamma]),
        (special.rgamma, -3, [-6]),
        (special.j1, 0, [0.5, 0, -0.375]),
        (special.i1e, 0, [0.5]),
        (lambda x: special.jv(np.uint8(0), x), 0, [0, -0.5]),
        (lambda x: special.gammainc(2, x), np.inf, [0, 0]),
        (lambda x: special.gammainc(10_000, x), 10_000, [scipy.stats.gamma.pdf(1e4, 1e4)]),
        (lambda y: special.xlogy(0, y), 0, [0, 0]),
        (lambda mu: stats.poisson.pmf(1, mu), 0, [1, -2]),
        (lambda mu: stats.poisson.pmf(2, mu), 0, [0, 1]),
        (lambda p: stats.binom.pmf(1, 3, p), 0, [3, -12, 18]),
        (lambda p: stats.binom.pmf(1, 3, p), 1, [0, 6, 18]),
        (lambda p: stats.binom.pmf(2000, 4000, p), 0, [0, 0]),
        (lambda p: stats.binom.logpmf(0, 3, p), 0, [-3, -3]),
        (lambda p: stats.binom.logpmf(3, 3, p), 1, [3, -3]),
        (lambda p: stats.bernoulli.pmf(0, p), 1, [-1, 0]),
        (stats.cauchy.logpdf, 1e15, [-2e-15, 2e-30]),
        (stats.cauchy.logpdf, 0, [0, -2]),
        (stats.laplace.logpdf, -1e4, [1, 0]),
        (with_zero(special.logsumexp), -50, [SMALL, SMALL]),
        (with_zero(lambda x: special.softmax(x)[0]), 50, [SMALL]),
        (with_zero(lambda x: special.log_softmax(x)[0]), 50, [SMALL]),
    ],
)
def test_tails_and_special_points(f, x, slopes, dtype):
    found = [nth(f, n + 1)(dtype(x)) for n in range(len(slopes))]
    assert_allclose(found, slopes, rtol=1e-6)


@pytest.mark.parametrize(
    ("f", "seam"),
    [
        (special.log_ndtr, -10),
        (special.rgamma, 0.5),
        (special.i0e, 100),
        (lambda x: special.ive(4, x), -180),
        (lambda a: special.betaln(a, 2.5), 100),
    ],
)
def test_two_formulas_agree_where_they_meet(f, seam):
    for n in (1, 2):
        assert_allclose(nth(f, n)(seam - 1e-12), nth(f, n)(seam + 1e-12), rtol=1e-9)


@pytest.mark.parametrize("z", [0.5 + 1j, 3 - 2j, -7.3 + 0.1j, -2 - 300j, -2 + 300j, 1e6j, 2 + 0j])
def test_digamma_has_its_slope_all_over_the_complex_plane(z):
    # Cauchy's formula, on a circle that holds no pole
    circle = (0.1 + 0.1 * abs(z.imag)) * np.exp(2j * np.pi * np.arange(64) / 64)
    slope = np.mean(special.digamma(z + circle) / circle)
    assert_allclose(ag.grad(lambda z: np.real(special.digamma(z)))(z), np.conj(slope), rtol=1e-12)


def test_the_guard_of_xlogy_keeps_the_mixed_derivative():
    assert ag.grad(ag.grad(special.xlogy, 1), 0)(0.0, 4.0) == 0.25


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (lambda a: special.gammainc(a, 1.0), r"gammainc\(a, x\) in a"),
        (lambda a: special.gammaincc(a, 1.0), r"gammaincc\(a, x\) in a"),
        (lambda b: special.betainc(1.0, b, 0.5), "betainc.* in b"),
        (lambda v: special.jv(v, 1.0), "order"),
        (lambda n: special.polygamma(n, 1.0), "polygamma.* in n"),
        (lambda df: stats.t.cdf(1.0, df), "t.cdf.* in df"),
        (lambda df: stats.chi2.cdf(1.0, df), "chi2"),
        (lambda k: stats.poisson.pmf(k, 1.0), "poisson.* in k"),
        (lambda n: stats.binom.pmf(1, n, 0.5), "binom.* in k, n"),
        (lambda k: stats.bernoulli.logpmf(k - 1, 0.5), "bernoulli in k"),
    ],
)
def test_a_missing_derivative_is_refused_only_when_it_is_needed(f, words):
    assert f(tracked(2)).item() == pytest.approx(f(2.0))
    assert ag.grad(lambda x: x * f(ag.Tensor(2.0)))(1.0) == pytest.approx(f(2.0))
    with pytest.raises(TypeError, match=words):
        ag.grad(f)(2.0)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("special.logsumexp(v)", "Use autograd.scipy.special.logsumexp"),
        ("special.polygamma(1, v)", "Use autograd.scipy.special.polygamma"),
        ("special.lambertw(v)", "ag.primitive"),
        ("special.erfcx(v)", "ag.primitive"),
        ("stats.norm.logpdf(0, [v[0], v[1]])", "Use autograd.scipy.stats.norm.logpdf"),
        ("stats.multivariate_normal(v)", "Use autograd.scipy.stats.multivariate_normal"),
        ("stats.cauchy.cdf(v)", "ag.primitive"),
        ("stats.entropy(v)", "ag.primitive"),
        ("linalg.cholesky(np.diag(v))", "Use autograd.scipy.linalg.cholesky"),
        ("linalg.det(np.diag(v))", "Use autograd.scipy.linalg.det"),
        ("linalg.pinv(np.diag(v))", "Use np.linalg.pinv"),
        ("fft.rfft(v)", "Use autograd.scipy.fft.rfft"),
        ("fft.hfft(v)", "ag.primitive"),
        ("spatial.distance.cdist([v], [v])", "Use autograd.scipy.spatial.distance.cdist"),
        ("stats.binom.logpmf(1, 2, v)", "Use autograd.scipy.stats.binom.logpmf"),
    ],
)
def test_a_scipy_function_that_cannot_take_a_tensor_is_named(call, words):
    with pytest.raises(TypeError, match=f"^scipy.{call.split('(')[0]} .*{words}"):
        eval(f"scipy.{call}", {"scipy": scipy, "np": np, "v": 2 * tracked([1, 2])})


def test_the_error_names_the_innermost_call_that_the_user_made():
    with pytest.raises(TypeError, match=r"^scipy.stats.gamma.pdf .*Use autograd"):
        scipy.stats.gamma(tracked(2)).pdf(1)
    with pytest.raises(TypeError, match=r"^scipy.special.logsumexp "):
        scipy.optimize.root(ag.grad(scipy.special.logsumexp), [1.0])
    with pytest.raises(TypeError, match=r"^(?!scipy).*np.exp\(t\) for math.exp"):
        scipy.optimize.root(ag.grad(lambda x: math.exp(x[0])), [1.0])


@pytest.mark.parametrize("draw", ["plot", "scatter", "bar"])
def test_matplotlib_points_to_the_values(draw):
    leaf = tracked([1, 2])
    for y in (leaf, 2 * leaf):
        with pytest.raises(TypeError, match=r"^Matplotlib.*y\.data.*nn\.predict"):
            getattr(plt, draw)([0, 1], y)
    plt.close()


FAMILIES = "norm t gamma chi2 beta expon laplace cauchy halfcauchy lognorm poisson binom bernoulli"
METHODS = [(name, method) for name in FAMILIES.split() for method in getattr(stats, name)._methods]
POINTS = np.array([-np.inf, -40, -1, 0, 0.25, 1, 2, 2.5, 40, np.inf, np.nan])


@pytest.mark.parametrize(("name", "method"), METHODS)
def test_scipys_values_at_edges_and_for_invalid_parameters(name, method):
    ours, theirs = getattr(stats, name), getattr(scipy.stats, name)
    shapes = [-1, 0, 0.5, 1, 2, 3, np.nan] + [np.inf] * (name == "t")
    scales = [] if hasattr(theirs, "pmf") else [[1, 2, 0, -1]]
    rows = itertools.product(POINTS, *[shapes] * theirs.numargs, [0, 1], *scales)
    columns = np.array(list(rows)).T
    with np.errstate(all="ignore"):
        found = getattr(ours, method)(*map(ag.Tensor, columns))
        assert_allclose(found.data, getattr(theirs, method)(*columns), rtol=1e-11, atol=1e-300)


@pytest.mark.parametrize(
    ("density", "outside"),
    [
        (lambda x, p: stats.gamma.logpdf(x, p, scale=p), [-1, 0]),
        (lambda x, p: stats.chi2.logpdf(x, 2 * p), [-1, 0]),
        (lambda x, p: stats.beta.logpdf(x, p, p), [-1, 0, 1, 2]),
        (lambda x, p: stats.poisson.logpmf(2 * x, p), [-1, 0.2]),
        (lambda x, p: stats.binom.logpmf(2 * x, 3, p / 4), [-1, 0.2, 2]),
        (lambda x, p: stats.lognorm.logpdf(x, p, scale=p), [-1, 0, np.inf]),
        (lambda x, p: stats.halfcauchy.logpdf(x, scale=p), [-1, np.inf]),
        (lambda x, p: stats.expon.logpdf(x, scale=p), [-1, np.inf]),
    ],
)
def test_points_outside_the_support_add_nothing_to_a_gradient(density, outside):
    def mixture(p, x):
        return np.sum(np.logaddexp(density(np.array(x), p), -1.0))

    for n in (1, 2):
        assert_allclose(nth(mixture, n)(2.5, [0.5, *outside]), nth(mixture, n)(2.5, [0.5]))


@pytest.mark.parametrize(
    "f",
    [
        lambda y, p: special.gammaln(y * p[0]),
        lambda y, p: special.logsumexp(y[:, None] * p, 1),
        lambda y, p: special.logsumexp(y[:, None] * p, 1, b=p),
        lambda y, p: special.log_softmax(y[:, None] * p, 1)[:, 0],
        lambda y, p: stats.t.logpdf(y, p[1], *p),
        lambda y, p: stats.gamma.cdf(y, 2, *p),
    ],
)
def test_missing_data_that_nansum_drops_does_no_harm(f):
    def curvature(y):
        return ag.hessian(lambda p: np.nansum(f(np.array(y), p)))(np.array([0.1, 1.7]))

    assert_allclose(curvature([0.3, np.nan, 0.6]), curvature([0.3, 0.6]), equal_nan=False)


@pytest.mark.parametrize(
    "f",
    [special.logsumexp, special.softmax, stats.norm.cdf, stats.multivariate_normal([0, 1]).pdf],
)
def test_a_list_of_tensors_is_an_array(f):
    x = np.array([0.3, 0.6])
    assert_array_equal(ag.jacobian(lambda x: f(list(x)))(x), ag.jacobian(f)(x))


def test_a_picture_shows_each_call_as_one_box():
    source = ag.draw(special.logsumexp(stats.norm(1).logpdf(tracked([1, 2])))).source
    assert re.findall(r"v\d+ = ([\w.]+)", source) == ["norm.logpdf", "logsumexp"]


def test_a_distribution_refuses_complex_numbers():
    with pytest.raises(TypeError, match="only at real arguments"):
        stats.norm.pdf(1j * tracked(1))


def test_an_invalid_parameter_has_no_plausible_gradient():
    assert np.isnan(ag.grad(lambda scale: stats.norm.logpdf(1.0, 0, scale))(-1.0))
    assert np.isnan(ag.grad(lambda a: stats.gamma.logpdf(1.0, a))(-0.5))
    assert np.isnan(ag.grad(lambda mu: stats.poisson.logpmf(1, mu))(-0.5))
    assert np.isnan(ag.grad(lambda s: stats.lognorm.logpdf(2.0, s))(-0.5))
    assert np.isnan(ag.grad(lambda p: stats.binom.logpmf(1, 2, p))(1.5))
    assert np.isnan(ag.grad(lambda p: stats.binom.pmf(1, 2.5, p))(0.5))


@pytest.mark.parametrize("return_sign", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_logsumexp_has_scipys_values_at_infinities(weighted, return_sign):
    a = np.array(list(itertools.product([-np.inf, -40, 0, 600, np.inf, np.nan], repeat=2)))
    for b in ([1, 2], [1, 0], [0, 0], [2, -1]) if weighted else [None]:
        usable = a if b is None or 0 not in b else a[np.all(a < np.inf, 1)]
        if return_sign and np.isnan(scipy.special.logsumexp(np.inf, return_sign=True)[1]):
            usable = usable[np.all(usable != np.inf, 1)]  # SciPy 1.16.0 gives infinity no sign
        with np.errstate(all="ignore"):
            found = special.logsumexp(ag.Tensor(usable), 1, b, return_sign=return_sign)
        expected = scipy.special.logsumexp(usable, 1, b, return_sign=return_sign)
        assert_allclose(np.array(found), np.array(expected), rtol=1e-14, atol=1e-16)


def test_logsumexp_at_its_edges():
    assert special.logsumexp(tracked([0, -40])).item() == pytest.approx(math.exp(-40), abs=0)
    assert special.logsumexp(tracked([])).item() == -np.inf
    assert special.logsumexp(tracked([1, 2000]), b=[1, 0]).item() == 1
    assert_allclose(
        ag.grad(lambda b: special.logsumexp([0, 1], b=b))(np.array([1.0, 0])), [1, np.e]
    )
    paths = np.array([[-np.inf, -np.inf], [0, -np.inf]])  # the first row is impossible
    nested = ag.grad(lambda a: special.logsumexp(special.logsumexp(a, 1)))
    assert_array_equal(nested(paths), [[0, 0], [1, 0]])


@pytest.mark.parametrize("a", ["int8", "int64", "float32", "complex64"])
def test_logsumexp_has_scipys_dtype_with_any_weights(a):
    a = np.array([1, 2, 3], a)
    arrays = [np.array([1, 0, 1], kind) for kind in ("bool", "int8", "int64", "float32", "float64")]
    for b in [*arrays, 2, 0.5]:
        expected = scipy.special.logsumexp(a, b=b)
        assert_allclose(special.logsumexp(ag.Tensor(a), b=b).data, expected, 1e-6, strict=True)


@pytest.mark.parametrize("dtype", [float, complex])
def test_logsumexp_of_nothing_is_minus_infinity(dtype):
    nothing = ag.Tensor(np.zeros((2, 0), dtype), requires_grad=True)
    assert special.logsumexp(nothing, 1).tolist() == [-np.inf, -np.inf]


@pytest.mark.parametrize("point", [(1.5, -1.5), (0.25, -3.25), (-0.5, -0.5)])
def test_beta_passes_smoothly_through_zero(point):
    assert special.beta(*point) == 0
    assert ag.gradcheck(special.beta, *point, order=2)


def test_a_singular_covariance():
    basis = np.array([[1.0, 0], [1, 1], [0, 2]])
    x = np.array([basis @ [0.3, -0.2], [1, 0, 0]])
    expected = scipy.stats.multivariate_normal.logpdf(x, cov=basis @ basis.T, allow_singular=True)
    found = stats.multivariate_normal.logpdf(tracked(x), cov=basis @ basis.T, allow_singular=True)
    assert_allclose(found.data, expected)
    assert expected[1] == -np.inf

    def within_range(basis):
        return stats.multivariate_normal.logpdf(basis @ [0.3, -0.2], None, basis @ basis.T, True)

    assert_allclose(ag.grad(within_range)(basis), -np.linalg.pinv(basis).T)


@pytest.mark.parametrize(
    ("f", "good", "bad"),
    [
        (lambda x: stats.dirichlet.logpdf(x, [1, 2]), [0.5, 0.5], [0.5, 0.6]),
        (lambda x: stats.dirichlet.logpdf(x, [1, 2]), [0.5, 0.5], [1.5, -0.5]),
        (lambda x: stats.dirichlet.logpdf(x, [0.5, 2]), [0.5, 0.5], [0, 1]),
        (lambda alpha: stats.dirichlet.logpdf([0.5, 0.5], alpha), [1, 2], [1, -2]),
        (lambda a: special.multigammaln(a, 3), 2, 1),
        (lambda a: linalg.cholesky(a).sum(), [[1]], [[np.inf]]),
        (lambda b: linalg.solve_triangular([[1]], b).sum(), [1], [np.nan]),
        (lambda cov: stats.multivariate_normal.logpdf([0, 0], [0, 0], cov), [1, 1], [1, -1]),
    ],
)
def test_what_scipy_refuses_is_refused_also_in_a_replay(f, good, bad):
    good, bad = np.array(good, float), np.array(bad, float)
    compiled = ag.compile(ag.grad(f))
    for _ in range(4):
        compiled(good)
    for version in (f, ag.grad(f), compiled):
        with pytest.raises(ValueError):
            version(bad)


def test_the_gradient_of_expm_at_any_scale():
    a = np.array([[0.5, -2], [1, 0.1]])
    g = np.array([[1.0, 2], [3, -1]])
    for matrix, scale in itertools.product([a, np.tril(a), 0 * a], [1e-100, 1, 1e100]):
        found = ag.grad(lambda a, weights: np.sum(weights * linalg.expm(a)))(matrix, scale * g)
        assert_allclose(found / scale, scipy.linalg.expm_frechet(matrix.T, g)[1], rtol=1e-12)

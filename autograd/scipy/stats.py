"""`scipy.stats`, with densities and distribution functions that take tensors.

Outside its support a formula is given a harmless point instead, and its result there is replaced.
"""

import functools
import math
from typing import Any

import numpy as np
import scipy.stats

from ..core import Function, Op, Value
from ..ops.operands import value_of
from ..rules import special
from ..rules.elementwise import nan_where
from ..rules.special import ufuncs
from ._bridge import doubles, reals, require
from ._distribution import Distribution
from .linalg import cholesky, solve_triangular

__all__ = scipy.stats.__all__
__getattr__, __dir__ = scipy.stats.__getattribute__, scipy.stats.__dir__
LOG_2, LOG_PI, LOG_2PI = math.log(2), math.log(math.pi), math.log(2 * math.pi)
SINGULAR = 1e6 * float(np.finfo(float).eps)  # SciPy's 0, as a share of the largest variance


def _replaced(outside: Value, value: Value, formula: Function, z: Value) -> Value:
    return np.where(outside, value, formula(np.where(outside, 0.5, z)))


def _continuous(name: str, outside: Function, log_density: Function, **cdfs: Function) -> Any:
    """A family from its standard member, in functions of z = (x - loc) / scale and the shapes."""

    def method(formula: Function, x: Any, *args: Any, **kwargs: Any) -> Any:
        shapes, loc, scale = getattr(scipy.stats, name)._parse_args(*args, **kwargs)
        x, loc, scale, *shapes = map(doubles, (x, loc, scale, *shapes))
        valid = scale > 0
        for shape in shapes:
            valid = valid & (shape > 0)
        scale = nan_where(~valid, scale)
        z = (x - loc) / scale
        if formula is not log_density:
            return formula(z, *shapes)
        is_outside = outside(z, *shapes)
        return _replaced(is_outside, -np.inf, lambda z: formula(z, *shapes) - np.log(scale), z)

    formulas = {"logpdf": log_density, **cdfs}
    return Distribution(name, **{key: functools.partial(method, f) for key, f in formulas.items()})


def _cdf(formula: Function, z: Value, low: float = -np.inf, high: float = np.inf) -> Value:
    return _replaced((z <= low) | (z >= high), z >= high, formula, z)


def _log_cdf(formula: Function, z: Value) -> Value:
    return _replaced(np.isinf(z), np.where(z > 0, 0, -np.inf), formula, z)


def _vanishes(distance: Value, shape: Value) -> Value:
    """Is distance ** (shape - 1) no part of a density, or 0 at the edge of its support?"""
    return (distance < 0) | ((distance == 0) & (shape > 1))


def _student_log_cdf(z: Value, df: Value) -> Value:
    tail = ufuncs.stdtr(df, np.where(z < 0, z, -z))  # on the right, the cdf would round to 1
    return np.where(z < 0, np.log(np.where(z < 0, tail, 1)), np.log1p(-tail))


expon = _continuous("expon", lambda z: (z < 0) | np.isinf(z), np.negative)
laplace = _continuous("laplace", np.isinf, lambda z: -abs(z) - LOG_2)
# 1 + z * z would overflow where its root, hypot(1, z), does not.
cauchy = _continuous("cauchy", np.isinf, lambda z: -2 * np.log(np.hypot(1, z)) - LOG_PI)
halfcauchy = _continuous(
    "halfcauchy", lambda z: (z < 0) | np.isinf(z), lambda z: cauchy.logpdf(z) + LOG_2
)
norm = _continuous(
    "norm",
    np.isinf,
    special.normal_log_density,
    cdf=lambda z: _cdf(ufuncs.ndtr, z),
    sf=lambda z: _cdf(ufuncs.ndtr, -z),
    logcdf=lambda z: _log_cdf(ufuncs.log_ndtr, z),
    logsf=lambda z: _log_cdf(ufuncs.log_ndtr, -z),
)
lognorm = _continuous(
    "lognorm",
    lambda z, s: (z <= 0) | np.isinf(z),
    lambda z, s: special.normal_log_density(np.log(z) / s) - np.log(z * s),
)
t = _continuous(
    "t",
    lambda z, df: np.isinf(z),
    special.student_log_density,
    cdf=lambda z, df: _cdf(lambda z: ufuncs.stdtr(df, z), z),
    logcdf=lambda z, df: _log_cdf(lambda z: _student_log_cdf(z, df), z),
)
gamma = _continuous(
    "gamma",
    _vanishes,
    special.gamma_log_density,
    cdf=lambda z, a: _cdf(lambda z: ufuncs.gammainc(a, z), z, low=0),
)
chi2 = _continuous(
    "chi2",
    lambda z, df: _vanishes(z, df / 2),
    lambda z, df: special.gamma_log_density(z / 2, df / 2) - LOG_2,
    cdf=lambda z, df: _cdf(lambda z: ufuncs.gammainc(df / 2, z / 2), z, low=0),
)
beta = _continuous(
    "beta",
    lambda z, a, b: _vanishes(z, a) | _vanishes(1 - z, b),
    special.beta_log_density,
    cdf=lambda z, a, b: _cdf(lambda z: ufuncs.betainc(a, b, z), z, low=0, high=1),
)

_in_counts = special.missing("poisson, binom or bernoulli in k, n or loc")
_count = Op(np.positive, _in_counts, name="count")


def _discrete(name: str, terms: Function, **cdfs: Function) -> Any:
    """A family from the `terms` of exp(log_factor) * p**wins * (1 - p)**losses, its pmf."""

    def logpmf(*args: Any, **kwargs: Any) -> Any:
        outside, log_factor, p, wins, losses = terms(*args, **kwargs)
        outside = outside | ((p == 0) & (wins > 0)) | ((p == 1) & (losses > 0))
        p = np.where(outside, 0.5, p)
        log_powers = ufuncs.xlogy(wins, p) + ufuncs.xlog1py(losses, -p)
        return np.where(outside, -np.inf, log_factor + log_powers)

    def pmf(*args: Any, **kwargs: Any) -> Any:
        # Where p is 0 or 1 the logarithm may be -inf, and has lost the slopes of the powers.
        outside, log_factor, p, wins, losses = terms(*args, **kwargs)
        edge = ((p == 0) | (p == 1)) & ~outside & (abs(log_factor) < 500)  # beyond, all are 0
        factor, p = np.exp(np.where(edge, log_factor, 0)), np.where(edge, p, 0.5)
        return np.where(edge, factor * p**wins * (1 - p) ** losses, np.exp(logpmf(*args, **kwargs)))

    return Distribution(name, logpmf=logpmf, pmf=pmf, **cdfs)


def _poisson(k: Any, mu: Any, loc: Any = 0) -> tuple[Value, ...]:
    mu = doubles(mu)
    k = nan_where(~(mu >= 0), _count(doubles(k) - doubles(loc)))
    outside = (k < 0) | (k > np.floor(k))
    k = np.where(outside, 0, k)
    return outside, -mu - ufuncs.gammaln(k + 1), mu, k, 0


def _poisson_cdf(k: Any, mu: Any, loc: Any = 0) -> Any:
    mu = doubles(mu)
    k = nan_where(~(mu >= 0), doubles(k) - doubles(loc))
    return _cdf(lambda k: ufuncs.gammaincc(value_of(k) + 1, mu), np.floor(k), low=-1)


def _binomial(k: Any, n: Any, p: Any, loc: Any = 0) -> tuple[Value, ...]:
    k, n, p = _count(doubles(k) - doubles(loc)), _count(doubles(n)), doubles(p)
    invalid = ~((n >= 0) & (n == np.floor(n)) & (p >= 0) & (p <= 1))
    k, p = nan_where(invalid, k), nan_where(invalid, p)
    outside = (k < 0) | (k > n) | (k > np.floor(k))
    wins, losses = np.where(outside, 0, k), np.where(outside, 0, n - k)
    log_ways = ufuncs.gammaln(n + 1) - (ufuncs.gammaln(wins + 1) + ufuncs.gammaln(losses + 1))
    return outside, log_ways, p, wins, losses


poisson = _discrete("poisson", _poisson, cdf=_poisson_cdf)
binom = _discrete("binom", _binomial)
bernoulli = _discrete("bernoulli", lambda k, p, loc=0: _binomial(k, 1, p, loc))


def _dirichlet_logpdf(x: Any, alpha: Any) -> Any:
    x, alpha = reals(x, "dirichlet"), reals(alpha, "dirichlet")
    if alpha.ndim != 1 or x.ndim not in (1, 2) or len(alpha) - len(x) not in (0, 1):
        raise ValueError(
            "dirichlet needs a vector alpha, and as many rows in x or one fewer. "
            f"Their shapes are {alpha.shape} and {x.shape}."
        )
    if len(x) < len(alpha):
        x = np.concatenate([x, 1 - np.sum(x, 0, keepdims=True)])
    x = x.T
    require(~(alpha <= 0), "dirichlet needs every alpha to be greater than 0.")
    require(~((x < 0) | (x > 1)), "dirichlet needs every entry of x to lie between 0 and 1.")
    require((x != 0) | ~(alpha < 1), "dirichlet needs x > 0 wherever alpha < 1.")
    require(~(abs(np.sum(x, -1) - 1) > 1e-9), "dirichlet needs x to sum to 1 along its first axis.")
    log_beta = np.sum(ufuncs.gammaln(alpha)) - ufuncs.gammaln(np.sum(alpha))
    return np.squeeze(np.sum(ufuncs.xlogy(alpha - 1, x), -1) - log_beta)


def _mean_and_matrix(mean: Any, cov: Any) -> tuple[Value, Value]:
    cov = cov.covariance if isinstance(cov, scipy.stats.Covariance) else cov
    cov = doubles(1 if cov is None else cov)
    mean = np.zeros(len(cov) if cov.ndim == 2 else 1) if mean is None else doubles(mean)
    n = mean.size
    if (mean.ndim > 1 and n > 1) or cov.shape not in ((), (n,), (n, n)):
        raise ValueError(
            "multivariate_normal needs a vector as its mean, and as cov a number, or a vector or "
            f"square matrix of that length. Their shapes are {mean.shape} and {cov.shape}."
        )
    return mean.reshape(n), cov if cov.ndim == 2 else cov * np.eye(n)


def _on_subspace(offsets: Value, cov: Value) -> Value:
    """The log-density where `cov` may be singular: that of its range, and -inf off it."""
    cov = np.tril(cov) + np.tril(cov, -1).T  # SciPy reads the lower triangle
    variances = np.linalg.eigvalsh(cov)
    floor = SINGULAR * np.max(abs(variances))
    require(variances >= -floor, "multivariate_normal needs a positive semidefinite cov.")
    kept = variances > floor
    log_volume = np.sum(np.where(kept, LOG_2PI + np.log(np.where(kept, variances, 1)), 0))
    scaled = offsets @ np.linalg.pinv(cov, SINGULAR)
    distance = np.linalg.norm(offsets @ (np.linalg.eigh(cov)[1] * ~kept), axis=-1)
    outside = (distance >= 1e3 * floor) & ~np.all(kept)
    return np.where(outside, -np.inf, -(log_volume + np.sum(scaled * offsets, -1)) / 2)


def _normal_logpdf(x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
    x, (mean, matrix) = doubles(x), _mean_and_matrix(mean, cov)
    n = len(mean)
    offsets = (x[:, None] if x.ndim == 1 and n == 1 else x) - mean
    if allow_singular:
        return np.squeeze(_on_subspace(offsets, matrix))
    factor = cholesky(matrix, lower=True)
    white = solve_triangular(factor, offsets.reshape(-1, n).T, lower=True, check_finite=False)
    squares = np.sum(white * white, 0).reshape(offsets.shape[:-1])
    return np.squeeze(-(n * LOG_2PI + squares) / 2 - np.sum(np.log(np.diagonal(factor))))


def _normal_entropy(mean: Any = None, cov: Any = 1) -> Any:
    mean, matrix = _mean_and_matrix(mean, cov)
    factor = cholesky(matrix, lower=True)
    return len(mean) * (LOG_2PI + 1) / 2 + np.sum(np.log(np.diagonal(factor)))


dirichlet = Distribution("dirichlet", logpdf=_dirichlet_logpdf)
multivariate_normal = Distribution(
    "multivariate_normal", logpdf=_normal_logpdf, entropy=_normal_entropy
)

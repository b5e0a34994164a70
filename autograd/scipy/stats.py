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
from ..rules.linalg import nan_where
from ..rules.special import ufuncs
from . import _multivariate
from ._bridge import doubles
from ._distribution import Distribution

__all__ = scipy.stats.__all__
__getattr__, __dir__ = scipy.stats.__getattribute__, scipy.stats.__dir__
LOG_2 = math.log(2)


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


def _cauchy(z: Value) -> Value:
    return -2 * np.log(np.hypot(1, z)) - math.log(math.pi)  # 1 + z * z would overflow


def _student_log_cdf(z: Value, df: Value) -> Value:
    tail = ufuncs.stdtr(df, np.where(z < 0, z, -z))  # on the right, the cdf would round to 1
    return np.where(z < 0, np.log(np.where(z < 0, tail, 1)), np.log1p(-tail))


expon = _continuous("expon", lambda z: (z < 0) | np.isinf(z), np.negative)
laplace = _continuous("laplace", np.isinf, lambda z: -abs(z) - LOG_2)
cauchy = _continuous("cauchy", np.isinf, _cauchy)
halfcauchy = _continuous(
    "halfcauchy", lambda z: (z < 0) | np.isinf(z), lambda z: _cauchy(z) + LOG_2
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

_count = Op(
    np.positive, special.missing("poisson, binom or bernoulli in k, n or loc"), name="count"
)


def _count_and_rate(k: Any, mu: Any, loc: Any) -> tuple[Value, Value]:
    mu = doubles(mu)
    return nan_where(~(mu >= 0), doubles(k) - doubles(loc)), mu


def _poisson_logpmf(k: Any, mu: Any, loc: Any = 0) -> Any:
    k, mu = _count_and_rate(k, mu, loc)
    outside = (k < 0) | (k > np.floor(k)) | ((k > 0) & (mu == 0))
    k = np.where(outside, 0, _count(k))
    return np.where(outside, -np.inf, ufuncs.xlogy(k, mu) - mu - ufuncs.gammaln(k + 1))


def _poisson_pmf(k: Any, mu: Any, loc: Any = 0) -> Any:
    pmf = np.exp(_poisson_logpmf(k, mu, loc))
    # At a rate of 0 the logarithm is -inf, and has lost the slopes of mu ** k.
    k, mu = _count_and_rate(k, mu, loc)
    edge = (mu == 0) & (k > 0) & (k == np.floor(k)) & np.isfinite(k)
    k, mu = np.where(edge, _count(k), 1), np.where(edge, mu, 0)
    return np.where(edge, mu**k * np.exp(-mu) * ufuncs.rgamma(k + 1), pmf)


def _poisson_cdf(k: Any, mu: Any, loc: Any = 0) -> Any:
    k, mu = _count_and_rate(k, mu, loc)
    return _cdf(lambda k: ufuncs.gammaincc(value_of(k) + 1, mu), np.floor(k), low=-1)


poisson = Distribution("poisson", logpmf=_poisson_logpmf, pmf=_poisson_pmf, cdf=_poisson_cdf)


def _binomial(k: Any, n: Any, p: Any, loc: Any) -> tuple[Value, ...]:
    """Where k is no possible count; the successes, failures and chance; and log(n choose k)."""
    k, n, p = _count(doubles(k) - doubles(loc)), _count(doubles(n)), doubles(p)
    invalid = ~((n >= 0) & (n == np.floor(n)) & (p >= 0) & (p <= 1))
    k, p = nan_where(invalid, k), nan_where(invalid, p)
    outside = (k < 0) | (k > n) | (k > np.floor(k))
    wins, losses = np.where(outside, 0, k), np.where(outside, 0, n - k)
    ways = ufuncs.gammaln(n + 1) - (ufuncs.gammaln(wins + 1) + ufuncs.gammaln(losses + 1))
    return outside, wins, losses, p, ways


def _binom_logpmf(k: Any, n: Any, p: Any, loc: Any = 0) -> Any:
    outside, wins, losses, p, ways = _binomial(k, n, p, loc)
    outside = outside | ((p == 0) & (wins > 0)) | ((p == 1) & (losses > 0))
    p = np.where(outside, 0.5, p)
    return np.where(outside, -np.inf, ways + ufuncs.xlogy(wins, p) + ufuncs.xlog1py(losses, -p))


def _binom_pmf(k: Any, n: Any, p: Any, loc: Any = 0) -> Any:
    pmf = np.exp(_binom_logpmf(k, n, p, loc))
    # At a chance of 0 or 1 the logarithm may be -inf, and has lost the slopes of the powers.
    outside, wins, losses, p, ways = _binomial(k, n, p, loc)
    edge = ((p == 0) | (p == 1)) & ~outside & (ways < 500)  # beyond that, they are all 0
    return np.where(edge, np.exp(np.where(edge, ways, 0)) * p**wins * (1 - p) ** losses, pmf)


binom = Distribution("binom", logpmf=_binom_logpmf, pmf=_binom_pmf)
bernoulli = Distribution(
    "bernoulli",
    logpmf=lambda k, p, loc=0: _binom_logpmf(k, 1, p, loc),
    pmf=lambda k, p, loc=0: _binom_pmf(k, 1, p, loc),
)
dirichlet = Distribution("dirichlet", logpdf=_multivariate.dirichlet_logpdf)
multivariate_normal = Distribution(
    "multivariate_normal", logpdf=_multivariate.normal_logpdf, entropy=_multivariate.normal_entropy
)

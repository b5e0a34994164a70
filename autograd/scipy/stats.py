"""`scipy.stats`, with densities and distribution functions that take tensors.

Outside its support a formula is given a harmless point instead, and its result there is replaced.
"""

from typing import Any

import numpy as np
import scipy.stats

from ..core import Function, Op, Value
from ..ops.operands import value_of
from ..rules import special
from ..rules.special import ufuncs
from . import _multivariate
from ._bridge import names_of, nan_where
from ._distribution import Distribution, doubles, exp_of

__all__ = scipy.stats.__all__
__getattr__ = names_of(scipy.stats)


def _standard(x: Any, loc: Any, scale: Any, *shapes: Any) -> list[Value]:
    """(x - loc) / scale, the scale and the shapes; the first two NaN if one is not positive."""
    x, loc, scale, *parameters = map(doubles, (x, loc, scale, *shapes))
    valid = scale > 0
    for shape in parameters:
        valid = valid & (shape > 0)
    scale = nan_where(~valid, scale)
    return [(x - loc) / scale, scale, *parameters]


def _replaced(outside: Value, value: Value, formula: Function, z: Value, *shapes: Value) -> Value:
    return np.where(outside, value, formula(np.where(outside, 0.5, z), *shapes))


def _log_density(outside: Value, formula: Function, z: Value, scale: Value, *shapes: Value) -> Any:
    return _replaced(outside, -np.inf, lambda z: formula(z, *shapes) - np.log(scale), z)


def _cdf(formula: Function, z: Value, low: float = -np.inf, high: float = np.inf) -> Value:
    return _replaced((z <= low) | (z >= high), z >= high, formula, z)


def _log_cdf(formula: Function, z: Value) -> Value:
    return _replaced(np.isinf(z), np.where(z > 0, 0, -np.inf), formula, z)


def _norm_logpdf(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    z, scale = _standard(x, loc, scale)
    return _log_density(np.isinf(z), special.normal_log_density, z, scale)


norm = Distribution(
    "norm",
    logpdf=_norm_logpdf,
    pdf=exp_of(_norm_logpdf),
    cdf=lambda x, loc=0, scale=1: _cdf(ufuncs.ndtr, _standard(x, loc, scale)[0]),
    sf=lambda x, loc=0, scale=1: _cdf(ufuncs.ndtr, -_standard(x, loc, scale)[0]),
    logcdf=lambda x, loc=0, scale=1: _log_cdf(ufuncs.log_ndtr, _standard(x, loc, scale)[0]),
    logsf=lambda x, loc=0, scale=1: _log_cdf(ufuncs.log_ndtr, -_standard(x, loc, scale)[0]),
)


def _t_logpdf(x: Any, df: Any, loc: Any = 0, scale: Any = 1) -> Any:
    z, scale, df = _standard(x, loc, scale, df)
    return _log_density(np.isinf(z), special.student_log_density, z, scale, df)


def _t_cdf(x: Any, df: Any, loc: Any = 0, scale: Any = 1) -> Any:
    z, _, df = _standard(x, loc, scale, df)
    return _cdf(lambda z: ufuncs.stdtr(df, z), z)


def _t_logcdf(x: Any, df: Any, loc: Any = 0, scale: Any = 1) -> Any:
    z, _, df = _standard(x, loc, scale, df)

    def from_nearer_tail(z: Value) -> Value:  # on the right, the cdf itself would round to 1
        tail = ufuncs.stdtr(df, np.where(z < 0, z, -z))
        return np.where(z < 0, np.log(np.where(z < 0, tail, 1)), np.log1p(-tail))

    return _log_cdf(from_nearer_tail, z)


t = Distribution("t", logpdf=_t_logpdf, pdf=exp_of(_t_logpdf), cdf=_t_cdf, logcdf=_t_logcdf)


def _vanishes(distance: Value, shape: Value) -> Value:
    """Is distance ** (shape - 1) no part of a density, or 0 at the edge of its support?"""
    return (distance < 0) | ((distance == 0) & (shape > 1))


def _gamma_logpdf(x: Any, a: Any, loc: Any = 0, scale: Any = 1) -> Any:
    z, scale, a = _standard(x, loc, scale, a)
    return _log_density(_vanishes(z, a), special.gamma_log_density, z, scale, a)


def _gamma_cdf(x: Any, a: Any, loc: Any = 0, scale: Any = 1) -> Any:
    z, _, a = _standard(x, loc, scale, a)
    return _cdf(lambda z: ufuncs.gammainc(a, z), z, low=0)


def _chi2(of_gamma: Function) -> Function:
    return lambda x, df, loc=0, scale=1: of_gamma(x, doubles(df) / 2, loc, 2 * doubles(scale))


gamma = Distribution("gamma", logpdf=_gamma_logpdf, pdf=exp_of(_gamma_logpdf), cdf=_gamma_cdf)
chi2 = Distribution("chi2", **{name: _chi2(method) for name, method in gamma._methods.items()})


def _beta_logpdf(x: Any, a: Any, b: Any, loc: Any = 0, scale: Any = 1) -> Any:
    z, scale, a, b = _standard(x, loc, scale, a, b)
    outside = _vanishes(z, a) | _vanishes(1 - z, b)
    return _log_density(outside, special.beta_log_density, z, scale, a, b)


def _beta_cdf(x: Any, a: Any, b: Any, loc: Any = 0, scale: Any = 1) -> Any:
    z, _, a, b = _standard(x, loc, scale, a, b)
    return _cdf(lambda z: ufuncs.betainc(a, b, z), z, low=0, high=1)


beta = Distribution("beta", logpdf=_beta_logpdf, pdf=exp_of(_beta_logpdf), cdf=_beta_cdf)


_count = Op(np.positive, special.missing("poisson's pmf in k or loc, which count"), name="count")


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
dirichlet = Distribution(
    "dirichlet", logpdf=_multivariate.dirichlet_logpdf, pdf=exp_of(_multivariate.dirichlet_logpdf)
)
multivariate_normal = Distribution(
    "multivariate_normal",
    logpdf=_multivariate.normal_logpdf,
    pdf=exp_of(_multivariate.normal_logpdf),
    entropy=_multivariate.normal_entropy,
)

"""`scipy.stats`, with densities and distribution functions that take tensors.

Outside its support a formula is given a harmless point instead, and its result there is replaced.

>>> print(ag.grad(lambda mean: norm.logpdf(3.0, mean, scale=2))(1.0))
0.5
>>> print(ag.grad(lambda p: binom(4, p).logpmf(4))(0.5))
8.0
"""

import functools
import inspect
import math
from typing import Any

import numpy as np
import scipy.stats

from ..core import Function, Op, Value
from ..ops.operands import value_of
from ..ops.table import Elementwise
from ..ops.tracing import opaque
from ..rules import special
from ..rules.elementwise import nan_where, nonzero
from ..rules.special import ufuncs
from ..rules.steps import with_value
from ._bridge import doubles
from ._distribution import Distribution
from ._multivariate import dirichlet as dirichlet, multivariate_normal as multivariate_normal

__all__ = scipy.stats.__all__
__getattr__, __dir__ = scipy.stats.__getattribute__, scipy.stats.__dir__
LOG_2, LOG_PI = math.log(2), math.log(math.pi)


def _replaced(outside: Value, value: Value, formula: Function, z: Value) -> Value:
    return np.where(outside, value, formula(np.where(outside, 0.5, z)))


def _parameters(name: str, **defaults: float) -> inspect.Signature:
    """A family's shapes, as SciPy names them, and then those with `defaults`."""
    shapes = (getattr(scipy.stats, name).shapes or "").replace(",", " ").split()
    parameter = functools.partial(inspect.Parameter, kind=inspect.Parameter.POSITIONAL_OR_KEYWORD)
    optional = [parameter(key, default=value) for key, value in defaults.items()]
    return inspect.Signature([*map(parameter, shapes), *optional])


def _in_order(parameters: inspect.Signature, *args: Any, **kwargs: Any) -> list[Value]:
    given = parameters.bind(*args, **kwargs)
    given.apply_defaults()
    return [doubles(x) for x in given.args]


def _scipys(method: Function) -> Function:
    """SciPy's own values, outside the graph. At large counts, any formula's digits cancel."""
    op = Elementwise(opaque(method, pure=True))
    return lambda *operands: op(*map(value_of, operands))


def _exp_with_value(logarithm: Value, value: Value) -> Value:
    """`value`, with the derivatives that exp(logarithm) would have if it were that exact."""
    exact = np.where(value == 0, -np.inf, np.log(nonzero(value)))
    return with_value(np.exp(with_value(logarithm, exact)), value)


def _continuous(name: str, outside: Function, log_density: Function, **cdfs: Function) -> Any:
    """A family from its standard member, in functions of z = (x - loc) / scale and the shapes."""
    parameters = _parameters(name, loc=0, scale=1)

    def method(formula: Function, x: Any, *args: Any, **kwargs: Any) -> Any:
        *shapes, loc, scale = _in_order(parameters, *args, **kwargs)
        valid = scale > 0
        for shape in shapes:
            valid = valid & (shape > 0)
        scale = nan_where(~valid, scale)
        z = (doubles(x) - loc) / scale
        if formula is not log_density:
            return formula(z, *shapes)
        is_outside = outside(z, *shapes)
        return _replaced(is_outside, -np.inf, lambda z: formula(z, *shapes) - np.log(scale), z)

    def exact_pdf(x: Any, *args: Any, **kwargs: Any) -> Any:
        operands = doubles(x), *_in_order(parameters, *args, **kwargs)
        return _exp_with_value(method(log_density, *operands), scipys_pdf(*operands))

    formulas = {"logpdf": log_density, **cdfs}
    methods: dict[str, Function] = {
        key: functools.partial(method, f) for key, f in formulas.items()
    }
    if name == "beta":  # for the others, SciPy too takes exp(logpdf), or loses nothing by it
        methods["pdf"], scipys_pdf = exact_pdf, _scipys(scipy.stats.beta.pdf)
    return Distribution(name, parameters, **methods)


def _cdf(formula: Function, z: Value, low: float = -np.inf, high: float = np.inf) -> Value:
    return _replaced((z <= low) | (z >= high), z >= high, formula, z)


def _log_cdf(formula: Function, z: Value) -> Value:
    return _replaced(np.isinf(z), np.where(z > 0, 0, -np.inf), formula, z)


def _vanishes(distance: Value, shape: Value) -> Value:
    """Is distance ** (shape - 1) no part of a density, or 0 at the edge of its support?"""
    return (distance < 0) | ((distance == 0) & (shape > 1))


def _chi2_log_density(z: Value, df: Value) -> Value:
    # In SciPy's order, for at a large df the rounding of these terms shows.
    return ufuncs.xlogy(df / 2 - 1, z) - z / 2 - ufuncs.gammaln(df / 2) - LOG_2 * df / 2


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
    _chi2_log_density,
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


def _discrete(
    name: str, terms: Function, log_mass: Function, log_factor: Function, **cdfs: Function
) -> Any:
    """A family whose pmf is exp(log_mass), and also exp(log_factor) * p**wins * (1 - p)**losses.

    `terms` gives which points lie outside, and then p, wins and losses for those two functions.
    """
    parameters, scipys_pmf = _parameters(name, loc=0), _scipys(getattr(scipy.stats, name).pmf)

    def logarithm(outside: Value, p: Value, wins: Value, losses: Value) -> Value:
        outside = outside | ((p == 0) & (wins > 0)) | ((p == 1) & (losses > 0))
        return np.where(outside, -np.inf, log_mass(np.where(outside, 0.5, p), wins, losses))

    def logpmf(k: Any, *args: Any, **kwargs: Any) -> Any:
        return logarithm(*terms(doubles(k), *_in_order(parameters, *args, **kwargs)))

    def pmf(k: Any, *args: Any, **kwargs: Any) -> Any:
        operands = doubles(k), *_in_order(parameters, *args, **kwargs)
        outside, p, wins, losses = terms(*operands)
        inside = _exp_with_value(logarithm(outside, p, wins, losses), scipys_pmf(*operands))
        # Where p is 0 or 1 the logarithm may be -inf, and has lost the slopes of the powers.
        size = log_factor(p, wins, losses)
        edge = ((p == 0) | (p == 1)) & ~outside & (abs(size) < 500)  # beyond, all are 0
        factor, p = np.exp(np.where(edge, size, 0)), np.where(edge, p, 0.5)
        return np.where(edge, factor * p**wins * (1 - p) ** losses, inside)

    return Distribution(name, parameters, logpmf=logpmf, pmf=pmf, **cdfs)


def _poisson(k: Value, mu: Value, loc: Value) -> tuple[Value, ...]:
    k = nan_where(~(mu >= 0), _count(k - loc))
    outside = (k < 0) | (k > np.floor(k))
    return outside, mu, np.where(outside, 0, k), 0


def _poisson_cdf(k: Any, mu: Any, loc: Any = 0) -> Any:
    mu = doubles(mu)
    k = nan_where(~(mu >= 0), doubles(k) - doubles(loc))
    return _cdf(lambda k: ufuncs.gammaincc(value_of(k) + 1, mu), np.floor(k), low=-1)


def _binomial(k: Value, n: Value, p: Value, loc: Value) -> tuple[Value, ...]:
    k, n = _count(k - loc), _count(n)
    invalid = ~((n >= 0) & (n == np.floor(n)) & (p >= 0) & (p <= 1))
    k, p = nan_where(invalid, k), nan_where(invalid, p)
    outside = (k < 0) | (k > n) | (k > np.floor(k))
    return outside, p, np.where(outside, 0, k), np.where(outside, 0, n - k)


def _binomial_log_mass(p: Value, wins: Value, losses: Value) -> Value:
    # In SciPy's order, for at large counts the rounding of these terms shows.
    orders = ufuncs.gammaln(wins + 1) + ufuncs.gammaln(losses + 1)
    log_ways = ufuncs.gammaln(wins + losses + 1) - orders
    return log_ways + ufuncs.xlogy(wins, p) + ufuncs.xlog1py(losses, -p)


def _log_ways(_p: Value, wins: Value, losses: Value) -> Value:
    """Exact also at large counts."""
    return -np.log1p(wins + losses) - ufuncs.betaln(wins + 1, losses + 1)


poisson = _discrete(
    "poisson",
    _poisson,
    lambda mu, k, _: ufuncs.xlogy(k, mu) - ufuncs.gammaln(k + 1) - mu,
    lambda mu, k, _: -mu - ufuncs.gammaln(k + 1),
    cdf=_poisson_cdf,
)
binom = _discrete("binom", _binomial, _binomial_log_mass, _log_ways)
bernoulli = _discrete(
    "bernoulli", lambda k, p, loc: _binomial(k, 1.0, p, loc), _binomial_log_mass, _log_ways
)

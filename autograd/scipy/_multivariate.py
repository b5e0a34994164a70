"""The distributions of vectors: Dirichlet's, and the normal one."""

import inspect
import math
from typing import Any

import numpy as np
import scipy.stats

from ..core import Op, Value
from ..ops.operands import value_of
from ..ops.tracing import opaque
from ..rules.special import ufuncs
from ..rules.steps import with_value
from ._bridge import doubles, reals, require
from ._distribution import Distribution
from .linalg import cholesky, solve_triangular

LOG_2PI = math.log(2 * math.pi)
SINGULAR = 1e6 * float(np.finfo(float).eps)  # SciPy's 0, as a share of the largest variance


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
    cov = doubles(1 if cov is None else cov)
    mean = np.zeros(len(cov) if cov.ndim == 2 else 1) if mean is None else doubles(mean)
    n = mean.size
    if (mean.ndim > 1 and n > 1) or cov.shape not in ((), (n,), (n, n)):
        raise ValueError(
            "multivariate_normal needs a vector as its mean, and as cov a number, or a vector or "
            f"square matrix of that length. Their shapes are {mean.shape} and {cov.shape}."
        )
    return mean.reshape(n), cov if cov.ndim == 2 else cov * np.eye(n)


def _offsets(x: Any, mean: Value) -> Value:
    x = doubles(x)
    return (x[:, None] if x.ndim == 1 and len(mean) == 1 else x) - mean


class _Singular:
    """A covariance that may be singular. The distribution then lives on its range."""

    def __init__(self, cov: Value) -> None:
        self.cov = np.tril(cov) + np.tril(cov, -1).T  # SciPy reads the lower triangle
        self.variances, self.axes = np.linalg.eigh(value_of(self.cov))
        self.floor = SINGULAR * np.max(abs(self.variances))
        message = "multivariate_normal needs a positive semidefinite cov."
        require(self.variances >= -self.floor, message)
        self.kept = self.variances > self.floor
        self.rank = np.sum(self.kept)

    def log_determinant(self) -> Value:
        """Of the variances that are kept, whose own higher derivatives would fail at a tie."""
        is_whole = np.all(self.kept)
        whole = np.linalg.slogdet(np.where(is_whole, self.cov, np.eye(len(self.cov))))[1]
        # If not, their product is det(K.T @ cov @ cov @ K) / det(K.T @ cov @ K), for fixed axes K.
        kept = self.kept & ~is_whole
        axes, variances = self.axes * kept, np.where(kept, self.variances, 1)
        scaled, padding = self.cov @ (axes / variances), np.diag(~kept)
        above = np.linalg.slogdet(scaled.T @ scaled + padding)[1]
        below = np.linalg.slogdet(axes.T @ scaled + padding)[1]
        return whole + with_value(above - below, np.sum(np.log(variances)))

    def logpdf(self, offsets: Value) -> Value:
        squares = np.sum(offsets @ np.linalg.pinv(self.cov, SINGULAR) * offsets, -1)
        inside = -(self.rank * LOG_2PI + self.log_determinant() + squares) / 2
        distance = np.linalg.norm(value_of(offsets) @ (self.axes * ~self.kept), axis=-1)
        return np.where((distance >= 1e3 * self.floor) & ~np.all(self.kept), -np.inf, inside)


def _is_outside(rows: Value, cov: Any) -> Value:
    return np.isneginf(scipy.stats.multivariate_normal.logpdf(rows, None, cov)).reshape(-1)


_outside = Op(opaque(_is_outside, pure=True))


def _logpdf_of_object(offsets: Value, cov: Any) -> Value:
    """A `Covariance` is a constant. It may be singular, and has its own idea of its range."""
    n = cov.shape[-1]
    white = offsets @ cov.whiten(np.eye(n))
    inside = -(cov.rank * LOG_2PI + cov.log_pdet + np.sum(white * white, -1)) / 2
    if cov.rank == n:
        return inside
    outside = _outside(value_of(offsets).reshape(-1, n), cov)
    return np.where(outside.reshape(inside.shape), -np.inf, inside)


def _normal_logpdf(x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
    if isinstance(cov, scipy.stats.Covariance):
        mean = np.broadcast_to(doubles(0 if mean is None else mean), cov.shape[-1:])
        return np.squeeze(_logpdf_of_object(_offsets(x, mean), cov))
    mean, matrix = _mean_and_matrix(mean, cov)
    offsets, n = _offsets(x, mean), len(mean)
    if allow_singular:
        return np.squeeze(_Singular(matrix).logpdf(offsets))
    factor = cholesky(matrix, lower=True)
    white = solve_triangular(factor, offsets.reshape(-1, n).T, lower=True, check_finite=False)
    squares = np.sum(white * white, 0).reshape(offsets.shape[:-1])
    return np.squeeze(-(n * LOG_2PI + squares) / 2 - np.sum(np.log(np.diagonal(factor))))


def _normal_entropy(mean: Any = None, cov: Any = 1, allow_singular: bool = True) -> Any:
    """As in SciPy, only a frozen distribution can forbid a singular `cov`."""
    if isinstance(cov, scipy.stats.Covariance):
        return scipy.stats.multivariate_normal.entropy(np.zeros(np.shape(mean)), cov)
    mean, matrix = _mean_and_matrix(mean, cov)
    if allow_singular:
        singular = _Singular(matrix)
        return (singular.rank * (LOG_2PI + 1) + singular.log_determinant()) / 2
    factor = cholesky(matrix, lower=True)
    return len(mean) * (LOG_2PI + 1) / 2 + np.sum(np.log(np.diagonal(factor)))


dirichlet = Distribution(
    "dirichlet", inspect.signature(scipy.stats.dirichlet), logpdf=_dirichlet_logpdf
)
multivariate_normal = Distribution(
    "multivariate_normal",
    inspect.signature(type(scipy.stats.multivariate_normal())),  # it alone lists every option
    logpdf=_normal_logpdf,
    entropy=_normal_entropy,
)

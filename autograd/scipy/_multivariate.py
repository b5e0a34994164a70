"""The densities of vectors. They read the shapes of their arguments as SciPy does."""

import math
from typing import Any

import numpy as np
import scipy.stats

from ..core import Value
from ..rules.special import ufuncs
from ._bridge import doubles, reals, require
from .linalg import cholesky, solve_triangular

LOG_2PI = math.log(2 * math.pi)
SINGULAR = 1e6 * float(np.finfo(float).eps)  # SciPy's 0, as a share of the largest variance


def dirichlet_logpdf(x: Any, alpha: Any) -> Any:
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


def normal_logpdf(x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
    x, (mean, matrix) = doubles(x), _mean_and_matrix(mean, cov)
    n = len(mean)
    offsets = (x[:, None] if x.ndim == 1 and n == 1 else x) - mean
    if allow_singular:
        return np.squeeze(_on_subspace(offsets, matrix))
    factor = cholesky(matrix, lower=True)
    white = solve_triangular(factor, offsets.reshape(-1, n).T, lower=True, check_finite=False)
    squares = np.sum(white * white, 0).reshape(offsets.shape[:-1])
    return np.squeeze(-(n * LOG_2PI + squares) / 2 - np.sum(np.log(np.diagonal(factor))))


def normal_entropy(mean: Any = None, cov: Any = 1) -> Any:
    mean, matrix = _mean_and_matrix(mean, cov)
    factor = cholesky(matrix, lower=True)
    return len(mean) * (LOG_2PI + 1) / 2 + np.sum(np.log(np.diagonal(factor)))

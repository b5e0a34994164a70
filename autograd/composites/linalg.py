"""`np.linalg`, from the factors that have rules."""

import operator
from collections import namedtuple
from typing import Any

import numpy as np
from numpy import linalg

from ..arrays import as_floats, as_operand
from ..core import Value
from ..table import implements
from ..rules import linalg as factors
from ..rules.reduce import axes_of, merged_last
from ..rules.steps import value_of
from .statistics import root

EighResult = namedtuple("EighResult", "eigenvalues eigenvectors")
QRResult = namedtuple("QRResult", "Q R")
SlogdetResult = namedtuple("SlogdetResult", "sign logabsdet")
SVDResult = namedtuple("SVDResult", "U S Vh")

implements(linalg.inv)(lambda a: factors.inv(a))
implements(linalg.det)(lambda a: factors.det(a))
implements(linalg.svdvals)(lambda x: factors.singular_values(x))
implements(linalg.eigvalsh)(lambda a, UPLO="L": factors.eigenvalues(_lower(a, UPLO)))


@implements(linalg.slogdet)
def slogdet(a: Value) -> SlogdetResult:
    return SlogdetResult(linalg.slogdet(value_of(a))[0], factors.log_abs_det(a))


@implements(linalg.solve)
def solve(a: Value, b: Value) -> Value:
    b = as_operand(b)
    return factors.solve(a, b[:, None])[..., 0] if b.ndim == 1 else factors.solve(a, b)


@implements(linalg.cholesky)
def cholesky(a: Value, *, upper: bool = False) -> Value:
    return factors.cholesky(a.mT).mT if upper else factors.cholesky(a)


def _lower(a: Value, triangle: str) -> Value:
    if triangle.upper() not in ("L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U', not {triangle!r}.")
    return a if triangle.upper() == "L" else a.mT


@implements(linalg.eigh)
def eigh(a: Value, UPLO: str = "L") -> EighResult:
    values, vectors = linalg.eigvalsh(a, UPLO), factors.eigenvectors(_lower(a, UPLO))  # type: ignore[call-overload]
    if UPLO.upper() == "U":  # LAPACK picks the vectors' signs differently for each triangle
        vectors = vectors * np.sign(
            np.sum(value_of(vectors) * linalg.eigh(value_of(a), "U")[1], -2, keepdims=True)
        )
    return EighResult(values, vectors)


@implements(linalg.svd)
def svd(a: Value, full_matrices: bool = True, compute_uv: bool = True) -> Value:
    if not compute_uv:
        return factors.singular_values(a)
    if full_matrices and a.shape[-1] != a.shape[-2]:
        raise TypeError(
            "np.linalg.svd: the extra vectors of a full decomposition have no derivative. Pass "
            "full_matrices=False."
        )
    return SVDResult(factors.left_vectors(a), factors.singular_values(a), factors.right_vectors(a))


@implements(linalg.qr)
def qr(a: Value, mode: str = "reduced") -> Value:
    if mode not in ("reduced", "r") and (mode != "complete" or a.shape[-2] > a.shape[-1]):
        raise TypeError(f"np.linalg.qr: mode={mode!r} has no derivative. Use 'reduced' or 'r'.")
    q = factors.orthonormal(a[..., : a.shape[-2]])
    r = np.triu(q.mT @ a)
    return r if mode == "r" else QRResult(q, r)


@implements(linalg.pinv)
def pinv(a: Value, rcond: float | None = None, *, rtol: float | None = None) -> Value:
    cutoff = next((c for c in (rcond, rtol) if c is not None), 1e-15)
    round_off = 100 * max(a.shape[-2:]) * float(np.finfo(np.result_type(a, 1.0)).eps)
    if np.any(cutoff > round_off):  # what such a cutoff drops bears on the gradient
        u, s, vt = linalg.svd(a, full_matrices=False)
        dropped = (s > round_off * s[..., :1]) & (s <= np.expand_dims(cutoff, -1) * s[..., :1])
        a = a - (u * np.where(dropped, s, 0)[..., None, :]) @ vt
    return factors.pinv(a, cutoff)


@implements(linalg.lstsq)
def lstsq(a: Value, b: Value, rcond: float | None = None) -> tuple[Value, ...]:
    a, b = as_operand(a), as_operand(b)
    _, given, rank, _ = linalg.lstsq(value_of(a), value_of(b), rcond)
    eps = float(np.finfo(np.result_type(a, b, 1.0)).eps)
    x = linalg.pinv(a, eps * max(a.shape) if rcond is None else eps if rcond < 0 else rcond) @ b
    residuals = np.atleast_1d(np.sum(np.square(b - a @ x), 0))
    return x, residuals[: len(given)], rank, linalg.svdvals(a)


@implements(linalg.matrix_power)
def matrix_power(a: Value, n: int) -> Value:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise linalg.LinAlgError(f"matrix_power needs square matrices, not shape {a.shape}.")
    n = operator.index(n)
    if n == 0:
        return np.where(False, a, np.eye(a.shape[-1], dtype=a.dtype))  # in the graph, with slope 0
    if n < 0:
        return matrix_power(linalg.inv(a), -n)
    if n == 1:
        return np.copy(a)
    half = matrix_power(a @ a, n // 2)
    return half @ a if n % 2 else half


def _vector_norm(x: Value, ord: Any) -> Value:
    """Along the last axis."""
    if isinstance(ord, str):
        raise ValueError(f"Vectors have no norm {ord!r}. Use a number.")
    if ord is None or ord == 2:
        return root(np.sum(np.square(x), -1))
    if ord == 0:
        return np.sum(abs(np.sign(x)), -1)
    if ord == 1 or (ord == np.inf and not x.shape[-1]):
        return np.sum(abs(x), -1)
    if abs(ord) == np.inf:
        return (np.max if ord > 0 else np.min)(abs(x), -1)
    return root(np.sum(abs(x) ** float(ord), -1), float(ord))


def _matrix_norm(x: Value, ord: Any) -> Value:
    """Over the last two axes."""
    if ord in (None, "fro", "f"):
        return root(np.sum(np.square(x), (-2, -1)))
    if ord == "nuc":
        return np.sum(linalg.svdvals(x), -1)
    if ord not in (1, -1, 2, -2, np.inf, -np.inf):
        raise ValueError(f"Matrices have no norm {ord!r}. Use 'fro', 'nuc', ±1, ±2 or ±inf.")
    sizes = linalg.svdvals(x) if abs(ord) == 2 else np.sum(abs(x), -2 if abs(ord) == 1 else -1)
    return _vector_norm(sizes, np.inf if ord > 0 else -np.inf)


@implements(linalg.vector_norm)
def vector_norm(x: Value, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Value:
    result = _vector_norm(merged_last(as_floats(x), axes_of(x, axis)), ord)
    return np.expand_dims(result, axes_of(x, axis)) if keepdims else result


@implements(linalg.norm)
def norm(x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    axes = axes_of(x, axis)
    if len(axes) == 1 or (ord is None and axis is None):
        return vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError(f"np.linalg.norm works over one axis or two, not {len(axes)}. Pass axis=.")
    result = _matrix_norm(np.moveaxis(as_floats(x), axes, (-2, -1)), ord)
    return np.expand_dims(result, axes) if keepdims else result


@implements(linalg.matrix_norm)
def matrix_norm(x: Value, *, keepdims: bool = False, ord: Any = "fro") -> Value:
    return norm(x, ord, (-2, -1), keepdims)

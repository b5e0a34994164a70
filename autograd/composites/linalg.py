"""`np.linalg`, from the factors that have rules."""

import operator
from typing import Any

import numpy as np
from numpy import linalg

from ..core import Function, Value
from ..messages.exits import refusal
from ..ops.copies import freeze
from ..ops.operands import as_floats, as_operand
from ..ops.table import implements
from ..rules import linalg as factors, spectra
from ..rules.elementwise import is_complex, nonzero
from ..rules.reduce import axes_of, merged_last, promoted
from ..rules.steps import on_values, with_value
from .statistics import root, squared_size


def _result_class(factorise: Function) -> Any:
    """NumPy's named tuple, which has no public name."""
    return type(factorise(np.eye(1)))


EigResult, EighResult = _result_class(linalg.eig), _result_class(linalg.eigh)
QRResult, SVDResult = _result_class(linalg.qr), _result_class(linalg.svd)
SlogdetResult = _result_class(linalg.slogdet)

implements(linalg.inv)(lambda a: factors.inv(a))
implements(linalg.det)(lambda a: factors.det(a))
implements(linalg.matrix_norm)(lambda x, *, ord=None, **options: norm(x, ord, (-2, -1), **options))
implements(linalg.svdvals)(lambda x: spectra.singular_values(x))
implements(linalg.eigvalsh)(lambda a, UPLO="L": spectra.eigenvalues(a, UPLO.upper(), True))
implements(linalg.eig)(lambda a: EigResult(spectra.general_values(a), spectra.general_vectors(a)))


@implements(linalg.eigvals)
def eigvals(a: Value) -> Value:
    # For large matrices, LAPACK finds them in another order when it finds their vectors too.
    values, paired = on_values(linalg.eigvals)(a), spectra.general_values(a)
    # Sort both along a slanted line, which no symmetry of a spectrum makes them tie on.
    wanted, found = (
        np.argsort(np.real(z * (3 + np.pi * 1j)) if is_complex(z) else z) for z in (values, paired)
    )
    order = np.take_along_axis(found, np.argsort(wanted), -1)
    return with_value(np.take_along_axis(paired, order, -1), values)


@implements(linalg.slogdet)
def slogdet(a: Value) -> Value:
    sign = factors.det_phase(a) if is_complex(a) else on_values(linalg.slogdet)(a)[0]
    return SlogdetResult(sign, factors.log_abs_det(a))


@implements(linalg.solve)
def solve(a: Value, b: Value) -> Value:
    b = as_operand(b)
    return factors.solve(a, b[:, None])[..., 0] if b.ndim == 1 else factors.solve(a, b)


@implements(linalg.cholesky)
def cholesky(a: Value, *, upper: bool = False) -> Value:
    return factors.cholesky(a.mT).mT if upper else factors.cholesky(a)


@implements(linalg.eigh)
def eigh(a: Value, UPLO: str = "L") -> Value:
    triangle = UPLO.upper()
    return EighResult(spectra.eigenvalues(a, triangle, False), spectra.eigenvectors(a, triangle))


@implements(linalg.svd)
def svd(a: Value, full_matrices: bool = True, compute_uv: bool = True) -> Value:
    if not compute_uv:
        return spectra.singular_values(a)
    if full_matrices and a.shape[-1] != a.shape[-2]:
        problem = "np.linalg.svd: the extra vectors of a full decomposition have no derivative."
        raise refusal(TypeError(f"{problem} Pass full_matrices=False."))
    u, v = spectra.apart(spectra.singular_vectors(a), a)
    return SVDResult(u, spectra.singular_values(a), factors.adjoint(v))


@implements(linalg.qr)
def qr(a: Value, mode: str = "reduced") -> Value:
    if mode not in ("reduced", "r") and (mode != "complete" or a.shape[-2] > a.shape[-1]):
        problem = f"np.linalg.qr: mode={mode!r} has no derivative."
        raise refusal(TypeError(f"{problem} Use 'reduced' or 'r'."))
    r = factors.triangular(a)
    return r if mode == "r" else QRResult(factors.orthonormal(a), r)


@implements(linalg.pinv)
def pinv(a: Value, rcond: Any = None, *, rtol: Any = ...) -> Value:
    eps = max(a.shape[-2:]) * float(np.finfo(np.result_type(a, 1.0)).eps)
    if rcond is not None and rtol is not ...:
        raise ValueError("rcond and rtol are the same thing. Give only one.")
    if rcond is None:  # NumPy has one default where rtol is left out, and another for None
        rcond = 1e-15 if rtol is ... else eps if rtol is None else rtol
    rcond, round_off = np.asarray(rcond), 100 * eps
    if np.any(rcond > round_off):  # what such a cutoff drops bears on the gradient
        u, s, vt = linalg.svd(a, full_matrices=False)
        dropped = (s > round_off * s[..., :1]) & (s <= rcond[..., None] * s[..., :1])
        u, vt = np.where(dropped[..., None, :], u, 0), np.where(dropped[..., None], vt, 0)
        a = a - (u * np.where(dropped, s, 0)[..., None, :]) @ vt
    return factors.pinv(a, rcond)


@implements(linalg.lstsq)
def lstsq(a: Value, b: Value, rcond: float | None = None) -> tuple[Value, ...]:
    a, b = as_operand(a), as_operand(b)
    solution, residuals, rank, sizes = on_values(linalg.lstsq)(a, b, rcond)
    # LAPACK works in double precision, whose epsilon also replaces a cutoff outside (0, 1).
    a, b, eps = promoted(a, np.float64), promoted(b, np.float64), np.finfo(np.float64).eps
    x = linalg.pinv(a, eps * max(a.shape) if rcond is None else rcond if 0 < rcond < 1 else eps) @ b
    squares = np.atleast_1d(np.sum(squared_size(b - a @ x), 0))[: len(residuals)]
    return (
        with_value(x, solution),
        with_value(squares, residuals),
        rank,
        with_value(linalg.svdvals(a), sizes),
    )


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
        return a
    half = matrix_power(a @ a, n // 2)
    return (half @ a if n == 3 else a @ half) if n % 2 else half  # in NumPy's order


def _vector_norm(x: Value, ord: Any) -> Value:
    """Along the last axis."""
    if isinstance(ord, str):
        raise ValueError(f"Vectors have no norm {ord!r}. Use a number.")
    if ord is None or ord == 2:
        return root(lambda x: np.sum(squared_size(x), -1), x)
    if ord == 0:
        return np.sum(np.where(False, abs(x), x != 0), -1)  # in the graph, with slope 0
    if ord == 1 or (ord == np.inf and not x.shape[-1]):
        return np.sum(abs(x), -1)
    if abs(ord) == np.inf:
        return (np.max if ord > 0 else np.min)(abs(x), -1)
    return root(lambda x: np.sum(_powers(x, float(ord)), -1), x, float(ord))


def _powers(x: Value, ord: float) -> Value:
    if ord > 0 and ord % 2 == 0:  # an even power is smooth at 0, which `abs` would hide
        return squared_size(x) ** (ord / 2)
    if 1 < ord < 2:
        return abs(x) ** ord
    # At 0 it is flat to second order, or has a cusp, where the gradient is 0 as at a kink.
    return np.where(x == 0, 0 if ord > 0 else np.inf, nonzero(abs(x)) ** ord)


def _matrix_norm(x: Value, ord: Any) -> Value:
    """Over the last two axes."""
    if ord in (None, "fro", "f"):
        return root(lambda x: np.sum(squared_size(x), (-2, -1)), x)
    if ord == "nuc":
        return _vector_norm(linalg.svdvals(x), 1)
    if ord not in (1, -1, 2, -2, np.inf, -np.inf):
        raise ValueError(f"Matrices have no norm {ord!r}. Use 'fro', 'nuc', ±1, ±2 or ±inf.")
    sizes = linalg.svdvals(x) if abs(ord) == 2 else np.sum(abs(x), -2 if abs(ord) == 1 else -1)
    return _vector_norm(sizes, np.inf if ord > 0 else -np.inf)


@implements(linalg.vector_norm)
def vector_norm(x: Value, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Value:
    result = _vector_norm(merged_last(as_floats(x), axes_of(x, axis)), freeze(ord))
    return np.expand_dims(result, axes_of(x, axis)) if keepdims else result


@implements(linalg.norm)
def norm(x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    axes = axes_of(x, axis)
    if len(axes) == 1 or (ord is None and axis is None):
        return vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError(f"np.linalg.norm works over one axis or two, not {len(axes)}. Pass axis=.")
    result = _matrix_norm(np.moveaxis(as_floats(x), axes, (-2, -1)), freeze(ord))
    return np.expand_dims(result, axes) if keepdims else result

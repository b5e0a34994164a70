"""`scipy.linalg`, for tensors. A tensor is never overwritten, whatever `overwrite_a` allows."""

from typing import Any

import numpy as np
import scipy.linalg

from ..core import Op, Value
from ..ops.operands import as_floats, as_operand, value_of
from ..ops.tracing import opaque
from ..rules.elementwise import nonzero
from ._bridge import instead_of, names_of, require

__all__ = scipy.linalg.__all__
__getattr__ = names_of(scipy.linalg)


def _triangle(a: Value, lower: bool, skip: int = 0) -> Value:
    return np.tril(a, -skip) if lower else np.triu(a, skip)


def _require_finite(*operands: Value) -> None:
    for x in operands:
        require(np.isfinite(x), "An array must not contain infs or NaNs, with check_finite=True.")


def _substitute(a: Value, b: Value, lower: bool, unit: bool) -> Value:
    return scipy.linalg.solve_triangular(a, b, lower=lower, unit_diagonal=unit, check_finite=False)


def _columns_vjp(g: Value, x: Value, a: Value, b: Value, lower: bool, unit: bool) -> Value:
    return _solve(a.mT, g, lower=not lower, unit=unit)


def _matrix_vjp(g: Value, x: Value, a: Value, b: Value, lower: bool, unit: bool) -> Value:
    return -_triangle(_columns_vjp(g, x, a, b, lower, unit) @ x.mT, lower, skip=int(unit))


_solve: Op = Op(opaque(_substitute, pure=True), _matrix_vjp, _columns_vjp, name="solve_triangular")


@instead_of(scipy.linalg.solve_triangular)
def solve_triangular(
    a: Any,
    b: Any,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    a, b = as_operand(a), as_operand(b)
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"solve_triangular takes trans=0, 1, 2, 'N', 'T' or 'C', not {trans!r}.")
    if check_finite:
        _require_finite(a, b)
    if trans in (2, "C"):
        a = np.conj(a)
    if trans not in (0, "N"):
        a, lower = a.mT, not lower
    columns = b[:, None] if b.ndim == 1 else b
    x = _solve(a, columns, lower=lower, unit=bool(unit_diagonal))
    return x[..., 0] if b.ndim == 1 else x


@instead_of(scipy.linalg.cholesky)
def cholesky(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    a = np.atleast_2d(as_operand(a))
    if check_finite:
        _require_finite(a)
    return np.linalg.cholesky(a, upper=not lower)


@instead_of(scipy.linalg.cho_factor)
def cho_factor(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Any, bool]:
    a = np.atleast_2d(as_operand(a))
    untouched = _triangle(a, not lower, skip=1)  # LAPACK leaves it beside the factor
    return cholesky(a, lower, check_finite=check_finite) + untouched, lower


@instead_of(scipy.linalg.cho_solve)
def cho_solve(
    c_and_lower: tuple[Any, Any], b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    c, b = as_operand(c_and_lower[0]), as_operand(b)
    lower = bool(np.all(c_and_lower[1]))  # for a stack, SciPy's cho_factor gives an array of them
    x = b[:, None] if b.ndim == 1 else b
    for trans in "NC" if lower else "CN":  # the matrix is c cᴴ, or cᴴ c
        x = solve_triangular(c, x, trans, lower, check_finite=check_finite)
    return x[..., 0] if b.ndim == 1 else x


def _expm_vjp(g: Value, out: Value, a: Value) -> Value:
    # The derivative of expm at A along E is the top right block of expm([[A, E], [0, A]]).
    # That is linear in E, which is scaled to 1: a large one would cost the exponential its digits.
    size = nonzero(np.max(abs(value_of(g)), (-2, -1), keepdims=True, initial=0))
    n = a.shape[-1]
    blocks = np.block([[a.mT, g / size], [np.zeros(a.shape, a.dtype), a.mT]])
    return size * _expm(blocks)[..., :n, n:]


_expm: Op = Op(opaque(scipy.linalg.expm, pure=True), _expm_vjp)


@instead_of(scipy.linalg.expm)
def expm(A: Any) -> Any:
    A = as_floats(A)
    return _expm(A.reshape(1, 1) if A.ndim < 2 and A.size == 1 else A)


@instead_of(scipy.linalg.block_diag)
def block_diag(*arrs: Any) -> Any:
    blocks = [np.atleast_2d(as_operand(a)) for a in arrs]
    stack = np.broadcast_shapes(*(a.shape[:-2] for a in blocks))
    rows, left, width = [], 0, sum(a.shape[-1] for a in blocks)
    for a in blocks:
        margins = [(0, 0)] * (a.ndim - 1) + [(left, width - left - a.shape[-1])]
        rows.append(np.broadcast_to(np.pad(a, margins), (*stack, a.shape[-2], width)))
        left += a.shape[-1]
    return np.concatenate(rows, -2)

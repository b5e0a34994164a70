"""`scipy.linalg`, for tensors. A tensor is never overwritten, whatever `overwrite_a` allows."""

from typing import Any

import numpy as np
import scipy.linalg

from ..core import Op, Value
from ..ops.operands import as_floats, as_operand, cast, value_of
from ..ops.tracing import opaque
from ..rules.elementwise import nonzero
from ..rules.linalg import adjoint, eye_like
from ..transforms.batch_rules import batches, on_matrices
from ._bridge import instead_of, require

__all__ = scipy.linalg.__all__
__getattr__, __dir__ = scipy.linalg.__getattribute__, scipy.linalg.__dir__


def _triangle(a: Value, lower: bool, skip: int = 0) -> Value:
    return np.tril(a, -skip) if lower else np.triu(a, skip)


def _operand(x: Any, check_finite: bool = True) -> Value:
    x = as_operand(x)
    if check_finite:
        require(np.isfinite(x), "An array must not contain infs or NaNs, with check_finite=True.")
    return x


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
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    check_finite: bool = True,
) -> Any:
    """The `x` for which `a @ x = b`, from one triangle of `a`.

    >>> ag.grad(lambda b: solve_triangular([[2, 1], [0, 1]], b)[0])(np.ones(2))
    array([ 0.5, -0.5])
    """
    a, b = _operand(a, check_finite), _operand(b, check_finite)
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"solve_triangular takes trans=0, 1, 2, 'N', 'T' or 'C', not {trans!r}.")
    if trans in (2, "C"):
        a = np.conj(a)
    if trans not in (0, "N"):
        a, lower = a.mT, not lower
    columns = b[:, None] if b.ndim == 1 else b
    x = _solve(a, columns, lower=lower, unit=bool(unit_diagonal))
    return x[..., 0] if b.ndim == 1 else x


@instead_of(scipy.linalg.cholesky)
def cholesky(a: Any, lower: bool = False, check_finite: bool = True) -> Any:
    """The triangular root of a positive definite matrix.

    >>> ag.grad(lambda a: cholesky(a).sum())(np.array([[4.0]]))
    array([[0.25]])
    """
    return np.linalg.cholesky(np.atleast_2d(_operand(a, check_finite)), upper=not lower)


@instead_of(scipy.linalg.cho_factor)
def cho_factor(a: Any, lower: bool = False, check_finite: bool = True) -> tuple[Any, bool]:
    """The root, in the form that `cho_solve` takes.

    >>> cho_factor(ag.Tensor([[4.0]]))
    (Tensor([[2.]]), False)
    """
    factor = cholesky(a, lower, check_finite=check_finite)
    if np.lib.NumpyVersion(scipy.__version__) < "1.18.0.dev0":  # these keep the other triangle
        factor = factor + _triangle(np.atleast_2d(as_operand(a)), not lower, skip=1)
    return factor, lower


@instead_of(scipy.linalg.cho_solve)
def cho_solve(c_and_lower: tuple[Any, Any], b: Any, check_finite: bool = True) -> Any:
    """The `x` for which `a @ x = b`, from the root of `a`.

    >>> ag.grad(lambda b: cho_solve(cho_factor(4 * np.eye(1)), b).sum())(np.ones(1))
    array([0.25])
    """
    c, b = _operand(c_and_lower[0], check_finite), _operand(b, check_finite)
    is_lower = as_operand(c_and_lower[1])[..., None, None]  # a stack may have a flag for each
    factor = np.where(is_lower, c, adjoint(c))
    x = b[:, None] if b.ndim == 1 else b
    for trans in "NC":  # the matrix is the factor times its adjoint
        x = solve_triangular(factor, x, trans, lower=True, check_finite=False)
    return x[..., 0] if b.ndim == 1 else x


def _as_assumed(a: Value, structure: str | None, lower: bool) -> Value:
    """The matrix that SciPy works with. It reads only the entries that the structure needs."""
    if structure in (None, "gen", "general", "banded"):
        return a
    if structure in ("diagonal", "tridiagonal"):
        width = int(structure == "tridiagonal")
        return np.tril(np.triu(a, -width), width)
    if structure in ("lower triangular", "upper triangular"):
        return _triangle(a, structure == "lower triangular")
    beside = _triangle(a, lower, skip=1)
    if structure in ("sym", "symmetric"):
        return _triangle(a, lower) + beside.mT
    if structure in ("her", "hermitian", "pos", "positive definite"):
        return np.real(_triangle(a, lower) - beside) + beside + adjoint(beside)
    raise ValueError(f"assume_a={structure!r} is no structure that SciPy knows. Leave it out.")


@instead_of(scipy.linalg.solve)
def solve(
    a: Any,
    b: Any,
    lower: bool = False,
    check_finite: bool = True,
    assume_a: Any = None,
    transposed: bool = False,
) -> Any:
    """The `x` for which `a @ x = b`.

    >>> ag.grad(lambda b: solve(np.diag([2, 4]), b).sum())(np.ones(2))
    array([0.5 , 0.25])
    """
    a = _as_assumed(np.atleast_2d(_operand(a, check_finite)), assume_a, lower)
    a, b = a.mT if transposed else a, np.atleast_1d(_operand(b, check_finite))
    if assume_a in ("pos", "positive definite"):  # this way raises if it is not
        return cho_solve((np.linalg.cholesky(a), True), b, check_finite=False)
    return np.linalg.solve(a, b)


@instead_of(scipy.linalg.inv)
def inv(a: Any, **options: Any) -> Any:
    """The inverse matrix.

    >>> ag.grad(lambda a: inv(a).sum())(np.array([[2.0]]))
    array([[-0.25]])
    """
    a = np.atleast_2d(as_floats(a))
    if options.get("assume_a") == "diagonal":  # SciPy would hand the other entries through
        require(a * (1 - eye_like(a)) == 0, "inv was told of a diagonal matrix, but got another.")
    return solve(a, eye_like(a), **options)


@instead_of(scipy.linalg.det)
def det(a: Any, check_finite: bool = True) -> Any:
    """The determinant.

    >>> ag.grad(det)(np.diag([2.0, 4.0])).diagonal()
    array([4., 2.])
    """
    a = _operand(a, check_finite)
    return np.linalg.det(cast(a, np.promote_types(a.dtype, np.float64)))  # as SciPy's, in double


def _expm_vjp(g: Value, out: Value, a: Value) -> Value:
    # The derivative of expm at A along E is the top right block of expm([[A, E], [0, A]]).
    # That is linear in E, which is scaled to 1: a large one would cost the exponential its digits.
    size = nonzero(np.max(abs(value_of(g)), (-2, -1), keepdims=True, initial=0))
    n = a.shape[-1]
    blocks = np.block([[a.mT, g / size], [np.zeros(a.shape, a.dtype), a.mT]])
    return size * _expm(blocks)[..., :n, n:]


_expm: Op = Op(opaque(scipy.linalg.expm, pure=True), _expm_vjp)
batches(_solve, _expm)(on_matrices)


@instead_of(scipy.linalg.expm)
def expm(A: Any) -> Any:
    """The exponential of a matrix.

    >>> print(ag.grad(lambda t: np.trace(expm(t * np.eye(2))))(0.0).round(9))
    2.0
    """
    A = as_floats(A)
    return _expm(A.reshape(1, 1) if A.ndim < 2 and A.size == 1 else A)


@instead_of(scipy.linalg.block_diag)
def block_diag(*arrs: Any) -> Any:
    """A matrix with these blocks along its diagonal.

    >>> block_diag(ag.Tensor([[1.0, 2.0]]), 3).tolist()
    [[1.0, 2.0, 0.0], [0.0, 0.0, 3.0]]
    """
    blocks = [np.atleast_2d(as_operand(a)) for a in arrs]
    stack = np.broadcast_shapes(*(a.shape[:-2] for a in blocks))
    rows, left, width = [], 0, sum(a.shape[-1] for a in blocks)
    for a in blocks:
        margins = [(0, 0)] * (a.ndim - 1) + [(left, width - left - a.shape[-1])]
        rows.append(np.broadcast_to(np.pad(a, margins), (*stack, a.shape[-2], width)))
        left += a.shape[-1]
    return np.concatenate(rows, -2)

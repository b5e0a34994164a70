"""How an eigenvector moves: solving (λ - b) x = g at right angles to the vector of λ.

Each column of `g` has its own λ. The other eigenvectors give a quick way to the solution, but where
their values tie they have no derivative. So the solve is an operation, whose rules are those of an
inverse and read no vector at all.
"""

import numpy as np
from numpy import linalg

from ..core import Function, Op, Value
from ..ops.tracing import opaque
from .elementwise import conj
from .linalg import adjoint, in_conjugates


def dots(x: Value, y: Value) -> Value:
    """The inner product of each column of `x` with that of `y`, as a row."""
    return np.sum(conj(x) * y, -2, keepdims=True)


def across(v: Value, x: Value) -> Value:
    """Each column of `x`, less its part along that of the unit vectors `v`."""
    return x - v * dots(v, x)


def _solver(forward: Function) -> Op:
    """The operation `(g, b, shifts, basis, weights, flipped)`.

    The last three are constants for `forward`: the eigenvectors, 1 / (values[j] - values[i]), and
    whether `b` is the adjoint of the matrix that those belong to.
    """

    def of_g(h: Value, _x: Value, _g: Value, b: Value, shifts: Value, *constants: Value) -> Value:
        basis, weights, flipped = constants
        return solve(h, adjoint(b), conj(shifts), basis, weights, not flipped)

    def of_b(h: Value, x: Value, *operands: Value) -> Value:
        return of_g(h, x, *operands) @ adjoint(x)

    def of_shifts(h: Value, x: Value, *operands: Value) -> Value:
        return -dots(x, of_g(h, x, *operands))

    rules = in_conjugates(of_g), in_conjugates(of_b), in_conjugates(of_shifts)
    solve = Op(forward, *rules, None, None, None, name="shifted_solve")
    return solve


def _hermitian(
    g: Value, _b: Value, _shifts: Value, basis: Value, weights: Value, _flipped: bool
) -> Value:
    return basis @ (weights * (adjoint(basis) @ g))


def _general(
    g: Value, b: Value, shifts: Value, basis: Value, weights: Value, flipped: bool
) -> Value:
    if basis.size and np.any(linalg.cond(basis, 1) > np.finfo(basis.dtype).eps ** -0.5):
        return _column_by_column(g, b, shifts, basis)
    if flipped:
        return linalg.solve(adjoint(basis), conj(weights) * (adjoint(basis) @ across(basis, g)))
    return across(basis, basis @ (weights * linalg.solve(basis, g)))


def _column_by_column(g: Value, b: Value, shifts: Value, basis: Value) -> Value:
    """The slow way, for a matrix with a Jordan block, whose eigenvectors are no basis."""
    g, b, shifts, basis = np.broadcast_arrays(g, b, shifts, basis)
    x = g.astype(np.result_type(g, basis))
    is_needed = np.any(g != 0, -2) & np.all(np.isfinite(g), -2)  # zeros and NaNs stay as they are
    for *matrix, j in np.argwhere(is_needed):
        column = (*matrix, slice(None), slice(j, j + 1))
        shifted = shifts[column] * np.eye(b.shape[-1]) - b[*matrix]
        bordered = np.block([[shifted, basis[column]], [adjoint(basis[column]), 0]])
        x[column] = linalg.solve(bordered, np.vstack([g[column], 0]))[:-1]
    return x


solve_hermitian = _solver(_hermitian)
solve_general = _solver(opaque(_general, pure=True))

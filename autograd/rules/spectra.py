"""Eigenvalues and singular values, with their vectors.

Values and vectors are separate operations, so values have a gradient where vectors have none.
"""

import numpy as np
from numpy import linalg

from ..core import Op, Value
from ..ops.unused import ReadsUsed
from .elementwise import conj, is_complex, nan_where
from .linalg import adjoint, eye_like, in_conjugates, into_triangle, round_off, unless_arbitrary


def _tied(values: Value) -> Value:
    """Which values equal another, up to round-off: a row, to stand above their vectors."""
    gaps = abs(values[..., None, :] - values[..., None])
    return np.sum(gaps <= round_off(values)[..., None], -2, keepdims=True) > 1


def _inverse_gaps(values: Value) -> Value:
    """1 / (values[j] - values[i]), and 0 where the two are equal."""
    gaps = values[..., None, :] - values[..., None]
    return 1 / np.where(abs(gaps) <= round_off(values)[..., None], np.inf, gaps)


def _of_used(vectors: Value, used: Value) -> Value:
    """Only the vectors of the `used` values, so that other values' ties spoil no higher order."""
    return vectors if used is True else np.where(used[..., None, :], vectors, 0)


def _anchored(g: Value, vectors: Value, row: Value) -> Value:
    """`g`, corrected for the way that a complex vector's phase turns as the matrix changes.

    LAPACK picks the phase that makes the entry in `row` real. Its imaginary part never changes,
    so its gradient there is free, and is set to cancel the dependence of the rest on the phase.
    """
    if not is_complex(vectors):
        return g
    anchors = np.arange(vectors.shape[-2])[:, None] == row
    anchor = np.real(np.sum(np.where(anchors, vectors, 0), -2, keepdims=True))
    turning = np.imag(np.sum(conj(vectors) * g, -2, keepdims=True))
    small = float(np.finfo(anchor.dtype).eps) ** 0.5
    lost = abs(anchor) < small  # round-off decides the phase, which the loss had better ignore
    matters = abs(turning) > small * np.sum(abs(g), -2, keepdims=True)
    correction = nan_where(lost & matters, turning / np.where(lost, np.inf, anchor))
    return g - 1j * np.where(anchors, correction, 0)


@in_conjugates
def _eigenvalues_vjp(
    g: Value, out: Value, a: Value, triangle: str, alone: bool, used: Value = True
) -> Value:
    v = _of_used(eigenvectors(a, triangle), used)
    return into_triangle((v * g[..., None, :]) @ adjoint(v), triangle)


@in_conjugates
def _eigenvectors_vjp(g: Value, v: Value, a: Value, triangle: str, used: Value = True) -> Value:
    values = eigenvalues(a, triangle, True)
    g = unless_arbitrary(g, used, _tied(values))
    g = _anchored(g, v, 0 if triangle == "L" else v.shape[-2] - 1)
    return into_triangle(v @ (_inverse_gaps(values) * (adjoint(v) @ g)) @ adjoint(v), triangle)


def _eigenvalues(a: Value, triangle: Value, alone: bool) -> Value:
    """Of a Hermitian matrix. LAPACK has another method for the values `alone`."""
    return linalg.eigvalsh(a, triangle) if alone else linalg.eigh(a, triangle)[0]


eigenvalues: Op = ReadsUsed(_eigenvalues, _eigenvalues_vjp, None, None, name="eigenvalues")
eigenvectors: Op = ReadsUsed(
    lambda a, triangle: linalg.eigh(a, triangle)[1], _eigenvectors_vjp, None, name="eigenvectors"
)


def _general_values_vjp(g: Value, out: Value, a: Value, used: Value = True) -> Value:
    v, tied = general_vectors(a), _tied(out)[..., 0, :]
    left = linalg.inv(v)
    # Tied values with all but parallel vectors (a Jordan block) move as a root of the change.
    defective = tied & (np.sum(abs(left), -1) > float(np.finfo(out.dtype).eps) ** -0.5)
    g = nan_where(defective & used, g)
    return ((v * g[..., None, :]) @ left).mT


@in_conjugates
def _general_vectors_vjp(g: Value, v: Value, a: Value, used: Value = True) -> Value:
    values = general_values(a)
    g = unless_arbitrary(g, used, _tied(values))
    if is_complex(v) and v.size:  # each vector's largest entry is made real
        g = _anchored(g, v, np.argmax(abs(v) * (np.imag(v) == 0), -2, keepdims=True))
    g = g - v * np.real(np.sum(conj(v) * g, -2, keepdims=True))  # their length stays 1
    return linalg.solve(adjoint(v), conj(_inverse_gaps(values)) * (adjoint(v) @ g)) @ adjoint(v)


general_values: Op = ReadsUsed(lambda a: linalg.eig(a)[0], _general_values_vjp, name="eigenvalues")
general_vectors: Op = ReadsUsed(
    lambda a: linalg.eig(a)[1], _general_vectors_vjp, name="eigenvectors"
)


def _both_sides(a: Value) -> Value:
    """The left singular vectors above the right ones: complex pairs share their phase."""
    u, _, vh = linalg.svd(a, full_matrices=False)
    return np.concatenate([u, adjoint(vh)], -2)


def apart(both: Value, a: Value) -> tuple[Value, Value]:
    """`u` and `v`, with `a = (u * s) @ adjoint(v)`."""
    return both[..., : a.shape[-2], :], both[..., a.shape[-2] :, :]


def _vanishing(s: Value, a: Value) -> Value:
    """Where a singular value of 0 leaves its longer vector free: in direction, or in phase."""
    return (s <= round_off(s))[..., None, :] & (a.shape[-2] != a.shape[-1] or is_complex(a))


@in_conjugates
def _singular_values_vjp(g: Value, s: Value, a: Value, used: Value = True) -> Value:
    u, v = apart(_of_used(singular_vectors(a), used), a)
    return (u * g[..., None, :]) @ adjoint(v)


@in_conjugates
def _singular_vectors_vjp(g: Value, out: Value, a: Value, used: Value = True) -> Value:
    s, (rows, columns) = singular_values(a), a.shape[-2:]
    is_longer = (np.arange(rows + columns)[:, None] < rows) == (rows >= columns)
    g = unless_arbitrary(g, used, _tied(s))
    g = unless_arbitrary(g, used & is_longer, _vanishing(s, a) & is_longer)
    g = _anchored(g, out, rows if rows >= columns else 0)
    (u, v), (of_u, of_v) = apart(out, a), apart(g, a)
    if rows < columns:
        return adjoint(_tall_vjp(of_v, of_u, v, s, u, a))
    return _tall_vjp(of_u, of_v, u, s, v, a)


def _tall_vjp(of_u: Value, of_v: Value, u: Value, s: Value, v: Value, a: Value) -> Value:
    left, right = adjoint(u) @ of_u, adjoint(v) @ of_v
    left_turn, right_turn = left - adjoint(left), right - adjoint(right)
    s_i, s_j = s[..., None], s[..., None, :]
    weights = _inverse_gaps(s) / np.where(s_i + s_j == 0, 1, s_i + s_j)  # 1 / (s_j**2 - s_i**2)
    result = u @ (weights * (left_turn * s_j + s_i * right_turn))
    if u.shape[-2] > u.shape[-1] or is_complex(u):  # u also leaves its span, or turns its phase
        free = of_u - u @ (left - eye_like(s) * left_turn / 2)
        result = result + free / np.where(_vanishing(s, a), 1, s_j)
    return result @ adjoint(v)


singular_values: Op = ReadsUsed(
    lambda a: linalg.svd(a, compute_uv=False), _singular_values_vjp, name="singular_values"
)
singular_vectors: Op = ReadsUsed(_both_sides, _singular_vectors_vjp, name="singular_vectors")

# These jump where values change places, or where LAPACK flips a vector.
FACTORS = {eigenvalues, eigenvectors, general_values, general_vectors}
FACTORS |= {singular_values, singular_vectors}

"""Eigenvalues and singular values, with their vectors.

Values and vectors are separate operations, so values have a gradient where vectors have none.
A rule reads only the vectors that the result uses, so ties among the others spoil no higher order.
"""

from typing import NamedTuple

import numpy as np
from numpy import linalg

from ..core import Op, Value
from ..ops.operands import value_of
from ..ops.unused import ReadsUsed
from .elementwise import conj, is_complex, nan_where, nonzero
from .linalg import adjoint, eye_like, in_conjugates, into_triangle, round_off
from .shifted import across, dots, solve_general, solve_hermitian
from .steps import with_value


def _tied(values: Value) -> Value:
    """Which values equal another, up to round-off: a row, to stand above their vectors."""
    gaps = abs(values[..., None, :] - values[..., None])
    return np.sum(gaps <= round_off(values)[..., None], -2, keepdims=True) > 1


def _inverse_gaps(values: Value) -> Value:
    """1 / (values[j] - values[i]), and 0 where the two are equal."""
    gaps = values[..., None, :] - values[..., None]
    return 1 / np.where(abs(gaps) <= round_off(values)[..., None], np.inf, gaps)


def _columns(used: Value) -> Value:
    """The columns of which some entry is used, as a row."""
    return used if used is True else np.any(used, -2, keepdims=True)


def _only(wanted: Value, vectors: Value) -> Value:
    """The vectors, with 0 for those that are not `wanted`, which then count as unused."""
    return vectors if wanted is True else np.where(wanted, vectors, 0)


def _of_used(vectors: Value, used: Value) -> Value:
    """Only the vectors of the `used` values."""
    return vectors if used is True else _only(used[..., None, :], vectors)


def _anchored(g: Value, vectors: Value, row: Value) -> Value:
    """`g`, corrected for the way that a complex vector's phase turns as the matrix changes.

    LAPACK picks the phase that makes the entry in `row` real. Its imaginary part never changes,
    so its gradient there is free, and is set to cancel the dependence of the rest on the phase.
    """
    if not is_complex(vectors):
        return g
    anchors = np.arange(vectors.shape[-2])[:, None] == row
    anchor = np.real(np.sum(np.where(anchors, vectors, 0), -2, keepdims=True))
    turning = np.imag(dots(vectors, g))
    small = float(np.finfo(anchor.dtype).eps) ** 0.5
    lost = abs(anchor) < small  # round-off decides the phase, which the loss had better ignore
    matters = abs(turning) > small * np.sum(abs(g), -2, keepdims=True)
    correction = nan_where(lost & matters, turning / np.where(lost, np.inf, anchor))
    return g - 1j * np.where(anchors, correction, 0)


def _through_vectors(g: Value, v: Value, b: Value, basis: Value, weights: Value) -> Value:
    """The gradient of a Hermitian `b`, from that of some of its vectors: (λ - b) dv = db v."""
    values = np.real(dots(v, b @ v))
    x = solve_hermitian(across(v, g), b, values, basis, weights, False)
    return across(v, x) @ adjoint(v)


@in_conjugates
def _eigenvalues_vjp(
    g: Value, _out: Value, a: Value, triangle: str, _alone: bool, used: Value = True
) -> Value:
    v = _of_used(eigenvectors(a, triangle), used)
    return into_triangle((v * g[..., None, :]) @ adjoint(v), triangle)


@in_conjugates
def _eigenvectors_vjp(g: Value, basis: Value, a: Value, triangle: str, used: Value = True) -> Value:
    values, used = eigenvalues(value_of(a), triangle, True), _columns(used)
    v = _only(used, basis)
    g = nan_where(used & _tied(values), g)  # such a vector is arbitrary
    g = _anchored(g, v, 0 if triangle == "L" else v.shape[-2] - 1)
    half = (np.tril(a) if triangle == "L" else np.triu(a)) * (1 - eye_like(v) / 2)
    whole = half + adjoint(half)
    return into_triangle(_through_vectors(g, v, whole, basis, _inverse_gaps(values)), triangle)


def _eigenvalues(a: Value, triangle: Value, alone: bool) -> Value:
    """Of a Hermitian matrix. LAPACK has another method for the values `alone`."""
    return linalg.eigvalsh(a, triangle) if alone else linalg.eigh(a, triangle)[0]


eigenvalues: Op = ReadsUsed(_eigenvalues, _eigenvalues_vjp, None, None, name="eigenvalues")
eigenvectors: Op = ReadsUsed(
    lambda a, triangle: linalg.eigh(a, triangle)[1], _eigenvectors_vjp, None, name="eigenvectors"
)


def _solve_adjoint(g: Value, v: Value, a: Value, basis: Value, values: Value) -> Value:
    """An x for which adjoint(λ - a) @ x = g, with the λ of each vector in `v`."""
    shifts = conj(dots(v, a @ v))
    return solve_general(g, adjoint(a), shifts, basis, _inverse_gaps(value_of(values)), True)


def _left_vectors(v: Value, a: Value, basis: Value, values: Value) -> Value:
    """The partners of some vectors whose values are not tied, each scaled to a product of 1."""
    residuals = v * conj(dots(v, a @ v)) - adjoint(a) @ v
    left = v - _solve_adjoint(residuals, v, a, basis, values)
    return left / nonzero(dots(v, left))


@in_conjugates
def _general_values_vjp(g: Value, values: Value, a: Value, used: Value = True) -> Value:
    basis, used = general_vectors(a), used if used is True else used[..., None, :]
    tied = _tied(values)
    left = _left_vectors(_only(used & ~tied, basis), a, basis, values)
    # The partner of a tied vector depends on all the others.
    tied = tied & used
    partners = adjoint(
        linalg.inv(np.where(np.any(tied, -1, keepdims=True), basis, eye_like(basis)))
    )
    # Tied values with all but parallel vectors (a Jordan block) move as a root of the change.
    parallel = np.sum(abs(partners), -2, keepdims=True) > float(np.finfo(g.dtype).eps) ** -0.5
    g = nan_where(tied & parallel, g[..., None, :])
    return (np.where(tied, partners, left) * g) @ adjoint(_only(used, basis))


@in_conjugates
def _general_vectors_vjp(g: Value, basis: Value, a: Value, used: Value = True) -> Value:
    values, used = general_values(value_of(a)), _columns(used)
    tied = _tied(values)
    v = _only(used & ~tied, basis)
    g = nan_where(used & tied, g)
    if is_complex(v) and v.size:  # each vector's largest entry is made real
        g = _anchored(g, v, np.argmax(abs(v) * (np.imag(v) == 0), -2, keepdims=True))
    x = _solve_adjoint(across(v, g), v, a, basis, values)  # their length stays 1
    return (x - _left_vectors(v, a, basis, values) * dots(v, x)) @ adjoint(v)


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


@in_conjugates
def _singular_values_vjp(g: Value, _s: Value, a: Value, used: Value = True) -> Value:
    u, v = apart(_of_used(singular_vectors(a), used), a)
    return (u * g[..., None, :]) @ adjoint(v)


class _Side(NamedTuple):
    """The left or the right singular vectors, their gradient, and which of them are used."""

    vectors: Value
    gradient: Value
    used: Value


@in_conjugates
def _singular_vectors_vjp(g: Value, out: Value, a: Value, used: Value = True) -> Value:
    s, (rows, columns) = singular_values(a), a.shape[-2:]
    g = nan_where(_columns(used) & _tied(s), g)
    g = _anchored(g, _only(_columns(used), out), rows if rows >= columns else 0)
    masks = (True, True) if used is True else map(_columns, apart(used, a))
    u, v = map(_Side, apart(out, a), apart(g, a), masks)
    if rows == columns and not is_complex(a):  # each side is fixed by itself, even where s is 0
        return _through_right(u, s, v, a) + _through_right(v, s, u, a.mT).mT
    if rows < columns:
        return adjoint(_through_both(v, s, u, adjoint(a)))
    return _through_both(u, s, v, a)


def _through_both(u: _Side, s: Value, v: _Side, a: Value) -> Value:
    """Each u is a @ v, scaled to length 1. Where s is 0, that leaves it arbitrary."""
    vanishes, vectors = (s <= round_off(s))[..., None, :], _only(u.used, u.vectors)
    turning = u.gradient - vectors * np.real(dots(vectors, u.gradient))
    lengths = np.where(u.used & ~vanishes, s[..., None, :], 1)
    of_product = nan_where(u.used & vanishes, turning) / lengths
    return _through_right(u, s, v._replace(used=u.used | v.used), a, of_product)


def _through_right(u: _Side, s: Value, v: _Side, a: Value, of_product: Value = None) -> Value:
    """From the gradient of v, which holds the eigenvectors of adjoint(a) @ a, and that of a @ v."""
    # That square would drown small values in round-off. So we take the present v as our axes,
    # in which v is exactly the identity, and `a` exactly u * s.
    s, axes = value_of(s), value_of(v.vectors)
    a = with_value(a @ axes, value_of(u.vectors) * s[..., None, :])
    eye = np.broadcast_to(eye_like(axes), axes.shape)
    vectors = with_value(adjoint(axes) @ _only(v.used, v.vectors), _only(v.used, eye))
    g = adjoint(axes) @ v.gradient
    if of_product is not None:
        g = g + adjoint(a) @ of_product
    weights = _inverse_gaps(s) / nonzero(s[..., None] + s[..., None, :])  # the values are s**2
    of_square = _through_vectors(g, vectors, adjoint(a) @ a, eye, weights)
    of_a = a @ (of_square + adjoint(of_square))
    if of_product is not None:
        of_a = of_a + of_product @ adjoint(vectors)
    return of_a @ adjoint(axes)


singular_values: Op = ReadsUsed(
    lambda a: linalg.svd(a, compute_uv=False), _singular_values_vjp, name="singular_values"
)
singular_vectors: Op = ReadsUsed(_both_sides, _singular_vectors_vjp, name="singular_vectors")

# These jump where values change places, or where LAPACK flips a vector.
FACTORS = {eigenvalues, eigenvectors, general_values, general_vectors}
FACTORS |= {singular_values, singular_vectors}

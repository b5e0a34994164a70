"""Solvers, determinants and triangular factors, on matrices or stacks of them."""

import numpy as np
from numpy import linalg

from ..core import Function, Op, Value
from ..ops.tracing import opaque
from ..ops.unused import ReadsUsed
from .elementwise import conj, is_complex, nan_where
from .reduce import product_of_others


def adjoint(a: Value) -> Value:
    return conj(a.mT)


def in_conjugates(vjp: Function) -> Function:
    """For a rule written as books on matrices have it: with adjoints, for the conjugate of g."""
    return lambda g, *args, **settings: conj(vjp(conj(g), *args, **settings))


def eye_like(a: Value) -> Value:
    return np.eye(a.shape[-1], dtype=a.dtype)


def round_off(values: Value) -> Value:
    """The size below which a difference between `values`, along the last axis, is noise."""
    largest = np.max(abs(values), -1, keepdims=True, initial=0)
    return 16 * float(np.finfo(values.dtype).eps) * largest


def unless_arbitrary(g: Value, used: Value, arbitrary: Value) -> Value:
    """The gradient of some columns. An `arbitrary` one has none: NaN if it is used, even at 0."""
    return nan_where(arbitrary & np.any(np.broadcast_to(used, g.shape), -2, keepdims=True), g)


def into_triangle(g: Value, triangle: str = "L") -> Value:
    """NumPy reads a Hermitian matrix from one triangle, so all of the gradient is there."""
    both = (g + adjoint(g)) * (1 - eye_like(g) / 2)
    return np.tril(both) if triangle == "L" else np.triu(both)


def _scaled(g: Value) -> Value:
    return g[..., None, None]


inv = Op(linalg.inv, lambda g, out, _a: -out.mT @ g @ out.mT)
solve = Op(  # `b` holds columns
    linalg.solve,
    lambda g, out, a, _b: -linalg.solve(a.mT, g) @ out.mT,
    lambda g, _out, a, _b: linalg.solve(a.mT, g),
)
log_abs_det = Op(
    lambda a: linalg.slogdet(a)[1], lambda g, _out, a: _scaled(g) * linalg.inv(a).mT, name="slogdet"
)
det_phase = Op(  # of a complex matrix
    lambda a: linalg.slogdet(a)[0],
    lambda g, out, a: _scaled(np.imag(g * out) * 1j) * linalg.inv(a).mT,
    name="slogdet",
)


def _oriented_svd(a: Value) -> tuple[Value, Value, Value, Value]:
    """The factors of the conjugate of `a`, and the sign of the determinant of `a` itself."""
    u, s, vt = linalg.svd(a)
    return conj(u), s, conj(vt), _scaled(np.sign(linalg.det(u @ vt)))


def _cofactors(a: Value) -> Value:
    determinants = linalg.det(a)
    sizes, limits = abs(determinants), np.finfo(determinants.dtype)
    if not np.any((sizes < limits.tiny) | (sizes > limits.max)):
        return _scaled(determinants) * linalg.inv(a).mT
    # This form holds where the determinant is 0 or overflows, but is less exact if badly scaled.
    u, s, vt, sign = _oriented_svd(a)
    return sign * (u * product_of_others(s)[..., None, :]) @ vt


def _cofactors_along(a: Value, g: Value) -> Value:
    """The change of the cofactors as `a` moves along `g`."""
    u, s, vt, sign = _oriented_svd(a)
    eye, turned = eye_like(s), u.mT @ g @ vt.mT
    # Entry i, j is the product of all singular values but those two.
    pairs = product_of_others(np.where(eye, 1, s[..., None, :])) * (1 - eye)
    diagonal = pairs @ np.diagonal(turned, 0, -2, -1)[..., None]
    return sign * u @ (eye * diagonal - pairs * turned.mT) @ vt


def _third_derivative(h: Value, _out: Value, a: Value, g: Value) -> Value:
    # The determinant is linear in each row. So its change along g is the sum, over the rows i, of
    # the determinant with row i taken from g. That holds at any rank, and has no ties to fear.
    row_i = np.eye(a.shape[-1], dtype=bool)[:, :, None]
    a, g, h = (x[..., None, :, :] for x in (a, g, h))
    terms = cofactors_along(np.where(row_i, g, a), np.where(row_i, 0, h))
    return np.sum(np.where(row_i, 0, terms), -3)


cofactors_along: Op = Op(
    _cofactors_along, _third_derivative, lambda h, _out, a, g: cofactors_along(a, h)
)
cofactors = Op(opaque(_cofactors, pure=True), lambda g, _out, a: cofactors_along(a, g))
det = Op(linalg.det, lambda g, _out, a: _scaled(g) * cofactors(a))


@in_conjugates
def _cholesky_vjp(g: Value, out: Value, a: Value) -> Value:
    upper = adjoint(out)
    half = np.tril(upper @ g) * (1 - eye_like(a) / 2)
    return into_triangle(linalg.solve(upper, adjoint(linalg.solve(upper, half))))


cholesky = Op(linalg.cholesky, _cholesky_vjp)


def _free_columns(r: Value, a: Value) -> tuple[Value, Value]:
    """Which columns of q have no pivot to divide by, and which of them are arbitrary."""
    k = r.shape[-2]
    dependent = abs(np.diagonal(r, 0, -2, -1)) <= round_off(r.mT)[..., :k, 0]
    # The last column of a real square q is fixed by the others, whatever `a` holds.
    fixed = np.arange(k) == (k if is_complex(a) else a.shape[-2] - 1)
    arbitrary = np.cumsum(dependent & ~fixed, -1)[..., None, :] > 0
    return arbitrary | fixed, arbitrary


@in_conjugates
def _orthonormal_vjp(g: Value, q: Value, a: Value, used: Value = True) -> Value:
    r = triangular(a)
    return _through_q(unless_arbitrary(g, used, _free_columns(r, a)[1]), q, r, a)


@in_conjugates
def _triangular_vjp(g: Value, r: Value, a: Value, used: Value = True) -> Value:
    q, arbitrary = orthonormal(a), _free_columns(r, a)[1]  # and r is adjoint(q) @ a
    used = np.triu(np.broadcast_to(used, g.shape))
    g = unless_arbitrary(np.triu(g).mT, used.mT, arbitrary).mT
    return np.where(arbitrary, 0, q) @ g + _through_q(a @ adjoint(g), q, r, a)


def _through_q(g: Value, q: Value, r: Value, a: Value) -> Value:
    k = r.shape[-2]  # the later columns of a wide matrix have no bearing on q
    pivotless, arbitrary = _free_columns(r, a)
    q = np.where(arbitrary, 0, q)
    m = np.tril(adjoint(g) @ q) * (1 - eye_like(q) / 2)
    free = (g - q @ (m + adjoint(m))) * ~pivotless
    pivots = np.where(pivotless.mT, eye_like(q), r[..., :k])  # 0 over any pivot is 0
    later = np.zeros((*a.shape[:-1], a.shape[-1] - k), a.dtype)
    return np.concatenate([adjoint(linalg.solve(pivots, adjoint(free))), later], -1)


orthonormal: Op = ReadsUsed(lambda a: linalg.qr(a)[0], _orthonormal_vjp, name="qr")
triangular: Op = ReadsUsed(lambda a: linalg.qr(a, "r"), _triangular_vjp, name="qr")


def _pinv_vjp(g: Value, p: Value, a: Value, rcond: Value) -> Value:
    if a.shape[-2] < a.shape[-1]:
        return _pinv_vjp(g.mT, p.mT, a.mT, rcond).mT
    gh, ph = adjoint(g), adjoint(p)  # the brackets keep every square matrix to the short side
    left, right = gh @ (p @ ph), ph @ (p @ gh)
    return -ph @ (g @ ph) + (left - a @ (p @ left)) + (right - right @ (p @ a))


pinv = Op(linalg.pinv, in_conjugates(_pinv_vjp), None)  # for changes that keep the rank

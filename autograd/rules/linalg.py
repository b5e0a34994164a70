"""Solvers, determinants and triangular factors, on matrices or stacks of them."""

from typing import Any

import numpy as np
from numpy import linalg

from ..arrays import opaque
from ..core import Function, Op, Operand, Value
from .elementwise import conj, is_complex, undefined_where
from .reduce import product_of_others


def adjoint(a: Value) -> Value:
    return conj(a.mT)


def in_conjugates(vjp: Function) -> Function:
    """For a rule written as books on matrices have it: with adjoints, for the conjugate of g."""
    return lambda g, *args: conj(vjp(conj(g), *args))


def eye_like(a: Value) -> Value:
    return np.eye(a.shape[-1], dtype=a.dtype)


def round_off(values: Value) -> Value:
    """The size below which a difference between `values`, along the last axis, is noise."""
    largest = np.max(abs(values), -1, keepdims=True, initial=0)
    return 16 * float(np.finfo(values.dtype).eps) * largest


def nan_where(singular: Value, g: Value) -> Value:
    """A product, so that the NaN reaches forward derivatives too: they are this rule's reverse."""
    return g * np.where(singular, np.nan, np.ones((), g.dtype))


def while_constant(g: Value, singular: Value, a: Value) -> Value:
    """At a `singular` point, a rule's own derivative is right only while `g` stays constant."""
    return undefined_where(g, singular) if isinstance(a, Operand) else g


def into_triangle(g: Value, triangle: str = "L") -> Value:
    """NumPy reads a Hermitian matrix from one triangle, so all of the gradient is there."""
    both = (g + adjoint(g)) * (1 - eye_like(g) / 2)
    return np.tril(both) if triangle == "L" else np.triu(both)


def _scaled(g: Value) -> Value:
    return g[..., None, None]


inv = Op(linalg.inv, lambda g, out, a: -out.mT @ g @ out.mT)
solve = Op(  # `b` holds columns
    linalg.solve,
    lambda g, out, a, b: -linalg.solve(a.mT, g) @ out.mT,
    lambda g, out, a, b: linalg.solve(a.mT, g),
)
log_abs_det = Op(
    lambda a: linalg.slogdet(a)[1], lambda g, out, a: _scaled(g) * linalg.inv(a).mT, name="slogdet"
)
det_phase = Op(  # of a complex matrix
    lambda a: linalg.slogdet(a)[0],
    lambda g, out, a: _scaled(1j * np.imag(g * out)) * linalg.inv(a).mT,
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


def _cofactors_vjp(g: Value, out: Value, a: Value) -> Value:
    u, s, vt, sign = _oriented_svd(a)
    eye, turned = eye_like(s), u.mT @ g @ vt.mT
    # Entry i, j is the product of all singular values but those two.
    pairs = product_of_others(np.where(eye, 1, s[..., None, :])) * (1 - eye)
    diagonal = pairs @ np.diagonal(turned, 0, -2, -1)[..., None]
    return sign * u @ (eye * diagonal - pairs * turned.mT) @ vt


cofactors = Op(opaque(_cofactors, pure=True), _cofactors_vjp)
det = Op(linalg.det, lambda g, out, a: _scaled(g) * cofactors(a))


@in_conjugates
def _cholesky_vjp(g: Value, out: Value, a: Value) -> Value:
    upper = adjoint(out)
    half = np.tril(upper @ g) * (1 - eye_like(a) / 2)
    return into_triangle(linalg.solve(upper, adjoint(linalg.solve(upper, half))))


cholesky = Op(linalg.cholesky, _cholesky_vjp)


@in_conjugates
def _orthonormal_vjp(g: Value, q: Value, a: Value) -> Value:
    r = np.triu(adjoint(q) @ a)
    # A column that depends on those before it leaves q arbitrary from there on. Only the last
    # column of a real square matrix has no choice.
    dependent = abs(np.diagonal(r, 0, -2, -1)) <= round_off(a.mT)[..., 0]
    has_choice = np.arange(a.shape[-1]) < a.shape[-2] - (0 if is_complex(a) else 1)
    arbitrary = ((np.cumsum(dependent, -1) > 0) & has_choice)[..., None, :]
    sizes = np.sum(abs(g), -2, keepdims=True)
    undefined = np.any(arbitrary & (sizes > round_off(sizes)), -1, keepdims=True)
    g = nan_where(undefined, while_constant(g, arbitrary, a))
    m = np.tril(adjoint(g) @ q) * (1 - eye_like(r) / 2)
    free = np.where(has_choice & ~arbitrary, g - q @ (m + adjoint(m)), 0)
    r = np.where(dependent[..., None] & (eye_like(r) == 1), 1, r)  # any pivot will do for those
    return adjoint(linalg.solve(r, adjoint(free)))


orthonormal = Op(lambda a: linalg.qr(a)[0], _orthonormal_vjp, name="qr")  # `a` is not wide


@in_conjugates
def _pinv_vjp(g: Value, p: Value, a: Value, rcond: Any) -> Value:
    gh, ph = adjoint(g), adjoint(p)
    left, right = gh @ p @ ph, ph @ p @ gh
    return -ph @ g @ ph + (left - a @ (p @ left)) + (right - right @ p @ a)


pinv = Op(linalg.pinv, _pinv_vjp, None)  # for changes that keep the rank

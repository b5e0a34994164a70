"""Solvers and factorisations, on matrices or stacks of them.

Each factor is an operation of its own, so one that the loss does not use is never differentiated:
eigenvalues have a gradient where eigenvectors have none.
"""

from typing import Any

import numpy as np
from numpy import linalg

from ..arrays import opaque
from ..core import Op, Value
from .reduce import product_of_others


def _eye(a: Value) -> Value:
    return np.eye(a.shape[-1], dtype=a.dtype)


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


def _oriented_svd(a: Value) -> tuple[Value, Value, Value, Value]:
    u, s, vt = linalg.svd(a)
    return u, s, vt, _scaled(np.sign(linalg.det(u @ vt)))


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
    eye, turned = _eye(a), u.mT @ g @ vt.mT
    # Entry i, j is the product of all singular values but those two.
    pairs = product_of_others(np.where(eye, 1, s[..., None, :])) * (1 - eye)
    diagonal = pairs @ np.diagonal(turned, 0, -2, -1)[..., None]
    return sign * u @ (eye * diagonal - pairs * turned.mT) @ vt


cofactors = Op(opaque(_cofactors, pure=True), _cofactors_vjp)
det = Op(linalg.det, lambda g, out, a: _scaled(g) * cofactors(a))


def _into_lower(g: Value) -> Value:
    """NumPy reads a symmetric matrix from its lower triangle, so all of the gradient is there."""
    return np.tril(g) + np.tril(g.mT, -1)


def _cholesky_vjp(g: Value, out: Value, a: Value) -> Value:
    half = np.tril(out.mT @ g) * (1 - _eye(a) / 2)
    return _into_lower(linalg.solve(out.mT, linalg.solve(out.mT, half).mT))


cholesky = Op(linalg.cholesky, _cholesky_vjp)


def _inverse_gaps(values: Value, g: Value) -> Value:
    """1 / (values[j] - values[i]), and 0 on the diagonal.

    Vectors whose values tie have no derivative. That is NaN, unless `g` uses neither of them.
    """
    gaps = values[..., None, :] - values[..., None]
    ties = abs(gaps) <= _round_off(values)[..., None]
    used = np.any(g != 0, -2)
    undefined = ties & (used[..., None, :] | used[..., None]) & (_eye(values) == 0)
    return np.where(undefined, np.nan, np.where(ties, 0, 1 / np.where(ties, 1, gaps)))


def _round_off(values: Value) -> Value:
    largest = np.sort(abs(values))[..., -1:].sum(-1, keepdims=True)  # 0 if there are none
    return 16 * float(np.finfo(values.dtype).eps) * largest


def _eigenvalues_vjp(g: Value, out: Value, a: Value) -> Value:
    v = eigenvectors(a)
    return _into_lower((v * g[..., None, :]) @ v.mT)


def _eigenvectors_vjp(g: Value, v: Value, a: Value) -> Value:
    return _into_lower(v @ (_inverse_gaps(eigenvalues(a), g) * (v.mT @ g)) @ v.mT)


eigenvalues = Op(linalg.eigvalsh, _eigenvalues_vjp, name="eigenvalues")
eigenvectors = Op(lambda a: linalg.eigh(a)[1], _eigenvectors_vjp, name="eigenvectors")


def _singular_vectors_vjp(g: Value, u: Value, s: Value, vt: Value) -> Value:
    """The rule for `u`. Transposed, it is the rule for `vt`."""
    inner, columns = u.mT @ g, s[..., None, :]
    sums = columns + s[..., None]
    weights = _inverse_gaps(s, g) / np.where(sums == 0, 1, sums)
    result = u @ (weights * (inner - inner.mT) * columns)
    if u.shape[-2] > u.shape[-1]:  # the part of g outside the span of u
        unused = np.all(g == 0, -2, keepdims=True)
        vanishes = columns <= _round_off(s)[..., None]
        lengths = np.where(vanishes, np.where(unused, 1, s.dtype.type(np.nan)), columns)
        result = result + (g - u @ inner) / lengths
    return result @ vt


singular_values = Op(
    lambda a: linalg.svd(a, compute_uv=False),
    lambda g, out, a: (left_vectors(a) * g[..., None, :]) @ right_vectors(a),
    name="singular_values",
)
left_vectors: Op = Op(
    lambda a: linalg.svd(a, False)[0],
    lambda g, u, a: _singular_vectors_vjp(g, u, singular_values(a), right_vectors(a)),
    name="left_singular_vectors",
)
right_vectors: Op = Op(
    lambda a: linalg.svd(a, False)[2],
    lambda g, vt, a: _singular_vectors_vjp(g.mT, vt.mT, singular_values(a), left_vectors(a).mT).mT,
    name="right_singular_vectors",
)


def _orthonormal_vjp(g: Value, q: Value, a: Value) -> Value:
    m = g.mT @ q
    return linalg.solve(q.mT @ a, (g - q @ (np.tril(m) + np.tril(m, -1).mT)).mT).mT


orthonormal = Op(lambda a: linalg.qr(a)[0], _orthonormal_vjp, name="qr")  # `a` is not wide


def _pinv_vjp(g: Value, p: Value, a: Value, rcond: Any) -> Value:
    left, right = g.mT @ p @ p.mT, p.mT @ p @ g.mT
    return -p.mT @ g @ p.mT + (left - a @ (p @ left)) + (right - right @ p @ a)


pinv = Op(linalg.pinv, _pinv_vjp, None)  # for changes that keep the rank

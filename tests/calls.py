"""The table of supported calls, which the tests of rules, checks and compilation all walk.

A row is an expression in the arrays below. Their values are fixed, distinct and away from kinks.
"""

import re

import numpy as np
import scipy_calls

import autograd as ag

_rng = np.random.default_rng(7)


def _signed(*shape):
    n = int(np.prod(shape))
    sizes = _rng.permutation(np.linspace(0.15, 0.85, n)) + _rng.uniform(-0.003, 0.003, n)
    return (sizes * _rng.choice([-1, 1], n)).reshape(shape)


ARRAYS = {
    "s": np.array(0.7),
    "v": _signed(3),
    "w": _signed(3) * 1.1,
    "u": _signed(5),
    "m": _signed(2, 3),
    "n": _signed(2, 3) * 0.9,
    "tall": _signed(4, 3) + np.eye(4, 3),
    "t": _signed(2, 3, 2),
    "p": abs(_signed(2, 3)) + 0.3,
    "q": abs(_signed(3)) + 1.2,
    "A": _signed(3, 3) + np.diag([3.0, 2.0, 4.5]),
    "B": _signed(2, 2, 2) + np.diag([3.0, 2.0]),
    "e": np.zeros((0, 3)),
}

_UNARY = """absolute fabs negative positive conjugate reciprocal square cbrt exp exp2 expm1 log1p sin
cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh deg2rad radians rad2deg degrees sign
floor ceil trunc rint fix sinc real nan_to_num copy ravel squeeze transpose flip cumsum cumprod
atleast_1d atleast_2d atleast_3d sum prod nansum round around angle real_if_close nancumsum
nancumprod"""
_BINARY = """add subtract multiply divide arctan2 hypot logaddexp logaddexp2 maximum minimum fmax fmin
remainder fmod floor_divide copysign heaviside divmod"""
_REDUCTIONS = """sum mean prod max min amax amin ptp var std median nansum nanmean nanprod nanmax
nanmin nanvar nanstd nanmedian"""

CALLS = [
    *(f"np.{f}({x})" for f in _UNARY.split() for x in "mse"),
    *(f"np.{f}({x})" for f in ("sqrt", "log", "log2", "log10") for x in "ps"),
    *(f"np.{f}({x})" for f in _BINARY.split() for x in ("m, w", "s, v", "0.41, m", "e, v")),
    *(
        f"np.{f}({x})"
        for f in _REDUCTIONS.split()
        for x in ("t", "t, 1", "t, axis=-1, keepdims=True", "a=t, axis=(0, -1)", "s", "e, 1")
    ),
    *(
        f"np.{f}(np.where(abs(t) > 0.7, np.nan, t), {x})"
        for f in ("nanprod", "nanmax", "nanmin", "nanvar", "nanstd", "nanmedian", "nancumprod")
        for x in ("1", "axis=None")
    ),
    *(
        f"np.{f}(t, {x})"
        for f in ("sum", "prod", "max", "min", "nansum", "nanmax", "logaddexp.reduce")
        for x in ("1, initial=0.4", "(0, 2), keepdims=True, initial=-2, where=[True, False]")
    ),
    *(f"np.{f}(t, 1, where=[[True], [False], [True]])" for f in ("mean", "var", "std", "nanstd")),
    *"""
np.arccosh(q); np.power(p, v); np.power(m, 3); np.power(2, m); np.power(p, -1.5); m ** 2; p ** s
np.float_power(p, v); np.ldexp(m, np.array([1, 2, 3], np.int32)); np.frexp(m)[0]; np.modf(3 * m)
np.nextafter(m, v); 0 * np.spacing(m); np.imag(m) + m; np.round(m, 1); np.sinc(m / 10); np.sinc(0 * s)
m + v; 1 - m; m * [1, 2, 3]; 2 / m; -m; +m; abs(m); m % 0.3; m // 0.3; 3 % q; 3 // q; (1, 2, 3) * m
np.add(m, v, dtype=m.dtype); np.multiply.outer(m, v); np.subtract.outer(v, s)
np.add.reduce(t); np.add.reduce(t, None); np.multiply.reduce(t, axis=1); np.add.accumulate(m)
np.maximum.reduce(t, -1, keepdims=True); np.minimum.reduce(t, (0, 1)); np.multiply.accumulate(m, 1)
np.clip(m, -0.4, 0.5); np.clip(m, None, w); np.clip(m, a_min=w, a_max=1); m.clip(-0.1)
np.where(m > 0, m, v); np.where(m > 0, 2.0, s); np.where([True, False, True], v, w)
np.select([m > 0.5, m < 0], [m, v], s); np.select([v > 0], [v]); np.full_like(m, s)
np.nan_to_num(np.where(m > 0, m, np.nan), nan=2.0); np.zeros_like(m) + np.ones_like(v) * m
np.nansum(np.where(m > 0.5, np.nan, m), 1); np.nanmean(np.where(m > 0.5, np.nan, m), 1)
np.sum(t, 0, None, None, True); np.sum(t, ()); np.sum(e, 0); np.prod(e, 0); np.sum(s, 0); t.mean(1)
np.var(t, 1, ddof=1); np.std(t, (0, 2), None, None, 1, True); np.var(m, correction=1); t.std(axis=0)
np.average(m, 1, q); np.average(m, weights=p); np.average(m, -1, q, returned=True); np.median(u)
np.average(t, (1, 0), p.T); np.average(t); np.average(t, -1, keepdims=True); np.average(s)
np.cumsum(t, 1); np.cumsum(t, axis=-1); np.cumprod(t, 1); np.cumprod(u)
np.cumprod(e, 0); np.diff(u); np.diff(u, 2); np.diff(t, axis=1); np.diff(m, prepend=s, append=n)
np.trapezoid(u); np.trapezoid(m, v); np.trapezoid(t, v, axis=1); np.trapezoid(m, dx=s, axis=0)
np.trapezoid(m, n); np.cov(m); np.cov(v, w); np.cov(u); np.cov(tall, rowvar=False); np.cov(m, ddof=0)
np.cov(m, n, bias=True); np.corrcoef(m); np.corrcoef(v, w); np.corrcoef(tall, rowvar=False)
np.reshape(t, (3, -1)); np.reshape(t, (4, 3), order='F'); t.reshape(2, 6); t.reshape(-1); s.reshape(1)
np.ravel(t, 'F'); t.flatten(); np.squeeze(m[None], 0); np.expand_dims(m, (0, -1)); np.astype(m, m.dtype)
np.transpose(t, (1, -1, 0)); t.T; t.mT; t.transpose(1, 0, 2); np.swapaxes(t, 0, -1); m.copy()
np.moveaxis(t, 0, -1); np.moveaxis(t, (0, 1), (2, 0)); np.rollaxis(t, 2); np.matrix_transpose(t)
np.linalg.matrix_transpose(t); np.atleast_2d(v, s); np.broadcast_to(v, (2, 2, 3)); np.broadcast_arrays(m, v)
np.concatenate([m, n]); np.concatenate((m, n, m), -1); np.concatenate([m, v], None); np.concatenate([e, m])
np.stack([v, w, v]); np.stack([m, n], axis=-1); np.stack([s, s * s]); np.hstack([v, s]); np.hstack([m, n])
np.vstack([m, v]); np.dstack([m, n]); np.column_stack([v, w, m.T]); np.block([[m, n], [n, m]])
np.append(m, v); np.append(m, n, axis=1); np.insert(u, 2, v); np.insert(m, 1, s, axis=1)
np.split(u, [1, 3]); np.split(t, 3, axis=1); np.array_split(u, 3); np.array_split(v, 5); np.hsplit(m, 3)
np.vsplit(m, 2); np.dsplit(t, 2); np.hsplit(u, [2]); np.delete(u, [0, 3]); np.delete(m, 1, axis=-1)
np.flip(t, (0, 2)); np.flip(m=t, axis=1); np.fliplr(m); np.flipud(m); np.rot90(m); np.rot90(t, 3, (1, 2))
np.tile(m, 2); np.tile(v, (2, 1, 2)); np.tile(s, 3); np.repeat(m, 2); np.repeat(m, [2, 0, 1], axis=-1)
np.roll(m, 1); np.roll(t, (1, -1), (0, 1)); np.roll(e, 1); np.resize(v, (2, 4)); np.pad(m, 1)
np.pad(m, ((0, 1), (2, 0)), constant_values=3.0); np.pad(m, 2, 'edge'); np.pad(v, 4, mode='reflect')
np.pad(v, 2, 'symmetric'); np.pad(v, (1, 2), 'wrap'); np.meshgrid(v, u); np.meshgrid(v, w, s, indexing='ij')
np.meshgrid(v, u, sparse=True); np.lib.stride_tricks.sliding_window_view(u, 3)
np.lib.stride_tricks.sliding_window_view(u, (2, 2), (0, -1)); np.lib.stride_tricks.sliding_window_view(m, m.shape)
np.lib.stride_tricks.sliding_window_view(t, (2, 2), axis=(1, 2)); np.take(m, [0, 5, 5]); np.take(u, 2)
np.take(t, [[0, -1], [2, 2]], axis=1); np.take(u, [7, -9], mode='wrap'); np.take(u, [7, -9], mode='clip')
np.take_along_axis(m, np.array([[0, 0], [2, 1]]), 1); np.take_along_axis(m, np.argsort(n, 0), axis=0)
np.sort(u); np.sort(t, 1); np.sort(m, axis=None); np.sort(e); np.diag(v); np.diag(v, -1); np.diag(m, k=1)
np.diagflat(m); np.diagonal(A); np.diagonal(t, 1, 2, 1); np.linalg.diagonal(B); np.tril(m); np.triu(t, -1)
np.tril(A, k=-1); np.triu(v); u[1]; u[-1]; u[::-2]; t[1, :, None]; t[..., 0]; s[None]; s[()]; s[...]
u[[0, 0, 4]]; m[[0, 1, 1], [2, 0, 0]]; t[:, [2, 2], ::-1]; t[[1, 0], :, [0, 0]]; m[m > 0]; u[[]]; u[:0]
m[np.array([True, False])]; m[:, v > 0]; u[np.argmax(u)]; m[np.ix_([0, 0], [1, 2])]; u[np.where(u > 0)]
m @ v; v @ w; v @ m.T; m @ n.T; t @ m; v @ t; t.mT @ v; m @ t; t @ B; B[:, None] @ B; e @ v; e.T @ e
np.matmul(m, A); np.linalg.matmul(m, A); np.dot(m, v); np.dot(s, m); np.dot(m, t); np.dot(t, m); v.dot(w)
np.inner(m, n); np.inner(v, s); np.outer(v, m); np.linalg.outer(v, u); np.vdot(m, n); np.vecdot(m, v)
np.vecdot(m, n, axis=0); np.linalg.vecdot(m, v); np.tensordot(m, t[:, :, 0]); np.tensordot(m, t, 0)
np.tensordot(t, m, ([0, 1], [0, 1])); np.tensordot(t, m, axes=(-2, 1)); np.linalg.tensordot(m, A, axes=1)
np.tensordot(e, e, (0, 0)); np.einsum('ij,kj->ik', m, n); np.einsum('ii', A); np.einsum('ii->i', A)
np.einsum('ji', m); np.einsum('iji->j', t); np.einsum('iii', B); np.einsum('...i,...i', m, v)
np.einsum('i...,i...->...', t, m[..., None]); np.einsum('i,j,ij,->', v, w, A, s); np.einsum('ij->', m)
np.einsum('ij,jk,kl', m, A, n.T, optimize=True); np.einsum(m, [0, 1], v, [1], [0]); np.einsum(A, [0, 0])
np.einsum('ij,ij->i', m, n[:, :1]); np.einsum('ij,j', e, v); np.einsum('Ba, a -> aB', m, v)
np.kron(m, B[0]); np.kron(v, m); np.kron(s, v); np.cross(v, w); np.cross(m, v); np.linalg.cross(m, n)
np.cross(m.T, n.T, axis=0); np.cross(t, v, axisa=1, axisc=0); np.trace(A); np.trace(t, 1, 2, 1); A.trace()
np.linalg.trace(B); np.convolve(u, v); np.convolve(v[:2], u, 'same'); np.convolve(u, v, mode='valid')
np.convolve(u, u[:4], 'same'); np.convolve(s, v); np.polyval(v, m); np.polyval([1, 2, 3], s)
np.interp(m, np.sort(u), u * u); np.interp(2 * u, [-1, 0, 1], v, s, -s); np.interp(s, [0], v[:1])
np.linspace(s, 2, 4); np.linspace(v, w, 3, endpoint=False, axis=1); np.linspace(0, s, 5, retstep=True)
np.linalg.norm(t); np.linalg.norm(s); np.linalg.norm(e); np.linalg.norm(t, axis=1, keepdims=True)
np.linalg.norm(t, 2, (2, 1), True); np.linalg.vector_norm(t, axis=(0, 2), ord=3); np.linalg.matrix_norm(t)
np.linalg.solve(A, v); np.linalg.solve(A, m.T); np.linalg.solve(B, m); np.linalg.solve(B, v[:2])
np.linalg.inv(A); np.linalg.inv(B); np.linalg.det(A); np.linalg.det(B); np.linalg.det(m.T @ n)
np.linalg.det(s * np.eye(3, dtype=s.dtype)); np.linalg.slogdet(-A); np.linalg.slogdet(B).logabsdet
np.linalg.cholesky(A); np.linalg.cholesky(B, upper=True); np.linalg.eigh(A); np.linalg.eigh(B, 'U')
np.linalg.eigh(A, UPLO='U'); np.linalg.eigvalsh(A); np.linalg.eigvalsh(B, 'U'); np.linalg.svd(A)
np.linalg.svd(tall, full_matrices=False); np.linalg.svd(m, False); np.linalg.svd(t, False)
np.linalg.svd(m, compute_uv=False); np.linalg.svdvals(t); np.linalg.qr(tall); np.linalg.qr(m)
np.linalg.qr(t); np.linalg.qr(A, 'r'); np.linalg.pinv(tall); np.linalg.pinv(m); np.linalg.pinv(t)
np.linalg.pinv(A, 0.55); np.linalg.pinv(B, np.array([1e-3, 0.9])); np.linalg.pinv(s * np.eye(2, dtype=s.dtype), 1e-3)
np.append(v, 0.5 * s); np.interp(s, np.int8([-100, 100]), np.uint8([200, 100])); np.linalg.lstsq(tall, u[:4])
np.linalg.lstsq(m, n, rcond=None)[0]; np.linalg.matrix_power(A, 5); np.linalg.matrix_power(B, -2)
np.gradient(u); np.gradient(m, s); np.gradient(u, 0.5, edge_order=2); np.gradient(t, 2.0, s, axis=(0, -1))
np.gradient(m, np.cumsum(q), axis=1, edge_order=2); np.gradient(m, 2, [0, 1, 3]); np.gradient(v, [0, 1, 2])
np.correlate(u, v); np.correlate(u, v[:2], 'same'); np.correlate(v[:2], u, 'same'); np.correlate(v, u, 'full')
np.quantile(u, 0.3); np.quantile(t, [0, 0.6, 1], 1); np.quantile(t, [[0.2], [0.9]], (0, 2), keepdims=True)
np.quantile(u, 0.3, method='nearest'); np.percentile(m, 40, axis=-1, method='hazen'); np.percentile(s, [5, 50])
np.nanquantile(np.where(abs(t) > 0.7, np.nan, t), [0.3, 0.5], 1); np.nanpercentile(u, 80, method='midpoint')
np.partition(u, 2); np.partition(t, [0, 1], axis=1); np.partition(m, -2, None); np.vander(v); np.vander(u, 3, True)
np.polyfit(u, u**3, 2); np.polyfit(u[:4], tall, 1, w=u[1:] + 2); np.polyfit(u, np.exp(u), 1, cov=True)
np.polyfit([0, 1, 2], v, 1, full=True)[:4]; np.polyfit(u[:4], tall, 1, cov='unscaled'); np.vander(v, 0)
np.bincount([0, 3, 3, 1, 0], u); np.bincount([1, 1, 0], weights=v, minlength=4); np.angle(m, deg=True)
np.logaddexp.reduce(t); np.logaddexp.reduce(t, axis=None); np.logaddexp.reduce(u, keepdims=True)
np.apply_along_axis(np.sum, 1, t); np.apply_along_axis(np.outer, -2, t, v[:2]); np.apply_along_axis(np.cumsum, 0, u)
np.fft.fftshift(m); np.fft.ifftshift(m); np.fft.fftshift(t, 1); np.fft.ifftshift(t, axes=(0, -2))
np.max(e, 0, initial=1.0); np.sum(m, where=m > 0); np.add.reduce(m, initial=s); np.var(m, 1, mean=n[:, :1])
np.nanvar(m, 1, ddof=1); np.cov(m, dtype=m.dtype); np.select([v > 0, w > 0], [v, 2.0], 1.0); np.dot(2.0, v)
np.linalg.pinv(tall, rtol=None); np.linalg.norm(u, 4); np.linspace(s, 2, 1); np.linspace(v, 1, 0)
np.linalg.eig(A * [1, 2, 3]); np.linalg.eig(B); np.linalg.eigvals(A * [1, 2, 3]); np.linalg.eigvals(s * B)
np.multiply.outer([s, 2 * s], v); np.dot([[s, 1, 2], [0, s, s]], v); np.where(v > 0, v, [s, 0, s * s])
np.concatenate([v, [s, 1]]); np.clip(v, [-s, 0, -1], s / 2); np.average(v, weights=[s, 1, 2]); v * [s, 1, s]
m.flat[4]; t.flat[1::3]; m.T.flat[[0, 5, 5]]; sum(m.flat); A * np.identity(3, A.dtype); np.ptp(t, 1, None, True)
after(m, lambda x: x.flat.__setitem__(slice(None, None, 2), m[1] ** 2)); after(m, lambda x: np.copyto(x, m[0] ** 2))
after(m, lambda x: np.put_along_axis(x, np.array([[2], [0]]), m[:, :1] ** 2, 1)); np.nanvar(t, 1, None, None, 1, True)
after(A, lambda x: np.fill_diagonal(x, A[0] ** 2)); np.nanmax(t, 1, None, True); np.moveaxis(a=t, source=0, destination=1)
np.sum(s, -1); np.linalg.matrix_power(A, 0); np.linalg.multi_dot([v, A, m.T]); np.linalg.multi_dot([m, A, A, w])
""".strip()
    .replace("\n", "; ")
    .split("; "),
    *(f"np.linalg.norm(u, {o})" for o in ("None", 0, 1, 2, 3, 0.5, -1, "np.inf", "-np.inf")),
    *(f"np.linalg.norm(m, {o})" for o in ("'fro'", "'nuc'", 1, -1, 2, -2, "np.inf", "-np.inf")),
]
_FOURIER = """fft(u); fft(m + 1j * n, 4, 0, 'ortho'); ifft(m + 1j * n); ifft(u, n=3, norm='forward'); rfft(u)
rfft(m, 4); irfft(m + 1j * n); irfft(u + 1j * u**2, 5); irfft(m, 7, axis=0); fft2(t); ifft2(m + 1j * n, (3, 2))
rfft2(t, axes=(0, 1)); irfft2(m + 1j * n, (2, 5)); fftn(t, (3, 1), (2, 0)); ifftn(t); rfftn(t); irfftn(t + 1j * t**2)"""
CALLS += [f"np.real((1 + 2j) * np.fft.{call})" for call in re.split("; |\n", _FOURIER)]
if hasattr(np, "unstack"):
    CALLS += ["np.unstack(t, axis=1)"]
if hasattr(np, "cumulative_sum"):
    CALLS += ["np.cumulative_sum(u)", "np.cumulative_sum(m, axis=-1, include_initial=True)"]
    CALLS += ["np.cumulative_prod(t, axis=1)", "np.cumulative_prod(s, include_initial=True)"]
if hasattr(np, "matvec"):
    CALLS += ["np.matvec(t.mT, v)", "np.vecmat(v, t)"]
NUMPY_CALLS = list(CALLS)
CALLS += scipy_calls.ROWS


def after(array, write):
    """A multiple of the array, after `write` has changed it in place."""
    result = 2 * array
    write(result)
    return result


def parse(call):
    """The row as a function that gives a list of results, and its float64 arguments."""
    names = [name for name in ARRAYS if re.search(rf"(?<![\w.']){name}(?![\w'=])", call)]
    known = {"np": np, "ag": ag, "after": after, **scipy_calls.NAMES}
    function = eval(f"lambda {', '.join(names)}: {call}", known)

    def results(*args):
        value = function(*args)
        return list(value) if isinstance(value, tuple | list) else [value]

    return results, [ARRAYS[name] for name in names]

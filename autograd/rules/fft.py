"""The discrete Fourier transform. Its matrix is symmetric, so it is its own rule."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..core import Function, Op, Value
from ..ops.table import implements

# The norm that gives the inverse transform the same factor.
_OPPOSITE: Any = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": None}


def _resized(x: Value, n: int, axis: int) -> Value:
    """`x` cut, or padded with zeros, to `n` entries along a negative `axis`."""
    if n <= x.shape[axis]:
        return x if n == x.shape[axis] else x[(..., slice(n), *[slice(None)] * (-axis - 1))]
    margins = [(0, 0)] * x.ndim
    margins[axis] = (0, n - x.shape[axis])
    return np.pad(x, margins)


def _along_one_axis(forward: Function, transpose: Function) -> Function:
    def vjp(g: Value, _out: Value, _x: Value, n: int, axis: int, norm: Any) -> Value:
        return _resized(transpose(g, n, axis, norm), _x.shape[axis], axis)

    def transform(a: Value, n: int | None = None, axis: int = -1, norm: Any = None) -> Value:
        axis = normalize_axis_index(axis, a.ndim) - a.ndim
        if n is None:
            n = 2 * (a.shape[axis] - 1) if forward is np.fft.irfft else a.shape[axis]
        return op(a, n, axis, norm)

    op = Op(forward, vjp, None, None, None)
    return implements(forward)(transform)


def _copies(n: int, axis: int, like: Value) -> Value:
    """Each frequency of a real signal also stands for its mirror image, except 0 and n / 2."""
    frequencies = np.arange(n // 2 + 1).reshape(-1, *[1] * (-axis - 1))
    return np.where(2 * frequencies % n == 0, 1, 2).astype(np.finfo(like.dtype).dtype)


def _rfft_transposed(g: Value, n: int, axis: int, norm: Any) -> Value:
    return np.fft.irfft(np.conj(g) * (1 / _copies(n, axis, g)), n, axis, _OPPOSITE[norm])


def _irfft_transposed(g: Value, n: int, axis: int, norm: Any) -> Value:
    return np.conj(np.fft.rfft(g, n, axis, _OPPOSITE[norm])) * _copies(n, axis, g)


# The last three could be written with fft. But their zeros would get other signs than NumPy's,
# so that np.angle turned a π into -π, and the real ones would do twice the work.
fft = _along_one_axis(np.fft.fft, np.fft.fft)
ifft = _along_one_axis(np.fft.ifft, np.fft.ifft)
rfft = _along_one_axis(np.fft.rfft, _rfft_transposed)
irfft = _along_one_axis(np.fft.irfft, _irfft_transposed)


def _along_several_axes(in_2d: Function, in_nd: Function, last: Function, others: Function) -> None:
    @implements(in_nd)
    def transform(a: Value, s: Any = None, axes: Any = None, norm: Any = None) -> Value:
        if axes is None:
            axes = range(-(a.ndim if s is None else len(s)), 0)
        if s is None:  # the last step has a default of its own
            s = [-1 for _ in axes[:-1]] + [None for _ in axes[-1:]]
        if len(s) != len(axes):
            raise ValueError(f"An FFT needs one length for each axis, not s={s} and axes={axes}.")
        lengths = [a.shape[axis] if n == -1 else n for n, axis in zip(s, axes, strict=True)]
        # Real values are the input of the first step, or the output of the last.
        for i in range(len(axes)) if last is irfft else reversed(range(len(axes))):
            a = (last if i == len(axes) - 1 else others)(a, lengths[i], axes[i], norm)
        return a

    implements(in_2d)(lambda a, s=None, axes=(-2, -1), norm=None: transform(a, s, axes, norm))


_along_several_axes(np.fft.fft2, np.fft.fftn, fft, fft)
_along_several_axes(np.fft.ifft2, np.fft.ifftn, ifft, ifft)
_along_several_axes(np.fft.rfft2, np.fft.rfftn, rfft, fft)
_along_several_axes(np.fft.irfft2, np.fft.irfftn, irfft, ifft)

"""The discrete Fourier transform along one axis. Its matrix is symmetric, so it is its own rule."""

from typing import Any

import numpy as np

from ..core import Function, Op, Value


def _resized(x: Value, n: int, axis: int) -> Value:
    """`x` cut, or padded with zeros, to `n` entries along a negative `axis`."""
    after = -axis - 1
    if n < x.shape[axis]:
        return x[(..., slice(n), *[slice(None)] * after)]
    margins = [(0, 0)] * x.ndim
    margins[axis] = (0, n - x.shape[axis])
    return np.pad(x, margins) if n > x.shape[axis] else x


def _transform(forward: Function, transpose: Function) -> Op:
    def vjp(g: Value, out: Value, x: Value, n: int, axis: int, norm: Any) -> Value:
        return _resized(transpose(g, n, axis, norm), x.shape[axis], axis)

    return Op(forward, vjp, None, None, None)


def _irfft_transposed(g: Value, n: int, axis: int, norm: Any) -> Value:
    # Each frequency also stands for its mirror image, unless it is its own: 0, and n / 2.
    frequencies = np.arange(n // 2 + 1).reshape(-1, *[1] * (-axis - 1))
    copies = np.where(2 * frequencies % n == 0, 1, 2).astype(g.dtype)
    return copies * _resized(np.fft.ifft(g, n, axis, norm), len(copies), axis)


# The last three could be written with fft. But their zeros would get other signs than NumPy's,
# so that np.angle turned a π into -π, and the real ones would do twice the work.
fft = _transform(np.fft.fft, np.fft.fft)
ifft = _transform(np.fft.ifft, np.fft.ifft)
rfft = _transform(np.fft.rfft, np.fft.fft)  # the half that rfft drops gets a gradient of 0
irfft = _transform(np.fft.irfft, _irfft_transposed)

"""The discrete Fourier transform along one axis. Its matrix is symmetric, so it is its own rule."""

from typing import Any

import numpy as np

from ..core import Function, Op, Value

# The norm that gives the inverse transform the same factor.
_OPPOSITE: Any = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": None}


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
fft = _transform(np.fft.fft, np.fft.fft)
ifft = _transform(np.fft.ifft, np.fft.ifft)
rfft = _transform(np.fft.rfft, _rfft_transposed)
irfft = _transform(np.fft.irfft, _irfft_transposed)

"""`np.fft`: its defaults, and transforms along several axes, one axis after another."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..core import Function, Op, Value
from ..ops.table import implements
from ..rules import fft as rules


def _along_one_axis(op: Op) -> Function:
    @implements(op.forward)
    def transform(a: Value, n: int | None = None, axis: int = -1, norm: Any = None) -> Value:
        axis = normalize_axis_index(axis, a.ndim) - a.ndim
        if n is None:
            n = 2 * (a.shape[axis] - 1) if op is rules.irfft else a.shape[axis]
        return op(a, n, axis, norm)

    return transform


fft, ifft, rfft, irfft = map(_along_one_axis, (rules.fft, rules.ifft, rules.rfft, rules.irfft))


def _lengths_and_axes(a: Value, s: Any, axes: Any) -> list[tuple[int | None, int]]:
    if axes is None:
        axes = range(-(a.ndim if s is None else len(s)), 0)
    if s is None:  # the last step has a default of its own
        s = [a.shape[axis] for axis in axes[:-1]] + [None for _ in axes[-1:]]
    if len(s) != len(axes):
        raise ValueError(f"An FFT needs one length for each axis, not s={s} and axes={axes}.")
    return [(a.shape[axis] if n == -1 else n, axis) for n, axis in zip(s, axes, strict=True)]


def _along_several_axes(in_2d: Function, in_nd: Function, last: Function, others: Function) -> None:
    @implements(in_nd)
    def transform(a: Value, s: Any = None, axes: Any = None, norm: Any = None) -> Value:
        passes = _lengths_and_axes(a, s, axes)
        steps = [(others, *each) for each in passes[:-1]] + [(last, *each) for each in passes[-1:]]
        # Real values are the input of the first step, or the output of the last.
        for step, n, axis in steps if last is irfft else reversed(steps):
            a = step(a, n, axis, norm)
        return a

    implements(in_2d)(lambda a, s=None, axes=(-2, -1), norm=None: transform(a, s, axes, norm))


_along_several_axes(np.fft.fft2, np.fft.fftn, fft, fft)
_along_several_axes(np.fft.ifft2, np.fft.ifftn, ifft, ifft)
_along_several_axes(np.fft.rfft2, np.fft.rfftn, rfft, fft)
_along_several_axes(np.fft.irfft2, np.fft.irfftn, irfft, ifft)

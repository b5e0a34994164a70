"""`scipy.fft`, through `np.fft`. A tensor is never overwritten, and takes one worker.

>>> ag.grad(lambda x: rfft(x)[0].real)(np.zeros(4))
array([1., 1., 1., 1.])
"""

import numpy as np
import scipy.fft
from numpy.lib.array_utils import normalize_axis_tuple

from ..core import Function, Value
from ..ops.operands import as_floats, cast
from ..ops.table import NUMPY
from ._bridge import instead_of

__all__ = scipy.fft.__all__
__getattr__, __dir__ = scipy.fft.__getattribute__, scipy.fft.__dir__


def _through_numpy(name: str) -> Function:
    @instead_of(getattr(scipy.fft, name))
    def transform(x: Value, plan: None = None, **options: Value) -> Value:
        if plan is not None:
            raise NotImplementedError("An FFT of a tensor takes no plan. Leave plan= out.")
        x = as_floats(x)
        x = cast(x, np.promote_types(x.dtype, np.float32))  # SciPy has no half precision
        if options.get("s") is not None:  # SciPy takes a single number too, here and for the axes
            options["s"] = np.atleast_1d(options["s"]).tolist()
        if options.get("axes") is not None:
            options["axes"] = normalize_axis_tuple(options["axes"], x.ndim)
        return NUMPY[getattr(np.fft, name)](x, **options)

    return transform


fft, ifft, rfft, irfft = map(_through_numpy, ["fft", "ifft", "rfft", "irfft"])
fft2, ifft2, rfft2, irfft2 = map(_through_numpy, ["fft2", "ifft2", "rfft2", "irfft2"])
fftn, ifftn, rfftn, irfftn = map(_through_numpy, ["fftn", "ifftn", "rfftn", "irfftn"])

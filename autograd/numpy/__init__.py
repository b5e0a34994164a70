"""NumPy, for the calls that cannot reach a tensor: `import autograd.numpy as np`.

NumPy never asks a tensor that is inside a list, and `np.zeros` has none to ask. All other names
are NumPy's own, and on plain data outside a transform every function gives what NumPy's gives.
"""

import sys

import numpy

from ._lists import mirror
from ._making import *  # noqa: F403

__all__ = numpy.__all__
_numpy = mirror(numpy, __name__)
linalg = sys.modules[f"{__name__}.linalg"] = mirror(numpy.linalg, f"{__name__}.linalg")
fft = sys.modules[f"{__name__}.fft"] = mirror(numpy.fft, f"{__name__}.fft")
random = sys.modules[f"{__name__}.random"] = numpy.random
__getattr__, __dir__ = _numpy.__getattribute__, numpy.__dir__

"""`scipy.sparse`, whose matrices multiply tensors, and can be assembled from them.

>>> from autograd.scipy import sparse
>>> A = sparse.diags_array([1.0, -1.0], offsets=[0, 1], shape=(2, 3))
>>> ag.grad(lambda x: np.sum(A @ x))(np.zeros(3))
array([ 1.,  0., -1.])
"""

import importlib
import inspect
from typing import Any

import scipy.sparse

from . import _formats

__all__ = scipy.sparse.__all__
__dir__ = scipy.sparse.__dir__


def __getattr__(name: str) -> Any:
    if name == "linalg":
        return importlib.import_module(f"{__name__}.linalg")
    found = getattr(scipy.sparse, name)
    if inspect.isfunction(found):
        return _formats.function(found)
    return _formats.OURS.get(found, found) if inspect.isclass(found) else found

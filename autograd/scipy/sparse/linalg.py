"""`scipy.sparse.linalg`, whose direct solver takes tensors."""

import functools
from typing import Any

import numpy as np
import scipy.sparse.linalg

from ...core import Value
from ...ops.foreign import is_sparse
from ...ops.operands import as_floats, cast, holds_boxes
from ...rules.sparse import solve
from ._formats import varies
from ._tensor_matrix import parts_of

__all__ = scipy.sparse.linalg.__all__
__getattr__, __dir__ = scipy.sparse.linalg.__getattribute__, scipy.sparse.linalg.__dir__


@functools.wraps(scipy.sparse.linalg.spsolve, assigned=())
def spsolve(A: Any, b: Any, *args: Any, **kwargs: Any) -> Value:
    """SciPy's `spsolve`, with the same arguments. `b` and the values of `A` may be tensors.

    >>> from autograd.scipy import sparse
    >>> solve = lambda k: sparse.linalg.spsolve(sparse.diags_array(k), [1.0, 2.0])
    >>> ag.grad(lambda k: solve(k).sum())(np.ones(2))
    array([-1., -2.])
    """
    if not (varies([A, b]) or holds_boxes([b])):
        return scipy.sparse.linalg.spsolve(A, b, *args, **kwargs)
    if not is_sparse(A) or is_sparse(b):
        raise TypeError(
            "With tensors, spsolve needs a sparse A and a dense b. Pass sparse.csr_array(A), or "
            "b.toarray()."
        )
    b = as_floats(b)
    if b.ndim not in (1, 2) or A.shape != (len(b), len(b)):
        raise ValueError(
            f"spsolve needs a square matrix and a row of b for each of its rows, but their shapes "
            f"are {A.shape} and {b.shape}."
        )
    values, layout = parts_of(A)
    dtype = np.result_type(values.dtype, b.dtype, np.float32)
    x = solve(cast(values, dtype), cast(b, dtype), layout, False)
    return x[:, 0] if x.shape[1:] == (1,) else x  # as SciPy does

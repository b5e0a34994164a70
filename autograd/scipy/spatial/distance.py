"""`scipy.spatial.distance`, with Euclidean distances between the rows of tensors."""

from typing import Any

import numpy as np
from scipy.spatial import distance

from ...composites.statistics import root
from .._bridge import doubles, instead_of, require

__all__ = distance.__all__
__getattr__, __dir__ = distance.__getattribute__, distance.__dir__
_SQUARED = ("sqeuclidean", "sqeuclid", "sqe")
_METRICS = ("euclidean", "euclid", "eu", "e", *_SQUARED)


@instead_of(distance.cdist)
def cdist(XA: Any, XB: Any, metric: Any = "euclidean", *, out: Any = None, **kwargs: Any) -> Any:
    """The distance of each row of `XA` from each row of `XB`.

    >>> ag.grad(lambda x: cdist(x, [[0, 0]]).sum())(np.array([[3.0, 4.0]]))
    array([[0.6, 0.8]])
    """
    if str(metric).lower() not in _METRICS or out is not None or kwargs.keys() - {"w"}:
        try:  # this works where no gradient is at stake
            return distance.cdist(XA, XB, metric, out=out, **kwargs)
        except TypeError as error:
            raise TypeError(
                "With tensors, cdist has the metrics 'euclidean' and 'sqeuclidean', and no option "
                "but w=. Write another with np.* functions of XA[:, None] and XB, along axis -1."
            ) from error
    a, b = doubles(XA, "cdist"), doubles(XB, "cdist")
    w = np.ones(a.shape[1:]) if kwargs.get("w") is None else doubles(kwargs["w"], "cdist")
    if a.ndim != 2 or not a.shape[1:] == b.shape[1:] == w.shape:
        raise ValueError(
            "cdist needs two matrices with the same number of columns, and a weight for each. "
            f"The shapes are {a.shape}, {b.shape} and {w.shape}."
        )
    require(~(w < 0), "cdist needs weights of 0 or more.")
    if metric.lower() in _SQUARED:
        return np.square(a[:, None] - b) @ w
    return root(lambda gaps: np.square(gaps) @ w, a[:, None] - b)

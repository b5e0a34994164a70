"""Products and solves with a sparse matrix, whose stored values are an operand like any other.

The rest of the matrix is its `layout`: SciPy's format, the shape, and that format's index arrays.
"""

import weakref
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from ..core import Op, Value
from ..ops.tracing import opaque

Layout = tuple[Any, ...]


def layout_of(matrix: Any) -> Layout:
    """Of one of SciPy's matrices that keeps its values in an array, as all but LIL and DOK do."""
    if matrix.format == "coo":
        return "coo", matrix.shape, matrix.coords
    if matrix.format == "dia":
        return "dia", matrix.shape, matrix.offsets
    return matrix.format, matrix.shape, matrix.indices, matrix.indptr


def places(layout: Layout) -> tuple[Value, Value]:
    """The row and the column of each value. Values that need a gradient are always in CSR."""
    _, shape, columns, starts = layout
    return np.repeat(np.arange(shape[0]), np.diff(starts)), columns


def _filled(values: Value, layout: Layout) -> Any:
    name, shape, *indices = layout
    return getattr(scipy.sparse, f"{name}_array")((values, *indices), shape)


def _outer(left: Value, right: Value, layout: Layout, flip: bool) -> Value:
    """`left @ right.T`, or its transpose, only where the layout has values."""
    rows, columns = reversed(places(layout)) if flip else places(layout)
    terms = left[rows] * right[columns]
    return terms if terms.ndim == 1 else np.sum(terms, axis=1)


class _OnColumns(Op):
    """`op(values, x, layout, flip)` treats each column of `x` alone. `flip` transposes `A`."""

    def on_batch(self, batch: Any, values: Value, x: Value, layout: Layout, flip: bool) -> Value:
        if batch.maps(values):
            raise NotImplementedError
        columns = np.moveaxis(batch.expose(x), 0, -1)
        y = self(values, columns.reshape(len(columns), -1), layout, flip)
        return np.moveaxis(y.reshape(len(y), *columns.shape[1:]), -1, 0)


def _sparse_product(values: Value, x: Value, layout: Layout, flip: bool) -> Value:
    matrix = _filled(values, layout)
    y = (matrix.T if flip else matrix) @ x
    return y.reshape(matrix.shape[flip], *x.shape[1:])  # COO gives a scalar for a single row


times: Op = _OnColumns(
    opaque(_sparse_product, pure=True),
    lambda g, _out, _values, x, layout, flip: _outer(g, x, layout, flip),
    lambda g, _out, values, _x, layout, flip: times(values, g, layout, not flip),
    None,
    None,
)

# The way back needs the same factors, and so may the next time step. But they take many times the
# matrix's memory. So only the latest are kept, and only while that matrix's values are.
_LATEST: list[Any] = []


def _factors(values: Value, layout: Layout) -> Any:
    matrix = _filled(values, layout).tocsc(copy=True)
    matrix.sum_duplicates()
    contents = [values.dtype.char, matrix.data, matrix.indices, matrix.indptr]
    found = [kept for old, kept, _ in _LATEST if all(map(np.array_equal, old, contents))]
    _LATEST.clear()
    factors = found[0] if found else scipy.sparse.linalg.splu(matrix)
    _LATEST[:] = [(contents, factors, weakref.ref(values, lambda _: _LATEST.clear()))]
    return factors


def _spsolve(values: Value, b: Value, layout: Layout, flip: bool) -> Value:
    return _factors(values, layout).solve(b, "T" if flip else "N")


# For x = A⁻¹ b we have dx = A⁻¹ (db - dA x).
solve: Op = _OnColumns(
    opaque(_spsolve, pure=True),
    lambda g, x, values, _b, layout, flip: _outer(
        -solve(values, g, layout, not flip), x, layout, flip
    ),
    lambda g, _x, values, _b, layout, flip: solve(values, g, layout, not flip),
    None,
    None,
)

"""A sparse matrix whose values are a tensor.

SciPy does all the work on its structure. It gets a matrix of numbers that count the values from 1,
and where those end up in the result tells which value goes where.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import scipy.sparse

from ...core import Value, next_number
from ...messages.conversions import SPARSE, library_advice
from ...messages.exits import refusal
from ...ops.calls import note_call
from ...ops.foreign import is_sparse
from ...ops.operands import as_operand, cast
from ...ops.unused import scatter
from ...rules.sparse import layout_of, places, times
from ...transforms.trees import stop_gradient
from ...tree import tree_map

NO_WRITES = (
    "Tensors cannot be written into a sparse matrix, nor can one that holds them be changed. "
    "Collect the entries for sparse.coo_array((values, (rows, columns))), which adds up those at "
    "one place. To clear rows, write sparse.diags_array(keep) @ A; for A *= t, A = A * t."
)
_NO_MATRIX = (
    "That would give an np.matrix, whose * a tensor cannot follow. Take sparse.csr_array(A) first, "
    "or A.toarray()."
)


def _refused(message: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise refusal(TypeError(message))

    return refuse


class TensorMatrix:
    """It acts like SciPy's `csr_array` or `csr_matrix`, as far as its methods go.

    >>> from autograd.scipy import sparse
    >>> k = ag.Tensor([1.0, 2.0], requires_grad=True)
    >>> (sparse.diags_array(k) @ np.array([3.0, 4.0])).sum().backward()
    >>> k.grad
    array([3., 4.])
    """

    __array_ufunc__ = None  # so an array leaves its operators to us
    format, ndim = "csr", 2

    def __init__(self, values: Value, numbers: Any) -> None:
        """`numbers` is in CSR format, with sorted columns, and counts its own entries."""
        self.values, self.numbers, self.shape = values, numbers, numbers.shape

    @staticmethod
    def at(values: Value, rows: Value, columns: Value, shape: Any, like: Any) -> "TensorMatrix":
        """The matrix with those entries, of `like`'s family. Entries at one place add up."""
        kind = scipy.sparse.csr_matrix if scipy.sparse.isspmatrix(like) else scipy.sparse.csr_array
        numbers = kind((np.ones(len(rows)), (rows, columns)), shape)
        numbers.data = np.arange(1.0, numbers.nnz + 1)
        targets = _numbers_at(numbers, rows, columns) - 1
        return TensorMatrix(scatter(values, places=[targets], shape=(numbers.nnz,)), numbers)

    @staticmethod
    def of(matrix: Any) -> "TensorMatrix":
        if isinstance(matrix, TensorMatrix):
            return matrix
        entries = two_axes(matrix).tocoo()
        return TensorMatrix.at(entries.data, entries.row, entries.col, entries.shape, matrix)

    @property
    def places(self) -> tuple[Value, Value]:
        return places(layout_of(self.numbers))

    def drawn_as(self, name: str, start: int, *operands: Any) -> "TensorMatrix":
        """Have pictures show one box for the nodes since `start`, which made this matrix."""
        operands = tree_map(lambda x: x.values if type(x) is TensorMatrix else x, operands)
        note_call(name, operands, {}, start, self.values)
        return self

    def _with(self, values: Value) -> "TensorMatrix":
        return TensorMatrix(values, self.numbers)

    def detach(self) -> "TensorMatrix":
        """The same matrix, outside the graph."""
        return self._with(stop_gradient(self.values))

    def _dense(self, result: Value) -> Value:
        if scipy.sparse.isspmatrix(self.numbers):
            raise refusal(TypeError(_NO_MATRIX))
        return result

    # Rearrangements

    def __getitem__(self, key: Any) -> Any:
        return placed(self.values, self.numbers[key])

    def transpose(self, axes: Any = None, copy: bool = False) -> Any:
        return placed(self.values, self.numbers.transpose(axes))

    def diagonal(self, k: int = 0) -> Value:
        return placed(self.values, self.numbers.diagonal(k))

    def toarray(self) -> Value:
        return scatter(self.values, places=[self.places], shape=self.shape)

    def todense(self) -> Value:
        return self._dense(self.toarray())

    def copy(self, *args: Any, **kwargs: Any) -> "TensorMatrix":
        return self  # it never changes, and one format serves for all

    tocsr = tocsc = tocoo = tolil = todok = todia = tobsr = asformat = copy
    sum_duplicates = eliminate_zeros = sort_indices = lambda self: None
    T = property(transpose)
    dtype = property(lambda self: self.values.dtype)

    # Sums

    def sum(self, axis: int | None = None) -> Value:
        if axis is None:
            return np.sum(self.values)
        ones = np.ones(self.shape[axis], self.dtype)
        return self._dense(product(self, ones, from_left=axis % 2 == 0))

    def __add__(self, other: Any) -> Any:
        if not is_sparse(other):
            if np.ndim(other):
                return self._dense(self.toarray() + other)
            if type(other) in (int, float) and other == 0:  # as Python's sum begins
                return self
            raise TypeError("A number cannot be added to a sparse matrix. Take .toarray() first.")
        start, other = next_number(), TensorMatrix.of(other)
        if other.shape != self.shape:
            raise ValueError(f"Matrices of shapes {self.shape} and {other.shape} do not add.")
        rows, columns = np.concatenate([self.places, other.places], axis=1)
        values = np.concatenate([self.values, other.values])
        total = TensorMatrix.at(values, rows, columns, self.shape, self.numbers)
        return total.drawn_as("sparse_sum", start, self, other)

    def __radd__(self, other: Any) -> Any:
        return TensorMatrix.of(other) + self if is_sparse(other) else self + other

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return (-self).__radd__(other)

    # Entry by entry

    def _beside(self, other: Any) -> Value:
        """What `other` has at each of our entries, with no dense matrix made by broadcasting."""
        rows, columns = self.places
        if not is_sparse(other) and not np.ndim(other):
            return other
        other = TensorMatrix.of(other) if is_sparse(other) else np.atleast_2d(as_operand(other))
        if np.broadcast_shapes(other.shape, self.shape) != self.shape:
            raise ValueError(f"A sparse matrix of shape {self.shape} cannot take {other.shape}.")
        rows, columns = rows % other.shape[0], columns % other.shape[1]
        if is_sparse(other):
            return placed(other.values, _numbers_at(other.numbers, rows, columns))
        return other[rows, columns]

    def multiply(self, other: Any) -> "TensorMatrix":
        return self._with(self.values * self._beside(other))

    def __truediv__(self, other: Any) -> "TensorMatrix":
        if is_sparse(other):
            raise TypeError("The quotient of sparse matrices is dense. Take .toarray() first.")
        return self._with(self.values / self._beside(other))

    def __neg__(self) -> "TensorMatrix":
        return self._with(-self.values)

    def conj(self, copy: bool = True) -> "TensorMatrix":
        return self._with(np.conj(self.values))

    def astype(self, dtype: Any, casting: str = "unsafe", copy: bool = True) -> "TensorMatrix":
        return self._with(cast(self.values, dtype))

    conjugate = conj

    # Products

    def __matmul__(self, other: Any) -> Any:
        if not is_sparse(other):
            return product(self, other)
        start, other = next_number(), TensorMatrix.of(other)
        if self.shape[1] != other.shape[0]:
            raise ValueError(f"Matrices of shapes {self.shape} and {other.shape} do not multiply.")
        rows, columns = self.places
        pairs = other.numbers[columns].tocoo()  # each of our entries meets one row of theirs
        terms = self.values[pairs.row] * other.values[pairs.data.astype(int) - 1]
        shape = self.shape[0], other.shape[1]
        result = TensorMatrix.at(terms, rows[pairs.row], pairs.col, shape, self.numbers)
        return result.drawn_as("sparse_matmul", start, self, other)

    def __rmatmul__(self, other: Any) -> Any:
        if is_sparse(other):
            return TensorMatrix.of(other) @ self
        return product(self, other, from_left=True)

    def __mul__(self, other: Any) -> Any:
        return self @ other if star_is_product(self.numbers, other) else self.multiply(other)

    def __rmul__(self, other: Any) -> Any:
        if is_sparse(other):
            return TensorMatrix.of(other) * self
        return other @ self if star_is_product(self.numbers, other) else self.multiply(other)

    dot = __matmul__

    # All else is refused

    __setitem__ = setdiag = __imul__ = __itruediv__ = _refused(NO_WRITES)
    __eq__ = __ne__ = __bool__ = _refused("Compare a sparse matrix of tensors by its .toarray().")

    def __getattr__(self, name: str) -> NoReturn:
        if (advice := library_advice()) not in (None, SPARSE):  # a function of SciPy's is asking
            raise refusal(TypeError(advice))
        raise AttributeError(f"A sparse matrix of tensors has no .{name}. Take .toarray() first.")

    def __repr__(self) -> str:
        return f"<sparse matrix of shape {self.shape}, with {self.numbers.nnz} values in a tensor>"


def placed(values: Value, numbers: Any) -> Any:
    """`numbers`, sparse or dense, with the value that each counts to in its place. 0 stays 0."""
    if isinstance(numbers, np.matrix):
        raise refusal(TypeError(_NO_MATRIX))
    if not is_sparse(numbers):
        return np.pad(values, (1, 0))[numbers.astype(int)]
    entries = two_axes(numbers).tocoo()
    is_stored = entries.data > 0  # a block may be filled up with zeros
    positions, rows, columns = (x[is_stored] for x in (entries.data, *entries.coords))
    return TensorMatrix.at(values[positions.astype(int) - 1], rows, columns, entries.shape, numbers)


def parts_of(matrix: Any) -> tuple[Value, Any]:
    """The stored values of any sparse matrix, and their layout."""
    if isinstance(matrix, TensorMatrix):
        return matrix.values, layout_of(matrix.numbers)
    if two_axes(matrix).format in ("lil", "dok"):
        matrix = matrix.tocsr()
    return matrix.data, layout_of(matrix)


def product(matrix: Any, x: Any, from_left: bool = False) -> Value:
    """`A @ x`, or `x @ A`, where `x` is dense."""
    if isinstance(x, np.matrix):
        raise refusal(TypeError("Pass np.asarray(x) for an np.matrix, whose * a tensor lacks."))
    x, shape = as_operand(x), matrix.shape
    if x.ndim not in (1, 2) or x.shape[-1 if from_left else 0] != shape[0 if from_left else 1]:
        left, right = (x.shape, shape) if from_left else (shape, x.shape)
        raise ValueError(
            f"A sparse product cannot join the shapes {left} and {right}. The inner lengths must "
            "agree, and the dense side needs one or two axes; ag.vmap maps over more."
        )
    values, layout = parts_of(matrix)
    if from_left and x.ndim == 2:
        return times(values, x.T, layout, True).T
    return times(values, x, layout, from_left)


def star_is_product(matrix: Any, other: Any) -> bool:
    """For `csr_matrix` and its family, `*` means `@`. For `csr_array` it goes entry by entry."""
    return scipy.sparse.isspmatrix(matrix) and (is_sparse(other) or np.ndim(other) > 0)


def two_axes(matrix: Any) -> Any:
    if matrix.ndim != 2:
        raise refusal(TypeError("With tensors, a sparse array needs two axes: A[[i]] for A[i]."))
    return matrix


def _numbers_at(numbers: Any, rows: Value, columns: Value) -> Value:
    return np.asarray(numbers[rows, columns], int).ravel() if len(rows) else np.zeros(0, int)

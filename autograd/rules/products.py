"""Sums of products: matmul, einsum and convolution."""

import math
import string
from typing import Any

import numpy as np

from ..core import LONG_SUM, Op, Value
from ..ops.operands import as_operand, cast
from ..ops.table import Joint, implements, rule
from ..ops.unused import Dropping
from .reduce import promoted

LONG_PRODUCT = 2**14  # terms; BLAS adds a vector's in one run, and 2 million drift 1% in float32


def product(x: Value, y: Value) -> Value:
    """`x @ y`. On small matrices `dot` starts sooner, which is a tenth of a small RNN's time."""
    # But `dot` clears its result first, which adds a quarter to a wide layer's weight gradient.
    are_matrices = type(x) is type(y) and isinstance(x, np.ndarray) and x.ndim == y.ndim == 2
    return x.dot(y) if are_matrices and x.size + y.size < 8192 else x @ y


def _in_halves(a: Value, b: Value) -> Value:
    """`a @ b`, with a long sum split until its parts are too short to drift."""
    if b.shape[0] <= LONG_PRODUCT or b.dtype not in LONG_SUM:
        return product(a, b)
    half = b.shape[0] // 2
    return _in_halves(a[..., :half], b[:half]) + _in_halves(a[..., half:], b[half:])


def _matmul_left(g: Value, _out: Value, _x: Value, y: Value) -> Value:
    if y.ndim == 1:
        return g[..., None] * y
    if y.ndim == 2:
        return _in_halves(g, y.T)
    return (y @ g[..., None])[..., 0] if _x.ndim == 1 else g @ y.mT


def _matmul_right(g: Value, _out: Value, x: Value, _y: Value) -> Value:
    if x.ndim == 1:
        return g * x if _y.ndim == 1 else x[:, None] * g[..., None, :]
    if _y.ndim > 2 and x.shape[-2] == 1 and _y.size > 4096:  # outer products: 6 times as fast
        return np.einsum("...ki,...kj->...ij", x, g)
    if _y.ndim > 2:
        return x.mT @ g
    if x.ndim > 2:  # one product over the whole batch, not one per matrix and then their sum
        rows = int(np.prod(x.shape[:-1]))
        x, g = x.reshape(rows, x.shape[-1]), g.reshape(rows, *_y.shape[1:])
    return _in_halves(x.T, g)


matmul = rule(np.matmul, _matmul_left, _matmul_right, forward=product)

# Each rule is a 'valid' convolution, which is a slice of a full one.
full_convolution = Op(
    np.convolve,
    lambda g, _out, _a, v: np.convolve(g, v[::-1], "valid"),
    lambda g, _out, a, _v: np.convolve(g, a[::-1], "valid"),
)


def _einsum_vjp(
    i: int, g: Value, _out: Value, multilinear: Any, terms: list[str], result: str, optimize: Any
) -> Value:
    """Swap the roles of operand `i` and the result."""
    pairs = list(zip(terms, multilinear, strict=True))
    lengths = {label: n for t, y in pairs for label, n in zip(t, y.shape, strict=True) if n != 1}
    term, x = pairs.pop(i)
    is_long = math.prod(lengths.values()) > LONG_PRODUCT * x.size
    # BLAS sums a product of two matrices in blocks, so only other long sums need double precision.
    of_matrices = len(pairs) == 1 and set(term) - set(result) and set(term) - set(pairs[0][0])
    pairs.append((result, promoted(g, np.float64 if is_long and not of_matrices else np.float32)))
    spare = (c for c in string.ascii_letters if c not in "".join(terms))
    wanted = ""
    for label, n in zip(term, x.shape, strict=True):
        if label in wanted:  # a diagonal
            pairs.append((label + (label := next(spare)), np.eye(n, dtype=g.dtype)))
        elif not any((label, n) in zip(t, y.shape, strict=True) for t, y in pairs):
            pairs.append((label, np.ones(n, g.dtype)))  # no other operand spans this axis
        wanted += label
    labels, factors = zip(*pairs, strict=True)
    part = _einsum(*factors, terms=list(labels), result=wanted, optimize=bool(optimize))
    return cast(part, g.dtype)


def contract(*operands: Value, terms: list[str], result: str, optimize: Any) -> Value:
    """`np.einsum`, through BLAS where that pays: 20 times as fast on a 3x3 convolution."""
    if len(operands) == 2:
        lengths = dict(zip("".join(terms), operands[0].shape + operands[1].shape, strict=True))
        summed = math.prod(n for label, n in lengths.items() if label not in result)
        if summed > 3 and math.prod(lengths.values()) > 2**15:  # planning takes 20 µs
            # NumPy copies each operand into a matrix, the first with its kept axes innermost and
            # the second with its summed ones. Long inner runs make that copy 2 to 3 times as fast.
            larger = int(operands[1].size > operands[0].size)
            longest = max(terms[larger], key=lengths.__getitem__, default="")
            if (longest in result) != (larger == 0):
                operands, terms = operands[::-1], terms[::-1]
            optimize = True
    return np.einsum(f"{','.join(terms)}->{result}", *operands, optimize=optimize)


_einsum: Op = Joint(contract, _einsum_vjp, name="einsum")
_einsum_of_one = Dropping(  # it transposes, sums and takes diagonals
    contract, lambda g, _out, x, **settings: _einsum_vjp(0, g, _out, [x], **settings), name="einsum"
)


@implements(np.einsum)
def einsum(*operands: Any, optimize: Any = False) -> Value:
    if isinstance(operands[0], str):
        spec, arrays = operands[0].replace(" ", ""), operands[1:]
    else:  # einsum(x, [0, 1], y, [1, 2], [0, 2])
        arrays = operands[:-1:2]
        spec = ",".join(map(_letters, operands[1::2]))
        spec += f"->{_letters(operands[-1])}" if len(operands) % 2 else ""
    arrays = tuple(map(as_operand, arrays))
    # NumPy judges the subscripts, on arrays of one element.
    np.einsum(spec, *[np.zeros((1,) * x.ndim) for x in arrays])

    inputs, arrow, result = spec.partition("->")
    if not arrow:
        result = "..." + "".join(sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1))
    terms = inputs.split(",")
    widths = [x.ndim - len(t.replace("...", "")) for t, x in zip(terms, arrays, strict=True)]
    batch = "".join(c for c in string.ascii_letters if c not in spec)[: max(widths)]
    terms = [t.replace("...", batch[len(batch) - n :]) for t, n in zip(terms, widths, strict=True)]
    op = _einsum if len(arrays) > 1 else _einsum_of_one
    return op(*arrays, terms=terms, result=result.replace("...", batch), optimize=optimize)


def _letters(labels: Any) -> str:
    alphabet = string.ascii_uppercase + string.ascii_lowercase
    return "".join("..." if label is ... else alphabet[label] for label in labels)

"""Sums of products, all as `np.einsum` would spell them."""

import functools
import importlib.util
import math
import string
from typing import Any

import numpy as np

from ...compiler.formulas import ufunc_text
from ...compiler.program import Var
from .entries import Entries, combined
from .writer import Writer

FEW_PRODUCTS = 512  # from here on, BLAS is quicker than a loop
MANY_PRODUCTS = 1 << 16  # and from here on, NumPy's BLAS is worth leaving the native loop for


def matmul(writer: Writer, step: Var, a: Any, b: Any) -> Entries:
    a, b = writer.operand(a, step.dtype), writer.operand(b, step.dtype)
    ranks = len(a.shape), len(b.shape)
    if min(ranks) == 0 or (max(ranks) > 2 and step.function in (np.dot, "dot")):
        raise NotImplementedError("a dot product that is no matrix product")
    products = math.prod(step.shape) * a.shape[-1]
    if writer.native and max(ranks) == 2 and products > FEW_PRODUCTS and step.dtype.kind == "f":
        result = writer.new_buffer(step.shape, step.dtype)
        writer.lines.append(f"np.dot({', '.join(as_array(writer, x) for x in (a, b, result))})")
        return result
    stack = string.ascii_uppercase[: max(0, max(ranks) - 2)]
    left = (stack + "ik")[-ranks[0] :]
    right = (stack + "kj")[-ranks[1] :] if ranks[1] > 1 else "k"
    result_labels = stack + "i" * (ranks[0] > 1) + "j" * (ranks[1] > 1)
    return einsum(writer, step, f"{left},{right}->{result_labels}", a, b)


def outer(writer: Writer, step: Var, a: Any, b: Any) -> Entries:
    return einsum(writer, step, "i,j->ij", *[writer.operand(x).moved(np.ravel) for x in (a, b)])


def einsum(writer: Writer, step: Var, spec: Any, *operands: Any, optimize: Any = False) -> Entries:
    if not isinstance(spec, str) or "->" not in spec or "." in spec or step.dtype.kind != "f":
        raise NotImplementedError("an einsum of integers, or one that is not spelt out")
    terms, result = spec.replace(" ", "").split("->")
    summed = "".join(sorted(set(terms) - {",", *result}))
    labels = result[:-1] + summed + result[-1:]  # the innermost loop runs along the result's rows
    factors = [
        _aligned(writer.computed(writer.operand(x, step.dtype)), term, labels)
        for x, term in zip(operands, terms.split(","), strict=True)
    ]
    shape = np.broadcast_shapes(*[x.shape for x in factors])
    if math.prod(shape) > max(MANY_PRODUCTS, 16 * math.prod(step.shape)):
        raise NotImplementedError("a large einsum")
    is_written_out = summed and writer.is_written_out(math.prod(shape))
    join: Any = combined if is_written_out else writer.combined
    times = functools.partial(join, f"({ufunc_text(np.multiply, step.dtype)})", step.dtype)
    product: Entries = functools.reduce(times, factors)
    if summed:
        product = writer.reduced(np.add, product, tuple(map(labels.index, summed)))
    return product.moved(lambda grid: grid.reshape(step.shape))


def _aligned(x: Entries, term: str, labels: str) -> Entries:
    """`x` with an axis for each of the `labels`, in their order."""
    shape = [x.shape[term.index(label)] if label in term else 1 for label in labels]
    axes = np.indices(shape, sparse=True)
    index = tuple(axes[labels.index(label)] for label in term)
    return x.moved(lambda grid: np.reshape(grid[(*index, ...)], shape))


def as_array(writer: Writer, x: Entries) -> str:
    """Text that gives Numba `x` as a real array, for BLAS or LAPACK."""
    if not importlib.util.find_spec("scipy"):
        raise NotImplementedError("Numba takes its linear algebra from SciPy")
    if not x.is_in_order:
        transposed = x.moved(np.transpose)
        if transposed.is_in_order:
            return f"{as_array(writer, transposed)}.T"
        x = writer.copied(x)
    text = f"{writer.flat(x)}.reshape({x.shape})"
    if x.start:
        return text
    writer.before.append(f"{(name := writer.new_name('m'))} = {text}")
    return name

"""The common operations on a whole batch at once: the same operation, with its axes moved on.

A rule takes the operation, the batch and the operands, and gives all the samples' results along a
first axis. Where it raises, the loop over the samples takes over.
"""

import functools
import string
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.stride_tricks import sliding_window_view

from ..core import Function, Node, Op, Value, fit_to
from ..mode import running_batch, using
from ..ops.operands import as_operand
from ..ops.table import NUMPY, Elementwise
from ..ops.unused import identity
from ..rules import linalg, spectra
from ..rules.products import contract, matmul
from ..rules.reduce import REDUCTIONS, cumprod, cumsum
from ..rules.shape import astype_op, concatenate_op, copy_op, reshape_op, stack_op, transpose_op
from ..rules.shifted import solve_general, solve_hermitian
from ..tensor import Tensor
from ..tree import tree_map
from .batch import RULES, Batch, spread
from .batched import Batched
from .primitive import Primitive


def batches(*operations: Any) -> Callable[[Function], Function]:
    def register(rule: Function) -> Function:
        def hiding(op: Op, batch: Batch, /, *operands: Value, **settings: Any) -> Value:
            result = rule(op, batch, *operands, **settings)
            return tree_map(lambda whole: Batched(whole, batch), result)

        RULES.update(dict.fromkeys(operations, hiding))
        return rule

    return register


def only_if(condition: bool) -> None:
    if not condition:
        raise NotImplementedError


def ndim_of(x: Any) -> int:
    return x.ndim if hasattr(x, "ndim") else np.ndim(x)


def _shaped(x: Value, shape: tuple[int, ...]) -> Value:
    """Nothing is written into the result, so it is spared the bookkeeping of a view."""
    return x if x.shape == shape else NUMPY[np.reshape](x, shape)


def aligned(batch: Batch, x: Value, ndim: int, shape: Any = None) -> Value:
    """`x`, in that shape, ready to broadcast with samples of `ndim` axes behind the batch."""
    if not batch.maps(x):
        return _shaped(x, shape) if shape else x
    shape = shape or x.shape
    return _shaped(x._all(), (batch.size, *[1] * (ndim - len(shape)), *shape))


@batches(Elementwise, np.where, np.isclose, np.isposinf, np.isneginf, np.isreal, np.iscomplex)
def elementwise(op: Op, batch: Batch, /, *operands: Value, **settings: Any) -> Value:
    ndim = max(map(ndim_of, [*operands, *settings.values()]))
    return op(*[aligned(batch, x, ndim) for x in operands], **settings)


@batches(identity, np.copy, copy_op, astype_op, cumsum, cumprod)
@batches(np.fft.fft, np.fft.ifft, np.fft.rfft, np.fft.irfft)
def along_last_axes(op: Op, batch: Batch, x: Batched, *settings: Any) -> Value:
    return op(x._all(), *settings)


@batches(
    linalg.inv, linalg.pinv, linalg.solve, linalg.cholesky, linalg.orthonormal, linalg.triangular
)
@batches(spectra.eigenvalues, spectra.eigenvectors, spectra.general_values, spectra.general_vectors)
@batches(spectra.singular_values, spectra.singular_vectors, solve_hermitian, solve_general)
@batches(linalg.det, linalg.log_abs_det, linalg.det_phase, linalg.cofactors, linalg.cofactors_along)
def on_matrices(op: Op, batch: Batch, /, *operands: Value, **settings: Any) -> Value:
    only_if(all(x.ndim >= 2 for x in operands if batch.maps(x)))
    return elementwise(op, batch, *operands, **settings)


# Shapes and axes


@batches(spread)
def repeat(op: Op, batch: Batch, x: Batched, other: Batch, axis: int) -> Value:
    return op(x._all(), other, axis + 1)


@batches(reshape_op)
def reshape(op: Op, batch: Batch, x: Batched, shape: Any) -> Value:
    return op(x._all(), (batch.size, *x._blank().reshape(shape).shape))


@batches(np.broadcast_to)
def broadcast_to(op: Op, batch: Batch, x: Batched, shape: Any) -> Value:
    shape = np.empty(shape, []).shape  # as a tuple, however it was given
    return op(aligned(batch, x, len(shape)), (batch.size, *shape))


@batches(transpose_op)
def transpose(op: Op, batch: Batch, x: Batched, axes: tuple[int, ...]) -> Value:
    return op(x._all(), (0, *[axis + 1 for axis in axes]))


@batches(*REDUCTIONS)
def reduce(op: Op, batch: Batch, x: Batched, axes: tuple[int, ...], keepdims: bool) -> Value:
    return op(x._all(), tuple(axis + 1 for axis in axes), keepdims)


@batches(concatenate_op, stack_op)
def join(op: Op, batch: Batch, *parts: Value, axis: int, **settings: Any) -> Value:
    return op(*map(batch.expose, parts), axis=axis + 1, **settings)


@batches(
    np.any, np.all, np.count_nonzero, np.argmax, np.argmin, np.nanargmax, np.nanargmin, np.argsort
)
def search(op: Op, batch: Batch, x: Batched, *args: Any, **settings: Any) -> Value:
    (axis,) = args or [settings.pop("axis", -1 if op.forward is np.argsort else None)]
    only_if(not ndim_of(settings.get("where")))
    if axis is None:
        whole = op(x.reshape(-1)._all(), axis=1, **settings)
        return whole.reshape(-1, *[1] * x.ndim) if settings.get("keepdims") else whole
    axes = tree_map(lambda axis: normalize_axis_index(axis, x.ndim) + 1, axis)
    return op(x._all(), axis=axes, **settings)


@batches(sliding_window_view)
def windows(op: Op, batch: Batch, x: Batched, shape: Any, axis: Any) -> Value:
    axes = np.arange(1, x.ndim + 1)[... if axis is None else np.atleast_1d(axis)]
    return op(x._all(), shape, tuple(axes.tolist()))


@batches(np.flip, np.fliplr, np.flipud, np.rot90, np.repeat, np.tile, np.resize, np.delete, np.pad)
@batches(np.diagonal, np.diag, np.diagflat, np.tril, np.triu)
def move(op: Op, batch: Batch, x: Batched, *args: Any, **settings: Any) -> Value:
    """Run on the entries' positions, counted from 1, it shows where each comes from."""
    only_if(batch.maps(x) and not any(isinstance(y, Batched) for y in args))
    only_if(not np.any(settings.get("constant_values")))
    sources = op(np.arange(1, x.size + 1).reshape(x.shape), *args, **settings)
    return np.concatenate([np.zeros(1, x.dtype), x.reshape(-1)])._all()[:, sources]  # type: ignore[attr-defined]


@batches(np.roll)
def roll(op: Op, batch: Batch, x: Batched, shift: Any, axis: Any = None) -> Value:
    """By positions, a stencil would keep an array of them for each step."""
    only_if(batch.maps(x) and not isinstance(shift, Batched))
    if axis is None:
        return op(x.reshape(-1)._all(), shift, 1).reshape(batch.size, *x.shape)
    return op(x._all(), shift, tree_map(lambda i: normalize_axis_index(i, x.ndim) + 1, axis))


@batches(np.take_along_axis)
def take_along_axis(op: Op, batch: Batch, x: Value, indices: Value, axis: int = -1) -> Value:
    return op(batch.expose(x), batch.expose(indices), normalize_axis_index(axis, x.ndim) + 1)


def about_a_sample(op: Op, batch: Batch, /, *args: Any, **settings: Any) -> Any:
    return op.forward(*[x._blank() if type(x) is Batched else x for x in args], **settings)


def like_a_sample(op: Op, batch: Batch, /, *args: Any, **settings: Any) -> Any:
    return running_batch().repeat(about_a_sample(op, batch, *args, **settings))


_FACTS = [np.shape, np.ndim, np.size, np.result_type, np.isrealobj, np.iscomplexobj]
_FACTS += [np.tril_indices_from, np.triu_indices_from, np.diag_indices_from]
RULES.update(dict.fromkeys(_FACTS, about_a_sample))
RULES.update(dict.fromkeys([np.zeros_like, np.ones_like, np.empty_like], like_a_sample))


# Products


@batches(matmul)
def product(op: Op, batch: Batch, x: Value, y: Value) -> Value:
    x, y = as_operand(x), as_operand(y)
    only_if(x.ndim > 0 and y.ndim > 0)
    if not batch.maps(y) and y.ndim <= 2:  # the samples are just more rows
        return op(x._all(), y)
    if not batch.maps(x) and x.ndim <= 2 and y.ndim == 1:
        return op(y._all(), x.T)
    left = x.shape if x.ndim > 1 else (1, *x.shape)  # a vector is a row here, and a column there
    right = y.shape if y.ndim > 1 else (*y.shape, 1)
    ndim = max(len(left), len(right))
    whole = op(aligned(batch, x, ndim, left), aligned(batch, y, ndim, right))
    rows = x.shape[-2:-1]
    columns = y.shape[-1:] if y.ndim > 1 else ()
    return _shaped(whole, whole.shape[:-2] + rows + columns)


@batches(contract)
def einsum(
    op: Op, batch: Batch, *operands: Value, terms: list[str], result: str, optimize: Any
) -> Value:
    label = next(c for c in string.ascii_letters if c not in "".join(terms))
    terms = [label * batch.maps(x) + term for x, term in zip(operands, terms, strict=True)]
    wholes = [aligned(batch, x, 0) for x in operands]
    return op(*wholes, terms=terms, result=label + result, optimize=optimize)


# A user's primitives


@batches(Primitive)
def primitive(op: Primitive, batch: Batch, /, *operands: Value, **settings: Any) -> Value:
    """Pure code runs on mapped values as any other does. It stays one operation, with its rules."""
    only_if(op.pure)
    if not any(isinstance(x, Tensor) for x in operands):
        own = [x._alias() if type(x) is Batched else x for x in operands]
        return batch.expose(using(differentiating=False).run(op.formula, *own, **settings))
    lifted = _lifted(op, tuple(map(batch.maps, operands)), batch.size)
    return lifted(*[aligned(batch, x, 0) for x in operands], **settings)


@functools.lru_cache(64)  # the same operation each time, so that two traces of a scan's step agree
def _lifted(op: Primitive, mapped: tuple[bool, ...], size: int) -> Primitive:
    def mapping(function: Function, mapped: tuple[bool, ...]) -> Function:
        def call(*wholes: Value, **settings: Any) -> Value:
            around = [x._batch for x in wholes if type(x) is Batched]
            outer = max(around, key=lambda batch: batch.level, default=None)
            again = using(batch=outer).run(Batch, size)  # the first `batch` is in the wholes now
            args = [Batched(x, again) if m else x for x, m in zip(wholes, mapped, strict=True)]
            return again.run(lambda: again.expose(function(*args, **settings)))

        return call

    def rule(i: int) -> Function:
        def of_a_sample(g: Value, out: Value, /, *values: Value, **settings: Any) -> Value:
            return fit_to(values[i], op.pull_back(g, Node(op, out, values, settings), i))

        return mapping(of_a_sample, (True, True, *mapped))

    rules = [None if i in op.constants else rule(i) for i in range(len(op.vjps))]
    lifted = Primitive(mapping(op, mapped), *rules, name=op.name)
    lifted.pure, lifted.formula, lifted.reverse_only = True, lifted.forward, op.reverse_only
    return lifted

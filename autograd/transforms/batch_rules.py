"""The common operations on a whole batch at once: the same operation, with its axes moved on.

A rule takes the operation, the batch and the operands, and gives all the samples' results along a
first axis. Where it raises, the loop over the samples takes over.
"""

import string
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..core import Function, Node, Op, Value, fit_to
from ..mode import MODE, using
from ..ndarray.lineage import apply
from ..ops.buffers import is_basic
from ..ops.operands import as_operand
from ..ops.table import NUMPY, Elementwise
from ..rules.index import getitem
from ..tensor import Tensor
from ..tree import is_atom, leaves, tree_map
from .batched import RULES, Batch, Batched
from .primitive import Primitive


def batches(*operations: Any) -> Callable[[Function], Function]:
    def register(rule: Function) -> Function:
        def hiding(op: Op, batch: Batch, /, *operands: Value, **settings: Any) -> Value:
            result = rule(op, batch, *operands, **settings)
            return tree_map(lambda whole: Batched(whole, batch), result)

        RULES.update(dict.fromkeys(operations, hiding))
        return rule

    return register


def _only_if(condition: bool) -> None:
    if not condition:
        raise NotImplementedError


def _has_mapped(batch: Batch, setting: Any) -> bool:
    return any(map(batch.maps, leaves(setting, is_atom)))


def _ndim(x: Any) -> int:
    return x.ndim if hasattr(x, "ndim") else np.ndim(x)


def _shaped(x: Value, shape: tuple[int, ...]) -> Value:
    """Nothing is written into the result, so it is spared the bookkeeping of a view."""
    return x if x.shape == shape else NUMPY[np.reshape](x, shape)


def _aligned(batch: Batch, x: Value, ndim: int, shape: Any = None) -> Value:
    """`x`, in that shape, ready to broadcast with samples of `ndim` axes behind the batch."""
    if not batch.maps(x):
        return _shaped(x, shape) if shape else x
    shape = shape or x.shape
    return _shaped(x._all(), (batch.size, *[1] * (ndim - len(shape)), *shape))


@batches(Elementwise, "where", "isclose", "isposinf", "isneginf", "isreal", "iscomplex")
def elementwise(op: Op, batch: Batch, /, *operands: Value, **settings: Any) -> Value:
    ndim = max(map(_ndim, [*operands, *settings.values()]))
    return op(*[_aligned(batch, x, ndim) for x in operands], **settings)


@batches("copy", "astype", "cumsum", "cumprod", "fft", "ifft", "rfft", "irfft")
def along_last_axes(op: Op, batch: Batch, x: Batched, *settings: Any) -> Value:
    return op(x._all(), *settings)


@batches("inv", "det", "slogdet", "cholesky", "qr", "pinv", "solve", "solve_triangular", "expm")
@batches("eigenvalues", "eigenvectors", "singular_values", "singular_vectors")
@batches("cofactors", "cofactors_along", "shifted_solve")
def on_matrices(op: Op, batch: Batch, /, *operands: Value, **settings: Any) -> Value:
    _only_if(all(x.ndim >= 2 for x in operands if batch.maps(x)))
    return elementwise(op, batch, *operands, **settings)


# Shapes and axes


@batches("each_sample")
def spread(op: Op, batch: Batch, x: Batched, other: Batch, axis: int) -> Value:
    return op(x._all(), other, axis + 1)


@batches("reshape")
def reshape(op: Op, batch: Batch, x: Batched, shape: Any) -> Value:
    return op(x._all(), (batch.size, *x._blank().reshape(shape).shape))


@batches("broadcast_to")
def broadcast_to(op: Op, batch: Batch, x: Batched, shape: Any) -> Value:
    shape = np.empty(shape, []).shape  # as a tuple, however it was given
    return op(_aligned(batch, x, len(shape)), (batch.size, *shape))


@batches("transpose")
def transpose(op: Op, batch: Batch, x: Batched, axes: tuple[int, ...]) -> Value:
    return op(x._all(), (0, *[axis + 1 for axis in axes]))


@batches("sum", "prod", "max", "min", "logaddexp.reduce")
def reduce(op: Op, batch: Batch, x: Batched, axes: tuple[int, ...], keepdims: bool) -> Value:
    return op(x._all(), tuple(axis + 1 for axis in axes), keepdims)


@batches("concatenate", "stack")
def join(op: Op, batch: Batch, *parts: Value, axis: int, **settings: Any) -> Value:
    return op(*map(batch.expose, parts), axis=axis + 1, **settings)


@batches("any", "all", "count_nonzero", "argmax", "argmin", "nanargmax", "nanargmin", "argsort")
def search(op: Op, batch: Batch, x: Batched, *args: Any, **settings: Any) -> Value:
    (axis,) = args or [settings.pop("axis", -1 if op.name == "argsort" else None)]
    _only_if(not _ndim(settings.get("where")))
    if axis is None:
        whole = op(x.reshape(-1)._all(), axis=1, **settings)
        return whole.reshape(-1, *[1] * x.ndim) if settings.get("keepdims") else whole
    axes = tree_map(lambda axis: normalize_axis_index(axis, x.ndim) + 1, axis)
    return op(x._all(), axis=axes, **settings)


@batches("sliding_window_view")
def windows(op: Op, batch: Batch, x: Batched, shape: Any, axis: Any) -> Value:
    axes = np.arange(1, x.ndim + 1)[... if axis is None else np.atleast_1d(axis)]
    return op(x._all(), shape, tuple(axes.tolist()))


@batches("roll", "flip", "fliplr", "flipud", "rot90", "repeat", "tile", "resize", "delete", "pad")
@batches("diagonal", "diag", "diagflat", "tril", "triu")
def move(op: Op, batch: Batch, x: Batched, *args: Any, **settings: Any) -> Value:
    """Run on the entries' positions, counted from 1, it shows where each comes from."""
    _only_if(batch.maps(x) and not any(isinstance(y, Batched) for y in args))
    _only_if(not np.any(settings.get("constant_values")))
    sources = op(np.arange(1, x.size + 1).reshape(x.shape), *args, **settings)
    return np.concatenate([np.zeros(1, x.dtype), x.reshape(-1)])._all()[:, sources]  # type: ignore[attr-defined]


@batches("take_along_axis")
def take_along_axis(op: Op, batch: Batch, x: Value, indices: Value, axis: int = -1) -> Value:
    return op(batch.expose(x), batch.expose(indices), normalize_axis_index(axis, x.ndim) + 1)


def about_a_sample(op: Op, batch: Batch, /, *args: Any, **settings: Any) -> Any:
    result = op.forward(*[x._blank() if type(x) is Batched else x for x in args], **settings)
    return MODE.get().batch.repeat(result) if op.name.endswith("_like") else result


_FACTS = ["shape", "ndim", "size", "result_type", "isrealobj", "iscomplexobj"]
_FACTS += ["tril_indices_from", "triu_indices_from", "diag_indices_from"]
RULES.update(dict.fromkeys([*_FACTS, "zeros_like", "ones_like", "empty_like"], about_a_sample))


# Products


@batches("matmul")
def matmul(op: Op, batch: Batch, x: Value, y: Value) -> Value:
    x, y = as_operand(x), as_operand(y)
    _only_if(x.ndim > 0 and y.ndim > 0)
    if not batch.maps(y) and y.ndim <= 2:  # the samples are just more rows
        return op(x._all(), y)
    if not batch.maps(x) and x.ndim <= 2 and y.ndim == 1:
        return op(y._all(), x.T)
    left = x.shape if x.ndim > 1 else (1, *x.shape)  # a vector is a row here, and a column there
    right = y.shape if y.ndim > 1 else (*y.shape, 1)
    ndim = max(len(left), len(right))
    whole = op(_aligned(batch, x, ndim, left), _aligned(batch, y, ndim, right))
    rows = x.shape[-2:-1]
    columns = y.shape[-1:] if y.ndim > 1 else ()
    return _shaped(whole, whole.shape[:-2] + rows + columns)


@batches("einsum")
def einsum(
    op: Op, batch: Batch, *operands: Value, terms: list[str], result: str, optimize: Any
) -> Value:
    label = next(c for c in string.ascii_letters if c not in "".join(terms))
    terms = [label * batch.maps(x) + term for x, term in zip(operands, terms, strict=True)]
    wholes = [_aligned(batch, x, 0) for x in operands]
    return op(*wholes, terms=terms, result=label + result, optimize=optimize)


# Indexing. NumPy puts the axes of an index's arrays first if anything stands between them. So for
# such an index the batch goes last, where it is never in the way.


def _parts(index: Any) -> tuple[Any, ...]:
    return index if type(index) is tuple else (index,)


def _whole_index(batch: Batch, index: Any, axis: int) -> tuple[Any, ...]:
    _only_if(not _has_mapped(batch, index))
    parts = _parts(index)
    if axis == 0:
        return (slice(None), *parts)
    return (*parts, *[...] * all(part is not ... for part in parts), slice(None))


def _moved(whole: Value, source: int, destination: int) -> Value:
    return whole if source == destination else np.moveaxis(whole, source, destination)


def _axis_for(*indices: Any) -> int:
    return 0 if all(map(is_basic, indices)) else -1


@batches("index")
def index(op: Op, batch: Batch, x: Value, key: Any) -> Value:
    if _has_mapped(batch, key):
        return _gather(batch, x, _parts(key))
    axis = _axis_for(key)
    return _moved(apply(op, _moved(x._all(), 0, axis), _whole_index(batch, key, axis)), axis, 0)


def _gather(batch: Batch, x: Value, parts: tuple[Any, ...]) -> Value:
    """Each sample picks by its own integers, and one more array in the index picks the sample."""
    picks = [i for i, p in enumerate(parts) if not (p is None or p is ... or type(p) is slice)]
    _only_if(all(as_operand(parts[i]).dtype.kind in "iu" for i in picks))
    ndim = max(_ndim(parts[i]) for i in picks)
    rows: Value = np.arange(batch.size).reshape(-1, *[1] * ndim)
    whole, rows = (x._all(), rows) if batch.maps(x) else (x[None], 0)
    result = apply(getitem, whole, (rows, *[_aligned(batch, part, ndim) for part in parts]))
    # The picked axes now follow the batch. In one sample, neighbours would have stayed in place.
    start = picks[0] if picks[-1] - picks[0] < len(picks) else 0
    if any(part is ... for part in parts[:start]):
        start += result.ndim - 1 - ndim - (len(parts) - len(picks))
    return np.moveaxis(result, range(1, 1 + ndim), range(1 + start, 1 + start + ndim))


def _values_for(batch: Batch, values: Value, shape: Any, key: Any, axis: int) -> Value:
    """The values to write at `key`, with the batch at `axis`."""
    if axis == 0:
        ndim = np.broadcast_to(0, shape)[key].ndim
        _only_if(_ndim(values) <= ndim)
        return _aligned(batch, values, ndim)
    if batch.maps(values):
        return np.moveaxis(values._all(), 0, -1)
    return as_operand(values)[..., None] if _ndim(values) else values


@batches("setitem", "add_at")
def write(op: Op, batch: Batch, values: Value, key: Any, x: Value) -> Value:
    axis = _axis_for(key)
    whole, index = _moved(batch.expose(x), 0, axis), _whole_index(batch, key, axis)
    values = _values_for(batch, values, x.shape, key, axis)
    return _moved(apply(op, values, index, whole), axis, 0)


@batches("scatter_add")
def scatter(op: Op, batch: Batch, *parts: Value, places: Any, shape: tuple[int, ...]) -> Value:
    axis = _axis_for(*places)
    pairs = zip(parts, places, strict=True)
    parts = tuple(_values_for(batch, part, shape, place, axis) for part, place in pairs)
    places = [_whole_index(batch, place, axis) for place in places]
    shape = (batch.size, *shape) if axis == 0 else (*shape, batch.size)
    return _moved(op(*parts, places=places, shape=shape), axis, 0)


# A user's primitives


@batches(Primitive)
def primitive(op: Primitive, batch: Batch, /, *operands: Value, **settings: Any) -> Value:
    """Pure code runs on mapped values as any other does. It stays one operation, with its rules."""
    _only_if(op.pure)
    if not any(isinstance(x, Tensor) for x in operands):
        own = [x._alias() if type(x) is Batched else x for x in operands]
        return batch.expose(using(differentiating=False).run(op.formula, *own, **settings))
    mapped, size = [batch.maps(x) for x in operands], batch.size

    def mapping(function: Function, mapped: list[bool]) -> Function:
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

        return mapping(of_a_sample, [True, True, *mapped])

    rules = [None if i in op.constants else rule(i) for i in range(len(op.vjps))]
    lifted = Primitive(mapping(op, mapped), *rules, name=op.name)
    lifted.pure, lifted.formula, lifted.reverse_only = True, lifted.forward, op.reverse_only
    return lifted(*[_aligned(batch, x, 0) for x in operands], **settings)

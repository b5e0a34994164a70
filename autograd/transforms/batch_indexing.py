"""Indexing and writing on a whole batch at once.

NumPy puts the axes of an index's arrays first if anything stands between them. So for such an index
the batch goes last, where it is never in the way.
"""

from typing import Any

import numpy as np

from ..core import Op, Value
from ..ndarray.lineage import apply, plain_index
from ..ops.buffers import is_basic
from ..ops.operands import as_operand
from ..ops.unused import add_at, scatter
from ..rules.index import getitem, setitem
from ..tree import is_atom, leaves
from .batch import Batch
from .batch_rules import aligned, batches, ndim_of, only_if
from .batched import is_repeated, like_a_stack


def _has_mapped(batch: Batch, setting: Any) -> bool:
    return any(map(batch.maps, leaves(setting, is_atom)))


def _parts(index: Any) -> tuple[Any, ...]:
    return index if type(index) is tuple else (index,)


def _whole_index(batch: Batch, index: Any, axis: int) -> tuple[Any, ...]:
    only_if(not _has_mapped(batch, index))
    parts = _parts(index)
    if axis == 0:
        return (slice(None), *parts)
    return (*parts, *[...] * all(part is not ... for part in parts), slice(None))


def _moved(whole: Value, source: int, destination: int) -> Value:
    return whole if source == destination else np.moveaxis(whole, source, destination)


def _axis_for(*indices: Any) -> int:
    return 0 if all(map(is_basic, indices)) else -1


@batches(getitem)
def index(op: Op, batch: Batch, x: Value, key: Any) -> Value:
    if _has_mapped(batch, key):
        return _gather(batch, x, _parts(key))
    axis = _axis_for(key)
    return _moved(apply(op, _moved(x._all(), 0, axis), _whole_index(batch, key, axis)), axis, 0)


def _gather(batch: Batch, x: Value, parts: tuple[Any, ...]) -> Value:
    """Each sample picks by its own integers, and one more array in the index picks the sample."""
    picks = [i for i, p in enumerate(parts) if not (p is None or p is ... or type(p) is slice)]
    only_if(all(as_operand(parts[i]).dtype.kind in "iu" for i in picks))
    ndim = max(ndim_of(parts[i]) for i in picks)
    rows: Value = np.arange(batch.size).reshape(-1, *[1] * ndim)
    whole, rows = (x._all(), rows) if batch.maps(x) else (x[None], 0)
    result = apply(getitem, whole, (rows, *[aligned(batch, part, ndim) for part in parts]))
    # The picked axes now follow the batch. In one sample, neighbours would have stayed in place.
    start = picks[0] if picks[-1] - picks[0] < len(picks) else 0
    if any(part is ... for part in parts[:start]):
        start += result.ndim - 1 - ndim - (len(parts) - len(picks))
    return np.moveaxis(result, range(1, 1 + ndim), range(1 + start, 1 + start + ndim))


def _values_for(batch: Batch, values: Value, shape: Any, key: Any, axis: int) -> Value:
    """The values to write at `key`, with the batch at `axis`."""
    if axis == 0:
        ndim = np.broadcast_to(0, shape)[plain_index(key)].ndim
        only_if(ndim_of(values) <= ndim)
        return aligned(batch, values, ndim)
    if batch.maps(values):
        return np.moveaxis(values._all(), 0, -1)
    return as_operand(values)[..., None] if ndim_of(values) else values


@batches(setitem, add_at)
def write(op: Op, batch: Batch, values: Value, key: Any, x: Value) -> Value:
    axis = _axis_for(key)
    whole = batch.expose(x)
    whole = like_a_stack(whole) if is_repeated(whole) else whole  # as fresh zeros are
    whole, index = _moved(whole, 0, axis), _whole_index(batch, key, axis)
    values = _values_for(batch, values, x.shape, key, axis)
    return _moved(apply(op, values, index, whole), axis, 0)


@batches(scatter)
def scattered(op: Op, batch: Batch, *parts: Value, places: Any, shape: tuple[int, ...]) -> Value:
    axis = _axis_for(*places)
    pairs = zip(parts, places, strict=True)
    parts = tuple(_values_for(batch, part, shape, place, axis) for part, place in pairs)
    places = [_whole_index(batch, place, axis) for place in places]
    shape = (batch.size, *shape) if axis == 0 else (*shape, batch.size)
    return _moved(op(*parts, places=places, shape=shape), axis, 0)

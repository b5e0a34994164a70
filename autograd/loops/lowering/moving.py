"""The calls that move entries: views, joins, indexing and writes."""

from typing import Any

import numpy as np

from ...compiler.formulas import BOOL, INT, ufunc_text
from ...compiler.program import Var, invoke
from ...ops.buffers import with_added
from ...tree import is_atom, leaves
from .entries import Entries, named, positions
from .writer import Writer


def varies(x: Any) -> bool:
    return any(isinstance(part, Entries) for part in leaves(x, is_atom))


def require_fixed(*settings: Any) -> None:
    if varies(settings):
        raise NotImplementedError("a setting that changes from step to step")


def moved(writer: Writer, step: Var, x: Any, *args: Any, **kwargs: Any) -> Entries:
    """A call whose every entry is one of its first argument."""
    require_fixed(args, kwargs)
    entries = writer.operand(x)
    entries = writer.computed(entries) if np.prod(step.shape) > entries.size else entries
    return entries.moved(lambda grid: invoke(step.function, (grid, *args), kwargs))


def padded(writer: Writer, step: Var, x: Any, *args: Any, **kwargs: Any) -> Entries:
    """Likewise, or else 0. Positions that count from 1 show which."""
    require_fixed(args, kwargs)
    copies = step.function is not np.pad or (*args, kwargs.get("mode", "constant"))[1] in _COPYING
    has_new_values = kwargs.get("reflect_type") == "odd" or np.any(kwargs.get("constant_values", 0))
    if has_new_values or not copies:
        raise NotImplementedError("a padding with new values")
    x = writer.computed(writer.operand(x))
    sources = step.function(positions(x.shape) + 1, *args, **kwargs)
    result: Entries = x.moved(lambda grid: grid.ravel()[np.maximum(sources - 1, 0)])
    if sources.all():
        return result
    is_entry, zero = writer.operand(sources > 0), writer.operand(0, x.dtype)
    return writer.mapped("{1} if {0} else {2}", x.dtype, is_entry, result, zero)


_COPYING = ("constant", "edge", "reflect", "symmetric", "wrap")


def joined(writer: Writer, step: Var, arrays: Any, *args: Any, **kwargs: Any) -> Entries:
    """`np.concatenate` and its like."""
    require_fixed(args, kwargs)
    if not isinstance(arrays, list | tuple) or "dtype" in kwargs:
        raise NotImplementedError("a join of the rows of one array")
    parts = [writer.operand(x, step.dtype) for x in arrays]
    if np.prod(step.shape) <= writer.few:
        names = step.function([writer.in_variables(x).grids[0] for x in parts], *args, **kwargs)
        return named(names, step.shape, step.dtype)
    starts = np.cumsum([0, *[x.size for x in parts]])
    numbered = [positions(x.shape) + start for x, start in zip(parts, starts, strict=False)]
    places = np.argsort(step.function(numbered, *args, **kwargs), axis=None)
    result = writer.new_buffer(step.shape, step.dtype)
    for x, numbers in zip(parts, numbered, strict=True):
        writer.each("{0} = {1}", result.moved(lambda _, at=numbers: places[at]), x)  # type: ignore[misc]
    return result


def taken(writer: Writer, step: Var, x: Any, index: Any) -> Any:
    """`x[index]`."""
    if isinstance(x, tuple):  # the results of one call
        return x[index]
    x = writer.operand(x)
    if not varies(index):
        return moved(writer, step, x, index)
    return _looked_up(writer, x if x.is_in_order else writer.copied(x), index)


def _looked_up(writer: Writer, x: Entries, index: Any) -> Entries:
    """`x[index]`, with integers that vary. Each adds to the position that 0 would have given."""
    parts = list(index) if type(index) is tuple else [index]
    varying = {k: part for k, part in enumerate(parts) if isinstance(part, Entries)}
    for k, part in varying.items():
        parts[k] = np.zeros(part.shape, int)
    require_fixed(parts)
    terms = [Entries("({})", x.grids, x.shape, INT).moved(lambda grid: grid[tuple(parts)])]
    for k, part in varying.items():
        axis = _axis_of(k, parts, len(x.shape))
        length, stride = x.shape[axis], int(np.prod(x.shape[axis + 1 :]))
        part = writer.computed(part)
        writer.each(f"if not -{length} <= {{0}} < {length}: raise IndexError", part)
        offset = writer.computed(writer.mapped(f"{{0}} % {length} * {stride}", INT, part))
        # The same index, into an array that counts along this axis, tells which integer goes where.
        shape = (*x.shape[:axis], part.size, *x.shape[axis + 1 :])
        counting = np.broadcast_to(np.indices(shape, sparse=True)[axis], shape)
        which = counting[(*parts[:k], positions(part.shape), *parts[k + 1 :])]
        terms.append(offset.moved(lambda grid, which=which: grid.ravel()[which]))  # type: ignore[misc]
    total = " + ".join(f"{{{i}}}" for i in range(len(terms)))
    return writer.combined(writer.access(str(x.buffer), x.start + total), x.dtype, *terms)


def _axis_of(k: int, parts: list[Any], ndim: int) -> int:
    def axes(part: Any) -> int:
        return np.ndim(part) if np.asarray(part).dtype == BOOL else int(part is not None)

    if any(part is ... for part in parts[:k]):
        return ndim - sum(map(axes, parts[k:]))
    return sum(map(axes, parts[:k]))


def written(writer: Writer, step: Var, x: Any, index: Any, values: Any) -> Entries:
    """`x` after `x[index] = values`, or after they have been added there."""
    x, values = writer.operand(x), writer.operand(values, step.dtype)
    formula = ufunc_text(np.add, x.dtype) if step.function is with_added else "{1}"
    if x.size <= writer.few and not varies(index):
        names = writer.in_variables(x).texts()
        places = np.asarray(positions(x.shape)[index])
        new = writer.in_variables(_fitted(values, places.shape)).texts()
        for place, name in zip(places.flat, new, strict=True):
            names[place] = writer.local(f"({formula.format(names[place], name)})")
        return named(names, x.shape, x.dtype)
    is_ours = x.buffer in writer.writable and x.is_in_order
    is_wanted = writer.is_read_later(x.buffer) or any(
        isinstance(y, Entries) and y.reads(x.buffer) for y in leaves((index, values), is_atom)
    )
    result = x if is_ours and not is_wanted else writer.copied(x)
    target = (
        _looked_up(writer, result, index) if varies(index) else result.moved(lambda y: y[index])
    )
    writer.each(f"{{0}} = {formula}", target, _fitted(values, target.shape))
    return result


def _fitted(values: Entries, shape: tuple[int, ...]) -> Entries:
    """NumPy lets the values have more axes than their place, if those have length 1."""
    extra = len(values.shape) - len(shape)
    return values.moved(lambda grid: grid[(*[0] * extra, ...)]).stretched(shape)

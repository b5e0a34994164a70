"""Warnings where the labels of pandas or xarray would have given another number.

Tensors pair entries by position. On plain arrays, `x * series` is a series, which goes on to pair
by label and to skip NaN. So such a result gets a guard with the labels that it would have had.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core import Box, Function, Op, Value, Variable
from ..messages.places import warn
from ..mode import MODE
from ..ops.operands import GUARDED, to_array, value_of
from ..ops.table import Elementwise
from ..rules.index import getitem
from .guard import guard

_SKIPPING_NAN = {"sum", "prod", "mean", "var", "std", "max", "min", "cumsum", "cumprod", "median"}
_KEEPING = {"clip", "round", "cumsum", "cumprod", "astype"}


class Axis(NamedTuple):
    name: Any  # xarray's; pandas pairs axes from the last, as NumPy does
    index: Any

    def matches(self, other: "Axis") -> bool:
        is_bare = self.index is None or other.index is None
        return self.name == other.name and (is_bare or self.index.equals(other.index))


class Labels(NamedTuple):
    axes: list[Axis]

    @property
    def are_pandas(self) -> bool:
        return self.axes[0].name is None

    def follow(self, op: Op, operands: Sequence[Value], i: int, result: Any) -> None:
        if isinstance(op, Elementwise):
            for other in filter(None, map(labels_of, operands)):
                if not all(map(Axis.matches, self.axes[::-1], other.axes[::-1])):
                    _warn("pair these operands by their labels, which differ")
            self.pass_to(result)
        elif op is getitem and i == 0:
            self._follow_index(operands[1], result)

    def _follow_index(self, key: Any, result: Any) -> None:
        name, index = self.axes[0]
        is_mask = getattr(key, "dtype", None) == np.bool_ and key.ndim == 1
        if type(key) is slice or (is_mask and not isinstance(key, Box)):
            rows = index if index is None else index[key]
            guard(result, Labels([Axis(name, rows), *self.axes[1:]]))
        elif self.are_pandas and (self.axes[1:] or list(index) != list(range(len(index)))):
            _warn("read this index as a label")

    def pass_to(self, result: Any) -> None:
        if isinstance(result, Variable) and result._value.ndim == len(self.axes):
            guard(result, self)


def labels_of(x: Any) -> Labels | None:
    if isinstance(x, Box):
        return getattr(x, "_guards", {}).get(Labels)
    if hasattr(type(x), "axes") and hasattr(x, "index"):
        return Labels([Axis(None, index) for index in x.axes])
    if hasattr(type(x), "indexes") and x.dims:
        return Labels([Axis(name, x.indexes.get(name)) for name in x.dims])
    return None


def with_labels(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """The operands of a ufunc, with those of pandas and xarray as guarded tensors."""
    if isinstance(operands[0], Box) is isinstance(operands[-1], Box):
        return operands
    box = next(x for x in operands if isinstance(x, Box))
    return tuple(x if isinstance(x, Box) else _guarded(x, box) for x in operands)


def _guarded(x: Any, beside: Box) -> Any:
    labels = labels_of(x)
    if labels is None:
        return x
    if not isinstance(beside, Variable):
        raise TypeError(f"The labels of a {type(x).__name__} would be lost here. Use .to_numpy().")
    tensor = beside._wrap(to_array(x))
    guard(tensor, labels)
    return tensor


def call_by_position(name: str, function: Function, args: Any, kwargs: Any) -> Any:
    """A NumPy function sees no labels, unless it hands over to a method of theirs."""
    labels = labels_of(args[0])
    if labels and name in _SKIPPING_NAN and np.isnan(value_of(args[0])).any() is np.True_:
        _warn(f"skip the NaN that np.{name} meets here, as np.nan{name} does")
    result = function(*[x._alias() if is_labelled(x) else x for x in args], **kwargs)
    if labels and name in _KEEPING:
        labels.pass_to(result)
    return result


def is_labelled(x: Any) -> bool:
    return isinstance(x, Box) and x._level == GUARDED and bool(labels_of(x))


def check_method(x: Any, name: str, args: Any, kwargs: Any) -> None:
    """The methods of pandas have other defaults than NumPy's."""
    labels = labels_of(x)
    if labels and labels.are_pandas and name in _SKIPPING_NAN:
        if name in ("var", "std") and "ddof" not in kwargs:
            _warn(f"take ddof=1 in .{name}(), where NumPy takes 0")
        elif labels.axes[1:] and not args and "axis" not in kwargs:
            _warn(f"take the .{name}() of each column, where NumPy takes that of all entries")


def check_data(x: Any) -> None:
    """In xarray `.data` drops only the labels, and on a tensor it drops the gradient."""
    labels, mode = labels_of(x), MODE.get()
    if labels and not labels.are_pandas and mode.differentiating and mode.recording:
        _warn("read .data as the bare array, whereas here it leaves the graph")


def _warn(what: str) -> None:
    warn(
        f"On plain arrays this value would have labels, and pandas or xarray would {what}. A "
        "tensor has none. Align the data first, and then pass it as .to_numpy()."
    )

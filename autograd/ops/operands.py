"""Users' data as operands: arrays of numbers, or the boxes that stand for them."""

from typing import Any

import numpy as np

from ..core import Box, Value
from ..messages.conversions import AS_AN_ARRAY, SPARSE, advice_on_conversion
from ..messages.exits import note_exit, refusal
from ..mode import MODE
from ..tree import is_atom, leaves
from .graph import is_left_over

# The levels of the boxes. The highest takes an operation over, and hands it down to what it holds.
STAND_IN = -1  # `compile`'s, for an array
TENSOR = 0
FIRST_BATCH = 1  # each `vmap` has a level of its own, from here up


def to_array(data: Any, dtype: Any = None, copy: bool | None = True) -> Value:
    """An array of the numbers in `data`: a copy, or with `copy=None` only where one is needed."""
    if type(data) is np.ndarray:
        if dtype is None and data.dtype.kind in "fiubc":
            return data.copy("K") if copy else data
    elif isinstance(data, Box):
        data = data if is_stand_in(data) else as_constant(data)
        if isinstance(data, Box):  # it stands for arrays, and makes its own kind
            return np.array(data, dtype, copy=copy, like=data)  # type: ignore[call-overload]
    elif hasattr(type(data), "toarray"):
        raise refusal(TypeError(SPARSE))
    elif _has_mask(data):
        raise refusal(TypeError("A masked array would lose its mask here. Pass a.filled(value)."))
    elif isinstance(data, np.matrix):
        raise refusal(TypeError("The * of np.matrix would change its meaning. Pass np.asarray(a)."))
    array = np.asarray(data)
    if array.dtype == object:  # data frames with columns of mixed types
        array = np.array(array.tolist())
    check_numeric(array.dtype)
    if dtype is not None:
        check_numeric(np.dtype(dtype))
        if array.dtype.kind == "c" and np.dtype(dtype).kind != "c":
            raise TypeError(f"{np.dtype(dtype)} would drop imaginary parts. Take np.real first.")
    return np.array(array, dtype, copy=copy)


def _has_mask(data: Any) -> bool:
    if not isinstance(data, list | tuple):
        return hasattr(type(data), "filled")
    are_numbers = {*map(type, data)} <= {int, float}  # a long list is spared a call for each
    return not are_numbers and any(map(_has_mask, data))


def check_numeric(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "fiubc":
        found = "text" if dtype.kind in "UST" else f"values of dtype {dtype}"
        raise TypeError(f"Expected numbers but found {found}. Convert the data to numbers first.")


def needs_gradient(x: Any) -> bool:
    """Would taking its bare numbers cut a gradient off?"""
    if not (isinstance(x, Box) and x._tracked):
        return False
    mode = MODE.get()
    if not mode.recording:
        return False
    # The result of a compiled function is tracked too, but no gradient can flow from it.
    return mode.differentiating or x._level != TENSOR or not is_left_over(x._node)  # type: ignore[attr-defined]


def as_constant(x: Box, advice: str = AS_AN_ARRAY) -> Value:
    """The value of `x`, unless taking it would cut the graph unawares."""
    value = x._read()
    if x._tracked and needs_gradient(x):
        raise refusal(TypeError(advice_on_conversion(advice)))
    return value


def taken_out(x: Box) -> Value:
    """The value of `x`, which the user asks for."""
    value = x._read()
    if x._tracked:
        note_exit()
    return value


def value_of(x: Any) -> Any:
    """`x` outside the graph, on purpose."""
    return x._read() if isinstance(x, Box) else x


def is_float(x: Any) -> bool:
    """Can an array or a dtype have a gradient? Complex numbers are pairs of floats, and can."""
    return getattr(x, "dtype", x).kind in "fc"


def is_mapped(x: Any) -> bool:
    """Is it the batch of a `vmap`, in the guise of one sample?"""
    return isinstance(x, Box) and x._level >= FIRST_BATCH


def is_stand_in(x: Any) -> bool:
    """Is it what `compile` hands a function in place of an array?"""
    return isinstance(x, Box) and x._level == STAND_IN


def takes_over(x: Any) -> bool:
    """Is it a box that runs operations itself? A stand-in leaves that to NumPy's calls."""
    return isinstance(x, Box) and x._level != STAND_IN


def holds_boxes(x: Any) -> bool:
    """Is it a list or tuple with a tensor, or what stands for an array, somewhere inside?"""
    return type(x) in (list, tuple) and any(isinstance(item, Box) for item in leaves(x, is_atom))


def as_operand(x: Any) -> Value:
    """`x` with the attributes of an array. A tensor stays one, and nested lists of them join."""
    if takes_over(x):
        return x
    if holds_boxes(x):
        return np.stack([as_operand(item) for item in x])
    return to_array(x, copy=None)


def as_floats(x: Any) -> Value:
    x = as_operand(x)
    return x if is_float(x) else x * 1.0


def cast(x: Value, dtype: Any) -> Value:
    x = x if type(x) is np.ndarray and x.dtype.kind == "f" else as_operand(x)
    return x if x.dtype == dtype else x.astype(dtype)

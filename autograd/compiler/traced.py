"""The array's stand-in. It computes like the array that it holds, and tells the tracer so."""

import functools
import operator
from typing import Any

import numpy as np

from ..core import Box, Function, Op
from ..mode import MODE
from ..ndarray.dispatch import call_ufunc
from ..ndarray.lineage import Indexing, lineage_of
from ..ndarray.views import Handle
from ..ndarray.writers import copyto
from ..ops.buffers import Version, is_basic, settled
from ..ops.foreign import is_sparse
from ..ops.operands import STAND_IN, as_constant, as_operand, takes_over
from ..ops.table import NUMPY, OPERATORS
from ..ops.unused import Partial
from .program import Var, describe, invoke, nested
from .refusals import WaysOut, refuse, refuse_write

# What these give depends only on shapes and dtypes.
_FACTS = {np.shape, np.ndim, np.size, np.result_type, np.isrealobj, np.iscomplexobj, np.common_type}
_FACTS |= {np.diag_indices_from, np.tril_indices_from, np.triu_indices_from, np.can_cast}
_AS_OPERATOR = {ufunc: f for f, (_, ufunc) in OPERATORS.items() if ufunc is not np.power}
_BLANKS = (np.zeros_like, np.ones_like, np.empty_like)
_WRITERS = (np.fill_diagonal, np.copyto, np.put_along_axis)


def concrete(x: Any) -> Any:
    """The array behind a stand-in. While it is being filled, that is a version."""
    if type(x) is not Traced:
        return x
    if x.tracer.is_open and x.tracer not in getattr(MODE.get().tracer, "nest", ()):
        x.tracer.give_up("another thread or a primitive's closure uses a traced value")
    if x._view:
        x._refresh()
    return x._value


def plain(x: Any) -> Any:
    return settled(concrete(x))


def owned(x: Any) -> Any:
    """`x` as plain data that shares no memory with an argument or with a program."""
    x = plain(x)
    return np.array(x) if isinstance(x, np.ndarray) else x


def apply(function: Any, *args: Any, **kwargs: Any) -> Any:
    tracer: Any = MODE.get().tracer
    if tracer:
        return tracer.call(function, args, kwargs)
    return invoke(function, *nested(plain, (args, kwargs)))  # it has outlived its trace


class Traced(WaysOut, Handle):
    """A handle on a variable, or on a constant. A write points it at a new one, as a tensor's does.

    So variables never change, and a copy is free.
    """

    _level = STAND_IN
    _is_locked = False  # does it share memory with something that the trace cannot follow?

    def __init__(self, value: Any, var: Var | None, tracer: Any) -> None:
        shape, dtype, form = describe(value)
        vars(self).update(_value=value, _variable=var, tracer=tracer)
        vars(self).update(shape=shape, dtype=dtype, form=form)

    def __setattr__(self, name: str, value: Any) -> None:
        if name[0] != "_":  # such as `z.imag = 0`, or `z.shape = (6,)`
            if not self.tracer.is_open:
                refuse_write("into a stand-in outside its trace")
            raise self.tracer.give_up(f"it sets .{name} of an array")
        vars(self)[name] = value

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: np.size(self._value))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    strides = property(lambda self: self._value.strides)

    @property
    def variable(self) -> Var | None:
        if self._view:
            self._refresh()
        return self._variable

    @property  # type: ignore[misc]
    def __class__(self) -> type[Any]:
        """To a user's `isinstance` or `np.isscalar` it is what it holds, so they branch alike."""
        return np.ndarray if type(self._value) is Version else type(self._value)

    def _read(self) -> Any:
        return self if MODE.get().tracer and self.variable else concrete(self)

    def __len__(self) -> int:
        return len(self._value)

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        """It has all the methods and properties of its value."""
        if name[0] == "_" or not hasattr(self.__class__, name):
            raise AttributeError(f"{self.__class__.__name__!r} object has no attribute {name!r}")
        if not MODE.get().tracer:
            return getattr(plain(self), name)
        if callable(getattr(self.__class__, name)):
            return functools.partial(apply, name, self)
        return apply(getattr, self, name)

    # Copies

    def copy(self, order: str = "C") -> Any:
        is_in_order = order == self.form or (order == "K" and self.form != "strided")
        if is_in_order or not self.shape:
            return Traced(plain(self), self._variable, self.tracer)  # no version, as in eager mode
        return apply("copy", self, order)

    def __copy__(self, memo: Any = None) -> Any:
        return self.copy("K")

    __deepcopy__ = __pos__ = __copy__

    def astype(self, dtype: Any, *, copy: bool | None = True) -> Any:
        if self._is_scalar():
            is_same = self.form == "scalar" and self.dtype == dtype
            return self if is_same else apply(np.dtype(dtype).type, self)
        if self.dtype == dtype:
            return self.copy("K") if copy else self
        return apply("astype", self, dtype)

    def _to_array(self, dtype: Any, copy: bool | None = True) -> Any:
        cast = self.astype(self.dtype if dtype is None else dtype, copy=copy)
        return apply(np.array, cast) if self._is_scalar() else cast

    # Ways out of the trace

    _plain = plain

    def __bool__(self) -> bool:
        if MODE.get().tracer and self.tracer.is_open and self.tracer.shadows.is_switch(self):
            return bool(self._value)
        return self._truth()  # type: ignore[no-any-return]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = self._as_array(dtype)
        array.flags.writeable = bool(copy) or not self.tracer.is_open  # a write would be lost
        return array

    # Views and writes. `Handle` does the work.

    def __getitem__(self, index: Any) -> Any:
        index = nested(untensored, index)
        result = apply(operator.getitem, self, index)
        if type(result) is Traced and not result._is_scalar() and is_basic(index):
            result._link(self, Indexing(index))  # type: ignore[arg-type]
        return result

    def _write(self, op: Op, index: Any, value: Any) -> None:
        if self._is_scalar():
            raise TypeError(f"{self.__class__.__name__!r} object does not support item assignment")
        if not MODE.get().tracer:
            concrete(self)
            refuse("a write into a stand-in outside its trace", "Take np.array(...) of it first.")
        if type(value) in (list, tuple):
            value = as_operand(value)
        super()._write(op, nested(untensored, index), untensored(value))

    def fill(self, value: Any) -> None:
        self[...] = value

    def _overwritten(self, result: Any) -> Any:
        """What `out=self` does with a ufunc's result."""
        if np.broadcast_shapes(result.shape, self.shape) != self.shape:
            raise ValueError(f"Cannot write shape {result.shape} into an array of {self.shape}.")
        if self._shared or describe(self._value) != describe(concrete(result)):
            copyto(self, result)
        else:  # so a large array does not turn into a version
            self._check_writable()
            self._become(result)
        return self

    def _alias(self) -> Any:
        return Traced(concrete(self), self._variable, self.tracer)

    def _become(self, new: Any) -> None:
        self._value, self._variable = concrete(new), getattr(new, "_variable", None)

    def _is_scalar(self) -> bool:
        return self.form in ("scalar", "python")

    def _layouts(self) -> str:
        return self.form if self.form in ("C", "F") else "CF"

    def _check_writable(self) -> None:
        if self._is_locked:
            refuse_write()
        if self.tracer.is_open and self.tracer is not (inner := MODE.get().tracer):
            raise (inner or self.tracer).give_up("it writes into an array from outside")
        if self.form == "strided" and self._shared:
            raise self.tracer.give_up("it writes into an array that is in neither C nor F order")

    def lock(self) -> None:
        lineage_of(self).root._is_locked = True

    # NumPy's calls

    def __abs__(self) -> Any:
        return apply(abs if self._is_scalar() else np.abs, self)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if any(map(_is_higher, args)):
            return NotImplemented
        if method == "at":
            can_follow = ufunc in (np.add, np.subtract) and type(args[0]) is Traced
            return call_ufunc(ufunc, method, args, kwargs) if can_follow else refuse_write()
        out, *others = kwargs.pop("out", [None])
        if others or (out is not None and kwargs):
            refuse_write()
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        if not kwargs and all(isinstance(x, np.ndarray | np.generic) for x in args):
            function = _AS_OPERATOR.get(function, function)  # how `array * traced` arrives
        result = apply(function, *args, **kwargs)
        if out is None:
            return result
        if type(out) is Traced:
            return out._overwritten(result)
        if type(result) is Traced and result.variable:
            refuse_write()
        np.copyto(out, plain(result))
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if any(issubclass(kind, Box) and kind is not Traced for kind in types):
            return NotImplemented
        if function is np.array:  # how `to_array` asks
            return self._to_array(*args[1:], **kwargs)
        if function in _WRITERS and args and type(args[0]) is Traced and "where" not in kwargs:
            return NUMPY[function](*args, **kwargs)
        args = tuple(tuple(x) if isinstance(x, tuple) else x for x in args)  # named tuples
        if function in _FACTS:
            return invoke(function, *nested(concrete, (args, kwargs)))
        if function in _BLANKS and (tracer := MODE.get().tracer):
            function = np.zeros_like if function is np.empty_like else function
            return tracer.blank(invoke(function, *nested(plain, (args, kwargs))))
        return apply(function, *args, **kwargs)


def untensored(x: Any) -> Any:
    return as_constant(x) if _is_higher(x) else x


def _is_higher(x: Any) -> bool:
    return isinstance(x, Partial) or takes_over(x)


def _define(function: Function) -> None:
    """Give `Traced` one operator, in its plain, reflected and in-place forms."""

    def direct(*operands: Any) -> Any:
        if _is_higher(operands[-1]) or is_sparse(operands[-1]):
            return NotImplemented
        return apply(function, *operands)

    def in_place(self: Traced, other: Any) -> Any:
        if self._is_scalar() or not MODE.get().tracer or is_sparse(other):
            return direct(self, other)
        if _is_higher(other):  # NumPy's call with out=, which a tensor refuses
            return OPERATORS[function][1](self, other, out=self)
        return self._overwritten(direct(self, other))

    name = function.__name__.strip("_")
    setattr(Traced, f"__{name}__", direct)
    if hasattr(operator, f"i{name}"):
        setattr(Traced, f"__r{name}__", lambda self, other: apply(function, other, self))
        setattr(Traced, f"__i{name}__", in_place)


for _function in OPERATORS:
    _define(_function)

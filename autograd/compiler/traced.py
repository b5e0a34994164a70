"""The array's stand-in. It computes like the array that it holds, and tells the tracer so."""

from __future__ import annotations

import functools
import operator
import weakref
from typing import Any, NoReturn

import numpy as np

from ..arrays import as_constant
from ..core import Box, Function, Lazy
from ..mode import MODE
from ..origin import user_line
from ..table import OPERATORS
from .program import TraceError, Var, nested

_FACTS = (np.shape, np.ndim, np.size, np.result_type, np.isrealobj, np.iscomplexobj)
_AS_OPERATOR = {ufunc: f for f, (_, ufunc) in OPERATORS.items() if ufunc is not np.power}
_BLANKS = (np.zeros_like, np.ones_like, np.empty_like)
_METHODS = """all any argmax argmin argsort clip conj cumprod cumsum diagonal dot flatten max mean
min nonzero prod ravel repeat reshape round squeeze std sum swapaxes take
trace transpose var""".split()  # noqa: SIM905


def refuse(problem: str, remedy: str) -> NoReturn:
    raise TraceError(f"compile cannot replay {problem}, at {user_line()}\n{remedy}")


def refuse_write() -> NoReturn:
    refuse(
        "a write into an argument, a plain ndarray, a view or a part of an array",
        "Make a new array (`a = a + b`, np.where), and keep state in a Tensor, with .assign().",
    )


def concrete(x: Any) -> Any:
    return x.value if isinstance(x, Traced) else x


def apply(function: Any, *args: Any, **kwargs: Any) -> Any:
    tracer: Any = MODE.get().tracer
    if tracer:
        return tracer.call(function, args, kwargs)
    return run(function, args, kwargs)  # it has outlived its trace, and is just an array


def run(function: Any, args: Any, kwargs: Any) -> Any:
    args, kwargs = nested(concrete, (args, kwargs))
    if isinstance(function, str):
        return getattr(args[0], function)(*args[1:], **kwargs)
    return function(*args, **kwargs)


def _escape(problem: str, convert: Function) -> Function:
    def method(self: Traced, *args: Any, **kwargs: Any) -> Any:
        if MODE.get().tracer and self.var.constant is None:
            refuse(
                f"{problem} of a traced value, which changes from call to call",
                "Use np.* functions and np.where on it, return it and look at it outside, or "
                "move this code into an ag.primitive.",
            )
        return convert(self.value, *args, **kwargs)

    return method


class Traced(Box):
    """Variables never change: a copy is free, and `a += b` points `a` at a new variable."""

    _level = -1  # it is what a tensor holds

    def __init__(self, value: Any, var: Var, tracer: Any) -> None:
        self.value, self.var, self.tracer = value, var, tracer
        self.family: Any = None  # the live stand-ins whose arrays share memory with this one

    shape = property(lambda self: self.var.shape)
    dtype = property(lambda self: self.var.dtype)
    ndim = property(lambda self: len(self.var.shape))
    size = property(lambda self: np.size(self.value))
    nbytes = property(lambda self: self.size * self.dtype.itemsize)
    real = property(lambda self: apply(getattr, self, "real"))
    imag = property(lambda self: apply(getattr, self, "imag"))
    T = property(lambda self: apply(getattr, self, "T"))
    mT = property(lambda self: apply(getattr, self, "mT"))

    @property  # type: ignore[misc]
    def __class__(self) -> type[Any]:
        """To a user's `isinstance` or `np.isscalar` it is what it holds, so they branch alike."""
        return type(self.value)

    def _read(self) -> Any:
        if not MODE.get().tracer:
            return self.value
        return self if self.var.constant is None else self.var.constant

    def __len__(self) -> int:
        return len(self.value)

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"traced({self.value})"

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return functools.partial(apply, name, self)
        if name[0] != "_" and hasattr(np.ndarray, name):
            refuse(f".{name} of a traced array", "Use np.* functions, which return new arrays.")
        raise AttributeError(name)

    def copy(self, order: Any = None) -> Any:
        return Traced(self.value, self.var, self.tracer)

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        if self.dtype == dtype and not isinstance(self.value, int | float):
            return self.copy() if copy else self
        return (
            apply("astype", self, dtype) if self.var.is_array else apply(np.dtype(dtype).type, self)
        )

    def _to_array(self, dtype: Any) -> Any:
        cast = self if dtype is None else self.astype(dtype)
        return cast.copy() if self.var.is_array else apply(np.array, cast)

    def __bool__(self) -> bool:
        if MODE.get().tracer and self.tracer.is_switch(self):
            return bool(self.value)
        return self._branch()  # type: ignore[no-any-return]

    _branch = _escape("a branch on the truth", bool)
    item, tolist = _escape(".item()", np.ndarray.item), _escape(".tolist()", lambda x: x.tolist())
    __float__, __int__ = _escape("float()", float), _escape("int()", int)
    __round__ = _escape("round()", round)
    __index__, __format__ = (
        _escape("a size or a slice made", operator.index),
        _escape("a print", format),
    )
    __array__ = _escape("a plain array made", lambda x, dtype=None, copy=None: np.array(x, dtype))

    def __getitem__(self, index: Any) -> Any:
        return apply(operator.getitem, self, nested(_untensored, index))

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        refuse_write()

    def __abs__(self) -> Any:
        return apply(abs if type(self.value) is float else np.abs, self)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __pos__(self) -> Any:
        return self.copy()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if any(map(_is_higher, args)):
            return NotImplemented
        (out,) = kwargs.pop("out", [None])
        if method == "at" or not isinstance(out, Traced | None) or (out is not None and kwargs):
            refuse_write()
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        kinds = {isinstance(concrete(x), np.ndarray | np.generic) for x in args}
        if kinds == {True} and not kwargs:  # how `array * traced` arrives
            function = _AS_OPERATOR.get(function, function)
        result = apply(function, *args, **kwargs)
        return result if out is None else out._overwritten(result)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if any(issubclass(kind, Box) and kind is not Traced for kind in types):
            return NotImplemented
        if function is np.array:  # how `to_array` asks for a copy
            return self._to_array(args[1])
        args = tuple(tuple(x) if isinstance(x, tuple) else x for x in args)  # named tuples
        if function in _FACTS:
            return run(function, args, kwargs)
        if function in _BLANKS and MODE.get().tracer:
            blank = run(np.zeros_like if function is np.empty_like else function, args, kwargs)
            return Traced(blank, self.tracer.constant(blank), self.tracer)
        return apply(function, *args, **kwargs)

    def _overwritten(self, result: Any) -> Traced:
        if (
            not isinstance(result, Traced)
            or len(self.family or ()) > 1
            or result.shape != self.shape
        ):
            refuse_write()
        if not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(f"Cannot write {result.dtype} into an array of {self.dtype}.")
        result = result._to_array(self.dtype)
        self.value, self.var = result.value, result.var
        return self

    def shares_memory_with(self, base: Any) -> None:
        if base.family is None:
            base.family = weakref.WeakValueDictionary({id(base): base})
        self.family = base.family
        self.family[id(self)] = self


def _untensored(x: Any) -> Any:
    return as_constant(x) if _is_higher(x) else x


def _is_higher(x: Any) -> bool:
    return isinstance(x, Lazy) or (isinstance(x, Box) and x._level > Traced._level)


def _define(function: Function) -> None:
    """Give `Traced` one operator, in its plain, reflected and in-place forms."""

    def plain(*operands: Any) -> Any:
        return NotImplemented if _is_higher(operands[-1]) else apply(function, *operands)

    def in_place(self: Traced, other: Any) -> Any:
        if not self.var.is_array:
            return plain(self, other)
        if _is_higher(other):  # NumPy's call with out=, which a tensor refuses
            return OPERATORS[function][1](self, other, out=self)
        return self._overwritten(plain(self, other))

    name = function.__name__.strip("_")
    setattr(Traced, f"__{name}__", plain)
    if hasattr(operator, f"i{name}"):
        setattr(Traced, f"__r{name}__", lambda self, other: apply(function, other, self))
        setattr(Traced, f"__i{name}__", in_place)


for _function in OPERATORS:
    _define(_function)

"""SciPy's classes and functions for sparse matrices, which here know what to do with a tensor.

SciPy's own matrices turn the other operand of `@` into an array, and never ask it. So ours are
subclasses. On plain data they run SciPy's code, and only see to it that the result is ours again.
"""

import abc
import functools
import inspect
from typing import Any

import numpy as np
import scipy.sparse

from ...core import Box, Function, Value, next_number
from ...messages.exits import refusal
from ...ops.foreign import is_sparse
from ...ops.operands import as_operand, cast, value_of
from ._tensor_matrix import NO_WRITES, TensorMatrix, placed, product, star_is_product

_NUMBERS = {int, float, np.int32, np.int64, np.float64, np.ndarray}
_OPERATORS = ("add", "sub", "mul", "matmul", "truediv", "pow")
_MATMUL = ("__matmul__", "__rmatmul__", "dot")
_SPECIAL = {f"__{kind}{name}__" for name in _OPERATORS for kind in ("", "r", "i")}
_SPECIAL |= {f"__{x}__" for x in ("neg", "abs", "eq", "ne", "lt", "le", "gt", "ge", "round")}
_SPECIAL |= {"__getitem__", "__setitem__"}
_SPECIAL -= {"__iadd__", "__isub__"}  # SciPy leaves these to + and -


def _is_plain(x: Any) -> bool:
    """Is there no tensor in it? A long list of numbers is spared a call for each."""
    if type(x) not in (list, tuple):
        return not isinstance(x, Box | TensorMatrix)
    return {*map(type, x)} <= _NUMBERS or all(map(_is_plain, x))


def varies(x: Any) -> bool:
    """Inside `grad`, `np.ones(3)` is a tensor too. A matrix of such constants can stay SciPy's."""
    if type(x) in (list, tuple):
        return not _is_plain(x) and any(map(varies, x))
    if not isinstance(x, Box):
        return isinstance(x, TensorMatrix)
    value = value_of(value_of(x))  # a stand-in or a batch stays one
    return x._tracked or (isinstance(value, Box) and getattr(value, "_varies", True))


def _plain(x: Any) -> Any:
    """`x` with arrays for its constant tensors."""
    if _is_plain(x):
        return x
    if type(x) in (list, tuple):
        return type(x)(map(_plain, x))
    return x if varies(x) else np.array(x)[()]


def _ours(result: Any) -> Any:
    """A matrix of SciPy's as one of our class, with the same arrays."""
    kind: Any = OURS.get(type(result))
    if kind is None:
        return result
    twin = kind.__new__(kind)
    vars(twin).update(vars(result))
    return twin


# Methods


def _method(name: str, theirs: Function) -> Function:
    is_star, is_matmul = name in ("__mul__", "__rmul__"), name in _MATMUL

    @functools.wraps(theirs)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not kwargs and _is_plain(args):
            return _ours(theirs(self, *args))
        x = args[0] if args else None
        if isinstance(x, Box) and (is_matmul or (is_star and star_is_product(self, x))):
            return product(self, x, from_left=name.startswith("__r"))
        if varies([*args, *kwargs.values()]):
            return getattr(TensorMatrix.of(self), name)(*args, **kwargs)
        return _ours(theirs(self, *_plain(args), **kwargs))

    return method


class _Data:
    """Guards `A.data = values`. With no `__get__`, reading finds the instance's own attribute."""

    def __set__(self, matrix: Any, values: Any) -> None:
        if varies(values):
            raise refusal(TypeError(NO_WRITES))
        vars(matrix)["data"] = _plain(values)


# Constructors


def _assembled(name: str, build: Function, blocks: Any, dtype: Any) -> Any:
    """What `build` makes of arrays or matrices, if it only moves their entries."""
    parts: list[Value] = []
    start, count = next_number(), 0

    def numbered(x: Any) -> Any:
        nonlocal count
        if type(x) in (list, tuple):
            return [numbered(item) for item in x]
        if x is None:
            return None
        if is_sparse(x):
            x = TensorMatrix.of(x)
            values, numbers = x.values, x.numbers.copy()
            numbers.data += count
        else:
            values = as_operand(x)
            numbers = (count + 1.0 + np.arange(values.size)).reshape(values.shape)[()]
        parts.append(np.ravel(values))
        count += values.size
        return numbers

    numbers = build(numbered(blocks))
    values = np.concatenate(parts)
    matrix = placed(values if dtype is None else cast(values, dtype), numbers)
    return matrix.drawn_as(name, start, blocks)


class _Format(abc.ABCMeta):
    """The class of our classes. To `isinstance`, each is the same as SciPy's."""

    _theirs: Any

    def __call__(cls, arg1: Any, shape: Any = None, dtype: Any = None, *a: Any, **kw: Any) -> Any:
        arg1 = _plain(arg1)
        if not varies(arg1):
            return super().__call__(arg1, shape, dtype, *a, **kw)
        kind = cls._theirs
        if type(arg1) is not tuple:
            return _assembled(cls.__name__, lambda numbers: kind(numbers, shape), arg1, dtype)
        values, *places = arg1
        if len(places) == 1 and not kind.__name__.startswith("dia"):  # only COO keeps repeats apart
            kind = getattr(scipy.sparse, f"coo{kind.__name__[3:]}")
        values = as_operand(values)
        return _assembled(cls.__name__, lambda n: kind((n, *places), shape), values, dtype)

    def __instancecheck__(cls, x: Any) -> bool:
        x = x.numbers if type(x) is TensorMatrix else x
        return type.__instancecheck__(vars(cls).get("_theirs", cls), x)


def _subclass(theirs: type) -> type:
    functions = inspect.getmembers_static(theirs, inspect.isfunction)
    body: dict[str, Any] = {"_theirs": theirs, "data": _Data(), "__doc__": theirs.__doc__}
    body |= {name: _method(name, f) for name, f in functions if name[0] != "_" or name in _SPECIAL}
    return _Format(theirs.__name__, (theirs,), body | {"__module__": __package__})


_FORMATS = ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")
_NAMES = [f"{name}_{family}" for name in _FORMATS for family in ("array", "matrix")]
OURS = {theirs: _subclass(theirs) for theirs in map(scipy.sparse.__getattribute__, _NAMES)}

# Functions

_MOVERS = {"diags", "diags_array", "spdiags", "tril", "triu"}
_MOVERS |= {"hstack", "vstack", "bmat", "block_array", "block_diag"}


@functools.cache
def function(theirs: Function) -> Function:
    """One of `scipy.sparse`. Any that we do not name here refuses a tensor as it converts it."""
    name, signature = theirs.__name__, inspect.signature(theirs)

    @functools.wraps(theirs)
    def call(*args: Any, **kwargs: Any) -> Any:
        if name.startswith("issp"):  # issparse, isspmatrix_csr and their like
            args = tuple(x.numbers if type(x) is TensorMatrix else x for x in args)
        bound = signature.bind(*args, **kwargs)
        given, first = bound.arguments, next(iter(signature.parameters))
        given.update({key: _plain(x) for key, x in given.items()})
        if name == "kron" and varies([given["A"], given["B"]]):
            return _kron(given["A"], given["B"])

        def build(blocks: Any) -> Any:
            given[first] = blocks
            return theirs(*bound.args, **bound.kwargs)

        if name in _MOVERS and varies(given[first]):
            return _assembled(name, build, given[first], given.pop("dtype", None))
        return _ours(build(given[first]))

    call.__module__ = str(__package__)
    return call


def _kron(a: Any, b: Any) -> Any:
    """The values of each matrix are spread by the other's pattern."""
    left = _assembled("kron", lambda n: scipy.sparse.kron(n[0], n[1] > 0), [a, b], None)
    right = _assembled("kron", lambda n: scipy.sparse.kron(n[0] > 0, n[1]), [a, b], None)
    return left.multiply(right)

"""Each NumPy call of a step, in terms of entries."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from ...compiler.emit import emit
from ...compiler.formulas import BOOL, close_formula
from ...compiler.program import WRITES, Var, in_form, nested, piece, value_in
from ...compiler.schedule import Plan
from ...compiler.simplify import CASTS, with_methods
from ...rules.linalg import _cofactors as cofactors_of
from ...rules.masks import gate
from . import kernels, moving, products
from .entries import Entries, named
from .writer import Writer

_COST_OF_A_CALL = 150  # operations on Python's floats, in the time that one call of NumPy takes
_SPECIAL = {  # SciPy's ufuncs go by their names, so that nobody need import it
    "erf": "math.erf({0})",
    "erfc": "math.erfc({0})",
    "gammaln": "math.lgamma({0})",
    "expit": "1.0 / (1.0 + math.exp(-{0}))",
}


def lowered(writer: Writer, step: Var, values: dict[Var, Any]) -> Any:
    """The result of `step`, from the `values` of its operands."""
    args, kwargs = nested(lambda x: value_in(values, x), (step.args, step.kwargs or {}))
    if step.strict or not math.prod(step.shape):
        raise NotImplementedError("an empty array, or np.errstate set to raise")
    try:
        result = _CALLS.get(step.function, _elementwise)(writer, step, *args, **kwargs)
    except (NotImplementedError, TypeError):  # a TypeError is for an option that is not known here
        if writer.native:
            raise NotImplementedError(f"Numba has no {step.title} of this kind") from None
        result = _through_numpy(writer, step, values)
    if isinstance(result, Entries):
        if (result.shape, result.dtype) != (step.shape, step.dtype):
            raise NotImplementedError(f"{step.title} with these options")
        if step.dtype.kind in "iu" and _CALLS.get(step.function) not in _KEEPING_THEIR_RANGE:
            return writer.in_range(result, step.dtype)
    return result


def _elementwise(writer: Writer, step: Var, *args: Any) -> Entries:
    if formula := close_formula(step):
        text, dtypes = formula
    elif step.is_elementwise and step.dtype.kind == "f" and step.title in _SPECIAL:
        text, dtypes = _SPECIAL[step.title], (step.dtype,)
    else:
        raise NotImplementedError(step.title)
    is_power = step.function in (operator.pow, np.power) and type(args[1]) in (int, float)
    if is_power and args[1] in (1, 2, 3, 4):
        text = " * ".join(["{0}"] * int(args[1]))  # the C library's pow is slow
    operands = [writer.operand(x, dtype) for x, dtype in zip(args, dtypes, strict=True)]
    if writer.native and math.prod(step.shape) > writer.few:
        text = kernels.in_place_of_math(text, step.dtype)
    return writer.mapped(text, step.dtype, *operands)


def _converted(writer: Writer, step: Var, x: Any, *_: Any, **__: Any) -> Entries:
    """A cast or a copy. Entries never change, so a copy is free."""
    return writer.operand(x, step.dtype)


def _attribute(writer: Writer, step: Var, x: Any, name: str) -> Entries:
    if name == "real":  # a complex number would not have come this far
        return writer.operand(x)
    if name not in ("T", "mT"):
        raise NotImplementedError(name)
    return moving.moved(writer, step, x, name)


def _gate(writer: Writer, step: Var, g: Any, is_open: Any) -> Entries:
    operands = writer.operand(g), writer.operand(is_open, BOOL), writer.operand(0, step.dtype)
    return writer.mapped("{0} if {1} else {2}", step.dtype, *operands)


def _reduction(ufunc: np.ufunc, default_axis: int | None = None) -> Any:
    def reduce(
        writer: Writer,
        step: Var,
        x: Any,
        axis: Any = default_axis,
        dtype: Any = None,
        *,
        keepdims: bool = False,
    ) -> Entries:
        moving.require_fixed(axis)
        if ufunc is np.multiply and step.dtype.kind != "f":
            raise NotImplementedError("a product of integers, which may overflow on the way")
        x = writer.operand(x, step.dtype)
        ndim = len(x.shape)
        axes = normalize_axis_tuple(range(ndim) if axis is None or not ndim else axis, ndim)
        return writer.reduced(ufunc, x, axes).moved(lambda grid: grid.reshape(step.shape))

    return reduce


def _mean(writer: Writer, step: Var, x: Any, *args: Any, **kwargs: Any) -> Entries:
    total = _reduction(np.add)(writer, step, x, *args, **kwargs)
    terms = writer.operand(x.size // total.size, step.dtype)
    return writer.mapped("{0} / {1}", step.dtype, total, terms)


def _linear_algebra(writer: Writer, step: Var, *args: Any) -> Any:
    """Numba calls LAPACK itself. It raises where NumPy would, and at a NaN too."""
    operands = [writer.operand(x) for x in args]
    dtype = operands[0].dtype
    is_plain = all(x.dtype == dtype and len(x.shape) <= 2 for x in operands) and dtype.kind == "f"
    if not (writer.native and is_plain):
        raise NotImplementedError("a stack of matrices")
    arrays = [products.as_array(writer, x) for x in operands]
    call = f"np.linalg.{step.title}({', '.join(arrays)})"
    name = writer.new_name("r")
    if step.function is cofactors_of:
        writer.lines.append(f"{name}_det = np.{dtype}(np.linalg.det({arrays[0]}))")
        writer.lines.append(f"if not 0 < abs({name}_det) < math.inf: raise OverflowError")
        call = f"({name}_det * np.linalg.inv({arrays[0]}).T)"
    writer.lines.append(f"{name} = {call}{'.ravel()' if step.shape else ''}")
    if step.shape:
        return writer.copied(writer.in_buffer(name, step.shape, dtype))
    if step.function is np.linalg.slogdet:
        return tuple(Entries(f"np.{dtype}({name}[{i}])", (), (), dtype) for i in range(2))
    return Entries(f"np.{dtype}({name})", (), (), dtype)


def _through_numpy(writer: Writer, step: Var, values: dict[Var, Any]) -> Any:
    """Python can make any other call on real arrays, and read the result as a list."""
    writer.spend(_COST_OF_A_CALL)
    inputs = [x for x in dict.fromkeys(step.operands) if x.constant is None]
    is_tuple = step.dtype is None
    forms = step.guard[0] if is_tuple and step.guard else [(step.shape, step.dtype)]
    if any(x.dtype is None for x in inputs) or not all(
        type(form) is tuple and isinstance(form[1], np.dtype) for form in forms
    ):
        raise NotImplementedError("nested results")
    function = emit(Plan([step], [step], {}, native=False), inputs, "call")[1]

    def call(*lists: list[Any]) -> list[list[Any]]:
        [result] = function(*map(_from_list, inputs, lists))
        return [np.ravel(y).tolist() for y in (result if is_tuple else [result])]

    writer.constants[callee := writer.new_name("f")] = call
    lists = [f"[{', '.join(writer.in_variables(values[x]).texts())}]" for x in inputs]
    names = [writer.new_name("r") for _ in forms]
    writer.lines.append(f"[{', '.join(names)}] = {callee}({', '.join(lists)})")
    results = [writer.in_buffer(name, *form) for name, form in zip(names, forms, strict=True)]
    results = [writer.in_range(y, y.dtype) if y.dtype.kind in "iu" else y for y in results]
    return tuple(results) if is_tuple else results[0]


def _from_list(x: Var, numbers: list[Any]) -> Any:
    return in_form(np.array(numbers, x.dtype).reshape(x.shape), x.form)


def _running(sign: str) -> Any:
    def accumulate(writer: Writer, step: Var, x: Any, axis: Any = None) -> Entries:
        x = writer.operand(x, step.dtype)
        if not writer.is_written_out(x.size) or step.dtype.kind != "f":
            raise NotImplementedError("a long running total")
        join = np.frompyfunc(lambda a, b: writer.local(f"({a} {sign} {b})"), 2, 1)
        names = writer.in_variables(x).grids[0]
        totals = join.accumulate(names.ravel() if axis is None else names, axis or 0)
        return named(totals, step.shape, step.dtype)

    return accumulate


_MOVERS = with_methods(
    *(np.reshape, np.ravel, np.squeeze, np.expand_dims, np.broadcast_to, sliding_window_view),
    *(np.transpose, np.swapaxes, np.moveaxis, np.flip, np.fliplr, np.flipud, np.rot90, np.roll),
    *(np.repeat, np.tile, np.diagonal, np.delete, np.take, np.take_along_axis),
)
_CALLS: dict[Any, Any] = {
    **dict.fromkeys([*CASTS, *with_methods(np.array, np.astype, np.copy)], _converted),
    **dict.fromkeys([*_MOVERS, "flatten"], moving.moved),
    **dict.fromkeys([np.pad, np.tril, np.triu, np.diag, np.diagflat], moving.padded),
    **dict.fromkeys([np.concatenate, np.stack, np.hstack, np.vstack], moving.joined),
    **dict.fromkeys([operator.getitem, piece], moving.taken),
    **dict.fromkeys(WRITES, moving.written),
    **dict.fromkeys([operator.matmul, np.matmul, *with_methods(np.dot)], products.matmul),
    **dict.fromkeys(with_methods(np.sum), _reduction(np.add)),
    **dict.fromkeys(with_methods(np.prod), _reduction(np.multiply)),
    **dict.fromkeys(with_methods(np.max, np.any), _reduction(np.maximum)),
    **dict.fromkeys(with_methods(np.min, np.all), _reduction(np.minimum)),
    **dict.fromkeys(with_methods(np.mean), _mean),
    **dict.fromkeys(with_methods(np.cumsum), _running("+")),
    **dict.fromkeys(with_methods(np.cumprod), _running("*")),
    **dict.fromkeys([np.linalg.inv, np.linalg.solve, np.linalg.cholesky], _linear_algebra),
    **dict.fromkeys([np.linalg.det, np.linalg.slogdet, cofactors_of], _linear_algebra),
    np.logaddexp.reduce: _reduction(np.logaddexp, default_axis=0),
    np.einsum: products.einsum,
    np.outer: products.outer,
    getattr: _attribute,
    gate: _gate,
}
_KEEPING_THEIR_RANGE = (_converted, _attribute, moving.moved, moving.taken, moving.joined)

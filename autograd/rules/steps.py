"""Functions that are constant wherever they are continuous."""

from contextvars import ContextVar
from typing import Any

import numpy as np

from ..core import Function, Op, Value
from ..messages.conversions import refuse_if_scipy_asks
from ..mode import MODE
from ..ops.operands import value_of
from ..ops.table import NUMPY, Elementwise, implements, rule
from .elementwise import is_complex, nonzero, zero

# These stay in the graph, where their gradient is 0.
_steps = [rule(f, zero) for f in (np.floor, np.ceil, np.trunc, np.rint, np.spacing)]
# The sign of a complex number is z / |z|, which turns with it.
rule(np.sign, lambda g, out, z: np.imag(g * out) * 1j / nonzero(z) if is_complex(z) else zero(g))
floor_divide = rule(np.floor_divide, zero, zero)
_round = Elementwise(np.round, zero, None)
implements(np.round, np.around)(lambda a, decimals=0: _round(a, decimals or 0))
if hasattr(np, "fix"):  # deprecated in NumPy 2.5
    implements(np.fix)(lambda x: np.trunc(x))
STAIRCASES = {*_steps, _round, floor_divide, NUMPY[np.sign], NUMPY[np.remainder], NUMPY[np.fmod]}


def on_values(function: Function) -> Function:
    """`function` as NumPy computes it, outside the graph."""
    is_elementwise = isinstance(function, np.ufunc) and not function.signature
    op = (Elementwise if is_elementwise else Op)(function)  # for `vmap` to take over

    def call(*args: Any, **kwargs: Any) -> Any:
        batch = MODE.get().batch
        if batch and batch.is_tucked_into(args, kwargs):
            return batch.each(call, args, kwargs)
        run = op if batch else function
        return run(*map(value_of, args), **{k: value_of(v) for k, v in kwargs.items()})

    return call


# The outcomes of comparisons of tracked tensors, while a solver listens. They are not in the
# graph, yet the time of a switch such as `t < stop` has a bearing on an ODE's solution.
DECISIONS: ContextVar[list[Any] | None] = ContextVar("decisions", default=None)


def note_decision(operands: Any, outcome: Value) -> Value:
    if (decisions := DECISIONS.get()) is not None and MODE.get().recording:
        decisions.append((operands, outcome))
    return outcome


def _deciding(function: Function) -> Function:
    """Like `on_values`, for a function that a program may choose its way by."""
    decide = on_values(function)

    def call(*args: Any, **kwargs: Any) -> Any:
        outcome = decide(*args, **kwargs)
        for x in args:
            if getattr(x, "_tracked", False) and MODE.get().recording:
                refuse_if_scipy_asks()
                note_decision(args, outcome)
                break
        return outcome

    return call


def _second(formula: Value, value: Value) -> Value:
    if value.shape == formula.shape:
        return value
    # Under `vmap`, only one of them may have an axis for the samples.
    return np.broadcast_to(value, np.broadcast_shapes(value.shape, formula.shape)).copy()


# A formula may differ from NumPy's own code in its last digits, its dtype or its infinities. This
# gives NumPy's value, and the formula's derivatives.
with_value = Elementwise(_second, lambda g, *_: g, None, name="with_value")

# These give masks, positions and facts about shapes, as plain arrays.
PLAIN: tuple[Function, ...] = (
    *(np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal),
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not, np.any, np.all),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.left_shift, np.right_shift),
    *(np.gcd, np.lcm, np.bitwise_count, np.signbit, np.isclose, np.allclose, np.array_equal),
    *(np.isnan, np.isinf, np.isfinite, np.isposinf, np.isneginf, np.isin, np.count_nonzero),
    *(np.argmax, np.argmin, np.nanargmax, np.nanargmin, np.argsort, np.argpartition),
    *(np.nonzero, np.flatnonzero, np.argwhere, np.searchsorted, np.digitize),
    *(np.zeros_like, np.ones_like, np.empty_like, np.shape, np.ndim, np.size, np.result_type),
    *(np.isreal, np.iscomplex, np.isrealobj, np.iscomplexobj, np.linalg.matrix_rank),
    *(np.tril_indices_from, np.triu_indices_from, np.diag_indices_from),
    *(np.shares_memory, np.may_share_memory),
)
NUMPY.update({function: on_values(function) for function in PLAIN})
_DECIDING: list[Function] = [np.equal, np.not_equal, np.less, np.less_equal, np.greater]
_DECIDING += [np.greater_equal, np.isclose, np.allclose, np.signbit, np.searchsorted, np.digitize]
_DECIDING += [np.argmax, np.argmin, np.nanargmax, np.nanargmin, np.argsort, np.argpartition]
_DECIDING += [np.isnan]  # SciPy's brentq and its like ask this first
NUMPY.update({function: _deciding(function) for function in _DECIDING})

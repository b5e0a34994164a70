"""Operations that users define."""

import contextlib
import functools
import itertools
import operator
import sys
from typing import Any

import numpy as np

from ..core import Function, Node, Op, Value
from ..messages.places import is_users, parameter_names, signature_of
from ..mode import MODE, using
from ..ndarray.views import Handle
from ..ops.copies import freeze
from ..ops.foreign import check_plain
from ..ops.operands import is_float, is_mapped, takes_over, to_array
from ..ops.table import Elementwise
from ..ops.tracing import opaque
from ..wrappers import Transformed

# So `autograd.numpy.zeros` gives an array, and no tool looks on at the function's own derivatives.
_ON_ARRAYS = using(differentiating=False, batch=None, watcher=None)


class Primitive(Op):
    """An operation whose rules a user wrote, and which are therefore checked."""

    pure = False
    reverse_only = True  # forward derivatives turn a rule around, which a user's may not allow
    formula: Function  # the forward function as it was given

    def pull_back(self, g: Value, node: Node, i: int) -> Value:
        if i not in self.vjps:
            raise TypeError(
                f"{self.name} has no rule for operand {i}, which requires a gradient. Detach it, "
                "or give ag.primitive one rule for each operand (None where there is no gradient)."
            )
        try:
            if type(g) is not np.ndarray and is_mapped(g):
                part = self._for_a_batch(g, node, i)
            else:
                part = self.vjps[i](g, node.out, *node.values, **node.settings)
        except TypeError:
            self._check_signature(node, i)
            raise
        shape = node.values[i].shape
        if part.shape != shape and not _broadcasts(shape, part.shape):
            raise ValueError(
                f"The VJP of {self.name} gave shape {part.shape} for operand {i}, which has shape "
                f"{shape}. Return that shape, or one that it broadcasts to."
            )
        return part

    def _check_signature(self, node: Node, i: int) -> None:
        try:
            signature_of(self.vjps[i]).bind("g", "out", *node.values, **node.settings)
        except TypeError as error:
            operands = itertools.islice(parameter_names(self.formula), len(node.values))
            raise TypeError(
                f"The rule of {self.name} for operand {i} must take the gradient, the result and "
                f"all arguments: ({', '.join(['g', 'out', *operands, *node.settings])})."
            ) from error

    def _for_a_batch(self, g: Value, node: Node, i: int) -> Value:
        """Under `vmap` a pure rule takes all samples at once if it can, and else one by one."""
        if self.pure:
            # If the rule is wrong, the loop raises too.
            with contextlib.suppress(Exception), using(refusals=None):
                return self.vjps[i](g._alias(), node.out, *node.values, **node.settings)

        def of_a_sample(g: Value, out: Value, *values: Value) -> Value:
            return self.pull_back(g, Node(self, out, values, node.settings), i)

        return g._batch.each(of_a_sample, (g, node.out, *node.values), {})


class ElementwisePrimitive(Primitive, Elementwise):
    pass


def _broadcasts(shape: tuple[int, ...], to: tuple[int, ...]) -> bool:
    lengths = zip(reversed(shape), reversed(to), strict=False)
    return len(shape) <= len(to) and all(n in (1, stretched) for n, stretched in lengths)


def primitive(
    forward: Function,
    *vjps: Function | None,
    name: str | None = None,
    pure: bool = False,
    elementwise: bool = False,
) -> Function:
    """A new operation: `forward` on arrays, and a rule for the gradient of each operand.

    Rule `i` is `vjp(g, out, *args, **kwargs)`, or None where there is no gradient. Written with
    operators and `np.*` calls it serves every order, and need not undo broadcasting. Pass
    the operation its tensors by position: keywords are settings, and get no gradient.

    The functions work on copies, and `compile` calls them at every replay, so they may write in
    place, branch, draw random numbers or raise. `pure=True` promises that they only make NumPy
    calls and return new arrays: they are spared the copies, and `compile` writes them out.
    `elementwise=True` promises that it treats each entry alone, as a ufunc does.

    >>> cube = ag.primitive(lambda x: x**3, lambda g, out, x: 3 * g * x**2, name="cube")
    >>> ag.grad(cube)(2.0)
    array(12.)
    """
    if not callable(forward) or not all(vjp is None or callable(vjp) for vjp in vjps):
        raise TypeError("primitive takes a function, then a function or None for each operand.")
    options: Any = {"name": name, "pure": pure, "elementwise": elementwise}
    making = functools.partial(primitive, forward, *vjps, **options)
    elementwise = elementwise or (isinstance(forward, np.ufunc) and not forward.signature)
    label = name or str(getattr(forward, "__name__", "primitive"))
    formula, may_draw = forward, not pure and not isinstance(forward, np.ufunc)
    if not pure:
        forward = _isolated(forward, label, label)
        vjps = tuple(
            vjp and _isolated_rule(vjp, f"{label}_vjp{i}", f"The VJP of {label}, operand {i},")
            for i, vjp in enumerate(vjps)
        )
    elif is_users(forward):
        forward = _ON_ARRAYS(forward)
    op = (ElementwisePrimitive if elementwise else Primitive)(forward, *vjps, name=label)
    op.pure, op.formula = pure, formula
    op.reverse_only = not pure or any(map(is_users, filter(None, vjps)))

    def operation(*args: Any, **kwargs: Any) -> Any:
        if batch := MODE.get().batch:
            # Each sample has its own random numbers, as in a loop.
            at_once = not may_draw or (elementwise and any(map(batch.maps, args)))
            if not at_once or batch.is_tucked_into(args, kwargs):
                return batch.each(operation, args, kwargs)
            if pure and not any(map(is_mapped, args)):  # so a primitive inside it runs only once
                return using(batch=None).run(operation, *args, **kwargs)
        for arg in args:
            if takes_over(arg):
                for operand in args if op.reverse_only else ():  # ours have converted them
                    check_plain(operand)
                result = op(*args, **kwargs)
                if getattr(result, "_tracked", False) and not is_float(result):  # as a threshold's
                    first = next(x for x in args if takes_over(x) and x._tracked)
                    return result.astype(first.real.dtype)  # only floats carry a gradient
                return result
        # A tracked tensor in a list or a keyword would miss its rule, so `freeze` refuses it.
        plain = [freeze(x) if type(x) in (list, tuple, dict) else x for x in args]
        return forward(*plain, **(kwargs and freeze(kwargs)))

    operation.__name__ = operation.__qualname__ = label
    operation.__module__ = sys._getframe(1).f_globals.get("__name__", "")  # where pickle will look
    return Transformed(operation, operation, making)


def _isolated(function: Function, name: str, described: str) -> Function:
    """`function` on copies, so that what it overwrites or keeps is no part of any graph."""

    def call(*args: Any, **kwargs: Any) -> Value:
        mode = MODE.get()
        is_inside = mode.differentiating or mode.batch or mode.watcher
        run = _ON_ARRAYS.run if is_inside else operator.call
        result = run(function, *map(freeze, args), **(kwargs and freeze(kwargs)))
        if result is None or isinstance(result, tuple):
            raise TypeError(f"{described} returned {type(result).__name__}. Return one array.")
        return to_array(result)

    call.__name__ = name
    return opaque(call, pure=False)


def _isolated_rule(vjp: Function, name: str, described: str) -> Function:
    on_arrays = _isolated(vjp, name, described)

    @functools.wraps(vjp)  # so that a gradient check can say where the rule is written
    def call(*args: Any, **kwargs: Any) -> Value:
        if not any(map(takes_over, args)):
            return on_arrays(*args, **kwargs)
        result = vjp(*map(_own, args), **freeze(kwargs))
        return result if takes_over(result) else to_array(result)

    return call


def _own(x: Any) -> Any:
    """What a rule may write into, and spoil nothing."""
    if isinstance(x, Handle):
        return x._alias()
    return x if takes_over(x) else freeze(x)

"""`scan`: one real step shows whether the loop can be rolled up."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..compiler.program import TraceError, Unfollowable
from ..core import Function, Value
from ..mode import MODE
from ..ops.foreign import check_plain
from ..ops.operands import as_operand, is_mapped
from ..surroundings import Surroundings
from ..transforms.batched import innermost
from ..transforms.effects import Effects
from ..tree import leaves, outline, tree_map
from .body import is_tracing_a_step
from .operation import rolled
from .stepping import LOG, PLAIN_LOOP, stacked, take_step, times, watches_steps

MOST_TRIES = 3  # steps that the carry gets, to find its shape and its dtype
SHORT = 8  # an inner loop of so few steps is written out, and so joins the outer loop's code


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    carry: Any,
    xs: Any = None,
    length: int | None = None,
    *,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `carry, y = step(carry, x)` for each row `x` of `xs`. Give the last carry and all `y`.

    `carry`, `xs` and `y` may be trees, and `xs` and `y` may be None. With `reverse`, the steps go
    from the last row to the first, and each `y` still stands at the place of its `x`.

    The step is traced, and the loop is then one operation. A step that cannot be traced, since it
    branches on a value, counts or draws random numbers, runs in a plain Python loop.

    >>> def savings(rate):
    ...     return ag.scan(lambda total, x: (total * rate + x, total), 0.0, np.ones(4))
    >>> savings(2.0)
    (np.float64(15.0), array([0., 1., 3., 7.]))
    >>> ag.grad(lambda rate: savings(rate)[0])(2.0)
    array(17.)
    """
    if not callable(step):
        raise TypeError("Pass the step first, and then the carry: ag.scan(step, carry, xs).")
    xs = tree_map(_as_rows, xs)
    tree_map(check_plain, carry)
    length = _length(xs, length)
    may_roll = not watches_steps() and not (is_tracing_a_step() and length <= SHORT)
    ys: list[Any] = []
    for t in times(length, reverse):
        if may_roll and len(ys) < MOST_TRIES:
            (new, y), effects = _watched_step(step, carry, xs, t)
            try:
                if effects:
                    raise Unfollowable(f"it {effects[0]}")
                if _has_settled(carry, new):
                    rows = slice(t + 1) if reverse else slice(t, None)
                    rest = tree_map(operator.itemgetter(rows), xs) if ys else xs
                    last, later = _rolled(step, carry, rest, length - len(ys), reverse, later=new)
                    return last, _joined(stacked(ys, reverse), later, reverse) if ys else later
            except Unfollowable as obstacle:
                LOG.info(PLAIN_LOOP, obstacle)
                may_roll = False
        else:
            new, y = take_step(step, carry, xs, t)
        carry = new
        ys.append(y)
    return carry, stacked(ys, reverse)


def _as_rows(x: Any) -> Value:
    check_plain(x)
    x = as_operand(x)
    if not x.shape:
        raise ValueError(
            "scan goes along the first axis of each leaf of xs, but one is a single number. A "
            "list counts as a tree, so pass np.array(xs). Close over what all steps share."
        )
    return x


def _length(xs: Any, length: int | None) -> int:
    lengths = [len(x) for x in leaves(xs)]
    if length is None and not lengths:
        raise ValueError("scan has no xs to count the steps by. Pass length=.")
    wanted = lengths[0] if length is None else operator.index(length)
    if any(n != wanted for n in lengths):
        given = "" if length is None else f", and length is {length}"
        raise ValueError(
            f"scan needs one row of each array for each step, but xs has the lengths {lengths}"
            f"{given}. Cut them to one length, and close over what all steps share."
        )
    if wanted < 1:
        raise ValueError(
            f"scan needs at least one step, to tell the shapes of y, but its length is {wanted}. "
            "Test for that before the call: with no steps, the last carry is the first."
        )
    return wanted


def _watched_step(step: Function, carry: Any, xs: Any, t: int) -> tuple[Any, list[str]]:
    """A real step, and what it does beside giving its result, which a trace would not repeat."""
    effects = Effects(step)
    mapped = [(x, innermost(x)) for x in effects.handles.values() if is_mapped(x)]
    result = effects.run(lambda: take_step(step, carry, xs, t))
    writes = ["writes into a mapped value" for x, old in mapped if innermost(x) is not old]
    return result, effects.once + writes


def _rolled(step: Function, *args: Any, later: Any) -> tuple[Any, Any]:
    """A real step can hide an effect, as `total += x` does where `x` is 0. A trace shows it."""
    tracer: Any = MODE.get().tracer
    around, raised_at = Surroundings(step), tracer and tracer.raised_at
    try:
        return rolled(step, *args, later=later)
    except (TraceError, OverflowError) as error:  # a later step gives another type, or a huge int
        if tracer:  # to `compile`, an error that was caught would be a branch on the data
            tracer.raised_at = raised_at
        # The advice of `compile`, in the later lines, is not for a scan.
        problem = str(error).partition("\n")[0].replace("compile cannot replay", "it has")
        raise Unfollowable(problem) from None
    finally:
        if changes := [change for change in around.changes() if change.kind != "set-up"]:
            around.undo()
            raise Unfollowable(f"it {changes[0]}")


def _has_settled(old: Any, new: Any) -> bool:
    """Is the carry nested and shaped as it was? One of Python's numbers may take on any dtype."""

    def is_alike(a: Any, b: Any) -> bool:
        dtypes = {getattr(x, "dtype", None) for x in (a, b)}
        return type(a) in (bool, int, float) or len(dtypes) == 1

    same_shapes = outline(np.shape, old) == outline(np.shape, new)
    return same_shapes and all(map(is_alike, leaves(old), leaves(new)))


def _joined(first: Any, later: Any, reverse: bool) -> Any:
    """The stacked ys of the first few steps and of the others."""

    def join(a: Value, b: Value) -> Value:
        if a.shape[1:] != b.shape[1:]:
            stacked([a[0], b[0]], reverse)  # which says what is wrong
        return np.concatenate([b, a] if reverse else [a, b])

    return tree_map(join, first, later)

"""How a solver of SciPy's runs on plain values, and how we notice that a gradient is at stake."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from ..core import Box, Function, ancestors, next_number
from ..messages.exits import heeding_refusals, refusal
from ..mode import MODE, using
from ..ops.calls import note_call
from ..ops.operands import holds_boxes, is_mapped
from ..rules.steps import DECISIONS
from ..surroundings import Surroundings
from ..tensor import Tensor
from ..transforms.batched import innermost
from ..transforms.linearize import reaches_outside
from ..tree import is_atom, tree_map
from .sparse._formats import OURS
from .sparse._tensor_matrix import TensorMatrix

_PLAIN = {float, np.float64, np.ndarray}
_MAPPED = "{} takes its own steps for each sample, so vmap cannot map it. Loop over the samples."


def refuse(name: str, reason: str) -> NoReturn:
    way_out = "If no gradient should pass through it, call it under ag.no_grad()."
    raise refusal(ValueError(f"The result of {name} has no derivative: {reason}. {way_out}"))


def on_values() -> using:
    """No graph grows, and no tool looks on."""
    return using(recording=False, differentiating=False, watcher=None)


@contextlib.contextmanager
def listening() -> Iterator[list[Any]]:
    """A list that fills with each comparison of tracked tensors: its operands and its outcome."""
    decisions: list[Any] = []
    token = DECISIONS.set(decisions)
    try:
        yield decisions
    finally:
        DECISIONS.reset(token)


class Plain:
    """Hands a solver plain values, and notes whether any of them needed a gradient."""

    def __init__(self, name: str) -> None:
        self.name, self.tracked = name, False
        # Outside `grad`, an objective may well compare a model's tensors and then call `backward`.
        self.heeds_comparisons = MODE.get().differentiating
        self._decisions: list[Any] = []
        self._blocks = contextlib.ExitStack()

    def __call__(self, tree: Any) -> Any:
        if isinstance(tree, TensorMatrix):
            values, numbers = self(tree.values), tree.numbers
            return OURS[type(numbers)]((values, numbers.indices, numbers.indptr), tree.shape)
        if type(tree) is tuple:  # item by item, so that a list for a log stays itself
            return tuple(map(self, tree))
        return tree_map(self._value, tree, is_leaf=is_atom) if holds_boxes([tree]) else tree

    def _value(self, x: Any) -> Any:
        if is_mapped(x) and x._varies:
            raise refusal(TypeError(_MAPPED.format(self.name)))
        if (tracer := MODE.get().tracer) and isinstance(x, Box):
            raise tracer.give_up(f"{self.name} chooses its steps by the values")
        if isinstance(x, Tensor):
            if x.requires_grad:
                self._track()
            x = x.detach()
        return np.array(x)[()] if isinstance(x, Box) else x

    def _track(self) -> None:
        if not self.tracked and MODE.get().recording:
            if MODE.get().batch:
                raise refusal(TypeError(_MAPPED.format(self.name)))
            self.tracked = True
            self._blocks.enter_context(on_values())  # we know enough, so the other calls are quick

    def callback(self, f: Function) -> Function:
        """`f`, giving plain values. It may close over tensors."""
        call = functools.partial(self._call, f)
        for name in ("__name__", "terminal", "direction"):  # the last two are an event's
            if hasattr(f, name):
                setattr(call, name, getattr(f, name))
        return call

    def _call(self, f: Function, /, *args: Any) -> Any:
        refusals: Any = MODE.get().refusals
        start, earlier = next_number(), len(refusals or ())
        try:
            y = f(*args)
        except Exception:
            if self.tracked or len(refusals or ()) == earlier:
                raise
            # A closed-over tensor met a plain argument, as in y.dot(w). As tensors, both will do.
            del refusals[earlier:]
            self._track()
            y = f(*args)
        if self._decisions and self.heeds_comparisons and self._compared_older_tensors(start):
            self._track()
        self._decisions.clear()
        return y if type(y) in _PLAIN else self(y)

    def _compared_older_tensors(self, start: int) -> bool:
        """The variables of a `grad` inside the function do not count."""
        compared = [x for operands, _ in self._decisions for x in operands]
        nodes = [innermost(x)._node for x in compared if getattr(x, "_tracked", False)]
        return reaches_outside(ancestors(nodes, newer_than=start), start)

    def run(self, solve: Function, given: Any) -> Any:
        """`solve(plain, given)`. The mode is as before when it ends."""
        with listening() as self._decisions, self._blocks:
            return solve(self, given)


def solver(theirs: Function, solve: Function) -> Callable[[Function], Function]:
    """SciPy's solver, with derivatives. Both parts get its arguments by name, as `given`.

    `solve(plain, given)` runs it on plain values. If a gradient is at stake, the decorated function
    then gets that result and `given`, and gives the result with tensors in it.
    """
    name, signature = theirs.__name__, inspect.signature(theirs)

    def decorate(attach: Function) -> Function:
        @functools.wraps(theirs)
        def call(*args: Any, **kwargs: Any) -> Any:
            start, plain = next_number(), Plain(name)
            given = signature.bind(*args, **kwargs).arguments
            result = heeding_refusals(plain.run, solve, given)
            if not plain.tracked:
                return result
            # Our further calls of the user's function must not show in its counters and logs.
            surroundings = Surroundings(next(iter(given.values())), given.get("args"))
            try:
                result = attach(result, given)
            finally:
                surroundings.undo()
            note_call(name, args, kwargs, start, result)
            return result

        call.__module__ = "autograd." + theirs.__module__.partition("._")[0]  # where pickle looks
        call.__doc__ = attach.__doc__
        return call

    return decorate

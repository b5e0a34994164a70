"""How a solver of SciPy's runs on plain values, and how we notice that a gradient is at stake."""

import contextlib
import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from ..core import Box, Function, Value, ancestors, next_number
from ..messages.exits import heeding_refusals, refusal
from ..mode import MODE, using
from ..ops.calls import note_call
from ..ops.operands import holds_boxes, is_mapped
from ..rules.steps import DECISIONS
from ..surroundings import Surroundings
from ..tensor import Tensor
from ..transforms.linearize import reaches_outside
from ..tree import is_atom, leaves, tree_map
from .sparse._formats import OURS, varies
from .sparse._tensor_matrix import TensorMatrix

_PLAIN = {float, np.float64, np.ndarray}
_MAPPED = "{} takes its own steps for each sample, so vmap cannot map it. Loop over the samples."


def refuse(name: str, reason: str) -> NoReturn:
    way_out = "If no gradient should pass through it, call it under ag.no_grad()."
    raise refusal(ValueError(f"The result of {name} has no derivative: {reason}. {way_out}"))


def on_values() -> using:
    """No graph grows, and no tool looks on."""
    return using(recording=False, differentiating=False, watcher=None)


def unmapped(x: Any) -> Any:
    """All its samples, though the `vmap` that made it may have ended."""
    return unmapped(x._whole) if is_mapped(x) else x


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
        self._first_call: Any = None  # the function, its arguments and its result
        self._decisions: list[Any] = []
        self._blocks, self._is_recording = contextlib.ExitStack(), True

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

    def _stop_recording(self) -> None:
        """We know enough, so the other calls are quick. The first may have had caches to fill."""
        if self.tracked and self._is_recording:
            self._is_recording = False
            self._blocks.enter_context(on_values())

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
            if not self._is_recording or len(refusals or ()) == earlier:
                raise
            # A closed-over tensor met a plain argument, as in y.dot(w). As tensors, both will do.
            del refusals[earlier:]
            self._track()
            self._stop_recording()
            y = f(*args)
        if self._decisions and self.heeds_comparisons and self._compared_older_tensors(start):
            self._track()
        self._decisions.clear()
        y = y if type(y) in _PLAIN else self(y)
        if not self._first_call:  # the solver may reuse its arrays
            args = tuple(x.copy() if type(x) is np.ndarray else x for x in args)
            self._first_call = f, args, copy.copy(y)
        self._stop_recording()
        return y

    def repeats_itself(self) -> bool:
        """Does the first call still give what it gave?"""
        f, args, y = self._first_call
        return np.allclose(self._call(f, *args), y, rtol=1e-6, atol=0, equal_nan=True)

    def _compared_older_tensors(self, start: int) -> bool:
        """The variables of a `grad` inside the function do not count."""
        compared = [x for operands, _ in self._decisions for x in operands]
        nodes = [unmapped(x)._node for x in compared if getattr(x, "_tracked", False)]
        return reaches_outside(ancestors(nodes, newer_than=start), start)

    def run(self, solve: Function, options: dict[str, Any]) -> Any:
        """`solve(**options)`. The mode is as before when it ends."""
        with listening() as self._decisions, self._blocks:
            return heeding_refusals(lambda: solve(**options))


def solver(theirs: Function) -> Callable[[Function], Function]:
    """In place of SciPy's solver. The decorated function gets a `Plain`, and the arguments."""
    name, signature = theirs.__name__, inspect.signature(theirs)

    def decorate(ours: Function) -> Function:
        @functools.wraps(theirs)
        def call(*args: Any, **kwargs: Any) -> Any:
            start, plain = next_number(), Plain(name)
            result = ours(plain, signature.bind(*args, **kwargs).arguments)
            if plain.tracked:
                note_call(name, args, kwargs, start, result)
            return result

        call.__module__ = "autograd." + theirs.__module__.partition("._")[0]  # where pickle looks
        call.__doc__ = ours.__doc__
        return call

    return decorate


@contextlib.contextmanager
def further_calls(given: dict[str, Any]) -> Iterator[Surroundings]:
    """Our own calls of the user's function must not show in its counters and logs."""
    surroundings = Surroundings(next(iter(given.values())), given.get("args"))
    try:
        yield surroundings
    finally:
        surroundings.undo()


def last_call(f: Function, solution: Value, surroundings: Surroundings) -> Value:
    """`f(solution)`. What it stores, as in `self.flow = k * x`, replaces the solver's constants."""
    y = f(solution)
    for change in surroundings.changes():
        place: Any = change.place
        old, new = leaves(place.before, is_atom), leaves(place.read(), is_atom)
        is_log = len(new) != len(old)
        if is_log or not varies([x for x, was in zip(new, old, strict=True) if x is not was]):
            change.undo()
    return y

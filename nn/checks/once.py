"""Warnings that a run of `fit` gives once, and not at each step."""

import functools
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import ParamSpec, TypeVar

from autograd._shared import warn

P = ParamSpec("P")
R = TypeVar("R")
_said: ContextVar[set[str]] = ContextVar("said")


def warn_once(message: str) -> None:
    said = _said.get(set())
    if message not in said:
        said.add(message)
        warn(message)


def without_repeats(f: Callable[P, R]) -> Callable[P, R]:
    """A call of `f` repeats no warning. It runs in a copied context, so no mode outlives it."""

    @functools.wraps(f)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        context = copy_context()
        context.run(_said.set, _said.get(set()))
        return context.run(f, *args, **kwargs)

    return call

"""The compiled function: it traces the first two calls of a kind, and replays the others."""

from __future__ import annotations

import functools
import itertools
from types import MethodType
from typing import Any

import numpy as np

from ..arrays import to_array
from ..core import Function
from ..mode import MODE
from ..state import node_of
from ..tensor import Tensor
from ..tree import outline
from .native import import_numba
from .replay import Program, is_read_afresh
from .traced import refuse

MAX_PROGRAMS = 32


def compile(f: Function, *, native: bool = False) -> Compiled:
    """`f`, replayed as straight-line NumPy. It equals eager mode or raises `TraceError`.

    Arrays, tensors and floats among the arguments, and the tensors that `f` closes over, are read
    afresh at each call. Other Python values are frozen at tracing. The results are untracked.
    With `native`, Numba turns each chain of elementwise arithmetic into one loop.

    >>> slope = ag.compile(ag.grad(lambda x: np.sum(np.sin(x))))
    >>> slope(np.zeros(2))
    array([1., 1.])
    >>> print(slope.source)
    def gradient(x):
        # backward
        d_x = np.cos(x)
        return (d_x,)
    """
    if native:
        import_numba()
    return Compiled(f, native)


class Compiled:
    """A compiled function. `source` is the program that it ran last."""

    def __init__(self, f: Function, native: bool) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f, self._native = f, native
        self._programs: dict[Any, list[Program]] = {}
        self._last: Program | None = None
        self._clock = itertools.count()

    @property
    def source(self) -> str:
        if self._last is None:
            raise AttributeError("There is no program yet. Call the function first.")
        return self._last.source

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        mode = MODE.get()
        if mode.differentiating or mode.watcher:  # whoever is looking on needs the graph
            return self._f(*args, **kwargs)
        arrays: list[Any] = []
        tensors: list[Tensor] = []
        key: Any = (mode.recording, *kwargs)
        for x in (*args, *kwargs.values()) if kwargs else args:
            key += (_signature(x, arrays, tensors),)
        for program in self._programs.get(key, ()):
            if program.applies(tensors):
                program.used, self._last = next(self._clock), program
                if program.confirmed:
                    return program.run(arrays, tensors)
                return self._trace(key, args, kwargs, tensors, program)
        return self._trace(key, args, kwargs, tensors, None)

    def _trace(self, key: Any, args: Any, kwargs: Any, tensors: list[Tensor], first: Any) -> Any:
        program = Program(self._f, args, kwargs, tensors, self._native)
        program.check_aliases(tensors)
        if first is not None:
            first.confirm(program)
        else:
            program.used, self._last = next(self._clock), program
            self._programs.setdefault(key, []).append(program)
            entries = [(p.used, k, p) for k, variants in self._programs.items() for p in variants]
            if len(entries) > MAX_PROGRAMS:
                _, oldest, evicted = min(entries)
                self._programs[oldest].remove(evicted)
                self._programs = {k: variants for k, variants in self._programs.items() if variants}
        return program.finish(vars(program).pop("traced_outputs"), [*tensors, *program.closure])


def _signature(x: Any, arrays: list[Any], tensors: list[Tensor]) -> Any:
    """What a program may assume of the arguments. Those that it reads afresh are collected."""
    kind = type(x)
    if kind is np.ndarray:
        arrays.append(x)
        return x.shape, x.dtype
    if isinstance(x, tuple | list | dict) or hasattr(kind, "__dataclass_fields__"):
        return outline(lambda leaf: _signature(leaf, arrays, tensors), x)
    if isinstance(x, Tensor):
        if node_of(x).op and MODE.get().recording:
            refuse("an argument with a graph behind it", "Its gradient would be lost. Detach it.")
        known = [i for i, other in enumerate(tensors) if other is x]
        tensors += [] if known else [x]
        return kind, x.shape, x.dtype, *known
    if is_read_afresh(x):
        arrays.append(to_array(x, copy=None) if isinstance(x, np.ndarray) else x)
        return kind, np.shape(x), np.result_type(x)
    if kind.__hash__ is None or (hasattr(x, "__array__") and not isinstance(x, type)):
        refuse(f"an argument of type {kind.__name__}", "Pass NumPy arrays, as .to_numpy() gives.")
    return kind, x

"""The compiled function: it traces the first two calls of a kind, and replays the others."""

import functools
import threading
from collections import Counter
from types import MethodType
from typing import Any

from ..core import Function, next_number
from ..mode import MODE
from .arguments import Arguments
from .native import import_numba
from .program import Unfollowable, error_state
from .recording import Recording
from .replay import Eager, Program, eagerly

MAX_PROGRAMS = 32
PATIENCE = 64  # once the cache is full, a kind of call runs eagerly so often before it gets a place


def compile(f: Function, *, native: bool = False) -> "Compiled":
    """`f`, replayed as straight-line NumPy. It equals eager mode or raises `TraceError`.

    The arguments, and the tensors that `f` closes over, are read afresh at each call. Other values
    that it closes over are frozen at tracing. The results are untracked. With `native`, Numba
    turns each chain of elementwise arithmetic into one loop.
    """
    if native:
        import_numba()
    return Compiled(f, native)


class Compiled:
    """A compiled function. `source` is the program that it ran last."""

    def __init__(self, f: Function, native: bool) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f, self._native = f, native
        self._programs: dict[Any, list[Any]] = {}  # each a `Program` or an `Eager`
        self._last: Any = None
        self._misses: Counter[int] = Counter()
        self._lock = threading.Lock()

    @property
    def source(self) -> str:
        if self._last is None:
            raise AttributeError("There is no program yet. Call the function first.")
        return str(self._last.source)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self._f, self._native)  # a copy traces anew, and so follows its own `f`

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        mode = MODE.get()
        if mode.differentiating or mode.watcher or mode.tracer or mode.batch:  # they look inside
            return self._f(*args, **kwargs)
        try:
            given = Arguments(args, kwargs)
        except Unfollowable as reason:
            self._last = Eager(str(reason))
        else:
            key = given.key, mode.recording is True, error_state()
            for program in self._programs.get(key, ()):
                if program.applies(given.tensors):
                    program.used, self._last = next_number(), program
                    if program.confirmed:
                        return program.run(given, self._f, args, kwargs)
                    return self._trace(key, given, args, kwargs, program)
            if self._has_room(key):
                return self._trace(key, given, args, kwargs, None)
            self._last = Eager(f"it is called in more than {MAX_PROGRAMS} ways")
        return eagerly(self._f, args, kwargs)

    def _trace(self, key: Any, given: Arguments, args: Any, kwargs: Any, first: Any) -> Any:
        """A real call. It makes a program, or confirms the one that the `first` call made."""
        recording = Recording(self._f, args, kwargs, given, self._native)
        if recording.obstacle:
            self._keep(key, Eager(recording.obstacle), given, first)
            return eagerly(self._f, args, kwargs)
        program = Program(recording, self._native)
        if given.objects and (recording.has_drawn or not _is_unchanged(given, args, kwargs)):
            self._keep(key, Eager("it changes an object among its arguments"), given, first)
        elif first:
            first.confirm(program)
        else:
            self._keep(key, program, given, None)
        return program.finish(recording.values, given.tensors)

    def _has_room(self, key: Any) -> bool:
        """Tracing costs as much as dozens of eager calls, so programs must not evict each other."""
        with self._lock:
            entries = [(p.used, k, p) for k, variants in self._programs.items() for p in variants]
            if len(entries) < MAX_PROGRAMS:
                return True
            kind = hash(key) % 4096  # so that the counts take bounded memory
            self._misses[kind] += 1
            if self._misses[kind] < PATIENCE:
                return False
            self._misses.clear()
            _, its_key, oldest = min(entries, key=lambda entry: entry[0])
            self._forget(its_key, oldest)
            return True

    def _keep(self, key: Any, program: Any, given: Arguments, replaced: Any) -> None:
        program.used, program.objects, self._last = next_number(), given.objects, program
        with self._lock:
            self._forget(key, replaced)
            self._programs[key] = [*self._programs.get(key, []), program]

    def _forget(self, key: Any, program: Any) -> None:
        if others := [p for p in self._programs.pop(key, []) if p is not program]:
            self._programs[key] = others


def _is_unchanged(given: Arguments, args: Any, kwargs: Any) -> bool:
    try:
        return bool(Arguments(args, kwargs).key == given.key)
    except Unfollowable:
        return False

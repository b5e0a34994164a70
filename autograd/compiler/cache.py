"""The compiled function: it traces the first two calls of a kind, and replays the others."""

import functools
import threading
from collections import Counter
from typing import Any

from ..core import Function, next_number
from ..mode import MODE
from ..wrappers import Transformed
from .arguments import Arguments
from .native import import_numba
from .program import TraceError, Unfollowable, error_state
from .recording import Recording
from .replay import Program
from .variants import Variants

MOST_KINDS = 32
PATIENCE = 64  # once the cache is full, a kind of call runs eagerly so often before it gets a place
_TOO_MANY = f"it is called in more than {MOST_KINDS} ways. Pass what varies as a float or an array"
_DIFFERENT = (
    "two calls did different things, though nothing that it can be seen to read had changed"
)


def compile(f: Function, *, native: bool = False) -> "Compiled":
    """`f`, replayed as straight-line NumPy. Each call equals the plain one, or raises `TraceError`.

    It is traced anew when something that it reads has changed, and runs eagerly if it does what a
    replay could not. Its `.source` tells whether the last call ran eagerly, and why. With `native`,
    Numba turns each chain of elementwise arithmetic into one loop.

    >>> rate = 2.0
    >>> scaled = ag.compile(lambda x: rate * x)
    >>> [float(scaled(3.0)) for _ in range(3)]
    [6.0, 6.0, 6.0]
    >>> rate = 10.0
    >>> float(scaled(3.0))
    30.0
    """
    if not callable(f):
        raise TypeError("Pass the function itself, and then its arguments: ag.compile(f)(x).")
    if native:
        import_numba()
    return Compiled(_Cache(f, native).call, f, functools.partial(compile, f, native=native))


class Compiled(Transformed):
    """What `compile` returns. A copy or a pickle of it starts without programs."""

    @property
    def source(self) -> str:
        """The program that ran last, or the reason why that call ran eagerly.

        >>> double = ag.compile(lambda x: x + x)
        >>> _ = double(np.ones(2))
        >>> print(double.source.splitlines()[-2].strip())
        t1 = x + x
        """
        last = self.func.__self__.last  # type: ignore[attr-defined]
        if last is None:
            raise AttributeError("There is no program yet. Call the function first.")
        if isinstance(last, str):
            return "# This call ran eagerly: " + last.replace("\n", "\n# ")
        return str(last.source)


class _Cache:
    def __init__(self, f: Function, native: bool) -> None:
        self.last: Program | str | None = None
        self._f, self._native = f, native
        self._kinds: dict[Any, Variants] = {}
        self._misses: Counter[int] = Counter()
        self._idle: Variants | None = None  # the only kind of call so far, while it rests
        # A program reads tensors first and writes them last, so two at once would lose an update.
        self._lock = threading.RLock()
        self._eager_calls: list[None] = []  # an item for each that is under way

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        mode = MODE.get()
        if mode.differentiating or mode.watcher or mode.tracer or mode.batch:  # they look inside
            return self._f(*args, **kwargs)
        with self._lock:
            try:
                if self._idle and self._idle.rest > 0:  # spare it even the look at the arguments
                    self._idle.rest -= 1
                    found: Any = self._idle.reason
                else:
                    self._idle = None
                    given = Arguments(args, kwargs)
                    key = given.key, mode.recording is True, error_state()
                    kind = self._kinds.get(key) or self._new_kind(key, given)
                    found = self._choose(kind, given)
                if type(found) is Program and found.confirmed:
                    self.last = found
                    if found.has_effects:
                        return found.run(given, self._f, args, kwargs)
                elif type(found) is not str:
                    return self._trace(kind, found, given, args, kwargs)
            except Unfollowable as obstacle:
                found = str(obstacle)
            if type(found) is str:
                self.last = found
                self._eager_calls.append(None)
        if type(found) is Program:
            return found.run(given, self._f, args, kwargs)
        try:
            return self._f(*args, **kwargs)
        finally:
            self._eager_calls.pop()

    def _choose(self, kind: Variants, given: Arguments) -> Program | str | None:
        """A program, or the reason to run eagerly, or None for a first trace."""
        kind.used = next_number()
        program = kind.find(given.tensors)
        if program and program.confirmed:
            kind.replays += 1
            return program
        if self._eager_calls:  # a trace may undo changes, and must not take theirs for its own
            return kind.reason or "another call of it is under way"
        if program or (kind.rest <= 0 and kind.may_trace()):
            return program
        kind.rest -= 1
        is_hopeless = not kind.programs or (kind.is_restless and not kind.has_failed)
        if is_hopeless and kind.rest > PATIENCE // 2 and len(self._kinds) == 1:
            self._idle = kind
        return kind.reason

    def _trace(
        self, kind: Variants, first: Program | None, given: Arguments, args: Any, kwargs: Any
    ) -> Any:
        """A real call. It makes a program, or confirms the one that the `first` call made."""
        recording = Recording(self._f, args, kwargs, given, self._native)
        kind.drop(first)
        try:
            recording.run(first and first.ran)
        except TraceError as error:
            if not (isinstance(error, Unfollowable) or kind.has_failed):
                raise  # but a function that has run eagerly is not refused all of a sudden
            kind.fail(str(error), recording.changes)
            raise Unfollowable(str(error)) from None
        program = Program(recording)
        objection = recording.objection
        if first and first.fingerprint != program.fingerprint:
            objection = objection or _DIFFERENT
        if objection:
            kind.fail(objection, recording.changes)
        else:
            kind.add(program)
        if first and not objection:
            program.confirm()
        self.last = objection or program
        sums = [recording.slots[i].before.grad for i in recording.sums]
        try:
            return program.add(sums, recording.values, given.tensors)
        except Unfollowable:
            recording.lookout.undo()
            raise

    def _new_kind(self, key: Any, given: Arguments) -> Variants:
        """Tracing costs as much as dozens of eager calls, so kinds must not evict each other."""
        if len(self._kinds) >= MOST_KINDS:
            bucket = hash(key) % 4096  # so that the counts take bounded memory
            self._misses[bucket] += 1
            if self._misses[bucket] < PATIENCE:
                raise Unfollowable(_TOO_MANY)
            self._misses.clear()
            del self._kinds[min(self._kinds, key=lambda key: self._kinds[key].used)]
        self._kinds[key] = Variants(given.objects)
        return self._kinds[key]

"""Listening to one call: which of the user's code it runs, and what it asks of the outside world.

The clock, the environment and files are no Python objects that a walk could watch, but a function
has to call something to get at them. So this is a profiler.
"""

import gc
import random
import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from ..messages.places import user_line
from .owners import OURS, Owner, is_outside, library, owner_of_code

_NUMERICAL = OURS | {"numpy", "scipy"}  # what these call is their own affair
_NEW_LOCK = getattr(threading.RLock, "__code__", None)  # a generator makes one, from C
_OUR_SCOPES: dict[int, Any] = {}  # the globals of our own modules, by their ids
_SEED = random.Random.seed.__code__
_CAN_STEP_ASIDE = sys.version_info < (3, 12)  # later, each change of hook rewrites the running code


class Listener:
    """`outside` has each call to the outside in words, also one for a fresh seed.

    `on_outside` hears of such a call just before the user's code makes it, and may raise.
    Without it a `print` goes unheard, so that one to debug does not change how a function runs.

    >>> import time
    >>> listener = Listener()
    >>> _ = listener.run(lambda: time.time())
    >>> listener.outside[0].split(",")[0]
    'calls time.time'
    """

    def __init__(self, on_outside: Callable[[str], None] | None = None) -> None:
        self.ran: set[CodeType] = set()
        self.outside: list[str] = []
        self.on_outside = on_outside
        self._pauses = 0  # while there are any, it hears nothing
        self._thread = threading.get_ident()
        self._outer: Any = None  # a listener or a profiler that was there before

    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if is_hook_taken():
            self.outside.append("may call anything, since a profiler keeps us from listening")
            return function(*args, **kwargs)
        other: Any = sys.getprofile()
        self._outer = other if callable(other) else None
        gc.callbacks[:] = [self._collection_starts, *gc.callbacks, self._collection_stops]
        sys.setprofile(self._hear)
        try:
            return function(*args, **kwargs)
        finally:
            sys.setprofile(self._outer)
            if hasattr(other, "enable"):  # cProfile, before Python 3.12
                other.enable()
            gc.callbacks.remove(self._collection_starts)
            gc.callbacks.remove(self._collection_stops)

    def ignoring(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call `function` unheard. It is faster without the hook."""
        if steps_aside := _CAN_STEP_ASIDE and sys.getprofile() == self._hear and not self._outer:
            sys.setprofile(None)
        self._pauses += 1
        try:
            return function(*args)
        finally:
            self._pauses -= 1
            if steps_aside:
                sys.setprofile(self._hear)

    # The collector runs strangers' finalisers and callbacks in the middle of the call.

    def _collection_starts(self, phase: str, _: Any) -> None:
        self._pauses += phase == "start" and threading.get_ident() == self._thread

    def _collection_stops(self, phase: str, _: Any) -> None:
        self._pauses -= phase == "stop" and threading.get_ident() == self._thread

    def _hear(self, frame: FrameType, event: str, builtin: Any) -> None:
        if self._outer:
            self._outer(frame, event, builtin)
        if id(frame.f_globals) in _OUR_SCOPES:  # nearly all events
            return
        if builtin is print and event != "return" and not self.on_outside:
            self._pauses += 1 if event == "c_call" else -1
        elif event == "c_call" and not self._pauses:
            self._hear_builtin(frame, builtin)
        elif event == "call" and not self._pauses:
            self._hear_function(frame)

    def _hear_function(self, frame: FrameType) -> None:
        code, whose = frame.f_code, owner_of_code(frame.f_globals)
        if whose is Owner.USER:
            self.ran.add(code)
        elif whose is Owner.FOREIGN and code is not _NEW_LOCK and _is_for_the_user(frame.f_back):
            self._note(f"{frame.f_globals['__name__']}.{code.co_qualname}", frame.f_back)
        elif code is _SEED and frame.f_locals["a"] is None:
            self._note_entropy(frame)
        elif _library(frame) in OURS:
            _OUR_SCOPES[id(frame.f_globals)] = frame.f_globals

    def _hear_builtin(self, caller: FrameType, builtin: Any) -> None:
        name = builtin.__name__
        if name == "urandom":
            self._note_entropy(caller)
        elif owner_of_code(caller.f_globals) is Owner.USER:
            if is_outside(builtin):
                home = f"{builtin.__module__ or 'builtins'}.".removeprefix("builtins.")
                self._note(home + builtin.__qualname__, caller)
        elif name in ("open", "fromfile") and _library(caller) in ("numpy", "scipy"):
            self._note(name, caller)

    def _note(self, callee: str, caller: Any) -> None:
        self.outside.append(f"calls {callee}, at {_users_line(caller)}")
        is_users = owner_of_code(caller.f_globals) is Owner.USER
        if self.on_outside and is_users and not callee.endswith("__exit__"):  # a lock must open
            self.on_outside(self.outside[-1])

    def _note_entropy(self, frame: FrameType) -> None:
        self.outside.append(f"draws from a new random generator, at {_users_line(frame)}")


def is_hook_taken() -> bool:
    """A profiler in C, such as pyinstrument, cannot be put back once we have taken its place."""
    other = sys.getprofile()
    return not (other is None or callable(other) or hasattr(other, "enable"))


def _is_for_the_user(frame: FrameType | None) -> bool:
    """Is it the user's, or one of Python's helpers that the user called, such as `Mapping.get`?"""
    while frame:
        whose = owner_of_code(frame.f_globals)
        if whose is not Owner.TRUSTED or _library(frame) in _NUMERICAL:
            return whose is Owner.USER
        frame = frame.f_back
    return False


def _users_line(frame: FrameType) -> str:
    while frame.f_back and owner_of_code(frame.f_globals) is not Owner.USER:
        frame = frame.f_back
    return user_line((frame.f_code.co_filename, frame.f_lineno))


def _library(frame: FrameType) -> str:
    return library(frame.f_globals.get("__name__"))

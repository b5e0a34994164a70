"""What a traced call does beside its NumPy calls, and whether a replay may leave that out."""

import operator
from types import CodeType
from typing import Any

from ..core import Function
from ..ndarray.saving import restore, save
from ..surroundings import Change, Listener, Surroundings, Walk
from ..surroundings.listener import is_hook_taken
from ..surroundings.names import names_in
from ..tensor import Tensor
from .program import Unfollowable, Var, nested

_ADVICE = {
    "draw": "Pass the numbers in as an argument, or draw them inside an ag.primitive",
    "write": "Do that outside, or keep the value in a Tensor and .assign() to it",
    "outside": "Do that outside and pass the result in, or move it into an ag.primitive",
}
_CLOCKS = {"now", "today", "utcnow"}  # NumPy and pandas read these in C, where nobody hears it
_RESEEDING = {"seed", "set_state", "setstate", "get_state", "getstate", "bit_generator"}


class Lookout:
    """It takes a snapshot of the surroundings, listens to one call, and then judges that call.

    Listening slows a trace down. So a second one, in the same surroundings, is told what code `ran`
    in the first.
    """

    _has_run_primitives = False

    def __init__(self, f: Function, objects: list[Any], ran: set[CodeType] | None) -> None:
        if ran is None and is_hook_taken():
            raise Unfollowable("a profiler holds the hook that a trace needs. Call it before that")
        self._all = Surroundings(f, *objects)
        if iterators := self._all.iterators:  # a trace that gives up could not put an item back
            raise Unfollowable(f"it can reach {iterators[0]}. Pass in the items that it needs")
        self._tensors = [(x, save(x)) for x in self._all.boxes if isinstance(x, Tensor)]
        self._listener = Listener(self._on_outside)
        self.ran = self._listener.ran if ran is None else ran
        self._refusals: list[Exception] | None = None  # the tracer's, while it may still give up

    def run(self, refusals: list[Exception], f: Function, args: Any, kwargs: Any) -> Any:
        self._refusals = refusals
        try:
            if self.ran is not self._listener.ran:
                return f(*args, **kwargs)
            return self._listener.run(f, *args, **kwargs)
        finally:
            self._refusals = self._listener.on_outside = None

    def _on_outside(self, words: str) -> None:
        """Stop before a print, say, so that it happens once, and with real values."""
        if self._refusals is not None:
            self._refusals.append(Unfollowable(f"it {words}\n{_ADVICE['outside']}"))
            raise self._refusals[-1]

    def aside(self, call: Function, *args: Any, pure: bool) -> Any:
        """A call that each replay makes again, so that what it reads and does is its own affair."""
        if pure:
            return self._listener.ignoring(call, *args)
        self._has_run_primitives = True
        self._refusals = None  # to start afresh would repeat what this does outside
        with self._all.allowing_draws():
            return self._listener.ignoring(call, *args)

    def end(self) -> None:
        """From here on, `around` is all that the call can have read."""
        self.around = self._all.narrowed(self.ran)
        self.changes = sorted(self.around.changes(), key=lambda change: change.kind == "set-up")

    def undo(self) -> None:
        self._all.undo()
        for x, state in self._tensors if self._has_run_primitives else ():  # they get no twins
            if any(map(operator.is_not, save(x), state)):
                restore(x, state)

    def doubt(self) -> str | None:
        """Why the call on stand-ins may not have done what the plain one would."""
        for code in self.ran:
            if names_in(code).asks_type:
                return f"{_named(code)} asks for a type, and would see a stand-in. Use isinstance"
        old = set(map(id, self._all.boxes))
        if self.changes and not old.issuperset(map(id, self.around.boxes)):  # it keeps a stand-in
            return _in_words(self.changes[0])
        return None

    def objection(self) -> str | None:
        """Why a replay would not do what this call did."""
        walk = self.around.walk
        if self.changes and self.changes[0].kind != "set-up":
            return _in_words(self.changes[0])
        if self._listener.outside:
            return f"it {self._listener.outside[0]}\n{_ADVICE['outside']}"
        if hidden := self.around.hidden:
            return f"it uses {hidden[0]}, which may change unseen. Pass in what it needs of that"
        if strangers := self.ran - walk.code:
            name = min(map(_named, strangers))
            return f"it runs {name} by a way that cannot be followed. Call that by its name"
        if not _CLOCKS.isdisjoint(walk.names):
            return f"it may read the clock. {_ADVICE['outside']}"
        if self.around.draws and not _RESEEDING.isdisjoint(walk.names):
            return f"it may seed a random generator. {_ADVICE['draw']}"
        return None


def _in_words(change: Change) -> str:
    return f"it {change}. {_ADVICE.get(change.kind, _ADVICE['write'])}"


def _named(code: CodeType) -> str:
    return f"`{code.co_qualname.rpartition('<locals>.')[2]}`"


def tensors_of_primitives(steps: list[Var]) -> list[Any]:
    """Those that users' primitives can reach on their own, where a trace does not follow them."""
    roots: list[Any] = []
    for step in steps:
        if not step.pure:
            nested(roots.append, (step.function, step.args, step.kwargs))
    walk = Walk(*[x for x in roots if type(x) is not Var])
    return walk.boxes if walk.code else []

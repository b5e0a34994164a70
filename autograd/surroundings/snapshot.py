"""What a function's surroundings held at one moment, and what has changed since."""

import contextlib
import copy
import functools
from collections.abc import Callable, Container, Iterable, Iterator
from types import CodeType
from typing import Any, Self

from .contents import Contents, Draws, Numbers
from .owners import OUTSIDE, Owner, owner
from .places import Change, Place
from .walk import Walk

# Code that spells one of these may ask the system for a seed, or for a file.
_ASKING = {"default_rng", "RandomState", "SeedSequence", "Generator", "Random", "SystemRandom"}
_ASKING |= {"urandom", "secrets", "uuid4"} | OUTSIDE - {"print"}


class Surroundings:
    """A snapshot of all that `roots` can reach. Tensors are in `boxes`, and are not looked into.

    >>> visits = np.zeros(2)
    >>> def visit(i):
    ...     visits[i] += 1
    >>> around = Surroundings(visit)
    >>> visit(0)
    >>> [str(change) for change in around.changes()]
    ['writes into the array `visits`']
    >>> around.undo()
    >>> around.holds()
    True
    """

    def __init__(self, *roots: Any) -> None:
        self._roots = roots
        self._take(Walk(*roots), {})

    def _take(self, walk: Walk, known: dict[Any, Place]) -> None:
        self.walk, self.boxes = walk, walk.boxes
        self._places = {
            key: known.get(key) or key[0](holder, key[2]) for key, holder in walk.places.items()
        }
        self.draws = [place for place in self._places.values() if type(place) is Draws]

    def narrowed(self, ran: Container[CodeType]) -> Self:
        """The part of this snapshot that matters to a call which ran just that code."""
        part = copy.copy(self)
        vars(part).pop("holds", None)
        part._take(Walk(*self._roots, ran=ran), self._places)
        return part

    @property
    def arrays(self) -> list[Any]:
        return [place.holder for place in self._places.values() if type(place) is Numbers]

    @property
    def iterators(self) -> list[str]:
        """In words, the iterators and open files, whose advance can be neither seen nor undone."""
        return [self._described(x) for x in self.walk.iterators]

    @property
    def machine_code(self) -> list[str]:
        """In words, the functions of Numba, ctypes and their like, whose calls nobody hears."""
        return [self._described(x) for x in self.walk.hidden if callable(x)]

    @property
    def hidden(self) -> list[str]:
        """In words, the other things that may change unseen, such as another library's tensors."""
        return [self._described(x) for x in self.walk.hidden]

    @property
    def may_call_outside(self) -> bool:
        """Is a `Listener` needed? Any call of another library may draw, or read the clock."""
        is_foreign = Owner.FOREIGN in map(owner, self.walk.homes)
        return is_foreign or bool(self.walk.hidden or self.walk.names & _ASKING)

    def _described(self, x: Any) -> str:
        return f"the {type(x).__name__} `{self.walk.name_of(x)}`"

    @property
    def size(self) -> int:
        """How many comparisons the test makes. To start on an array takes as long as ten."""
        items = sum(len(p.before) for p in self._places.values() if isinstance(p, Contents))
        return len(self._places) + items + 10 * len(self.arrays)

    # What has changed

    def changes(self) -> list[Change]:
        return self._changes_in(self._places.values())

    def changes_but_draws(self) -> list[Change]:
        """Why `holds` is false."""
        return self._changes_in(p for p in self._places.values() if type(p) is not Draws)

    def _changes_in(self, places: Iterable[Place]) -> list[Change]:
        changes = []
        for place in places:
            if not place.holds():
                name = f"`{place.name(self.walk.name_of(place.holder))}`"
                changes.append(Change(place.kind, place.words.format(name), name, place))
        return changes

    def renew(self) -> None:
        """Accept all as it is now."""
        vars(self).pop("holds", None)
        self._take(self.walk, {key: p for key, p in self._places.items() if p.holds()})

    def undo(self) -> None:
        for place in self._places.values():
            if type(place) is Draws or not place.holds():
                place.restore()

    @contextlib.contextmanager
    def allowing_draws(self) -> Iterator[None]:
        """What is drawn in this block counts as no change, though `undo` still takes it back."""
        untouched = [place for place in self.draws if place.holds()]
        try:
            yield
        finally:
            for place in untouched:
                place.before = place.read()

    @functools.cached_property
    def holds(self) -> Callable[[], bool]:
        """It tells whether all is as it was, but for the generators, which only a draw reads.

        It is straight-line code, which takes a tenth of the time of a loop.
        """
        scope: dict[str, Any] = {}

        def spell(x: Any) -> str:
            scope[name := f"x{len(scope)}"] = x
            return name

        places = [place for place in self._places.values() if type(place) is not Draws]
        places.sort(key=lambda place: type(place) is Numbers)  # the costly ones last
        tests = [place.test(spell) for place in places]
        exec(_test_code(" and ".join(tests) or "True"), scope)
        return scope.pop("holds")  # type: ignore[no-any-return]


@functools.lru_cache(64)
def _test_code(test: str) -> CodeType:
    source = f"""def holds():
    try:
        return {test}
    except (LookupError, AttributeError, ValueError):  # something has been deleted
        return False"""
    return compile(source, "<surroundings>", "exec")

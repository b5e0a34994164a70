"""The walk from a function to all that it can reach."""

import functools
from collections import defaultdict
from collections.abc import Container, Iterable
from types import CodeType
from typing import Any

from .in_code import instance, librarys_instance
from .in_data import ATOMS, is_data
from .kinds import kind_of
from .places import Entry, Field, Keys, Place, read_field


class Walk:
    """All that `roots` can reach: `objects` by their ids, and for each id those of its `holders`.

    Of a user's own object it follows the attributes that the code on the way spells, or with
    `everything` all. Given the code that `ran`, it leaves out what other functions would reach.

    >>> weights = np.ones(3)
    >>> walk = Walk({"scale": lambda x: weights * x})
    >>> walk.name_of(weights)
    'weights'
    """

    def __init__(
        self, *roots: Any, everything: bool = False, ran: Container[CodeType] | None = None
    ) -> None:
        self.everything, self.ran = everything, ran
        self.objects: dict[int, Any] = {}
        self.holders: defaultdict[int, list[int]] = defaultdict(list)
        self.places: dict[tuple[type[Place], int, Any], Any] = {}  # each with its holder
        self.code: set[CodeType] = set()  # the user's
        self.names: set[str] = set()  # the attributes that this code may read
        self.by_string = everything  # or may it read any?
        self.homes: set[str | None] = set()  # the modules whose code it may run
        self.boxes: list[Any] = []
        self.iterators: list[Any] = []
        self.hidden: list[Any] = []  # whatever else may change unseen
        self.classes: set[type] = set()  # the user's, whose attributes have been offered
        self._ways: dict[int, tuple[Any, str]] = {}  # the first holder, and the step from there
        self._queue: list[Any] = []
        self._offered: list[tuple[Any, type[Place], set[str], bool]] = []
        for root in roots:
            self.follow(None, root, type(root).__name__)
        while self._queue:
            for x in self._queue:  # which grows meanwhile
                self._visit(x)
            self._queue.clear()
            for offer in self._offered:  # later code may have spelled more
                self._take_spelled(*offer)

    def leading_to(self, targets: Iterable[int]) -> set[int]:
        """The ids of the objects from which one of the `targets` is reached, and their own."""
        found = newest = self.objects.keys() & targets
        while newest := {holder for key in newest for holder in self.holders[key]} - found:
            found = found | newest
        return found

    def name_of(self, x: Any) -> str:
        """A way to `x` as the user would write it, such as `model.layers[0]`."""
        name = ""
        while name[:1] in ".[" and id(x) in self._ways:
            x, step = self._ways[id(x)]
            name = step + name
        return name

    # What `in_code` and `in_data` tell it

    def follow(self, holder: Any, part: Any, step: str = "") -> None:
        """The `step` is a variable's name, or else continues the holder's, as `.weight` does."""
        if type(part) in ATOMS:
            return
        if holder is not None:
            self.holders[id(part)].append(id(holder))
        if id(part) not in self.objects:
            self.note(holder, part, step)
            self._queue.append(part)

    def note(self, holder: Any, part: Any, step: str) -> None:
        self.objects[id(part)] = part
        self._ways[id(part)] = holder, step

    def watch(self, place: type[Place], holder: Any, key: Any = None) -> None:
        self.places[place, id(holder), key] = holder

    def attributes(self, x: Any, names: Iterable[str], place: type[Place] = Entry) -> None:
        for name in names:
            self.watch(place, x, name)
            part = read_field(x, name) if place is Field else read_field(x, "__dict__").get(name)
            self.follow(x, part, f".{name}")

    def offer(
        self, x: Any, names: Iterable[str], place: type[Place] = Entry, by_string: bool = True
    ) -> None:
        """Follow each of these attributes once some code has spelled it."""
        if waiting := set(names):
            self._take_spelled(x, place, waiting, by_string)
            self._offered.append((x, place, waiting, by_string))

    def _take_spelled(self, x: Any, place: type[Place], waiting: set[str], by_string: bool) -> None:
        spelled = set(waiting) if by_string and self.by_string else waiting & self.names
        self.attributes(x, sorted(spelled, key=str), place)
        waiting -= spelled

    def _visit(self, x: Any) -> None:
        cls: Any = type(x)
        kind = kind_of(cls)
        self.homes |= kind.homes
        own: Any = read_field(x, "__dict__") if kind.has_dict else None
        if kind.has_users_base:
            instance(self, x)
        elif isinstance(own, dict) and "__wrapped__" in own:
            self.follow(x, own["__wrapped__"])  # what a transform keeps for itself is no state
            return
        if kind.is_read_whole and kind.has_dict:
            librarys_instance(self, x)
        if kind.look:
            kind.look(self, x)
        take: Any = self.attributes if kind.is_read_whole else self.offer
        if kind.is_machinery:
            take = functools.partial(self.offer, by_string=False)
            items = own.items() if isinstance(own, dict) else ()
            self.offer(x, [name for name, part in items if is_data(part)])
        if isinstance(own, dict):
            self.watch(Keys, x)
            take(x, list(own))
        if kind.slots:
            take(x, kind.slots, Field)
        for variable in kind.settings:
            self.follow(x, variable, variable.name)

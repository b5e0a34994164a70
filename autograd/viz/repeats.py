"""Finding the loops in a list of operations or layers, so that a picture can fold them."""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")
LONGEST_PERIOD = 128


def loops(
    items: list[T],
    kinds: Sequence[Hashable],
    sources: Callable[[T], Iterable[T]],
    fewest: int = 3,
    openers: Container[T] = (),
) -> Iterator[list[list[T]]]:
    """Each stretch of `items` whose `kinds` come again, as a list of its repeats.

    `sources` gives the items that one reads. A repeat had best begin with one of the `openers`.

    >>> [len(loop) for loop in loops(list(range(8)), "xababab.", lambda item: [item - 1])]
    [3]
    """
    for start, end, period in _stretches(kinds, fewest):
        start += _best_cut(items[start:end], period, sources, openers)
        yield [items[i : i + period] for i in range(start, end - period + 1, period)]


def _best_cut(
    stretch: list[T], period: int, sources: Callable[[T], Iterable[T]], openers: Container[T]
) -> int:
    """Cut the repeats apart where the fewest values pass: there the user's loop begins again."""

    def cost(offset: int) -> tuple[int, bool]:
        before = set(stretch[offset : offset + period])
        after = stretch[offset + period : offset + 2 * period]
        passing = {x for item in after for x in sources(item) if x in before}
        return len(passing), stretch[offset] not in openers

    return min(range(len(stretch) % period + 1), key=cost)  # a later cut would lose a repeat


def _stretches(kinds: Sequence[Hashable], fewest: int) -> list[tuple[int, int, int]]:
    """(start, end, period) of the stretches that repeat. Where two overlap, the longer wins."""
    codes: dict[Hashable, int] = {}
    tokens = np.array([codes.setdefault(kind, len(codes)) for kind in kinds])
    found = []
    for period in range(1, min(LONGEST_PERIOD, len(tokens) // fewest) + 1):
        same = np.r_[False, tokens[period:] == tokens[:-period], False]
        runs = np.flatnonzero(np.diff(same)).reshape(-1, 2)
        is_long = runs[:, 1] - runs[:, 0] >= period * (fewest - 1)
        found += [(start, end + period, period) for start, end in runs[is_long].tolist()]
    chosen, free = [], np.ones(len(tokens), bool)
    for start, end, period in sorted(found, key=lambda r: (r[0] - r[1], r[2])):
        # Two loops in a row can both lay claim to a few operations between them.
        left = np.flatnonzero(free[start:end]) + start
        if len(left) >= period * fewest and left[-1] - left[0] < len(left):
            free[left] = False
            chosen.append((int(left[0]), int(left[-1]) + 1, period))
    return chosen

"""An array as one formula for all its entries. Nothing is computed, and moving entries is free."""

import itertools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Grid = Any  # an array of positions in a buffer, or of the names of local variables
Box = tuple[slice, ...]
MOST_BOXES = 9  # each is a loop for Numba to compile


@dataclass(frozen=True, eq=False)
class Entries:
    """Entry `i` is `text`, with `grid[i]` in the blank of each grid.

    NumPy itself slices, transposes and broadcasts the grids, so none of that is written here.
    """

    text: str
    grids: tuple[Grid, ...]
    shape: tuple[int, ...]
    dtype: Any
    buffer: str | None = None  # if the text only reads that buffer,
    start: str = ""  # from this offset on, which ends in a plus sign

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_formula(self) -> bool:
        """Does reading an entry take any work?"""
        return bool(self.grids) and not self.buffer and self.text != "{}"

    @property
    def is_in_order(self) -> bool:
        """Do its entries follow each other in a buffer, as those of a C array do?"""
        return bool(self.buffer and np.all(np.diff(self.grids[0].ravel()) == 1))

    def reads(self, buffer: str | None) -> bool:
        return f"{buffer}[" in self.text

    def moved(self, move: Callable[[Grid], Grid]) -> "Entries":
        """After a function that only moves, repeats or drops entries."""
        grids = tuple(_as_grid(move(grid)) for grid in self.grids)
        shape = grids[0].shape if grids else np.shape(move(np.broadcast_to(0, self.shape)))
        return replace(self, grids=grids, shape=shape)

    def stretched(self, shape: tuple[int, ...]) -> "Entries":
        return self if shape == self.shape else self.moved(lambda x: np.broadcast_to(x, shape))

    def texts(self) -> list[str]:
        """The formula of each entry."""
        if not self.grids:
            return [self.text] * self.size
        return list(map(self.text.format, *[grid.ravel().tolist() for grid in self.grids]))


def _as_grid(x: Any) -> Grid:
    return np.array(x, object) if isinstance(x, str) else np.asarray(x)


def positions(shape: tuple[int, ...]) -> Grid:
    return np.arange(math.prod(shape)).reshape(shape)


def named(names: Any, shape: tuple[int, ...], dtype: Any) -> Entries:
    """The array whose entries are those local variables."""
    return Entries("{}", (np.array(names, object).reshape(shape),), shape, dtype)


def combined(formula: str, dtype: Any, *operands: Entries) -> Entries:
    """`formula`, which has a numbered blank for each operand, entry by entry."""
    shape = np.broadcast_shapes(*[x.shape for x in operands])
    operands = tuple(x.stretched(shape) for x in operands)
    order = map(int, re.findall(r"\{(\d+)\}", formula))
    grids = tuple(grid for i in order for grid in operands[i].grids)
    return Entries(formula.format(*[x.text for x in operands]), grids, shape, dtype)


def unstretched(grid: Grid) -> Grid:
    """`grid` with length 1 along the axes that only repeat it."""
    return grid[(*[slice(None) if stride else slice(1) for stride in grid.strides], ...)]


def strides_of(grid: Grid) -> list[int] | None:
    """The gap between the positions along each axis, if it is the same all along."""
    grid, strides = unstretched(grid), []
    for axis in range(grid.ndim):
        gaps = np.diff(grid, axis=axis)
        strides.append(int(gaps.flat[0]) if gaps.size else 0)
        if np.any(gaps != strides[-1]):
            return None
    return strides


def as_loops(grids: list[Grid]) -> tuple[dict[int, int], list[str]]:
    """The length of a loop for each axis, and each even grid as a sum like `3 + 8 * i0 + i1`.

    Two axes that follow on each other in every grid share one loop, which is then long and quick.
    """
    lengths = {axis: n for axis, n in enumerate(grids[0].shape) if n > 1}
    strides: list[Any] = list(map(strides_of, grids))
    for outer, inner in itertools.pairwise(list(lengths)):
        if all(each[outer] == each[inner] * grids[0].shape[inner] for each in strides):
            lengths[inner] *= lengths.pop(outer)
    sums = [
        " + ".join(
            [str(grid.flat[0]), *[f"{each[axis]} * i{axis}" for axis in lengths if each[axis]]]
        )
        for grid, each in zip(grids, strides, strict=True)
    ]
    return lengths, [text.replace(" 1 * ", " ").removeprefix("0 + ") for text in sums]


def boxes(grids: list[Grid], shape: tuple[int, ...]) -> list[Box]:
    """Cut `shape` where the positions jump, as those of `np.roll` do, unless that is too often."""
    cuts = [_even_runs(grids, axis, length) for axis, length in enumerate(shape)]
    if math.prod(map(len, cuts)) > MOST_BOXES:
        return [tuple(slice(0, length) for length in shape)]
    return list(itertools.product(*cuts))


def _even_runs(grids: list[Grid], axis: int, length: int) -> list[slice]:
    bends: set[int] = set()  # the entries that do not go on as the two before them did
    for grid in map(unstretched, grids):
        bends.update((np.nonzero(np.diff(grid, 2, axis))[axis] + 2).tolist())
    starts = [0]
    for bend in sorted(bends):
        if bend >= starts[-1] + 2:
            is_alone = bend == starts[-1] + 2 and bend + 1 not in bends  # the jump came before
            starts.append(bend - is_alone)
    return [slice(*ends) for ends in itertools.pairwise([*starts, length])]

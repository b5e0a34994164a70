"""The lines of a loop. A small array is a variable for each entry, and a large one a buffer."""

import functools
import itertools
import math
import re
from collections import Counter
from typing import Any

import numpy as np

from ...compiler.formulas import FLOAT, INT, conversion, literal, ufunc_text
from ...compiler.native import nest
from ...compiler.schedule import DEEPEST_LOOP
from ...tree import is_atom, leaves
from .entries import (
    Entries,
    Grid,
    as_loops,
    boxes,
    combined,
    named,
    positions,
    strides_of,
    unstretched,
)

# Integers are held in 64 bits. Below this bound no product overflows; beyond, NumPy takes over.
LARGEST_INTEGER = 2**31
LONGEST_TEXT = 300  # characters of one formula

_LOCAL = re.compile(r"\bv\d+\b")
_NO_CHANGE = re.compile(
    r"\((\w+) (?:\+ \(0\.0\)|\* \(1\.0\)|\| \(False\)|& \(True\))\)"
    r"|\((?:\(0\.0\) \+|\(1\.0\) \*|\(False\) \||\(True\) &) (\w+)\)"
)


def held_as(dtype: Any) -> Any:
    """The dtype in which the loop keeps such numbers."""
    return INT if dtype.kind in "iu" else dtype


class Writer:
    """It fills `before` and `lines`, and collects the `constants` that they read."""

    def __init__(self, native: bool, budget: float) -> None:
        self.native = native
        self.budget = budget  # how many operations on single numbers are worth it
        self.few = 16 if native else 64  # entries; Numba is slow to compile many variables
        self.before: list[str] = []
        self.lines: list[str] = []
        self.constants: dict[str, Any] = {}
        self.buffers: dict[str, tuple[int, Any]] = {}  # the size and dtype of each of our own
        self.writable: set[str | None] = set()  # those, and the carry's
        self.spare: list[str] = []  # those that no later step reads
        self.live: dict[Any, Any] = {}  # the values that later steps read
        self._count = itertools.count()
        self._known: dict[str, str] = {}

    def new_name(self, letter: str) -> str:
        return f"{letter}{next(self._count)}"

    def spend(self, operations: int) -> None:
        self.budget -= operations
        if self.budget < 0:
            raise NotImplementedError("NumPy is quicker on arrays of this size")

    def check(self, dtype: Any) -> None:
        floats = (FLOAT, np.float32) if self.native else (FLOAT,)
        if dtype is None or not (dtype.kind in "iub" or dtype in floats):
            raise NotImplementedError(f"numbers of dtype {dtype}")

    def is_read_later(self, buffer: str | None) -> bool:
        return any(x.reads(buffer) for x in leaves(list(self.live.values()), is_atom))

    # Where entries come from

    def operand(self, x: Any, dtype: Any = None) -> Entries:
        """An argument of a call, which may be a constant, in that dtype."""
        if isinstance(x, Entries):
            return x if dtype is None else self.converted(x, dtype)
        if not isinstance(x, np.ndarray | np.generic | int | float):
            raise NotImplementedError(f"a {type(x).__name__} as an operand")
        return self.constant(np.asarray(x, dtype))

    def in_buffer(self, name: str, shape: Any, dtype: Any, start: str = "") -> Entries:
        self.check(dtype)
        return Entries(
            self.access(name, start + "{}"), (positions(shape),), shape, dtype, name, start
        )

    def access(self, buffer: str, offset: str) -> str:
        """An offset without a sign spares Numba the test for a negative one, which slows a loop."""
        is_signed = self.native and offset != "{}"
        return f"{buffer}[np.uintp({offset})]" if is_signed else f"{buffer}[{offset}]"

    def new_buffer(self, shape: tuple[int, ...], dtype: Any) -> Entries:
        form = math.prod(shape), held_as(dtype)
        name = next((name for name in self.spare if self.buffers[name] == form), None)
        if name:
            self.spare.remove(name)
        else:
            self.buffers[name := self.new_name("b")] = form
            self.writable.add(name)
            self.before.append(f"{name} = np.empty({form[0]}, np.{form[1].type.__name__})")
        return self.in_buffer(name, shape, dtype)

    def constant(self, array: Any) -> Entries:
        shape, dtype = array.shape, array.dtype
        self.check(dtype)
        if not array.size or (dtype.kind in "iu" and not are_small_integers(array)):
            raise NotImplementedError("an empty array, or a huge integer")
        array = unstretched(array)
        if array.tobytes() == array.flat[0].tobytes() * array.size:
            return Entries(self._number(array.flat[0]), (), shape, dtype)
        if array.size <= self.few:
            return named(list(map(self._number, array.flat)), array.shape, dtype).stretched(shape)
        return self.table(array).stretched(shape)

    def table(self, array: Any) -> Entries:
        self.constants[name := self.new_name("k")] = np.array(array, held_as(array.dtype)).ravel()
        return self.in_buffer(name, array.shape, array.dtype)

    def _number(self, x: Any) -> str:
        """Most numbers stay out of the text, so a new step size needs no new machine code."""
        if x.dtype.kind != "f" or x in (0, 1, -1, 2, 0.5):
            text = literal(x.item())
            return conversion(x.dtype).format(text) if x.dtype == np.float32 else text
        if (key := repr(x)) not in self._known:
            self._known[key] = self.new_name("n")
            self.before.append(f"{self._known[key]} = {self.table(np.array(x)).texts()[0]}")
        return self._known[key]

    # Computing

    def local(self, text: str) -> str:
        """A variable that holds the value of `text`."""
        if same := _NO_CHANGE.fullmatch(text):
            return same[1] or same[2]
        if text.isidentifier() or text in ("(0.0)", "(1.0)", "(False)", "(True)"):
            return text
        if text not in self._known or "[" in text:  # a buffer may have changed
            self.spend(1)
            self._known[text] = self.new_name("v")
            self.lines.append(f"{self._known[text]} = {text}")
        return self._known[text]

    def in_variables(self, x: Entries) -> Entries:
        return x if x.text == "{}" else named(list(map(self.local, x.texts())), x.shape, x.dtype)

    def copied(self, x: Entries) -> Entries:
        """`x` in a buffer of its own."""
        copy = self.new_buffer(x.shape, x.dtype)
        self.each("{0} = {1}", copy, x)
        return copy

    def flat(self, x: Entries) -> str:
        """Text that gives Numba the entries as a real array of one axis."""
        x = x if x.is_in_order else self.copied(x)
        first = x.grids[0].flat[0]
        return f"{x.buffer}[{x.start}{first}:{x.start}{first + x.size}]"

    def computed(self, x: Entries) -> Entries:
        """`x` in a form that is cheap to read again."""
        if x.size <= self.few:
            return self.in_variables(x)
        return self.copied(x) if x.is_formula else x

    def mapped(self, formula: str, dtype: Any, *operands: Entries) -> Entries:
        """`formula` for each entry. On a large array it is put off, to share a later loop."""
        self.check(dtype)
        size = math.prod(np.broadcast_shapes(*[x.shape for x in operands]))
        ready = [
            self.computed(x) if x.size < size or len(x.text) > LONGEST_TEXT else x for x in operands
        ]
        may_widen = dtype == np.float32 and "." in formula  # a literal is a float64
        text = conversion(dtype).format(formula) if may_widen else f"({formula})"
        result = self.combined(text, dtype, *ready)
        return self.computed(result) if size <= self.few else result

    def converted(self, x: Entries, dtype: Any) -> Entries:
        if x.dtype == dtype:
            return x
        if dtype.kind in "iu":
            x = self.in_range(x, dtype)
        return self.mapped(conversion(held_as(dtype)), dtype, x)

    def in_range(self, x: Entries, dtype: Any) -> Entries:
        """`x`, after a test that NumPy's integers would not have wrapped round."""
        limits, x = np.iinfo(dtype), self.computed(x)
        low, high = max(limits.min, -LARGEST_INTEGER), min(limits.max, LARGEST_INTEGER)
        self.each(f"if not {low} <= {{0}} <= {high}: raise OverflowError", x)
        return x

    def is_written_out(self, terms: int) -> bool:
        """Does a sum of that many terms in all get no loop?"""
        return terms <= 4 * self.few or not self.native

    def reduced(self, ufunc: np.ufunc, x: Entries, axes: tuple[int, ...]) -> Entries:
        """Like `ufunc.reduce`, with `keepdims`."""
        shape = tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))
        formula, terms = ufunc_text(ufunc, x.dtype), x.size // math.prod(shape)
        if self.is_written_out(x.size):
            self.spend(x.size)
            last = range(-len(axes), 0)
            x = self.in_variables(x).moved(lambda grid: np.moveaxis(grid, axes, last))

            def joined(a: str, b: str) -> str:
                return self.local(f"({formula.format(a, b)})")

            rows = x.grids[0].reshape(-1, terms).tolist()
            return named([functools.reduce(joined, row) for row in rows], shape, x.dtype)
        dtype = FLOAT if x.dtype.kind == "f" and terms > 128 else x.dtype  # or the sum would drift
        if ufunc in (np.add, np.multiply):
            start = self.constant(np.array(ufunc.identity, dtype))
        elif ufunc is np.logaddexp:
            start = self.constant(np.array(-np.inf, dtype))
        else:  # to meet the first entry twice changes no maximum
            x = self.computed(x)
            start = x.moved(lambda grid: grid[tuple(map(slice, shape))])
        if math.prod(shape) == 1:
            total = Entries(self.new_name("s"), (), shape, dtype)
        else:
            total = self.new_buffer(shape, dtype)
        self.each("{0} = {1}", total, start)
        self.each(f"{{0}} = {formula}", total, self.computed(x) if formula.count("{1}") > 1 else x)
        return self.converted(total, x.dtype)

    # Statements

    def each(self, statement: str, *operands: Entries) -> None:
        """Write `statement` for each entry, in the order of the entries."""
        x = self.combined(statement, None, *operands)
        if x.size <= self.few:
            self.spend(x.size)
            self.lines += x.texts()
            return
        self.spend(3 * x.size)
        if len(x.shape) > DEEPEST_LOOP:
            raise NotImplementedError("so many axes")
        given = list(x.grids) or [np.broadcast_to(0, x.shape)]
        for box in boxes(given, x.shape):
            blanks, grids = zip(*[self._even(grid[box]) for grid in given], strict=True)
            lengths, offsets = as_loops(list(grids))
            self.lines += nest(lengths, [x.text.format(*map(str.format, blanks, offsets))])

    def combined(self, formula: str, dtype: Any, *operands: Entries) -> Entries:
        """A loop cannot run through variables. So for a large result, they go into a buffer."""
        if math.prod(np.broadcast_shapes(*[x.shape for x in operands])) > self.few:
            operands = tuple(self._in_memory(x) if x.text == "{}" else x for x in operands)
        return combined(formula, dtype, *operands)

    def _in_memory(self, x: Entries) -> Entries:
        grid = unstretched(x.grids[0])
        names, places = np.unique(grid, return_inverse=True)
        if len(names) == 1:
            return Entries(names[0], (), x.shape, x.dtype)
        copy = self.new_buffer(names.shape, x.dtype)
        self.lines += map("{} = {}".format, copy.texts(), names)
        return copy.moved(lambda _: places.reshape(grid.shape)).stretched(x.shape)

    def _even(self, grid: Grid) -> tuple[str, Grid]:
        """Positions that are not evenly spaced are looked up in a table."""
        if strides_of(grid) is not None:
            return "{}", grid
        table = self.table(unstretched(grid)).stretched(grid.shape)
        return table.text, table.grids[0]


def are_small_integers(array: Any) -> bool:
    return bool(array.min() >= -LARGEST_INTEGER and array.max() <= LARGEST_INTEGER)


def tightened(lines: list[str]) -> list[str]:
    """Without the variables that nothing reads, and with those that are read once written out."""
    uses: Counter[str] = Counter()
    live = []
    for line in reversed(lines):
        name, _, text = line.partition(" = ")
        is_variable = bool(_LOCAL.fullmatch(name))
        if not is_variable or name in uses:
            # A statement may stand in a loop, or after a write. So nothing moves into one.
            uses.update(_LOCAL.findall(text) if is_variable else _LOCAL.findall(line) * 2)
            live.append((name, text) if is_variable else ("", line))
    waiting: dict[str, str] = {}
    result = []
    for name, text in reversed(live):
        text = _LOCAL.sub(lambda found: waiting.pop(found[0], found[0]), text)
        if uses[name] == 1 and "[" not in text and len(text) < LONGEST_TEXT:
            waiting[name] = text
        else:
            result.append(f"{name} = {text}" if name else text)
    return result

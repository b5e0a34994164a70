"""Gradients that know which entries the result never used.

In `where(x > 0, log(x), 0)` the logarithm gets the gradient 0 at `x = 0`, and its rule makes that
0 / 0. But an unused entry is not a zero: it has no bearing on the result at all. So a mask of the
used entries travels beside the gradient, and what a rule gives outside the mask is cleared.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import LONG_SUM, Box, Node, Op, Value, fit_to, widened
from .buffers import add_in_place, is_basic, is_version, last_writes, settled, with_added
from .operands import cast, holds_boxes, value_of
from .table import Elementwise, Joint
from .tracing import blank

_FEW = 2000  # entries; counting more takes longer than working the mask out
_MOST_HELD = 6  # times its own size; then a large gradient's pieces are added up, to let them go


class Masking(Op):
    """It takes the mask of its result along with the gradient, and gives its operand one."""

    def pull_back_used(self, g: Value, used: Value, node: Node, i: int) -> Value:
        raise NotImplementedError


class Moving(Masking):
    """It only moves, copies or adds up entries. So its own rule, run on a mask, moves the mask."""

    is_linear = True  # unless the values decide what it moves, or it adds a constant

    def pull_back_used(self, g: Value, used: Value, node: Node, i: int) -> Value:
        part = super().pull_back(g, node, i)
        if isinstance(part, Partial):
            return Partial(part.like, pieces=[(place, g, used) for place, _, _ in part.pieces])
        whole_mask = used if used.shape == g.shape else np.broadcast_to(used, g.shape)
        return masked(node.values[i], part, super().pull_back(whole_mask, node, i))


class Dropping(Moving):
    """It may leave some entries out, and so this is where a mask begins."""

    def pull_back(self, g: Value, node: Node, i: int) -> Value:
        return self.pull_back_used(g, np.True_, node, i)


class Joining(Moving, Joint):
    """It moves the entries of any number of operands."""


class ReadsUsed(Op):
    """Its rule takes `used=`, the mask of its result, which is left out if all of that is used."""


class Partial:
    """The gradient of `like`: the sum of some `pieces` and of a `whole` array with its mask.

    A piece is `(place, values, used)`. The pieces become one array only once they outweigh it, so
    `x[i]` in a loop does not cost `x.size` each time.
    """

    __array_ufunc__ = None  # so `array + partial` is left to it

    def __init__(
        self, like: Value, whole: Value = None, used: Value = np.False_, pieces: Any = ()
    ) -> None:
        self.like, self.whole, self.used, self.pieces = like, whole, used, pieces
        self.shape, self.dtype = like.shape, like.dtype
        self._held = 0  # entries in the pieces that were added to it
        self._is_a_sum = False  # only a sum is ours to change: a watcher may hold on to a part
        self._array: Value = None
        self._mask: Value = None

    def __add__(self, other: Value) -> "Partial":
        total = self._changeable()
        if not isinstance(other, Partial):
            other = Partial(self.like, other, np.True_)
        total.pieces += other.pieces
        if total.whole is None:
            total.whole, total.used = other.whole, other.used
        elif other.whole is not None:
            total.whole = total.whole + other.whole
            all_used = total.used is np.True_ or other.used is np.True_
            total.used = np.True_ if all_used else total.used | other.used
        for _, values, _ in other.pieces:
            total._held += values.size
        if total._held > _MOST_HELD * max(total.like.size, _FEW):
            return Partial(total.like, total.array(), total.mask())
        return total

    __radd__ = __add__

    def astype(self, dtype: Any) -> "Partial":
        total = self._changeable()
        total.dtype = dtype
        total.whole = None if self.whole is None else cast(self.whole, dtype)
        return total

    def _changeable(self) -> "Partial":
        if self._is_a_sum:
            return self
        total = Partial(self.like, self.whole, self.used, list(self.pieces))
        total._is_a_sum = True
        return total

    def array(self) -> Value:
        if self._array is None:
            pieces = [(place, values) for place, values, _ in self.pieces]
            self._array = _summed(self.like, self.whole, pieces)
        return self._array

    def mask(self) -> Value:
        """Where it is used. That broadcasts to its shape."""
        if self._mask is None:
            self._mask = self.used
            is_small = self.pieces and type(self.array()) is np.ndarray and self.like.size < _FEW
            if is_small and np.count_nonzero(self.array()) == self.like.size > 0:
                self._mask = np.True_  # an unused entry would be 0
            elif self.pieces and self.used is not np.True_:
                whole = None if self.whole is None else self.used
                pieces = [(place, used) for place, _, used in self.pieces]
                self._mask = _summed(self.like, whole, pieces)  # the sum of booleans is their `or`
        return self._mask

    def pull_back(self, g: Value, node: Node, i: int) -> Value:
        if node.op is identity:  # so a mask that no other rule needs is never worked out
            return Partial(self.like, self.whole, self.used, list(self.pieces))
        op, used = node.op, self.mask()
        if used is np.True_:
            return op.pull_back(dense(self), node, i)
        if isinstance(op, Masking):
            return op.pull_back_used(self.array(), used, node, i)
        array, used = settled(self.array()), settled(used)
        if isinstance(op, ReadsUsed):
            settings = {**node.settings, "used": np.broadcast_to(used, array.shape)}
            node = Node(op, node.out, node.values, settings)
        if not isinstance(op, Elementwise):  # any entry of its result may draw on all the others
            used = used.any()
        known = value_of(used)
        if not isinstance(known, Box) and known.all():
            return op.pull_back(array, node, i)
        if not isinstance(known, Box) and not known.any():
            return Partial(node.values[i])
        with np.errstate(all="ignore"):
            part = dense(op.pull_back(array, node, i))
        if part is None:
            return None
        return masked(node.values[i], part if part is array else np.where(used, part, 0), used)


def dense(g: Value) -> Value:
    """Any gradient as an array or a tensor."""
    return settled(g.array()) if isinstance(g, Partial) else g


def masked(like: Value, g: Value, used: Value) -> Value:
    """`g`, which is 0 outside `used`, as the gradient of `like`."""
    if used is np.True_:
        return fit_to(like, g)
    if g.shape != like.shape and used.shape:
        used = fit_to(np.broadcast_to(False, like.shape), np.broadcast_to(used, g.shape)) != 0
    return Partial(like, fit_to(like, g), used)


def _summed(like: Value, whole: Value, pieces: list[tuple[Any, Value]]) -> Value:
    if not pieces:
        return np.zeros(like.shape, like.dtype) if whole is None else whole
    places, parts = zip(*pieces, strict=True)
    if is_version(whole) and not _would_drift(like, places):  # what was filled is walked so too
        if not any(isinstance(x, Box) for x in (whole, *parts)):
            return whole.written(add_in_place, pieces)  # at once, in a third of the time
        for place, values in pieces:
            whole = add_at(values, place, whole)
        return whole
    total = scatter(*parts, places=places, shape=like.shape)
    return total if whole is None else whole + total


def scatter_add(*parts: Value, places: Sequence[Any], shape: tuple[int, ...]) -> Value:
    """Zeros, with each part added at its place."""
    dtypes = {part.dtype for part in parts}
    dtype = parts[0].dtype if len(dtypes) == 1 else np.result_type(*dtypes)
    total = np.zeros(shape, dtype)
    if dtype in LONG_SUM:
        total = widened(total, _most_repeats(places))
    total = blank(total)
    for part, place in zip(parts, places, strict=True):
        add_in_place(total, place, part if part.dtype == total.dtype else cast(part, total.dtype))
    return cast(total, dtype)


def _would_drift(like: Value, places: Any) -> bool:
    most = LONG_SUM.get(like.dtype)
    if most is None or _most_repeats(places) <= most:
        return False
    if len(places) > most or holds_boxes(places):
        return True
    return not all(last_writes(place, like.shape).all() for place in places)


def _most_repeats(places: Any) -> int:
    """How often one entry can be named, at most."""
    fancy = [index if type(index) is tuple else (index,) for index in places if not is_basic(index)]
    return len(places) + sum(max(map(np.size, parts)) for parts in fancy)


identity = Moving(lambda x: x, lambda g, _out, _x: g, name="copy")
scatter = Joining(scatter_add, lambda i, g, _out, _parts, places, shape: g[places[i]])
add_at = Moving(  # its operands are those of `setitem`
    lambda values, index, x: with_added(x, index, values),
    lambda g, _out, _values, index, _x: g[index],
    None,
    lambda g, _out, _values, index, _x: g,
    name="add_at",
)

"""Inside `grad`, a node lets go of the large arrays that its rules do not read.

A rule says so once, in its parameters: of one whose name starts with `_` it needs only the shape
and dtype, as in `lambda g, _out, _x, y: g * y`. All others are kept. So a rule that says nothing is
right, and one that reads what it has given up raises.
"""

import functools
import inspect
import math
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

from ..core import Function, Node, Op, Value, ancestors
from ..messages.places import is_users
from ..mode import MODE
from .buffers import Version
from .table import Joint

LARGE = 1024  # entries; a smaller array is not worth the time
SPARED = 4  # constants; from these, a picture can compute the other arrays again
_Unread = dict[tuple[Sequence[int], int], list[int]]
_UNREAD: weakref.WeakKeyDictionary[Op, _Unread] = weakref.WeakKeyDictionary()


class Outline(np.lib.mixins.NDArrayOperatorsMixin):
    """The shape and dtype of an array that is gone."""

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        self.shape, self.dtype = shape, dtype
        self.ndim, self.size = len(shape), math.prod(shape)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError(
            "This array is gone, since inside grad a graph keeps only what its rules read. To look "
            "at all of a function's graph, use ag.draw(f, x). If one of the library's rules reads "
            "it, take the _ off that parameter's name."
        )

    __array__ = __array_ufunc__ = __array_function__ = __getitem__ = __bool__ = _refuse


_outline = functools.lru_cache(256)(Outline)


def holds_much(x: Value) -> bool:
    """Is it a large array, or a view that keeps one alive?"""
    if type(x) is np.ndarray:
        return x.size >= LARGE or getattr(x.base, "size", 0) >= LARGE
    return type(x) is Version


def outlined(x: Value) -> Value:
    return _outline(x.shape, x.dtype) if holds_much(x) else x


def keep_all(node: Node) -> None:
    """In a trimmer's place, for a tool that reads the nodes."""


class Trimmer:
    """It takes from each new node of one `grad` call what no rule along its edges will read."""

    def __init__(self) -> None:
        self._spared: set[int] = set()
        self._has_met_large = False

    def trim(self, node: Node) -> None:
        if not self._has_met_large:  # until then, no small array is a view of a large one either
            if node.out.size < LARGE and node.values[node.edges[0]].size < LARGE:
                return
            self._has_met_large = True
        if not any(map(holds_much, (node.out, *node.values))):
            return
        if MODE.get().watcher:  # the tools want everything
            return
        values = list(node.values)
        for i in _unread(node.op, node.edges, len(values)):
            if i < 0:
                node.out = outlined(node.out)
            elif holds_much(values[i]) and not self._spares(node, i):
                values[i] = _outline(values[i].shape, values[i].dtype)
        for i in node.edges:
            if holds_much(values[i]) and values[i].size < LARGE:
                values[i] = values[i].copy("K")  # which lets go of the array that it views
        node.values = tuple(values)

    def _spares(self, node: Node, i: int) -> bool:
        """What no operation has made cannot be computed again."""
        if i in node.edges:
            return not node.inputs[i].op  # a leaf, whose tensor holds the array anyway
        if len(self._spared) < SPARED:
            self._spared.add(id(node.values[i]))
        return id(node.values[i]) in self._spared


def _unread(op: Op, edges: Sequence[int], n: int) -> list[int]:
    """Which of `n` operands the rules along those edges all give up. The result counts as -1."""
    known = _UNREAD.get(op) or _UNREAD.setdefault(op, {})
    if (edges, n) not in known:
        if isinstance(op, Joint):  # its rule is rule(i, g, out, operands)
            names = _names(op.rule, 4)
            declarations = [[names[2], *[names[3]] * n]]
            if names[3] == "multilinear" and len(edges) == 1:  # each factor's rule reads the others
                declarations[0][1 + edges[0]] = "_"
        else:
            declarations = [_names(op.vjps.get(i), n + 2)[1:] for i in edges]
        places = range(n + 1)
        known[edges, n] = [k - 1 for k in places if all(d[k][:1] == "_" for d in declarations)]
    return known[edges, n]


def _names(rule: Function | None, count: int) -> list[str]:
    """What a rule calls its first arguments. A user's names promise nothing."""
    names = []
    if inspect.isfunction(rule) and not is_users(rule):
        for parameter in inspect.signature(rule).parameters.values():
            names += [parameter.name] * (count if parameter.kind is parameter.VAR_POSITIONAL else 1)
    return (names + [""] * count)[:count]


def restore(outputs: Iterable[Node]) -> None:
    """Compute again what the nodes behind these have let go, for a tool that wants to see it."""
    for node in ancestors(outputs):
        values = list(node.values)
        for i in node.edges:
            if type(values[i]) is Outline:
                values[i] = node.inputs[i].out
                node.values = tuple(values)
        if type(node.out) is Outline and Outline not in map(type, values):
            with np.errstate(all="ignore"):  # the first time has given the warnings
                own_way = getattr(node.op, "recompute", None)  # as a checkpoint's result has
                node.out = own_way(node) if own_way else node.op.forward(*values, **node.settings)

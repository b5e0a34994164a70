"""Trees: lists, tuples, dicts, named tuples and dataclasses, nested to any depth."""

import copy
import dataclasses
import functools
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Sequence
from numbers import Number
from typing import Any

IsLeaf = Callable[[Any], bool] | None


@functools.lru_cache(256)
def _is_container(kind: Any) -> bool:
    is_built_in = issubclass(kind, (list, tuple, dict, slice, type(None)))
    return is_built_in or hasattr(kind, "__dataclass_fields__")


def _opened(tree: Any) -> tuple[Any, Sequence[Any]]:
    """The keys and the items of a container."""
    kind = type(tree)
    if issubclass(kind, (list, tuple)):
        return range(len(tree)), tree
    if issubclass(kind, dict):
        return tuple(tree), list(tree.values())
    if tree is None:
        return (), ()
    if kind is slice:  # an index can hold arrays here too
        names: tuple[str, ...] = ("start", "stop", "step")
    else:
        names = tuple(field.name for field in dataclasses.fields(tree))
    return names, [getattr(tree, name) for name in names]


def _closed(tree: Any, keys: Any, items: list[Any]) -> Any:
    """A container like `tree`, with other items."""
    if isinstance(tree, dict):
        return _dict_like(tree, dict(zip(keys, items, strict=True)))
    if isinstance(tree, (list, tuple)) and not hasattr(tree, "_fields"):
        return type(tree)(items)
    if tree is None or isinstance(tree, (tuple, slice)):
        return type(tree)(*items)
    twin = copy.copy(tree)  # not by its constructor, whose checks would refuse a gradient
    for name, item in zip(keys, items, strict=True):
        object.__setattr__(twin, name, item)
    return twin


def _dict_like(tree: dict[Any, Any], entries: dict[Any, Any]) -> dict[Any, Any]:
    """A dict of the same class. Its own methods are not called: they may check, or be frozen."""
    if type(tree) is dict:
        return entries
    base: Any = OrderedDict if isinstance(tree, OrderedDict) else dict
    twin = base.__new__(type(tree))
    for key, item in entries.items():
        base.__setitem__(twin, key, item)
    if isinstance(tree, defaultdict):
        object.__setattr__(twin, "default_factory", tree.default_factory)
    attributes = getattr(tree, "__dict__", {})  # which in some classes mirror the entries
    if attributes is tree:
        object.__setattr__(twin, "__dict__", twin)
    for name, old in attributes.items():
        vars(twin)[name] = entries[name] if name in tree and tree[name] is old else old
    return twin  # type: ignore[no-any-return]


def _matching(tree: Any, keys: Any, other: Any) -> list[Any]:
    """The items of `other`, in the order of `tree`'s."""
    if isinstance(tree, dict):
        if isinstance(other, dict) and other.keys() == tree.keys():
            return [other[key] for key in keys]
    elif isinstance(tree, (list, tuple)):
        if hasattr(other, "__len__") and len(other) == len(tree):
            return [other[key] for key in keys]
    elif tree is None or type(other) is type(tree):
        return [getattr(other, key) for key in keys]
    raise ValueError(
        f"Expected a {type(tree).__name__} with the entries {list(keys)}, but got {other!r}. "
        "Nest trees, directions and seeds like the values that they belong to."
    )


def tree_map(f: Callable[..., Any], tree: Any, *others: Any, is_leaf: IsLeaf = None) -> Any:
    """`tree` with `f` applied to each leaf, and to the matching parts of `others`.

    `None` is an empty tree. `is_leaf` can tell a container that should be passed to `f` whole.

    >>> ag.tree_map(lambda p, g: p - 0.5 * g, {"w": [2.0, 4.0]}, {"w": [2.0, 2.0]})
    {'w': [1.0, 3.0]}
    """
    kind: Any = type(tree)
    if not _is_container(kind) or (is_leaf and is_leaf(tree)):
        return f(tree, *others)
    if kind in (tuple, list) and not others:  # a function's arguments, at every call of a transform
        return kind([tree_map(f, item, is_leaf=is_leaf) for item in tree])
    keys, items = _opened(tree)
    if not others:
        return _closed(tree, keys, [tree_map(f, item, is_leaf=is_leaf) for item in items])
    rows = zip(items, *[_matching(tree, keys, other) for other in others], strict=True)
    return _closed(tree, keys, [tree_map(f, *row, is_leaf=is_leaf) for row in rows])


def outline(describe: Callable[[Any], Any], tree: Any, is_leaf: IsLeaf = None) -> Any:
    """The nesting of `tree` and a description of each leaf, as tuples that a dict can look up."""
    kind: Any = type(tree)
    if not _is_container(kind) or (is_leaf and is_leaf(tree)):
        return describe(tree)
    keys, items = _opened(tree)
    return kind, keys, *[outline(describe, item, is_leaf) for item in items]


def leaves(tree: Any, is_leaf: IsLeaf = None) -> list[Any]:
    if not _is_container(type(tree)) or (is_leaf and is_leaf(tree)):  # type: ignore[arg-type]
        return [tree]
    _, items = _opened(tree)
    if not any(map(_is_container, map(type, items))):  # as in a shape, or a long list of numbers
        return list(items)
    return [leaf for item in items for leaf in leaves(item, is_leaf)]


def paths(tree: Any, name: str) -> list[str]:
    """A name for each leaf, such as `params.w[0]`."""
    kind: Any = type(tree)
    if not _is_container(kind):
        return [name]
    keys, items = _opened(tree)
    keys = getattr(tree, "_fields", keys)
    names = [f"{name}.{key}" if isinstance(key, str) else f"{name}[{key}]" for key in keys]
    return [path for branch in map(paths, items, names) for path in branch]


def rebuild(tree: Any, new_leaves: Iterable[Any], is_leaf: IsLeaf = None) -> Any:
    supply = iter(new_leaves)
    return tree_map(lambda _: next(supply), tree, is_leaf=is_leaf)


def is_numbers(x: Any) -> bool:
    """Is it a list or tuple that may stand for an array?"""
    return isinstance(x, list | tuple) and all(isinstance(n, Number) for n in leaves(x))


def is_atom(x: Any) -> bool:
    """An `is_leaf` for arguments that we only pass on: a user's own classes stay whole."""
    return type(x) not in (tuple, list, dict, slice)

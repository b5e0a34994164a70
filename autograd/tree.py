"""Nested lists, tuples and dicts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

_CONTAINERS = (dict, list, tuple)


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """`tree` with `function` applied to each leaf and to the matching parts of `others`."""
    if not isinstance(tree, _CONTAINERS):
        return function(tree, *others)
    if type(tree) is tuple and not others:  # the usual arguments, quickly
        return tuple([tree_map(function, item) for item in tree])
    keys = tree.keys() if isinstance(tree, dict) else range(len(tree))
    for other in others:
        if isinstance(tree, dict):
            matches = isinstance(other, dict) and other.keys() == keys
        else:
            matches = hasattr(other, "__len__") and len(other) == len(tree)
        if not matches:
            raise ValueError(
                f"Expected a {type(tree).__name__} with the entries {list(keys)}, but got "
                f"{other!r}. Nest the directions or seeds like the values that they belong to."
            )
    items = [tree_map(function, tree[key], *[other[key] for other in others]) for key in keys]
    if isinstance(tree, dict):
        return dict(zip(keys, items, strict=True))
    return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    tree_map(found.append, tree)
    return found


def rebuild(tree: Any, new_leaves: Iterable[Any]) -> Any:
    supply = iter(new_leaves)
    return tree_map(lambda _: next(supply), tree)

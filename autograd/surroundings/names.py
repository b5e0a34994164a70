"""The names that a function's code spells.

`co_names` holds globals and attributes alike. But in `for step in ...: train()`, the global `step`
must not be taken for the `optimizer.step` inside `train`. The source tells them apart; without it,
each name counts as both, which is safe.
"""

import ast
import functools
import linecache
import re
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from .owners import Owner, owner_of_code

_BY_LITERAL = {"getattr", "hasattr", "setattr", "delattr"}  # harmless, if the name is written out
_BY_SPECIAL_METHOD = {"Iterable", "Sized", "Collection", "Hashable", "SupportsFloat"}
_BY_STRING = {"vars", "dir", "__dict__", "__getattribute__", "attrgetter", "methodcaller"}


@dataclass(frozen=True)
class Names:
    code: frozenset[CodeType]  # its own, and that of the functions and classes inside it
    variables: frozenset[str]  # the globals and built-ins that it may read
    imports: frozenset[str]  # the modules that it may import, with the dots of a relative one
    attributes: frozenset[str]
    by_string: bool  # may it read attributes that it does not spell?
    asks_type: bool  # may it tell an array from a stand-in, by `type(x)` or a special method?


def global_names(function: FunctionType) -> frozenset[str]:
    """The names that a user's function may read as globals. A library's function has none.

    >>> scope = {}
    >>> exec("def scaled(xs): return [rate * x for x in xs]", scope)
    >>> global_names(scope["scaled"])
    frozenset({'rate'})
    """
    is_users = owner_of_code(function.__globals__) is Owner.USER
    return names_in(function.__code__).variables if is_users else frozenset()


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


@functools.lru_cache(4096)
def names_in(code: CodeType) -> Names:
    codes = list(_nested_code(code))
    names = frozenset(name for each in codes for name in each.co_names)
    strings = {text for each in codes for text in _strings(each.co_consts)}
    nodes = _syntax(codes)
    dotted = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    bare = {name for node in nodes for name in _bare_names(node)}
    if any("__" not in name for name in names - dotted - bare):  # the file is gone, or was edited
        nodes, dotted = [], set()
    harmless = _only_harmless(nodes)
    asks_special = "hasattr" in names and any(text.startswith("__") for text in strings)
    asks_special |= "isinstance" in names and not names.isdisjoint(_BY_SPECIAL_METHOD)
    guesses = (dots + name for name in names for dots in ("", ".", ".."))
    return Names(
        code=frozenset(codes),
        variables=names - (dotted - bare),
        imports=frozenset(_imports(nodes) if nodes else guesses),
        attributes=names | strings,
        by_string=bool(names & _BY_STRING or (names & _BY_LITERAL) - harmless),
        asks_type=asks_special or "type" in names - harmless - (dotted - bare),
    )


def _strings(constants: tuple[Any, ...]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, tuple):
            yield from _strings(constant)
        elif isinstance(constant, str) and constant.isidentifier():
            yield constant
        elif isinstance(constant, str) and "{" in constant:  # as in "{0.rate}".format(settings)
            yield from re.findall(r"\.(\w+)", constant)


def _bare_names(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [node.id]
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.alias):
        return [node.name, *node.name.split(".")]
    return [node.module or ""] if isinstance(node, ast.ImportFrom) else []


def _imports(nodes: list[Any]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield "." * node.level + (node.module or "")


def _only_harmless(nodes: list[Any]) -> set[str]:
    """The names that come only as in `getattr(x, "rate")`, `type(self)`, or inside a `raise`."""
    excused: set[ast.AST] = set()
    for node in nodes:
        match node:
            case ast.Raise():
                excused.update(ast.walk(node))
            case ast.Call(func=ast.Name("type"), args=[ast.Name("self")]):
                excused.add(node.func)
            case ast.Call(func=ast.Name(), args=[_, ast.Constant(str()), *_]):
                excused.add(node.func)
    uses = [node for node in nodes if isinstance(node, ast.Name)]
    return {node.id for node in uses} - {node.id for node in uses if node not in excused}


def _syntax(codes: list[CodeType]) -> list[Any]:
    """The syntax nodes on the lines of some code."""
    lines = [line for code in codes for _, _, line in code.co_lines() if line]
    first, last = min(lines, default=0), max(lines, default=0)

    def is_within(node: Any) -> bool:
        if not hasattr(node, "lineno"):
            return True
        return bool(node.lineno <= last and node.end_lineno >= first)

    found = [_parsed("".join(linecache.getlines(codes[0].co_filename)))]
    for node in found:  # which grows meanwhile
        found += filter(is_within, ast.iter_child_nodes(node))
    return found


@functools.lru_cache(16)
def _parsed(source: str) -> ast.AST:
    try:
        return ast.parse(re.sub(r"\\.", "__", source))  # or it would warn again of "\\alpha"
    # A notebook's cell may have a %magic line, and Python 3.11 cannot parse two things at once.
    except (SyntaxError, ValueError, SystemError):
        return ast.parse("")

"""What a walk finds in functions, classes and modules."""

from __future__ import annotations

import builtins
import contextlib
import functools
import gc
import importlib.util
import sys
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from ..messages.places import package
from .contents import Cache
from .generators import global_generator
from .names import names_in
from .owners import Owner, owner, owner_of_class, owner_of_code
from .places import Field, Global, Keys, read_field

if TYPE_CHECKING:
    from .walk import Walk

_CONSTRUCTORS = {"__init__", "__new__", "__post_init__"}
# These give no result of a model. Those that `dataclass` writes have no source, so `everything`
# would take their fields for globals.
_DESCRIPTIONS = {"__repr__", "__eq__", "__hash__"}
_ANNOTATIONS = {"__annotate__", "__annotate_func__"}  # the lazy ones of Python 3.14


def function(walk: Walk, f: FunctionType) -> None:
    if owner_of_code(f.__globals__) is not Owner.USER:
        _librarys_function(walk, f)
        return
    walk.watch(Keys, f)
    walk.offer(f, vars(f))
    if walk.ran is None or f.__code__ in walk.ran:
        walk.watch(Field, f, "__code__")  # which a notebook's autoreload replaces
        walk.watch(Field, f, "__defaults__")
        _closure(walk, f)
        _globals(walk, f)


def _librarys_function(walk: Walk, f: FunctionType) -> None:
    """`nn.relu` leads nowhere, but the function that `grad(f)` returns leads to `f`."""
    home = f.__globals__["__name__"]
    _leads_to_module(walk, f, home)
    is_exported = getattr(sys.modules.get(f.__module__), "__dict__", {}).get(f.__name__) is f
    if is_exported and owner(f.__module__) is not Owner.USER:
        return
    walk.offer(f, vars(f))
    if package(home) == "autograd" and not walk.everything:  # we never rebind these cells
        for name, each in zip(f.__code__.co_freevars, f.__closure__ or (), strict=True):
            walk.follow(f, read_field(each, "cell_contents"), name)
    elif f.__closure__:
        _closure(walk, f)
        walk.names.update(f.__code__.co_names)  # the step of `nn.fit` calls a user's optimizer


def _closure(walk: Walk, f: FunctionType) -> None:
    for name, each in zip(f.__code__.co_freevars, f.__closure__ or (), strict=True):
        if name != "__class__":  # `super()` reads it, but reaches no more than `self` does
            walk.follow(f, each, name)
    walk.follow(f, f.__defaults__, f"{f.__name__}.__defaults__")
    walk.follow(f, f.__kwdefaults__, f"{f.__name__}.__kwdefaults__")


def cell(walk: Walk, x: Any) -> None:
    walk.watch(Field, x, "cell_contents")
    walk.follow(x, read_field(x, "cell_contents"))


def _globals(walk: Walk, f: FunctionType) -> None:
    names, scope = names_in(f.__code__), f.__globals__
    walk.code |= names.code
    walk.names |= names.attributes
    walk.by_string |= names.by_string
    reads_any = "globals" in names.variables or {"sys", "modules"} <= names.attributes
    every = [name for name in scope if name[:1] != "_"] if reads_any else []
    for name in (*names.variables, *every):
        walk.watch(Global, scope, name)
        walk.follow(f, scope.get(name), name)
        if name not in scope and not callable(vars(builtins).get(name, len)):  # a user's built-in
            walk.note(None, builtins, "builtins")
            walk.attributes(builtins, [name])
    if not names.attributes.isdisjoint(("replace", "__class__")):  # it may make another instance
        walk.names |= _CONSTRUCTORS
    for name in names.imports:
        _imported(walk, f, name)
    if "random" in names.attributes:  # as in `np.random`, which NumPy loads only when asked
        _leads_to_module(walk, f, "numpy.random")


def _imported(walk: Walk, f: FunctionType, name: str) -> None:
    """What an `import` inside the function gives: the module, or for `import a.b` its package."""
    is_relative = name.startswith(".")
    with contextlib.suppress(ImportError):  # it was only a guess that the import is relative
        name = importlib.util.resolve_name(name, f.__globals__.get("__package__"))
    for full in (name,) if is_relative else (name, package(name)):
        if full in sys.modules:
            walk.watch(Global, sys.modules, full)
            walk.follow(f, sys.modules[full], full)


def method(walk: Walk, x: Any) -> None:
    walk.homes.add(getattr(x, "__module__", None))
    walk.follow(x, getattr(x, "__func__", None))
    walk.follow(x, x.__self__, "self")


def cached_property(walk: Walk, x: Any) -> None:
    walk.follow(x, x.func)


def operation(walk: Walk, op: Any) -> None:
    for part in (op.forward, *op.vjps.values()):
        walk.follow(op, part, op.name)


def cache(walk: Walk, f: Any) -> None:
    """It holds the function, and results that the caller may write into."""
    if owner(getattr(f, "__module__", None)) is Owner.USER:
        walk.watch(Cache, f)
        for part in gc.get_referents(f):
            for item in list(part.values()) if type(part) is dict else [part]:
                walk.follow(f, item)


def extension(walk: Walk, x: Any) -> None:
    """An object that NumPy or SciPy has written in C, or anybody's function in Cython."""
    home = getattr(x, "__module__", None) or type(x).__module__
    _leads_to_module(walk, x, home)
    if owner(home) is not Owner.TRUSTED:
        walk.hidden.append(x)


def module(walk: Walk, x: ModuleType) -> None:
    name = vars(x).get("__name__")
    whose = owner(name)
    _leads_to_module(walk, x, name)
    if whose is Owner.USER:
        walk.watch(Keys, x)
    if whose is not Owner.TRUSTED or _may_be_patched(walk, name):
        public = [key for key in vars(x) if key[:2] != "__"]
        walk.offer(x, public, by_string=whose is Owner.USER)


def _may_be_patched(walk: Walk, home: Any) -> bool:
    """Users may replace `nn.relu` between two calls, but hardly during one."""
    return walk.ran is not None and package(home) in ("nn", "numpy")


def librarys_instance(walk: Walk, x: Any) -> None:
    for base in type(x).__mro__:
        _leads_to_module(walk, x, base.__module__)
        if base not in walk.classes and _may_be_patched(walk, base.__module__):
            walk.classes.add(base)
            walk.note(None, base, base.__name__)
            walk.attributes(base, vars(base).keys() & {"forward"})
            walk.offer(base, [key for key in vars(base) if key[0] != "_"], by_string=False)


def _leads_to_module(walk: Walk, x: Any, home: Any) -> None:
    walk.homes.add(home)
    for name in () if walk.everything else _global_generators_of(home):
        walk.follow(x, global_generator(name), name)


@functools.lru_cache(1024)
def _global_generators_of(home: str | None) -> list[str]:
    """Other libraries draw from them too, if they are given none."""
    if home == "random":
        return ["random"]
    if str(home).startswith(("numpy.random", "scipy")):
        return ["np.random"]
    return ["np.random", "random"] if owner(home) is Owner.FOREIGN else []


def named_class(walk: Walk, cls: type) -> None:
    """A class that the code names may be called, where one that only has instances is not."""
    for base in cls.__mro__:
        _leads_to_module(walk, cls, base.__module__)
    _bases(walk, cls, cls)
    for base, _ in _users_bases(cls):
        walk.attributes(base, _CONSTRUCTORS & vars(base).keys())


def instance(walk: Walk, x: Any) -> None:
    if not issubclass(type(x), type):
        walk.watch(Field, x, "__class__")
    _bases(walk, x, type(x))


def _bases(walk: Walk, x: Any, cls: type) -> None:
    for base, inherited_calls in _users_bases(cls):
        if base is not x:
            walk.holders[id(base)].append(id(x))
        members = vars(base)
        walk.attributes(base, inherited_calls & members.keys())
        if base not in walk.classes:
            walk.classes.add(base)
            walk.note(None, base, base.__name__)
            walk.watch(Keys, base)
            special = {name for name in members if name[:2] == "__" == name[-2:]}
            walk.offer(base, members.keys() - special)
            walk.offer(base, members.keys() & _CONSTRUCTORS, by_string=False)
            called = special - _CONSTRUCTORS - _ANNOTATIONS
            called -= _DESCRIPTIONS if walk.everything else set()
            walk.attributes(base, [key for key in called if callable(members[key])])


@functools.lru_cache(1024)
def _users_bases(cls: type) -> list[tuple[type, set[str]]]:
    """Each with the names that a library's bases spell, as `Module.__call__` does `forward`."""
    users = [base for base in cls.__mro__ if owner_of_class(base) is Owner.USER]
    members = [x for base in cls.__mro__ if base not in users for x in vars(base).values()]
    names = {name for x in members if type(x) is FunctionType for name in x.__code__.co_names}
    return [(base, {name for name in names if name[:2] != "__"}) for base in users]

"""What a walk must know of a class, which is worked out once."""

import functools
import struct
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
    TracebackType,
)
from typing import Any

import numpy as np

from ..core import Box, Mode, Node, Op
from ..mode import using
from . import in_code, in_data
from .contents import CONTAINERS
from .generators import is_generator
from .owners import Owner, library, owner_of_class

Look = Callable[[Any, Any], None]  # it tells a walk what is inside an object

# These have no attributes to follow, or see to them on their own.
_SELF_CONTAINED: list[tuple[Any, Look | None]] = [
    (FunctionType, in_code.function),
    (CellType, in_code.cell),
    (type, in_code.named_class),
    (ModuleType, in_code.module),
    (Op, in_code.operation),
    ((MethodType, BuiltinFunctionType), in_code.method),
    (type(functools.cache(abs)), in_code.cache),
    (functools.cached_property, in_code.cached_property),
    (Box, in_data.box),
    (ContextVar, in_data.setting),
    ((memoryview, np.void, *weakref.ProxyTypes), in_data.hidden),
    ((np.generic, np.dtype, np.ufunc), None),
    ((Node, Mode, using, CodeType, FrameType, TracebackType), None),
]
_WITH_ATTRIBUTES: list[tuple[Any, Look | None]] = [
    (CONTAINERS, in_data.container),
    ((tuple, frozenset), in_data.fixed_container),
    (np.ndarray, in_data.array),
    (weakref.ref, in_data.reference),
    (SimpleNamespace, None),
]
_MIXINS = {"builtins", "abc", "typing", "types"}  # their methods read no attribute of an instance
_POINTER = struct.calcsize("P")


@dataclass(frozen=True, slots=True)
class Kind:
    look: Look | None
    has_users_base: bool
    homes: frozenset[str] = frozenset()  # the modules of its classes
    has_dict: bool = False
    slots: tuple[str, ...] = ()
    is_read_whole: bool = False  # by a library's code, which spells no names that we could follow
    # Another library's. Code that reads by string is taken to want only its data, since in a
    # notebook a logger or a stream leads to the kernel, and so to every variable.
    is_machinery: bool = False
    settings: tuple[Any, ...] = ()  # the context variables of its classes, a library's too


@functools.lru_cache(1024)
def kind_of(cls: type) -> Kind:
    bases = cls.__mro__
    has_users_base = any(owner_of_class(base) is Owner.USER for base in bases)
    for classes, look in _SELF_CONTAINED:
        if issubclass(cls, classes):
            return Kind(look, has_users_base)
    look = _look_for(cls)
    if look is in_data.generator and not has_users_base:  # its attributes are part of its state
        return Kind(look, has_users_base)
    members = [item for base in bases if "__slots__" in vars(base) for item in vars(base).items()]
    trusted = {library(base.__module__) for base in bases if owner_of_class(base) is Owner.TRUSTED}
    has_fields = hasattr(cls, "__dataclass_fields__") or hasattr(cls, "__match_args__")
    is_foreign = owner_of_class(cls) is Owner.FOREIGN and cls.__module__ != "argparse"
    return Kind(
        look,
        has_users_base,
        homes=frozenset(base.__module__ for base in bases),
        has_dict=bool(cls.__dictoffset__),
        slots=tuple(name for name, x in members if type(x) is MemberDescriptorType),
        is_read_whole=bool(trusted - _MIXINS) or has_fields,
        is_machinery=is_foreign and not issubclass(cls, Callable),  # type: ignore[arg-type]
        settings=tuple(x for base in bases for x in vars(base).values() if type(x) is ContextVar),
    )


def _look_for(cls: type) -> Look | None:
    for classes, look in _WITH_ATTRIBUTES:
        if issubclass(cls, classes):
            return look
    if any(
        owner_of_class(base) is Owner.FOREIGN and "__array__" in vars(base) for base in cls.__mro__
    ):
        return in_data.hidden  # NumPy may ask a series for its numbers, where no listener hears it
    native = next(filter(_is_native, cls.__mro__))
    if native is object:
        return None
    home = library(native.__module__)
    if home in ("numpy", "random") and is_generator(cls):
        return in_data.generator
    if hasattr(native, "__next__") or hasattr(native, "spawn") or home == "random":
        return in_data.iterator  # a SeedSequence and a SystemRandom cannot be wound back either
    if home in ("numpy", "scipy") or home.startswith("cython"):
        return in_code.extension
    if owner_of_class(native) is Owner.TRUSTED:
        return in_data.native
    is_value = vars(native).get("__hash__") is not None  # as a date is
    return None if is_value else in_data.hidden


def _is_native(cls: type) -> bool:
    """Has it fields in C? A class statement adds only slots, a dict and weak references."""
    own = vars(cls)
    slots = sum(type(x) is MemberDescriptorType for x in own.values()) if "__slots__" in own else 0
    pointers = slots + ("__dict__" in own) + ("__weakref__" in own)
    is_larger = cls.__basicsize__ > (cls.__base__ or object).__basicsize__ + pointers * _POINTER
    return is_larger or isinstance(own.get("__new__"), BuiltinFunctionType)

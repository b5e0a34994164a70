"""Places in the user's code, for error messages."""

import inspect
import itertools
import linecache
import sys
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

_LIBRARIES = ("autograd", "nn", "numpy")
# From Python 3.14 annotations are lazy, and may name what only a type checker knows.
_UNEVALUATED: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    import annotationlib

    _UNEVALUATED["annotation_format"] = annotationlib.Format.STRING


def package(module_name: object) -> str:
    return str(module_name).split(".")[0]


def user_frame() -> FrameType:
    """The innermost running function that is not the library's."""
    frame = sys._getframe(1)
    while frame.f_back and package(frame.f_globals.get("__name__")) in _LIBRARIES:
        frame = frame.f_back
    return frame


def user_place() -> tuple[str, int]:
    frame = user_frame()
    return frame.f_code.co_filename, frame.f_lineno


def warn(message: str) -> None:
    """Warn at the user's line. Python shows that once for each line."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    warnings.warn(message, UserWarning, stacklevel=frames.index(user_frame()) + 1)


def user_line(place: tuple[str, int] | None = None) -> str:
    """That line, or the one at an earlier `place`, as `model.py:12: y = np.log(x)`."""
    file, number = place or user_place()
    return f"{_place(file, number)}: {linecache.getline(file, number).strip()}".rstrip(": ")


def is_users(function: Any) -> bool:
    return package(getattr(function, "__module__", None)) not in _LIBRARIES


def definition(function: Any) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return _place(code.co_filename, code.co_firstlineno) if code else repr(function)


def signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function, **_UNEVALUATED)
    except (ValueError, TypeError):  # a built-in may have none
        return inspect.signature(lambda *args, **kwargs: None)


def parameter_names(function: Any, rest: str = "x") -> Iterator[str]:
    """What it calls each positional argument, and then `rest` for any others."""
    parameters = signature_of(function).parameters.values()
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return itertools.chain(names, itertools.repeat(rest))


def _place(file: str, number: int) -> str:
    is_cell = Path(file).parent.name.startswith("ipykernel")  # its file's name is just a hash
    return f"line {number} of its cell" if is_cell else f"{Path(file).name}:{number}"

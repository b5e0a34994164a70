"""Places in the user's code, for error messages."""

import inspect
import linecache
import sys
import warnings
from pathlib import Path
from typing import Any

_LIBRARIES = ("autograd", "nn", "numpy")


def package(module_name: object) -> str:
    return str(module_name).split(".")[0]


def user_place() -> tuple[str, int, int]:
    """The file and the number of the innermost line that is not the library's, and its depth."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and package(frame.f_globals.get("__name__")) in _LIBRARIES:
        frame, depth = frame.f_back, depth + 1
    return frame.f_code.co_filename, frame.f_lineno, depth


def warn(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=user_place()[2])


def user_line(place: tuple[str, int, int] | None = None) -> str:
    """That line, or the one at an earlier `place`, as `model.py:12: y = np.log(x)`."""
    file, number, _ = place or user_place()
    return f"{_place(file, number)}: {linecache.getline(file, number).strip()}".rstrip(": ")


def is_users(function: Any) -> bool:
    return package(getattr(function, "__module__", None)) not in _LIBRARIES


def definition(function: Any) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return _place(code.co_filename, code.co_firstlineno) if code else repr(function)


def _place(file: str, number: int) -> str:
    is_cell = Path(file).parent.name.startswith("ipykernel")  # its file's name is just a hash
    return f"line {number} of its cell" if is_cell else f"{Path(file).name}:{number}"

"""Places in the user's code, for error messages."""

import inspect
import linecache
import sys
from pathlib import Path
from types import FrameType
from typing import Any

_LIBRARIES = ("autograd", "nn", "numpy")


def package(module_name: object) -> str:
    return str(module_name).split(".")[0]


def user_line() -> str:
    """The innermost running line that is not the library's, as `model.py:12: y = np.log(x)`."""
    frame: FrameType | None = sys._getframe()
    while frame and package(frame.f_globals.get("__name__")) in _LIBRARIES:
        frame = frame.f_back
    if frame is None:
        return "an unknown line"
    file, number = frame.f_code.co_filename, frame.f_lineno
    return f"{_place(file, number)}: {linecache.getline(file, number).strip()}".rstrip(": ")


def is_users(function: Any) -> bool:
    return package(getattr(function, "__module__", None)) not in _LIBRARIES


def definition(function: Any) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return _place(code.co_filename, code.co_firstlineno) if code else repr(function)


def _place(file: str, number: int) -> str:
    is_cell = Path(file).parent.name.startswith("ipykernel")  # its file's name is just a hash
    return f"line {number} of its cell" if is_cell else f"{Path(file).name}:{number}"

"""Which of the user's functions an operation ran in, so that a picture can name them."""

import sys
from types import FrameType

from autograd._shared import package

from ..module import Module


def frames_since(outer: FrameType) -> list[FrameType]:
    """The running functions that users know, from the innermost up to `outer`."""
    frames, frame = [], sys._getframe(1)
    while frame is not outer and frame.f_back:
        if _is_known_to_users(frame):
            frames.append(frame)
        frame = frame.f_back
    return frames


def method_in(frame: FrameType) -> tuple[str, Module | None]:
    """The name of its function, and the module whose method that is."""
    code = frame.f_code
    first = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
    is_method = isinstance(first, Module) and hasattr(type(first), code.co_name)
    return code.co_name, first if is_method else None


def _is_known_to_users(frame: FrameType) -> bool:
    """Does it run a function of their own, or one such as `nn.one_hot`?"""
    library = package(frame.f_globals.get("__name__"))
    if library == "nn":
        return frame.f_code.co_name in sys.modules["nn"].__all__
    return library not in ("autograd", "numpy")

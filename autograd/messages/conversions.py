"""What to say when a tensor has reached SciPy or Matplotlib, which want plain arrays."""

import importlib
import itertools
import sys
from types import FrameType

import numpy as np

from .places import package


def library_advice() -> str | None:
    """An error's text, if the user's innermost running line is a call of one of the two."""
    frame: FrameType | None = sys._getframe()
    entry = None  # the outermost of SciPy's frames is the function that the user called
    while frame:
        library = package(frame.f_globals.get("__name__"))
        if library in ("matplotlib", "mpl_toolkits"):
            return (
                "Matplotlib cannot draw a tensor that requires a gradient. Pass its values, as in "
                "plt.plot(x, y.data), or nn.predict(model, x) in place of model(x)."
            )
        if library == "scipy":
            entry = frame
        elif library not in ("autograd", "numpy", "copy") or (entry and library == "autograd"):
            break  # it is the user's line, or a transform that was handed SciPy's function
        frame = frame.f_back
    return _about_scipy(_public_name(entry)) if entry else None


def _about_scipy(name: str) -> str:
    found: object = importlib.import_module("autograd.scipy")  # it stands above, so only now
    for part in name.split("."):
        found = getattr(found, part, None)
    if package(getattr(found, "__module__", None)) == "autograd":
        remedy = f"Use autograd.scipy.{name}: `from autograd.scipy import {package(name)}`."
    elif package(name) == "linalg" and hasattr(np.linalg, name.removeprefix("linalg.")):
        remedy = f"Use np.{name}, whose arguments may differ."
    else:
        remedy = (
            "Write it with np.* functions, give it a rule with ag.primitive, or call it on .data "
            "if no gradient should pass through it."
        )
    return f"scipy.{name} cannot take a tensor. {remedy}"


def _public_name(frame: FrameType) -> str:
    """As in `linalg.expm` or `stats.norm.pdf`."""
    module, name = frame.f_globals["__name__"], frame.f_code.co_qualname
    for variable in frame.f_code.co_freevars:  # a decorator's wrapper closes over the function
        wrapped = frame.f_locals.get(variable)
        if "<locals>" in name and package(getattr(wrapped, "__module__", None)) == "scipy":
            module, name = wrapped.__module__, getattr(wrapped, "__qualname__", name)
    if name.endswith("__ua_function__"):  # scipy.fft hands its calls to a backend
        name = frame.f_locals["method"].__name__
    if "self" in frame.f_locals:  # `norm` is a `norm_gen`, and a frozen one holds it as `dist`
        instance = frame.f_locals["self"]
        kind = type(getattr(instance, "dist", instance)).__name__
        name = f"{kind.removesuffix('_gen').removesuffix('_frozen')}.{frame.f_code.co_name}"
    public = itertools.takewhile(lambda part: part[0] != "_", module.split(".")[1:])
    return ".".join([*public, name]).removesuffix(".__init__").removesuffix(".__call__")

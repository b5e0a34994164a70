"""What to say when a tensor would become plain data, in the user's code or in a library's."""

import dis
import importlib
import itertools
import sys
from types import FrameType

import numpy as np

from .exits import refusal
from .places import package, user_frame

PLAIN_TARGET = (
    "A plain ndarray cannot hold a tensor's gradient. After `import autograd.numpy as np`, make "
    "the array inside the function: np.zeros(...), or np.array(a, float) in place of a.copy() or "
    "of an array `a` from outside. With .backward(), start from ag.Tensor(a)."
)
AS_A_NUMBER = (
    "Turning this tensor into a Python number would drop its gradient. Leave out float(), and for "
    "the functions of `math` write np.exp(t) for math.exp(t). Only for printing, take t.item()."
)
AS_AN_ARRAY = (
    "Using this tensor as a plain array would drop its gradient. Use np.* functions on it: "
    "np.stack([t, u]) joins tensors. For np.array([t, u]) or np.asarray(t), `import autograd.numpy "
    "as np`. Only where no gradient should pass, take its .data, .item() or .detach()."
)
DOT = "An ndarray's .dot() cannot take a tensor. Write `a @ t` or np.dot(a, t) for a.dot(t)."
SPARSE = (
    "A sparse matrix meets a tensor only in operators, such as `A @ t`, and only if it was made "
    "after `from autograd.scipy import sparse`. Convert any other with A = sparse.csr_array(A). "
    "To differentiate in a matrix, or to map it, pass its values and build it inside the function."
)
_DRAWN = (
    "Matplotlib cannot draw a tensor that requires a gradient. Pass its values, as in "
    "plt.plot(x, y.data), or nn.predict(model, x) in place of model(x)."
)
_LABELLED = (
    "An array with labels or units cannot take a tensor that needs a gradient. Use its plain "
    "numbers, as in df.to_numpy() @ w, or quantity.to_value(unit). To put a tensor's values into "
    "one, with no gradient, pass t.data."
)
_BY_LIBRARY = dict.fromkeys(["matplotlib", "mpl_toolkits"], _DRAWN)
_BY_LIBRARY |= dict.fromkeys(["pandas", "xarray", "astropy", "pint"], _LABELLED)


def advice_on_conversion(otherwise: str) -> str:
    """Why a tracked tensor cannot become plain data, for the line that asks it to."""
    if advice := library_advice():
        return advice
    return {"[]=": PLAIN_TARGET, "dot": DOT}.get(_running(user_frame()), otherwise)


def _running(frame: FrameType) -> str:
    """The method that the frame is calling, or `[]=`. NumPy does not tell us why it converts."""
    *earlier, now = [x for x in dis.get_instructions(frame.f_code) if x.offset <= frame.f_lasti]
    if now.opname in ("STORE_SUBSCR", "STORE_SLICE"):
        return "[]="
    # The expression for the method begins where the whole call does.
    lookups = [x for x in earlier if x.opname in ("LOAD_METHOD", "LOAD_ATTR")]
    names = [x.argval for x in lookups if _start(x) == _start(now)]
    return str(names[-1]) if names else ""


def _start(instruction: dis.Instruction) -> object:
    where = instruction.positions
    return where and (where.lineno, where.col_offset)


def library_advice() -> str | None:
    """An error's text, if the user's innermost running line calls a library that we know."""
    frame: FrameType | None = sys._getframe()
    entry = None  # the outermost of SciPy's frames is the function that the user called
    while frame:
        library = package(_module(frame))
        if library in _BY_LIBRARY:
            return _BY_LIBRARY[library]
        if library == "scipy":
            entry = frame
        elif library not in ("autograd", "numpy", "copy") or (entry and library == "autograd"):
            break  # it is the user's line, or a transform that was handed SciPy's function
        frame = frame.f_back
    if not entry:
        return None
    name = _public_name(entry)
    if frame and _module(frame).startswith("autograd.scipy."):  # the import is ours already
        return f"scipy.{name} takes no tensor in that argument. See docs/scipy.md for what does."
    return SPARSE if hasattr(entry.f_locals.get("self"), "tocoo") else _about_scipy(name)


def refuse_if_scipy_asks() -> None:
    """For the caller, which compares tensors. That is how a solver knows when to stop.

    Some, such as `newton`, would run on the tensors that their callback gives them. But the
    derivative of their steps is not the derivative of the solution.
    """
    frame = sys._getframe(2)
    while frame.f_back and _module(frame).startswith(("autograd.ndarray.", "numpy.")):
        frame = frame.f_back
    if _module(frame).startswith("scipy."):
        raise refusal(TypeError(library_advice()))


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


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

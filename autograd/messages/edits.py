"""The edits that no library can spare a program, each with the one change that mends it."""

import dis
from types import FrameType

from .conversions import library_advice
from .places import user_frame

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
    "Using this tensor as a plain array would drop its gradient. Use np.* functions on it, and for "
    "np.array([t, u]) or np.asarray(t), `import autograd.numpy as np`. Only where no gradient "
    "should pass, take its .data, .item() or .detach()."
)
DOT = "An ndarray's .dot() cannot take a tensor. Write `a @ t` or np.dot(a, t) for a.dot(t)."
SPARSE = (
    "A sparse matrix cannot work with a tensor. Use A.toarray() in place of A. To keep it sparse, "
    "write times(x) for A @ x, with "
    "times = ag.primitive(lambda x: A @ x, lambda g, out, x: A.T @ g)."
)


def advice_on_conversion(otherwise: str) -> str:
    """Why a tracked tensor cannot become plain data, for the line that asks it to."""
    frame = user_frame()
    if str(frame.f_globals.get("__name__")).startswith("scipy.sparse"):
        return SPARSE
    if advice := library_advice():
        return advice
    return {"[]=": PLAIN_TARGET, "dot": DOT}.get(_running(frame), otherwise)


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

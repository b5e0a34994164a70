"""What a stand-in refuses: every way in which its numbers could leave the trace."""

import operator
from typing import Any, NoReturn

import numpy as np

from ..core import Function
from ..messages.conversions import library_advice
from ..messages.places import user_line
from ..mode import MODE
from .program import TraceError

_STAY_INSIDE = (
    "Use np.* functions and np.where on it, return it and look at it outside, or move this code "
    "into an ag.primitive. To put it into an array, make that after `import autograd.numpy as np`."
)


def refuse(problem: str, remedy: str, is_final: bool = True) -> NoReturn:
    """A refusal is not final if NumPy only tries that way first, and then takes another."""
    error = TraceError(f"compile cannot replay {problem}, at {user_line()}\n{remedy}")
    tracer: Any = MODE.get().tracer
    if tracer and is_final:
        tracer.refusals.append(error)  # in case the function catches it, and goes another way
    raise error


def refuse_write(how: str = "into an argument or a plain ndarray") -> NoReturn:
    where = "into a .copy(), or into np.zeros(...) after `import autograd.numpy as np`"
    refuse(f"a write {how}", f"Write with `a[i] = b` {where}. Keep state in a Tensor.")


def _way_out(what: str, convert: Function, is_final: bool = True) -> Function:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if MODE.get().tracer and self.variable:
            problem = f"{what} of a traced value, which changes from call to call"
            refuse(problem, library_advice() or _STAY_INSIDE, is_final)
        return convert(self._plain(), *args, **kwargs)

    return method


class WaysOut:
    """These work on a constant, and after the trace."""

    _truth = _way_out("a branch on the truth", bool)
    _as_array = _way_out("a plain array made", np.array)
    item = _way_out(".item()", lambda x, *index: x.item(*index))
    tolist = _way_out(".tolist()", lambda x: x.tolist())
    __float__ = _way_out("float()", float)
    __complex__ = _way_out("complex()", complex)
    __int__ = _way_out("int()", int)
    __round__ = _way_out("round()", round)
    __hash__ = _way_out("a dict key or a hash", hash)
    __index__ = _way_out("a size or a slice made", operator.index, is_final=False)
    __format__ = _way_out("a print", format)
    __reduce_ex__ = _way_out("a pickle", lambda x, protocol: x.__reduce_ex__(protocol))

    def __repr__(self) -> str:
        return repr(self._shown())

    def __str__(self) -> str:
        return str(self._shown())

    def _shown(self: Any) -> Any:
        """A debugger may ask too, so this does not raise: the function runs again, eagerly."""
        if self.tracer.is_open and self.variable:
            self.tracer.give_up("it makes text of a traced value")
        return self._plain()

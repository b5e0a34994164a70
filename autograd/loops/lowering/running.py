"""The text of a loop as a function of arrays, which Python or Numba runs."""

import functools
import math
import sys
from types import SimpleNamespace
from typing import Any

from ...compiler.native import import_numba, machine_code
from ...core import Function
from . import kernels
from .loop import Cycle, LoopWriter
from .writer import are_small_integers, held_as

# What the text means by `np` when Python runs it. Its buffers are lists.
_AS_PYTHON = SimpleNamespace(
    float64=float, int64=int, bool=bool, empty=lambda size, kind: [kind()] * size
)


class Lowered:
    """It raises wherever NumPy would give another result, or an error of its own."""

    def __init__(self, cycle: Cycle, native: bool) -> None:
        writer = LoopWriter(cycle, native)
        text = writer.function("loop")
        self.source, self.native = kernels.definitions(text) + text, native
        self.constants = list(writer.constants.values())
        if native:
            self.function = _compiled(self.source, writer.dtypes)
        else:
            self.function = _python_code(self.source)
            self.constants = [x if callable(x) else x.tolist() for x in self.constants]

    def __call__(self, length: int, carry: list[Any], inputs: list[Any], ys: list[Any]) -> None:
        """It overwrites the arrays `carry` and `ys`."""
        if not all(are_small_integers(x) for x in carry + inputs if x.dtype.kind in "iu"):
            raise OverflowError
        held_carry, held_ys = list(map(_flat, carry)), list(map(_flat, ys))
        arrays = [*held_carry, *map(_flat, inputs), *held_ys]
        self.function(
            length, *(arrays if self.native else [x.data for x in arrays]), *self.constants
        )
        for array, held in zip(carry + ys, held_carry + held_ys, strict=True):
            if held.dtype != array.dtype:
                array[...] = held.reshape(array.shape)


def _compiled(source: str, dtypes: list[Any]) -> Any:
    numba, profiler = import_numba(), sys.getprofile()
    try:
        if callable(profiler):  # `compile` is listening, which would make Numba twice as slow
            sys.setprofile(None)
        function = machine_code(source, lasting=True)
        if not numba.config.DISABLE_JIT:
            function.compile((numba.intp, *[numba.from_dtype(dtype)[::1] for dtype in dtypes]))
    except Exception as error:  # an old Numba lacks a function, say, or its cache is damaged
        raise NotImplementedError(f"Numba failed: {error!r}") from error
    finally:
        if callable(profiler):
            sys.setprofile(profiler)
    return function


def _flat(x: Any) -> Any:
    """To Numba a read-only array is of another type, which it would compile the loop again for."""
    flat = x.ravel()
    return flat.astype(held_as(x.dtype), copy=not flat.flags.behaved)


@functools.lru_cache(64)
def _python_code(source: str) -> Function:
    namespace: dict[str, Any] = {"np": _AS_PYTHON, "math": math}
    exec(compile(source, "<scan>", "exec"), namespace)
    return namespace["loop"]  # type: ignore[no-any-return]

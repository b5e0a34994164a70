"""The text of a loop as a function of arrays, which Python or Numba runs."""

import contextlib
import functools
import hashlib
import math
import os
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...compiler.native import JIT_OPTIONS, import_numba, machine_code
from ...core import Function
from . import kernels
from .loop import Cycle, LoopWriter
from .writer import are_small_integers, held_as

MOST_SAVED = 200  # loops on disk, of about 100 kB each
# What the text means by `np` when Python runs it. Its buffers are lists.
_AS_PYTHON = SimpleNamespace(
    float64=float, int64=int, bool=bool, empty=lambda size, kind: [kind()] * size
)


class Lowered:
    """It raises wherever NumPy would give another result, or an error of its own."""

    def __init__(self, cycle: Cycle, native: bool) -> None:
        writer = LoopWriter(cycle, native)
        text = writer.function("loop")
        source, self.native = kernels.definitions(text) + text, native
        self.constants = list(writer.constants.values())
        if native:
            self.function = _compiled(source, writer.dtypes)
        else:
            self.function = _python_code(source)
            self.constants = [x if callable(x) else x.tolist() for x in self.constants]

    def __call__(self, length: int, carry: list[Any], inputs: list[Any], ys: list[Any]) -> None:
        """It overwrites the arrays `carry` and `ys`."""
        if not all(are_small_integers(x) for x in carry + inputs if x.dtype.kind in "iu"):
            raise OverflowError
        held_carry, held_ys = list(map(_flat, carry)), list(map(_flat, ys))
        arrays = [*held_carry, *map(_flat, inputs), *held_ys]
        buffers = arrays if self.native else [x.data for x in arrays]
        self.function(length, *buffers, *self.constants)
        for array, held in zip(carry + ys, held_carry + held_ys, strict=True):
            if held.dtype != array.dtype:
                array[...] = held.reshape(array.shape)


def _compiled(source: str, dtypes: list[Any]) -> Any:
    numba = import_numba()
    types = numba.intp, *[numba.from_dtype(dtype)[::1] for dtype in dtypes]
    # A loop is saved under the name of all that goes into it, so it is never stale.
    making = repr((source, dtypes, JIT_OPTIONS, numba.__version__, np.__version__, sys.version))
    name = f"loop_{hashlib.sha256(making.encode()).hexdigest()[:32]}"
    for place in (_saved(source, name), contextlib.nullcontext()):  # a cache may be damaged
        try:
            # In a thread of its own, Numba is spared `compile`'s profiler and its deep stack.
            with place as file, ThreadPoolExecutor(1) as thread:
                function = machine_code(source, file)
                if not numba.config.DISABLE_JIT:
                    thread.submit(function.compile, types).result()
            return function
        except Exception as error:  # an old Numba lacks a function, say
            failure = f"Numba failed: {error!r}"
    raise NotImplementedError(failure)


@contextlib.contextmanager
def _saved(source: str, name: str) -> Iterator[str]:
    """A file with this text, in a folder of its own. The loops that were used last stay."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "plaingrad")
    cache.mkdir(0o700, parents=True, exist_ok=True)
    (folder := cache / name).mkdir(exist_ok=True)
    os.utime(folder)
    for old in sorted(cache.glob("loop_*"), key=os.path.getmtime)[:-MOST_SAVED]:
        shutil.rmtree(old, ignore_errors=True)
    try:
        if not (file := folder / "loop.py").exists():
            file.write_text(source)
        yield str(file)
    except Exception:
        shutil.rmtree(folder, ignore_errors=True)  # so that the next process starts afresh
        raise


def _flat(x: Any) -> Any:
    """To Numba a read-only array is of another type, which it would compile the loop again for."""
    flat = x.ravel()
    return flat.astype(held_as(x.dtype), copy=not flat.flags.behaved)


@functools.lru_cache(64)
def _python_code(source: str) -> Function:
    namespace: dict[str, Any] = {"np": _AS_PYTHON, "math": math}
    exec(compile(source, "<scan>", "exec"), namespace)
    return namespace["loop"]  # type: ignore[no-any-return]

"""Outside the transforms, `a += b` gives the name a new tensor and leaves the old one as it was.

NumPy would have changed the old one. So we note the entries that the update skipped, and warn if
the program goes on to use them.
"""

from typing import Any, NamedTuple

import numpy as np

from ..messages.places import user_line, user_place, warn
from .lineage import lineage_of, plain_index, taken

NEW_TENSOR = """On tensors, += and its like change no other tensor or view, at {}
Write `a[...] += b` to change a in place, or `a = a + b` to leave it."""


class Skipped(NamedTuple):
    entries: Any  # not 0 where NumPy's `+=` would have changed the root
    place: Any  # the line that did it
    reason: str


def rebound(old: Any, result: Any) -> Any:
    """`result` as the array that takes over the name of `old`."""
    if result.dtype != old.dtype and np.can_cast(result.dtype, old.dtype, "same_kind"):
        result = result.astype(old.dtype)  # as NumPy, which writes in place, must
    if result._is_scalar():
        result = np.copy(result)  # a 0-d array stays one, so it can still have views
    note_skipped(old)
    result._is_rebound, trial = True, lineage_of(old).trial
    is_alike = (result.shape, result.dtype) == (old.shape, old.dtype)
    if is_alike and isinstance(trial, np.ndarray) and trial.flags.writeable:
        result._trial = trial
    return result


def note_skipped(x: Any, reason: str = NEW_TENSOR) -> None:
    root, steps, *_ = lineage_of(x)
    if root._skipped:
        entries = root._skipped.entries
    else:
        dtype = root.dtype if root.dtype.kind == "c" else bool  # complex parts are views too
        entries = np.zeros(root.shape, dtype, root._layouts()[0])
    changed = taken(entries, steps)
    if changed.flags.writeable:
        changed[...] = 1 + 1j if changed.dtype.kind == "c" else 1
        root._skipped = Skipped(entries, user_place(), reason)
        shared = root._share()
        shared.has_skipped = shared.has_changed = True


def warn_if_skipped(x: Any, index: Any, quietly: bool = False) -> None:
    """Warn once if an update skipped `x[index]`. `x[i] += v` writes it back, `quietly`."""
    if not (x._shared and x._shared.has_skipped):
        return
    root, steps, *_ = lineage_of(x)
    if root._skipped is None:
        return
    entries, place, reason = root._skipped
    entries, index = taken(entries, steps), plain_index(index)
    if quietly:
        entries[index] = 0
    elif entries[index].any():
        root._skipped = None
        warn_of_change(place, reason)


def warn_of_change(place: Any, reason: str = NEW_TENSOR) -> None:
    missed = f"NumPy would see a change here that this tensor missed, at {user_line()}"
    warn(f"{missed}\n{reason.format(user_line(place))}")

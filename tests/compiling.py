"""Telling from outside how a compiled function ran. A counter inside it would keep it eager."""

import collections
import contextlib
import sys

from autograd.mode import MODE


@contextlib.contextmanager
def counting_runs(f):
    """How often the Python code of `f` is "traced", and how often it runs "eagerly"."""
    runs, other = collections.Counter(), sys.gettrace()

    def note(frame, *_):
        if frame.f_code is f.__code__:
            runs["traced" if MODE.get().tracer else "eagerly"] += 1

    sys.settrace(note)
    try:
        yield runs
    finally:
        sys.settrace(other)


def is_replayed(compiled):
    return not compiled.source.startswith("# This call ran eagerly")

"""What tests in several folders need."""

import gc
import sys
import tracemalloc

import autograd as ag


def leaf(data, **options):
    return ag.Tensor(data, requires_grad=True, **options)


def peak_bytes(run):
    """The most memory that `run()` holds at once, beyond what was there before."""
    gc.collect()
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def calls_in(run):
    """How many calls and returns `run()` takes. Unlike its time, that is the same in every run."""
    events = []
    sys.setprofile(lambda *_: events.append(None))
    try:
        run()
    finally:
        sys.setprofile(None)
    return len(events)

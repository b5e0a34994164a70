"""A progress bar that leaves the process as it was."""

import contextlib
import importlib.util
import os
import sys
import threading
from typing import Any


def progress_bar(steps: int, wanted: bool) -> Any:
    """A context that gives the bar, or None where nobody would see it."""
    stream = sys.stderr  # None in a program without a console
    in_notebook = type(stream).__module__.startswith("ipykernel")
    is_watched = in_notebook or (hasattr(stream, "isatty") and stream.isatty())
    if not (wanted and is_watched) or os.environ.get("TQDM_DISABLE"):
        return contextlib.nullcontext()
    has_widgets = in_notebook and importlib.util.find_spec("ipywidgets")
    base = importlib.import_module("tqdm.notebook" if has_widgets else "tqdm").tqdm
    # tqdm would start a thread, and make a lock that fixes multiprocessing's start method.
    bar: Any = type("Bar", (base,), {"monitor_interval": 0})
    bar.set_lock(threading.RLock())
    return bar(total=steps, unit="batch", miniters=1)

"""The progress bar."""

import math
import sys
import warnings
from typing import Any

from ..checks.arguments import positive


def progress_bar(epochs: int, samples: int, batch_size: int | None, shown: bool) -> Any:
    steps = 1 if batch_size is None else math.ceil(samples / positive("batch_size", batch_size))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress")  # without ipywidgets, a bar of text will do
        from tqdm.auto import tqdm
    stream = sys.stderr  # None in a program without a console
    in_notebook = type(stream).__module__.startswith("ipykernel")
    is_watched = in_notebook or (hasattr(stream, "isatty") and stream.isatty())
    return tqdm(total=epochs * steps, disable=not (shown and is_watched), unit="batch")

"""The parts of SciPy that dispatch cannot reach. Every name that is not here is SciPy's own."""

import importlib
from typing import Any

import scipy

__all__ = ["linalg", "special", "stats"]


def __getattr__(name: str) -> Any:
    if name in __all__:  # on first use, as in SciPy: stats alone takes most of a second to load
        return importlib.import_module(f"{__name__}.{name}")
    return getattr(scipy, name)

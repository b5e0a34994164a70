"""The parts of SciPy that dispatch cannot reach. Every name that is not here is SciPy's own."""

import sys
from importlib import abc, import_module, machinery, util
from types import ModuleType
from typing import Any

import scipy

__all__ = scipy.__all__
__dir__ = scipy.__dir__
_OURS = {"fft", "linalg", "spatial", "spatial.distance", "special", "stats"}
_OURS |= {"integrate", "optimize", "sparse", "sparse.linalg"}


def __getattr__(name: str) -> Any:
    if name in _OURS:  # on first use, as in SciPy: stats alone takes most of a second to load
        return import_module(f"{__name__}.{name}")
    return getattr(scipy, name)


class _OtherModules(abc.Loader):
    """Makes `import autograd.scipy.sparse.linalg`, say, give SciPy's own module."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> machinery.ModuleSpec | None:
        inner = name.removeprefix(f"{__name__}.")
        if inner == name or inner in _OURS or not util.find_spec(f"scipy.{inner}"):
            return None
        return machinery.ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        theirs = module.__name__.removeprefix("autograd.")
        sys.modules[module.__name__] = import_module(theirs)


# It goes first, or Python would find SciPy's files itself, and run them again under our name.
sys.meta_path.insert(0, _OtherModules())

"""Random generators, NumPy's and Python's, under one interface."""

import random
from typing import Any

import numpy as np


def is_generator(kind: type) -> bool:
    """A `SystemRandom` is none, for it has no state."""
    numpys = np.random.Generator, np.random.RandomState, np.random.BitGenerator  # loaded only now
    is_seeded = issubclass(kind, (random.Random, *numpys))
    return is_seeded and not issubclass(kind, random.SystemRandom)


def global_generator(module: str) -> Any:
    """The one behind the functions of "random", or of "np.random"."""
    function: Any = random.gauss if module == "random" else np.random.normal
    return function.__self__


def state_of(generator: Any) -> Any:
    """All that decides a generator's next numbers."""
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return getattr(generator, "bit_generator", generator).state


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        getattr(generator, "bit_generator", generator).state = state


def children_of(generator: Any) -> int:
    """How many others it has spawned, which its state does not show."""
    bits = getattr(generator, "bit_generator", generator)
    return getattr(getattr(bits, "seed_seq", None), "n_children_spawned", 0)

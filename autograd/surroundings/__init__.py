"""A function's surroundings: all that it can reach beside its arguments.

A `walk` looks `in_code` and `in_data`, by the `kinds` of the objects. It is led by the `names` that
the code spells, and stops where the code's `owners` are libraries. Each thing that could change is
one of the `places`, and a `snapshot` notes what they all hold. What lies outside Python's objects,
such as the clock or a file, only a `listener` on the call can tell.
"""

from .listener import Listener
from .names import global_names
from .places import Change
from .snapshot import Surroundings
from .walk import Walk

__all__ = ["Change", "Listener", "Surroundings", "Walk", "global_names"]

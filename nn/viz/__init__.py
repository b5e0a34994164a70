"""The network as a directed graph. `describe` finds its neurons, `labels` says what is written
on them, and `canvas` places it all."""

from .entry import draw

__all__ = ["draw"]

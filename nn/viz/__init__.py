"""The network as a DAG. `describe` chooses the neurons and weights, and `style` writes DOT."""

from .style import draw

__all__ = ["draw"]

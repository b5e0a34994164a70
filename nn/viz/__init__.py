"""Pictures of a model. `draw` is the way in, and `predictions` plots what the model has learned.

Neurons: `describe` finds them, `labels` says what is written on them, and `canvas` places it all.
An architecture: `tracing` watches a pass and notes its `parts`, `architecture` chooses the boxes
with the help of `folding` and `crowding`, `layout` breaks them into rows, and `blocks` writes the
DOT with the `captions`.
"""

from .draw import draw
from .predictions import plot_predictions

__all__ = ["draw", "plot_predictions"]

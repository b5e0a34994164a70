"""A picture, and its way to a file or a notebook."""

import os
from pathlib import Path
from typing import Any

from . import typeset


class Drawing:
    """A `graphviz.Digraph` that renders without a system Graphviz."""

    # For those who add labels of their own.
    font, palette = typeset.FONT, typeset.COLOURS
    escape, number = staticmethod(typeset.escape), staticmethod(typeset.number)

    def __init__(self, digraph: Any) -> None:
        self.digraph = digraph

    @property
    def source(self) -> str:
        """The DOT text."""
        return str(self.digraph.source)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write SVG, PNG, PDF or DOT, as the suffix says."""
        target = Path(path).expanduser()
        kind = target.suffix[1:].lower()
        if kind not in ("svg", "png", "pdf", "dot"):
            raise ValueError(
                f"Cannot tell the format of {path}. End it in .svg, .png, .pdf or .dot."
            )
        target.write_bytes(self.source.encode() if kind == "dot" else self._rendered(kind))

    def _rendered(self, kind: str) -> bytes:
        import graphviz

        digraph = self.digraph.copy()
        if kind == "png":
            digraph.graph_attr.setdefault("dpi", "130")
        layout = digraph.graph_attr.get("layout", digraph.engine)
        try:
            return bytes(digraph.pipe(format=kind, quiet=True))
        except graphviz.ExecutableNotFound:
            problem = "there is no dot on PATH"
        except graphviz.CalledProcessError as error:  # it may lack this layout, or this format
            problem = f"the dot on PATH failed ({error.stderr.decode(errors='replace').strip()})"
        try:
            import pygraphviz  # its wheel holds Graphviz itself
        except ImportError:
            raise RuntimeError(
                f"Cannot render the picture: {problem}, and pygraphviz is not installed. Install "
                f"Graphviz with its {layout} layout (https://graphviz.org/download/), or run "
                "`pip install pygraphviz`. Saving as .dot needs neither."
            ) from None
        return bytes(pygraphviz.AGraph(string=digraph.source).draw(format=kind, prog=layout))

    def _repr_svg_(self) -> str:
        return self._rendered("svg").decode()

    def __repr__(self) -> str:
        return "<Drawing: show it in a notebook, or .save() it>"

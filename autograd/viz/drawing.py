"""A picture, and its way to a file or a notebook."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any


class Drawing:
    """A `graphviz.Digraph` that renders without a system Graphviz."""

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
        import shutil

        digraph = self.digraph.copy()
        if kind == "png":
            digraph.graph_attr.setdefault("dpi", "130")
        if shutil.which("dot"):
            return bytes(digraph.pipe(format=kind, quiet=True))
        import pygraphviz  # its wheel holds Graphviz itself

        engine = digraph.graph_attr.get("layout", digraph.engine)
        return bytes(pygraphviz.AGraph(string=digraph.source).draw(format=kind, prog=engine))

    def _repr_svg_(self) -> str:
        return self._rendered("svg").decode()

    def __repr__(self) -> str:
        return "<Drawing: show it in a notebook, or .save() it>"

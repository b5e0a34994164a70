"""A picture, its way to a file or a notebook, and the conventions that all pictures share."""

from __future__ import annotations

import html
import os
from pathlib import Path
from typing import Any, ClassVar

import numpy as np


class Drawing:
    """A `graphviz.Digraph` that renders without a system Graphviz.

    `palette`, `font`, `escape` and `number` are for those who write labels, here or in `nn`.
    """

    font: ClassVar[str] = "Helvetica,Arial,sans-serif"
    # After Okabe and Ito, so that colour-blind readers can tell them apart.
    palette: ClassVar[dict[str, str]] = {
        "input": "#d9eefb",
        "parameter": "#fde9bf",
        "operation": "#f4f4f4",
        "output": "#c9ecdf",
        "prediction": "#007a59",
        "positive": "#0072b2",
        "negative": "#e69f00",
        "gradient": "#7b2d8e",
        "alarm": "#d40000",
        "off": "#333333",
        "line": "#555555",
    }

    def __init__(self, digraph: Any) -> None:
        self.digraph = digraph

    @staticmethod
    def escape(text: str) -> str:
        """Any text, so that an HTML-like label of Graphviz shows it as typed."""
        visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text) or " "
        return html.escape(visible).replace("\\", "\\\\").replace("]", "&#93;")

    @staticmethod
    def number(x: Any, digits: int = 4) -> str:
        """`x` to so many digits. An exact number, or a whole part, keeps up to four.

        >>> [ag.Drawing.number(x, 2) for x in (1 / 3, 10.5, 123.456, 2e-7, 1 - 2j)]
        ['0.33', '10.5', '123', '2e-7', '1-2j']
        """
        if np.iscomplexobj(x):
            real, imaginary = Drawing.number(x.real, digits), Drawing.number(x.imag, digits)
            return f"{real}+{imaginary}j".replace("+-", "-")
        if not isinstance(x, float | np.floating):
            return str(x)
        x = float(x) + 0  # adding 0 turns -0 into 0
        if f"{x:.4g}" == f"{x:.7g}":
            digits = max(digits, 4)
        text = f"{x:.0f}" if 10 ** (digits - 1) <= abs(x) < 1e4 else f"{x:.{digits}g}"
        return text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")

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

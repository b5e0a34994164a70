"""A picture, or a series with a slider, and its way to a file or a notebook."""

import os
from pathlib import Path
from typing import Any

from . import typeset


class Drawing:
    """A `graphviz.Digraph` that renders without a system Graphviz.

    >>> drawing = ag.draw(np.sin, 1.0)
    >>> drawing.digraph.attr(rankdir="TB")  # from top to bottom
    >>> "rankdir=TB" in drawing.source
    True
    """

    # For those who add labels of their own.
    font, palette = typeset.FONT, typeset.COLOURS
    escape, number = staticmethod(typeset.escape), staticmethod(typeset.number)

    def __init__(self, digraph: Any) -> None:
        self.digraph = digraph

    @property
    def source(self) -> str:
        """The DOT text.

        >>> ag.draw(np.sin, 1.0).source.splitlines()[0]
        'digraph {'
        """
        return str(self.digraph.source)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write SVG, PNG, PDF or DOT, as the suffix says.

        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     ag.draw(np.sin, 1.0).save(f"{folder}/sine.dot")
        ...     [file.name for file in pathlib.Path(folder).iterdir()]
        ['sine.dot']
        """
        target = Path(path).expanduser()
        kind = target.suffix[1:].lower()
        if kind not in ("svg", "png", "pdf", "dot"):
            raise ValueError(f"{path} names no format. End it in .svg, .png, .pdf or .dot.")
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


class Player(list[Drawing]):
    """A list with a drawing for each step. A notebook shows it with a slider.

    >>> len(ag.draw(lambda x: 2 * np.sin(x), 1.0, steps=True))  # the seed, and two rules
    3
    """

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that holds every step."""
        target = Path(path).expanduser()
        if target.suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"End {path} in .html, or save one picture with steps[i].save(...).")
        target.write_bytes((_PAGE + self._repr_html_()).encode())

    def _repr_html_(self) -> str:
        svgs = [drawing._repr_svg_() for drawing in self]
        svgs = [svg[svg.index("<svg") :] for svg in svgs]  # what comes before is for a file
        frames = "</section>\n<section hidden>".join(svgs)
        return _PLAYER.format(last=len(self) - 1, frames=frames, **typeset.COLOURS)


# The handlers are attributes, and know no ids, so any number of players can share a notebook.
_PLAYER = """<div tabindex="0" class="ag-player" data-lm-suppress-shortcuts onkeydown="
  const move = {{ArrowLeft: -1, ArrowRight: 1, PageUp: -1, PageDown: 1}}[event.key];
  if (move) {{
    const slider = this.querySelector('input');
    slider.valueAsNumber += move;
    slider.oninput();
    event.preventDefault();
    event.stopPropagation();
  }}">
<style>
.ag-player {{ background: white; color: black; font-family: sans-serif; text-align: center; }}
.ag-player:focus {{ outline: none; }}
.ag-player svg {{ max-width: 100%; height: auto; }}
.ag-player input {{ width: 50%; margin: 1em; vertical-align: middle; accent-color: {gradient}; }}
</style>
<input type="range" min="0" max="{last}" value="0" aria-label="Step" autocomplete="off" oninput="
  const frames = this.parentNode.querySelectorAll('section');
  frames.forEach((frame, i) => frame.hidden = i != this.value)"> or the keys ← →
<section>{frames}</section>
</div>"""

_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<title>Backpropagation, step by step</title>
<style>body .ag-player svg { width: 100%; height: calc(100vh - 5em); }</style>
<body style="margin: 0" onload="document.querySelector('.ag-player').focus()">
"""

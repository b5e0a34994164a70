"""The steps of a reverse walk, as a page with a slider. It needs no library and no network."""

import os
from pathlib import Path

from .drawing import Drawing
from .typeset import COLOURS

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
.ag-player input {{ width: 50%; margin: 1em; vertical-align: middle; accent-color: {colour}; }}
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
<style>
body {{ margin: 0; }}
body .ag-player {{ height: 100vh; }}
body .ag-player svg {{ width: 100%; height: calc(100vh - 5em); }}
</style>
<body onload="document.querySelector('.ag-player').focus()">
{player}
</body>
</html>
"""


class Player(list[Drawing]):
    """A list with a drawing for each step. A notebook shows it with a slider."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that holds every step."""
        target = Path(path).expanduser()
        if target.suffix.lower() not in (".html", ".htm"):
            raise ValueError(
                f"All the steps are saved as one page, so end {path} in .html. For a picture of "
                "one step, write steps[i].save(...)."
            )
        target.write_bytes(_PAGE.format(player=self._repr_html_()).encode())

    def _repr_html_(self) -> str:
        svgs = [drawing._repr_svg_() for drawing in self]
        svgs = [svg[svg.index("<svg") :] for svg in svgs]  # what comes before is for a file
        frames = "</section>\n<section hidden>".join(svgs)
        return _PLAYER.format(last=len(self) - 1, frames=frames, colour=COLOURS["gradient"])

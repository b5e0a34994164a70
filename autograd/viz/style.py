"""How a described graph looks, in DOT."""

from __future__ import annotations

import textwrap
from typing import Any, Literal, overload

import numpy as np

from ..mode import using
from ..tensor import Tensor
from .describe import Box, Description, Picture
from .drawing import Drawing
from .player import Player

_COLOURS, _FONT, _text = Drawing.palette, Drawing.font, Drawing.escape
_GRADIENT, _FAINT, _RED = _COLOURS["gradient"], _COLOURS["line"], _COLOURS["alarm"]


@overload
def draw(
    tensor: Tensor, *, steps: Literal[True], seed: Any = ..., max_nodes: int = ...
) -> Player: ...
@overload
def draw(
    tensor: Tensor, *, backward: bool = ..., seed: Any = ..., max_nodes: int = ...
) -> Drawing: ...
def draw(
    tensor: Tensor,
    *,
    backward: bool = False,
    steps: bool = False,
    seed: Any = None,
    max_nodes: int = 40,
) -> Drawing | Player:
    """The computation behind `tensor`, with its values and gradients. No `.grad` changes.

    `backward=True` shows what flows along each edge, and `steps=True` gives a list of drawings,
    one for each step of the walk. A non-scalar output has gradients only if given a `seed`.

    >>> a = ag.Tensor(3.0, requires_grad=True, name="a")
    >>> "y = a × a" in ag.draw((a * a).named("y")).source
    True
    """
    if not isinstance(tensor, Tensor):
        raise TypeError(
            f"ag.draw takes a tensor, such as a loss, not a {type(tensor).__name__}. For a "
            "model's neurons, use nn.draw."
        )
    if max_nodes < 3:
        raise ValueError(f"max_nodes must be at least 3, not {max_nodes}.")
    with using(recording=False, watcher=None), np.errstate(all="ignore"):
        description = Description(tensor, seed, max_nodes)
        if not steps:
            return _drawing(description.picture(flows=backward), [])
        frames = description.walk()
    return Player(_drawing(frame, frames) for frame in frames)


def _drawing(picture: Picture, frames: list[Picture]) -> Drawing:
    import graphviz

    graph = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "bgcolor": "white", "nodesep": "0.3", "ranksep": "0.35"},
        node_attr={"shape": "box", "fontname": _FONT, "fontsize": "13", "margin": "0.08,0.04"},
        edge_attr={"color": _FAINT, "fontname": _FONT, "fontsize": "12", "arrowsize": "0.7"},
    )
    graph.attr(label=_legend(picture), fontname=_FONT, fontsize="12", pad="0.15")
    for i, box in enumerate(picture.boxes):
        # Room for the longest gradient of any frame keeps the boxes still from frame to frame.
        room = max((len(line) for frame in frames for line in frame.boxes[i].grad), default=0)
        outline = {"omitted": "dashed", "input": "rounded", "parameter": "rounded"}.get(box.kind)
        graph.node(
            f"n{i}",
            _label(box, 8 * room),
            style=f"filled,{outline or 'solid'}",
            fillcolor=_COLOURS.get(box.kind, "white"),
            color=_RED if box.alarm else _GRADIENT if box.active else _FAINT,
            penwidth="3" if box.alarm or box.active else "2" if box.kind == "output" else "1",
            peripheries="2" if box.repeats else "1",
        )
    for arrow in picture.arrows:
        many = f"sum of {arrow.count}:" if arrow.flow else f"×{arrow.count}"
        lines = [many] * (arrow.count > 1) + arrow.flow
        look = {"label": f"<{_lines(lines)}>"} if lines else {}
        if arrow.flow and arrow.done:
            look |= {"dir": "back", "color": _GRADIENT, "fontcolor": _GRADIENT}
            look["penwidth"] = "2.5" if picture.boxes[arrow.target].active else "1"
        elif arrow.flow:
            look["fontcolor"] = "#ffffff00"  # unseen, but it keeps its place
        graph.edge(f"n{arrow.source}", f"n{arrow.target}", **look)
    return Drawing(graph)


def _label(box: Box, grad_width: int) -> str:
    title = textwrap.wrap(box.formula, 22, break_long_words=False, break_on_hyphens=False)
    if box.repeats:
        title = [f"{box.name}: a block ×{box.repeats}", *title]
    else:
        title[:1] = [" = ".join([box.name, *title[:1]])]
    rows = [f'<td colspan="2"><b>{_lines(title)}</b></td>']
    for note in box.notes:
        colour = _RED if box.alarm and note is box.notes[-1] else _FAINT
        rows.append(
            f'<td colspan="2"><font point-size="11" color="{colour}">{_text(note)}</font></td>'
        )
    for word, lines, colour in (("value", box.value, "black"), ("grad", box.grad, _GRADIENT)):
        if lines:
            rows.append(
                f'<td align="right"><font point-size="11" color="{_FAINT}">{word} </font></td>'
                f'<td align="left" balign="left" width="{grad_width}">'
                f'<font color="{colour}">{_lines(lines)}</font></td>'
            )
    return _table("".join(f"<tr>{row}</tr>" for row in rows))


def _legend(picture: Picture) -> str:
    kinds = [kind for kind in list(_COLOURS)[:4] if any(box.kind == kind for box in picture.boxes)]
    cells = [f'<td bgcolor="{_COLOURS[kind]}">&nbsp;{kind}&nbsp;</td>' for kind in kinds]
    if any(arrow.flow for arrow in picture.arrows):
        cells.append(f'<td><font color="{_GRADIENT}">  ← gradient along the edge</font></td>')
    caption = (
        f'<td colspan="{len(cells)}"><font point-size="14">{_text(picture.caption)}</font></td>'
    )
    return _table(f"<tr>{caption}</tr><tr>{''.join(cells)}</tr>")


def _table(rows: str) -> str:
    return f'<<table border="0" cellspacing="1" cellpadding="1">{rows}</table>>'


def _lines(lines: list[str]) -> str:
    return "<br/>".join(map(_text, lines))

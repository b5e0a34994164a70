"""How a described graph looks, in DOT. `nn.draw` gives an architecture the same look."""

import textwrap
from collections.abc import Container
from typing import Any

from .describe import Card, Picture
from .drawing import Drawing
from .typeset import COLOURS, FONT, ems, escape, font, stacked, table

_GRADIENT, _FAINT, _RED = COLOURS["gradient"], COLOURS["line"], COLOURS["alarm"]
_KINDS = ("input", "parameter", "layer", "operation", "output")


def new_graph(below: str, kinds: Container[str], key: str = "") -> Any:
    """An empty graph. Under it stand a label, the colours of those `kinds`, and a `key`."""
    import graphviz

    graph = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "bgcolor": "white", "nodesep": "0.3", "ranksep": "0.35"},
        node_attr={"shape": "box", "fontname": FONT, "fontsize": "13", "margin": "0.08,0.04"},
        edge_attr={"color": _FAINT, "fontname": FONT, "fontsize": "12", "arrowsize": "0.7"},
    )
    shown = [kind for kind in _KINDS if kind in kinds]
    cells = [f'<td bgcolor="{COLOURS[kind]}" cellpadding="4">{kind}</td>' for kind in shown]
    cells += [f"<td>{font(key, 'gradient')}</td>"] if key else []
    label = table([f"<td>{below}</td>", f"<td>{table([''.join(cells)])}</td>"])
    graph.attr(label=f"<{label}>", fontname=FONT, fontsize="12", pad="0.15")
    return graph


def look_of(kind: str, is_repeated: bool) -> dict[str, str]:
    """The attributes of a box."""
    outline = {"omitted": "dashed", "input": "rounded", "parameter": "rounded"}.get(kind, "solid")
    return {
        "style": f"filled,{outline}",
        "fillcolor": COLOURS.get(kind, "white"),
        "color": _FAINT,
        "penwidth": "2" if kind == "output" else "1",
        "peripheries": "2" if is_repeated else "1",
    }


def styled(picture: Picture, frames: list[Picture]) -> Drawing:
    """Each part has room for what it holds in any of the `frames`, so that nothing jumps."""
    below = _working(picture, frames) if frames else font(escape(picture.caption), points=14)
    kinds = {x.kind for box in picture.boxes for x in (box, *box.held)}
    has_flows = any(arrow.flow for arrow in picture.arrows)
    graph = new_graph(below, kinds, "  ← gradient along the edge" if has_flows else "")
    for i, box in enumerate(picture.boxes):
        room = 8 * max((len(line) for frame in frames for line in frame.boxes[i].grad), default=0)
        look = look_of(box.kind, bool(box.repeats))
        if box.alarm or i == picture.turn:
            look |= {"color": _RED if box.alarm else _GRADIENT, "penwidth": "3"}
        graph.node(f"n{i}", f"<{_label(box, room)}>", **look)
        if box.loops:
            graph.edge(
                f"n{i}", f"n{i}", label="t → t − 1" if "reverse" in box.formula else "t → t + 1"
            )
    for arrow in picture.arrows:
        many = f"sum of {arrow.count}:" if arrow.flow else f"×{arrow.count}"
        lines = [many] * (arrow.count > 1) + arrow.flow
        look = {"label": f"<{_numbers(lines)}>"} if lines else {}
        if arrow.flow and arrow.target >= picture.turn:
            look |= {"dir": "back", "color": _GRADIENT, "fontcolor": _GRADIENT}
            look["penwidth"] = "2.5" if arrow.target == picture.turn else "1"
        elif arrow.flow:
            look["fontcolor"] = "#ffffff00"  # unseen, but it keeps its place
        graph.edge(f"n{arrow.source}", f"n{arrow.target}", **look)
    return Drawing(graph)


def _label(box: Card, grad_width: int = 0) -> str:
    title = textwrap.wrap(box.formula, 22, break_long_words=False, break_on_hyphens=False)
    if box.recurrence:
        span = f"×{box.repeats}, for t = 0 … {box.repeats - 1}"
        title = [f"{box.name}: {box.formula} {span}", *box.recurrence]
    elif box.repeats:
        title.insert(0, f"{box.name}: a block ×{box.repeats}")
    else:
        title[:1] = [" = ".join([box.name, *title[:1]])]
    wide = [f"<b>{escape(line)}</b>" for line in title]
    wide += [font(escape(note), "line", 11) for note in box.notes]
    wide += [font(escape(box.alarm), "alarm", 11)] if box.alarm else []
    rows = [f'<td colspan="2">{content}</td>' for content in wide]
    rows += _entries("value", box.value, box.grad, grad_width)
    for held in box.held:
        value = held.value if held.value[0][0] == "[" else [*held.notes[:1], *held.value]
        entries = _entries(held.name, value, held.grad)
        rows += [row.replace("<td", f'<td bgcolor="{COLOURS[held.kind]}"') for row in entries]
    return table(rows)


def _entries(title: str, value: list[str], grad: list[str], width: int = 0) -> list[str]:
    return [
        f'<td align="right">{font(f"{escape(word)} ", "line", 11)}</td><td align="left" '
        f'balign="left" width="{width}">{font(_numbers(lines), meaning, 13)}</td>'
        for word, lines, meaning in ((title, value, ""), ("grad", grad, "gradient"))
        if lines
    ]


def _numbers(lines: list[str]) -> str:
    text = stacked(lines)
    is_matrix = len(lines) > 1 and lines[-1][0] in "[?"
    return f'<font face="Courier">{text.replace(" ", "&nbsp;")}</font>' if is_matrix else text


def _working(picture: Picture, frames: list[Picture]) -> str:
    """The caption of a step, and its chain rule."""
    texts = ["    ".join(line) for frame in frames for line in frame.working]
    width = round(16 * max(map(ems, texts + [frame.caption for frame in frames])))
    rows = [" ", f"<b>{font(escape(picture.caption), points=15)}</b>"]
    for text, aside in picture.working:
        aside = aside and font(f"&nbsp;&nbsp;&nbsp;&nbsp;{escape(aside)}", "line", 13)
        rows.append(font(escape(text), "gradient", 16) + aside)
    rows += [" "] * (max(len(frame.working) for frame in frames) - len(picture.working))
    return table([f'<td align="left" width="{width}" height="28">{row}</td>' for row in rows])

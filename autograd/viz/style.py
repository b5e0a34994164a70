"""How a described graph looks, in DOT."""

from __future__ import annotations

import textwrap

from .describe import Card, Picture
from .drawing import Drawing

_COLOURS, _FONT, _text = Drawing.palette, Drawing.font, Drawing.escape
_GRADIENT, _FAINT, _RED = _COLOURS["gradient"], _COLOURS["line"], _COLOURS["alarm"]
_NARROW, _USUAL = " .,:()[]/-·fijlrt", "0123456789abcdeghknopqsuvxyzL+−×=∂?"


def styled(picture: Picture, frames: list[Picture]) -> Drawing:
    """Each part has room for what it holds in any of the `frames`, so that nothing jumps."""
    import graphviz

    graph = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "bgcolor": "white", "nodesep": "0.3", "ranksep": "0.35"},
        node_attr={"shape": "box", "fontname": _FONT, "fontsize": "13", "margin": "0.08,0.04"},
        edge_attr={"color": _FAINT, "fontname": _FONT, "fontsize": "12", "arrowsize": "0.7"},
    )
    below = _working(picture, frames) if frames else _font(_text(picture.caption), size=14)
    label = _table([f"<td>{below}</td>", f"<td>{_legend(picture)}</td>"])
    graph.attr(label=f"<{label}>", fontname=_FONT, fontsize="12", pad="0.15")
    for i, box in enumerate(picture.boxes):
        room = 8 * max((len(line) for frame in frames for line in frame.boxes[i].grad), default=0)
        outline = {"omitted": "dashed", "input": "rounded", "parameter": "rounded"}.get(box.kind)
        graph.node(
            f"n{i}",
            f"<{_label(box, room)}>",
            style=f"filled,{outline or 'solid'}",
            fillcolor=_COLOURS.get(box.kind, "white"),
            color=_RED if box.alarm else _GRADIENT if box.active else _FAINT,
            penwidth="3" if box.alarm or box.active else "2" if box.kind == "output" else "1",
            peripheries="2" if box.repeats else "1",
        )
        if box.loops:
            graph.edge(f"n{i}", f"n{i}", label="t → t + 1")
    for arrow in picture.arrows:
        many = f"sum of {arrow.count}:" if arrow.flow else f"×{arrow.count}"
        lines = [many] * (arrow.count > 1) + arrow.flow
        look = {"label": f"<{_numbers(lines)}>"} if lines else {}
        if arrow.flow and arrow.done:
            look |= {"dir": "back", "color": _GRADIENT, "fontcolor": _GRADIENT}
            look["penwidth"] = "2.5" if picture.boxes[arrow.target].active else "1"
        elif arrow.flow:
            look["fontcolor"] = "#ffffff00"  # unseen, but it keeps its place
        graph.edge(f"n{arrow.source}", f"n{arrow.target}", **look)
    return Drawing(graph)


def _label(box: Card, grad_width: int = 0) -> str:
    title = textwrap.wrap(box.formula, 22, break_long_words=False, break_on_hyphens=False)
    if box.repeats:
        span = f", for t = 0 … {box.repeats - 1}" if box.recurrence else ""
        title = [f"{box.name}: a block ×{box.repeats}{span}", *(box.recurrence or title)]
    else:
        title[:1] = [" = ".join([box.name, *title[:1]])]
    wide = [f"<b>{_text(line)}</b>" for line in title]
    wide += [_font(_text(note), _FAINT, 11) for note in box.notes]
    wide += [_font(_text(box.alarm), _RED, 11)] if box.alarm else []
    rows = [f'<td colspan="2">{content}</td>' for content in wide]
    rows += _entries("value", box.value, box.grad, grad_width)
    for held in box.held:
        value = held.value if held.value[0][0] == "[" else [*held.notes[:1], *held.value]
        entries = _entries(held.name, value, held.grad)
        rows += [row.replace("<td", f'<td bgcolor="{_COLOURS[held.kind]}"') for row in entries]
    return _table(rows)


def _entries(title: str, value: list[str], grad: list[str], width: int = 0) -> list[str]:
    return [
        f'<td align="right">{_font(f"{_text(word)} ", _FAINT, 11)}</td><td align="left" '
        f'balign="left" width="{width}">{_font(_numbers(lines), colour, 13)}</td>'
        for word, lines, colour in ((title, value, "black"), ("grad", grad, _GRADIENT))
        if lines
    ]


def _numbers(lines: list[str]) -> str:
    text = "<br/>".join(map(_text, lines))
    is_matrix = len(lines) > 1 and lines[-1][0] in "[?"
    return f'<font face="Courier">{text.replace(" ", "&nbsp;")}</font>' if is_matrix else text


def _working(picture: Picture, frames: list[Picture]) -> str:
    """The caption of a step, and its chain rule."""
    texts = [f"{line.text}    {line.aside}" for frame in frames for line in frame.working]
    width = round(16 * max(map(_ems, texts + [frame.caption for frame in frames])))
    rows = [" ", f"<b>{_font(_text(picture.caption), size=15)}</b>"]
    for text, aside in picture.working:
        aside = aside and _font(f"&nbsp;&nbsp;&nbsp;&nbsp;{_text(aside)}", _FAINT, 13)
        rows.append(_font(_text(text), _GRADIENT, 16) + aside)
    rows += [" "] * (max(len(frame.working) for frame in frames) - len(picture.working))
    return _table([f'<td align="left" width="{width}" height="28">{row}</td>' for row in rows])


def _ems(text: str) -> float:
    """A width that the text does not exceed. Only Graphviz knows the true one."""
    return sum(0.45 if c in _NARROW else 0.65 if c in _USUAL else 1.1 for c in text)


def _legend(picture: Picture) -> str:
    shown = {x.kind for box in picture.boxes for x in (box, *box.held)}
    kinds = [kind for kind in ("input", "parameter", "operation", "output") if kind in shown]
    cells = [f'<td bgcolor="{_COLOURS[kind]}">&nbsp;{kind}&nbsp;</td>' for kind in kinds]
    if any(arrow.flow for arrow in picture.arrows):
        cells.append(f"<td>{_font('  ← gradient along the edge', _GRADIENT)}</td>")
    return _table(["".join(cells)])


def _font(content: str, colour: str = "black", size: int = 12) -> str:
    return f'<font color="{colour}" point-size="{size}">{content}</font>'


def _table(rows: list[str]) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="2">{body}</table>'

"""How a described network looks. We place every node, so Graphviz only has to paint."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd import Drawing, no_grad

from ..data import positive
from ..module import Module
from .describe import Column, describe

_FILLS = {"input": "#d9eefb", "hidden": "#f4f4f4", "output": "#c9ecdf"}
_POSITIVE, _NEGATIVE, _MIXED = "#0072b2", "#e69f00", "#888888"  # Okabe and Ito's palette
_MOST_NUMBERED = 20  # weights


def draw(
    model: Module,
    x: Any = None,
    *,
    input_names: Sequence[Any] | None = None,
    output_names: Sequence[Any] | None = None,
    group: int = 1,
    max_neurons: int = 10,
    steps: int = 3,
) -> Drawing:
    """The neurons and weights of `model`, with their activations on the sample `x`, if given.

    Each `group` consecutive inputs share a node, as a pixel's three colours might. A layer wider
    than `max_neurons` shows its first and last few. An RNN is unrolled for `steps` steps.

    >>> "776 more" in nn.draw(nn.MLP([784, 128, 10])).source
    True
    """
    with no_grad(), np.errstate(all="ignore"):
        columns = describe(model, x, group, positive("steps", steps))
    for column in columns:
        is_input = column.role == "input"
        names = input_names if is_input else output_names if column is columns[-1] else None
        column.names = None if names is None else list(names)
        if names is not None and len(names) != column.width:
            raise ValueError(
                f"There are {column.width} {'input' if is_input else 'output'} nodes but "
                f"{len(names)} names. Give one name for each."
            )
    return Drawing(_Canvas(columns, max(2, positive("max_neurons", max_neurons))).graph)


def _number(v: float) -> str:
    """Two digits, unless it is exact in four, as a number that somebody typed would be."""
    if np.isclose(v, float(f"{v:.4g}"), 1e-7, 0):
        return f"{v:.4g}"
    return f"{v:.0f}" if 10 <= abs(v) < 1e4 else f"{round(v, 3) + 0:.2g}"


def _numbers(values: Any) -> str:
    texts = [_number(v + 0) for v in np.ravel(values)]
    shown = ", ".join(texts if len(texts) < 5 else [*texts[:3], "…"]).replace("e-0", "e-")
    return shown if len(texts) == 1 else f"({shown})"


class _Canvas:
    """Positions are in inches, with y pointing up."""

    def __init__(self, columns: list[Column], most: int) -> None:
        import graphviz

        font = "Helvetica,Arial,sans-serif"
        self.graph = graphviz.Digraph(
            graph_attr={
                "layout": "neato",
                "outputorder": "edgesfirst",
                "bgcolor": "white",
                "pad": "0.2",
            },
            node_attr={"fontname": font, "fontsize": "13", "shape": "plain"},
            edge_attr={"arrowhead": "none", "tailport": "e", "headport": "w"},
        )
        self.shown = {column: column.shown(most) for column in columns}
        self.ids = {column: f"c{k}" for k, column in enumerate(columns)}
        self.places: dict[tuple[Column, int], tuple[float, float]] = {}
        self.weights = [
            (source, j, column, i, weights[i, j])
            for column in columns
            for source, weights in column.sources
            for i in self.shown[column]
            for j in self.shown[source]
        ]
        self.numbered = len(self.weights) <= _MOST_NUMBERED
        self.pitch = 1.15 if self.numbered else 0.74
        rows = {c: len(self.shown[c]) + (len(self.shown[c]) < c.width) for c in columns}
        top = max(rows[c] for c in columns if not c.below) * self.pitch / 2
        is_crowded = self.numbered and (len(self.weights) > 12 or self.weights[0][-1].size > 1)
        spacing = max(4.6 if is_crowded or columns[0].below else 3.2, top * 1.3)
        for column in columns:
            height = rows[column] * self.pitch / 2
            centre = -top - 0.5 - height if column.below else 0
            self.column(column, column.place * spacing, centre + height - self.pitch / 2)
            caption_y = centre - height - 0.3 if column.below else top + 0.55
            self.text("\n".join(column.caption), column.place * spacing, caption_y, fontsize="14")
        self.edges()
        if self.numbered:
            self.numbers()
        self.legend(columns)

    def text(self, text: str, x: float, y: float, **look: str) -> None:
        import graphviz

        visible = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
        label = graphviz.escape(visible.replace("&", "&amp;"))
        self.graph.node(f"t{len(self.graph.body)}", label, pos=f"{x:.3f},{y:.3f}!", **look)

    def column(self, column: Column, x: float, y: float) -> None:
        previous = -1
        for i in self.shown[column]:
            if i > previous + 1:
                self.text(
                    f"⋮ {i - previous - 1:,} more",
                    x,
                    y,
                    shape="box",
                    style="filled",
                    color="white",
                    height="0.3",
                )
                y -= self.pitch
            self.neuron(column, i, x, y)
            previous, y = i, y - self.pitch

    def neuron(self, column: Column, i: int, x: float, y: float) -> None:
        self.places[column, i] = x, y
        lines = [] if column.values is None else [f"<b>{_numbers(column.values[i])}</b>"]
        if column.bias is not None:
            lines.append(f'<font point-size="9">b {_numbers(column.bias[i])}</font>')
        look = {"shape": "circle", "fixedsize": "shape", "width": "0.66", "style": "filled"}
        look |= {"fillcolor": _FILLS[column.role], "color": "#555555", "fontsize": "11"}
        if column.is_dead(i):
            look |= {"fillcolor": "#333333", "fontcolor": "white"}
        if np.ndim(column.values) == 2 and column.values.shape[1] > 1:
            look |= {"shape": "box", "style": "filled,rounded", "fixedsize": "false"}
        label = f"<{'<br/>'.join(lines)}>" if lines else ""
        self.graph.node(f"{self.ids[column]}_{i}", label, pos=f"{x:.3f},{y:.3f}!", **look)
        if column.names is not None:
            name = str(column.names[i])
            reach = (0.8 if look["shape"] == "box" else 0.45) + 0.055 * len(name)
            self.text(name, x + (-reach if column.role == "input" else reach), y)

    def edges(self) -> None:
        sizes = np.nan_to_num([np.linalg.norm(w) for *_, w in self.weights], posinf=0)
        for (source, j, column, i, w), size in zip(
            self.weights, sizes / (sizes.max() or 1), strict=True
        ):
            colour = _POSITIVE if np.all(w > 0) else _NEGATIVE if np.all(w < 0) else _MIXED
            self.graph.edge(
                f"{self.ids[source]}_{j}",
                f"{self.ids[column]}_{i}",
                color=colour + ("50" if source.is_dead(j) else "ff" if self.numbered else "b0"),
                penwidth=f"{0.3 + size * (4 if self.numbered else 2.5):.2f}",
            )

    def numbers(self) -> None:
        """Write each weight on its edge, where other edges and numbers leave it the most room."""
        ends = np.array([(self.places[a, j], self.places[b, i]) for a, j, b, i, _ in self.weights])
        ends += [(0.33, 0), (-0.33, 0)]
        along = np.linspace(0.12, 0.88, 39)[:, None]
        taken: list[Any] = []
        for k, (start, end) in enumerate(ends):
            w, spots = self.weights[k][-1], start + along * (end - start)
            beside = [other for n, other in enumerate(ends) if n != k and other[1, 0] == end[0]]
            gaps = [abs(spots[:, 1] - np.interp(spots[:, 0], *other.T)) for other in beside]
            gaps += [(abs(spots - other) * (0.4 / w.size, 0.8)).max(1) for other in taken]
            taken.append(spots[np.min([0.3 - 0.01 * abs(along[:, 0] - 0.5), *gaps], 0).argmax()])
            look = {"shape": "box", "style": "filled", "color": "white", "margin": "0.02"}
            look |= {"width": "0", "height": "0", "fontsize": "12"}
            self.text(_numbers(w), taken[-1][0], taken[-1][1], **look)

    def legend(self, columns: list[Column]) -> None:
        parts = [
            f'<font color="{_POSITIVE}"><b>positive</b></font>&nbsp;and&nbsp;'
            f'<font color="#b07a00"><b>negative</b></font>&nbsp;weights, wider if larger'
        ]
        parts += ["b: bias"] if any(c.bias is not None for c in columns) else []
        if any(np.any(w > 0) and np.any(w < 0) for *_, w in self.weights):
            parts.append("grey: a vector of both signs")
        if any(c.is_dead(i) for c in columns for i in self.shown[c]):
            parts.append("black: a ReLU that is off")
        font = self.graph.node_attr["fontname"]
        self.graph.attr(label=f"< <br/>{'  ·  '.join(parts)}>", fontname=font, fontsize="12")

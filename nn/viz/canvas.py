"""How a described network looks. We place every node, so Graphviz only has to paint."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from autograd import Drawing

from . import labels as write
from .describe import Column

_COLOURS = Drawing.palette
_MOST_LABELLED, _MOST_COLUMNS, _MOST_BARS = 20, 6, 24
_RADIUS = 0.33


class Canvas:
    """Positions are in inches, with y pointing up."""

    def __init__(
        self,
        columns: list[Column],
        steps: int | None,
        most: int,
        labels: str,
        image_shape: tuple[int, ...] | None,
    ) -> None:
        import graphviz

        self.graph = graphviz.Digraph(
            graph_attr={"layout": "neato", "outputorder": "edgesfirst", "bgcolor": "white"},
            node_attr={"fontname": Drawing.font, "fontsize": "14", "shape": "plain"},
            edge_attr={"arrowsize": "0.6"},
        )
        self.columns, self.labels, self.is_recurrent = columns, labels, steps is not None
        self.blocks: dict[Column, str] = {}  # the columns that are one node: an image, or a fold
        drawn = self.folded(columns) if steps is None else columns[: 2 * steps]
        for column in drawn:
            if image_shape and column.role == "input":
                self.blocks[column] = write.image(column.values, image_shape, side=170)
        self.rows = {c: [] if c in self.blocks else c.rows(most) for c in drawn}
        self.shown = {c: [row[0] for row in self.rows[c] if len(row) == 1] for c in drawn}
        self.ids = {column: f"c{k}" for k, column in enumerate(drawn)}
        self.labelled = self.few_enough_weights()
        self.places: dict[Column, dict[int, tuple[float, float]]] = {c: {} for c in drawn}
        self.patches: list[Any] = []  # the middle and the size of each piece of text on white
        self.lay_out()
        self.edges()

    def folded(self, columns: list[Column]) -> list[Column]:
        """The first and last few columns, with one in place of those between."""
        if len(columns) <= _MOST_COLUMNS:
            return columns
        left_out = columns[3:-2]
        fold = Column("fold", 0, 0, [f"hidden {left_out[0].number} to {left_out[-1].number}"])
        self.blocks[fold] = f"{len(left_out):,} more<br/>layers"
        return [*columns[:3], fold, *columns[-2:]]

    def weights(self, column: Column) -> list[tuple[int, int, int]]:
        """Each drawn weight into `column`: the source's position, the neuron, and the source's."""
        return [
            (k, i, j)
            for k, (source, _) in enumerate(column.sources)
            for i in self.shown[column]
            for j in self.shown.get(source, ())
        ]

    def few_enough_weights(self) -> list[Column]:
        """The columns whose weights get a label."""
        counts = {column: len(self.weights(column)) for column in self.rows}
        is_folded = any(column.role == "fold" for column in self.rows)
        is_busy = is_folded or sum(counts.values()) > _MOST_LABELLED
        if self.labels == "none" or (self.labels == "auto" and is_busy):
            return []
        return [column for column, n in counts.items() if 0 < n <= _MOST_LABELLED]

    def lay_out(self) -> None:
        most_labels = max((len(self.weights(column)) for column in self.labelled), default=0)
        has_vectors = any(w.shape[-1] > 1 for c in self.labelled for _, w in c.sources)
        has_grads = self.columns[0].grads is not None
        lines = max(len(self.notes(c, 0)) for c in self.rows if self.rows[c])
        pitch = 2 * _RADIUS + 0.1 + 0.2 * lines
        if most_labels:
            pitch = max(pitch, 1.3) + 0.3 * (most_labels > 9) + 0.4 * has_grads + 0.9 * has_vectors
        heights = {c: len(rows) * pitch if rows else 2.4 for c, rows in self.rows.items()}
        below = [c for c in heights if self.is_recurrent and c.role == "input"]
        top = max(heights[c] for c in heights if c not in below) / 2
        spacing = max(2.3 + 0.6 * (self.labels == "symbols"), top * 3.4 / len(heights))
        if most_labels:
            spacing = 5.4 if has_vectors else 4.6 if most_labels > 9 or below else 3.4
            spacing += has_grads * 0.15 * most_labels * (1 + has_vectors)
        spacing = max(spacing, 4.0) if below else spacing
        self.bottom = -top - max((heights[c] + 1.2 for c in below), default=0)
        for k, column in enumerate(self.rows):
            self.right = x = spacing * (k / 2 if below else k)
            centre = -top - 0.5 - heights[column] / 2 if column in below else 0
            caption = column.caption
            if self.labels == "symbols" and column.sources:
                caption = [*caption[:2], write.equation(column)]
            caption_y = centre - heights[column] / 2 - 0.3 if column in below else top + 0.5
            caption_y += 0.1 * lines * (self.is_recurrent and column not in below)
            self.node(write.text("\n".join(caption)), x, caption_y, fontsize="15")
            if column.role == "fold":
                look = {"shape": "box", "style": "dashed,rounded", "height": f"{1.6 * top:.2f}"}
                self.node(self.blocks[column], x, centre, self.ids[column], **look)
            elif column in self.blocks:
                self.node(self.blocks[column], x - 0.5 * (not below), centre, self.ids[column])
            for n, row in enumerate(self.rows[column]):
                y = centre + heights[column] / 2 - (n + 0.5) * pitch
                if len(row) == 1:
                    self.neuron(column, row[0], x, y)
                else:
                    self.patch(f"⋮ {len(row):,} more", x, y)

    def node(self, label: str, x: float, y: float, name: str = "", **look: str) -> None:
        name = name or f"t{len(self.graph.body)}"
        self.graph.node(name, label and f"<{label}>", pos=f"{x:.3f},{y:.3f}!", **look)

    def patch(self, label: str, x: float, y: float, fontsize: str = "13") -> None:
        """Text on white, which hides the edges behind it."""
        look = {"shape": "box", "style": "filled", "color": "white", "margin": "0.02,0"}
        self.node(label, x, y, width="0", height="0", fontsize=fontsize, **look)
        self.patches.append(((x, y), write.size(label, int(fontsize))))

    def notes(self, column: Column, i: int) -> list[str]:
        """The lines under a neuron: its gradient, and its bias."""
        if self.labels == "none":
            return []
        lines = [] if column.grads is None else [write.gradient(column.grads[i])]
        if column.bias is not None and self.labels == "symbols":
            lines.append(f"+ {write.parameter_symbols(column, i, 0)[-1]}")
        elif column.bias is not None and (self.labels == "values" or column in self.labelled):
            lines.append(f"b = {write.numbers(column.bias[i])}")
            if column.deltas is not None:
                lines[-1] += f", {write.gradient(column.deltas[i])}"
        return lines

    def neuron(self, column: Column, i: int, x: float, y: float) -> None:
        self.places[column][i] = x, y
        label = ""
        if self.labels == "symbols":
            label = write.neuron_symbol(column, i)
        elif self.labels != "none" and column.values is not None:
            label = f"<b>{write.numbers(column.values[i])}</b>"
        look = {"shape": "circle", "fixedsize": "shape", "width": str(2 * _RADIUS)}
        look |= {"style": "filled", "color": _COLOURS["line"]}
        look["fillcolor"] = _COLOURS.get(column.role, _COLOURS["operation"])
        look["fontsize"] = "16" if self.labels == "symbols" else "12"
        if column.is_dead(i):
            look |= {"fillcolor": _COLOURS["off"], "fontcolor": "white"}
        if np.ndim(column.values) == 2 and column.values.shape[1] > 1:
            look |= {"shape": "box", "style": "filled,rounded", "fixedsize": "false"}
        if column.grads is not None and np.any(column.grads[i]):
            width = 0.3 + 6 * self.strength(np.linalg.norm(column.grads[i]))
            look |= {"color": _COLOURS["gradient"], "penwidth": f"{width:.2f}"}
        if i == column.predicted:
            look |= {"fillcolor": _COLOURS["prediction"], "fontcolor": "white"}
        self.node(label, x, y, f"{self.ids[column]}_{i}", **look)
        if notes := self.notes(column, i):
            size = "14" if self.labels == "symbols" else "12"
            side = 1 if self.is_recurrent and column.sources else -1  # its inputs come from below
            self.patch("<br/>".join(notes), x, y + side * (_RADIUS + 0.07 + 0.1 * len(notes)), size)

    def names(self, column: Column, names: Sequence[Any] | None, side: int) -> None:
        """Write the user's names to the left (side -1) or the right (1) of the neurons."""
        given = None if names is None else list(names)
        if given is not None and len(given) != column.width:
            raise ValueError(
                f"There are {column.width} {'input' if side < 0 else 'output'} nodes but "
                f"{len(given)} names. Give one name for each."
            )
        is_wide = np.ndim(column.values) == 2 and column.values.shape[1] > 1
        for i, (x, y) in self.places[column].items():
            name = "" if given is None else str(given[i])
            name += "  ← predicted" * (i == column.predicted)
            if name:
                reach = (0.9 if is_wide else 0.47) + 0.045 * len(name)
                self.node(write.text(name), x + side * reach, y)

    def edges(self) -> None:
        weights = {
            (column, k, i, j): column.sources[k][1][i, j]
            for column in self.rows
            for k, i, j in self.weights(column)
        }
        sizes = np.nan_to_num([np.linalg.norm(w) for w in weights.values()], posinf=0)
        sizes = sizes / (sizes.max(initial=0) or 1)
        for ((column, k, i, j), w), size in zip(weights.items(), sizes, strict=True):
            source = column.sources[k][0]
            sign = "positive" if np.all(w > 0) else "negative" if np.all(w < 0) else "line"
            opacity = "50" if source.is_dead(j) else "ff" if self.labelled else "b0"
            look = {"color": _COLOURS[sign] + opacity, "penwidth": f"{0.4 + 2.6 * size:.2f}"}
            if self.labels == "symbols":  # a diagram of any such network, whatever its weights
                look = {"color": _COLOURS["line"]}
            self.graph.edge(f"{self.ids[source]}_{j}", f"{self.ids[column]}_{i}", **look)
        drawn = list(self.rows)
        for source, column in pairwise(drawn):
            if source in self.blocks or column.role == "fold":
                for tail in self.ends(source):
                    for head in self.ends(column):
                        self.graph.edge(tail, head, color=_COLOURS["line"], style="dashed")
        for column in self.labelled:
            self.weight_labels(column)

    def ends(self, column: Column) -> list[str]:
        return [f"{self.ids[column]}_{i}" for i in self.shown[column]] or [self.ids[column]]

    def weight_labels(self, column: Column) -> None:
        """Write each weight on its edge, where other edges and labels leave it the most room."""
        weights = self.weights(column)
        ends = np.array(
            [(self.places[column.sources[k][0]][j], self.places[column][i]) for k, i, j in weights]
        )
        for n, (k, i, j) in enumerate(weights):
            source, w = column.sources[k][0], column.sources[k][1][i, j]
            is_symbol = self.labels == "symbols"
            lines = [write.parameter_symbols(column, i, j)[k] if is_symbol else write.numbers(w)]
            if column.deltas is not None:
                lines.append(write.gradient(column.deltas[i] * source.values[j]))
            label, points = "<br/>".join(lines), 15 if is_symbol else 13
            x, y = _clearest(
                ends[n], np.delete(ends, n, 0), self.patches, write.size(label, points)
            )
            self.patch(label, x, y, str(points))

    def strength(self, size: Any) -> float:
        """Where a gradient lies between the weakest layer's and the strongest's, by logarithms."""
        logs = np.log10([np.linalg.norm(column.grads) for column in self.columns])
        high = logs.max(where=np.isfinite(logs), initial=-300)
        low = logs.min(where=np.isfinite(logs), initial=high - 2) - 0.5
        return float(np.clip(np.nan_to_num((np.log10(size) - low) / (high - low)), 0, 1))

    def bars(self) -> None:
        """A bar for the gradient of each layer, also of those that are folded away."""
        layers = [c for c in self.columns if c.sources or not self.is_recurrent]
        if len(layers) < 4:  # too few to show a trend
            return
        chosen = np.linspace(0, len(layers) - 1, min(len(layers), _MOST_BARS)).round().astype(int)
        left = min(0, self.right / 2 - 0.34 * len(chosen))
        floor = self.bottom - 1.9
        for k, x in zip(chosen, np.linspace(left, self.right - left, len(chosen)), strict=True):
            norm = np.linalg.norm(layers[k].grads)
            height = 0.02 + self.strength(norm)
            look = {"shape": "box", "style": "filled", "color": _COLOURS["gradient"]}
            self.node("", x, floor + height / 2, width="0.35", height=f"{height:.3f}", **look)
            self.node(write.numbers(norm), x, floor + height + 0.13, fontsize="12")
            self.node(write.neuron_symbol(layers[k]), x, floor - 0.18)
        place = "step" if self.is_recurrent else "layer"
        title = f"← the gradient flows back: its norm at each {place}, on a log scale"
        self.node(write.coloured(title, "gradient"), self.right / 2, floor + 1.55)

    def legend(self, loss: float | None) -> None:
        parts = []
        if self.labels != "symbols":
            signs = [write.coloured(f"<b>{sign}</b>", sign) for sign in ("positive", "negative")]
            parts.append(f"{'&nbsp;and&nbsp;'.join(signs)}&nbsp;weights, wider if larger")
            vectors = [c.sources[k][1][i, j] for c in self.rows for k, i, j in self.weights(c)]
            if any(np.any(w > 0) and np.any(w < 0) for w in vectors):
                parts.append("grey: a vector of both signs")
        if any(c.is_dead(i) for c in self.shown for i in self.shown[c]):
            parts.append("black: a ReLU that is off")
        if self.labels in ("values", "symbols") and any(
            len(self.weights(column)) > _MOST_LABELLED for column in self.rows
        ):
            parts.append(f"over {_MOST_LABELLED} weights in a layer leave no room for labels")
        lines = ["  ·  ".join(parts)]
        if loss is not None:
            line = f"The loss is {Drawing.number(loss)}. ∇ and the rings show its gradients"
            line += ", with each step's share of a parameter's" * self.is_recurrent
            lines.append(write.coloured(line, "gradient"))
        label = f"< <br/>{' <br/>'.join(lines)} >"
        self.graph.attr(label=label, fontname=Drawing.font, fontsize="13", pad="0.2")


def _clearest(edge: Any, others: Any, labels: list[Any], size: Any) -> Any:
    """The spot on `edge` where a label of this size is furthest from other edges and labels."""
    start, end = edge
    margin = (_RADIUS + 0.1 + size[0] / 2) / np.linalg.norm(end - start)
    along = np.linspace(margin, 1 - margin, 60)
    spots = start + along[:, None] * (end - start)
    room = 1.5 - 0.2 * abs(along - 0.5)  # in labels' heights; the middle is best if all are clear
    across = spots[:, :1] + np.linspace(-size[0] / 2, size[0] / 2, 5)
    for other in others:
        heights = np.interp(across, other[:, 0], other[:, 1], left=np.inf)
        room = np.minimum(room, abs(spots[:, 1:] - heights).min(1) / size[1])
    for middle, its_size in labels:
        apart = (abs(spots - middle) / ((size + its_size) / 2)).max(1)  # at 1 they just touch
        room -= 10 * np.maximum(0, 1.15 - apart)  # any overlap is worse than a crossing edge
    return spots[room.argmax()]

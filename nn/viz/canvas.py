"""How a described network looks. We place every node, so Graphviz only has to paint."""

from itertools import pairwise, product
from typing import Any

import numpy as np

from autograd._shared import typeset

from . import labels as write
from .describe import Column, Weight, is_recurrent

_COLOURS = typeset.COLOURS
_MOST_LABELLED, _MOST_COLUMNS, _MOST_BARS = 20, 6, 24
_MOST_FOLDED_BARS, _BAR_PITCH = 6, 0.7
_RADIUS = 0.33
_NEURON: Any = {"shape": "circle", "fixedsize": "shape", "style": "filled"}
_NEURON |= {"width": 2 * _RADIUS, "height": 2 * _RADIUS, "color": _COLOURS["line"]}
# Text on white hides the edges behind it.
_ON_WHITE = {"shape": "box", "style": "filled", "color": "white", "margin": "0.02,0"}


def folded(columns: list[Column]) -> list[Column]:
    """The first and last few columns, with one in place of those between."""
    if len(columns) <= _MOST_COLUMNS:
        return columns
    caption = f"hidden {columns[3].number} to {columns[-3].number}"
    fold = Column("fold", 0, 0, [caption], block=f"{len(columns) - 5:,} more<br/>layers")
    return [*columns[:3], fold, *columns[-2:]]


def unrolled(columns: list[Column], steps: int) -> list[Column]:
    """An RNN's first steps, with one column for the rest. A lone output's step stays."""
    n = columns[-1].number
    if n <= steps:
        return columns
    has_one_output = sum(c.role == "output" for c in columns) == 1
    first, last = (max(steps, 2), n - 1) if has_one_output else (steps + 1, n)
    block = typeset.counted(last - first + 1, "more<br/>step")
    fold = [Column("fold", 0, first, [], block=block)] if first <= last else []
    before = [c for c in columns if c.number < first]
    return [*before, *fold, *(c for c in columns if c.number > last)]


class Canvas:
    """The `drawn` ones among some `columns`. Positions are in inches, with y pointing up."""

    def __init__(self, columns: list[Column], drawn: list[Column], most: int, labels: str) -> None:
        self.columns, self.labels = columns, labels
        self.is_recurrent = is_recurrent(columns)
        self.rows = {c: [] if c.block else c.rows(most) for c in drawn}
        self.shown = {c: [row[0] for row in self.rows[c] if len(row) == 1] for c in drawn}
        self.weights = {c: self.weights_into(c) for c in drawn}
        self.all_weights = [w for c in drawn for w in self.weights[c]]
        hides_layers = not self.is_recurrent and any(c.role == "fold" for c in drawn)
        is_busy = len(self.all_weights) > _MOST_LABELLED or hides_layers
        has_room = [c for c in drawn if 0 < len(self.weights[c]) <= _MOST_LABELLED]
        self.labelled = [] if labels == "none" or (labels == "auto" and is_busy) else has_room

    def weights_into(self, column: Column) -> list[Weight]:
        return [
            Weight(source, j, column, i, matrix[i, j].astype(float))
            for source, matrix in column.sources
            for i, j in product(self.shown[column], self.shown.get(source, ()))
        ]

    def painted(self, loss: float | None) -> Any:
        """The graph, with its columns moved apart until no label covers anything."""
        import graphviz

        for stretch in 1.1 ** np.arange(40):
            self.graph = graphviz.Digraph(
                graph_attr={"layout": "neato", "outputorder": "edgesfirst", "bgcolor": "white"},
                node_attr={"fontname": typeset.FONT, "shape": "plain", "width": "0", "height": "0"},
                edge_attr={"arrowsize": "0.6"},
            )
            self.boxes: dict[str, Any] = {}  # the middle and the size of each node
            self.is_crowded = False
            self.lay_out(stretch)
            for column in self.labelled:
                self.weight_labels(self.weights[column])
            if not self.is_crowded:
                break
        self.edges()
        if loss is not None:
            self.bars()
        self.legend(loss)
        return self.graph

    def node(self, label: str, x: float, y: float, points: int, look: Any, name: str = "") -> None:
        name, outline = name or f"t{len(self.boxes)}", [look.get("width", 0), look.get("height", 0)]
        size = np.maximum(write.size(label, points), outline)
        self.is_crowded |= bool(np.any(self.apart(np.array([[x, y]]), size) < 1))
        self.boxes[name] = (x, y), size
        look = {k: str(v) for k, v in (look | {"fontsize": points} if label else look).items()}
        self.graph.node(name, label and f"<{label}>", pos=f"{x:.3f},{y:.3f}!", **look)

    def apart(self, spots: Any, size: Any) -> Any:
        """How far a box at each spot would be from each node. At 1 they just touch."""
        middles, sizes = np.reshape([*self.boxes.values()], (-1, 2, 2)).swapaxes(0, 1)
        return (abs(spots[:, None] - middles) / ((sizes + size) / 2)).max(-1)

    def lay_out(self, stretch: float) -> None:
        most_labels = max((len(self.weights[column]) for column in self.labelled), default=0)
        has_vectors = any(c.sources[0][0].group > 1 for c in self.labelled)
        has_grads = self.columns[0].grads is not None
        notes = 0.24 * max(len(self.notes(c, 0)) for c in self.rows if self.rows[c])
        pitch = 2 * _RADIUS + 0.1 + notes
        if most_labels:
            pitch = max(pitch, 1.3) + 0.3 * (most_labels > 9) + 0.4 * has_grads + 0.9 * has_vectors
        heights = {c: len(rows) * pitch or write.IMAGE for c, rows in self.rows.items()}
        below = [c for c in heights if self.is_recurrent and c.role == "input"]
        outputs = [c for c in heights if c.role == "output"]
        above = outputs if below and len(outputs) > 1 else []
        top = max(heights[c] for c in heights if c not in below + above) / 2
        spacing = max(4.0 if below else 2.3, top * 3.4 / len(heights))
        if most_labels:
            spacing = (4.6 if most_labels > 9 or below else 3.4) + 0.15 * most_labels * has_grads
        self.xs = self.places(stretch * spacing, above)
        for column, x in self.xs.items():
            side = (column in above) - (column in below)
            centre = side * (top + 0.5 + heights[column] / 2)
            caption = column.caption
            if self.labels == "symbols" and column.sources:
                caption = [*caption[:2], write.equation(column)]
            gap = 0.5 + notes / 2 * self.is_recurrent
            caption_y = centre + side * (heights[column] / 2 + gap) if side else top + gap
            self.node(typeset.stacked(caption), x, caption_y, 15, {})
            if column.role == "fold":
                look = {"shape": "box", "style": "dashed,rounded", "height": round(1.6 * top, 2)}
                look["width"] = self.fold_width()
                self.node(column.block, x, centre, 14, look, column.id())
            elif column.block:
                look = {"width": write.IMAGE, "height": write.IMAGE}
                self.node(column.block, x - 0.5 * (not below), centre, 14, look, column.id())
            for n, row in enumerate(self.rows[column]):
                y = centre + heights[column] / 2 - (n + 0.5) * pitch
                if len(row) == 1:
                    self.neuron(column, row[0], x, y)
                else:
                    self.node(f"⋮ {len(row):,} more", x, y, 13, _ON_WHITE)

    def places(self, spacing: float, above: list[Column]) -> dict[Column, float]:
        """Each column's x. An RNN's inputs and outputs stand half-way between its states."""
        if not self.is_recurrent:
            return {column: k * spacing for k, column in enumerate(self.rows)}
        xs, state = {}, -spacing / 2
        for column in self.rows:
            if column.role == "fold":
                xs[column] = state + spacing / 2 + (1 + self.fold_width()) / 2
                state += self.fold_width() + 0.5
            elif column.role == "hidden":
                xs[column] = state = state + spacing
            else:
                xs[column] = state + spacing * (0.5 if column.role == "input" or above else 0.7)
        return xs

    def folded_steps(self) -> list[Column]:
        """The few of an RNN's folded states that have a bar."""
        states = [c for c in self.columns if c.role == "hidden" and c not in self.rows]
        has_bars = self.is_recurrent and self.columns[0].grads is not None
        return write.spread(states, _MOST_FOLDED_BARS) if has_bars else []

    def fold_width(self) -> float:
        return round(_BAR_PITCH * len(self.folded_steps()), 2)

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
        label, points = "", 12
        if self.labels == "symbols":
            label, points = write.neuron_symbol(column, i), 15
        elif self.labels != "none" and column.values is not None:
            label = f"<b>{write.numbers(column.values[i])}</b>"
        look = _NEURON | {"fillcolor": _COLOURS.get(column.role, _COLOURS["operation"])}
        if column.is_dead(i) or i == column.predicted:
            meaning = "prediction" if i == column.predicted else "off"
            look |= {"fillcolor": _COLOURS[meaning], "fontcolor": "white"}
        if column.group > 1:
            look |= {"shape": "box", "style": "filled,rounded", "fixedsize": "false"}
        if column.grads is not None and np.any(column.grads[i]):
            width = 0.3 + 6 * self.strength(np.linalg.norm(column.grads[i]))
            look |= {"color": _COLOURS["gradient"], "penwidth": f"{width:.2f}"}
        self.node(label, x, y, points, look, column.id(i))
        if notes := "<br/>".join(self.notes(column, i)):
            side = 1 if self.is_recurrent and column.sources else -1  # its inputs come from below
            reach = _RADIUS + 0.05 + write.size(notes, points)[1] / 2
            self.node(notes, x, y + side * reach, points, _ON_WHITE)
        name = str(column.names[i]) if column.names else ""
        if name := name + "  ← predicted" * (i == column.predicted):
            name = typeset.stacked(name.split("\n", 2))  # more lines would reach the next row
            reach = 0.07 + (self.boxes[column.id(i)][1] + write.size(name, 14))[0] / 2
            self.node(name, x + reach if column.sources else x - reach, y, 14, {})

    def edges(self) -> None:
        sizes = np.nan_to_num([np.linalg.norm(w.value) for w in self.all_weights], posinf=0)
        for w, size in zip(self.all_weights, sizes / (sizes.max(initial=0) or 1), strict=True):
            sign = "positive" if all(w.value > 0) else "negative" if all(w.value < 0) else "line"
            opacity = "50" if w.source.is_dead(w.j) else "ff" if self.labelled else "b0"
            look = {"color": _COLOURS[sign] + opacity, "penwidth": f"{0.4 + 2.6 * size:.2f}"}
            if self.labels == "symbols":  # a diagram of any such network, whatever its weights
                look = {"color": _COLOURS["line"]}
            self.graph.edge(w.source.id(w.j), w.target.id(w.i), **look)
        trunk = [c for c in self.rows if not self.is_recurrent or c.role in ("hidden", "fold")]
        dashed = [(a, b) for a, b in pairwise(trunk) if "fold" in (a.role, b.role)]
        dashed += [(a, b) for a, b in pairwise(self.rows) if a.block and a.role == "input"]
        for pair in dashed:
            ends = [[c.id(i) for i in self.shown[c]] or [c.id()] for c in pair]
            for tail, head in product(*ends):
                self.graph.edge(tail, head, color=_COLOURS["line"], style="dashed")

    def weight_labels(self, weights: list[Weight]) -> None:
        """Write each weight on its edge, where other edges and nodes leave it the most room."""
        ends = [(self.boxes[w.source.id(w.j)], self.boxes[w.target.id(w.i)]) for w in weights]
        edges = np.array(ends)[:, :, 0]
        for n, w in enumerate(weights):
            label = write.weight(w, self.labels == "symbols")
            points = 15 if self.labels == "symbols" else 13
            size, spots = write.size(label, points), np.linspace(edges[n, 0], edges[n, 1], 80)
            room = 1.5 - 0.1 * abs(np.linspace(-1, 1, 80))  # in labels' heights; the middle is best
            across = spots[:, :1] + np.linspace(-size[0] / 2, size[0] / 2, 5)
            for other in np.delete(edges, n, 0):
                heights = np.interp(across, other[:, 0], other[:, 1], left=np.inf)
                room = np.minimum(room, abs(spots[:, 1:] - heights).min(1) / size[1])
            covered = np.maximum(0, 1.15 - self.apart(spots, size)).sum(1)
            x, y = spots[np.argmax(room - 10 * covered)]  # an overlap is worse than a crossing edge
            self.node(label, x, y, points, _ON_WHITE)

    def strength(self, size: Any) -> float:
        return write.strength(size, [np.linalg.norm(column.grads) for column in self.columns])

    def bar_places(self) -> dict[Column, float]:
        """An RNN's bars stand under their steps, or under the fold that holds them."""
        if not self.is_recurrent:
            layers, right = write.spread(self.columns, _MOST_BARS), max(self.xs.values())
            left = min(0, (right - _BAR_PITCH * len(layers)) / 2)
            return dict(zip(layers, np.linspace(left, right - left, len(layers)), strict=True))
        places = {c: x for c, x in self.xs.items() if c.role == "hidden"}
        for x in [x for c, x in self.xs.items() if c.role == "fold"]:
            left = x - self.fold_width() / 2
            places |= {c: left + (k + 0.5) * _BAR_PITCH for k, c in enumerate(self.folded_steps())}
        return places

    def bars(self) -> None:
        """A bar for the gradient of each layer, also of those that are folded away."""
        places = self.bar_places()
        if len(places) < 4:  # too few to show a trend
            return
        floor = min(y - size[1] / 2 for (_, y), size in self.boxes.values()) - 1.9
        for column, x in places.items():
            norm = np.linalg.norm(column.grads)
            height = round(0.02 + self.strength(norm), 3)
            look = {"shape": "box", "style": "filled", "color": _COLOURS["gradient"]}
            self.node("", x, floor + height / 2, 1, look | {"width": 0.35, "height": height})
            self.node(write.numbers(norm), x, floor + height + 0.13, 12, {})
            self.node(write.neuron_symbol(column), x, floor - 0.18, 14, {})
        place = "step" if self.is_recurrent else "layer"
        title = f"← the gradient flows back: its norm at each {place}, on a log scale"
        self.node(typeset.font(title, "gradient"), max(self.xs.values()) / 2, floor + 1.55, 14, {})

    def legend(self, loss: float | None) -> None:
        parts = []
        if self.labels != "symbols":
            signs = [typeset.font(f"<b>{sign}</b>", sign) for sign in ("positive", "negative")]
            parts.append(f"{'&nbsp;and&nbsp;'.join(signs)}&nbsp;weights, wider if larger")
            if any(np.any(w.value > 0) and np.any(w.value < 0) for w in self.all_weights):
                parts.append("grey: a vector of both signs")
        if any(c.is_dead(i) for c in self.shown for i in self.shown[c]):
            parts.append("black: a ReLU that is off")
        is_full = max(map(len, self.weights.values())) > _MOST_LABELLED
        if is_full and self.labels in ("values", "symbols"):
            parts.append(f"over {_MOST_LABELLED} weights in a layer leave no room for labels")
        lines = ["  ·  ".join(parts)]
        if loss is not None:
            line = f"The loss is {typeset.number(loss)}. ∇ and the rings show its gradients"
            uses = [id(p) for column in self.columns for p in column.parameters]
            line += ", with each use's share of a parameter's" * (len(set(uses)) < len(uses))
            lines.append(typeset.font(line, "gradient"))
        label = f"< <br/>{' <br/>'.join(lines)} >"
        self.graph.attr(label=label, fontname=typeset.FONT, fontsize="13", pad="0.2")

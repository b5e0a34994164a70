"""An architecture in DOT: boxes inside boxes, in one row or several."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

from autograd._shared import style, typeset

from .architecture import Pass
from .captions import Captions
from .layout import Layout
from .parts import Part, Wire, unique

_GREY, _BLUE = typeset.COLOURS["line"], typeset.COLOURS["positive"]
# A shape is a node on its edge, since Graphviz loses the labels of edges when it stacks the rows.
_SHAPE = {"shape": "plaintext", "fontsize": "14", "margin": "0.02,0", "width": "0", "height": "0"}
_DOT = {"shape": "point", "width": "0.06", "color": _GREY}
_BLUE_DOT = _DOT | {"color": _BLUE}
_LETTER = {"shape": "circle", "fixedsize": "true", "width": "0.34", "fontsize": "15"}
_LETTER |= {"style": "filled", "color": _GREY, "fillcolor": _GREY, "fontcolor": "white"}
_CARRIED = {"style": "dashed", "color": _BLUE, "penwidth": "1.6"}


class Blocks:
    def __init__(self, run: Pass, layout: Layout) -> None:
        self.layout, self.whole, self.rows = layout, layout.whole, layout.rows
        self.captions = Captions(run, self.whole.leaves())
        self.ids: dict[object, str] = {part: f"n{k}" for k, part in enumerate(self.whole.walk())}
        self.joints: dict[tuple[Part, int], dict[str, Any]] = defaultdict(dict)  # by block and row
        self.letters: dict[Part, str] = {}
        self.edges: dict[tuple[str, ...], dict[str, str]] = {}
        for (source, target), wires in layout.edges.items():
            self.connect(source, target, wires)
        for source in unique(layout.makers[wire] for box in self.rows for wire in box.carried):
            self.connect_to_the_next_repeat(source)

    def painted(self) -> Any:
        kinds = set(map(_kind, self.rows))
        graph = style.new_graph(self.captions.title(), kinds, self.captions.key())
        graph.attr(ranksep="0.18", nodesep="0.22", pack="10", packmode="array_ict1")
        for row in sorted(set(self.rows.values()), reverse=True):  # they are stacked upwards
            with graph.subgraph(name=f"cluster_row{row}") as cluster:
                cluster.attr(label="", style="invis", margin="2")
                self.add_inside(cluster, self.whole, row, "")
        for ends, look in reversed(self.edges.items()):  # so that the first branch is at the top
            graph.edge(*ends, **look)
        return graph

    def add_inside(self, graph: Any, block: Part, row: int, path: str) -> None:
        for name, look in self.joints[block, row].items():
            graph.node(name, **look)
        for part in reversed(block.inside):
            rows = {self.rows[box] for box in part.leaves()}
            if row not in rows:
                continue
            label = f"<{self.captions.label(part, path, is_continued=row > min(rows))}>"
            if not part.inside:
                look = style.look_of(_kind(part), bool(part.repeats))
                graph.node(self.ids[part], label, height="0.3", width="0.4", **look)
                continue
            with graph.subgraph(name=f"cluster_{self.ids[part]}_{row}") as cluster:
                cluster.attr(label=label, labeljust="l", labelloc="t", margin="12", color=_GREY)
                cluster.attr(style="rounded", penwidth="2.5" if part.repeats else "1")
                self.add_inside(cluster, part, row, part.name or path)

    def connect(self, source: Part, target: Part, wires: list[Wire]) -> None:
        """Edges from one box share their shape, and their way to another row or into a block."""
        name, row = self.ids[source], self.rows[target]
        around = [x for x in (self.whole, *self.layout.blocks) if source in x.leaves()]
        stops = [name]
        if text := self.layout.shape_on(source, target):
            look = _SHAPE | {"label": text}
            stops.append(self.joint(source, text, around[-1], self.rows[source], look))
        if self.rows[source] != row:
            letter = self.letters.setdefault(source, chr(ord("A") + len(self.letters)))
            common = [block for block in around if target in block.leaves()][-1]
            look = _LETTER | {"label": letter}
            end = self.joint(source, "end", common, self.rows[source], look)
            self.add_edges([*stops, end], wires)
            stops = [self.joint(source, "start", common, row, look)]
        for block in self.layout.blocks:
            readers = [x for x in block.leaves() if (source, x) in self.layout.edges]
            if block not in around and target in readers and len(readers) > 1:
                stops.append(self.joint(source, tuple(readers), block, row, _DOT))
        self.add_edges([*stops, self.ids[target]], wires)

    def connect_to_the_next_repeat(self, source: Part) -> None:
        made = set(source.makes)
        targets = [box for box in self.rows if made.intersection(box.carried)]
        end, look = self.ids[targets[0]], _CARRIED | {"constraint": "false"}
        if len(targets) > 1:  # one edge goes back, and then it branches
            folds = [x for x in self.layout.blocks if {source, *targets} <= set(x.leaves())]
            end = self.joint(source, "next", folds[-1], self.rows[targets[0]], _BLUE_DOT)
            look["arrowhead"] = "none"
            self.edges |= {(end, self.ids[target]): _CARRIED for target in targets}
        self.edges[self.ids[source], end, ""] = look  # beside any plain edge between the two

    def joint(self, source: Part, role: object, block: Part, row: int, look: dict[str, str]) -> str:
        """A small node on the way from `source`. It is made once for each role and row."""
        key = source, role, row
        if key not in self.ids:
            self.ids[key] = f"j{len(self.ids)}"
            self.joints[block, row][self.ids[key]] = look
        return self.ids[key]

    def add_edges(self, stops: list[str], wires: list[Wire]) -> None:
        for tail, head in pairwise(unique(stops)):
            look = {"style": "dotted"} if wires[0].is_guessed else {}
            self.edges[tail, head] = look if head == stops[-1] else look | {"arrowhead": "none"}


def _kind(box: Part) -> str:
    if box.kind in ("operation", "layer", "block"):
        return "layer" if box.parameters else "operation"
    return box.kind

"""Reading a picture: its words from the DOT text, and its geometry from the rendered SVG."""

import html
import itertools
import re
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np

_LABEL = re.compile(r"label=<(.*)>(?= \w+=|\]|$)")


def _part(line):
    """A line of DOT as its attributes, with `lines` for the text of its label."""
    label = _LABEL.search(line)
    text = re.sub(r"<br/>|</tr>", "\n", label[1] if label else "")
    lines = html.unescape(re.sub("<.*?>", "", text)).split("\n")
    pairs = re.findall(r'(\w+)=("[^"]*"|[^\s\]]+)', _LABEL.sub("", line))
    attributes = {key: value.strip('"') for key, value in pairs}
    lines = [" ".join(line.split()) for line in lines if line.strip()]
    return SimpleNamespace(**attributes, lines=lines, markup=label and label[1])


def read(drawing):
    """Its `nodes` by name, its `edges`, and the lines of the `footer` below them."""
    picture = SimpleNamespace(nodes={}, edges=[])
    for line in drawing.digraph.body:
        if found := re.match(r"\t(\w+) -> (\w+)", line):
            picture.edges.append(SimpleNamespace(ends=found.groups(), **vars(_part(line))))
        elif found := re.match(r"\t(\w+) \[", line):
            picture.nodes[found[1]] = _part(line)
        else:
            picture.footer = _part(line.rstrip()).lines
    return picture


def rendered(drawing):
    return ElementTree.fromstring(drawing._repr_svg_())


def texts(drawing):
    found = rendered(drawing).findall(".//{*}text")
    return [" ".join(text.text.split()) for text in found]


def overlaps(drawing):
    """The pairs of nodes that cover each other, as Graphviz measures them."""
    outlined = type(drawing)(drawing.digraph.copy())
    outlined.digraph.node_attr.update(shape="box", margin="0", width="0", height="0")
    words, boxes = [], []
    for node in rendered(outlined).findall(".//{*}g[@class='node']"):
        points = []
        for shape in node:
            numbers = re.findall(r"-?[\d.]+", shape.get("points") or shape.get("d") or "")
            points += np.array(numbers, float).reshape(-1, 2).tolist()
            if shape.get("rx"):
                x, y, radius = (float(shape.get(key)) for key in ("cx", "cy", "rx"))
                points += [[x - radius, y - radius], [x + radius, y + radius]]
        words.append(" ".join(text.text for text in node.findall("{*}text")))
        boxes.append([np.min(points, 0), np.max(points, 0)])
    low, high = np.swapaxes(boxes, 0, 1)
    depth = (np.minimum(high[:, None], high) - np.maximum(low[:, None], low)).min(-1)
    return [(words[i], words[j], depth[i, j]) for i, j in np.argwhere(np.triu(depth, 1) > 0)]


def architecture(drawing):
    """Its `boxes` and `blocks` as text, and its `edges` as (box, box, shape), without joints."""
    nodes, blocks, arrows = {}, [], []
    for line in drawing.digraph.body:
        if found := re.match(r"\t+(\w+) -> (\w+)", line):
            arrows.append((*found.groups(), getattr(_part(line), "style", "")))
        elif found := re.match(r"\t+(\w+) \[", line):
            nodes[found[1]] = _part(line)
        elif "labeljust" in line:
            blocks.append(" | ".join(_part(line).lines))
    boxes = {name: " | ".join(node.lines) for name, node in nodes.items() if name[0] == "n"}
    ends = {name for _, name, _ in arrows}
    letters = {name: x.label for name, x in nodes.items() if getattr(x, "shape", "") == "circle"}
    for a, b in itertools.product(letters.keys() & ends, letters.keys() - ends):
        arrows += [(a, b, "")] * (letters[a] == letters[b])

    def onward(name, text):
        for head, style in [(head, style) for tail, head, style in arrows if tail == name]:
            if head in boxes:
                yield boxes[head].split(" | ")[0], style or text
            else:
                is_shape = nodes[head].shape == "plaintext"
                yield from onward(head, nodes[head].label if is_shape else text)

    edges = [(box.split(" | ")[0], *end) for name, box in boxes.items() for end in onward(name, "")]
    in_order = sorted(boxes, key=lambda name: int(name[1:]))
    return SimpleNamespace(boxes=[boxes[x] for x in in_order], blocks=blocks[::-1], edges=edges)


def scale_on_a_slide(drawing):
    """By how much it may be enlarged on a slide of 13⅓ by 7½ inches."""
    svg = rendered(drawing)
    return min(960 / float(svg.get("width")[:-2]), 540 / float(svg.get("height")[:-2]))

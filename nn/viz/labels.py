"""What is written on a network, in Graphviz's HTML-like labels."""

import html
import re
from typing import Any

import numpy as np

from autograd._shared import typeset

from .describe import Column, Weight

_LETTERS = {"input": "x", "hidden": "h", "output": "y"}
_MOST_PIXELS = 56  # along a side
IMAGE = 2.4  # inches along a side


def size(label: str, points: int) -> Any:
    """How wide and high a label is at most, in inches."""
    lines = [html.unescape(re.sub("<.*?>", "", line)) for line in label.split("<br/>")]
    return np.array([max(map(typeset.ems, lines)) + 0.25, 1.25 * len(lines)]) * points / 72


def numbers(values: Any) -> str:
    texts = [typeset.number(v, 2) for v in np.ravel(values)]
    return texts[0] if len(texts) == 1 else f"({typeset.shortened(texts)})"


def gradient(values: Any) -> str:
    return typeset.font(f"∇ {numbers(values)}", "gradient")


def strength(size: Any, sizes: Any) -> float:
    """Where a gradient lies between the weakest and the strongest, by logarithms."""
    logs = np.log10(sizes)
    high = logs.max(where=np.isfinite(logs), initial=-300)
    low = logs.min(where=np.isfinite(logs), initial=high - 2) - 0.5
    return float(np.clip(np.nan_to_num((np.log10(size) - low) / (high - low)), 0, 1))


def spread(items: list[Any], most: int) -> list[Any]:
    """At most so many of the items, at even steps from the first to the last."""
    return [items[round(k)] for k in np.linspace(0, len(items) - 1, min(len(items), most))]


def symbol(letter: str, *neurons: int, layer: int | str = "") -> str:
    """Such as w₂₁⁽¹⁾. Neurons count from 1, as on a blackboard."""
    comma = "," if any(i >= 9 for i in neurons) else ""
    below = comma.join(str(i + 1) for i in neurons).translate(typeset.LOW)
    return letter + below + (f"({layer})".translate(typeset.HIGH) if layer else "")


def neuron_symbol(column: Column, *neurons: int) -> str:
    is_only_output = column.role == "output" and column.sources[0][0].number < column.number
    layer = "" if is_only_output else column.number
    return symbol(_LETTERS[column.role], *neurons, layer=layer)


def parameter_symbols(column: Column, *neurons: int) -> list[str]:
    """The weights from each source, and then the bias. An RNN's are the same at every step."""
    is_recurrent = column.sources[0][0].number == column.number
    layer = "" if is_recurrent else column.number
    letters, bias = ("v", "c") if is_recurrent and column.role == "output" else ("wu", "b")
    weights = [symbol(x if neurons else x.upper(), *neurons, layer=layer) for x in letters]
    return [*weights[: len(column.sources)], symbol(bias, *neurons[:1], layer=layer)]


def weight(w: Weight, as_symbol: bool) -> str:
    is_from_state = w.source is not w.target.sources[0][0]
    label = parameter_symbols(w.target, w.i, w.j)[is_from_state] if as_symbol else numbers(w.value)
    if w.target.deltas is None:
        return label
    return f"{label}<br/>{gradient(w.target.deltas[w.i] * w.source.values[w.j])}"


def equation(column: Column) -> str:
    """Such as h⁽¹⁾ = relu(W⁽¹⁾x + b⁽¹⁾)."""
    *matrices, bias = parameter_symbols(column)
    terms = [w + neuron_symbol(x) for w, (x, _) in zip(matrices, column.sources, strict=True)]
    formula = " + ".join(terms if column.bias is None else [*terms, bias])
    for name in column.activation.split(", "):
        formula = formula if name == "identity" else f"{name}({formula})"
    return f"{neuron_symbol(column)} = {formula}"


def image(values: Any, shape: tuple[int, ...]) -> str:
    """A table with a cell for each pixel. It needs no image file."""
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,)) or np.prod(shape) != values.size:
        raise ValueError(
            f"image_shape must be (height, width) or (height, width, 3), and hold x's "
            f"{values.size} values, but it is {shape}."
        )
    stride = -(-max(shape[:2]) // _MOST_PIXELS)
    pixels = np.atleast_3d(values.reshape(shape))[::stride, ::stride].astype(float)
    pixels[~np.isfinite(pixels)] = 0
    pixels = pixels - min(pixels.min(), 0)
    levels = np.rint(255 * pixels / max(pixels.max(), 1) * np.ones(3)).astype(np.uint8)
    size = int(72 * IMAGE / max(levels.shape[:2]))
    cell = f'<td width="{size}" height="{size}" fixedsize="true" bgcolor="#{{}}"></td>'
    rows = ["".join(cell.format(bytes(rgb).hex()) for rgb in row) for row in levels]
    return typeset.table(rows, 'cellpadding="0" bgcolor="black"')

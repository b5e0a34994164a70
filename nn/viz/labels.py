"""What is written on a network, in Graphviz's HTML-like labels."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from autograd import Drawing

from .describe import Column

_LOW = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_HIGH = str.maketrans("0123456789()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾")
_LETTERS = {"input": "x", "hidden": "h", "output": "y"}
_MOST_PIXELS = 56  # along a side


def text(words: str) -> str:
    return "<br/>".join(map(Drawing.escape, words.split("\n")))


def size(label: str, points: int) -> Any:
    """About how wide and high a label is, in inches."""
    lines = [re.sub("<.*?>", "", line) for line in label.split("<br/>")]
    return np.array([0.55 * max(map(len, lines)) + 0.3, 1.15 * len(lines)]) * points / 72


def coloured(label: str, meaning: str) -> str:
    return f'<font color="{Drawing.palette[meaning]}">{label}</font>'


def numbers(values: Any) -> str:
    texts = [Drawing.number(v, 2) for v in np.ravel(values)]
    shown = ", ".join(texts if len(texts) < 5 else [*texts[:3], "…"])
    return shown if len(texts) == 1 else f"({shown})"


def gradient(values: Any) -> str:
    return coloured(f"∇ {numbers(values)}", "gradient")


def symbol(letter: str, *neurons: int, layer: int | str = "") -> str:
    """Such as w₂₁⁽¹⁾. Neurons count from 1, as on a blackboard."""
    comma = "," if any(i >= 9 for i in neurons) else ""
    below = comma.join(str(i + 1) for i in neurons).translate(_LOW)
    return letter + below + (f"({layer})".translate(_HIGH) if layer else "")


def neuron_symbol(column: Column, *neurons: int) -> str:
    layer = "" if column.role == "output" else column.number
    return symbol(_LETTERS[column.role], *neurons, layer=layer)


def parameter_symbols(column: Column, *neurons: int) -> list[str]:
    """The weights from each source, and then the bias. An RNN's are the same at every step."""
    is_recurrent = column.sources[0][0].number == column.number
    layer = "" if is_recurrent else column.number
    letters = ("wu" if neurons else "WU")[: len(column.sources)]
    weights = [symbol(letter, *neurons, layer=layer) for letter in letters]
    return [*weights, symbol("b", *neurons[:1], layer=layer)]


def equation(column: Column) -> str:
    """Such as h⁽¹⁾ = relu(W⁽¹⁾x + b⁽¹⁾)."""
    *matrices, bias = parameter_symbols(column)
    terms = [w + neuron_symbol(x) for w, (x, _) in zip(matrices, column.sources, strict=True)]
    formula = " + ".join(terms if column.bias is None else [*terms, bias])
    for name in column.activation.split(", "):
        formula = formula if name == "identity" else f"{name}({formula})"
    return f"{neuron_symbol(column)} = {formula}"


def image(values: Any, shape: tuple[int, ...], side: float) -> str:
    """A table with a cell for each pixel, about `side` points across. It needs no image file."""
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,)) or np.prod(shape) != values.size:
        raise ValueError(
            f"image_shape must be (height, width) or (height, width, 3), and hold x's "
            f"{values.size} values, but it is {shape}."
        )
    stride = -(-max(shape[:2]) // _MOST_PIXELS)
    pixels = np.nan_to_num(np.atleast_3d(values.reshape(shape))[::stride, ::stride], False, 0, 0, 0)
    pixels = pixels - min(pixels.min(), 0)
    levels = np.rint(255 * pixels / max(pixels.max(), 1) * np.ones(3)).astype(np.uint8)
    size = int(side / max(levels.shape[:2]))
    cell = f'<td width="{size}" height="{size}" fixedsize="true" bgcolor="#{{}}"></td>'
    rows = ["".join(cell.format(bytes(rgb).hex()) for rgb in row) for row in levels]
    table = '<table border="0" cellspacing="0" cellpadding="0" bgcolor="black">'
    return f"{table}<tr>{'</tr><tr>'.join(rows)}</tr></table>"

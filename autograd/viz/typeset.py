"""How all pictures set their text, in Graphviz's HTML-like labels. `nn` uses it too."""

import html
from typing import Any

import numpy as np

FONT = "Helvetica,Arial,sans-serif"
# After Okabe and Ito, so that colour-blind readers can tell them apart.
COLOURS = {
    "input": "#d9eefb",
    "parameter": "#fde9bf",
    "layer": "#fde9bf",
    "operation": "#f4f4f4",
    "output": "#c9ecdf",
    "prediction": "#007a59",
    "positive": "#0072b2",
    "negative": "#e69f00",
    "gradient": "#7b2d8e",
    "alarm": "#d40000",
    "off": "#333333",
    "line": "#555555",
}
LOW = str.maketrans("t+−0123456789", "ₜ₊₋₀₁₂₃₄₅₆₇₈₉", " ")
HIGH = str.maketrans("0123456789()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾")
_LONGEST = 300  # characters on a line. Graphviz fails on 16,384 bytes.
_NARROW = " .,:()[]/-·fijlrt₀₁₂₃₄₅₆₇₈₉⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾"
_USUAL = "0123456789abcdeghknopqsuvxyzL+−×=∂∇?"


def escape(text: str) -> str:
    """Any text, so that an HTML-like label of Graphviz shows it as typed, up to a length."""
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST - 20]}…{text[-19:]}"
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text) or " "
    return html.escape(visible).replace("\\", "\\\\").replace("]", "&#93;")


def number(x: Any, digits: int = 4) -> str:
    """`x` to so many digits. An exact number, or a whole part, keeps up to four."""
    if np.iscomplexobj(x):
        return f"{number(x.real, digits)}+{number(x.imag, digits)}j".replace("+-", "-")
    if not isinstance(x, float | np.floating):
        return str(x)
    x = float(x) + 0  # adding 0 turns -0 into 0
    if f"{x:.4g}" == f"{x:.7g}":
        digits = max(digits, 4)
    text = f"{x:.0f}" if 10 ** (digits - 1) <= abs(x) < 1e4 else f"{x:.{digits}g}"
    return text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def shortened(texts: list[str], separator: str = ", ", most: int = 4) -> str:
    return separator.join(texts if len(texts) <= most else [*texts[: most - 3], "…", texts[-1]])


def ems(text: str) -> float:
    """A width that the text does not exceed. Only Graphviz knows the true one."""
    return sum(0.45 if c in _NARROW else 0.65 if c in _USUAL else 1.1 for c in text)


def stacked(lines: list[str]) -> str:
    return "<br/>".join(map(escape, lines))


def font(label: str, meaning: str = "", points: int = 0) -> str:
    """In the colour that has this meaning, or else in black."""
    size = f' point-size="{points}"' if points else ""
    return f'<font color="{COLOURS.get(meaning, "black")}"{size}>{label}</font>'


def table(rows: list[str], look: str = 'cellpadding="2"') -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" {look}>{body}</table>'

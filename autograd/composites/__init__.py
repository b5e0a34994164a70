"""NumPy functions written with other NumPy functions, so that they need no rule."""

from . import arrange, curves, elementwise, linalg, products, statistics  # noqa: F401

"""NumPy functions written with other NumPy functions, so that they need no rule."""

from . import arrange, elementwise, linalg, products, statistics

__all__ = ["arrange", "elementwise", "linalg", "products", "statistics"]

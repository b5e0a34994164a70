"""NumPy functions written with other NumPy functions, so that they need no rule."""

from . import arrange, curves, elementwise, fft, linalg, products, ranks, statistics

__all__ = ["arrange", "curves", "elementwise", "fft", "linalg", "products", "ranks", "statistics"]

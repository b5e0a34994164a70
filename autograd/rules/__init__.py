"""The primitives, a file per family. Each has a rule, for speed or for numerical stability."""

from . import elementwise, index, linalg, products, reduce, shape, spectra, steps

__all__ = ["elementwise", "index", "linalg", "products", "reduce", "shape", "spectra", "steps"]

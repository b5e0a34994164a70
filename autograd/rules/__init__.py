"""The primitives, a file per family. Each has a rule, for speed or for numerical stability."""

from . import elementwise, fft, index, linalg, products, reduce, shape, spectra, steps  # noqa: F401

"""The primitives, a file per family. Each has a rule, for speed or for numerical stability."""

from importlib import import_module

# Each fills the table. A plain import would not run where Python's imports are lazy.
for _family in ("elementwise", "fft", "index", "linalg", "products", "reduce", "shape", "steps"):
    import_module(f"{__name__}.{_family}")

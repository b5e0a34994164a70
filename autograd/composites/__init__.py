"""NumPy functions written with other NumPy functions, so that they need no rule."""

from importlib import import_module

# Each fills the table. A plain import would not run where Python's imports are lazy.
for _family in ("arrange", "curves", "elementwise", "linalg", "products", "statistics"):
    import_module(f"{__name__}.{_family}")

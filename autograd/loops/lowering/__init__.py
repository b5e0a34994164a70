"""A loop over NumPy calls as a loop over single numbers, which Python or Numba can run.

`loop` writes the function. It has `calls` (with `products` and `matrices`) put each NumPy call in
terms of `entries`, which are formulas for whole arrays, and `writer` makes lines of those.
Whatever they cannot express raises `NotImplementedError`, and the loop then runs on NumPy.
"""

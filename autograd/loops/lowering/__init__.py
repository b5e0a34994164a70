"""A loop over NumPy calls as a loop over single numbers, which Python or Numba can run.

`loop` writes the function, and `running` calls it. `calls`, `moving` and `products` put each NumPy
call in terms of `entries`, which are formulas for whole arrays, and `writer` makes lines of those.
Whatever they cannot express raises `NotImplementedError`, and the loop then runs on NumPy.
"""

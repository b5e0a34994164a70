"""Finite differences, for the solvers' tests."""

import numpy as np


def differences(f, x, h=1e-5):
    """The Jacobian of `f` at the vector `x`, with an error of the order of h**4."""
    steps = h * np.eye(len(x))
    columns = [8 * (f(x + e) - f(x - e)) - (f(x + 2 * e) - f(x - 2 * e)) for e in steps]
    return np.stack(columns, axis=-1) / (12 * h)

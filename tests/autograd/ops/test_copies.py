"""A graph keeps the constants that it saw, and each only once."""

import numpy as np
from helpers import leaf, peak_bytes
from numpy.testing import assert_array_equal

import autograd as ag


def test_an_unchanged_constant_is_kept_once():
    matrix = np.eye(400)

    def power(x):
        for _ in range(60):
            x = matrix @ x
        return x.sum()

    assert peak_bytes(lambda: ag.grad(power)(np.ones(400))) < 3 * matrix.nbytes


def test_a_constant_that_changes_in_one_entry_is_kept_again():
    x, weights = leaf(np.ones(5000)), np.zeros(5000)
    before = x @ weights
    weights[-1] = 3
    (before + x @ weights).backward()
    assert_array_equal(x.grad[-2:], [0, 3])

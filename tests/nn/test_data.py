"""`split` and `batches`."""

import numpy as np
from numpy.testing import assert_array_equal
from training_runs import X

import nn


def test_split_and_batches_keep_every_sample_with_its_label():
    numbers = np.arange(10)
    parts = nn.split(2 * numbers, numbers, 0.3, rng=0)
    shuffled = list(nn.batches(2 * numbers, numbers, 4, rng=0))
    assert [[len(b) for _, b in each] for each in (parts, shuffled)] == [[7, 3], [4, 4, 2]]
    for each in (parts, shuffled):
        a, b = map(np.concatenate, zip(*each, strict=True))
        assert_array_equal(a, 2 * b)
        assert sorted(b) == list(numbers) != list(b)


def test_the_seed_alone_decides_a_split():
    held = [nn.split(X, np.arange(100), rng=seed)[1][1].tolist() for seed in (7, 7, 8)]
    assert held[0] == held[1] != held[2]

"""Filling an array piece by piece costs no copy of the whole for each piece."""

import contextlib

import numpy
import pytest
from helpers import peak_bytes
from numpy.testing import assert_allclose

import autograd as ag
import autograd.numpy as np

WIDTH = 96


def by_index(u, decay):
    for i in range(1, len(u)):
        u[i, 1:] = decay * u[i - 1, 1:]


def by_a_held_slice(u, decay):
    right = u[:, 1:]
    for i in range(1, len(u)):
        right[i] = decay * right[i - 1]


def by_zipped_rows(u, decay):
    for above, row in zip(u[:-1], u[1:], strict=True):  # noqa: RUF007
        row[1:] = decay * above[1:]


def by_a_transpose(u, decay):
    columns = u.T
    for i in range(1, len(u)):
        columns[1:, i] = decay * u.T[1:, i - 1]


def by_a_reshape(u, decay):
    for i in range(1, len(u)):
        u.reshape(-1)[i * WIDTH + 1 : (i + 1) * WIDTH] = decay * u[i - 1, 1:]


@pytest.mark.parametrize(
    ("fill", "mode"),
    [
        (by_index, contextlib.nullcontext),
        (by_a_held_slice, contextlib.nullcontext),
        (by_zipped_rows, contextlib.nullcontext),
        (by_a_transpose, contextlib.nullcontext),
        (by_a_reshape, contextlib.nullcontext),
        (by_index, ag.detect_anomaly),
    ],
)
def test_memory_grows_with_the_rows_and_not_with_their_square(fill, mode):
    def corner(decay, rows):
        u = np.ones((rows, WIDTH))
        fill(u, decay)
        return u[-1, -1]  # decay ** (rows - 1)

    def check(rows):
        with mode():
            assert_allclose(ag.grad(corner)(0.99, rows), (rows - 1) * 0.99 ** (rows - 2))

    assert peak_bytes(lambda: check(200)) < 7 * peak_bytes(lambda: check(50))


def test_an_old_detached_tensor_keeps_its_values_and_no_history():
    table = ag.Tensor(numpy.zeros((50, WIDTH)))
    table[0] = -1
    old = table.detach()

    def overwrite():
        for i in range(1500):
            table[i % 50] = i

    assert peak_bytes(overwrite) < 15 * table.nbytes
    assert_allclose(old.data.sum(1), [-WIDTH] + [0] * 49)


@pytest.mark.parametrize("view", [lambda u: u[:, 1:-1], lambda u: u[1:]])
def test_a_row_of_a_held_slice_is_written_without_a_copy_of_the_whole(view):
    u = ag.Tensor(np.zeros((1000, 128)))
    held = view(u)
    for i in range(3):  # the first two copy it
        held[i] = 1.0
    buffer = u._value._buffer
    held[5] = 1.0
    assert u._value._buffer is buffer

"""Losses and accuracy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import nn
from nn.losses import LOSSES

rng = np.random.default_rng(0)
Z, WEIGHTS, LABELS = rng.normal(size=(3, 4)), rng.uniform(0.1, 0.9, (3, 4)), np.array([3, 0, 1])


@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("loss", LOSSES)
def test_losses_are_right_in_prediction_and_target(loss, reduction):
    z = Z - 3 * (loss is nn.nll_loss)  # log-probabilities are negative
    assert ag.gradcheck(lambda z, y: loss(z, y, reduction), z, WEIGHTS, order=2)
    assert loss(z.astype(np.float32), WEIGHTS, reduction).dtype == np.float32


def test_the_quadratic_loss_sums_over_outputs():
    assert nn.quadratic_loss(Z, WEIGHTS).item() == pytest.approx(4 * np.mean((Z - WEIGHTS) ** 2))


def test_two_labels_on_one_sample():
    y = np.array([[1.0, 0, 1, 0]])
    assert_allclose(ag.grad(nn.cross_entropy)(Z[:1], y), 2 * nn.softmax(Z[:1]) - y)
    assert nn.cross_entropy(900 * y, y).item() == pytest.approx(2 * np.log(2))


def test_saturated_logits_keep_their_gradient():
    gradient = ag.grad(nn.binary_cross_entropy_with_logits)
    assert_allclose(gradient(np.array([0.0, -60, 60]), [0.25, 1, 0], "sum"), [0.25, -1, 1])
    assert_allclose(ag.grad(nn.cross_entropy)(np.array([[1e4, 0]]), [1]), [[1, -1]])


@pytest.mark.parametrize(
    "labels",
    [
        [3, 0, 1],
        LABELS * 1.0,
        LABELS[:, None],
        LABELS.astype(np.uint8),
        pd.Series(LABELS, [9, 8, 7]),
    ],
)
def test_labels_as_users_hold_them(labels):
    expected = -nn.log_softmax(Z)[range(3), LABELS].mean()
    assert nn.cross_entropy(Z, labels).item() == pytest.approx(expected)
    assert_array_equal(nn.one_hot(labels, 4), np.eye(4)[LABELS])
    assert nn.accuracy(np.eye(4)[[3, 0, 2]], labels) == 2 / 3


def test_accuracy_reads_one_output_as_a_logit():
    assert nn.accuracy([[2.0], [-1.0], [0.3], [0.3]], [1, 0, 0, 1]) == 0.75
    assert nn.accuracy([[np.nan, 0]], [0]) == 0


def test_accuracy_with_several_labels_or_none():
    logits = [[3, 1, 2], [3, 2, 1], [-1, -2, -3], [1, -2, -3]]
    rows = [[1, 0, 1], [1, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert [nn.accuracy([z], [y]) for z, y in zip(logits, rows, strict=True)] == [1, 0, 1, 0]


def test_a_vector_is_ambiguous_in_the_quadratic_loss():
    with pytest.raises(ValueError, match=r"\(1, -1\) for one"):
        nn.quadratic_loss([3.0, 1.0], [0, 0])
    assert nn.quadratic_loss([[3.0], [1.0]], [[0], [0]]).item() == 5
    assert nn.quadratic_loss([[3.0, 1.0]], [[0, 0]]).item() == 10

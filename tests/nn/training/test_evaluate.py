"""`predict` and validation."""

import numpy as np
import pandas as pd
import pytest
from training_runs import X, train, y

import nn


def test_predict_works_in_batches_and_leaves_each_mode_as_it_was():
    sizes, many = [], np.tile(X, (25, 1))
    first, second = nn.Dropout(0.5), nn.Dropout(0.5).eval()
    model = nn.Sequential(nn.Linear(2, 3), first, second, lambda h: sizes.append(len(h)) or h)
    outputs = nn.predict(model, pd.DataFrame(many))
    assert type(outputs) is np.ndarray
    assert sizes == [1024, 1024, 452]
    assert [model.training, first.training, second.training] == [True, True, False]
    assert outputs == pytest.approx(model[0](many).data, abs=1e-6)
    assert nn.predict(model, X[:0]).shape == (0, 3)
    assert nn.predict(nn.Linear(2000, 1), np.ones(2000)).shape == (1,)
    with pytest.raises(ValueError, match="2 features"):
        nn.predict(model, np.ones((4, 5)))
    assert first.training


def test_a_small_positive_logit_counts_as_yes_in_validation():
    model, signs = nn.Linear(1, 1), np.sign(X[:, :1])
    model.weight.assign([[0.1]])
    options = {"loss": nn.binary_cross_entropy_with_logits, "lr": 0, "epochs": 1}
    history = train(signs, signs > 0, model, validation=(signs, signs > 0), **options)[1]
    assert history.val_accuracy == [1]


def test_samples_that_are_single_numbers():
    model = nn.Sequential(lambda x: x[:, None], nn.Linear(1, 2, rng=0))
    history = train(X[:, 0], y, model, validation=(X[:7, 0], y[:7]))[1]
    assert history.val_loss[-1] == nn.cross_entropy(model(X[:7, 0]), y[:7]).item()


@pytest.mark.parametrize(
    ("loss", "targets", "has_classes"),
    [
        (nn.mse_loss, np.eye(2)[y], True),
        (nn.cross_entropy, 0.1 + 0.8 * np.eye(2)[y], True),
        (lambda z, y: nn.cross_entropy(z, y), y, True),
        (nn.mse_loss, 0.1 + 0.8 * np.eye(2)[y], False),
        (nn.mse_loss, np.ones((100, 2)), False),
        (lambda z, y: nn.mse_loss(z.sum(-1), y), y + 1, False),
    ],
)
def test_accuracy_is_recorded_where_there_are_classes(loss, targets, has_classes):
    model, history = train(X, targets, loss=loss, epochs=1, validation=(X, targets))
    assert history.val_accuracy == [nn.accuracy(model(X), y)] * has_classes

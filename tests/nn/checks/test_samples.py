"""Data as users hold it, and input that is refused."""

import numpy as np
import pandas as pd
import pytest
from helpers import peak_bytes
from training_runs import X, train, y

import nn


@pytest.mark.parametrize(
    "data",
    [
        (X.tolist(), y.tolist()),
        (X, y * 1.0),
        (X, y == 1),
        (X.astype(object), y),
        (X, y[:, None]),
        (np.asfortranarray(X), y.astype(np.uint8)),
        (pd.DataFrame(X, range(100, 0, -1)), pd.Series(y, range(100))),
        (pd.DataFrame(X).convert_dtypes(), pd.Series(y, dtype="category")),
    ],
)
def test_data_as_users_hold_it(data):
    assert train(*data)[1].train_loss == pytest.approx(train()[1].train_loss, rel=1e-5)


def test_pixels_of_bytes():
    pixels = (abs(X) * 60).astype(np.uint8)
    assert train(pixels)[1] == train(pixels * 1.0)[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": y[:-1]}, r"\(100, 2\).*\(99,\)"),
        ({"X": np.ones((100, 3))}, "2 features"),
        ({"X": np.where(X[7, 1] == X, np.nan, X)}, r"X\[7, 1\].*NaN"),
        ({"X": pd.DataFrame({"a": [None, *X[1:, 0]], "b": y}).convert_dtypes()}, "missing"),
        ({"X": [[1, 2], [3]], "y": [0, 1]}, "one length"),
        ({"y": np.array(["no", "yes"])[y]}, "text.*np.unique"),
        ({"y": pd.Series(["no", "yes"] * 50)}, "text.*np.unique"),
        ({"y": np.r_[y[:-1], 2]}, "label 2"),
        ({"validation": (X, y - 1)}, "label -1"),
        ({"validation": X}, "pair"),
        ({"X": pd.DataFrame(X), "validation": (pd.DataFrame(X)[[1, 0]], y)}, "another order"),
        ({"X": pd.DataFrame(X), "validation": (pd.DataFrame(X, columns=[0, 2]), y)}, "other col"),
        ({"optimizer": nn.Adam}, "optimizer itself"),
        ({"loss": "cross_entropy"}, "function"),
        ({"loss": nn.mse_loss}, "one_hot"),
        ({"patience": 2}, "validation"),
        ({"callback": "plot"}, "callback"),
        ({"compile": "numba"}, "native"),
        ({"order": "random"}, "shuffle"),
        ({"batch_size": 0}, "batch_size"),
        ({"schedule": "linear"}, "cosine"),
        ({"optimizer": nn.SGD([nn.Parameter(1.0)], 0.1)}, "none of this model's"),
    ],
)
def test_bad_input_is_refused_before_training(options, message):
    model = nn.MLP([2, 2], rng=0)
    before = model.layers[0].weight.tolist()
    with pytest.raises((ValueError, TypeError), match=message):
        train(model=model, **options)
    assert model.layers[0].weight.tolist() == before


def test_floats_beside_bools_do_not_become_python_objects():
    frame = pd.get_dummies(pd.DataFrame({"age": np.ones(2000), "city": list("abcdefghij") * 200}))
    model = nn.Linear(11, 1)
    as_floats = peak_bytes(lambda: nn.predict(model, frame.to_numpy(float)))
    assert peak_bytes(lambda: nn.predict(model, frame)) < 1.5 * as_floats

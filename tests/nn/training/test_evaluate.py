"""`predict` and validation."""

import contextvars
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import peak_bytes
from training_runs import X, train, y

import autograd as ag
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


class TwoHeads(nn.Module):
    def __init__(self):
        self.scores, self.size = nn.Linear(2, 2, rng=0), nn.Linear(2, 1, rng=1)

    def forward(self, x):
        return {"scores": self.scores(x), "rest": (self.size(x), None)}


@pytest.mark.parametrize("rows", [1, 2, 2500])
def test_a_model_with_several_outputs(rows):
    model, many, labels = TwoHeads(), np.resize(X, (rows, 2)), np.resize(y, rows)

    def loss(outputs, y):
        return nn.cross_entropy(outputs["scores"], y) + np.mean(outputs["rest"][0] ** 2)

    history = train(model=model, loss=loss, validation=(many, labels), epochs=1)[1]
    outputs = nn.predict(model, many)
    assert outputs["rest"][0] == pytest.approx(model.size(many).data, abs=1e-6)
    assert history.val_loss == pytest.approx([loss(outputs, labels).item()], rel=1e-5)
    assert history.val_accuracy == [nn.accuracy(outputs["scores"], labels)]


def test_an_output_without_rows_validates_but_is_no_prediction():
    model = nn.Sequential(nn.Linear(2, 2, rng=0), lambda z: (z, np.mean(z**2)))
    many, labels = np.tile(X, (25, 1)), np.tile(y, 25)

    def loss(outputs, y):
        return nn.cross_entropy(outputs[0], y) + outputs[1]

    history = train(model=model, loss=loss, validation=(many, labels), epochs=1)[1]
    assert history.val_loss == pytest.approx([loss(model(X), y).item()], rel=1e-5)
    with pytest.raises(ValueError, match="a row for each"):
        nn.predict(model, X)


def test_predict_turns_dropout_off_in_its_own_thread_alone():
    seen = []

    def look_from_another_thread(x):
        with ThreadPoolExecutor(1) as pool:
            seen.append(pool.submit(contextvars.Context().run, lambda: model.training).result())
        return x

    model = nn.Sequential(look_from_another_thread, nn.Dropout(0.5))
    assert nn.predict(model, X).tolist() == X.tolist()
    assert seen == [True]


def test_a_forward_may_turn_its_dropout_on_in_predict():
    dropout = nn.Dropout(0.5, rng=0).eval()
    assert np.any(nn.predict(nn.Sequential(lambda x: dropout.train()(x)), X) == 0)
    assert not dropout.training


def test_predict_reaches_a_compiled_part():
    dropout = nn.Dropout(0.5)
    model = nn.Sequential(ag.compile(dropout))
    with ag.no_grad():
        for _ in range(4):
            assert np.any(model(X) == 0)
            assert nn.predict(model, X).tolist() == X.tolist()


def test_predict_minds_the_columns_that_fit_saw(tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b"])
    model, restored = train(frame)[0], nn.MLP([2, 16, 2])
    nn.save(model, tmp_path / "w"), nn.load(restored, tmp_path / "w")
    for each in (model, restored):
        assert nn.predict(each, frame).tolist() == nn.predict(each, X).tolist()
        with pytest.raises(ValueError, match="another order"):
            nn.predict(each, frame[["b", "a"]])
        assert nn.predict(each, frame.iloc[0]).tolist() == nn.predict(each, X[0]).tolist()
        with pytest.raises(ValueError, match="another order"):
            nn.predict(each, frame[["b", "a"]].iloc[0])
        with pytest.raises(ValueError, match="another order"):
            train(frame[["b", "a"]], model=each)
        with pytest.raises(ValueError, match=r"other columns \(b, c\)"):
            nn.predict(each, frame.rename(columns={"b": "c"}))


@pytest.mark.parametrize(
    ("loss", "targets"),
    [
        (nn.cross_entropy, 0.1 + 0.8 * np.eye(2)[y]),
        (nn.binary_cross_entropy_with_logits, y[:, None]),
    ],
)
def test_a_wrapped_loss_gets_its_accuracy(loss, targets):
    def accuracies(loss):
        model = nn.MLP([2, 4, targets.shape[1]], rng=0)
        return train(X, targets, model, loss=loss, validation=(X, targets))[1].val_accuracy

    assert accuracies(lambda z, y: loss(z, y)) == accuracies(loss) != []
    assert accuracies(ag.compile(loss)) == accuracies(loss)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_many_outputs_are_judged_in_parts_as_they_would_be_whole(reduction):
    model, loss = nn.Linear(2, 300, rng=0), partial(nn.cross_entropy, reduction=reduction)
    many, labels = np.tile(X, (25, 1)), np.arange(2500) % 3
    history = train(X, y, model, loss=loss, validation=(many, labels), epochs=1)[1]
    assert history.val_loss == pytest.approx([loss(model(many), labels).item()], rel=1e-5)
    assert history.val_accuracy == pytest.approx([nn.accuracy(model(many), labels)])


def test_a_loss_that_is_no_mean_sees_few_outputs_all_at_once():
    def worst(z, y):
        return abs(z - y).max()

    many = np.random.default_rng(0).normal(size=(3000, 2))
    model, history = train(X, X, loss=worst, validation=(many, many), epochs=1)
    assert history.val_loss == pytest.approx([worst(model(many), many).item()])


@pytest.mark.parametrize(
    "reduce", [np.max, np.sum, lambda e: np.sqrt(e.mean()), lambda e: e.sum() + 1000]
)
def test_any_loss_of_many_outputs_is_that_of_the_whole_set(reduce):
    def loss(z, y):
        return reduce((z * y[:, None]) ** 2)

    many, weights = np.tile(X, (50, 1)), np.maximum(np.linspace(-1, 1, 5000), 0)
    model = nn.Linear(2, 300, rng=0)
    history = train(X, y, model, loss=loss, validation=(many, weights), epochs=1)[1]
    assert history.val_loss == pytest.approx([loss(model(many), weights).item()], rel=1e-5)


def test_fit_needs_memory_for_a_batch_and_not_for_all_outputs():
    def peak(n):
        data = np.ones((n, 4), np.float32), np.arange(n) % 500
        options = {"validation": data, "epochs": 1, "batch_size": 256}
        return peak_bytes(lambda: train(*data, nn.MLP([4, 500], rng=0), **options))

    assert peak(12_000) < 1.5 * peak(2_100)

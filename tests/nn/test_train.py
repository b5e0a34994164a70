"""`fit`: its options, and its compiled step."""

import gc
import pickle
import sys
import tracemalloc
from functools import partial

import pandas as pd
import pytest
from numpy.testing import assert_equal
from training_runs import X, train, y

import autograd as ag
import nn


def test_the_seed_fixes_the_run_compiled_or_not():
    first, eager, other = train()[1], train(compile=False)[1], train(rng=1)[1]
    assert first == train()[1] == eager != other


@pytest.mark.slow
def test_a_native_step_gives_the_same_weights():
    eager, native = (train(compile=compile)[0].state_dict() for compile in (False, "native"))
    assert_equal(native, eager)


def test_a_native_step_needs_numba(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    with pytest.raises(ImportError, match="native"):
        train(compile="native")


def test_it_learns_and_records_each_epoch():
    model, history = train(epochs=40, validation=(X, y))
    assert len(history.train_loss) == len(history.val_loss) == 40
    assert history.val_accuracy[-1] == nn.accuracy(model(X), y) > 0.85
    assert history.val_loss[-1] == nn.cross_entropy(model(X), y).item()
    assert [len(axes.lines) for axes in history.plot().axes] == [2, 1]


def test_a_callback_sees_each_epoch_and_may_stop_the_run():
    seen = []

    def callback(epoch, model, history):
        seen.append((epoch, len(history.val_loss), nn.cross_entropy(model(X), y).item()))
        return epoch == 2

    history = train(epochs=9, validation=(X, y), callback=callback)[1]
    assert seen == [(i, i + 1, loss) for i, loss in enumerate(history.val_loss)]
    assert history == train(epochs=3, validation=(X, y))[1]


@pytest.mark.parametrize(
    "loss", [nn.binary_cross_entropy_with_logits, partial(nn.quadratic_loss, reduction="sum")]
)
def test_a_single_output_takes_a_vector_of_targets(loss):
    def history(y):
        return train(X, y, nn.MLP([2, 4, 1], rng=0), loss=loss, validation=(X, y))[1]

    assert history(y) == history(pd.Series(y)) == history(y[:, None])


def test_dropout_may_follow_a_schedule():
    def fade(epoch, model, history):
        model.dropout.p /= 2

    assert train(callback=fade)[1] == train(callback=fade, compile=False)[1] != train()[1]


def test_the_training_loss_weighs_a_short_last_batch_by_its_size():
    for size in (33, None):
        model, history = train(model=nn.MLP([2, 2], rng=0), lr=0, batch_size=size, epochs=1)
        assert history.train_loss[0] == pytest.approx(nn.cross_entropy(model(X), y).item())


def test_only_our_own_parts_are_compiled_unasked(monkeypatch):
    compiled = []
    monkeypatch.setattr(ag, "compile", lambda f, native: compiled.append(f) or f)
    theirs = nn.MLP([2, 3, 2], lambda x: x * x)
    counts = []
    for options in ({}, {"compile": False}, {"model": theirs}, {"model": theirs, "compile": True}):
        train(**options)
        counts.append(len(compiled))
    assert counts == [1, 1, 1, 2]


@pytest.mark.parametrize("compile", [True, False])
def test_memory_stays_flat_without_the_cycle_collector(compile):
    used = []
    gc.disable()
    tracemalloc.start()
    try:
        train(
            model=nn.MLP([2, 4000, 2], rng=0),
            epochs=30,
            validation=(X, y),
            compile=compile,
            schedule=lambda epoch: used.append(tracemalloc.get_traced_memory()[0]) or 0.01,
        )
    finally:
        tracemalloc.stop()
        gc.enable()
    assert used[-1] - used[5] < 32 * 4000 * 4  # less than one hidden layer of one batch


def test_an_unpickled_model_trains_like_the_original():
    model = nn.MLP([2, 4, 2], rng=0)
    twin = pickle.loads(pickle.dumps(model))  # its dtypes are equal to NumPy's, but other objects
    assert train(model=twin)[1] == train(model=model)[1]

"""`split`, `batches`, `fit` and `select`."""

import gc
import io
import itertools
import multiprocessing
import pickle
import sys
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal

import autograd as ag
import nn
from autograd.mode import MODE

X = np.random.default_rng(0).normal(size=(100, 2))
y = (X[:, 0] * X[:, 1] > 0).astype(int)


def train(X=X, y=y, model=None, lr=0.03, **options):
    model = model or nn.MLP([2, 16, 2], dropout=0.1, rng=0)
    defaults = {"loss": nn.cross_entropy, "epochs": 4, "rng": 0, "progress": False}
    defaults["optimizer"] = nn.Adam(model.parameters(), lr)
    return model, nn.fit(model, X, y, **defaults | options)


def test_split_and_batches_keep_every_sample_with_its_label():
    numbers = np.arange(10)
    parts = nn.split(2 * numbers, numbers, 0.3, rng=0)
    shuffled = list(nn.batches(2 * numbers, numbers, 4, rng=0))
    assert [[len(b) for _, b in each] for each in (parts, shuffled)] == [[7, 3], [4, 4, 2]]
    for each in (parts, shuffled):
        a, b = map(np.concatenate, zip(*each, strict=True))
        assert_array_equal(a, 2 * b)
        assert sorted(b) == list(numbers) != list(b)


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


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_bar_shows_in_a_terminal_alone(monkeypatch):
    terminal, file = Terminal(), io.StringIO()
    for stream in (terminal, file, None):
        monkeypatch.setattr(sys, "stderr", stream)
        train(progress=True)
    assert "16/16" in terminal.getvalue()
    assert file.getvalue() == ""


def test_a_callback_sees_each_epoch_and_may_stop_the_run():
    seen = []

    def callback(epoch, model, history):
        seen.append((epoch, len(history.val_loss), nn.cross_entropy(model(X), y).item()))
        return epoch == 2

    history = train(epochs=9, validation=(X, y), callback=callback)[1]
    assert seen == [(i, i + 1, loss) for i, loss in enumerate(history.val_loss)]
    assert history == train(epochs=3, validation=(X, y))[1]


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


@pytest.mark.parametrize(
    "loss", [nn.binary_cross_entropy_with_logits, partial(nn.quadratic_loss, reduction="sum")]
)
def test_a_single_output_takes_a_vector_of_targets(loss):
    def history(y):
        return train(X, y, nn.MLP([2, 4, 1], rng=0), loss=loss, validation=(X, y))[1]

    assert history(y) == history(pd.Series(y)) == history(y[:, None])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_one_input_and_a_wide_layer_learn_a_sine(seed):
    x = np.linspace(0, 1, 100)[:, None]
    wave, model = np.sin(2 * np.pi * x), nn.MLP([1, 200, 1], rng=seed)
    train(x, wave, model, 0.01, loss=nn.mse_loss, epochs=1500, batch_size=None, schedule="cosine")
    assert abs(nn.predict(model, x) - wave).max() < 0.04


def test_spreading_the_kinks_takes_no_random_numbers():
    rng = np.random.default_rng(0)
    first, last = nn.Linear(1, 5, rng=rng, init_for="relu"), nn.Linear(5, 1, rng=rng)
    layers = nn.MLP([1, 5, 1], rng=0).layers
    assert [x.weight.tolist() for x in layers] == [first.weight.tolist(), last.weight.tolist()]
    assert not nn.MLP([2, 5, 1]).layers[0].bias.data.any()


CHANGES = {
    "p": lambda model: setattr(model.dropout, "p", 0.1),
    "p to 0": lambda model: setattr(model.dropout, "p", 0),
    "rng": lambda model: setattr(model.dropout, "rng", np.random.default_rng(5)),
    "no dropout": lambda model: setattr(model, "dropout", None),
    "one activation": lambda model: model.activations.__setitem__(0, nn.tanh),
    "all activations": lambda model: setattr(model, "activations", [nn.elu, nn.tanh]),
    "one layer": lambda model: model.layers.__setitem__(1, nn.Linear(4, 2, rng=3)),
    "no bias": lambda model: setattr(model.layers[0], "bias", None),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_compiled_call_follows_the_settings_of_layers(change):
    def outputs(prepare):
        model = nn.MLP([1, 4, 2], dropout=0.5, rng=0)
        call = prepare(lambda x: model(x))
        before = [call(X[:, :1]).data for _ in range(3)]
        change(model)
        return before + [call(X[:, :1]).data for _ in range(3)]

    assert_array_equal(outputs(ag.no_grad()), outputs(lambda f: ag.no_grad()(ag.compile(f))))


def test_dropout_may_follow_a_schedule():
    def fade(epoch, model, history):
        model.dropout.p /= 2

    assert train(callback=fade)[1] == train(callback=fade, compile=False)[1] != train()[1]


def test_the_training_loss_weighs_a_short_last_batch_by_its_size():
    for size in (33, None):
        model, history = train(model=nn.MLP([2, 2], rng=0), lr=0, batch_size=size, epochs=1)
        assert history.train_loss[0] == pytest.approx(nn.cross_entropy(model(X), y).item())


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


def test_schedules():
    model, rates = nn.MLP([2, 2]), []
    optimizer = nn.SGD(model.parameters(), 0.4)

    def loss(z, y):
        rates.append(optimizer.lr)
        return nn.cross_entropy(z, y)

    for schedule in ("cosine", lambda epoch: 0.1 * epoch):
        train(
            model=model,
            optimizer=optimizer,
            loss=loss,
            epochs=3,
            batch_size=None,
            schedule=schedule,
        )
    assert rates == pytest.approx([0.4, 0.3, 0.1, 0, 0.1, 0.2])
    assert optimizer.lr == 0.4


def test_early_stopping_restores_the_best_weights():
    noisy = y ^ (np.arange(100) % 4 == 0)
    model, history = train(X[:50], noisy[:50], validation=(X[50:], y[50:]), epochs=999, patience=5)
    assert len(history.val_loss) == history.best_epoch + 6
    assert nn.cross_entropy(model(X[50:]), y[50:]).item() == min(history.val_loss)


@pytest.mark.parametrize("compile", [True, False])
def test_divergence_stops_with_advice_and_a_usable_model(compile):
    for good_epochs, patience, most in ((0, None, 5), (20, None, 1e-3), (20, 50, 1e-3)):
        model = nn.Linear(2, 2, rng=0)
        options = {"loss": nn.mse_loss, "optimizer": nn.SGD(model.parameters(), 0), "epochs": 99}
        options |= {"validation": (X, X), "patience": patience, "compile": compile}
        with pytest.raises(FloatingPointError, match="learning rate"):
            train(X, X, model, schedule=lambda e, n=good_epochs: 0.2 if e < n else 5, **options)
        assert nn.mse_loss(model(X), X).item() < most


def test_the_optimizers_parameters_may_differ_from_the_models():
    model, gain = nn.MLP([2, 16, 2], rng=0), nn.Parameter(1.0)

    def loss(z, y):
        return nn.cross_entropy(gain * z, y)

    optimizer = nn.Adam([*model.layers[1].parameters(), gain], 0.3)
    options = {"validation": (X[50:], y[50:]), "patience": 3, "epochs": 999}
    history = train(X[:50], y[:50], model, loss=loss, optimizer=optimizer, **options)[1]
    assert all(p.grad is None for p in model.parameters())
    assert loss(model(X[50:]), y[50:]).item() == min(history.val_loss)


def test_ctrl_c_leaves_a_usable_model():
    model, calls = nn.MLP([2, 16, 2], dropout=0.1, rng=0), []

    def loss(z, y):
        calls.append(1)
        if len(calls) > 100:
            raise KeyboardInterrupt
        return nn.cross_entropy(z, y)

    with pytest.raises(KeyboardInterrupt):
        train(model=model, loss=loss, epochs=999)
    assert not model.training
    assert nn.accuracy(model(X), y) > 0.9


def interrupted_at(n, run):
    """Raise KeyboardInterrupt at the nth line of ours. Say whether `run` had that many."""
    lines = itertools.count()

    def trace(frame, event, _):
        if event == "line" and next(lines) == n:
            raise KeyboardInterrupt
        return trace if frame.f_globals.get("__name__", "").startswith(("nn", "autograd")) else None

    sys.settrace(trace)
    try:
        run()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return next(lines) > n  # Python ignores an error in a finalizer


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(("compile", "stride"), [(False, 173), (True, 1597)])
def test_ctrl_c_in_the_first_steps_leaves_no_mode_on(compile, stride):
    errors = np.geterr()
    for n in itertools.count(0, stride):
        model = nn.MLP([2, 2], rng=0)
        run = partial(train, X[:6], y[:6], model, epochs=1, batch_size=2, compile=compile)
        if not interrupted_at(n, run):
            break
        assert (MODE.get().outer, np.geterr()) == (None, errors)
        model.zero_grad()
        model(X).sum().backward()
        assert type(model.layers[0].bias.data) is np.ndarray
        assert model.layers[0].bias.grad.tolist() == [100, 100]
    assert n > 10 * stride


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


def choose(executor=None):
    models = {"linear": nn.MLP([2, 2], rng=0), "misfit": nn.MLP([3, 2])}
    models["hidden"] = nn.MLP([2, 16, 2], dropout=0.1, rng=0)
    with pytest.warns(RuntimeWarning, match="misfit.*3 features"):
        return nn.select(
            models,
            X[:70],
            y[:70],
            validation=(X[70:], y[70:]),
            loss=nn.cross_entropy,
            optimizer=lambda params: nn.Adam(params, 0.05),
            epochs=20,
            executor=executor,
            rng=0,
            progress=False,
        )


def test_select_keeps_the_lowest_validation_error_despite_a_failure():
    result = choose()
    assert result.errors["hidden"] == 1 - nn.accuracy(result.best(X[70:]), y[70:])
    assert result.errors["hidden"] < result.errors["linear"] < result.errors["misfit"]
    assert [line.split()[-1] == "best" for line in str(result).splitlines()] == [0, 0, 0, 1]


def assert_same_as_serial(result):
    serial = choose()
    assert (result.errors, result.histories) == (serial.errors, serial.histories)
    assert_array_equal(result.best(X).data, serial.best(X).data)


@pytest.mark.slow
def test_select_in_a_process_pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_same_as_serial(choose(pool))


@pytest.mark.slow
def test_select_on_a_dask_cluster():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        assert_same_as_serial(choose(client.get_executor()))


def test_the_seed_alone_decides_a_split():
    held = [nn.split(X, np.arange(100), rng=seed)[1][1].tolist() for seed in (7, 7, 8)]
    assert held[0] == held[1] != held[2]


def test_a_small_positive_logit_counts_as_yes_in_validation():
    model, signs = nn.Linear(1, 1), np.sign(X[:, :1])
    model.weight.assign([[0.1]])
    options = {"loss": nn.binary_cross_entropy_with_logits, "lr": 0, "epochs": 1}
    history = train(signs, signs > 0, model, validation=(signs, signs > 0), **options)[1]
    assert history.val_accuracy == [1]


@pytest.mark.parametrize(("patience", "epoch"), [(3, 0), (None, -1)])
def test_the_error_of_a_candidate_is_that_of_its_weights(patience, epoch):
    candidate = nn.Linear(2, 2, rng=0)
    before = candidate.state_dict()
    options = {"loss": nn.mse_loss, "epochs": 6, "patience": patience, "validation": (X, -5 * X)}
    result = nn.select({0: candidate}, X, 5 * X, optimizer=partial(nn.SGD, lr=0.05), **options)
    assert result.errors[0] == result.histories[0].val_loss[epoch]
    assert result.errors[0] == pytest.approx(nn.mse_loss(result.best(X), -5 * X).item())
    assert_equal(candidate.state_dict(), before)


def test_select_trains_tied_weights_as_fit_does():
    def autoencoder():
        encoder = nn.Linear(2, 1, rng=0)
        return nn.Sequential(encoder, lambda h: h @ encoder.weight)

    options = {"loss": nn.mse_loss, "epochs": 3, "validation": (X, X), "rng": 0}
    candidate = autoencoder()
    result = nn.select({0: candidate}, X, X, optimizer=lambda p: nn.Adam(p, 0.03), **options)
    assert result.histories[0] == train(X, X, autoencoder(), **options)[1]
    assert candidate[0].weight.grad is None


class Normalising(nn.Module):
    """It keeps a running mean, in one of the ways that people do."""

    def __init__(self, way):
        self.layer, self.way = nn.Linear(2, 2, rng=0, dtype=float), way
        self.mean = ag.Tensor(np.zeros(2)) if "tensor" in way else np.zeros(2)
        self.dropout = nn.Dropout(0.25, rng=0)

    def forward(self, x):
        h = self.dropout(self.layer(x))
        if self.training:
            change = (h.detach().mean(0) - self.mean) / 4
            if self.way == "assigned tensor":
                self.mean.assign(self.mean + change)
            elif self.way == "written array":
                self.mean += change.data
            else:
                self.mean = self.mean + (change if "tensor" in self.way else change.data)
        return np.tanh(h) * (h - self.mean)


WAYS = ["assigned tensor", "new tensor", "written array", "new array"]


@pytest.mark.parametrize("way", WAYS)
def test_early_stopping_restores_the_buffers_too(way):
    means = []
    options = {"loss": nn.mse_loss, "epochs": 30, "patience": 3, "validation": (X, -X)}
    options["callback"] = lambda epoch, model, history: means.append(model.mean.tolist())
    model, history = train(X, X + 3, Normalising(way), **options)
    assert model.mean.tolist() == means[history.best_epoch] != means[-1]


@pytest.mark.parametrize("way", WAYS)
def test_checkpoint_changes_neither_gradients_nor_buffers(way):
    def outcome(prepare):
        model = Normalising(way)
        for _ in range(2):
            block = prepare(model)
            block(block(X)).sum().backward()
        return model.layer.weight.grad, np.array(model.mean), model.dropout.rng.random()

    for found, expected in zip(outcome(ag.checkpoint), outcome(nn.identity), strict=True):
        assert found == pytest.approx(expected)


def test_an_unpickled_model_trains_like_the_original():
    model = nn.MLP([2, 4, 2], rng=0)
    twin = pickle.loads(pickle.dumps(model))  # its dtypes are equal to NumPy's, but other objects
    assert train(model=twin)[1] == train(model=model)[1]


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

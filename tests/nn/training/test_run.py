"""Schedules, patience, divergence and Ctrl-C."""

import itertools
import sys
import types
from functools import partial

import numpy as np
import pytest
from training_runs import X, train, y

import autograd as ag
import nn
from autograd.mode import MODE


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


def test_early_stopping_restores_numbers_lists_and_helpers():
    def note(epoch, model, history):
        model.epochs, model.helper.epochs = epoch + 1, epoch + 1
        model.seen.append(epoch)
        model.log.append(epoch)

    model = nn.Linear(2, 2, rng=0)
    model.helper, model.seen, model.log, model.unsaved = types.SimpleNamespace(), [], [], ["log"]
    options = {"loss": nn.mse_loss, "epochs": 30, "patience": 3, "callback": note}
    best = train(X, X, model, 0.1, validation=(X, X / 2), **options)[1].best_epoch
    assert model.epochs == model.helper.epochs == len(model.seen) == best == len(model.log) - 4 > 0


class Spy(nn.Module):
    unsaved = ("modes",)

    def __init__(self):
        self.modes = set()

    def forward(self, x):
        self.modes.add(self.training)
        return x


@pytest.mark.parametrize(
    ("prepare", "expected"),
    [
        (lambda model: None, [True, True]),
        (lambda model: model.eval(), [True, True]),
        (lambda model: model[0].eval(), [False, True]),
        (lambda model: (model[0].eval(), model.eval()), [False, True]),
        (lambda model: (model.eval(), model[2].train()), [False, True]),
        (lambda model: (model[0].eval(), model.train()), [True, True]),
    ],
)
def test_a_part_in_eval_stays_so_in_every_fit(prepare, expected):
    model = nn.Sequential(nn.Sequential(body := Spy()), nn.Linear(2, 2), head := Spy())
    prepare(model)
    for _ in range(2):
        train(model=model)
        assert [body.modes, head.modes] == [{mode} for mode in expected]
        assert not head.training


def test_a_late_epoch_costs_what_an_early_one_does():
    events, counts = [], []

    def count(epoch, model, history):
        sys.setprofile(None)
        counts.append(len(events))
        events.clear()
        if epoch in (19, 499):
            sys.setprofile(lambda *_: events.append(None))

    options = {"validation": (X[:2], y[:2]), "epochs": 501, "patience": 999, "callback": count}
    train(X[:2], y[:2], nn.Linear(2, 2, rng=0), 1e-3, **options)
    assert counts[500] < 1.05 * counts[20]

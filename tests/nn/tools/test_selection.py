"""`select`, here and on executors."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pytest
from numpy.testing import assert_array_equal, assert_equal
from training_runs import X, train, y

import nn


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


@pytest.mark.slow
def test_equal_candidates_on_dask_are_separate_models():
    from distributed import Client

    models = {name: nn.Linear(2, 2, rng=0) for name in "ab"}
    options = {"validation": (X, X), "loss": nn.mse_loss, "optimizer": nn.Adam, "epochs": 1}
    with Client(processes=False, dashboard_address=None, n_workers=1) as client:
        trained = nn.select(models, X, X, executor=client.get_executor(), rng=0, **options).models
    assert trained["a"] is not trained["b"]

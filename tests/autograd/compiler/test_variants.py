"""When a function is traced anew, when it rests, and how threads take turns."""

import builtins
import copy
import gc
import pickle
import threading
import types
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from compiling import counting_runs, is_replayed

import autograd as ag
import nn

X = np.array([1.0, 2.0])


def scaling():
    settings = types.SimpleNamespace(rate=1.0)
    return settings, ag.compile(lambda x: settings.rate * x)


def test_each_change_that_lasts_gets_a_program():
    settings, f = scaling()
    with counting_runs(f.__wrapped__) as runs:
        for settings.rate in range(10):
            assert [f(1.0) for _ in range(210)] == [settings.rate] * 210
    assert runs == {"traced": 20}


def test_settings_that_take_turns_keep_their_programs():
    settings, f = scaling()
    with counting_runs(f.__wrapped__) as runs:
        for settings.rate in [1.0, 2.0, 3.0] * 30:
            assert f(1.0) == settings.rate
    assert runs == {"traced": 6}


@pytest.mark.parametrize(("period", "most_traces"), [(1, 6), (3, 14), (20, 16), (100, 20)])
def test_a_restless_value_ends_the_tracing_until_it_settles(period, most_traces):
    settings, f = scaling()
    with counting_runs(f.__wrapped__) as runs:
        for step in range(2000):
            settings.rate = float(step // period)
            assert f(1.0) == settings.rate
    assert runs["traced"] <= most_traces
    assert "`settings.rate` changes too often" in f.source
    for _ in range(800):
        f(1.0)
    assert is_replayed(f)


def test_a_function_with_an_effect_is_traced_once():
    log = []
    f = ag.compile(lambda x: log.append(1) or x)
    with counting_runs(f.__wrapped__) as runs:
        for _ in range(2000):
            f(X)
    assert runs == {"traced": 1, "eagerly": 1999}


def test_a_model_that_was_replaced_is_let_go():
    model = nn.Linear(2, 1)
    f, old = ag.compile(lambda x: model(x)), weakref.ref(model.weight)
    for _ in range(3):
        f(X)
    model = nn.Linear(2, 1)
    f(X)
    gc.collect()
    assert old() is None


def test_a_tensor_arguments_name_and_attributes_are_followed():
    f = ag.compile(lambda w: w * getattr(w, "gain", 1) * len(w.name))
    for name, gain in [("a", None), ("abc", None), ("abc", 5), ("abc", 7)]:
        w = ag.Tensor(1.0, name=name)
        if gain:
            w.gain = gain
        assert [f(w).item() for _ in range(4)] == [len(name) * (gain or 1)] * 4


LAYER, WEIGHT, SETTINGS = nn.Linear(2, 1, rng=0), ag.Tensor(1.0), types.SimpleNamespace(gain=1)


@pytest.mark.parametrize(
    ("f", "holder", "name", "value"),
    [
        (lambda x: LAYER(x).data, nn.Linear, "forward", lambda self, x: ag.Tensor(x)),
        (lambda x: nn.relu(-x), nn, "relu", np.sin),
        (lambda x: x * GAIN, builtins, "GAIN", 2.0),  # noqa: F821
        (lambda x: x * len(WEIGHT.name or ""), WEIGHT, "name", "abc"),
        (lambda x: x * getattr(WEIGHT, "gain", 1), WEIGHT, "gain", 2.0),
        (lambda x: x * int("{0.gain}".format(SETTINGS)), SETTINGS, "gain", 2),  # noqa: UP030, UP032
    ],
)
def test_a_change_in_an_unusual_place_is_followed(f, holder, name, value, monkeypatch):
    monkeypatch.setattr(builtins, "GAIN", 1.0, raising=False)
    compiled = ag.compile(f)
    before = [compiled(X).tolist() for _ in range(4)][-1]
    assert is_replayed(compiled)
    monkeypatch.setattr(holder, name, value, raising=False)
    assert before != compiled(X).tolist() == f(X).tolist()


def in_two_threads(work):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(2)))


@pytest.mark.parametrize("functions", [1, 2])
def test_two_threads_lose_no_update(functions):
    w, x = nn.Parameter(np.ones(5000)), np.ones(5000)
    steps = [ag.compile(lambda x: np.sum(w * x).backward()) for _ in range(functions)]
    in_two_threads(lambda i: [steps[i % functions](x) for _ in range(1500)])
    assert w.grad.min() == w.grad.max() == 3000


def test_two_threads_lose_no_record():
    log = []
    f = ag.compile(lambda x: log.append(x.sum()))
    in_two_threads(lambda _: [f(X) for _ in range(300)])
    assert log == [3] * 600


def test_a_function_that_runs_eagerly_may_wait_for_another_thread():
    barrier = threading.Barrier(2, timeout=10)
    f = ag.compile(lambda x: barrier.wait() * 0 + x)
    in_two_threads(lambda _: [f(X) for _ in range(30)])
    assert not barrier.broken


@pytest.mark.parametrize("size", [3, 50_000])
@pytest.mark.parametrize(
    "strictly", [lambda: warnings.catch_warnings(action="error"), lambda: np.errstate(over="raise")]
)
def test_an_overflow_halfway_leaves_what_eager_mode_leaves(strictly, size):
    def state_after_overflow(prepare):
        a, b = nn.Parameter(np.ones(size)), nn.Parameter(np.ones(size))
        optimizer = nn.Adam([a, b], 0.1)

        @prepare
        def step(y):
            optimizer.zero_grad()
            (np.sum(a) + np.sum(b * y)).backward()
            optimizer.step()

        with strictly(), pytest.raises((RuntimeWarning, FloatingPointError)):
            for scale in (1, 1, 1, 1, 1e200):
                step(np.full(size, float(scale)))
        return [x.tolist() for x in (a, b, a.grad, *optimizer.state_dict().values())]

    assert state_after_overflow(ag.compile) == state_after_overflow(nn.identity)


@pytest.mark.filterwarnings("default::RuntimeWarning")
def test_an_update_in_place_spares_a_snapshot_that_others_share():
    w, average = nn.Parameter(np.ones((64, 64))), ag.Tensor(np.zeros((64, 64)))
    held = w.data
    step = ag.compile(lambda: average.assign(average * 0.5 + w.detach() * 0.5))
    step(), step()
    average.assign(w.detach())
    step()
    assert np.array_equal(average.numpy(), held)


@pytest.mark.parametrize("action", ["default", "error"])
def test_a_view_follows_a_compiled_update(action):
    w = nn.Parameter(np.ones((200, 200)))
    optimizer, view = nn.SGD([w], 0.25), w.T[0]
    step = ag.compile(lambda: optimizer.zero_grad() or w.sum().backward() or optimizer.step())
    with warnings.catch_warnings(action=action):
        for k in range(1, 6):
            step()
            assert view.tolist() == [1 - k / 4] * 200
    assert is_replayed(step)


@ag.compile
def square(x):
    return x * x


class Net(nn.Module):
    def __init__(self):
        self.layer = nn.Linear(2, 1, rng=0)
        self.fast = ag.compile(self.forward)

    def forward(self, x):
        return self.layer(x)

    @ag.compile
    def doubled(self, x):
        return 2 * self.layer(x)


def test_a_decorated_function_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(square)) is square


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_model_computes_with_its_own_weights(duplicate):
    net = Net()
    before = [net.fast(X).item() + net.doubled(X).item() for _ in range(3)]
    twin = duplicate(net)
    net.layer.bias.assign([5.0])
    assert [twin.fast(X).item() + twin.doubled(X).item() for _ in range(3)] == before
    assert is_replayed(twin.fast) and is_replayed(Net.doubled)


@pytest.mark.parametrize("part", [lambda w: w, lambda w: w.T])
def test_a_result_that_is_a_parameter_or_its_view_stays_tied_to_it(part):
    w = nn.Parameter([1.0, 2.0])
    f = ag.compile(lambda: part(w))
    results = [f() for _ in range(4)]
    w.assign([3.0, 4.0])
    np.sum(sum(results) * w).backward()
    assert w.grad.tolist() == [24, 32]


def test_a_leaf_that_is_made_inside_keeps_its_gradient():
    @ag.compile
    def slope(x):
        x = ag.Tensor(x, requires_grad=True)
        np.sum(x * x).backward()
        return x

    assert [slope(X).grad.tolist() for _ in range(4)] == [[2, 4]] * 4

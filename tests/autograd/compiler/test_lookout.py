"""A compiled function that does more than compute: each effect happens once, as in eager mode."""

import collections
import contextvars
import cProfile
import datetime
import functools
import itertools
import logging
import os
import random
import sys
import threading
import time
import types
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from compiling import counting_runs, is_replayed

import autograd as ag
import autograd.numpy as anp
import nn

X = np.array([1.0, 2.0])


def counter():
    calls = 0

    def f(x):
        nonlocal calls
        calls += 1
        return x * (calls > 7)

    return f, lambda: calls


def record():
    losses = []
    return lambda x: losses.append({"loss": x.sum()}) or x, lambda: repr(losses)


def kept_activation():
    class Net(nn.Module):
        def forward(self, x):
            self.last = np.tanh(x)
            return self.last

    net = Net()
    return net, lambda: (type(net.last), net.last.tolist())


def running_mean():
    state = types.SimpleNamespace(mean=0.0)

    def f(x):
        state.mean = 0.9 * state.mean + 0.1 * x.mean()
        return x - state.mean

    return f, lambda: repr(state)


def visits():
    counts = np.zeros(2)
    return lambda x: counts[1:].__iadd__(1) * x, counts.tolist


def stream():
    items = (n // 5 for n in itertools.count())
    return lambda x: x * next(items), lambda: next(items)


def a_draw(make):
    def case():
        draw = make()
        return lambda x: x * (draw() < 0.9), draw

    return case


def global_draw():
    np.random.seed(0)
    return lambda x: x * (np.random.rand() < 0.9), np.random.rand


def reseeding():
    def f(x):
        random.seed(1)
        return x * random.random()

    return f, random.random


def spawning():
    rng = np.random.default_rng(0)
    return lambda x: x * (rng.spawn(1)[0].random() < 0.9), lambda: None


def effect_then_obstacle():
    log, rng = [], np.random.default_rng(0)

    def f(x):
        log.append(rng.random())
        y = x * 1j
        y.imag = 2
        return y.real

    return f, lambda: log[:]


def under_a_lock():
    lock = threading.Lock()

    def f(x):
        with lock:
            return x * 2

    return f, lock.locked


def summed_losses():
    w, total = nn.Parameter([1.0, 1.0]), nn.Parameter([0.0]) * 1

    def f(x):
        total[0] += np.sum(w * x)
        return x

    return f, lambda: total.sum().backward() or w.grad.tolist()


def primitive_with_a_tensor():
    count = ag.Tensor(0.0)
    bump = ag.primitive(lambda x: count.assign(count + 1) or x)
    return lambda x: bump(x) * count.data, count.item


def lent_array():
    w = ag.Tensor([1.0, 1.0])
    shown = w.data

    def f(x):
        w[:] += x
        return shown * 2

    return f, w.tolist


def result_in_an_object():
    return lambda x: types.SimpleNamespace(y=x * 2), lambda: None


EFFECTS = {
    counter: "changes `calls`",
    record: "changes `losses`",
    kept_activation: "changes `Net.last`",
    running_mean: "changes `state.mean`",
    visits: "writes into the array `counts`",
    stream: "the generator `items`",
    a_draw(lambda: np.random.default_rng(0).random): "draws",
    a_draw(lambda: random.Random(0).random): "draws",
    global_draw: "generator `np.random`",
    reseeding: "generator",
    spawning: "generator `rng`",
    effect_then_obstacle: "sets .imag",
    under_a_lock: "lock",
    summed_losses: "the graph",
    primitive_with_a_tensor: "a primitive closes over",
    lent_array: "a view of it",
    result_in_an_object: "returns a SimpleNamespace",
}


@pytest.mark.parametrize("case", EFFECTS, ids=lambda case: case.__name__)
def test_an_effect_happens_as_in_eager_mode(case):
    def run(prepare):
        f, look = case()
        f = prepare(f)
        return f, [(repr(f(X * k)), look()) for k in range(30)]

    (compiled, ours), (_, expected) = run(ag.compile), run(nn.identity)
    assert ours == expected
    assert EFFECTS[case] in compiled.source


SETTING = contextvars.ContextVar("setting", default=1.0)
QUESTIONS = {
    "time.time": lambda: time.time() > 0,
    "datetime.now": lambda: datetime.datetime.now().year > 0,
    "os._Environ": lambda: float(os.environ.get("NO_SUCH_GAIN", 1)),
    "os.getenv": lambda: float(os.getenv("NO_SUCH_GAIN", "1")),
    "pathlib": lambda: Path(__file__).exists(),
    "logging": lambda: logging.getLogger("step").debug("step") or 1,
    "ContextVar.get": lambda: SETTING.get(),
    "new random generator": lambda: np.random.default_rng().random() < 2,
    "may change unseen": functools.partial(time.get_clock_info, "time"),
    "Series": lambda gains=pd.Series([1.0]): ag.Tensor(gains).size,  # noqa: B008
    "the clock": lambda: np.datetime64("now") > np.datetime64("2000"),
    "cannot be followed": lambda one=np.frompyfunc(lambda _: 1, 1, 1): one(0),  # noqa: B008
    "pandas": lambda frame=pd.DataFrame({"a": [1.0]}): frame["a"].to_numpy(),  # noqa: B008
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_question_to_the_outside_is_asked_at_each_call(name):
    ask = QUESTIONS[name]
    compiled = ag.compile(lambda x: x * bool(ask()))
    for _ in range(5):
        assert compiled(X).tolist() == [1, 2]
    assert name in compiled.source and not is_replayed(compiled)


@pytest.mark.parametrize("read", [np.loadtxt, lambda path: float(path.read_text())])
def test_a_file_is_read_at_each_call(read, tmp_path):
    path = tmp_path / "gain.txt"
    compiled = ag.compile(lambda x: x * read(path))
    for gain in (1, 1, 1, 1, 5):
        path.write_text(str(gain))
        assert compiled(2.0) == 2 * gain


def test_a_print_happens_once_a_call_until_it_is_turned_off(capsys):
    @ag.compile
    def f(x):
        if verbose:
            print(x)
        return x * 2

    for verbose in [True] * 3 + [False] * 20:  # noqa: B007
        f(X)
    assert capsys.readouterr().out == "[1. 2.]\n" * 3
    assert is_replayed(f)


def test_a_primitive_may_do_all_that(capsys):
    log = []
    noted = ag.primitive(lambda x: log.append(time.time()) or print(x) or x)
    compiled = ag.compile(lambda x: noted(x) * 2)
    for _ in range(5):
        compiled(X)
    assert (len(log), capsys.readouterr().out) == (5, "[1. 2.]\n" * 5)
    assert is_replayed(compiled)


@pytest.mark.parametrize(
    "ask",
    [
        lambda x: type(x) is float,
        lambda x: hasattr(x, "__len__"),
        lambda x: isinstance(x, Iterable),
        lambda x: len(str(x)),
    ],
)
def test_a_question_about_a_type_gets_the_true_answer(ask):
    compiled = ag.compile(lambda x: x * ask(x))
    assert [compiled(2.0) for _ in range(4)] == [2.0 * ask(2.0)] * 4


def test_a_refused_call_leaves_no_effect():
    log = []
    compiled = ag.compile(lambda x: log.append("began") or x.sum().item())
    with pytest.raises(ag.TraceError, match="item"):
        compiled(X)
    assert not log


def test_a_function_that_has_run_eagerly_is_not_refused_later():
    log = []
    compiled = ag.compile(lambda x: log.append(1) if len(log) < 3 else x.sum().item())
    assert [compiled(X) for _ in range(40)] == [None] * 3 + [3] * 37


def lazy_attribute():
    class Lazy(nn.Module):
        def forward(self, x):
            if not hasattr(self, "shift"):
                self.shift = x.mean() + anp.zeros(2)
            return x - self.shift

    return Lazy()


def cached_property():
    class Grid:
        @functools.cached_property
        def points(self):
            return anp.linspace(0, 1, 2)

    grid = Grid()
    return lambda x: x * grid.points


def cached_function():
    table = functools.cache(lambda n: anp.zeros(n) + 1)
    return lambda x: x * table(len(x))


def memo():
    tables = collections.defaultdict(lambda: np.ones(2))
    return lambda x: x * tables[x.shape]


def first_import():
    def f(x):
        from scipy.special import erf

        return erf(x)

    return f


def checked_input():
    def f(x):
        if not isinstance(x, np.ndarray):
            raise TypeError(f"Not an array: {type(x)}")
        return x * getattr(f, "gain", 2)

    return f


def by_dispatch():
    gain = functools.singledispatch(lambda _: 1)
    gain.register(int, lambda _: 3)
    return lambda x: x * gain(1)


@pytest.mark.parametrize(
    "case",
    [
        lazy_attribute,
        cached_property,
        cached_function,
        memo,
        first_import,
        checked_input,
        by_dispatch,
    ],
)
def test_what_is_only_set_up_is_replayed_in_the_end(case):
    compiled, f = ag.compile(case()), case()
    for k in range(1, 12):
        assert compiled(X * k).tolist() == f(X * k).tolist()
    assert is_replayed(compiled), compiled.source


@pytest.mark.parametrize("make", [lambda: np.ones((3000, 1000)), lambda: [[1, 2]] * 5000])
def test_a_step_that_reads_a_little_of_much_data_runs_eagerly(make):
    table = make()
    compiled = ag.compile(lambda x: x * table[0][:2])
    with counting_runs(compiled.__wrapped__) as runs:
        for _ in range(4):
            compiled(X)
    assert runs["eagerly"] >= 2 and "far more data" in compiled.source


def test_an_entry_written_into_plain_zeros_is_refused_with_the_way_out():
    def f(x):
        out = np.zeros(2)
        out[0] = x[0]
        return out

    with pytest.raises(ag.TraceError, match=r"autograd\.numpy"):
        ag.compile(f)(X)


def test_an_attribute_that_is_matched_by_position_is_followed():
    class Scale:
        __match_args__ = ("factor",)

    def f(x):
        match scale:
            case Scale(value):
                return x * value

    scale, compiled = Scale(), ag.compile(f)
    for scale.factor in 2, 2, 2, 3:
        assert compiled(1.0) == scale.factor


def test_another_librarys_arrays_are_followed_when_read_by_string():
    fitted, name = logging.Filter(), "mean"
    fitted.mean_, fitted.means_ = X.copy(), [X.copy()]
    f = ag.compile(lambda x: x * getattr(fitted, name + "_") * getattr(fitted, name + "s_")[0])
    for changed in [], [], [], [fitted.mean_], [], [], fitted.means_:
        for array in changed:
            array += 1
        assert np.array_equal(f(X), X * fitted.mean_ * fitted.means_[0])


def test_a_profiler_goes_on_after_a_trace():
    def later():
        pass

    with cProfile.Profile() as profile:
        ag.compile(lambda x: x + 1)(X)
        later()
    assert later.__code__ in [entry.code for entry in profile.getstats()]


def test_a_profiler_that_could_not_be_put_back_is_left_alone(monkeypatch):
    monkeypatch.setattr(sys, "getprofile", object)  # as pyinstrument's, it cannot be called
    monkeypatch.setattr(sys, "setprofile", None)
    f = ag.compile(lambda x: x + 1)
    assert f(1.0) == 2
    assert "profiler" in f.source
    assert len(set(ag.vmap(lambda x: x + np.random.default_rng().random())(np.zeros(3)))) == 3

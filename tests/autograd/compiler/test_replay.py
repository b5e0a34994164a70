"""A compiled function equals eager mode: in its results, its errors and its effects on tensors."""

import contextlib
import copy
import dataclasses
import functools
import math
import pickle
import sys
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import random_programs
from compiling import counting_runs
from helpers import peak_bytes
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import autograd.numpy as anp
import nn
from autograd.compiler.traced import Traced

NATIVE = functools.partial(ag.compile, native=True)
RNG = np.random.default_rng(0)


def assert_replays(f, calls, prepare=ag.compile, is_replayed=True):
    compiled = prepare(f)
    for args in calls:
        ours, expected = compiled(*args), f(*args)
        assert type(ours) is type(expected)
        assert_array_equal(ours, expected, strict=True)
    assert ("def " in compiled.source) == is_replayed
    return compiled.source


def arrays(*shape, dtype=float):
    return [(RNG.normal(size=shape).astype(dtype),) for _ in range(4)]


# The later seeds write into a scalar's ravel, square a filled array, pull one back,
# and view a 0-d array after `+=`.
@pytest.mark.parametrize("seed", [*range(120), 599, 728, 2029, 5000902, 9001755])
def test_random_programs(seed):
    refused = random_programs.check(seed, native=seed % 12 == 0)
    assert not [reason for reason in refused if not reason.startswith("eager")]


# Buffers and simplifications


@pytest.mark.parametrize("prepare", [ag.compile, NATIVE])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.exp((z := x + 1) - z[0, 0, ...]),
        lambda x: ((z := x + 1) - z[0]) * 2,
        lambda x: ((z := x + 1) * z.T - z[::-1]) * 2,
        lambda x: np.imag(x * 2) + 1 + x,
    ],
)
def test_no_buffer_is_overwritten_under_a_view(f, prepare):
    assert_replays(f, arrays(300, 300), prepare)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, s: x * (s * np.float64(1)),
        lambda x, s: (x > 0) * 1,
        lambda x, s: x * np.ones(3),
        lambda x, s: x * np.full(3, 0.1),
        lambda x, s: x * anp.asarray(s).astype(float)[()],
        lambda x, s: (x.astype(complex) + np.inf) * 1,
    ],
)
def test_simplifying_keeps_dtypes_and_nans(f):
    with np.errstate(invalid="ignore"):
        calls = [(x, 0.3) for (x,) in arrays(3, dtype="f")]
        assert_replays(f, calls)


def test_a_layout_has_a_program_of_its_own():
    def f(x):
        y = x * 2
        y.ravel()[1] = 7
        return y

    assert_replays(f, arrays(2, 3) + [(x.T,) for (x,) in arrays(3, 2)])


def test_a_constant_is_kept_once():
    matrix = np.eye(400)

    def iterate(x):
        for _ in range(60):
            x = matrix @ x
        return x.sum()

    for f in (ag.compile(iterate), ag.compile(ag.grad(iterate))):
        assert peak_bytes(lambda f=f: [f(np.ones(400)) for _ in range(3)]) < 8 * matrix.nbytes


# Errors


@pytest.mark.parametrize(
    ("unused", "bad", "error"),
    [
        (lambda x: np.linalg.inv(x), np.zeros((2, 2)), np.linalg.LinAlgError),
        (lambda x: x[x[0, 0].astype(int)], np.full((2, 2), 9.0), IndexError),
        (np.errstate(divide="raise")(lambda x: 1 / x), np.zeros((2, 2)), FloatingPointError),
        (lambda x: 2 ** x.astype(int), -np.ones((2, 2)), ValueError),
    ],
)
def test_a_call_that_can_raise_is_not_dropped(unused, bad, error):
    f = ag.compile(lambda x: (unused(x), x + 1)[1])
    for _ in range(3):
        f(np.array([[1.0, 2.0], [3.0, 4.0]]))
    with pytest.raises(error):
        f(bad)


@pytest.mark.parametrize("prepare", [ag.compile, NATIVE])
def test_errstate_holds_inside_and_outside(prepare):
    quiet = prepare(np.errstate(divide="ignore")(lambda x: 1 / x + 1))
    loud = prepare(lambda x: 1 / x + 1)
    for _ in range(3):
        with np.errstate(divide="ignore"):
            quiet(np.zeros(2)), loud(np.zeros(2))
    for _ in range(3):
        assert quiet(np.zeros(2))[0] == np.inf
        with np.errstate(divide="raise"):
            loud(np.ones(2))
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        loud(np.zeros(2))


@pytest.mark.parametrize("fails_at", [0, 1, 3])
@pytest.mark.parametrize("position", range(5))
def test_a_call_that_raises_leaves_tensors_as_eager_mode_does(position, fails_at):
    def run(prepare):
        w = nn.Parameter(np.ones(40_000))
        w.grad, optimizer = np.ones(40_000), nn.SGD([w], 0.1, momentum=0.5)
        actions = [optimizer.zero_grad, lambda: np.sum(w * w).backward(), optimizer.step]
        actions.append(lambda: w.assign(w.data * 2))

        @prepare
        def step(a):
            for action in (*actions[:position], lambda: np.linalg.inv(a), *actions[position:]):
                action()

        seen = []
        for i in range(6):
            try:
                step(np.eye(2) * (i != fails_at))
            except np.linalg.LinAlgError:
                seen.append("raised")
            seen += [w.data[0], None if w.grad is None else w.grad[0]]
        return seen

    assert run(ag.compile) == run(nn.identity)


@pytest.mark.parametrize(
    "risky", [np.linalg.inv, np.linalg.cholesky, lambda a: np.linalg.norm(a / a.sum(), 2)]
)
@pytest.mark.parametrize("is_caught", [False, True])
def test_a_replay_that_raises_draws_and_updates_once(risky, is_caught):
    def run(prepare):
        total, dropout = ag.Tensor(np.zeros(20)), nn.Dropout(0.5, rng=0)

        @prepare
        def step(a):
            total.assign(total + dropout(np.ones(20)))
            with contextlib.suppress(*[np.linalg.LinAlgError] * is_caught):
                risky(a)
            total.assign(total * 2 + dropout(np.ones(20)))

        for scale in (1, 2, 3, 0, 4):
            with np.errstate(invalid="ignore"), contextlib.suppress(np.linalg.LinAlgError):
                step(scale * np.eye(2))
        return total.tolist()

    assert run(ag.compile) == run(nn.identity)


def test_a_primitive_that_raises_in_a_replay_is_not_called_again():
    seen = []
    root = ag.primitive(lambda x: seen.append(float(x)) or math.sqrt(x))
    compiled = ag.compile(lambda x: root(x) + 1)
    assert [compiled(x) for x in (1.0, 4.0, 9.0)] == [2, 3, 4]
    with pytest.raises(ValueError, match=r"domain|nonnegative"):
        compiled(-1.0)
    assert seen == [1, 4, 9, -1]


def test_a_warning_raised_after_an_update_in_place_does_not_repeat_it():
    count = ag.Tensor(np.zeros(2))
    compiled = ag.compile(lambda x: count.assign(count + 1) or np.log(x))
    for _ in range(3):
        compiled(np.ones(2))
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
        compiled(np.zeros(2))
    assert count.tolist() == [4, 4]


def test_an_error_that_the_function_catches_only_later():
    def f(x):
        try:
            return np.linalg.inv(x)
        except np.linalg.LinAlgError:
            return x + 1

    assert_replays(f, [*arrays(2, 2), (np.zeros((2, 2)),)])


# What the tracer cannot follow


def in_a_thread(x):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(np.sin, x).result() + x


def catching_a_refusal(x):
    try:
        return x * float(x[0])
    except Exception:
        return x


@pytest.mark.parametrize(
    "f",
    [
        lambda x: (x - pd.Series([1.0, np.nan, 4.0])).std(),
        lambda x: (x + np.ma.array([1.0, 2.0, 3.0], mask=[0, 1, 0])).sum(),
        lambda x: np.asarray(x[None] * np.eye(3).view(np.matrix)),
        lambda x: ag.primitive(lambda y: y * x)(x + 1),
        lambda x: x.flat[1] * 2,
        in_a_thread,
        catching_a_refusal,
    ],
)
def test_what_cannot_be_followed_runs_eagerly(f):
    assert_replays(f, arrays(3), is_replayed=False)


@pytest.mark.parametrize(
    "call",
    "var() std(ddof=1) conj() argpartition(1) cumsum() searchsorted(0.5) view(int) real".split(),  # noqa: SIM905
)
def test_a_stand_in_has_the_methods_of_its_value(call):
    assert_replays(eval(f"lambda x: copy.deepcopy(x).{call} * x.itemsize"), arrays(3))


def test_no_stand_in_is_left_in_a_tensor():
    w, kept = nn.Parameter([1.0]), []

    def f(x):
        own = ag.Tensor(x, requires_grad=True)
        np.sum(own * w).backward()
        kept.extend([own, own.detach(), w * own])
        w.assign(w + 1)
        raise KeyboardInterrupt

    x = np.ones(1)
    with pytest.raises(KeyboardInterrupt):
        ag.compile(f)(x)
    x[0] = 9
    assert not any(type(item) is Traced for t in (w, *kept) for item in vars(t).values())
    assert [t.item() for t in kept] == [1, 1, 1]
    assert type((w * 2).data) is np.ndarray


def test_threads_share_a_compiled_model():
    model, x = nn.MLP([50, 50, 50, 2], rng=0).eval(), np.ones((200, 50), np.float32)
    for _ in range(10):
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(ag.compile(model), [x] * 12))
        assert all(np.array_equal(y.data, model(x).data) for y in results)


def test_a_result_is_refused_as_a_term_of_a_loss_but_not_in_inference():
    w = nn.Parameter([1.0, 2.0])
    square, double = ag.compile(lambda: w * w), ag.compile(lambda t: t * 2)
    for _ in range(4):
        with warnings.catch_warnings(action="error"):
            assert double(square()).sum().item() == 10
            (w + square().detach()).sum().backward()
        for term in (square(), double(square())):
            with pytest.raises(RuntimeError, match=r"leave out a term.*compile the whole step"):
                (w + term).sum().backward()


# Arguments


class Plain:
    def __init__(self, w):
        self.w = w


class Slotted:
    __slots__ = ("w",)
    __init__ = Plain.__init__


@dataclasses.dataclass
class Record:
    w: object


@pytest.mark.parametrize("kind", [Plain, Slotted, Record, lambda w: types.SimpleNamespace(w=w)])
@pytest.mark.parametrize("make", [np.array, ag.Tensor, lambda w: w])
def test_an_object_among_the_arguments_is_never_frozen(kind, make):
    f, params = ag.compile(lambda p, x: x * p.w[0]), kind(make([1.0]))
    for value in (2.0, 3.0, 4.0, 5.0):
        if value % 2:
            params.w = make([value])
        else:
            params.w[0] = value
        assert [f(params, np.ones(1)).item() for _ in range(4)] == [value] * 4
        assert "def " in f.source


def test_a_model_among_the_arguments_is_never_frozen():
    class Scaled(nn.Module):
        factor = 1.0

        def __init__(self):
            self.layer = nn.Linear(2, 1, rng=0)

        def forward(self, x):
            return self.layer(x) * self.factor

    model, x = Scaled(), np.ones(2)
    f, g = ag.compile(lambda model: model(x)), ag.compile(lambda method: method(x))
    for target, name, value in [
        (Scaled, "factor", 2.0),
        (model, "factor", 3.0),
        (model, "layer", nn.Linear(2, 1, rng=1)),
    ]:
        setattr(target, name, value)
        for _ in range(4):
            assert f(model).item() == g(model.forward).item() == model(x).item()
    assert "def " in f.source


def test_a_function_may_change_its_arguments():
    def flip(holder, record, x):
        holder.w = -holder.w
        record["calls"] += 1.0
        return x * holder.w

    holder, record = Plain(1), {"calls": 0.0}
    for f in (ag.compile(flip), ag.compile(lambda holder, _, x: flip(holder, {"calls": 0}, x))):
        signs = [f(holder, record, 1.0) * holder.w for _ in range(8)]
        assert signs == [1] * 8
    assert record == {"calls": 8}
    g = ag.compile(lambda holder, x: flip(holder, {"calls": 0}, x))
    signs = [g(holder, 1.0) for _ in range(8)]
    assert signs[1:] == [-sign for sign in signs[:-1]]


def test_a_frozen_dataclass_may_be_branched_on():
    options = dataclasses.make_dataclass("Options", ["rate"], frozen=True)
    calls = [(options(rate), 2.0) for rate in (0.0, 0.5) * 3]
    assert_replays(lambda o, x: x * o.rate if o.rate else x, calls)


def test_a_shallow_copy_follows_the_originals_tensors_and_a_deep_one_its_own():
    w, model = ag.Tensor(1.0), nn.Linear(1, 1, rng=0)
    f, g = ag.compile(lambda: w * 2), ag.compile(model)
    for _ in range(3):
        f(), g(np.zeros(1))
    copies = copy.copy(f), copy.deepcopy(f), copy.copy(g), pickle.loads(pickle.dumps(g))
    w.assign(4.0), model.bias.assign([8.0])
    for _ in range(3):
        assert [h(*[np.zeros(1)] * (i > 1)).item() for i, h in enumerate(copies)] == [8, 2, 8, 0]


def test_a_replay_is_linear_in_its_arguments():
    def lines_run(n):
        f, tensors = ag.compile(lambda xs: np.stack(xs).sum()), [ag.Tensor(1.0) for _ in range(n)]
        f(tensors), f(tensors), f(tensors)
        events = []
        sys.settrace(trace := lambda *_: events.append(1) or trace)
        f(tensors)
        sys.settrace(None)
        return len(events)

    assert lines_run(400) < 11 * lines_run(40)


def test_too_many_kinds_of_call_run_eagerly_until_one_insists():
    def double(x):
        return x * 2

    f = ag.compile(double)
    with counting_runs(double) as runs:
        for n in [*range(40)] * 10:
            assert f(np.ones(n)).sum() == 2 * n
        assert (runs["traced"], "eagerly" in f.source) == (64, True)
        for _ in range(70):
            f(np.ones(50))
        assert (runs["traced"], "eagerly" in f.source) == (66, False)


# Writes


def diffuse(start, steps=30):
    u = anp.zeros((steps + 1, len(start)))
    u[0] = start
    for i in range(steps):
        u[i + 1, 1:-1] = np.sin(u[i, :-2]) * u[i, 2:]
        u[i + 1, 0] += 1
    return np.sum(u[-1] ** 2) + u[3, 4]


@pytest.mark.parametrize("f", [diffuse, ag.grad(diffuse)])
def test_an_array_is_filled_without_a_copy_at_each_step(f):
    source = assert_replays(f, arrays(200))
    assert source.count("np.array(") + source.count("np.zeros(") < 5


@pytest.mark.slow
def test_tracing_a_filled_array_takes_linear_memory():
    def peak(steps):
        return peak_bytes(lambda: ag.compile(ag.grad(diffuse))(np.ones(500), steps))

    assert peak(120) < 5 * peak(30)


@pytest.mark.parametrize(
    "action",
    [
        "w[0] += x",
        "w[0] += x; result = view * 2",
        "result = view * 2",
        "view[1] = view[0] + x",
        "w.assign(w + x)",
        "w[1] = x; w.assign(w + x)",
        "w.assign(w + x); w[1] = x",
        "w.data[1] += x",
        "np.add.at(w, [0, 0], x)",
        "argument[1] += x",
    ],
)
@pytest.mark.parametrize("holds_data", [False, True])
def test_a_write_into_a_tensor_reaches_its_views(action, holds_data):
    def run(prepare):
        w = ag.Tensor(np.arange(3.0))
        view, data = w[:2], w.data if holds_data else np.zeros(3)

        @prepare
        def f(x, argument):
            names = {"w": w, "view": view, "x": x, "argument": argument, "np": np, "result": x}
            exec(action, names)
            return names["result"]

        seen = []
        for i in range(6):
            seen += [np.array(f(float(i), w[1:])).tolist(), w.tolist(), data.tolist()]
            seen += [view.tolist()] if i % 3 == 2 else []
            w[0] += 1
        return seen

    assert run(ag.compile) == run(nn.identity)


@pytest.mark.parametrize("statement", ["z.imag = 1", "z.flat = 2", "z.shape = (3, 1)"])
def test_setting_an_attribute_of_an_array_runs_eagerly(statement):
    def f(x):
        z = x * 1j
        exec(statement)
        return z + 1

    assert_replays(f, arrays(3), is_replayed=False)


@pytest.mark.parametrize("columns", [3, 3000])
def test_a_row_chosen_by_the_data_is_a_view(columns):
    def f(x):
        y = x * 2
        y[0] = x[1]
        largest = y[np.argmax(y[:, 0])]
        doubled = largest * 2
        np.sin(largest, out=largest)
        y[:] += 1
        return np.vstack([y, largest, doubled])

    assert_replays(f, arrays(3, columns))


def test_an_index_that_depends_only_on_a_shape_is_a_constant():
    def f(x):
        square = np.outer(x, x)
        square[np.diag_indices_from(square)] += x
        return square[np.tril_indices_from(square)]

    assert_replays(f, arrays(3))


def kicked(position, velocity):
    def kick(v, a):
        v += a

    earlier = velocity[:]
    kick(velocity, np.sin(position))
    return np.sum(earlier**2)


def test_an_update_inside_a_compiled_gradient_is_in_place_and_spares_the_caller():
    compiled = ag.compile(ag.grad(kicked, (0, 1)))
    for (position,), (velocity,) in zip(arrays(3), arrays(3), strict=True):
        before = velocity.copy()
        after = before + np.sin(position)
        assert_allclose(compiled(position, velocity), [2 * after * np.cos(position), 2 * after])
        assert_array_equal(velocity, before)
    assert "def " in compiled.source


def test_a_result_is_not_the_buffer_that_somebody_holds():
    counter = ag.Tensor(np.zeros(1))
    shown = counter.data

    @ag.compile
    def count():
        counter.data += 1
        return counter.data.copy()

    assert np.concatenate([count() for _ in range(6)]).tolist() == [1, 2, 3, 4, 5, 6]
    assert shown == 6


def test_a_closed_over_result_is_followed_when_a_write_extends_its_graph():
    w = nn.Parameter([1.0, 1.0])
    scaled = 3 * w
    compiled = ag.compile(lambda: w.zero_grad() or np.sum(scaled).backward())
    for expected in (3, 15):
        for _ in range(4):
            compiled()
            assert w.grad.tolist() == [3, expected]
        scaled[1] = 5 * scaled[1]


def test_a_gradient_that_is_a_constant_is_stored():
    w = nn.Parameter([1.0, 2.0])
    compiled = ag.compile(lambda: w[0].backward())
    for _ in range(4):
        w.grad = None
        compiled()
        assert w.grad.tolist() == [1, 0]


def test_a_lambda_that_numpy_calls_is_replayed_unless_it_holds_values():
    def with_a_closure(x, k):
        return np.apply_along_axis(lambda row: row * k, 0, x)

    assert_replays(lambda x: np.apply_along_axis(lambda row: row[::-1], 0, x), arrays(2, 3))
    assert_replays(with_a_closure, [(x, 2) for (x,) in arrays(2, 3)], is_replayed=False)


# Scalars and native loops


def many_scalars(x):
    for _ in range(10):
        x = np.tanh(x) + np.sqrt(x) / x + x**1.5 - np.log(x)
    return x


@pytest.mark.parametrize("prepare", [ag.compile, NATIVE])
def test_scalar_programs_keep_infinities_and_nans(prepare):
    f = prepare(many_scalars)
    with np.errstate(all="ignore"):
        for x in np.array([0.5, 0.6, 0.7, 0, -1, np.inf, np.nan, 1e300]):
            assert_allclose(f(x), many_scalars(x), rtol=1e-13, strict=True)
    assert "math.tanh" in f.source


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("optimizer", [nn.Adam, functools.partial(nn.SGD, momentum=0.9)])
def test_native_steps_are_bit_equal(optimizer, dtype):
    def run(prepare):
        w = nn.Parameter(np.linspace(-1, 1, 5000).reshape(50, 100), dtype=dtype)
        descent = optimizer([w], 0.01)
        step = prepare(lambda: np.abs(np.sin(w) * w - 0.3).sum().backward() or descent.step())
        for _ in range(5):
            descent.zero_grad()
            step()
        return w.data, getattr(step, "source", "")

    (ours, source), (expected, _) = run(NATIVE), run(nn.identity)
    assert_array_equal(ours, expected, strict=True)
    assert "compiled by Numba" in source


@pytest.mark.parametrize("dtypes", ["qq", "QQ", "qQ", "Qq", "iQ"])
@pytest.mark.parametrize("compare", [np.equal, np.less, np.greater_equal])
def test_native_loops_tell_neighbouring_integers_apart(dtypes, compare):
    top = min(np.iinfo(dtype).max for dtype in dtypes)
    a, b = np.array([top, top - 1, top], dtypes[0]), np.array([top - 1, top, top], dtypes[1])
    calls = [(a, b, x) for (x,) in arrays(3)]
    assert_replays(lambda a, b, x: np.where(compare(a, b), x, -x) * 2, calls, NATIVE)


def test_loops_of_one_form_are_compiled_once():
    f = NATIVE(lambda x, y: (x * 2 + 1 - x, np.sum(x), y * 3 + 4 - y))
    f(np.ones(3000), np.ones(4000))
    assert (f.source.count("def loop"), f.source.count("    loop(")) == (1, 2)


def test_native_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    with pytest.raises(ImportError, match=r"plaingrad\[native\]"):
        NATIVE(np.sin)

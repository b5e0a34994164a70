import functools
import sys
import tracemalloc
import types

import numpy as np
import pytest
from helpers import leaf, peak_bytes
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import autograd.numpy as anp
import nn

X = np.array([0.3, -0.8, 1.1])


def simulation(blocked):
    """Two states of two dtypes, a closed-over rate, and a source that depends on that rate."""

    def loss(x):
        rate = x[0]
        drive = rate * x

        def block(u, v, steps):
            for _ in range(steps):
                u, v = np.sin(u * rate + v) + drive, (v * u).astype(np.float32)
            return {"u": u, "v": v, "steps": steps}

        state = {"u": x, "v": np.ones(3, np.float32)}
        for _ in range(3):
            state = blocked(blocked(block))(state["u"], state["v"], steps=2)
        assert (state["steps"], state["v"].dtype) == (2, np.float32)
        return np.sum(state["u"] * state["v"])

    return loss


def thrice(f):
    return lambda x: [f(x + 1), f(x + 2), f(x)][-1]


def through_backward(f):
    def gradient(x):
        x = ag.Tensor(x, requires_grad=True)
        y = f(x)
        y.backward(), y.backward()
        return x.grad

    return gradient


TRANSFORMS = {
    "grad": ag.grad,
    "backward": through_backward,
    "hessian": ag.hessian,
    "third": lambda f: ag.jacobian(ag.hessian(f)),
    "jvp": lambda f: lambda x: ag.jvp(f, (x,), (X,))[1],
    "vmap of grad": lambda f: lambda x: ag.vmap(ag.grad(lambda x, c: f(x * c)), (None, 0))(x, X),
    "grad of vmap": lambda f: ag.grad(lambda x: ag.vmap(lambda c: f(x * c))(X).sum()),
    "compile": lambda f: thrice(ag.compile(ag.grad(f))),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_it_changes_no_derivative(name):
    ours, plain = (TRANSFORMS[name](simulation(way))(X) for way in (ag.checkpoint, lambda f: f))
    assert_allclose(ours, plain, rtol=1e-5)


def plain(f):
    return f


def assert_as_without(program):
    """`program(way)` gives the same with `checkpoint` as with nothing."""
    ours, expected = (
        ag.flatten(ag.stop_gradient(program(way)))[0] for way in (ag.checkpoint, plain)
    )
    assert_allclose(ours, expected, rtol=1e-12)


def share_of_memory(program):
    """The peak of `program(way)` with `checkpoint`, as a part of that without."""
    return peak_bytes(lambda: program(ag.checkpoint)) / peak_bytes(lambda: program(plain))


def relaxed(u, rate):
    for _ in range(20):
        u = u + rate * np.sin(u)
    return u


@pytest.mark.parametrize("size", [(), 3000])
def test_it_keeps_no_graph(size):
    def program(way):
        def loss(u, rate):
            for _ in range(30):
                u = way(relaxed)(u, rate)
            return u.sum()

        return ag.grad(loss, (0, 1))(np.ones(size), 0.01)

    assert share_of_memory(program) < 1 / 4


@pytest.mark.parametrize("where", ["written", "attribute", "view", "under vmap", "round vmap"])
def test_it_keeps_no_graph_wherever_the_result_goes(where):
    def program(way):
        def loss(rate):
            state = types.SimpleNamespace(u=np.ones((2, 1500)) * rate)

            def written():
                state.u[...] = relaxed(state.u, rate)

            def attribute():
                state.u = relaxed(state.u, rate)

            def last_of_many(u):
                return np.stack([relaxed(u, rate)] * 10)[-1]

            for _ in range(30):
                if where in ("written", "attribute"):
                    way(written if where == "written" else attribute)()
                elif where == "view":
                    state.u = way(last_of_many)(state.u)
                elif where == "under vmap":
                    state.u = ag.vmap(way(relaxed), (0, None))(state.u, rate)
                else:
                    state.u = way(ag.vmap(relaxed, (0, None)))(state.u, rate)
            return state.u.sum()

        return ag.grad(loss)(0.01)

    assert_as_without(program)
    assert share_of_memory(program) < 1 / 5


@pytest.mark.parametrize("n", [40, 400])
def test_an_array_argument_does_not_pile_up(n):
    def block(u, a):
        for _ in range(10):
            u = np.tanh(a @ u)
        return u

    def program(way):
        def loss(u):
            for _ in range(20):
                u = way(block)(u, a)
            return u.sum()

        return ag.grad(loss)(np.ones(n))

    a = np.full((n, n), 1 / n)
    assert share_of_memory(program) < (0.3 if n == 40 else 1)


@pytest.mark.parametrize("rows_at_once", [1, 10])
def test_filling_rows_stays_linear(rows_at_once):
    def fill(u, first):
        for i in range(first, first + rows_at_once):
            u[i + 1] = u[i] + 0.01 * np.sin(u[i])

    def program(way):
        def loss(start):
            u = anp.zeros((201, 200))
            u[0] = start
            for first in range(0, 200, rows_at_once):
                way(fill)(u, first)
            return u.sum()

        return ag.grad(loss)(np.ones(200))

    assert_as_without(program)
    assert share_of_memory(program) < 1.2


def test_side_effects_happen_once():
    trajectory = []

    @ag.checkpoint
    def step(u):
        trajectory.append(u.item())
        return np.sqrt(u * u) * u

    assert ag.grad(lambda u: step(step(u)))(2.0) == 32
    assert trajectory == [2, 4]


def test_what_changes_after_the_call_changes_no_gradient():
    def program(way):
        rng, scale, setting = np.random.default_rng(0), np.ones(3), {"shift": 1}
        w = leaf(X)
        loss = way(lambda: np.roll(w * w * scale * rng.random(3), setting["shift"]) @ X)()
        w.assign(X * 2)
        scale.fill(3)
        setting["shift"] = 2
        loss.backward()
        return w.grad, rng.random()

    assert_as_without(program)


@pytest.mark.parametrize("pure", [False, True])
def test_a_users_primitive_runs_once(pure):
    def program(way):
        offsets = [1.0, 2.0, 3.0]
        shifted = ag.primitive(lambda x: x + offsets.pop(), lambda g, out, x: g, pure=pure)
        return ag.hessian(way(lambda x: np.sum(np.sin(shifted(x * x)))))(X), offsets

    assert_as_without(program)


def test_a_parameter_that_is_assigned_to_or_made_inside():
    def program(way):
        w, made = leaf(X), []

        def assigning():
            first = np.sin(w * w)
            w.assign(2 * X)
            return np.sum(first * np.sin(w))

        def making():
            made.append(leaf(X))
            return np.sum(np.sin(made[0] * w))

        (way(assigning)() + way(making)()).backward()
        return w.grad, made[0].grad

    assert_as_without(program)


def test_numbers_that_were_changed_through_data():
    def rounded(x):
        h = np.exp(x)
        h.data[...] = np.round(h.data)
        return np.sum(h * h)

    assert_as_without(lambda way: ag.grad(way(rounded))(X))


def test_a_stored_value_and_a_retained_gradient():
    def program(way):
        w, seen = leaf(X), []

        def block(retains):
            h = np.sin(w * w)
            seen.append(h.retain_grad() if retains else h)
            return np.sum(np.exp(h) * w)

        (way(block)(True) + way(block)(False) * seen[1].sum()).backward()
        return w.grad, seen[0].grad

    assert_as_without(program)


def test_a_parameter_behind_an_unused_result_gets_no_gradient():
    used, unused = leaf(X), leaf(X)
    first, _ = ag.checkpoint(lambda: (np.sin(used).sum(), np.sin(unused).sum()))()
    first.backward()
    assert_allclose(used.grad, np.cos(X))
    assert unused.grad is None


def test_derivatives_that_are_taken_inside():
    def loss(x, way):
        def block(q):
            force = ag.grad(lambda q: np.sum(np.cos(q * x)))(q)
            return q + force, *ag.vjp(lambda q: np.exp(np.sin(q) * x), q)

        q, value, pullback = way(block)(x * 2)
        return np.sum(q * value * pullback(X)[0])

    assert_as_without(lambda way: ag.value_and_grad(loss)(X, way))


def test_a_running_mean_is_updated_once_and_the_model_stays_whole():
    class Centred(nn.Module):
        def __init__(self):
            self.layer, self.mean = nn.Linear(3, 2, rng=0), np.zeros(2)

        def forward(self, x):
            h = self.layer(x)
            self.mean += 0.5 * (h.data - self.mean)
            return np.sum((h - self.mean) ** 2)

    def program(way):
        model, seen = Centred(), []
        loss, before = way(model)(X), dict(vars(model))
        sys.setprofile(lambda *_: seen.append(vars(model).keys() == before.keys()))
        try:
            loss.backward()  # what the profiler sees meanwhile, another thread might
        finally:
            sys.setprofile(None)
        assert all(seen)
        return model.mean, model.layer.weight.grad

    assert_as_without(program)


def test_round_a_vmap_that_updates_a_slice():
    def one(w, x):
        v = x.copy()
        v[1:] += x[:-1]
        return np.sum(v * w)

    mapped, rows = ag.vmap(one, (None, 0)), np.stack([X, X**2])
    assert_as_without(lambda way: ag.grad(lambda w: way(mapped)(w, rows).sum())(X))


def test_a_result_that_all_samples_share_gets_each_samples_gradient():
    def program(way):
        def loss(w, x):
            shared, own = way(lambda: (np.exp(np.sin(w)), np.tanh(np.sin(w) * x)))()
            return np.sum(shared * own * x)

        each = ag.vmap(ag.grad(loss), (None, 0))
        rows = np.stack([X, X**2])
        return each(X, rows), ag.grad(lambda w: np.sum(each(w, rows) ** 2))(X)

    assert_as_without(program)


def test_dropout_draws_as_it_would_without_a_checkpoint():
    def two_gradients(way):
        dropout = nn.Dropout(0.5, rng=7)
        slope = ag.grad(lambda x: np.sum(way(dropout)(x) * way(dropout)(x + 1)))
        return [slope(np.arange(40.0)) for _ in range(2)]

    assert_allclose(two_gradients(ag.checkpoint), two_gradients(lambda f: f))


def test_a_generator_that_is_an_argument_draws_once():
    def gradient_and_next_draw(way):
        rng = np.random.default_rng(1)
        noisy = way(lambda x, rng: x * rng.random(3))
        return [*ag.grad(lambda x: noisy(x, rng).sum())(X), rng.random()]

    assert gradient_and_next_draw(ag.checkpoint) == gradient_and_next_draw(lambda f: f)


def test_a_count_of_calls_goes_up_once():
    calls = ag.Tensor(0.0)

    def counted(x):
        calls.assign(calls + 1)
        return x * calls

    assert ag.grad(lambda x: ag.checkpoint(counted)(x) + ag.checkpoint(counted)(x))(2.0) == 1 + 2
    assert calls.item() == 2


def test_a_result_that_is_a_view_of_the_argument_stays_one():
    def squared_tail(u):
        u[1:] *= u[1:]
        return u[1:]

    def loss(x, way):
        u = x * 2
        tail = way(squared_tail)(u)
        u[1] = x[0]
        tail[1] += 1
        return tail @ tail + u.sum()

    value, gradient = ag.value_and_grad(loss)(X, ag.checkpoint)
    assert_allclose(value, loss(X, lambda f: f))
    assert_allclose(gradient, ag.grad(loss)(X, lambda f: f))


def test_arguments_are_kept_as_they_were():
    def scaled(u, c):
        u[0] = u[0] * u[1]
        c += 1
        return u * c

    def loss(x, way):
        u, c = x * 1, np.ones(3)
        y = way(scaled)(u, c)
        u[1], c[:] = 5.0, 9
        return y.sum() + u.sum()

    assert_array_equal(ag.grad(loss)(X, ag.checkpoint), ag.grad(loss)(X, lambda f: f))


def test_unused_entries_stay_unused_on_both_sides():
    x = np.array([0.0, 1.0, 2.0])
    with np.errstate(divide="ignore"):
        inner = ag.grad(lambda x: ag.checkpoint(np.log)(x)[1:].sum())(x)
        outer = ag.grad(lambda x: ag.checkpoint(lambda y: y[1:])(np.log(x))[0])(x)
    assert (inner.tolist(), outer.tolist()) == ([0, 1, 0.5], [0, 1, 0])


def test_complex_values_and_the_tools():
    spectrum = ag.checkpoint(lambda x: (np.fft.fft(x * 1j) ** 2, x))
    loss = lambda x: np.sum(np.imag(spectrum(x)[0]) * spectrum(x)[1])  # noqa: E731
    assert ag.grad(loss)(X) @ X == pytest.approx(3 * loss(X))  # it is a cubic form
    assert ag.gradcheck(loss, X, order=2)
    y = loss(ag.Tensor(X, requires_grad=True))
    assert "checkpoint" in ag.draw(y, steps=True)[-1].source


def test_masks_take_little_room():
    def upwind(u):
        for _ in range(4):
            u = np.where(u > 0.5, u * 0.9, u * u)
        return u

    def kept(way):
        """The bytes that the graph holds, for each of its steps."""
        tracemalloc.start()
        u = leaf(np.linspace(0, 1, 20_000)) * 1
        before = tracemalloc.get_traced_memory()[0]
        u = way(lambda u: functools.reduce(lambda u, _: upwind(u), range(25), u))(u)
        after = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return (after - before) / 100

    assert kept(ag.checkpoint) < 20_000 / 3
    x = np.linspace(0, 1, 1001).reshape(11, 91).T
    assert_as_without(lambda way: ag.grad(lambda u: way(upwind)(u).sum())(x))


def test_inside_grad_a_picture_shows_results_that_no_rule_kept():
    def loss(x):
        y = np.sin(3 * ag.checkpoint(lambda u: 2 * np.sin(np.sin(np.sin(u))))(x)).sum()
        assert "checkpoint" in ag.draw(y).source
        return y

    ag.grad(loss)(np.ones(3000))

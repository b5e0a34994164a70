import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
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


def test_it_keeps_no_graph_and_runs_twice():
    calls = []

    def block(u, rate):
        calls.append(1)
        for _ in range(20):
            u = u + rate * np.sin(u)
        return u

    def peak(block):
        def loss(u, rate):
            for _ in range(20):
                u = block(u, rate)
            return u.sum()

        tracemalloc.start()
        ag.grad(loss, (0, 1))(np.ones(2000), 0.01)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    small = peak(ag.checkpoint(block))
    assert len(calls) == 40
    assert small < peak(block) / 8


def test_a_run_that_differs_is_refused():
    rng, scale = np.random.default_rng(0), np.ones(50)
    noisy = ag.checkpoint(lambda x: x * rng.random(50))  # it cannot see that generator
    for x in np.ones(50), np.zeros(50):  # at 0, both runs give the same value
        with pytest.raises(RuntimeError, match="went differently"):
            ag.grad(lambda x: noisy(x).sum())(x)

    w = ag.Tensor(np.ones(50), requires_grad=True)
    for change in lambda: w.assign(w.data * 2), lambda: scale.fill(3):
        loss = ag.checkpoint(lambda: np.sum(w * w * scale))()
        change()
        with pytest.raises(RuntimeError, match="went differently"):
            loss.backward()


def test_a_setting_that_changed_is_noticed_where_the_values_hide_it():
    setting = {"shift": 1}

    def loss(x):
        y = ag.checkpoint(lambda u: np.roll(u, shift=setting["shift"]))(x)
        setting["shift"] = 2
        return y[0]

    with pytest.raises(RuntimeError, match="went differently"):
        ag.grad(loss)(np.ones(3))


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


def test_a_block_that_works_in_place_keeps_no_graph():
    def relax(u, rate):
        for _ in range(12):
            u -= rate * np.sin(u)

    def peak(way):
        def loss(rate):
            u = np.ones(1500) * rate
            for _ in range(12):
                way(relax)(u, rate)
            return u.sum()

        tracemalloc.start()
        ag.grad(loss)(0.01)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(ag.checkpoint) < peak(lambda f: f) / 3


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

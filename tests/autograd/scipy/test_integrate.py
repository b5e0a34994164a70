"""ODEs: SciPy's values, with derivatives as exact as the tolerances ask, or a refusal."""

import functools
import math

import numpy
import pytest
import scipy.integrate
import scipy.interpolate
from finite_differences import differences
from helpers import calls_in, leaf, peak_bytes
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import autograd.numpy as np
import nn
from autograd.scipy import linalg, optimize, sparse
from autograd.scipy.integrate import odeint, solve_ivp

TIGHT = {"rtol": 1e-9, "atol": 1e-12}
TIMES = numpy.linspace(0, 4, 5)
P = numpy.array([1.3, 0.1])


def growth(t, y, rate):
    return rate * y * (1 - y)


def logistic(p, t=TIMES):
    return 1 / (1 + (1 / p[1] - 1) * np.exp(-p[0] * t))


def in_place(y, t, rate):
    dy = np.zeros_like(y)
    dy[0] = rate * y[0]
    dy[0] *= 1 - y[0]
    return dy


def lorenz(y, t):
    return [10 * (y[1] - y[0]), y[0] * (28 - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]]


LOGISTIC = """
solve_ivp(growth, (0, 4), [y0], "RK23", TIMES, args=(rate,), rtol=1e-8, atol=1e-12).y[0]
solve_ivp(growth, (0, 4), [y0], t_eval=TIMES, args=[rate], **TIGHT).y[0]
solve_ivp(lambda t, y: growth(t, y, rate), [0, 4], p[1:], "DOP853", TIMES, **TIGHT).y[0]
solve_ivp(growth, (0, 4), [y0], "Radau", TIMES, args=(rate,), jac=lambda t, y, r: [r - 2 * r * y], **TIGHT).y[0]
solve_ivp(growth, (0, 4), [y0], "BDF", TIMES, vectorized=True, args=(rate,), **TIGHT).y[0]
solve_ivp(fun=growth, t_span=(0, 5), y0=(y0,), method="LSODA", t_eval=list(TIMES), args=(rate,), **TIGHT).y[0]
solve_ivp(growth, (0, 4), [y0], dense_output=True, args=(rate,), **TIGHT).sol(TIMES[::-1])[0, ::-1]
np.array([*map(solve_ivp(growth, (0, 4), [y0], dense_output=True, args=(rate,), **TIGHT).sol, TIMES)])[:, 0]
solve_ivp(growth, (0, -4), [y0], t_eval=-TIMES, args=(-rate,), **TIGHT).y[0]
solve_ivp(growth, (1e6, 1e6 + 4), [y0], t_eval=1e6 + TIMES, args=(rate,), **TIGHT).y[0]
solve_ivp(growth, (0, 4), [y0], t_eval=TIMES, events=lambda t, y, r: y[0] - 2 * r, args=(rate,), **TIGHT).y[0]
solve_ivp(lambda t, y: [0, growth(t, y[1], y[0])], (0, 4), p, t_eval=np.array(TIMES), max_step=0.5, **TIGHT).y[1]
odeint(lambda y, t: growth(t, y, rate), y0, TIMES, **TIGHT)[:, 0]
odeint(growth, [y0], range(5), (rate,), tfirst=True, **TIGHT)[:, 0]
odeint(in_place, p[1:], TIMES, (rate,), lambda y, t, r: [r - 2 * r * y], **TIGHT)[:, 0]
odeint(func=in_place, y0=[y0], t=-TIMES, args=(-rate,), full_output=True, **TIGHT)[0][:, 0]
odeint(lambda y, t: growth(t, y[0], rate), y0, [0, 0, 1, 2, 3, 4], tcrit=[2.5, 4], hmax=0.3, **TIGHT)[1:, 0]
"""  # noqa: E501


def program(source, module=None):
    def f(p):
        names = {**globals(), "p": p, "rate": p[0], "y0": p[1]}
        if module:
            names |= {"solve_ivp": module.solve_ivp, "odeint": module.odeint}
        return eval(source, names)

    return f


@pytest.mark.parametrize("source", LOGISTIC.strip().splitlines())
def test_logistic_growth(source):
    f = program(source)
    assert_array_equal(ag.vjp(f, P)[0], program(source, scipy.integrate)(P))
    assert_array_equal(f(P), program(source, scipy.integrate)(P))
    assert_allclose(ag.jacobian(f)(P), ag.jacobian(logistic)(P), 1e-6, 1e-9)
    assert_allclose(ag.hessian(f)(P), ag.hessian(logistic)(P), 1e-5, 1e-6)


def test_third_order_and_the_other_transforms():
    f = program("solve_ivp(growth, (0, 4), [y0], args=(rate,), **TIGHT).y[0, -1]")
    expected = ag.jacobian(ag.hessian(lambda p: logistic(p, 4)))(P)
    assert_allclose(ag.jacobian(ag.hessian(f))(P), expected, 1e-6)
    assert_allclose(ag.grad(ag.checkpoint(f))(P), ag.grad(f)(P))
    compiled = ag.compile(ag.grad(f))
    for scale in (1, 2, 3, 4):
        assert_allclose(compiled(scale * P), ag.grad(f)(scale * P))
    assert ag.gradcheck(f, P)
    assert "solve_ivp" in ag.draw(f, P).source


@pytest.mark.parametrize("method", ["RK45", "DOP853", "Radau", "LSODA"])
@pytest.mark.parametrize("rtol", [1e-3, 1e-6, 1e-8, 1e-10])
def test_the_error_follows_the_tolerance(method, rtol):
    def f(p):
        options = {"args": (p[0],), "rtol": rtol, "atol": rtol / 100}
        return solve_ivp(growth, (0, 4), p[1:], method, TIMES, **options).y[0]

    expected = ag.jacobian(logistic)(P)
    assert abs(ag.jacobian(f)(P) - expected).max() < 100 * rtol * abs(expected).max()


def robertson(t, y, slow, fast, back):
    a, b, c = slow * y[0], fast * y[1] ** 2, back * y[1] * y[2]
    return [c - a, a - b - c, b]


@pytest.mark.parametrize("method", ["odeint", "Radau", "BDF"])
def test_stiff_kinetics(method):
    def left(log_k, method=method, **tolerances):
        args, times = tuple(np.exp(log_k)), [0, 1, 1e4]
        if method == "odeint":
            return odeint(robertson, [1, 0, 0], times, args, tfirst=True, mxstep=9999, **tolerances)
        return solve_ivp(robertson, (0, 1e4), [1, 0, 0], method, times, args=args, **tolerances).y.T

    log_k = np.log([0.04, 3e7, 1e4])
    expected = differences(lambda k: left(k, "odeint", rtol=1e-12, atol=1e-16), log_k, 1e-2)
    assert_allclose(ag.jacobian(left)(log_k, rtol=1e-8, atol=1e-13), expected, 1e-5)
    assert_allclose(ag.jacobian(left)(log_k), expected, 5e-2)


def test_changes_that_scipys_steps_cannot_see():
    def pushed(force):  # at rest, so the solver leaps
        return solve_ivp(lambda t, y: [y[1], force - y[0]], (0, 100), [0, 0]).y[0, -1]

    assert_allclose(ag.grad(pushed)(0.0), 1 - np.cos(100), 1e-5)
    assert_allclose(ag.hessian(lambda x: pushed(x * x))(0.0), 2 - 2 * np.cos(100), 1e-5)


@pytest.mark.parametrize("start", [0.01, 0.37, 1.0, 1.93])
@pytest.mark.parametrize("k", [1.0, 3.0])
def test_a_switch_at_a_fixed_time(start, k):
    def treated(k):
        return solve_ivp(lambda t, y: -y if t < start else -k * y, (0, 2), [1], **TIGHT).y[0, -1]

    slope = (start - 2) * math.exp(-start - k * (2 - start))
    assert_allclose(
        [ag.grad(treated)(k), ag.hessian(treated)(k)], [slope, (start - 2) * slope], 1e-6
    )


TABLE = scipy.interpolate.interp1d([0, 0.7, 9], [0, 1, -3])


@pytest.mark.parametrize(
    "rhs",
    [
        lambda t, y, p: [y[1], p[0] * math.cos(t) - y[0]],
        lambda t, y, p: [y[1] * TABLE(t), -p[0] * y[0]],
        lambda t, y, p: [y[1], np.interp(t, [0, 1, 3], [p[0], p[1], 0]) - y[0]],
        lambda t, y, p: [y[1], -y[0] - p[0] * y[1] * abs(y[1])],  # no kink in its slope
        lambda t, y, p: [-p[0] * max(y[0], 0), np.maximum(y[0], 0) if p[0] > 0 else 0],
        lambda t, y, p: sparse.csr_array([[0, 1.0], [-1, 0]]) @ y * p[0],
        lambda t, y, p: np.linalg.solve(np.eye(2) + p[0], -y),
        lambda t, y, p: ag.grad(lambda z: z[1] ** 2 - p[0] * np.cos(z[0]))(y)[::-1] * [1, -1],
    ],
)
def test_other_right_hand_sides(rhs):
    def f(p):
        return solve_ivp(rhs, (0, 3), [1, p[1]], args=(p,), rtol=1e-11, atol=1e-12).y[0, -1]

    assert_allclose(ag.grad(f)(P), differences(f, P, 1e-2), 1e-5, 1e-8)
    assert_allclose(
        ag.hvp(f)(P, P), differences(lambda s: ag.grad(f)(s * P), [1.0], 1e-2)[:, 0], 1e-4, 1e-7
    )


@pytest.mark.parametrize(
    "rate", [lambda y: np.maximum(y, 1), lambda y: max(y[0], 1), lambda y: np.where(y > 1, y, 1)]
)
def test_a_kink_on_the_way_leaves_only_the_first_derivatives(rate):
    def f(k):
        return solve_ivp(lambda t, y: k * rate(y), (0, 2), [0], **TIGHT).y[0, -1]  # exp(2 k - 1)

    assert_allclose(ag.grad(f)(1.0), 2 * math.e, 1e-6)
    with pytest.raises(ValueError, match="only first derivatives"):
        ag.hessian(f)(1.0)


def test_a_network_as_the_right_hand_side():
    network, y0 = nn.MLP([2, 8, 2], "tanh", rng=0, dtype=float), leaf([1.0, 0.5])
    solve_ivp(lambda t, y: network(y), (0, 1), y0, **TIGHT).y[:, -1].sum().backward()
    tensors = [y0, *network.parameters()]
    found, y = [x.grad for x in tensors], y0
    for x in tensors:
        x.zero_grad()
    for _ in range(200):
        y = y + network(y + network(y) / 400) / 200
    y.sum().backward()
    for x, gradient in zip(tensors, found, strict=True):
        assert_allclose(gradient, x.grad, atol=1e-4)


@pytest.mark.parametrize(
    "rhs", [lambda y, k: -k * y, lambda y, k: y.dot(-k), lambda y, k: in_place(y, 0, k) / (y - 1)]
)
def test_backward_with_only_a_closed_over_tensor(rhs):
    k = leaf(2.0)
    run = solve_ivp(lambda t, y: rhs(y, k), (0, 1), [0.5], **TIGHT)
    run.y[0, -1].backward()
    assert_allclose(k.grad, -math.exp(-2) / 2)
    assert run.sol is None and type(run.t) is numpy.ndarray


def test_a_switch_is_noticed_outside_grad_too():
    stop = leaf(1.0)
    with pytest.raises(ValueError, match="jumps near t = 1"):
        solve_ivp(lambda t, y: [1 if t < stop else 0], (0, 2), [0])


def test_a_sparse_matrix_of_tensors_as_argument_and_jacobian():
    def matrix(p):
        return sparse.diags_array([-p, p[:1]], offsets=[0, -1])

    def solved(p):
        A = matrix(p)
        run = solve_ivp(lambda t, y, A: A @ y, (0, 1), [1, 0], "Radau", args=(A,), jac=A, **TIGHT)
        return run.y[:, -1]

    expected = ag.jacobian(lambda p: linalg.expm(matrix(p).toarray())[:, 0])(P)
    assert_allclose(ag.jacobian(solved)(P), expected, 1e-6, 1e-12)


def test_complex_states():
    def hamiltonian(p):
        return np.array([[p[0], p[1] * 1j], [-p[1] * 1j, -1]])

    def solved(p):
        return solve_ivp(lambda t, y: -1j * hamiltonian(p) @ y, (0, 2), [1, 1j * p[0]], **TIGHT).y

    def exact(p):
        return linalg.expm(-2j * hamiltonian(p)) @ np.array([1, 1j * p[0]])

    for derivative in (ag.jacobian, ag.hessian):
        assert_allclose(derivative(lambda p: solved(p)[:, -1])(P), derivative(exact)(P), 1e-6)


def test_the_time_of_an_event_by_the_remedy():
    def half_life(k):
        def left(T):
            return solve_ivp(lambda s, y: T * -k * y, (0, 1), [1], **TIGHT).y[0, -1]

        return optimize.brentq(lambda T: left(T) - 0.5, 0.1, 5)

    assert_allclose(ag.grad(half_life)(2.0), -math.log(2) / 4, 1e-6)
    assert_allclose(ag.hessian(half_life)(2.0), math.log(2) / 4, 1e-6)


def test_a_span_of_no_length():
    assert ag.grad(lambda y: odeint(lambda y, t: -y, y, [0, 0]).sum())(2.0) == 2
    assert ag.grad(lambda y: solve_ivp(lambda t, y: -y, (1, 1), [y]).y[0, -1])(2.0) == 1


@pytest.mark.filterwarnings("ignore::scipy.integrate.ODEintWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("solve_ivp(lambda t, y: [rate if t < rate else 0], (0, 2), [0]).y", "jumps near t = 1.3"),
        ("solve_ivp(lambda t, y: [1 if t < rate else 0], (0, 2), [0]).y", "jumps near t = 1.3"),
        ("odeint(lambda y, t: np.where(t < rate, -y, y), 1, [0, 2])", "jumps near t = 1.3"),
        ("odeint(lambda y, t: np.heaviside(t - rate, 0), 1, [0, 2])", "jumps near t = 1.3"),
        ("odeint(lambda y, t: int(t / rate), 1, [0, 2])", "jumps near t = 1.3"),
        ("odeint(lambda y, t: 1 + y.astype(int), y0, [0, 1])", "jumps near t = 0.9"),
        ("odeint(lambda y, t: t % rate, 1, [0, 2])", "jumps near t = 1.3"),
        ("odeint(lambda y, t: 2 + np.sign(y - 1), y0, [0, 2])", "jumps near t = 0.9"),
        ("odeint(lambda y, t: 1 if y[0] < 1 else 1.01, y0, [0, 2])", "jumps near t = 0.9"),
        ("odeint(lambda y, t: 2 + (y - 1) / abs(y - 1), y0, [0, 2])", "jumps near t = 0.9"),
        ("odeint(lambda y, t: 2 + (y - 1) / np.linalg.norm(y - 1), y0, [0, 2])", "near t = 0.9"),
        ("odeint(lambda y, t: np.arctan(np.tan(rate * t)), 0, [0, 2])", "jumps near t = 1.208"),
        ("odeint(lambda y, t: ag.vmap(lambda y: 1.0 + (y > 1))(y), y0, [0, 2])", "near t = 0.9"),
        ("solve_ivp(growth, (0, 4), [y0], events=lambda t, y, r: t - 1, args=(1,)).y", "event"),
        ("solve_ivp(growth, (0, 4), [1], events=[lambda t, y, r: t - rate], args=(1,)).y", "event"),
        ("solve_ivp(growth, (0, rate), [0.1], args=(1,)).y", "no derivative in t_span"),
        ("odeint(in_place, 0.1, rate * TIMES, (1,))", "no derivative in t"),
        ("solve_ivp(growth, (0, 4), [y0], dense_output=True, args=(1,)).sol(rate)", "the time of"),
        ("solve_ivp(growth, (0, 4), [y0], dense_output=True, args=(1,)).sol(5)", "outside t_span"),
        ("solve_ivp(lambda t, y: rate + np.random.normal(), (0, 1), [1]).y", "random numbers"),
        ("odeint(lorenz, [1, 1, rate], range(200), rtol=1e-4)", "In chaos"),
        ("solve_ivp(lambda t, y: y * y, (0, 4), [rate]).y", "integration failed"),
        ("odeint(in_place, y0, [0, 4], (rate,), mxstep=5)", "integration failed"),
        ("odeint(lambda y, t: rate * np.sqrt(y), 0, [0, 1])", "no finite slope"),
        (
            "odeint(lambda y, t: -rate * y, np.ones(10_001), [0, 1], ml=0, mu=0)",
            "at most 10,000 states",
        ),
        ("ag.vmap(lambda y: odeint(in_place, y, [0, 1], (1,)))(p)", "Loop over the samples"),
    ],
)
def test_what_has_no_derivative_here_is_refused(source, words):
    with pytest.raises((TypeError, ValueError), match=words):
        ag.vjp(program(source), P)


def test_on_plain_data_all_fields_are_scipys():
    def event(t, y, rate):
        return y[0] - 0.5

    event.terminal = True
    options = {"events": event, "args": (1.3,), "method": "DOP853"}
    ours = solve_ivp(growth, (0, 4), [0.1], **options)
    numpy.testing.assert_equal(ours, scipy.integrate.solve_ivp(growth, (0, 4), [0.1], **options))
    assert ours.status == 1


def test_a_function_that_logs_and_reuses_its_result():
    def last(p):
        slope, times = np.zeros(2), []

        def f(y, t):
            times.append(t)
            slope[0], slope[1] = y[1], -p[0] * y[0]
            return slope

        return odeint(f, [1, 0], [0, 2], **TIGHT)[-1, 0], len(times)

    (_, calls), gradient = ag.value_and_grad(last, has_aux=True)(P)
    assert calls == last(P)[1]
    assert_allclose(gradient, ag.grad(lambda p: np.cos(2 * np.sqrt(p[0])))(P))


def test_branches_cost_a_few_calls_and_no_loop():
    def work(rate):
        def f(k):
            return odeint(lambda y, t: -k * rate(t) * y, 1, [0, 9], **TIGHT)[-1, 0]

        return calls_in(lambda: ag.grad(f)(0.3))

    smooth = work(lambda t: np.where(t < 2, 1, np.where(t > 5, 2, 3)))
    assert work(lambda t: 1 if t < 2 else 2 if t > 5 else 3) < 2 * smooth


@pytest.mark.parametrize(("method", "rtol"), [("LSODA", 1e-3), ("LSODA", 1e-9), ("BDF", 1e-3)])
def test_a_relaxation_oscillator_whose_errors_grow_for_a_while(method, rtol):
    def f(mu, method=method, rtol=rtol):
        def van_der_pol(t, y, mu):
            return [y[1], mu * (1 - y[0] ** 2) * y[1] - y[0]]

        options = {"args": tuple(mu), "rtol": rtol, "atol": rtol / 100}
        return solve_ivp(van_der_pol, (0, 2000), [2, 0], method, **options).y[0, -1]

    mu = numpy.array([1000.0])
    expected = differences(lambda mu: f(mu, "LSODA", 1e-12), mu, 1.0)
    assert_allclose(ag.grad(f)(mu), expected, max(10 * rtol, 1e-5))


@pytest.mark.parametrize("late", [0, 1])
def test_a_grid_costs_no_dense_matrices(late):
    n = 600

    def f(k):
        def heat(t, y):
            slope = k * (np.roll(y, 1) - 2 * y + np.roll(y, -1))
            slope[0] += late * np.where(t > 0.99, y[300] * (t - 0.99), 0)  # a link that hides
            return slope

        start = numpy.cos(numpy.arange(n))
        return solve_ivp(heat, (0, 1), start, rtol=1e-7, atol=1e-9, max_step=0.02).y[0, -1]

    def check():
        assert_allclose(ag.grad(f)(k), differences(f, k, 1e-2), 2e-6)

    k = numpy.array([0.7])
    assert peak_bytes(check) < 4 * (4 * n) ** 2 * 8  # as dense blocks, that holds four steps


def test_a_small_parameter_is_followed_beside_a_large_one():
    def f(p):
        return solve_ivp(lambda t, y: p[0] * np.sin(50 * t) - p[1] * y, (0, 5), [1]).y[0, -1]

    response = ((np.exp(250j) - np.exp(-1.5)) / (0.3 + 50j)).imag
    assert_allclose(ag.grad(f)(numpy.array([1e-7, 0.3])), [response, -5 * np.exp(-1.5)], 1e-3)


def test_a_parameter_whose_only_effect_is_round_off():
    def f(k):
        return odeint(
            lambda y, t: k * (0.1 * 3 - 0.3 * y) + k * y / 3 - k / 3 * y, 1, [0, 50]
        ).sum()

    assert abs(ag.grad(f)(2.0)) < 1e-12


def test_an_eccentric_orbit():
    def f(mass, rtol=1e-7):
        def gravity(t, y):
            return np.concatenate([y[2:], -mass * y[:2] / np.linalg.norm(y[:2]) ** 3])

        return solve_ivp(gravity, (0, 15), [0.1, 0, 0, 19**0.5], rtol=rtol, atol=rtol / 1e3).y[
            0, -1
        ]

    expected = differences(lambda mass: f(mass, 1e-12), numpy.ones(1))
    assert_allclose(ag.grad(f)(numpy.ones(1)), expected, 1e-5)


@pytest.mark.parametrize("method", ["RK45", "LSODA"])
@pytest.mark.parametrize("width", [1e-2, 1e-3, 1e-5])
def test_a_smoothed_switch_that_scipy_steps_over(method, width):
    def f(stop):
        return solve_ivp(lambda t, y: [np.tanh((t - stop) / width)], (0, 3), [0], method).y[0, -1]

    assert_allclose([ag.grad(f)(stop) for stop in numpy.arange(0.3, 2.5, 0.2)], -2, 1e-2)


def test_a_function_with_a_memory_is_refused():
    def f(p):
        heater = {"power": p[0]}

        def slope(t, y):
            if y[0] > 0.7:
                heater["power"] = 0
            return heater["power"] - y

        return solve_ivp(slope, (0, 3), [p[1]]).y[0, -1]

    with pytest.raises(ValueError, match="has a memory"):
        ag.grad(f)(P)


def test_a_cache_that_the_function_fills_keeps_its_gradient():
    class Decay:
        def __init__(self, time):
            self.time = time

        @functools.cached_property
        def rate(self):
            return 1 / self.time

    def f(p):
        model = Decay(p[0])
        return solve_ivp(lambda t, y: -model.rate * y, (0, 1), p[1:], **TIGHT).y[0, -1] + model.rate

    assert_allclose(ag.grad(f)(P), ag.grad(lambda p: p[1] * np.exp(-1 / p[0]) + 1 / p[0])(P), 1e-7)


def test_an_entry_that_is_only_round_off_does_not_jump():
    def flipped(p):
        H = np.array([[p[0], p[1]], [p[1], -p[0]]])
        run = solve_ivp(lambda t, y: -1j * H @ y, (0, 2), [1, 0j], rtol=1e-11, atol=1e-13)
        return abs(run.y[1, -1]) ** 2

    def exact(p):
        return (p[1] * np.sin(2 * np.linalg.norm(p))) ** 2 / (p @ p)

    for p in numpy.linspace([1, 0.5], [1.001, 0.5], 11):
        assert_allclose(ag.grad(flipped)(p), ag.grad(exact)(p), 1e-7)

"""Roots and minima: SciPy's values, with right derivatives or a refusal."""

import dataclasses
import math
import pickle

import numpy
import pytest
import scipy.optimize
from finite_differences import differences
from helpers import leaf, peak_bytes
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import autograd.numpy as np
import nn
from autograd.scipy import optimize, special

E = math.e
BOX = [(0, 9)]  # for all unknowns


def g(w, t):  # its root is Lambert's W(t)
    return w * np.exp(w) - t


def dg(w, t):
    return (w + 1) * np.exp(w)


def cost(w, t):  # and so is its minimum
    return np.sum((w - 1) * np.exp(w) - t * w)


LAMBERT = """
brentq(lambda w: g(w, t), 0, t)
brentq(g, 0, 3, (t,), 1e-3)
brentq(f=g, a=0, b=3, args=t, full_output=True)[0]
brentq(g, 0, 3, args=t, full_output=True)[1].root
bisect(g, 0, 3, args=(t,))
newton(lambda w: g(w, t), 1.0)
newton(g, 0.5, dg, [t])
newton(g, t, dg, (t,), fprime2=lambda w, t: (w + 2) * np.exp(w), full_output=True)[0]
newton(g, x0=0.5, x1=0.6, args=(t,))
newton(g, np.ones((2, 2)), dg, (t * np.array([[1, 2], [3, 4]]),))[0, 0]
newton(g, [0.5, 0.7], args=(t,), full_output=True).root[1]
root_scalar(lambda w: g(w, t), x0=t / 2).root
root_scalar(g, (t,), bracket=[0, t], method="toms748").root
root_scalar(lambda w: (g(w, t), dg(w, t)), x0=0.5, fprime=True).root
root_scalar(g, args=t, x0=0.5, fprime=dg, method="newton")["root"]
root(g, [0.5], args=(t,)).x[0]
root(g, 0.5, (t,), "lm", lambda w, t: [dg(w, t)]).x[0]
root(lambda w: (g(w, t), np.diag(dg(w, t))), [0.5, 2], jac=True).x[1]
root(lambda w: [g(w[0], t) + w[1] - w[0], w[0] - w[1]], [0.9, 1.2], method="broyden1").x[1]
root(g, np.full((2, 2), 0.9), (t,), method="krylov").x[1, 0]
root(g, [0.9], (t,), method="df-sane").x[0]
fsolve(lambda w: g(w, t), 0.5)[0]
fsolve(lambda p: (p[0] * p[1] - t, np.exp(p[0]) - p[1]), (1, 2), xtol=1e-12)[0]
fsolve(g, [0.5], t, lambda w, t: [dg(w, t)], full_output=True)[0][0]
fixed_point(lambda w: t * np.exp(-w), 0.5)
fixed_point(lambda w, p: (w + p["t"] * np.exp(-w.mean())) / 2, [1.2, 1], ({"t": t},), method="iteration")[0]
minimize_scalar(lambda w: cost(w, t)).x
minimize_scalar(cost, (0, 2), args=(t,), method="golden").x
minimize_scalar(cost, bounds=(0, t), args=t).x
minimize(cost, [0.5], t).x[0]
minimize(cost, 0.5, (t,), "Nelder-Mead").x[0]
minimize(cost, [0.5, 2], (t,), "Powell").x[1]
minimize(cost, [0.5], (t,), "Newton-CG", g, lambda w, t: np.diag(dg(w, t))).x[0]
minimize(ag.value_and_grad(cost), [0.5], (t,), "trust-ncg", True, hessp=ag.hvp(cost)).x[0]
minimize(lambda w: cost(w, t), [0.5], jac=ag.grad(lambda w: cost(w, t)), method="CG").x[0]
minimize(cost, [0.5], (t,), jac="3-point", bounds=[(0, None)], options={"ftol": 1e-6}).x[0]
minimize(cost, [0.5], (t,), "SLSQP", bounds=Bounds(0, t), constraints=()).x[0]
minimize(cost, [0.5], (t,), "trust-constr", bounds=Bounds([0], [5])).x[0]
minimize(cost, [0.5], (t,), "TNC", bounds=np.array([[0.0, 5]])).x[0]
minimize(cost, [0.5], (t,), "COBYLA", callback=lambda intermediate_result: None).x[0]
"""  # noqa: E501


def program(source, module=optimize):
    names = {name: getattr(module, name) for name in module.__all__}
    return lambda t: eval(source, {**globals(), **names, "t": t})


@pytest.mark.parametrize("source", LAMBERT.strip().splitlines())
def test_lambert_w_to_third_order(source):
    solve = program(source)
    value, slope = ag.value_and_grad(solve)(E)
    assert value == solve(E) == program(source, scipy.optimize)(E)
    found = slope, ag.hessian(solve)(E), ag.grad(ag.grad(ag.grad(solve)))(E)
    assert_allclose(found, [1 / (2 * E), -3 / (8 * E**2), 19 / (32 * E**3)], 1e-7)


def test_backward_through_a_loop_whose_variable_moves_on():
    e = leaf(0.4)
    roots = []
    for mean in (1, 2, 3):
        roots.append(optimize.brentq(lambda x: x - e * np.sin(x) - mean, 0, 4))  # noqa: B023
    anomalies = np.stack(roots)
    anomalies.sum().backward()
    assert_allclose(e.grad, np.sum(np.sin(anomalies.data) / (1 - 0.4 * np.cos(anomalies.data))))


def test_a_system_under_the_other_derivatives():
    def equilibrium(p):
        def balance(c):
            out = np.zeros(3)
            out[0] = c[0] * c[1] - p[0] * c[2]
            out[1] = c[0] + c[2] - p[1]
            out[2] = c[1] + c[2] - 2
            return out

        return optimize.fsolve(balance, np.ones(3), xtol=1e-13)

    p = numpy.array([0.5, 1.0])
    expected = differences(equilibrium, p)
    assert_allclose(ag.jacobian(equilibrium)(p), expected, 1e-7)
    assert_allclose(ag.jacobian(ag.checkpoint(equilibrium))(p), expected, 1e-7)
    assert_allclose(ag.jvp(equilibrium, (p,), (p,))[1], expected @ p, 1e-7)
    second = ag.hessian(equilibrium)
    assert_allclose(second(p), differences(ag.jacobian(equilibrium), p), 1e-6, 1e-9)
    assert_allclose(ag.jacobian(second)(p), differences(second, p), 1e-6, 1e-9)
    assert ag.gradcheck(equilibrium, p, order=2)
    compiled = ag.compile(ag.jacobian(equilibrium))
    for scale in (1, 2, 3, 4):
        assert_allclose(compiled(scale * p), ag.jacobian(equilibrium)(scale * p))


def test_a_layer_at_its_fixed_point():
    layer, x = nn.Linear(3, 3, rng=0, dtype=float), numpy.array([[0.1, 0.5, -0.3], [1, 0, 2]])

    def step(z):
        return np.tanh(0.5 * layer(z) + x)

    optimize.fixed_point(step, x, method="iteration").sum().backward()
    implicit, z = layer.weight.grad, x
    layer.zero_grad()
    for _ in range(100):
        z = step(z)
    z.sum().backward()
    assert_allclose(implicit, layer.weight.grad)


def test_a_penalty_tuned_through_an_inner_fit():
    rng = numpy.random.default_rng(0)
    X, y = rng.normal(size=(20, 3)), rng.normal(size=20)

    def by_solver(penalty):
        loss = ag.value_and_grad(lambda w: np.sum((X @ w - y) ** 2) + penalty * w @ w)
        fit = optimize.minimize(loss, np.zeros(3), jac=True, tol=1e-10)
        return np.sum(fit.x**2) + fit.fun

    def by_algebra(penalty):
        w = np.linalg.solve(X.T @ X + penalty * np.eye(3), X.T @ y)
        return np.sum(w**2) + np.sum((X @ w - y) ** 2) + penalty * w @ w

    assert_allclose(ag.grad(by_solver)(2.0), ag.grad(by_algebra)(2.0), 1e-6)
    assert_allclose(ag.hessian(by_solver)(2.0), ag.hessian(by_algebra)(2.0), 1e-6)


def test_one_solver_inside_another():
    def inverse(t):  # of Lambert's W
        return optimize.brentq(lambda z: optimize.newton(g, 1.0, args=(z,)) - t, 0.1, 20)

    assert_allclose([ag.grad(inverse)(1.0), ag.hessian(inverse)(1.0)], [2 * E, 3 * E])


def test_complex_parameters_and_dataclasses():
    @dataclasses.dataclass
    class Circuit:
        impedance: complex

    def current(z):
        return optimize.brentq(lambda i, c: abs(i * c.impedance + 1j) - 5, 0, 9, Circuit(z))

    assert ag.gradcheck(current, 1 + 2j, order=2)


@pytest.mark.parametrize("size", [1e-12, 1e-3, 0, 1e12])
def test_a_root_of_any_size(size):
    unit = size or 1

    def root(t):
        ends = size - unit / 3, size + unit
        return optimize.brentq(lambda x: np.sinh((x - t) / unit), *ends, xtol=1e-9 * unit)

    assert ag.grad(root)(float(size)) == pytest.approx(1)


def test_parameters_in_single_precision():
    t = leaf(numpy.float32([2, 3]))
    roots = optimize.newton(lambda x: x * x - t, numpy.float32([1, 1]), lambda x: 2 * x, tol=1e-6)
    roots.sum().backward()
    assert t.grad.dtype == numpy.float32
    assert_allclose(t.grad, 0.5 / numpy.sqrt([2, 3]), 1e-6)


def test_many_separate_equations_take_no_matrix():
    t = numpy.linspace(0.5, 3, 50_000)

    def check():
        found = ag.grad(lambda t: optimize.newton(g, numpy.ones(len(t)), dg, (t,)).sum())(t)
        assert_allclose(found, 1 / dg(scipy.special.lambertw(t).real, t))

    assert peak_bytes(check) < 100 * t.nbytes


def test_too_many_coupled_unknowns_are_refused():
    with pytest.raises(ValueError, match="at most 5000 coupled"):
        optimize.fixed_point(lambda x: leaf(0.1) * x.mean() + 0 * x + 1, numpy.ones(6000))


@pytest.mark.parametrize("method", ["L-BFGS-B", "SLSQP", "TNC", "trust-constr", "Nelder-Mead"])
@pytest.mark.parametrize(
    ("p", "expected"), [([3, 1], [[0, 1], [1, 3]]), ([0.5, 1], [[1, 0], [1, 0]])]
)
def test_production_with_a_capacity(method, p, expected):
    def plan(p):
        price, capacity = p

        def loss(x):
            return (x[0] - price) ** 2 + (x[1] - price * x[0]) ** 2

        bounds = [(0, capacity), (None, None)]
        return optimize.minimize(loss, [0.3, 0.1], method=method, bounds=bounds).x

    assert_allclose(ag.jacobian(plan)(numpy.array(p, float)), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("source", "first", "second"),
    [
        ("minimize_scalar(lambda x: -x, bounds=(0, t * t)).x", 4, 2),
        ("minimize_scalar(lambda x: t * t * x, bounds=(1, 3)).fun", 4, 2),
        ("minimize_scalar(lambda x: t * x, bounds=(1, 3)).x", 0, 0),
        ("minimize(lambda x: (x[0] - 1e-5 * t) ** 2, [1], bounds=[(0, 1)]).x[0]", 1e-5, 0),
        (
            "minimize(lambda x: x[0] ** 1.5 + x[0] + (x[1] - t) ** 2, [1, 1], bounds=BOX).x[1]",
            1,
            0,
        ),
        (
            "minimize(lambda x: (x[0] * x[1] - 1) ** 2, [1, 1], bounds=[(t, t), (0, 9)]).x[1]",
            -0.25,
            0.25,
        ),
        ("minimize(lambda x: x @ x, [3, 3], bounds=Bounds(np.array([t, -1]), 9)).fun", 4, 2),
        ("minimize_scalar(lambda x: -x, bounds=(0, t), options={'xatol': 1e-2}).x", 1, 0),
        ("brentq(lambda x: x - 1, 0, t)", 0, 0),
        ("brentq(lambda x: x - t if x < 9 else x * x, 0, 20)", 1, 0),
        ("fsolve(lambda x: x - t, 1, full_output=True)[1]['fvec'][0]", 0, 0),
    ],
)
def test_bounds_and_brackets(source, first, second):
    f = program(source)
    assert_allclose([ag.grad(f)(2.0), ag.hessian(f)(2.0)], [first, second], atol=1e-9)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("fsolve(lambda x: x * x + t, 1.0)[0]", "fsolve has no derivative"),
        ("newton(lambda x: (x - t) ** 2, 3.0, lambda x: 2 * (x - t))", "double root"),
        ("newton(lambda x: x * x - 2 * x * t + t * t, 1 + 1e-9, lambda x: 2 * (x - t))", "double"),
        ("newton(lambda x: x**2 - t + np.array([0, 1]), [2.0, 2], lambda x: 2 * x)[0]", "double"),
        ("brentq(lambda x: (x - t) ** 3, -3, 4, maxiter=999)", "double root"),
        ("brentq(lambda x: x + np.sign(x - t) - 1, -3, 3)", "jump"),
        ("brentq(lambda x: 1 if x > t else -1, -3, 3)", "jump"),
        ("brentq(lambda x: np.sum(t * np.arange(5) < x) - 2.5, -3, 9)", "jump"),
        ("brentq(lambda x: np.maximum(x - t, 3 * (x - t)), -3, 3)", "kink"),
        ("brentq(g, 0, 3, t, maxiter=4, disp=False, full_output=True)[0]", "stopped short"),
        ("fsolve(lambda x: [x[0] + x[1] - t, 0.3 * (x[0] + x[1] - t)], [0, 0])[0]", "valley"),
        ("minimize(lambda x: (x[0] + x[1] - t) ** 2, [0.0, 0]).x[0]", "valley"),
        ("minimize(lambda x: (0.1 * x[0] + 0.7 * x[1] - t) ** 2, [0.0, 0]).x[0]", "no derivative"),
        ("minimize(lambda x: (x[0] * x[1] - t) ** 2, [1.0, 3]).x[0]", "no derivative"),
        ("minimize(lambda x: (x[0] - t) ** 4, [0.0]).x[0]", "no derivative"),
        ("minimize_scalar(lambda x: abs(x - t) + 0.1 * x * x).x", "kink"),
        ("minimize(lambda x: np.cos(x[0] - t), [1.0]).x[0]", "saddle or a maximum"),
        ("minimize(lambda x: x[0] ** 4 - t * x[0], [9], options={'maxiter': 1}).fun", "short"),
        ("minimize(lambda x: (x[0] - t) ** 2, [0.0], bounds=[(0, 1)]).x[0]", "touches a bound"),
        ("minimize(cost, [0], t, 'BFGS', bounds=[(0, 0.1)]).x[0]", "ignores the bounds"),
        ("newton(lambda z: z * z + t, 0.5j).imag", "complex"),
        ("root(lambda x: [x[0] - t, x[0] - t], [0], method='lm').x[0]", "each of 1 unknowns"),
        (
            "minimize(cost, [0], t, constraints={'type': 'ineq', 'fun': lambda x: 1 - x}).x[0]",
            "constraints",
        ),
        (
            "minimize(cost, [0], 1, constraints={'type': 'ineq', 'fun': lambda x: t - x}).x[0]",
            "that argument",
        ),
        ("minimize(cost, [0], t).hess_inv[0, 0]", "hess_inv of minimize has no"),
        ("minimize(cost, [0], t, 'L-BFGS-B').hess_inv.todense()[0, 0]", "hess_inv of minimize"),
        ("minimize(cost, [0], t, bounds=[(0, 0.1)]).jac[0]", "jac of minimize has no"),
        ("minimize(cost, [0], t, 'Nelder-Mead').final_simplex[1][0]", "final_simplex"),
        ("root(g, [0], t).r[0]", "r of root has no"),
        ("fsolve(g, [0], t, full_output=True)[1]['r'][0]", "r of fsolve has no"),
        ("ag.vmap(lambda t: brentq(g, 0, 9, t))(t * np.ones(2)).sum()", "Loop over the samples"),
        ("ag.vmap(lambda a: a * brentq(g, 0, 9, t))(numpy.ones(2)).sum()", "Loop over the samples"),
    ],
)
def test_a_result_with_no_derivative_is_refused(source, words):
    with pytest.raises((TypeError, ValueError), match=words):
        ag.grad(program(source))(1.0)


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "Nelder-Mead", "trust-constr"])
def test_every_field_of_a_result_can_be_read(method):
    ours = optimize.minimize(cost, [0.5, 2], leaf(E), method)
    theirs = scipy.optimize.minimize(cost, [0.5, 2], E, method)
    assert ours.keys() == theirs.keys()
    assert "success: True" in str(ours)
    for key in theirs.keys() & {"x", "fun", "nit", "nfev", "status", "message", "grad"}:
        assert numpy.all(ours[key] == theirs[key])


@pytest.mark.parametrize("module", [optimize, scipy.optimize])
def test_an_ordinary_fit_stays_plain(module):
    def f(x, log):
        log.append(1)
        return np.sum(np.where(x > -5, x[0] + x[1] - 2, 0) ** 2)  # a valley is fine here

    log = []
    fit = module.minimize(ag.value_and_grad(f), np.zeros(2), (log,), jac=True)
    assert type(fit.x) is numpy.ndarray and len(log) == fit.nfev
    assert fit.x.sum() == pytest.approx(2)


def test_an_objective_may_call_backward_itself():
    def f(x, w):
        w.assign(x)
        w.zero_grad()
        loss = np.sum(np.where(w > -5, w - 2, 0) ** 2)
        loss.backward()
        return loss.item(), w.grad

    fit = optimize.minimize(f, np.zeros(2), (leaf([0.0, 0.0]),), jac=True)
    assert type(fit.x) is numpy.ndarray
    assert_allclose(fit.x, 2)


def test_under_no_grad_the_result_is_scipys():
    t = leaf(E)
    with ag.no_grad():
        assert_array_equal(
            optimize.fsolve(lambda w: g(w, t), 0.5), scipy.optimize.fsolve(g, 0.5, E)
        )
        assert type(optimize.brentq(g, 0, 3, t)) is float


def test_an_error_in_the_function_leaves_the_mode_as_it_was():
    t = leaf(1.0)
    with pytest.raises(ValueError, match="different signs"):
        optimize.brentq(lambda x: special.expit(x) + t, 0, 1)
    assert (t * 2).requires_grad


def test_a_solver_pickles_and_draws():
    assert pickle.loads(pickle.dumps(optimize.brentq)) is optimize.brentq
    assert "brentq" in ag.draw(optimize.brentq(g, 0, 3, leaf(E, name="t"))).source
    assert "brentq" in ag.draw(lambda t: optimize.brentq(lambda w: g(w, t), 0, 3), E).source


@pytest.mark.parametrize("size", [1, 1e-4])
def test_many_small_unknowns_of_which_some_are_at_their_bound(size):
    rng = numpy.random.default_rng(0)
    X, y = rng.normal(size=(40, 12)) + 1, rng.normal(size=40) + 1

    def weights(y):
        loss = ag.value_and_grad(lambda w: np.sum((X @ w / size - y) ** 2))
        return optimize.minimize(loss, np.zeros(12), jac=True, bounds=BOX, tol=1e-14).x

    is_free = weights(y) > 0
    assert 2 < is_free.sum() < 10
    found = ag.jacobian(weights)(y) / size
    assert_allclose(found[is_free], numpy.linalg.pinv(X[:, is_free]), atol=1e-10)
    assert not found[~is_free].any()


def test_a_root_close_to_a_singularity():
    slope = ag.grad(lambda t: optimize.brentq(lambda x: np.log(1 - x) + t, 0, 1 - 1e-15))(16.0)
    assert_allclose(slope, math.exp(-16), 1e-4)


@pytest.mark.parametrize("solve", ["brentq(f, 0, 3)", "fsolve(f, 0.5)", "minimize(f, 0.5)"])
def test_what_the_function_stores_has_the_derivatives_of_the_solution(solve):
    def stored(t):
        flow, parts, log = None, {}, []

        def f(w):
            nonlocal flow
            flow = parts["flow"] = np.sum(t * w)
            log.append(flow)
            return cost(w, t) if "minimize" in solve else g(w, t)

        eval(solve, {"f": f, **{name: getattr(optimize, name) for name in optimize.__all__}})
        return flow + parts["flow"], len(log)

    (_, calls), slope = ag.value_and_grad(stored, has_aux=True)(E)
    assert calls == stored(E)[1]
    assert_allclose([slope, ag.hessian(lambda t: stored(t)[0])(E)], [3, 5 / (4 * E)], 1e-7)

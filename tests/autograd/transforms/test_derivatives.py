import collections

import numpy as np
import pytest
import scipy.optimize
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag


def rosenbrock(x, steepness=100):
    return np.sum(steepness * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def test_nested_derivatives_are_not_confused():
    assert ag.grad(lambda x: x * ag.grad(lambda y: x + y)(1.0))(1.0) == 1
    assert ag.grad(lambda x: ag.grad(lambda y: x * y * y)(x))(3.0) == 12
    assert ag.grad(lambda x: x * ag.jvp(lambda y: x + y, (x,), (1.0,))[1])(1.0) == 1
    assert ag.grad(lambda v: ag.jvp(np.square, (3.0,), (v,))[1])(1.0) == 6


def test_results_are_arrays_unless_the_value_is_in_an_outer_graph():
    w = ag.Tensor(3.0, requires_grad=True)
    assert type(ag.grad(np.sin)(1.0)) is np.ndarray
    value, slope = ag.value_and_grad(lambda x: w * x * x)(2.0)
    assert w.grad is None
    (value + slope**2).backward()
    assert w.grad == 4 + 96
    with ag.no_grad():
        assert type(ag.grad(lambda x: w * x)(2.0)) is type(ag.grad(np.sin)(w)) is np.ndarray
    for result in (*ag.jvp(lambda x: x + w, (1.0,), (1.0,)), ag.hessian(np.sin)(w)):
        assert isinstance(result, ag.Tensor)


def test_containers_and_argnums():
    def f(p, scale, unused=None):
        return scale * (p["w"][0] * p["w"][1] + np.sum(p["b"]))

    p = {"w": [2, 3.0], "b": np.ones(2, np.float32)}
    dp, dscale, dunused = ag.grad(f, (0, 1, -1))(p, 10.0, (np.ones(3),))
    assert (dp["w"], dscale, dp["b"].dtype) == ([30, 20], 8, np.float32)
    assert_array_equal(dunused[0], np.zeros(3))
    assert ag.hessian(f)(p, 10.0)["w"][0]["w"][1] == 10
    assert ag.hvp(f)(p, {"w": [1, 0], "b": np.zeros(2)}, 10.0)["w"] == [0, 10]


def test_jacobian_shapes():
    A, x = np.arange(6.0).reshape(2, 3), np.ones((3, 4))
    assert_array_equal(ag.jacobian(lambda x: A @ x)(x), np.einsum("ik,jl->ijkl", A, np.eye(4)))
    assert ag.jacobian(lambda x: x[:0])(x).shape == (0, 4, 3, 4)
    assert ag.hessian(lambda x: A @ x)(x).shape == (2, 4, 3, 4, 3, 4)
    assert ag.jacobian(lambda x: (x, x * x))(3.0) == (1, 6)


def test_results_share_no_memory():
    x, seed = np.ones(2), np.ones(2)
    value, pullback = ag.vjp(np.add, x, x)
    arrays = [x, seed, value, *pullback(seed)]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])


def test_an_argument_may_be_rebound():
    def f(x):
        x *= x
        return x

    assert ag.grad(f)(3.0) == 6


def test_scipy_needs_no_glue():
    x = np.array([-1.2, 1.0, 0.5])
    assert_allclose(ag.hessian(rosenbrock)(x), scipy.optimize.rosen_hess(x))
    for method in ("Newton-CG", "trust-ncg", "trust-constr"):
        found = scipy.optimize.minimize(
            ag.value_and_grad(rosenbrock), x, (50,), method, jac=True, hessp=ag.hvp(rosenbrock)
        )
        assert_allclose(found.x, 1, atol=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ag.grad(np.sin)(np.ones(2)), "scalar"),
        (lambda: ag.grad(np.sum)(np.arange(2)), "astype"),
        (lambda: ag.grad(np.sin, 1)(1.0), "argnums"),
        (lambda: ag.grad(np.add, (0, 0))(1.0, 1.0), "argnums"),
        (lambda: ag.grad(lambda x: None)(1.0), "None"),
        (lambda: ag.jvp(np.sin, 1.0, 1.0), "tuples"),
        (lambda: ag.hvp(np.sum)(np.ones(2), np.ones(3)), "shape"),
        (lambda: ag.grad(scipy.special.dawsn)(1.0), "scipy.special.dawsn .*primitive"),
        (
            lambda: ag.grad(ag.primitive(np.add, lambda g, *_: g), 1)(1.0, 1.0),
            "no rule for operand 1",
        ),
        (lambda: ag.grad(ag.primitive(np.sin, lambda *_: None))(1.0), "returned None"),
        (
            lambda: ag.grad(ag.primitive(np.sum, lambda g, *_: g))(np.ones(2)),
            r"shape \(\) .*\(2,\)",
        ),
        (lambda: ag.grad(lambda x: ag.primitive(lambda a, k: a * k)(x, k=x))(1.0), "drop its"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_primitive_serves_every_order_and_takes_settings():
    erf = ag.primitive(
        lambda x, scale=1: scale * scipy.special.erf(x),
        lambda g, out, x, scale=1: g * scale * 2 / np.sqrt(np.pi) * np.exp(-x * x),
    )
    second = ag.grad(ag.grad(lambda x: erf(x, scale=3)))(1.0)
    assert second == pytest.approx(-12 / np.sqrt(np.pi) / np.e)
    assert erf(np.zeros(1)).tolist() == [0]


def test_a_primitive_that_writes_in_place_spoils_nothing():
    def forward(x):
        x[x < 0] = 0
        return x

    def vjp(g, out, x):
        g[x < 0] = 0
        return g

    relu = ag.primitive(forward, vjp)
    assert_array_equal(ag.grad(lambda x: np.sum((x + relu(x)) * x))(np.array([-1.0, 1.0])), [-2, 4])


def test_a_rule_may_overwrite_what_it_is_given_while_it_is_differentiated():
    def scaling_in_place(g, out, x, y):
        g[:] = g / y
        return g

    ratio = ag.primitive(np.divide, scaling_in_place, lambda g, out, x, y: -g * out / y)
    x = np.array([0.4, 1.5])
    found = ag.hessian(lambda x: np.sum(np.exp(ratio(x, 1 + x))))(x)
    curvature = np.exp(x / (1 + x)) * ((1 + x) ** -4 - 2 * (1 + x) ** -3)
    np.testing.assert_allclose(found, np.diag(curvature))


def test_a_primitive_with_whole_number_results_keeps_fractions_of_gradient():
    through = ag.primitive(lambda x: np.where(x > 0, 1, 0), lambda g, out, x: g)
    assert ag.grad(lambda x: through(x) * 0.25)(1.0) == 0.25
    assert ag.grad(lambda x: np.max(through(x)[None]) * 0.25)(1.0) == 0.25


def test_aux_comes_back_as_values_do():
    note = collections.OrderedDict(step="first")
    both = ag.value_and_grad(lambda x: (x * x, {"cube": x**3, "n": 2}), has_aux=True)
    (value, aux), slope = both(2.0)
    assert (value, slope, aux) == (4, 4, {"cube": 8, "n": 2})
    assert (type(aux["cube"]), type(aux["n"])) == (np.ndarray, int)
    assert ag.grad(lambda x: (x, note), has_aux=True)(1.0)[1] is note
    assert ag.grad(lambda x: both(x)[0][1]["cube"])(2.0) == 12
    assert ag.grad(lambda w: ag.grad(lambda x: (x, w * x), has_aux=True)(3.0)[1])(2.0) == 3
    with pytest.raises(TypeError, match="pair"):
        ag.grad(np.sin, has_aux=True)(np.ones(2))


def test_elementwise_grad_sums_all_outputs_and_nests():
    x = np.array([1.0, 2.0])
    assert_array_equal(ag.elementwise_grad(lambda x: (x * x, {"y": 3 * x}))(x), 2 * x + 3)
    assert_allclose(ag.elementwise_grad(ag.elementwise_grad(np.sin))(x), -np.sin(x))


def test_stop_gradient_holds_at_every_order():
    def f(x):
        frozen = ag.stop_gradient({"x": [x], "name": "kept"})
        return x * x * frozen["x"][0]

    assert (f(3.0), ag.grad(f)(3.0), ag.grad(ag.grad(f))(3.0)) == (27, 18, 6)


def test_flatten_goes_both_ways():
    tree = {"w": np.ones((2, 2), np.float32), "rest": [3, None, np.array([1j])]}
    vector, unflatten = ag.flatten(tree)
    assert_array_equal(vector, [1, 1, 1, 1, 3, 1j])
    back = unflatten(vector)
    assert_array_equal(back["w"], tree["w"], strict=True)
    assert back["rest"] == [3.0, None, 1j]
    assert not np.shares_memory(back["rest"][2], vector)
    assert ag.flatten(None)[0].shape == (0,)
    with pytest.raises(ValueError, match="6 numbers"):
        unflatten(np.ones(7))

    vector, unflatten = ag.flatten((np.ones(2), 5.0))
    assert_array_equal(ag.grad(lambda v: unflatten(v)[1] ** 2)(vector), [0, 0, 10])
    assert ag.grad(lambda p: ag.flatten(p)[0] @ [2, 3])({"a": 1.0, "b": 1.0}) == {"a": 2, "b": 3}


def test_a_value_in_place_of_the_function_is_refused_at_once():
    with pytest.raises(TypeError, match="function itself"):
        ag.grad(np.sin(2.0))


@pytest.mark.parametrize("pure", [False, True])
def test_a_rule_that_lacks_a_parameter_is_told_the_signature(pure):
    cube = ag.primitive(lambda z: z**3, lambda g, z: 3 * g * z**2, pure=pure)
    with pytest.raises(TypeError, match=r"\(g, out, z\)"):
        ag.grad(cube)(2.0)


def test_a_rule_may_differentiate():
    cube = ag.primitive(lambda x: x**3, lambda g, out, x: ag.jacobian(lambda x: x**3)(x).T @ g)
    assert ag.gradcheck(cube, np.array([0.5, 2.0]))

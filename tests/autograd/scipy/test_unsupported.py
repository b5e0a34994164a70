"""SciPy's other functions refuse a tensor by name, also one that comes from their callback."""

import re

import numpy as np
import pytest
import scipy.integrate
import scipy.optimize
from helpers import leaf

import autograd as ag
from autograd.scipy import integrate, optimize

CALLS = """
scipy.optimize.newton(zero, 2.0)
scipy.optimize.newton(zero, 2.0, lambda x: 3 * x * x)
scipy.optimize.brentq(zero, 0, 5)
scipy.optimize.root_scalar(zero, x0=1.0)
scipy.optimize.fixed_point(lambda x: np.sqrt(t + x), 1.0)
scipy.optimize.fsolve(zero, 1.0)
scipy.optimize.minimize(lambda x: low(x[0]), [1.0])
scipy.optimize.minimize_scalar(low)
scipy.integrate.solve_ivp(lambda s, y: -t * y, (0, 1), [1.0])
scipy.integrate.odeint(lambda y, s: -t * y, [1.0], [0, 1])
optimize.golden(low)
optimize.brent(low)
optimize.bracket(low)
optimize.fminbound(low, 0, 5)
optimize.brenth(zero, 0, 5)
optimize.toms748(zero, 0, 5)
optimize.fmin(lambda x: low(x[0]), [1.0])
optimize.least_squares(zero, 1.0)
optimize.curve_fit(lambda x, a: a * x * t, [1.0, 2.0], [1.0, 2.0])
optimize.differential_evolution(lambda x: low(x[0]), [(0, 5)])
optimize.newton_krylov(zero, [1.0])
integrate.quad(zero, 0, 1)
integrate.quad_vec(zero, 0, 1)
integrate.solve_bvp(lambda x, y: t * y, lambda a, b: a - 1, [0, 1], [[1, 1]])
"""


def run(source, t):
    names = {"scipy": scipy, "optimize": optimize, "integrate": integrate, "np": np, "t": t}
    return eval(source, names | {"zero": lambda x: x**3 - t, "low": lambda x: x**4 / 4 - t * x})


@pytest.mark.parametrize("source", CALLS.strip().splitlines())
def test_the_refusal_names_the_function(source):
    name = source.partition("(")[0].removeprefix("scipy.")
    remedy = f"Use autograd.scipy.{name}" if source.startswith("scipy.") else "Write it"
    with pytest.raises(TypeError, match=re.escape(f"scipy.{name} cannot take a tensor. {remedy}")):
        ag.grad(lambda t: run(source, t))(8.0)


def test_outside_grad_too_unless_no_gradient_is_at_stake():
    with pytest.raises(TypeError, match="golden cannot take a tensor"):
        run("optimize.golden(low)", leaf(8.0))
    with ag.no_grad():
        assert run("optimize.golden(low)", leaf(8.0)) == pytest.approx(2)


def test_a_callback_may_compare_its_own_tensors():
    def f(x):
        return np.sum(np.where(x > 0, np.sort(x - 1) ** 2, 1 - 2 * x))

    fit = scipy.optimize.minimize(ag.value_and_grad(f), [-1.0, 3.0], jac=True)
    assert fit.x == pytest.approx([1, 1])

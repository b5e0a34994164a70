import copy
import importlib.util
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag

X = np.array([0.3, -0.8, 1.1])


def energy(x):
    """The sum of cubes."""
    return np.sum(x**3)


def slope_of_energy(g, out, x):
    return g * 3 * x**2


@ag.vmap
@ag.grad
@ag.checkpoint
def decorated(x):
    return x**3


@ag.no_grad()
def unrecorded(x):
    return x * 2


cube = ag.primitive(lambda x: x**3, lambda g, out, x: g * 3 * x**2, name="cube")

TRANSFORMS = {
    "grad": ag.grad,
    "argnums": lambda f: ag.grad(f, argnums=(0,)),
    "value_and_grad": lambda f: ag.value_and_grad(f, 0),
    "elementwise_grad": ag.elementwise_grad,
    "jacobian": ag.jacobian,
    "hessian": ag.hessian,
    "hvp": ag.hvp,
    "vmap": lambda f: ag.vmap(f, out_axes=-1),
    "checkpoint": ag.checkpoint,
    "primitive": lambda f: ag.primitive(f, slope_of_energy),
    "no_grad": ag.no_grad(),
    "nested": lambda f: ag.vmap(ag.grad(ag.checkpoint(f))),
}


def result_of(f, name):
    return ag.flatten(f(X, X) if name == "hvp" else f(X))[0]


class Spring:
    def __init__(self, transform):
        self.stiffness = np.array(2.0)
        self.made = transform(self.energy)

    def energy(self, x):
        return self.stiffness * energy(x)

    force = ag.grad(energy, 1)

    @ag.checkpoint
    def doubled(self, x):
        return 2 * self.energy(x)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_it_pickles_if_its_function_does(name):
    f = TRANSFORMS[name](energy)
    assert_allclose(result_of(pickle.loads(pickle.dumps(f)), name), result_of(f, name))


@pytest.mark.parametrize("f", [decorated, unrecorded, cube])
def test_at_top_level_it_pickles_by_name(f):
    assert pickle.loads(pickle.dumps(f)) is f


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_computes_with_its_own_weights(name, copied):
    spring = Spring(TRANSFORMS[name])
    before = result_of(spring.made, name)
    twin, alone = copied(spring), copied(spring.made)
    spring.stiffness *= 5
    twin.stiffness *= 3
    assert_allclose(result_of(twin.made, name), 3 * before)
    assert_allclose(result_of(alone, name), before)


@pytest.mark.parametrize("transform", [ag.checkpoint, ag.vmap, ag.jacobian, ag.compile])
def test_a_deep_copy_follows_what_a_local_function_closes_over(transform):
    import numpy

    def powered(x, n=2):
        return powered(x, n - 1) * spring.stiffness if n else numpy.sin(x)

    spring = Spring(ag.grad)
    spring.made = transform(lambda x, *, k=spring.stiffness: k * powered(x))
    before, twin = spring.made(X), copy.deepcopy(spring)
    twin.stiffness *= 2
    assert_allclose(twin.made(X), 8 * before)
    assert_allclose(spring.made(X), before)


def test_it_works_as_a_method():
    spring = Spring(ag.grad)
    assert_allclose(pickle.loads(pickle.dumps(spring.force))(X), 6 * X**2)
    assert_allclose(ag.grad(pickle.loads(pickle.dumps(spring.doubled)))(X), 12 * X**2)


def test_it_looks_like_its_function():
    f = ag.vmap(energy)
    assert (f.__name__, f.__doc__, repr(f)) == ("energy", energy.__doc__, "<vmap of energy>")
    assert inspect.signature(f) == inspect.signature(energy)


@pytest.mark.parametrize("transform", [ag.grad, ag.jacobian, ag.vmap, ag.checkpoint])
def test_a_value_in_place_of_the_function_is_refused(transform):
    with pytest.raises(TypeError, match=rf"ag\.{transform.__name__}\(f\)\(x\)"):
        transform(X)


SCRIPT = """
import pickle, sys, autograd as ag, {pickler} as pickler

@ag.grad
@ag.checkpoint
def slope(x):
    return x**3

data = pickler.dumps(slope)
if pickler is not pickle:
    del slope  # as in a worker that has not run this script
assert pickle.loads(data)(2.0) == 12
"""


@pytest.mark.parametrize("pickler", [*filter(importlib.util.find_spec, ["pickle", "cloudpickle"])])
def test_a_scripts_own_function_pickles(pickler):
    subprocess.run([sys.executable, "-c", SCRIPT.format(pickler=pickler)], check=True)

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
from autograd.transforms.compound import Compound
from autograd.transforms.recorder import record
from autograd.tree import leaves, rebuild

X = np.array([0.3, -0.8, 1.1])


class Replayed(Compound):
    def __init__(self, recipe):
        super().__init__("replayed")
        self.recipe, self.backward_calls = recipe, 0

    def compute(self, *values):
        return self.recipe(*values)

    def backward(self, gradients, results, operands, wanted):
        self.backward_calls += 1
        return self.recipe.pull_back(gradients, operands, wanted)


def as_operation(f):
    def call(*args):
        result, recipe, closed_over = record(f, *args)
        return rebuild(result, Replayed(recipe)(*leaves(args), *closed_over))

    return call


def model(way):
    def loss(x):
        rate = x[0] * x[1]

        def step(state, n):
            u = np.where(state["u"] > 0, np.sin(state["u"] * rate), state["v"]) ** n
            return {"u": u, "v": u[::-1] * x, "same": state["v"], "rate": rate, "fixed": X}

        state = way(way(step))({"u": x, "v": x * 2}, 2)
        return sum(np.sum(part**2) for part in state.values())

    return loss


@pytest.mark.parametrize(
    "transform",
    [
        ag.grad,
        ag.hessian,
        lambda f: ag.jacobian(ag.hessian(f)),
        lambda f: lambda x: ag.jvp(f, (x,), (X,))[1],
    ],
)
def test_an_operation_made_from_a_function_has_its_derivatives(transform):
    assert_allclose(transform(model(as_operation))(X), transform(model(lambda f: f))(X))


def test_one_backward_call_serves_all_operands():
    _, recipe, _ = record(lambda a, b: (a * b, a + b), 2.0, 3.0)
    op = Replayed(recipe)
    assert ag.grad(lambda a, b: sum(op(a, b)), (0, 1))(2.0, 3.0) == (4, 3)
    assert op.backward_calls == 1


def test_a_rule_may_read_the_results_at_every_order():
    class Exponentials(Compound):
        def compute(self, x):
            return [np.exp(x), np.exp(2 * x)]

        def backward(self, gradients, results, operands, wanted):
            return {0: sum(g * (i + 1) * results[i] for i, g in gradients.items())}

    third = ag.grad(ag.grad(ag.grad(lambda x: sum(Exponentials("exp")(x)))))
    assert third(0.0) == 1 + 8


def test_the_function_is_called_once():
    def loss(x):
        total = 0
        for k in (1, 2, 3):
            total = total + as_operation(lambda x: x * x * k)(x)  # noqa: B023
        return total

    assert ag.grad(loss)(1.0) == 12


def test_an_impure_primitive_is_not_run_again():
    rng = np.random.default_rng(0)
    noisy = ag.primitive(lambda x: x * rng.random(), lambda g, out, x: g * out / x)
    value, slope = ag.value_and_grad(as_operation(lambda x: noisy(x) ** 2))(1.0)
    assert value == np.random.default_rng(0).random() ** 2
    assert slope == 2 * value


def test_a_mapped_value_is_refused():
    with pytest.raises(TypeError, match="mapped values"):
        ag.vmap(lambda x: record(np.sin, x)[0])(X)


@pytest.mark.parametrize("has_rule", [False, True])
def test_under_vmap_it_uses_its_own_rule_or_loops(has_rule):
    class Powers(Compound):
        def compute(self, x):
            assert x.shape == ((3,) if has_rule else ())
            return [x**2, x**3]

        def backward(self, gradients, results, operands, wanted):
            return {0: sum(g * (i + 2) * operands[0] ** (i + 1) for i, g in gradients.items())}

        def on_batch(self, batch, x):
            if not has_rule:
                raise NotImplementedError
            return self(batch.expose(x))

    slopes = ag.vmap(ag.grad(lambda x: sum(Powers("powers")(x))))(X)
    assert_allclose(slopes, 2 * X + 3 * X**2)


def test_inside_grad_a_recipe_has_the_large_arrays_that_no_rule_reads():
    x, shifts = np.ones(5000), np.arange(6.0)[:, None] * np.ones(5000)
    f = as_operation(lambda x: np.sin(sum(shifts, x * 2)))
    assert_allclose(ag.grad(lambda x: f(x + 1).sum())(x), 2 * np.cos(19))

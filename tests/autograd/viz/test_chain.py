"""The chain rule, as the steps of a picture write it out."""

import math

import numpy as np
import pytest
from calls import CALLS, parse
from helpers import leaf

import autograd as ag
import nn
from autograd.viz.describe import Description


def working(y, seed=None):
    """The lines of every step after the first."""
    with ag.no_grad(), np.errstate(all="ignore"):
        frames = Description(y, seed, 200, expand=True).walk()
    return [" | ".join(filter(None, line)) for frame in frames[1:] for line in frame.working]


def test_a_scalar_step_is_incoming_times_local():
    h = nn.sigmoid(leaf(0.8, name="z")).named("h")
    line = "∂L/∂z = ∂L/∂h · h(1 − h) = 0.4049 × 0.2139 = 0.08661"
    assert working(h * 0.4049)[1] == line
    assert line in ag.draw(h * 0.4049, steps=True)[2].source


@pytest.mark.parametrize(
    ("function", "local"),
    [
        (np.tanh, "(1 − y²)"),
        (np.cos, "(−sin(x))"),
        (np.log, "1 / x"),
        (lambda x: x**3, "3 · x²"),
        (lambda x: 1 / x, "(−y / x)"),
        (np.sqrt, "1 / (2 · y)"),
        (nn.relu, "(y > 0)"),
        (np.floor, "0"),
        (ag.primitive(math.exp, lambda g, out, x: g * np.e**x), "2.718 ** x"),
        (ag.primitive(lambda x: x**2 - x, lambda g, out, x: (2 * x - 1) * g), "(2 · x − 1)"),
        (ag.primitive(abs, lambda g, out, x: g if x > 0 else -g), "1"),
    ],
)
def test_the_symbols_come_from_the_rule(function, local):
    (line,) = working(function(leaf(0.7, name="x")).named("y"))
    assert line.startswith(f"∂y/∂x = ∂y/∂y · {local} = ")


def test_a_wrong_rule_is_shown_as_it_is():
    cube = ag.primitive(lambda x: x**3, lambda g, out, x: g * 2 * x)
    assert working(cube(leaf(5.0, name="x"))) == ["∂L/∂x = ∂L/∂L · 2 · x = 1 × 10 = 10"]


def _in_place(g, out, x):
    g = g * np.ones(())
    np.negative(np.asarray(g), out=np.asarray(g))
    return -np.asarray(abs(g)) * 3


def _aliased(g, out, x):
    same = g
    same *= -3
    return g


@pytest.mark.parametrize(
    "rule",
    [
        _in_place,
        _aliased,
        lambda g, out, x: g * -3 if isinstance(g, np.ndarray) else np.zeros(1),
        lambda g, out, x: np.array([g, g]).sum(0) * -1.5,
        lambda g, out, x: g * memoryview(x)[0] * -3,
        lambda g, out, x: sum(-g * x**k for k in range(12)) / 4,
    ],
)
def test_a_rule_that_is_long_or_leaves_numpy_gives_its_numbers_alone(rule):
    y = ag.primitive(lambda x: -3 * x, rule)(leaf(np.ones(1), name="x"))
    assert working(y)[-1] == "∂L/∂x = [-3] | shape (1,)"


def test_a_long_scalar_rule_keeps_its_local_derivative():
    f = ag.primitive(lambda x: x, lambda g, out, x: sum(g * x**k for k in range(12)))
    assert (
        working(f(leaf(1.0, name="x")).named("h") * 2)[-1] == "∂L/∂x = ∂L/∂h · ∂h/∂x = 2 × 12 = 24"
    )


def test_arrays_show_the_rule_with_its_shapes():
    layer = nn.Linear(2, 3, rng=0)
    lines = working(
        layer(ag.Tensor(np.full((5, 2), 1 + 1e-9), name="x")).named("z"), np.ones((5, 3))
    )
    assert lines[0] == "g = ∂L/∂z = an array of norm 3.873 | shape (5, 3)"
    assert lines[1] == "∂L/∂weight = gᵀ @ x | (3, 5) @ (5, 2) → (3, 2), of norm 12.25"
    assert working(leaf([1.0, 2], name="b") + np.ones((3, 2)), np.ones((3, 2)))[1].startswith(
        "∂L/∂b = sum(g, axis=0) = [3, 3]"
    )
    assert "∂L/∂A = gᵀ |" in working(leaf(np.eye(2), name="A").T, np.eye(2))[1]
    assert "broadcast_to(g / 3, (3,))" in working(np.mean(leaf([1.0, 2, 3], name="x")))[1]


@pytest.mark.parametrize(
    ("shape", "by_weight", "by_bias"),
    [
        ((2,), "outer(g, x)", "g"),
        ((1, 2), "gᵀ @ x", "sum(g, axis=0)"),
        ((6, 2), "gᵀ @ x", "sum(g, axis=0)"),
        ((3000, 2), "gᵀ @ x", "sum(g, axis=0)"),
        ((4, 5, 2), "tensordot(g, x, ((0, 1), (0, 1)))", "sum(g, (0, 1))"),
    ],
)
def test_a_linear_layer_reads_as_in_a_textbook(shape, by_weight, by_bias):
    rng = np.random.default_rng(0)
    layer, x = nn.Linear(2, 3, rng=0), leaf(rng.normal(size=shape).astype("float32"), name="x")
    y = layer(x)
    g = rng.normal(size=y.shape).astype("float32")
    g -= g.mean(0) * (len(g) > 5)  # so the bias's gradient is round-off, as after training
    formulas = dict(line.split(" | ")[0].split(" = ")[:2] for line in working(y, g)[1:])
    assert formulas == {"∂L/∂x": "g @ weight", "∂L/∂weight": by_weight, "∂L/∂bias": by_bias}
    y.backward(g)
    values = {**vars(np), "g": g, "x": x.data, "weight": layer.weight.data}
    for tensor in (x, layer.weight, layer.bias):
        by_formula = eval(formulas[f"∂L/∂{tensor.name}"].replace("ᵀ", ".T"), values)
        np.testing.assert_allclose(by_formula, tensor.grad, atol=1e-3)


def test_the_users_own_linear_is_not_mistaken_for_the_layer():
    linear = ag.primitive(lambda x: 2 * x, lambda g, out, x: g * 5, name="linear", pure=True)
    assert working(linear(leaf([1.0], name="x")))[-1] == "∂L/∂x = g · 5 = [5] | shape (1,)"


def test_cross_entropy_shows_softmax_less_the_labels():
    lines = working(nn.cross_entropy(leaf(np.eye(5), name="z"), np.arange(5)))
    assert "g / 5 · (softmax(z, -1) − (labels[..., None] == arange(5)))" in lines[1]


def test_several_users_add_up():
    w = leaf(2.0, name="w")
    assert working((w * 5).named("a") - w)[1:] == [
        "∂L/∂w += ∂L/∂L · (−1) = 1 × (-1) = -1",
        "∂L/∂w += ∂L/∂a · 5 = 1 × 5 = 5",
        "∂L/∂w = (-1) + 5 = 4 | from L, a",
    ]


def test_the_users_own_g_and_l_keep_their_meaning():
    lines = working((leaf([9.8, 1.6], name="g") / leaf(2.0, name="L")).named("ratio").sum())
    assert "∂J/∂g = ∂J/∂ratio / L = [0.5, 0.5] | shape (2,)" in lines


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_unused_entries_are_not_passed_off_as_arithmetic():
    x = leaf(0.0, name="x")
    assert working(np.where(x > 0, np.log(x), 0))[-1].startswith("∂L/∂x = 0 | since L does not")
    x = leaf([0.0, 2.0], name="x")
    assert "where(used, g / x, 0) = [0, 0.5]" in working(np.log(x)[1])[-1]


def test_a_write_sends_each_part_of_the_gradient_back():
    u = (leaf([1.0, 2.0], name="x") * 1).named("u")
    u[0] = leaf(5.0, name="a")
    assert working(u, [3, 4])[1:3] == [
        "∂L/∂a = g[0] = 3",
        "∂L/∂u = (g with [0] = 0) = [0, 4] | shape (2,)",
    ]


def test_a_complex_rule_shows_its_conjugates():
    lines = working(leaf(1 + 2j, name="z") * 1j, 1)
    assert lines[-1] == "∂L/∂z = conj(conj(g) · (0+1j)) = 0-1j"


@pytest.mark.parametrize("call", CALLS)
def test_the_parts_of_every_call_add_up_to_its_gradient(call):
    function, arrays = parse(call)
    inputs = [leaf(x, name=f"x{i}") for i, x in enumerate(arrays)]
    outputs = [y for y in function(*inputs) if isinstance(y, ag.Tensor) and y.requires_grad]
    rng = np.random.default_rng(0)
    seeds = [rng.normal(size=y.shape) for y in outputs]
    for y, seed in zip(outputs, seeds, strict=True):
        y.backward(seed)
    if not outputs:
        return
    assert "0x" not in "".join(working(outputs, seeds))  # it is written out, with no addresses
    with ag.no_grad():
        steps = Description(outputs, seeds, 200, expand=True).steps
        parts = [(link.source, part) for step in steps for link, part in step.flows().items()]
    parts += [(step, step.seed) for step in steps if step.seed is not None]
    for x in inputs:
        total = sum(part for source, part in parts if source.name == x.name)
        np.testing.assert_allclose(total, 0 if x.grad is None else x.grad, atol=1e-9)


def test_a_step_with_many_operands_counts_those_that_it_leaves_out():
    lines = working(np.stack([leaf(1.0, name=name) for name in "abcdefxyz"]), np.arange(9))
    assert lines[5:] == ["∂L/∂e = g[4] = 4", "… and 4 more"]


def test_the_steps_say_how_much_room_they_need():
    y = np.sin(np.cos(np.exp(leaf(1.0, name="x"))))
    with pytest.raises(ValueError, match="max_nodes to 4"):
        ag.draw(y, steps=True, max_nodes=3)
    assert len(ag.draw(y, steps=True, max_nodes=4)) == 4

"""No two values in a picture go by one name."""

import numpy as np
import pytest
from pictures import read

import autograd as ag


def leaf(name, value=0.5):
    return ag.Tensor(value, requires_grad=True, name=name)


def titles(y, **options):
    return [node.lines[0] for node in read(ag.draw(y, **options)).nodes.values()]


def equations(y):
    """Those of the folded loops."""
    blocks = [x.lines for x in read(ag.draw(y)).nodes.values() if "a block" in x.lines[0]]
    return [line for lines in blocks for line in lines[1:] if " = " in line]


@pytest.mark.parametrize("pattern", ["{}" + "n" * 40, "n" * 40 + "{}", "n" * 30 + "{}" + "n" * 30])
def test_long_names_are_written_out(pattern):
    a, b = pattern.format("a"), pattern.format("b")
    footer = read(ag.draw((leaf(a) + leaf(b)).named("L"), steps=True)[1]).footer
    assert footer[0].endswith(f"L = {a} + {b}")
    assert [line.split(" = ")[0] for line in footer[1:3]] == [f"∂L/∂{a}", f"∂L/∂{b}"]


def test_a_made_up_name_is_none_of_the_users():
    outputs = [leaf("u"), leaf("u"), leaf("u#2"), leaf(None), leaf("v1"), leaf("u")]
    assert titles(outputs) == ["u", "u#3", "u#2", "v2", "v1", "u#4"]


def test_values_that_are_left_out_keep_names_apart():
    y = np.sin(leaf("a")).named("h") - np.cos(leaf("b")).named("h")
    assert titles([y, leaf("c")], max_nodes=3) == ["4 nodes left out", "v1 = h − h#2", "c"]


def test_a_layers_parameters_are_told_apart():
    a, b = leaf(None, 2.0), leaf(None, 3.0)
    layer = read(ag.draw(ag.as_layer("line", lambda x: a * x + b, leaf("x")))).nodes["n1"]
    assert layer.lines[3:] == ["parameter 2", "grad 0.5", "parameter#2 3", "grad 1"]


def test_the_series_of_a_loop_are_told_apart():
    h, rng = leaf("start"), np.random.default_rng(0)
    for t in range(20):
        h = h * leaf(f"encoder.{t}.w") + leaf(f"decoder.{t}.w")
        h = (h * rng.random() - rng.random()).named("w")
    assert equations(h) == ["wₜ₊₁ = (wₜ × w#2ₜ + w#3ₜ) × givenₜ − given#2ₜ"]


def test_two_loops_do_not_share_a_name():
    h = leaf("h")
    for f in (np.sin, np.cos):
        for _ in range(30):
            h = f(h).named("h")
    assert equations(h) == ["hₜ₊₁ = sin(hₜ)", "h#2ₜ₊₁ = cos(h#2ₜ)"]


def test_values_from_inside_a_loop_are_told_apart():
    h, inner = leaf("x"), []
    for _ in range(20):
        inner += [np.sin(h), np.sin(h + 1)]
        h = inner[-1] * inner[-2]
    *_, box, _ = read(ag.draw(np.hypot(*inner[2:4]) + h)).nodes.values()
    assert " ".join(box.lines[:2]) == "v2 = hypot(sin(…)₂, sin(…)#2₂)"

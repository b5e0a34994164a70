"""`ag.draw(f, *args)`: a function, drawn at its arguments."""

from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from pictures import read

import autograd as ag
import autograd.numpy as anp
import nn


def boxes(*args, **options):
    return {x.lines[0]: x.lines[1:] for x in read(ag.draw(*args, **options)).nodes.values()}


def inputs(*args):
    return [title for title in boxes(*args) if " = " not in title]


def test_the_inputs_have_their_parameters_names_their_gradients_and_their_edges():
    picture = read(ag.draw(lambda mass, speed: mass * speed, 2, 3.0, backward=True))
    assert [node.lines for node in picture.nodes.values()] == [
        ["mass", "value 2", "grad 3"],
        ["speed", "value 3", "grad 2"],
        ["v1 = mass × speed", "value 6", "grad 1"],
    ]
    assert [(*edge.ends, *edge.lines) for edge in picture.edges] == [
        ("n0", "n2", "3"),
        ("n1", "n2", "2"),
    ]


def test_the_leaves_of_a_tree_are_named_by_their_paths():
    @dataclass
    class Spring:
        k: float

    tree = {"layers": [np.ones(2), (1.0,)], 7: Spring(2.0), "at": namedtuple("P", "x")(3.0)}

    def total(p):
        return p["layers"][0].sum() * p["layers"][1][0] / p[7].k - p["at"].x

    assert inputs(total, tree) == ["p.layers[0]", "p.layers[1][0]", "p[7].k", "p.at.x"]


def test_arguments_without_a_parameter_of_their_own_are_told_apart():
    assert inputs(lambda a, *rest: a * rest[0] * rest[1], 1.0, 2.0, 3.0) == ["a", "x", "x#2"]
    assert inputs(max, 1.0, 2.0) == ["x"]


def test_it_runs_as_inside_grad():
    def f(x, counts):
        u = anp.zeros(2)
        u[0] = x[0] * x[1]
        u += x
        u[:1] += 1
        x *= 2
        counts += 1
        return np.sum(u * x * counts)

    x, counts = np.array([2.0, 3.0]), np.array([1, 2])
    expected = ag.grad(lambda x: f(x, counts.copy()))(x).astype(int).tolist()
    with ag.no_grad():
        assert boxes(f, x, counts)["x"] == ["shape (2,)", "value [2, 3]", f"grad {expected}"]
    assert (x.tolist(), counts.tolist()) == ([2, 3], [1, 2])


def test_a_tensor_keeps_its_name_and_is_left_as_it_was():
    w = ag.Tensor(2.0, requires_grad=True, name="w")
    nameless = w * 3
    assert inputs(lambda a, b: a * b, w, nameless) == ["w", "b"]
    assert (nameless.name, w.grad) == (None, None)


def test_a_list_may_be_an_array_and_an_int_a_count():
    assert boxes(lambda v: v @ v, [1, 2])["v"][-1] == "grad [2, 4]"
    assert boxes(lambda x, n: sum([x] * n), 5.0, 3)["x"][-1] == "grad 3"
    assert boxes(lambda x, i: x[i], np.ones(2), 1)["x"][-1] == "grad [0, 1]"


def test_it_takes_the_options_of_draw():
    assert boxes(np.square, np.ones(2), seed=[1, 10])["x"][-1] == "grad [2, 20]"
    assert len(ag.draw(lambda x: np.sin(x) * 2, 1.0, steps=True)) == 3
    assert {"sine = sin(x)", "cosine = cos(x)"} <= set(
        boxes(lambda x: {"sine": np.sin(x), "cosine": np.cos(x)}, 1.0)
    )


def test_a_model_is_a_function_and_so_is_a_closure():
    layer = nn.Linear(2, 1, rng=0)
    assert list(boxes(layer, np.ones(2))) == ["x", "v1 = Linear(x)"]
    assert list(boxes(lambda: layer([1, 2]))) == ["input", "v1 = Linear(input)"]
    with pytest.raises(TypeError, match=r"not a Linear.*nn\.draw"):
        ag.draw(layer)


def test_the_tensor_may_be_given_by_name():
    y = ag.Tensor(1.0, requires_grad=True) * 2
    assert ag.draw(tensor=y).source == ag.draw(y).source


@pytest.mark.parametrize("transform", [ag.vmap, ag.compile])
def test_it_is_refused_inside_vmap_and_compile(transform):
    with pytest.raises(TypeError, match="inside vmap or compile"):
        transform(lambda x: ag.draw(np.sin, x))(np.ones(2))


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="backward=True"):
        ag.draw(ag.Tensor(1.0), True)
    with pytest.raises(TypeError, match="returned None"):
        ag.draw(lambda x: None, 1.0)
    with pytest.raises(ValueError, match="at least 3"):
        ag.draw(np.sin, 1.0, max_nodes=2)
    runs = []
    with pytest.raises(AttributeError, match="nonsense"):
        ag.draw(lambda x: runs.append(x) or x.nonsense, np.ones(2))
    assert len(runs) == 1


def test_the_inputs_stay_when_a_loop_folds():
    def swing(position, speed):
        for t in range(30):
            speed -= np.sin(position) * anp.full(2, t / 99)
            position += speed
        return position.sum()

    picture = read(ag.draw(swing, np.ones(2), np.zeros(2)))
    assert [picture.nodes[name].lines[0] for name in ("n0", "n1")] == ["position", "speed"]
    assert {("n0", "n2"), ("n1", "n2")} <= {edge.ends for edge in picture.edges}


def test_the_inputs_stay_when_the_middle_is_left_out():
    shown = boxes(lambda a: np.exp(np.cos(abs(np.tan(np.sin(a) + 1)) * 2)), 0.5, max_nodes=4)
    assert list(shown) == ["a", "5 nodes left out", "v1 = cos(…)", "v2 = exp(v1)"]


def test_a_long_list_of_inputs_folds_with_its_loop():
    (block,) = [x for title, x in boxes(sum, [1.0] * 60).items() if "a block" in title]
    assert "holds 60 parameter tensors" in block

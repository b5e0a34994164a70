"""What a picture of the graph says, and that it renders."""

import re
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from packaging.requirements import Requirement

import autograd as ag
import nn
from autograd.viz.describe import Description


def described(y, seed=None, max_nodes=40, flows=False):
    with ag.no_grad():
        return Description(y, seed, max_nodes).picture(flows)


def leaf(value, name):
    return ag.Tensor(value, requires_grad=True, name=name)


def summary(picture):
    return [(b.kind, b.name, b.formula, *b.value, *b.grad) for b in picture.boxes]


def test_each_operation_has_one_box_with_its_value_and_gradient():
    a, x = leaf(3.0, "a"), ag.Tensor(7.0, name="x")
    picture = described((2 - a * a / x).named("y"), flows=True)
    assert summary(picture) == [
        ("parameter", "a", "", "3", "-0.8571"),
        ("input", "x", "", "7"),
        ("operation", "v1", "a × a", "9", "-0.1429"),
        ("operation", "v2", "v1 / x", "1.286", "-1"),
        ("output", "y", "2 − v2", "0.7143", "1"),
    ]
    assert [arrow.flow for arrow in picture.arrows if arrow.source == 0] == [["-0.4286"]] * 2
    assert a.grad is None


def test_a_composite_is_one_box_and_a_large_array_a_range():
    picture = described(np.std(leaf(np.arange(100.0), "x"), ddof=1))
    assert [box.formula for box in picture.boxes] == ["", "std(x, ddof=1)"]
    box = picture.boxes[0]
    assert (box.notes, box.value, box.grad) == (["shape (100,)"], ["0 … 99"], ["norm 0.1005"])


def test_the_picture_outlasts_backward_and_an_optimizer_step():
    model = nn.MLP([2, 3, 2], rng=0)
    loss = nn.cross_entropy(model([[1, 2]]), [0])
    before = ag.draw(loss).source
    loss.backward()
    gradient = model.layers[0].weight.grad.copy()
    nn.SGD(model.parameters(), 1).step()
    assert ag.draw(loss).source == before
    assert "layers.0.weight" in before
    np.testing.assert_array_equal(model.layers[0].weight.grad, gradient)


def test_a_non_scalar_output_needs_a_seed_for_gradients():
    y = leaf([1.0, 2.0], "x") ** 2
    assert [described(y, seed).boxes[0].grad for seed in (None, [1, 10])] == [[], ["[2, 40]"]]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_red_is_for_the_first_non_finite_value():
    y = np.sin(np.log(leaf(1.0, "x") - 2))
    assert [box.formula for box in described(y).boxes if box.alarm] == ["log(v1)"]
    assert "#d40000" in ag.draw(y).source
    assert "#d40000" not in ag.draw(leaf(1.0, "x") * 2).source


def test_the_steps_show_a_gradient_waiting_for_its_last_part():
    w = leaf(2.0, "w")
    y = w * 5 + w
    assert [frame.boxes[0].grad for frame in Description(y, None, 40).walk()] == [
        ["?"],
        ["1 + ?"],
        ["6"],
    ]
    assert len({drawing.source for drawing in ag.draw(y, steps=True)}) == 3


def test_repeats_fold_into_a_block():
    picture = described(nn.RNN(2, 8, rng=0)(np.ones((1, 50, 2)))[:, -1].sum())
    (block,) = [box for box in picture.boxes if box.repeats]
    assert (block.repeats, len(picture.boxes)) == (50, 10)
    assert [line.split()[-1] for line in block.grad] == ["1", "25", "50"]


def test_past_the_budget_the_picture_says_what_it_left_out():
    y = leaf(0.5, "x")
    for k in np.random.default_rng(0).integers(0, 5, 100_000):
        y = (np.sin, np.cos, np.tanh, np.arctan, np.negative)[k](y)
    boxes = described(y, max_nodes=12).boxes
    assert len(boxes) == 12
    shown = sum(max(box.repeats, 1) * (box.formula.count("→") + 1) for box in boxes[1:])
    assert boxes[0].name == f"{100_001 - shown:,} nodes left out"


NAMES = ["<lambda>", r"\nabla", r"\N", "end\\", "&lt;", "a & b", "]", "a:b|{c}", '"θ"', "<b>x</b>"]


@pytest.fixture(params=["dot", "the wheel"])
def renderer(request, monkeypatch):
    if request.param == "the wheel":
        monkeypatch.setenv("PATH", "")
    else:
        request.getfixturevalue("dot")


@pytest.mark.parametrize("name", NAMES)
def test_names_appear_as_typed(renderer, name):
    graph = ag.draw(np.sin(leaf(1.0, name)))
    for drawing in (graph, nn.draw(nn.Perceptron([1], 0), input_names=[name])):
        texts = ElementTree.fromstring(drawing._repr_svg_()).findall(".//{*}text")
        assert name in [re.sub(r"\s", " ", text.text) for text in texts]


def test_every_format(renderer, tmp_path):
    starts = {"svg": b"<?xml", "PNG": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph"}
    for drawing in (ag.draw(leaf(1.0, "x") * 2), nn.draw(nn.MLP([2, 2]))):
        for suffix, start in starts.items():
            drawing.save(tmp_path / f"a.{suffix}")
            assert (tmp_path / f"a.{suffix}").read_bytes().startswith(start)
        with pytest.raises(ValueError, match=r"\.svg"):
            drawing.save(tmp_path / "a.docx")


@pytest.mark.skipif(sys.platform == "win32", reason="the failing dot is a shell script")
def test_the_wheel_draws_what_the_dot_on_path_cannot(tmp_path, monkeypatch):
    (tmp_path / "dot").write_text("#!/bin/sh\necho 'no layout engine for neato' >&2\nexit 1\n")
    (tmp_path / "dot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    drawing = nn.draw(nn.MLP([2, 2]))
    assert "2 units" in drawing._repr_svg_()
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(RuntimeError, match=r"no layout engine.*Install Graphviz with its neato"):
        drawing._repr_svg_()


def test_without_any_graphviz_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    drawing = ag.draw(leaf(1.0, "x") * 2)
    drawing.save(tmp_path / "a.dot")
    with pytest.raises(RuntimeError, match=r"no dot on PATH.*Install Graphviz"):
        drawing.save(tmp_path / "a.svg")
    assert [path.name for path in tmp_path.iterdir()] == ["a.dot"]


@pytest.mark.parametrize(
    ("system", "machine", "has_wheel"),
    [
        ("linux", "x86_64", True),
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
        ("win32", "ARM64", False),
        ("linux", "armv7l", False),
        ("emscripten", "wasm32", False),
    ],
)
def test_pygraphviz_is_required_only_where_it_has_a_wheel(system, machine, has_wheel):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    (line,) = [line for line in project["project"]["dependencies"] if "pygraphviz" in line]
    platform = {"sys_platform": system, "platform_machine": machine}
    assert Requirement(line).marker.evaluate(platform) == has_wheel


def test_the_player_is_one_page_in_which_names_are_text(renderer, tmp_path):
    name = "</svg><script>{x}&lt;"
    steps = ag.draw(np.sin(leaf(1.0, name)) * 2, steps=True)
    assert isinstance(steps, list)
    steps.save(tmp_path / "walk.html")
    page = (tmp_path / "walk.html").read_text("utf-8")
    assert steps._repr_html_() in page
    assert (page.count("</svg>"), page.count("<section hidden>"), 'max="2"' in page) == (3, 2, True)
    assert "&lt;/svg&gt;&lt;script&gt;{x}&amp;lt;" in page
    assert not re.search(r"<script|src=|href=|url\(", page)
    with pytest.raises(ValueError, match=r"\.html.*steps\[i\]"):
        steps.save(tmp_path / "walk.png")

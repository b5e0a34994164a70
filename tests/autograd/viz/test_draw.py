"""What a picture of the graph says, and that it renders."""

import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from helpers import leaf, peak_bytes
from packaging.requirements import Requirement
from pictures import read, rendered, texts

import autograd as ag
import nn
from autograd.viz.describe import Description


def described(y, seed=None, max_nodes=40, flows=False):
    with ag.no_grad():
        return Description(y, seed, max_nodes).picture(flows)


def summary(picture):
    return [(b.kind, b.name, b.formula, *b.value, *b.grad) for b in picture.boxes]


def test_each_operation_has_one_box_with_its_value_and_gradient():
    a, x = leaf(3.0, name="a"), ag.Tensor(7.0, name="x")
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
    picture = described(np.std(leaf(np.arange(100.0), name="x"), ddof=1))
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
    y = leaf([1.0, 2.0], name="x") ** 2
    assert [described(y, seed).boxes[0].grad for seed in (None, [1, 10])] == [[], ["[2, 40]"]]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_red_is_for_the_first_non_finite_value():
    y = np.sin(np.log(leaf(1.0, name="x") - 2))
    assert [box.formula for box in described(y).boxes if box.alarm] == ["log(v1)"]
    assert red_boxes(y) == [["v2 = log(v1)", "first non-finite value"]]
    assert red_boxes(leaf(1.0, name="x") * 2) == []


def red_boxes(y, **options):
    boxes = read(ag.draw(y, **options)).nodes.values()
    return [box.lines[:2] for box in boxes if box.color == ag.Drawing.palette["alarm"]]


def test_where_all_values_are_finite_red_is_for_the_first_such_gradient():
    root = np.sqrt((leaf(0.0, name="x") * 3).named("tripled"))
    assert red_boxes(root) == [["tripled = x × 3", "first non-finite gradient"]]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_red_box_survives_when_its_neighbours_are_left_out():
    y = np.sqrt(leaf(-4.0, name="x")).named("root")
    y = np.exp(np.cos(abs(np.tan(np.sin(y) + 1)) * 2))
    assert red_boxes(y, max_nodes=3) == [["root = sqrt(x)", "first non-finite value"]]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_red_block_says_which_repeat_overflowed():
    y = leaf(10.0, name="x")
    for _ in range(50):
        y = np.square(y)  # 10 ** 256 is finite, and its square is not
    (block,) = [box for box in described(y).boxes if box.repeats]
    assert block.alarm == "first non-finite value, in repeat 9"


def test_the_steps_show_a_gradient_waiting_for_its_last_part():
    w = leaf(2.0, name="w")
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


def recurrences(y):
    return [box.recurrence for box in described(y).boxes if box.repeats]


def test_a_folded_loop_shows_its_recurrence():
    states = nn.RNN(2, 8, rng=0)(np.ones((1, 50, 2)))
    assert recurrences(states) == [["v2ₜ₊₁ = tanh(v1[:, t] + linear(v2ₜ, weight_hh))"]]
    assert described(states).boxes[-1].formula == "stack([v2₁, …, v2], 1)"
    assert re.search(r"(n\d+) -> \1 ", ag.draw(states).source)

    k, x, v = leaf(2.0, name="k"), leaf(1.0, name="x0"), leaf(0.0, name="v0")
    for _ in range(30):
        v = (v - k * x / 100).named("v")
        x = (x + (v - 1) * 0.01).named("x")
    assert recurrences(x) == [["vₜ₊₁ = vₜ − k × xₜ / 100", "xₜ₊₁ = xₜ + (vₜ₊₁ − 1) × 0.01"]]

    a, b = leaf(1.0, name="a"), leaf(1.0, name="b")
    for t in range(60):
        a, b = b, (a + b).named("f") if t else a + b
    assert recurrences(b) == [["fₜ₊₁ = fₜ₋₁ + fₜ"]]


def test_a_loop_that_fills_an_array_is_cut_at_its_write():
    u = ag.Tensor(np.zeros(41), name="u")
    u[0] = leaf(0.2, name="start")
    for i in range(40):
        u[i + 1] = np.cos(u[i])
    assert recurrences(u) == [["uₜ₊₁ = uₜ with [t + 1] = cos(uₜ[t])"]]


def test_a_view_that_was_written_into_is_taken_again():
    u = (leaf([1.0, 2.0, 3.0], name="x") * 1).named("u")
    view = u[:2]
    u[0] = leaf(5.0, name="a")
    formulas = [box.formula for box in described(view.sum()).boxes]
    assert formulas[-3:] == ["u with [0] = a", "u#2[:2]", "sum(v1)"]


def test_a_deep_network_folds_by_its_layers():
    y = nn.MLP([3] * 15, "tanh", rng=0)(np.ones(3))
    assert recurrences(y) == [["v1ₜ₊₁ = tanh(Linear(v1ₜ))"]]


def test_repeats_that_are_wired_differently_claim_no_recurrence():
    values = [leaf(1.0, name="x")]
    for pick in np.random.default_rng(0).random(60):
        values.append(values[-1] + values[int(pick * len(values))])
    (block,) = [box for box in described(values[-1]).boxes if box.repeats]
    assert (block.recurrence, block.formula) == ([], "add")


def test_a_large_filled_array_is_not_copied_for_each_write():
    u = ag.Tensor(np.zeros((200, 128)))
    u[0] = leaf(np.ones(128), name="start")
    for i in range(199):
        u[i + 1] = u[i] * 0.99
    assert peak_bytes(lambda: ag.draw(u[-1].sum())) < 50 * 8 * u.size


def test_the_half_adder_is_its_gates():
    gate = nn.Perceptron([-2, -2], 3)
    p, q = leaf(1.0, name="p"), leaf(1.0, name="q")
    middle = gate(np.stack([p, q]))
    left, right = gate(np.stack([p, middle])), gate(np.stack([q, middle]))
    outputs = {"sum": gate(np.stack([left, right])), "carry": gate(np.stack([middle, middle]))}
    picture = described(outputs)
    assert summary(picture)[2:] == [
        ("operation", "v1", "Perceptron([p, q])", "0"),
        ("operation", "v2", "Perceptron([p, v1])", "1"),
        ("operation", "v3", "Perceptron([q, v1])", "1"),
        ("output", "sum", "Perceptron([v2, v3])", "0"),
        ("output", "carry", "Perceptron([v1, v1])", "1"),
    ]
    held = [(box.name, *box.value) for box in picture.boxes[-1].held]
    assert held == [("weight", "[-2, -2]"), ("bias", "3")]
    assert len(picture.arrows) == 10
    assert "step(" in ag.draw(outputs, expand=True).source
    assert outputs["sum"].name is None


class Scale(nn.Module):
    def __init__(self, name=None):
        self.factor, self.name = nn.Parameter(2.0), name

    def forward(self, x):
        self.inner = np.log(self.factor * x).named(self.name)
        return self.inner + 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_layer_stays_open_if_there_is_something_to_see_inside():
    def formulas(y):
        return [box.formula or box.name for box in described(y).boxes]

    x, layer = leaf(3.0, name="x"), Scale()
    assert formulas(layer(x)) == ["x", "Scale(x)"]
    assert formulas(layer(x) + layer.factor) == ["x", "factor", "Scale(x)", "v1 + factor"]
    assert "log(v1)" in formulas(layer(x) + layer.inner)
    assert "log(v1)" in formulas(Scale("shown")(x))
    assert "log(v2)" in formulas(layer(-x))
    assert formulas(ag.as_layer("both", lambda a, b: layer(b) - a, x, x * 2))[-1] == "both(x, v1)"


def test_several_outputs_have_gradients_only_with_seeds():
    x = leaf(3.0, name="x")
    y = x * x
    outputs = (y, y * 2)
    assert [box.kind for box in described(outputs).boxes] == ["parameter", "output", "output"]
    assert described(outputs).boxes[0].grad == []
    assert [box.grad for box in described(outputs, [1, 10]).boxes] == [["126"], ["21"], ["10"]]
    assert described({"a": y, "b": y}).boxes[-1].name == "a = b"
    with pytest.raises(ValueError, match="seed for each"):
        ag.draw(outputs, steps=True)
    with pytest.raises(ValueError, match="seeds like the values"):
        ag.draw(outputs, seed=1)
    for wrong in ([], [y, 2.0], {"a": "y"}, None):
        with pytest.raises(TypeError, match="takes a tensor"):
            ag.draw(wrong)


def test_complex_gradients_are_those_of_backward():
    z = leaf(1 + 2j, name="z")
    square = (z * z).retain_grad()
    loss = np.real(square * 3j)
    loss.backward()
    picture = described(loss, flows=True)
    assert (z.grad, square.grad) == (-12 - 6j, -3j)
    assert [box.grad for box in picture.boxes[:2]] == [["-12-6j"], ["0-3j"]]
    assert picture.arrows[0].flow == ["-6-3j"]
    (box,) = described(leaf(np.arange(9) * 1j, name="z")).boxes
    assert (box.value, box.grad) == (["abs 0 … 8"], [])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_unused_entries_are_counted_and_raise_no_alarm():
    x = leaf([0.0, 1.0, 2.0], name="x")
    boxes = described(np.where(x > 0, np.log(x), 0).sum()).boxes
    assert boxes[1].notes == ["shape (3,)", "2 of 3 entries used"]
    assert (boxes[0].grad, [box for box in boxes if box.alarm]) == (["[0, 1, 0.5]"], [])


def test_a_matrix_has_its_columns_lined_up():
    x = leaf([[1.5, -20], [100, 3]], name="x")
    assert described(x).boxes[0].value == ["[1.5, -20]", "[100,   3]"]
    assert 'face="Courier">[1.5,&nbsp;-20' in ag.draw(x).source


def test_drawing_inside_compile_is_refused():
    with pytest.raises(TypeError, match="inside vmap or compile"):
        ag.compile(lambda x: ag.draw(leaf(1.0, name="w") * x))(np.ones(2))


@pytest.mark.slow
def test_past_the_budget_the_picture_says_what_it_left_out():
    y = leaf(0.5, name="x")
    for k in np.random.default_rng(0).integers(0, 5, 3000):
        y = (np.sin, np.cos, np.tanh, np.arctan, np.negative)[k](y)
    boxes = described(y, max_nodes=12).boxes
    assert len(boxes) == 12
    shown = sum(max(box.repeats, 1) * (box.formula.count("→") + 1) for box in boxes[1:])
    assert boxes[0].name == f"{3001 - shown:,} nodes left out"


NAMES = ["<lambda>", r"\nabla", r"\N", "end\\", "&lt;", "a & b", "]", "a:b|{c}", '"θ"', "<b>x</b>"]


@pytest.fixture(params=["dot", "the wheel"])
def renderer(request, monkeypatch):
    if request.param == "the wheel":
        monkeypatch.setenv("PATH", "")
    else:
        request.getfixturevalue("dot")


def test_names_appear_as_typed(renderer):
    graph = ag.draw([np.sin(leaf(1.0, name=name)) for name in NAMES])
    for drawing in (graph, nn.draw(nn.Linear(len(NAMES), 1), input_names=NAMES)):
        assert set(NAMES) <= set(texts(drawing))


def test_nothing_moves_from_step_to_step(renderer):
    W, x = leaf([[1.5, -20], [0.25, 1]], name="WWWWWWWWWW"), leaf([0.01, 0.02], name="重み")
    y = np.sum(np.tanh(W @ x) * x) + np.sum(W * W)
    layouts = set()
    for drawing in ag.draw(y, steps=True):
        svg = rendered(drawing)
        titles = [g.find("{*}text") for g in svg.findall(".//{*}g[@class='node']")]
        places = [(text.text, text.get("x"), text.get("y")) for text in titles]
        layouts.add((svg.get("viewBox"), svg.find("{*}g").get("transform"), *places))
    assert len(layouts) == 1


def test_every_format(renderer, tmp_path):
    starts = {"svg": b"<?xml", "PNG": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph"}
    for drawing in (ag.draw(leaf(1.0, name="x") * 2), nn.draw(nn.MLP([2, 2]))):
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
    drawing = ag.draw(leaf(1.0, name="x") * 2)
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
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text("utf-8"))
    (line,) = [line for line in project["project"]["dependencies"] if "pygraphviz" in line]
    platform = {"sys_platform": system, "platform_machine": machine}
    assert Requirement(line).marker.evaluate(platform) == has_wheel


def test_the_player_is_one_page_in_which_names_are_text(renderer, tmp_path):
    name = "</svg><script>{x}&lt;"
    steps = ag.draw(np.sin(leaf(1.0, name=name)) * 2, steps=True)
    assert isinstance(steps, list)
    steps.save(tmp_path / "walk.html")
    page = (tmp_path / "walk.html").read_text("utf-8")
    assert steps._repr_html_() in page
    assert (page.count("</svg>"), page.count("<section hidden>"), 'max="2"' in page) == (3, 2, True)
    assert "&lt;/svg&gt;&lt;script&gt;{x}&amp;lt;" in page
    assert not re.search(r"<script|src=|href=|url\(", page)
    with pytest.raises(ValueError, match=r"\.html.*steps\[i\]"):
        steps.save(tmp_path / "walk.png")


def test_a_recurrence_counts_down_and_in_strides():
    x, y = leaf(np.ones(70), name="x"), leaf(1.0, name="y")
    for t in range(30):
        y = (y * x[29 - t] + x[2 * t + 1]).named("y")
    assert recurrences(y) == [["yₜ₊₁ = yₜ × x[29 − t] + x[2t + 1]"]]


def test_an_unbuffered_add_reads_as_one():
    u = (leaf([1.0, 2.0], name="x") * 1).named("u")
    np.add.at(u, [0, 0], leaf(5.0, name="a"))
    assert described(u).boxes[-1].formula == "u with [[0, 0]] += a"


def test_edges_carry_numbers_only_when_asked():
    y = leaf(3.0, name="w") * ag.Tensor(7.0, name="x")
    assert [edge.lines for edge in read(ag.draw(y)).edges] == [[], []]
    assert [edge.lines for edge in read(ag.draw(y, backward=True)).edges] == [["7"], []]


def test_a_layer_gives_the_shape_of_a_parameter_that_is_too_large_to_show():
    layer = nn.Linear(9, 1)
    layer.load_state_dict({"weight": [np.arange(9.0)], "bias": [5.0]})
    *_, box = read(ag.draw(layer(np.ones(9)))).nodes.values()
    assert {"weight shape (1, 9)", "0 … 8", "bias [5]"} <= set(box.lines)

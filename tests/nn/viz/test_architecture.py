"""`nn.draw` on models whose neurons cannot be shown."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from pictures import architecture, scale_on_a_slide, texts

import autograd as ag
import nn

EXAMPLES = Path(__file__).parents[3] / "examples"
X = np.random.default_rng(0).normal(size=(5, 4))


def model_of(forward, **attributes):
    model = type("Model", (nn.Module,), {"forward": forward})()
    for name, value in attributes.items():
        setattr(model, name, value)
    return model


def linear(n_in=4, n_out=4, rng=0):
    return nn.Linear(n_in, n_out, rng=rng, dtype=float)


def residual(seed=0):
    def forward(self, x):
        return x + self.f(x)

    return model_of(forward, f=linear(rng=seed))


def drawn(*args, **options):
    return architecture(nn.draw(*args, **options))


def links(picture):
    return {edge[:2] for edge in picture.edges}


def short(x):
    return ag.Drawing.number(float(x), 2)


def norm_of(layer):
    return short(np.linalg.norm(np.concatenate([p.grad.ravel() for p in layer.parameters()])))


def test_a_skip_is_an_edge_and_a_layer_has_its_name_kind_and_size():
    picture = drawn(residual(), X)
    assert picture.boxes == ["x", "f: Linear | 20 parameters", "+", "output"]
    assert sorted(picture.edges) == [
        ("+", "output", "(5, 4)"),
        ("f: Linear", "+", "(5, 4)"),
        ("x", "+", "(5, 4)"),
        ("x", "f: Linear", "(5, 4)"),
    ]


def test_an_mlp_shows_its_architecture_for_a_batch_or_a_depth():
    model = nn.MLP([4, 3, 2], rng=0)
    expected = ["x", "layers.0 | Linear | 15 parameters", "relu"]
    assert drawn(model, X).boxes[:3] == drawn(model, X[0], depth=1).boxes[:3] == expected


def test_depth_closes_the_boxes_inside_boxes():
    model = nn.Sequential(nn.Sequential(residual(), nn.tanh), linear(4, 1))
    assert drawn(model, X).blocks == ["0: Model 20 parameters", "0: Sequential 20 parameters"]
    assert drawn(model, X, depth=9).boxes == drawn(model, X).boxes
    assert drawn(model, X, depth=2).boxes[1:3] == ["0: Model | 20 parameters", "tanh"]
    assert drawn(model, X, depth=1).boxes[1] == "0: Sequential | 20 parameters"
    assert drawn(model, X, depth=0).boxes == ["x", "Sequential | 25 parameters", "output"]


@pytest.mark.parametrize("n", [2, 24])
def test_equal_blocks_in_a_row_fold(n):
    model = nn.Sequential(*map(residual, range(n)))
    picture = drawn(model, X)
    assert picture.blocks == [f"0…{n - 1}: Model × {n} in a row 20 parameters each"]
    assert links(picture) == links(drawn(residual(), X))
    closed = f"0…{n - 1}: Model | × {n} in a row | 20 parameters each"
    assert drawn(model, X, depth=1).boxes == ["x", closed, "output"]


def test_blocks_that_differ_inside_do_not_fold_even_when_closed():
    blocks = [nn.Sequential(linear(), f) for f in (nn.relu, nn.tanh, nn.sigmoid)]
    assert len(drawn(nn.Sequential(*blocks), X, depth=1).boxes) == 5


def test_a_fold_ends_where_a_skip_leaves_it():
    def forward(self, x):
        values = [x := layer(x) for layer in self.f]
        return x * values[2]

    assert links(drawn(model_of(forward, f=[linear() for _ in range(7)]), X)) == {
        ("x", "f.0…2: Linear"),
        ("f.0…2: Linear", "f.3…6: Linear"),
        ("f.0…2: Linear", "×"),
        ("f.3…6: Linear", "×"),
        ("×", "output"),
    }


def test_the_skips_of_a_u_net_are_drawn_one_by_one():
    def forward(self, x):
        skips = [x := layer(x) for layer in self.d]
        for layer in self.u:
            x = layer(x + skips.pop())
        return x

    model = model_of(forward, d=[linear() for _ in range(4)], u=[linear() for _ in range(4)])
    assert {(f"d.{k}: Linear", "+") for k in range(3)} <= links(drawn(model, X))


def test_heads_fold_side_by_side_but_query_key_and_value_do_not():
    def heads(self, x):
        return np.concatenate([f(x) for f in self.f], -1)

    picture = drawn(model_of(heads, f=[linear() for _ in range(8)]), X)
    assert picture.boxes[1] == "f.0…7: Linear | × 8 side by side | 20 parameters each"
    assert ("f.0…7: Linear", "concatenate", "8 × (5, 4)") in picture.edges
    model = model_of(
        lambda s, x: np.stack([s.q(x), s.k(x), s.v(x)]), **{x: linear() for x in "qkv"}
    )
    assert len(drawn(model, X).boxes) == 6


def recurrent(self, x):
    h = np.zeros((len(x), 3))
    for t in range(x.shape[1]):
        h = np.tanh(x[:, t] @ self.W + h @ self.U)
        self.states.append(h)
    return h


def test_a_loop_in_time_is_one_step_with_an_edge_back_and_the_states_gradient():
    W, U = nn.Parameter(X[:4, :3]), nn.Parameter(0.3 * X[:3, :3])
    model, x, y = model_of(recurrent, W=W, U=U, states=[]), X * np.ones((2, 1, 1)), np.ones((2, 3))
    picture = drawn(model, x, target=y, loss=nn.mse_loss)
    assert ("tanh", "@ U", "dashed") in picture.edges
    assert ("x", "[:, 0…4]", "(2, 5, 4)") in picture.edges
    loss = nn.mse_loss(model(x), y)
    first, last = model.states[0].retain_grad(), model.states[-1].retain_grad()
    loss.backward()
    ends = " | ".join(short(np.linalg.norm(h.grad)) for h in (first, last))
    assert picture.blocks == [f"× 5 steps 21 parameters, shared | ∇ of the state: {ends}"]
    assert f"@ U | 9 parameters | ∇ {short(np.linalg.norm(U.grad))}" in picture.boxes


def test_in_a_crowd_a_gate_is_one_box_but_two_layers_are_not():
    def forward(self, x):
        h = np.sin(x)
        gates = [nn.sigmoid(x @ self.W[k] + h @ self.U[k] + self.b[k]) for k in "fi"]
        return np.tanh(gates[0] * gates[1] @ self.A) @ self.B

    W, U = ({k: nn.Parameter(X[:4]) for k in "fi"} for _ in range(2))
    b, A, B = {k: nn.Parameter(X[0]) for k in "fi"}, nn.Parameter(X[:4]), nn.Parameter(X[:4])
    picture = drawn(model_of(forward, W=W, U=U, b=b, A=A, B=B), X)
    assert picture.boxes[2] == "· @ W.f + · @ U.f | + b.f | sigmoid | 36 parameters"
    assert picture.boxes[-3:-1] == ["× | @ A | tanh | 16 parameters", "@ B | 16 parameters"]


def test_where_room_is_short_only_the_first_block_of_a_class_is_open():
    stages = [nn.MLP([4 + k, 9, 8, 7, 6, 5 + k], rng=0) for k in range(8)]
    picture = drawn(nn.Sequential(*stages), X)
    assert [block.split()[:2] for block in picture.blocks] == [["0:", "MLP"]]
    assert picture.boxes[-2] == f"7: MLP | {stages[7].num_parameters()} parameters"


def test_the_gradients_are_those_of_backward_and_are_seen_to_vanish():
    model, y = nn.MLP([4, *[3] * 12, 2], "sigmoid", rng=0, dtype=float), [0, 1, 1, 0, 1]
    picture = drawn(model, X, target=y, loss=nn.cross_entropy)
    nn.cross_entropy(model(X), y).backward()
    norms = list(map(norm_of, model.layers))
    assert [box.split("∇ ")[1] for box in picture.boxes if "∇" in box] == [
        norms[0],
        f"{norms[1]} … {norms[-2]}",
        norms[-1],
    ]
    assert float(norms[0]) < 1e-6 * float(norms[-1])


def test_a_single_output_takes_a_vector_of_targets_as_in_fit():
    model = linear(4, 1)
    picture = drawn(model, X, target=X[:, 0], loss=nn.mse_loss)
    nn.mse_loss(model(X), X[:, :1]).backward()
    assert picture.boxes[1].endswith(f"∇ {norm_of(model)}")


def test_shared_frozen_and_cut_off_layers_say_so():
    model = model_of(lambda s, x: s.a(s.b(s.a(s.c(x).detach()))), **{x: linear() for x in "abc"})
    for p in model.b.parameters():
        p.requires_grad = False
    picture = drawn(model, X, target=X, loss=nn.mse_loss)
    nn.mse_loss(model(X), X).backward()
    shared = f"a: Linear | 20 parameters, shared | ∇ {norm_of(model.a)}"
    assert picture.boxes[1:-1] == [
        "c: Linear | 20 parameters | ∇ 0",
        shared,
        "b: Linear | 20 parameters, frozen",
        shared,
    ]
    assert ("c: Linear", "a: Linear") in links(picture)


@pytest.mark.parametrize("inputs", [(X, X[:, :2]), ((X, X[:, :2]),), ({"u": X, "v": X[:, :2]},)])
def test_several_inputs_and_outputs(inputs):
    model = model_of(lambda s, u, v: {"both": s.a(u) + s.b(v), "v": v}, a=linear(), b=linear(2))
    assert links(drawn(model, *inputs)) == {
        ("u", "a: Linear"),
        ("v", "b: Linear"),
        ("a: Linear", "+"),
        ("b: Linear", "+"),
        ("+", "both"),
        ("v", "v"),
    }


def test_equal_inputs_stay_apart_even_as_integers():
    model = model_of(lambda s, u, v: s.b(v) * s.a(u), a=linear(), b=linear())
    ones = np.ones((5, 4), int)
    assert {("u", "a: Linear"), ("v", "b: Linear")} <= links(drawn(model, ones, ones))


@pytest.mark.parametrize(
    ("look_up", "edge"),
    [
        (lambda table, tokens: table[tokens], "(2, 3)"),
        (lambda table, tokens: table[np.asarray(tokens), :], "(2, 3)"),
        (lambda table, tokens: nn.one_hot(tokens, 5) @ table, "(2, 3)"),
        (lambda table, tokens: np.eye(5)[tokens] @ table, "dotted"),
    ],
)
def test_tokens_lead_into_an_embedding(look_up, edge):
    embedding = model_of(lambda self, tokens: look_up(self.table, tokens), table=nn.Parameter(X))
    picture = drawn(nn.Sequential(embedding, linear()), [[0, 1, 4], [2, 2, 3]])
    assert ("x", "0: Model", edge) in picture.edges


def test_a_model_without_parameters_shows_its_operations_and_helpers():
    def swish(z):
        return z * nn.sigmoid(z)

    model = model_of(lambda self, x: np.var(swish(1 - x / x.data.max()), 0) + x[0])
    assert drawn(model, X / X.max()).boxes[1:-1] == ["/ 1", "1 −", "swish", "var", "[0]", "+"]


def test_a_layer_that_does_nothing_still_lies_on_the_way():
    model = model_of(lambda self, x: self.d(x) + x, d=nn.Dropout(0.5).eval())
    expected = {("x", "d: Dropout"), ("d: Dropout", "+"), ("x", "+"), ("+", "output")}
    assert links(drawn(model, X)) == expected


def test_a_module_that_is_called_by_another_method_is_a_box_too():
    model = model_of(lambda self, x: 2 * self.r.forward(x), r=residual())
    assert drawn(model, X).blocks == ["r: Model 20 parameters"]


def test_writes_and_transforms_inside_the_pass_are_followed():
    def forward(self, x):
        h = ag.vmap(self.a)(x)
        h += ag.checkpoint(self.b)(h)
        h[:, 0] = 0
        return h, self.b.bias

    picture = drawn(model_of(forward, a=linear(), b=linear()), X)
    assert picture.boxes[-1] == "output[1] | 4 parameters, shared"
    assert links(picture) == {
        ("x", "a: Linear"),
        ("a: Linear", "b: Linear"),
        ("a: Linear", "+"),
        ("b: Linear", "+"),
        ("+", "[:, 0] ="),
        ("[:, 0] =", "output[0]"),
    }


def test_a_scan_folds_like_a_plain_loop():
    def forward(self, x):
        return ag.scan(lambda h, row: (np.tanh(self.f(h) + row), None), np.zeros(4), x)[0]

    picture = drawn(model_of(forward, f=linear()), X)
    assert picture.blocks == ["× 5 steps 20 parameters, shared"]
    assert ("tanh", "f: Linear", "dashed") in picture.edges


def test_a_solver_holds_the_layers_that_it_runs():
    from autograd.scipy import optimize

    def forward(self, x):
        return optimize.fixed_point(lambda z: np.tanh(0.3 * self.f(z) + x), np.zeros(4))

    picture = drawn(model_of(forward, f=linear()), X[0])
    assert picture.boxes == ["x", "fixed_point | 20 parameters", "output"]
    assert links(picture) == {("x", "fixed_point"), ("fixed_point", "output")}


def test_a_long_irregular_pass_says_what_it_leaves_out():
    def forward(self, x):
        for _ in range(100):
            x = np.concatenate([x, x[:1]])
        return x

    boxes = drawn(model_of(forward), X).boxes
    assert (len(boxes), boxes[15]) == (31, "172 boxes left out")


class Restless(nn.Module):
    def __init__(self):
        self.layer, self.dropout = linear(), nn.Dropout(0.5, rng=0)
        self.calls, self.seen, self.mean, self.total = 0, [], np.zeros(4), ag.Tensor(np.zeros(4))
        self.noise = np.random.default_rng(1)

    def forward(self, x):
        self.calls += 1
        self.seen.append(len(x))
        self.last = self.dropout(self.layer(x)) + self.noise.normal()
        self.mean += self.last.data.mean(0)
        self.total += self.last.detach().sum(0)
        return self.last + self.mean + self.total + self.calls


def draw_in_vain(model):
    with pytest.raises(ZeroDivisionError):
        nn.draw(model, X, target=0, loss=lambda outputs, target: 1 / target)


@pytest.mark.parametrize(
    "show",
    [
        lambda model: nn.draw(model, X, target=X, loss=nn.mse_loss),
        lambda model: nn.draw(nn.Sequential(linear(), model.forward), X[0]),
        lambda model: ag.draw(model, X),
        draw_in_vain,
    ],
)
def test_drawing_leaves_the_model_as_it_was(show):
    model, twin = Restless(), Restless()
    for each in (model, twin):
        each(X).sum().backward()
    last = model.last
    show(model)
    assert (model.last is last, model.seen, model.training) == (True, [5], True)
    np.testing.assert_array_equal(model.layer.weight.grad, twin.layer.weight.grad)
    np.testing.assert_array_equal(model(X).data, twin(X).data)


def test_it_takes_one_pass_and_gives_back_the_random_numbers_of_a_shared_generator():
    passes, rng = [], np.random.default_rng(0)
    nn.draw(model_of(lambda self, x: passes.append(1) or x + rng.normal()), X)
    assert (passes, rng.normal()) == ([1], X[0, 0])


def test_a_call_that_goes_on_as_plain_data_or_runs_layers_is_one_box():
    def forward(self, x):
        return np.apply_along_axis(self.f, 1, x) + np.asarray(np.cumsum(x, 0))

    picture = drawn(model_of(forward, f=linear()), X)
    assert picture.boxes[1:3] == ["apply_along_axis | 20 parameters", "cumsum"]
    assert ("cumsum", "+") in links(picture)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="needs Python 3.14, with lazy annotations")
def test_an_annotation_that_only_a_type_checker_can_resolve():
    def forward(self, data: NDArray):  # noqa: F821
        return 2 * data

    assert drawn(model_of(forward), X).boxes == ["data", "2 ×", "output"]
    assert "v1 = 2 × data" in ag.draw(model_of(forward).forward, X).source


def test_names_appear_as_typed():
    names = ["<b>&amp;", "end\\", '"]:{', "重み"]
    model = model_of(
        lambda self, x: {name: f(x) for name, f in self.f.items()},
        f={name: nn.Sequential(linear(4, k + 1)) for k, name in enumerate(names)},
    )
    shown = texts(nn.draw(model, X, input_names=[r"\N"]))
    assert {*names, r"\N", *(f"f.{name}:" for name in names)} <= set(shown)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": None}, r"no plain row of layers.*nn\.draw\(model, x\)"),
        ({"labels": "symbols"}, "drop labels="),
        ({"depth": -1}, "at least 0"),
        ({"output_names": "ab"}, "1 output nodes but 2 names"),
        ({"target": X, "loss": lambda y, target: y - target}, "one number"),
        ({"x": X.T}, "Linear takes 4 features"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nn.draw(residual(), **{"x": X} | options)


def convolutional():
    example, rng = runpy.run_path(str(EXAMPLES / "convolution.py")), np.random.default_rng(0)
    first, second = example["Convolution"](1, 16, rng), example["Convolution"](16, 32, rng)
    stages = [layer for conv in (first, second) for layer in (conv, example["pool"], nn.relu)]
    flat, head = lambda x: x.reshape(-1, 800), nn.MLP([800, 128, 10])
    model = nn.Sequential(lambda x: x.reshape(-1, 28, 28, 1), *stages, flat, head)
    return nn.draw(model, np.ones((2, 784)))


@pytest.mark.parametrize("renderer", ["dot", "the wheel"])
def test_well_known_networks_fit_a_slide_with_text_of_twelve_points(renderer, request, monkeypatch):
    request.getfixturevalue("dot") if renderer == "dot" else monkeypatch.setenv("PATH", "")
    drawings = runpy.run_path(str(EXAMPLES / "architectures.py"))["drawings"]()
    drawings["cnn"] = convolutional()
    for name, drawing in drawings.items():
        assert 16 * scale_on_a_slide(drawing) >= 12, name
    assert {"query:", "key:", "value:", "softmax"} <= set(texts(drawings["transformer"]))
    assert ("4: Convolution", "pool", "(2, 11, 11, 32)") in architecture(drawings["cnn"]).edges

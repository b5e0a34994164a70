"""One array is one box, however often it is used."""

import numpy as np
import pytest
from helpers import leaf
from pictures import read, texts

import autograd as ag
import nn

X = np.random.default_rng(0).normal(size=(5, 8))


class Residual(nn.Module):
    def __init__(self):
        self.f = nn.Linear(8, 8, rng=0)

    def forward(self, x):
        return x + self.f(x)


def titles(drawing, kind=None):
    nodes = read(drawing).nodes.values()
    return [x.lines[0] for x in nodes if not kind or x.fillcolor == ag.Drawing.palette[kind]]


@pytest.mark.parametrize("x", [X, X.astype(np.float32), np.arange(40).reshape(5, 8), X[0]])
def test_a_residual_block_has_its_skip(x):
    drawing = ag.draw(Residual()(x))
    assert titles(drawing) == ["input", "v1 = Linear(input)", "v2 = input + v1"]
    assert sorted(x.ends for x in read(drawing).edges) == [("n0", "n1"), ("n0", "n2"), ("n1", "n2")]


def test_a_tensor_of_integers_is_one_box_with_its_copy_in_floats():
    x = ag.Tensor(np.arange(8), name="x")
    assert titles(ag.draw(Residual()(x))) == ["x", "v1 = Linear(x)", "v2 = x + v1"]


def test_layers_and_a_loss_share_their_data():
    q, k = nn.Linear(8, 8, rng=0), nn.Linear(8, 8, rng=1)
    loss = nn.mse_loss(q(X) * k(X), X)
    assert titles(ag.draw(loss), "input") == ["input"]
    assert "v2 = Linear(input)" in titles(ag.draw(loss))
    assert "gᵀ @ input" in " ".join(texts(ag.draw(loss, steps=True)[3]))


def test_other_arrays_stay_apart_even_if_they_are_equal_or_in_one_buffer():
    layer, x = nn.Linear(8, 8, rng=0), X.copy()
    y = layer(x) + layer(X)
    x += 1
    assert titles(ag.draw(y + layer(x)), "input") == ["input", "input#2", "input#3"]


def test_a_plain_operand_has_a_box_unless_it_is_short_and_used_once():
    w, short = leaf(np.ones(8), name="w"), np.array([1.0, 2.0])
    assert titles(ag.draw(X @ w + (X * w).sum(1)), "input") == ["array"]
    assert titles(ag.draw(w[:2] * short))[-1] == "v2 = v1 × [1, 2]"
    assert titles(ag.draw(w[:2] * short + short), "input") == ["array"]


@pytest.mark.parametrize("model", [Residual(), nn.Sequential(nn.tanh), lambda x: Residual()(x)])
def test_a_models_data_is_an_input(model):
    assert titles(ag.draw(model, X), "input") == ["x"]


def test_a_very_long_name_is_shortened():
    shown = texts(ag.draw(leaf(2.0, name="a" * 20000 + "z")))
    assert f"{'a' * 280}…{'a' * 18}z" in shown

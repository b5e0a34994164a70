import numpy as np
import pytest

import nn
from nn.viz.describe import describe


def test_columns_have_captions_and_the_models_own_activations():
    model, x = nn.MLP([3, 4, 2], output_activation="softmax", dropout=0.5, rng=0), [1, -2, 3]
    inputs, hidden, outputs = describe(model, x, 1, 3)
    assert [inputs.caption, hidden.caption, outputs.caption] == [
        ["input", "3 nodes"],
        ["hidden", "4 units, relu", "16 parameters"],
        ["output", "2 units, softmax", "10 parameters"],
    ]
    assert model.training
    np.testing.assert_allclose(outputs.values, model.eval()(x).data, rtol=1e-6)
    dead = [hidden.is_dead(i) for i in range(4)]
    assert dead == (model.features(x) == 0).tolist() != [False] * 4


@pytest.mark.parametrize(
    ("model", "options", "edges"),
    [
        (nn.MLP([3, 4, 1]), {}, 16),
        (nn.Sequential(nn.Linear(2, 3), nn.tanh, nn.Dropout(0.1), nn.Linear(3, 2, False)), {}, 12),
        (nn.Perceptron([5, 3, 1], -6), {}, 3),
        (nn.RNN(1, 2), {"steps": 3}, 3 * 2 + 2 * 4),
        (nn.Linear(6, 1), {"group": 3}, 2),
        (nn.Linear(1, 31), {"max_neurons": 30}, 28),
        (nn.MLP([784, 128, 10]), {}, 8 * 8 + 8 * 10),
    ],
)
def test_one_edge_for_each_weight_shown(model, options, edges):
    source = nn.draw(model, **options).source
    assert source.count(" -> ") == edges
    assert source == nn.draw(model, **options).source


def test_colour_is_sign_and_width_is_size():
    source = nn.draw(nn.Perceptron([4, -2], 10.5)).source
    assert [line.split("[")[1] for line in source.splitlines() if " -> " in line] == [
        'color="#0072b2ff" penwidth=4.30]',
        'color="#e69f00ff" penwidth=2.30]',
    ]
    assert all(text in source for text in ("label=4", "label=-2", "b 10.5"))


class Residual(nn.Linear):
    def forward(self, x):
        return x + super().forward(x)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Residual(2, 2), {}, r"cannot draw Residual.*ag\.draw"),
        (nn.Sequential(nn.RNN(1, 2), nn.Linear(2, 1)), {}, "RNN inside"),
        (nn.Sequential(nn.Linear(2, 2), np.sum), {}, "changes a layer's width"),
        (nn.Linear(2, 1), {"x": np.ones((5, 2))}, "one sample"),
        (nn.Linear(2, 1), {"input_names": ["a"]}, "2 input nodes but 1 names"),
        (nn.Linear(4, 1), {"group": 3}, "divides"),
    ],
)
def test_it_says_what_it_cannot_draw(model, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nn.draw(model, **options)

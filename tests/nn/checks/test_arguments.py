"""An error names its cause."""

import numpy as np
import pytest

import nn

rng = np.random.default_rng(0)
Z, WEIGHTS, LABELS = rng.normal(size=(3, 4)), rng.uniform(0.1, 0.9, (3, 4)), np.array([3, 0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.mse_loss(np.ones((3, 1)), np.ones(3)), r"\(3, 1\).*\(3,\).*one_hot"),
        (lambda: nn.quadratic_loss(Z, LABELS), r"\(3, 4\).*\(3,\).*one_hot"),
        *((lambda k=k: nn.cross_entropy(Z, [0, k, 1]), f"label {k}") for k in (-1, 4, 0.5, np.nan)),
        (lambda: nn.nll_loss(Z, [0, 1]), r"\(3, 4\).*\(2,\)"),
        (lambda: nn.cross_entropy(Z, ["a", "b", "c"]), "text"),
        (lambda: nn.cross_entropy(Z[:, :1], [0, 0, 0]), "binary_cross_entropy"),
        (lambda: nn.binary_cross_entropy_with_logits([0.0], [-1]), "from 0 to 1"),
        (lambda: nn.accuracy(LABELS, LABELS), "argmax"),
        (lambda: nn.save("path", nn.Linear(1, 1)), "model and then the path"),
        (lambda: nn.mse_loss(Z, Z, "avg"), "reduction"),
        (lambda: nn.Linear(3, 2)(Z), r"3 features.*\(3, 4\)"),
        (lambda: nn.softmax(Z, dim=1), "axis="),
        (lambda: nn.logsumexp(Z, keepdim=True), "keepdims="),
        (lambda: nn.MLP([4]), "an input and an output"),
        (lambda: nn.MLP([4, 0, 2]), "at least 1"),
        (lambda: nn.MLP([4, 3, 2], "swish"), "relu"),
        (lambda: nn.MLP([4, 3, 2], ["relu", "tanh"]), "1 hidden layers but 2"),
        (lambda: nn.RNN(4, 2)(Z), r"x\[None\]"),
        (lambda: nn.RNN(1, 2)(Z), r"x\[..., None\]"),
        (lambda: nn.RNN(4, 2)(Z[None], np.ones((3, 2))), r"first state .* \(1, 2\)"),
        (lambda: nn.Perceptron(Z, 0), "vector of weights"),
        (lambda: nn.Adam(nn.Linear(1, 1).parameters(), betas=(0.9, 1)), "below 1"),
        (lambda: nn.SGD(nn.Linear(1, 1).parameters(), 1, nesterov=True), "needs a momentum"),
        (lambda: nn.split(Z, LABELS, 0.1), "empty"),
        (lambda: nn.split(Z, LABELS, 0.9), "empty"),
        (lambda: nn.Dropout(1.5), "probability"),
        (lambda: nn.Sequential([nn.relu]), r"\*layers"),
        (lambda: nn.SGD([0.01 * nn.Parameter(1.0)], 0.1), "Tensor 0 .* not a leaf"),
        (lambda: nn.mse_loss(None, Z), "lack a return"),
        (lambda: nn.SGD([], 0.1), "parameters"),
        (lambda: nn.Adam(nn.Linear(1, 1).parameters(), lr=-1), "lr"),
        (lambda: nn.Adam(nn.Linear(1, 1).parameters(), eps=1e-60), "0 in float32"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()

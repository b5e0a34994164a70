"""A model of one's own, in a script that passes `mypy --strict`."""

from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import autograd as ag
import nn


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        self.block = nn.MLP([width, 16, width], "tanh", rng=0)
        self.gain = nn.Parameter(np.ones(width, np.float32))

    def forward(self, x: ag.Tensor) -> ag.Tensor:
        return x + self.gain * self.block(x)


def loss(prediction: ag.Tensor, target: ag.Tensor) -> ag.Tensor:
    # NumPy's stubs say that np.log gives an ndarray; the methods say that it is a tensor.
    return (prediction - target).cosh().log().mean()


X = np.random.default_rng(0).normal(size=(200, 2))
model = Residual(2)
optimizer = nn.Adam(model.parameters(), lr=0.01)
history: nn.History = nn.fit(model, X, np.sin(X), loss=loss, optimizer=optimizer, epochs=99, rng=0)
assert history.train_loss[-1] < history.train_loss[0] / 10
assert_type(nn.relu(model(X)), ag.Tensor)
assert_type(nn.relu([1.0]), NDArray[Any])

report: ag.GradcheckReport = ag.gradcheck(model, X[:3], wrt=model.named_parameters())
print(report)
ag.draw(loss(model(X), ag.Tensor(np.sin(X)))).save("residual.png")
nn.draw(model.block).save("block.png")

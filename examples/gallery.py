"""Draw the pictures in docs/gallery: python examples/gallery.py MNIST_FOLDER"""

import contextlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from architectures import drawings as architectures

import autograd as ag
import nn

OUT = Path(__file__).resolve().parents[1] / "docs" / "gallery"


def loss(w, b):
    h = np.tanh(w * 3 + b)
    return h * h + w


def scalar_expression():
    w = ag.Tensor(0.5, requires_grad=True, name="w")
    b = ag.Tensor(-1.0, requires_grad=True, name="b")
    x = ag.Tensor(3.0, name="x")
    h = np.tanh(w * x + b).named("h")
    return (h * h + w).named("loss")


def half_adder():
    gate = nn.Perceptron([-2, -2], 3)
    p = ag.Tensor(1.0, requires_grad=True, name="p")
    q = ag.Tensor(0.0, requires_grad=True, name="q")

    def nand(a, b):
        return gate(np.stack([a, b]))

    middle = nand(p, q)
    return {"sum": nand(nand(p, middle), nand(q, middle)), "carry": nand(middle, middle)}


def layer_loss():
    rng = np.random.default_rng(0)
    x = ag.Tensor(rng.normal(size=(32, 8)), name="x")
    z = nn.Linear(8, 10, rng=rng)(x).named("z")
    return nn.cross_entropy(z, rng.integers(0, 10, 32))


def recurrent_loss():
    rng = np.random.default_rng(0)
    rnn = nn.RNN(8, 32, rng=rng)
    last = rnn(rng.normal(size=(16, 50, 8)))[:, -1].named("last")
    return np.mean(last**2).named("loss")


def savings(rate, deposits):
    def step(total, deposit):
        return total * (1 + rate) + deposit, None

    return ag.scan(step, 0.0, deposits)[0].named("savings")


def xor_network():
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([[0], [1], [1], [0]])
    model = nn.MLP([2, 3, 1], rng=4)
    optimizer = nn.Adam(model.parameters(), 0.03)
    nn.fit(model, X, y, loss=nn.mse_loss, optimizer=optimizer, epochs=300, rng=0, progress=False)
    assert np.allclose(model(X).data, y, atol=0.01)
    assert model.features([1, 0]).all()  # every hidden unit takes part
    return nn.draw(model, [1, 0], input_names=["p", "q"], output_names=["p XOR q"])


def unrolled_classifier():
    model = nn.Sequential(nn.RNN(1, 3, rng=0), lambda h: h[:, -1], nn.Linear(3, 2, rng=0))
    return nn.draw(model, np.cos(np.arange(12))[:, None], target=1, loss=nn.cross_entropy)


def copy_from_page(page, files):
    """Run the code of a page of the manual, and keep some of the files that it saves."""
    blocks = re.findall(r"```python\n(.*?)```", (OUT.parent / page).read_text("utf-8"), re.S)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec("".join(blocks), {"__name__": "__main__"})
        for saved, name in files.items():
            shutil.copyfile(f"{saved}.png", OUT / f"{name}.png")


def main(folder):
    (X, y), _ = nn.mnist(folder)
    model = nn.MLP([784, 128, 10], rng=0)
    optimizer = nn.Adam(model.parameters())
    nn.fit(model, X, y, loss=nn.cross_entropy, optimizer=optimizer, epochs=1, rng=0, progress=False)
    deep = nn.MLP([2, *[3] * 20, 1], "sigmoid", rng=0)
    drawings = {
        "function": ag.draw(loss, 0.5, -1.0),
        "scalar": ag.draw(scalar_expression()),
        "backward": ag.draw(scalar_expression(), backward=True),
        "step": ag.draw(scalar_expression(), steps=True)[3],
        "array_step": ag.draw(layer_loss(), steps=True)[2],
        "half_adder": ag.draw(half_adder()),
        "mnist_loss": ag.draw(nn.cross_entropy(model(X[:32]), y[:32]).named("loss")),
        "rnn": ag.draw(recurrent_loss()),
        "scan": ag.draw(savings, 0.03, np.full(40, 10.0)),
        "xor": xor_network(),
        "unrolled": unrolled_classifier(),
        "symbols": nn.draw(nn.MLP([2, 3, 1], rng=0), labels="symbols"),
        "vanishing": nn.draw(deep, [1, 0], target=[1], loss=nn.mse_loss),
        "mnist_network": nn.draw(model, X[0], output_names=range(10), image_shape=(28, 28)),
    }
    drawings |= {name: x for name, x in architectures().items() if name != "resnet"}
    OUT.mkdir(exist_ok=True)
    for name, drawing in drawings.items():
        drawing.save(OUT / f"{name}.png")
    copy_from_page("pictures.md", {"learned": "predictions"})
    saved = {"line": "line", "step_2": "rule", "network": "network", "circle": "circle"}
    copy_from_page("tutorial.md", {file: f"tutorial_{name}" for file, name in saved.items()})


if __name__ == "__main__":
    main(*sys.argv[1:2] or [None])

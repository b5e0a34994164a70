"""Learn digits, check the gradient and draw both pictures: python examples/demo.py [FOLDER]

FOLDER holds MNIST or Fashion-MNIST. Without it, the 8x8 digits inside scikit-learn are used.
"""

import math
import sys
from pathlib import Path

import autograd as ag
import nn


def small_digits():
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    return nn.split(X / 16, y, rng=0)


def main(folder=None):
    try:
        (X, y), (X_test, y_test) = nn.mnist(folder) if folder else small_digits()
    except (FileNotFoundError, ValueError) as error:
        sys.exit(str(error))
    model = nn.MLP([X.shape[1], 128, 10], rng=0)
    print(model)
    nn.fit(
        model,
        X,
        y,
        loss=nn.cross_entropy,
        optimizer=nn.Adam(model.parameters(), lr=3e-3),
        epochs=8 if folder else 40,
        batch_size=64,
        schedule="cosine",
        rng=0,
    )
    print(f"test accuracy: {nn.accuracy(nn.predict(model, X_test), y_test):.2%}")

    def loss():
        return nn.cross_entropy(model(X_test[:32]), y_test[:32]).named("loss")

    print(ag.gradcheck(loss, wrt=model.named_parameters()))
    out = Path("out")
    out.mkdir(exist_ok=True)
    ag.draw(loss()).save(out / "graph.png")
    side = math.isqrt(X.shape[1])
    network = nn.draw(model, X_test[0], output_names=range(10), image_shape=(side, side))
    network.save(out / "network.png")
    print(f"pictures: {out / 'graph.png'} and {out / 'network.png'}")


if __name__ == "__main__":
    main(*sys.argv[1:])

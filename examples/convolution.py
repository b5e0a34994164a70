"""A convolutional network from plain NumPy calls: python examples/convolution.py FOLDER [EPOCHS]

FOLDER holds the four IDX files of Fashion-MNIST, or of MNIST.
"""

import sys

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import nn


class Convolution(nn.Module):
    """3 x 3 filters, on images of shape (samples, height, width, channels)."""

    def __init__(self, n_in, n_out, rng):
        spread = np.sqrt(2 / (9 * n_in))
        self.filters = nn.Parameter(rng.normal(0, spread, (n_in, 3, 3, n_out)), dtype=np.float32)
        self.bias = nn.Parameter(np.zeros(n_out, np.float32))

    def forward(self, images):
        patches = sliding_window_view(images, (3, 3), axis=(1, 2))
        return np.einsum("nhwcij,cijf->nhwf", patches, self.filters) + self.bias


def pool(images):
    """The largest of each 2 x 2 block."""
    rows = np.maximum(images[:, :-1:2], images[:, 1::2])
    return np.maximum(rows[:, :, :-1:2], rows[:, :, 1::2])


def main(folder, epochs=3):
    (X, y), (X_test, y_test) = nn.mnist(folder)
    rng = np.random.default_rng(0)
    model = nn.Sequential(
        lambda x: x.reshape(-1, 28, 28, 1),
        Convolution(1, 16, rng),  # 26 x 26
        pool,
        nn.relu,
        Convolution(16, 32, rng),  # 11 x 11
        pool,
        nn.relu,
        lambda x: x.reshape(-1, 5 * 5 * 32),
        nn.MLP([5 * 5 * 32, 128, 10], rng=rng),
    )
    nn.fit(
        model,
        X,
        y,
        loss=nn.cross_entropy,
        optimizer=nn.Adam(model.parameters(), lr=3e-3),
        epochs=int(epochs),
        batch_size=64,
        schedule="cosine",
        rng=rng,
    )
    print(f"test accuracy: {nn.accuracy(nn.predict(model, X_test), y_test):.2%}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])

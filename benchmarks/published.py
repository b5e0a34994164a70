"""Train the five networks whose test errors are published, and print ours beside them.

Each network's learning rate is chosen on a sixth of the training set, held out. The network is
then trained afresh on the whole training set, and meets the test set once for each seed.
"""

import argparse
import time
from typing import NamedTuple

from tables import table

import autograd as ag
import nn


class Network(NamedTuple):
    data: str
    sizes: list[int]
    published: float
    squared: bool = False  # tanh units, sigmoid outputs and the quadratic loss, as in 1998


NETWORKS = [
    Network("MNIST", [784, 10], 0.12),
    Network("MNIST", [784, 300, 10], 0.047, squared=True),
    Network("MNIST", [784, 300, 100, 10], 0.0305),
    Network("MNIST", [784, 800, 10], 0.016),
    Network("Fashion-MNIST", [784, 256, 128, 100, 10], 0.1167),
]
RATES = (0.02, 0.05, 0.15)


def error(network, train, test, lr, epochs, seed):
    X, y = train
    if network.squared:
        model = nn.MLP(network.sizes, "tanh", "sigmoid", rng=seed)
        loss, y = nn.quadratic_loss, nn.one_hot(y, 10)
    else:
        model, loss = nn.MLP(network.sizes, rng=seed), nn.cross_entropy
    optimizer = nn.SGD(model.parameters(), lr, momentum=0.9, weight_decay=1e-4)
    options = {"batch_size": 128, "schedule": "cosine", "rng": seed, "progress": False}
    nn.fit(model, X, y, loss=loss, optimizer=optimizer, epochs=epochs, **options)
    with ag.no_grad():
        return 1 - nn.accuracy(model(test[0]), test[1])


def row(network, folder, epochs, seeds):
    train, test = nn.mnist(folder)
    kept, held_out = nn.split(*train, 1 / 6, rng=0)
    lr = min(RATES, key=lambda lr: error(network, kept, held_out, lr, epochs, 0))
    start = time.perf_counter()
    errors = [error(network, train, test, lr, epochs, seed) for seed in range(seeds)]
    return [
        network.data,
        "-".join(map(str, network.sizes)) + ", squared error" * network.squared,
        f"{network.published:.2%}",
        ", ".join(f"{e:.2%}" for e in errors),
        str(lr),
        f"{(time.perf_counter() - start) / seeds:.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", help="the folder of MNIST")
    parser.add_argument("fashion", nargs="?", help="the folder of Fashion-MNIST")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    folders = {"MNIST": options.mnist, "Fashion-MNIST": options.fashion}
    table(
        ["Data", "Network", "Published", "Ours, by seed", "Rate", "Seconds a run"],
        (
            row(n, folders[n.data], options.epochs, options.seeds)
            for n in NETWORKS
            if folders[n.data]
        ),
    )


if __name__ == "__main__":
    main()

"""One MNIST epoch of 784-128-10 with Adam, from a new model: python benchmarks/epoch.py FOLDER

Each library runs in a process of its own, in turns. Tracing is inside the time; loading is not.
"""

import json
import statistics
import subprocess
import sys
import time
import warnings

import numpy as np
from tables import table

import nn

BATCH, ROUNDS = 32, 5


def pytorch():
    import torch

    def train(X, y):
        torch.manual_seed(0)
        layers = torch.nn.Linear(784, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10)
        model, X, y = torch.nn.Sequential(*layers), torch.from_numpy(X), torch.from_numpy(y)
        optimizer = torch.optim.Adam(model.parameters())
        for rows in torch.randperm(len(X)).split(BATCH):  # quicker than a DataLoader
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(X[rows]), y[rows]).backward()
            optimizer.step()
        return lambda X: model(torch.from_numpy(X)).argmax(1).numpy()

    return train


def plaingrad(compile):
    def train(X, y):
        model = nn.MLP([784, 128, 10], rng=0)
        options = {"batch_size": BATCH, "rng": 0, "progress": False, "compile": compile}
        optimizer = nn.Adam(model.parameters())
        nn.fit(model, X, y, loss=nn.cross_entropy, optimizer=optimizer, epochs=1, **options)
        return lambda X: model(X).argmax(1)

    return train


def scikit_learn():
    from sklearn.neural_network import MLPClassifier

    warnings.simplefilter("ignore")  # one epoch does not converge
    model = MLPClassifier([128], alpha=0, batch_size=BATCH, max_iter=1, random_state=0)
    return lambda X, y: model.fit(X, y).predict


LIBRARIES = {
    "PyTorch": pytorch,
    "`nn.fit`": lambda: plaingrad(None),
    "`nn.fit(compile=False)`": lambda: plaingrad(False),
    "scikit-learn's `MLPClassifier`": scikit_learn,
}


def run(folder, name):
    (X, y), (X_test, y_test) = nn.mnist(folder)
    train = LIBRARIES[name]()
    train(X[:320], y[:320])  # lazy imports
    start = time.perf_counter()
    predict = train(X, y)
    print(json.dumps([time.perf_counter() - start, np.mean(predict(X_test) == y_test)]))


def race(folder):
    results = {name: [] for name in LIBRARIES}
    for name in list(LIBRARIES) * ROUNDS:
        output = subprocess.check_output([sys.executable, __file__, folder, name])
        results[name].append(json.loads(output))
    times = {name: np.array(runs)[:, 0] for name, runs in results.items()}
    table(
        ["One epoch", "Seconds", "Share of PyTorch's", "Test accuracy"],
        [
            [
                name,
                statistics.median(t),
                np.median(t / times["PyTorch"]),
                f"{results[name][0][1]:.1%}",
            ]
            for name, t in times.items()
        ],
    )


if __name__ == "__main__":
    (run if sys.argv[2:] else race)(*sys.argv[1:])

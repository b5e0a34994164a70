"""A small problem with two classes, and a short run of `fit` on it."""

import numpy as np

import nn

X = np.random.default_rng(0).normal(size=(100, 2))
y = (X[:, 0] * X[:, 1] > 0).astype(int)


def train(X=X, y=y, model=None, lr=0.03, **options):
    model = model or nn.MLP([2, 16, 2], dropout=0.1, rng=0)
    defaults = {"loss": nn.cross_entropy, "epochs": 4, "rng": 0, "progress": False}
    defaults["optimizer"] = nn.Adam(model.parameters(), lr)
    return model, nn.fit(model, X, y, **defaults | options)

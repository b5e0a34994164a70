"""The matrix products alone, into ready buffers: the least that a step on this BLAS can take."""

import numpy as np


def _products(pairs):
    triples = [(a, b, a @ b) for a, b in pairs]

    def work():
        for a, b, out in triples:
            np.matmul(a, b, out)

    return work


def mlp(params, batches, optimizer):
    x, pairs = next(batches)[0], []
    for weight in params[::2]:
        out = x @ weight.T
        pairs += [(x, weight.T), (out.T, x)] + [(out, weight)] * bool(pairs)
        x = out
    return _products(pairs)


def rnn(params, xs, h0):
    (U, W, _), h = params, h0 + 1
    return _products([p for x in xs for p in ((x, U), (h, W), (x.T, h), (h.T, h), (h, W.T))])

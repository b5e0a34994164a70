"""The workloads as pure functions of a NumPy-like module, for JAX and HIPS autograd."""

import numpy as np
from workloads import CHAIN_LINKS, LR


def chain(xp, x, y):
    for _ in range(CHAIN_LINKS):
        y = xp.tanh(y * x + 0.5)
    return y


def mlp_loss(xp, params, h, labels):
    for i in range(0, len(params), 2):
        h = xp.matmul(xp.maximum(h, 0) if i else h, params[i].T) + params[i + 1]
    h = h - xp.max(h, axis=1, keepdims=True)
    return xp.mean(xp.log(xp.sum(xp.exp(h), axis=1)) - h[np.arange(len(labels)), labels])


def rnn_loss(xp, params, xs, h):
    U, W, b = params
    for x in xs:
        h = xp.tanh(xp.matmul(x, U) + xp.matmul(h, W) + b)
    return xp.sum(h * h)


def first_state(params, optimizer):
    moments = [[np.zeros_like(p) for p in params] for _ in range(2 * (optimizer == "adam"))]
    return params, moments, 0.0


def updated(xp, state, grads):
    params, moments, t = state
    if moments:
        m = [0.9 * m + 0.1 * g for m, g in zip(moments[0], grads, strict=True)]
        v = [0.999 * v + 0.001 * g * g for v, g in zip(moments[1], grads, strict=True)]
        moments, c1, c2 = [m, v], 1 - 0.9 ** (t + 1), 1 - 0.999 ** (t + 1)
        grads = [m / c1 / (xp.sqrt(v / c2) + 1e-8) for m, v in zip(m, v, strict=True)]
    return [p - LR * g for p, g in zip(params, grads, strict=True)], moments, t + 1

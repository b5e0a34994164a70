"""NumPy with the derivatives worked out on paper: in place where possible, and checking nothing."""

import math

import numpy as np
from workloads import CHAIN_LINKS, LR


def chain(x, y0):
    def work():
        ys = [y0]
        for _ in range(CHAIN_LINKS):
            ys.append(math.tanh(ys[-1] * x + 0.5))
        g, dx = 1.0, 0.0
        for i in range(CHAIN_LINKS, 0, -1):
            g *= 1.0 - ys[i] * ys[i]
            dx += g * ys[i - 1]
            g *= x
        return dx

    return work


def mlp(params, batches, optimizer):
    params = [p.copy() for p in params]
    weights, biases = params[::2], params[1::2]
    is_sgd, steps = optimizer == "sgd", 0
    moments = {id(p): (np.zeros_like(p), np.zeros_like(p)) for p in params if not is_sgd}

    def adam(p, g):
        m, v = moments[id(p)]  # unscaled
        m *= 0.9
        m += g
        g *= g
        v *= 0.999
        v += g
        root = math.sqrt((1 - 0.999**steps) / 0.001)
        np.sqrt(v, out=g)
        g += 1e-8 * root
        np.divide(m, g, out=g)
        g *= LR * root * 0.1 / (1 - 0.9**steps)
        p -= g

    def step():
        nonlocal steps
        steps += 1
        h, labels = next(batches)
        inputs, rows = [], np.arange(len(h))
        for weight, bias in zip(weights, biases, strict=True):
            if inputs:
                np.maximum(h, 0, out=h)
            inputs.append(h)
            h = h @ weight.T
            h += bias
        h -= h.max(1, keepdims=True)
        g = np.exp(h)
        total = g.sum(1, keepdims=True)
        loss = (np.log(total).sum() - h[rows, labels].sum()) / len(h)
        g /= total
        g[rows, labels] -= 1
        g *= (LR if is_sgd else 1) / len(h)  # the rate goes in here, where the array is small
        for weight, bias in zip(weights[::-1], biases[::-1], strict=True):
            x, delta = inputs.pop(), g
            if inputs:
                g = delta @ weight
                g *= x > 0
            if is_sgd:
                weight -= delta.T @ x
                bias -= delta.sum(0)
            else:
                adam(weight, delta.T @ x)
                adam(bias, delta.sum(0))
        return loss

    return step


def rnn(params, xs, h0):
    U, W, b = params

    def work():
        hs = [h0]
        for x in xs:
            z = x @ U
            z += hs[-1] @ W
            z += b
            hs.append(np.tanh(z, out=z))
        dU, dW, db = map(np.zeros_like, params)
        g = 2 * hs[-1]
        for t in reversed(range(len(xs))):
            g *= 1 - hs[t + 1] * hs[t + 1]
            dU += xs[t].T @ g
            dW += hs[t].T @ g
            db += g.sum(0)
            g = g @ W.T
        return dU, dW, db

    return work


def hvp(x, v):
    def work():
        left, off_diagonal = x[:-1], -400 * x[:-1]
        result = np.zeros_like(x)
        result[:-1] = (1200 * left * left - 400 * x[1:] + 2) * v[:-1] + off_diagonal * v[1:]
        result[1:] += 200 * v[1:] + off_diagonal * v[:-1]
        return result

    return work


def pde(u, target):
    def work():
        middle = u[1:-1]
        g = 0.05 * (u[:-2] + u[2:]) + middle * (0.87 + middle * (0.13 - 0.1 * middle))
        g -= target[1:-1]
        result = np.zeros_like(u)
        result[1:-1] = g * (1.74 + middle * (0.52 - 0.6 * middle))
        g *= 0.1
        result[:-2] += g
        result[2:] += g
        return result

    return work

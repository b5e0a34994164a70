"""plaingrad. `prepare` is applied to the function that does the work."""

import numpy as np
from workloads import CHAIN_LINKS, LR, misfit, rosenbrock

import autograd as ag
import nn


def chain(x0, y0, prepare=nn.identity):
    @prepare
    def work(x0, y0):
        x, y = ag.Tensor(x0, requires_grad=True), ag.Tensor(y0)
        for _ in range(CHAIN_LINKS):
            y = np.tanh(y * x + 0.5)
        y.backward()
        return x.grad

    return lambda: work(x0, y0)


def mlp(params, batches, optimizer, prepare=nn.identity):
    model = nn.MLP([params[0].shape[1], *map(len, params[1::2])])
    for p, value in zip(model.parameters(), params, strict=True):
        p.assign(value)
    optimizer = {"sgd": nn.SGD, "adam": nn.Adam}[optimizer](model.parameters(), LR)

    @prepare
    def step(x, labels):
        optimizer.zero_grad()
        loss = nn.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss

    return lambda: step(*next(batches)).item()


def rnn(params, xs, h0, prepare=nn.identity):
    U, W, b = params = [nn.Parameter(p) for p in params]

    @prepare
    def work(xs, h):
        U.grad = W.grad = b.grad = None
        for x in xs:
            h = np.tanh(x @ U + h @ W + b)
        np.sum(h * h).backward()

    return lambda: work(xs, h0) or [p.grad for p in params]


def hvp(x, v, prepare=nn.identity):
    work = prepare(ag.hvp(rosenbrock))
    return lambda: work(x, v)


def pde(u, target, prepare=nn.identity):
    work = prepare(ag.grad(misfit))
    return lambda: work(u, target)

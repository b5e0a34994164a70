"""HIPS autograd. It shares our import name, so it runs in an environment of its own."""

from functools import partial

import numpy as np
from workloads import rosenbrock

import autograd
import autograd.numpy as anp

from . import pure


def chain(x, y):
    return partial(autograd.grad(partial(pure.chain, anp)), x, y)


def mlp(params, batches, optimizer):
    state = pure.first_state(params, optimizer)
    loss_and_grads = autograd.value_and_grad(partial(pure.mlp_loss, anp))

    def step():
        nonlocal state
        loss, grads = loss_and_grads(state[0], *next(batches))
        state = pure.updated(np, state, [g.astype("f", copy=False) for g in grads])
        return loss

    return step


def rnn(params, xs, h0):
    return partial(autograd.grad(partial(pure.rnn_loss, anp)), params, xs, h0)


def hvp(x, v):
    return partial(autograd.hessian_vector_product(rosenbrock), x, v)

"""MyGrad, which has no second derivatives. Its locks on arrays are off, as its docs advise."""

import mygrad
import numpy as np

from . import pure

mygrad.turn_memory_guarding_off()


def _value_and_grads(function, params, *args):
    params = [mygrad.tensor(p, copy=False) for p in params]
    value = function(mygrad, params, *args)
    value.backward()
    return value.item(), [p.grad for p in params]


def chain(x, y):
    return lambda: _value_and_grads(lambda xp, p: pure.chain(xp, p[0], y), [x])[1]


def mlp(params, batches, optimizer):
    state = pure.first_state(params, optimizer)

    def loss_of(xp, params, h, labels):
        for i in range(0, len(params), 2):
            h = xp.matmul(xp.nnet.relu(h) if i else h, params[i].T) + params[i + 1]
        return xp.nnet.softmax_crossentropy(h, labels)

    def step():
        nonlocal state
        loss, grads = _value_and_grads(loss_of, state[0], *next(batches))
        state = pure.updated(np, state, grads)
        return loss

    return step


def rnn(params, xs, h0):
    return lambda: _value_and_grads(pure.rnn_loss, params, xs, h0)[1]

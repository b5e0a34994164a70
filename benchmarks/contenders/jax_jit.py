import itertools
from functools import partial

import jax
import jax.numpy as jnp
from workloads import BATCHES, misfit, rosenbrock

from . import pure


def _ready(function, *args):
    function, args = jax.jit(function), jax.device_put(args)
    return lambda: jax.block_until_ready(function(*args))


def chain(x, y):
    jax.config.update("jax_enable_x64", True)
    return _ready(jax.grad(partial(pure.chain, jnp)), x, y)


def mlp(params, batches, optimizer):
    state = jax.device_put(pure.first_state(params, optimizer))
    batches = itertools.cycle([jax.device_put(next(batches)) for _ in range(BATCHES)])

    @partial(jax.jit, donate_argnums=0)
    def advance(state, x, labels):
        loss, grads = jax.value_and_grad(partial(pure.mlp_loss, jnp))(state[0], x, labels)
        return pure.updated(jnp, state, grads), loss

    def step():
        nonlocal state
        state, loss = advance(state, *next(batches))
        return float(loss)

    return step


def rnn(params, xs, h0):
    return _ready(jax.grad(partial(pure.rnn_loss, jnp)), params, xs, h0)


def hvp(x, v):
    jax.config.update("jax_enable_x64", True)
    return _ready(lambda x, v: jax.jvp(jax.grad(rosenbrock), (x,), (v,))[1], x, v)


def pde(u, target):
    jax.config.update("jax_enable_x64", True)
    return _ready(jax.grad(misfit), u, target)

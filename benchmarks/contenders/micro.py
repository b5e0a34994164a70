"""micrograd, which has only scalars. Its release lacks tanh, so we add it by its own protocol."""

import math
import sys

from micrograd.engine import Value
from workloads import CHAIN_LINKS

sys.setrecursionlimit(10_000)


def tanh(x):
    y = Value(math.tanh(x.data), (x,), "tanh")

    def backward():
        x.grad += (1 - y.data * y.data) * y.grad

    y._backward = backward
    return y


def chain(x0, y0):
    def work():
        x, y = Value(x0), Value(y0)
        for _ in range(CHAIN_LINKS):
            y = tanh(y * x + 0.5)
        y.backward()
        return x.grad

    return work

"""Neural networks, built on `autograd`'s public names alone."""

import sys
from typing import TYPE_CHECKING

from .checks import advice  # first, for it checks that `autograd` is ours

# isort: split
from .activations import (
    elu,
    identity,
    leaky_relu,
    log_softmax,
    logsumexp,
    relu,
    sigmoid,
    softmax,
    softplus,
    step,
    tanh,
)
from .checks.targets import one_hot
from .data import batches, split
from .layers import RNN, Dropout, Linear, Perceptron
from .losses import (
    accuracy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    mse_loss,
    nll_loss,
    quadratic_loss,
)
from .module import Module, Parameter
from .networks import MLP, Sequential
from .optim import SGD, Adam
from .tools.checkpoints import load, save
from .tools.copies import functional_call
from .tools.idx import mnist, read_idx
from .tools.selection import Selection, select
from .train import fit
from .training.evaluate import predict
from .training.history import History
from .viz import draw

# Pickles name a class or function by the module that held it when they were written.
for _old, _new in {
    "checkpoint": "nn",
    "evaluate": "nn",
    "history": "nn",
    "idx": "nn",
    "selection": "nn",
    "settings": "nn.checks.stale_steps",
    "stateless": "nn",
    "targets": "nn",
}.items():
    sys.modules[f"nn.{_old}"] = sys.modules[_new]

if not TYPE_CHECKING:  # a type checker would accept every name
    __getattr__ = advice.missing

__all__ = [
    "MLP",
    "RNN",
    "SGD",
    "Adam",
    "Dropout",
    "History",
    "Linear",
    "Module",
    "Parameter",
    "Perceptron",
    "Selection",
    "Sequential",
    "accuracy",
    "batches",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "draw",
    "elu",
    "fit",
    "functional_call",
    "identity",
    "leaky_relu",
    "load",
    "log_softmax",
    "logsumexp",
    "mnist",
    "mse_loss",
    "nll_loss",
    "one_hot",
    "predict",
    "quadratic_loss",
    "read_idx",
    "relu",
    "save",
    "select",
    "sigmoid",
    "softmax",
    "softplus",
    "split",
    "step",
    "tanh",
]

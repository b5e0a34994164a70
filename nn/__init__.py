"""Neural networks, built on `autograd`'s public names alone."""

from typing import TYPE_CHECKING

from . import advice  # first, for it checks that `autograd` is ours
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
from .checkpoint import load, save
from .data import batches, split
from .evaluate import predict
from .history import History
from .idx import mnist, read_idx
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
from .selection import Selection, select
from .stateless import functional_call
from .targets import one_hot
from .train import fit
from .viz import draw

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

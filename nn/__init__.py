"""Neural networks, built on `autograd`'s public names alone."""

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
from .targets import one_hot
from .train import fit
from .viz import draw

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
    "identity",
    "leaky_relu",
    "load",
    "log_softmax",
    "logsumexp",
    "mnist",
    "mse_loss",
    "nll_loss",
    "one_hot",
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

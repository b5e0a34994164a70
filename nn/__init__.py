"""Neural networks on `autograd`. The modules beside this one are all that a student must read."""

from typing import TYPE_CHECKING

from .checks import other_libraries  # first, for it checks that `autograd` is ours
from .activations import elu, identity, leaky_relu, relu, sigmoid, softplus, step, tanh
from .activations import log_softmax, logsumexp, softmax
from .data import batches, split
from .layers import RNN, Dropout, Linear, Perceptron
from .losses import accuracy, mse_loss, one_hot, quadratic_loss
from .losses import binary_cross_entropy_with_logits, cross_entropy, nll_loss
from .module import Module, Parameter
from .networks import MLP, Sequential
from .optim import SGD, Adam, Optimizer
from .tools.checkpoints import load, save
from .tools.copies import functional_call
from .tools.idx import mnist, read_idx
from .tools.selection import Selection, select
from .train import fit
from .training.evaluate import predict
from .training.history import History
from .viz import draw, plot_predictions

if not TYPE_CHECKING:  # a type checker would accept every name
    __getattr__ = other_libraries.missing

__all__ = ["MLP", "RNN", "Dropout", "Linear", "Module", "Parameter", "Perceptron", "Sequential"]
__all__ += ["elu", "identity", "leaky_relu", "relu", "sigmoid", "softplus", "step", "tanh"]
__all__ += ["log_softmax", "logsumexp", "softmax"]
__all__ += ["binary_cross_entropy_with_logits", "cross_entropy", "nll_loss"]
__all__ += ["accuracy", "mse_loss", "one_hot", "quadratic_loss"]
__all__ += ["SGD", "Adam", "History", "Optimizer", "batches", "fit", "predict", "split"]
__all__ += ["Selection", "draw", "functional_call", "load", "mnist", "read_idx", "save", "select"]
__all__ += ["plot_predictions"]

"""Advice for those who come with another library's names, or have HIPS autograd installed."""

import functools
from collections.abc import Callable
from typing import NoReturn, ParamSpec, TypeVar

import autograd

if not hasattr(autograd, "Tensor"):
    raise ImportError(
        f"The `autograd` at {autograd.__file__} is not plaingrad's. HIPS autograd installs into "
        "the same folder, and has probably overwritten it. Run `pip uninstall autograd plaingrad` "
        "and install plaingrad again. To use both, give each a virtual environment of its own."
    )

P = ParamSpec("P")
R = TypeVar("R")


def along_axis(f: Callable[P, R]) -> Callable[P, R]:
    """`f`, with a pointer for those who give it PyTorch's `dim=`."""

    @functools.wraps(f)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        for theirs, ours in (("dim", "axis"), ("keepdim", "keepdims")):
            if theirs in kwargs:
                raise TypeError(f"nn.{f.__name__} takes {ours}=, as in NumPy, and not {theirs}=.")
        return f(*args, **kwargs)

    return call


_FUNCTIONS = {
    "BCELoss": "binary_cross_entropy_with_logits",
    "BCEWithLogitsLoss": "binary_cross_entropy_with_logits",
    "CrossEntropyLoss": "cross_entropy",
    "MSELoss": "mse_loss",
    "NLLLoss": "nll_loss",
    "ELU": "elu",
    "Identity": "identity",
    "LeakyReLU": "leaky_relu",
    "LogSoftmax": "log_softmax",
    "ReLU": "relu",
    "Sigmoid": "sigmoid",
    "Softmax": "softmax",
    "Softplus": "softplus",
    "Tanh": "tanh",
}


def missing(name: str) -> NoReturn:
    hint = ""
    if name in _FUNCTIONS:
        hint = f". It is a plain function here: write nn.{_FUNCTIONS[name]} for nn.{name}()."
    elif name in ("ModuleList", "ModuleDict", "ParameterList", "ParameterDict"):
        hint = ". A plain list or dict does the same here."
    elif name in ("functional", "optim"):
        hint = ". Its contents are in nn itself, as nn.relu and nn.Adam are."
    raise AttributeError(f"module 'nn' has no attribute {name!r}{hint}")

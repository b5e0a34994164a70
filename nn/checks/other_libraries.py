"""Advice for those who come with another library's names, or have HIPS autograd installed."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import autograd

if not hasattr(autograd, "Tensor"):
    raise ImportError(
        f"The `autograd` at {autograd.__file__} is not plaingrad's. HIPS autograd installs into "
        "the same folder, and has probably overwritten it. Run `pip uninstall autograd plaingrad` "
        "and install plaingrad again. To use both, give each a virtual environment of its own."
    )

F = TypeVar("F", bound=Callable[..., Any])


def along_axis(f: F) -> F:
    """`f`, with a pointer for those who give it PyTorch's `dim=`."""

    @functools.wraps(f)
    def call(*args: Any, **kwargs: Any) -> Any:
        for theirs, ours in (("dim", "axis"), ("keepdim", "keepdims")):
            if theirs in kwargs:
                raise TypeError(f"nn.{f.__name__} takes {ours}=, as in NumPy, and not {theirs}=.")
        return f(*args, **kwargs)

    return cast(F, call)


_LAYERS = ("ELU", "Identity", "ReLU", "Sigmoid", "Softmax", "Softplus", "Tanh")
_FUNCTIONS = {name: name.lower() for name in _LAYERS}
_FUNCTIONS |= {"LeakyReLU": "leaky_relu", "LogSoftmax": "log_softmax"}
_FUNCTIONS |= {"CrossEntropyLoss": "cross_entropy", "MSELoss": "mse_loss", "NLLLoss": "nll_loss"}
_FUNCTIONS |= dict.fromkeys(("BCELoss", "BCEWithLogitsLoss"), "binary_cross_entropy_with_logits")


def missing(name: str) -> NoReturn:
    hint = ""
    if name in _FUNCTIONS:
        hint = f". It is a plain function here: write nn.{_FUNCTIONS[name]} for nn.{name}()."
    elif name in ("ModuleList", "ModuleDict", "ParameterList", "ParameterDict"):
        hint = ". A plain list or dict does the same here."
    elif name in ("functional", "optim"):
        hint = ". Its contents are in nn itself, as nn.relu and nn.Adam are."
    raise AttributeError(f"module 'nn' has no attribute {name!r}{hint}")

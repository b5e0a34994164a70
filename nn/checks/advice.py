"""Warnings about silent mistakes, and pointers from other libraries' names to ours."""

import functools
import inspect
import warnings
from collections.abc import Callable
from contextvars import ContextVar, copy_context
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
_said: ContextVar[set[str]] = ContextVar("said")


def is_ours(module_name: object) -> bool:
    return str(module_name).partition(".")[0] in ("nn", "autograd")


def warn(message: str) -> None:
    """Warn at the user's line. Python shows that once for each line."""
    said = _said.get(set())
    if message in said:
        return
    said.add(message)
    frame, level = inspect.currentframe(), 1
    while frame and is_ours(frame.f_globals.get("__name__")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def warning_once(f: Callable[P, R]) -> Callable[P, R]:
    """A call of `f` repeats no warning. It runs in a copied context, so no mode outlives it."""

    @functools.wraps(f)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        context = copy_context()
        context.run(_said.set, _said.get(set()))
        return context.run(f, *args, **kwargs)

    return call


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

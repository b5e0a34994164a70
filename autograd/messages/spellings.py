"""Pointers from the spellings of PyTorch, micrograd and NumPy to ours."""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

KEYWORDS = {"dim": "axis", "keepdim": "keepdims"}
_NAMES = {"Value": "ag.Tensor(x, requires_grad=True)", "numpy": "`import autograd.numpy as np`"}


class Instead:
    """An attribute that only says what to write. A `__getattr__` would slow all the others."""

    def __init__(self, ours: str) -> None:
        self.ours = ours

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: Any, owner: Any = None) -> "Instead":
        if instance is None:
            return self
        raise AttributeError(f"A tensor has no .{self.name}. Write {self.ours}.")


class OtherSpellings:
    if not TYPE_CHECKING:
        sort = Instead("t[...] = np.sort(t)")
        view = Instead("t.reshape(...)")
        unsqueeze = Instead("np.expand_dims(t, axis), or t[None]")
        permute = Instead("t.transpose(...)")
        clone = Instead("t.copy()")
        dim = Instead("t.ndim")
        numel = Instead("t.size")
        float = Instead("t.astype(np.float32)")
        clamp = Instead("t.clip(low, high)")
        pow = Instead("t ** n")
        softmax = Instead("nn.softmax(t, axis)")
        requires_grad_ = Instead("t.requires_grad = True")


def check_keywords(method: str, kwargs: dict[str, Any]) -> None:
    for name in kwargs.keys() & KEYWORDS.keys():
        raise TypeError(f".{method}() takes {KEYWORDS[name]}=, as in NumPy, and not {name}=.")


def missing_name(name: str) -> NoReturn:
    message = f"module 'autograd' has no attribute {name!r}"
    if name in _NAMES:
        message += f". Write {_NAMES[name]}."
    elif name in np.__all__:
        message += f". Use np.{name}: NumPy's functions take tensors, and ag.Tensor takes an array."
    raise AttributeError(message)


def lowercase_tensor(*args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError("Write ag.Tensor(...), with a capital T.")

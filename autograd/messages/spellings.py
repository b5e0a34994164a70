"""Pointers from the spellings of PyTorch, micrograd and NumPy to ours."""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

KEYWORDS = {"dim": "axis", "keepdim": "keepdims"}
_NAMES = {"Value": "ag.Tensor(x, requires_grad=True)", "numpy": "`import autograd.numpy as np`"}


def _instead(theirs: str, ours: str) -> property:
    """An attribute that only says what to write. A `__getattr__` would slow all the others."""

    def refuse(self: Any) -> NoReturn:
        raise AttributeError(f"A tensor has no .{theirs}. Write {ours}.")

    return property(refuse, doc=f"Write {ours}.")


class OtherSpellings:
    if not TYPE_CHECKING:
        sort = _instead("sort", "t[...] = np.sort(t)")
        view = _instead("view", "t.reshape(...)")
        unsqueeze = _instead("unsqueeze", "np.expand_dims(t, axis), or t[None]")
        permute = _instead("permute", "t.transpose(...)")
        clone = _instead("clone", "t.copy()")
        dim = _instead("dim", "t.ndim")
        numel = _instead("numel", "t.size")
        float = _instead("float", "t.astype(np.float32)")
        clamp = _instead("clamp", "t.clip(low, high)")
        pow = _instead("pow", "t ** n")
        softmax = _instead("softmax", "nn.softmax(t, axis)")
        requires_grad_ = _instead("requires_grad_", "t.requires_grad = True")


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

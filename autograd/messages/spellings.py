"""Pointers from the spellings of PyTorch, micrograd and NumPy to ours."""

from typing import Any, NoReturn

import numpy as np

ATTRIBUTES = {
    "sort": "t[...] = np.sort(t)",
    "flat": "t.reshape(-1)",
    "view": "t.reshape(...)",
    "unsqueeze": "np.expand_dims(t, axis), or t[None]",
    "permute": "t.transpose(...)",
    "clone": "t.copy()",
    "dim": "t.ndim",
    "numel": "t.size",
    "float": "t.astype(np.float32)",
    "clamp": "t.clip(low, high)",
    "pow": "t ** n",
    "softmax": "nn.softmax(t, axis)",
    "requires_grad_": "t.requires_grad = True",
}
KEYWORDS = {"dim": "axis", "keepdim": "keepdims"}
_NAMES = {"Value": "ag.Tensor(x, requires_grad=True)", "numpy": "`import autograd.numpy as np`"}


def missing_attribute(name: str) -> property:
    """A property, since a `__getattr__` would slow every other attribute of a tensor."""

    def point(self: Any) -> NoReturn:
        raise AttributeError(f"A tensor has no .{name}. Write {ATTRIBUTES[name]}.")

    return property(point)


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

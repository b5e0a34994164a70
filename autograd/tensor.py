"""The user's `Tensor`: how to make one, and how to get its gradients."""

from __future__ import annotations

import weakref
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .core import Box, Node, Value
from .guards.lost_gradients import LOST, warn_of_lost_gradients
from .guards.spent_gradients import NO_LEAF, warn_if_outdated
from .messages.places import warn
from .ndarray.methods import ArrayMethods
from .ndarray.operators import Operators
from .ndarray.storage import Storage
from .ops.buffers import settled
from .ops.copies import snapshot
from .ops.operands import as_constant, is_float, to_array
from .ops.pullback import gradients, seed_for

_new = object.__new__


def wrap(value: Value, node: Node | None = None, tracked: bool = False) -> Tensor:
    """A tensor for the result of an operation. Nobody will change `value`, so it needs no copy."""
    result = _new(Tensor)
    result._value = value
    result._node = node or Node()
    result._tracked = tracked
    result._is_private = True
    return result


class Tensor(Storage, Operators["Tensor"], ArrayMethods["Tensor"]):
    """An array that remembers how it was computed. It holds a copy of `data`.

    >>> x = ag.Tensor([1.0, 2.0], requires_grad=True)
    >>> np.sum(x * x).backward()
    >>> x.grad
    array([2., 4.])
    """

    _wrap = staticmethod(wrap)
    _backward_calls = 0

    def __init__(
        self,
        data: Any,
        requires_grad: bool = False,
        *,
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        value = snapshot(to_array(data, dtype, copy=None))
        are_python_ints = value.dtype.kind in "iu" and not hasattr(data, "dtype")
        if requires_grad and dtype is None and are_python_ints:
            value = value.astype(float)
        self._hold(value, name)
        self._was_an_array = type(data) is np.ndarray
        if requires_grad:
            self.requires_grad = True

    def backward(self, seed: Any = None) -> None:
        """Add this tensor's gradient to `.grad` of every leaf behind it.

        `seed` weighs this tensor's entries; it is needed when there is more than one.
        """
        value = self._read()
        if not self._tracked:
            raise RuntimeError(
                "backward: this tensor depends on no tensor with requires_grad=True. Set that on "
                "an input, and compute outside no_grad() and compile(). Update a weight with "
                "`w -= ...`, for `w = w - ...` makes a new tensor."
            )
        seed = seed_for(value, as_constant(seed) if isinstance(seed, Box) else seed)
        if self._guards or LOST:
            warn_of_lost_gradients([self])
        self._backward_calls += 1
        if self._backward_calls == 3 and value.size == 1:  # two optimizers may each need one
            warn_if_outdated(self._node)
        handed_out: set[int] = set()  # two leaves must not get the same array
        for node, g in gradients([(self._node, seed)]).items():
            owner = node.owner and node.owner()
            if owner is not None and owner._tracked:
                owner._add_to_grad(g, handed_out)

    @property
    def grad(self) -> Any:
        """The gradient summed over backward passes: an ndarray, or None before the first."""
        grad = self._read_grad()
        if grad is None and self._node.op and not self._retains_grad:
            warn(NO_LEAF)
        return grad

    @grad.setter
    def grad(self, value: Any) -> None:
        self._replace_grad(value)

    def zero_grad(self) -> None:
        """Forget the gradient."""
        self._replace_grad(None)

    def retain_grad(self) -> Self:
        """Have `backward` fill `.grad` of this tensor although it is not a leaf."""
        self._retains_grad = True
        if self._node.op:
            self._node.owner = weakref.ref(self)
        return self

    @property
    def requires_grad(self) -> bool:
        """Does a gradient flow to this tensor?"""
        self._update()
        return self._tracked

    @requires_grad.setter
    def requires_grad(self, tracked: bool) -> None:
        if self.requires_grad and self._node.op and not tracked:
            raise RuntimeError("Only a leaf can stop requiring a gradient. Use .detach().")
        if tracked and not is_float(self):
            raise TypeError(f"Only floats have gradients, not {self.dtype}. Use .astype(float).")
        if tracked and not self._tracked:
            self._stand_alone()
            if not self._node.owner:
                self._begin_graph(self.name)
        self._tracked = bool(tracked)

    def detach(self) -> Tensor:
        """The same values, outside the graph."""
        detached = wrap(self._read())
        detached._update()
        return detached

    @property
    def name(self) -> str | None:
        """What pictures, reports and compiled programs call it."""
        return self._node.name

    @name.setter
    def name(self, name: str | None) -> None:
        self._node.name = name

    def named(self, name: str) -> Self:
        """Set the name, and give the tensor back."""
        self.name = name
        return self

    def __repr__(self) -> str:
        opening = f"{type(self).__name__}("
        value = settled(self._read())
        if not isinstance(value, Box):
            value = np.array2string(np.asarray(value), separator=", ", prefix=opening)
        text = f"{opening}{value}"
        if self.dtype not in (float, int, bool, complex):
            text += f", dtype={self.dtype}"
        if self._tracked:
            text += ", requires_grad=True"
        return text + (")" if self.name is None else f", name={self.name!r})")

"""The user's `Tensor`: how to make one, and how to get its gradients."""

from __future__ import annotations

import threading
import weakref
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .core import Box, Node, Value
from .messages.places import warn
from .ndarray.methods import ArrayMethods
from .ndarray.operators import Operators
from .ndarray.saving import pickled, unpickle
from .ndarray.storage import Storage
from .ops.buffers import settled
from .ops.copies import snapshot
from .ops.operands import as_constant, cast, is_float, to_array
from .ops.pullback import check_storable, gradients, seed_for, unshared

_new = object.__new__
_ADDING = threading.RLock()  # two threads must not both add to the same old `.grad`
_NO_LEAF = (
    "This tensor is a result and not a leaf, so backward() leaves its .grad None. To update a "
    "weight, write `w -= lr * w.grad` inside `with no_grad():`, for `w = w - ...` makes a new "
    "tensor. To see the gradient of a result, call its .retain_grad() before backward()."
)


def wrap(value: Value, node: Node | None = None, tracked: bool = False) -> Tensor:
    """A tensor for the result of an operation. Nobody will change `value`, so it needs no copy."""
    result = _new(Tensor)
    result._value = value
    result._node = node or Node()
    result._tracked = tracked
    return result


class Tensor(Storage, Operators["Tensor"], ArrayMethods["Tensor"]):
    """An array that remembers how it was computed. It holds a copy of `data`.

    >>> x = ag.Tensor([1.0, 2.0], requires_grad=True)
    >>> np.sum(x * x).backward()
    >>> x.grad
    array([2., 4.])
    """

    _from_parts = staticmethod(wrap)
    _spent: Any = None  # the gradient that the last step went along: see ndarray/spent.py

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
        self._hold(value, name)  # under a leaf node, whose `owner` leads `backward` here
        self._was_an_array = type(data) is np.ndarray or type(self) is not Tensor  # a parameter
        if requires_grad:
            self.requires_grad = True

    def backward(self, seed: Any = None) -> None:
        """Add this tensor's gradient to `.grad` of every leaf behind it.

        `seed` weighs this tensor's entries; it is needed when there is more than one.

        >>> x = ag.Tensor([1.0, 2.0], requires_grad=True)
        >>> (x * x).backward([1, 10])
        >>> x.grad
        array([ 2., 40.])
        """
        value = self._read()
        if not self._tracked:
            raise RuntimeError(
                "backward: this tensor depends on no tensor with requires_grad=True. Set that on "
                "an input, and compute outside no_grad(). Update a weight with "
                "`w -= ...`, for `w = w - ...` makes a new tensor."
            )
        seed = seed_for(value, as_constant(seed) if isinstance(seed, Box) else seed)
        found = gradients([(self._node, seed)])
        check_storable(found)
        handed_out: set[int] = set()  # two leaves must not get the same array
        for node, g in found.items():
            owner = node.owner and node.owner()
            if owner is not None and owner._tracked:
                owner._add_to_grad(g, handed_out)

    def _add_to_grad(self, g: Value, handed_out: set[int]) -> None:
        live = self._live("read")
        with _ADDING:
            total = g if live._grad is None else live._grad + g
            if total.dtype is not live._value.dtype and is_float(live):
                total = cast(total, live.dtype)
            live._grad = unshared(total, handed_out)

    @property
    def grad(self) -> Any:
        """The gradient summed over backward passes: an ndarray, or None before the first."""
        grad = self._live("read")._grad
        if grad is None and self._node.op and not self._retains_grad:
            warn(_NO_LEAF)
        return grad

    @grad.setter
    def grad(self, value: Any) -> None:
        live = self._live("replaced")
        if value is not None and value is not live._grad:
            if type(value) in (int, float) and self.shape:
                raise ValueError("To clear a gradient, set .grad = None or call .zero_grad().")
            value = to_array(self._fitting(value, "grad"))
        live._grad = value
        self._spent = None

    def zero_grad(self) -> None:
        """Forget the gradient."""
        self.grad = None

    def retain_grad(self) -> Self:
        """Have `backward` fill `.grad` of this tensor although it is not a leaf.

        >>> h = (2 * ag.Tensor(3.0, requires_grad=True)).retain_grad()
        >>> (h * h).backward()
        >>> h.grad
        array(12.)
        """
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
        self._set_tracked(bool(tracked))

    def detach(self) -> Tensor:
        """The same values, outside the graph.

        >>> ag.Tensor(3.0, requires_grad=True).detach()
        Tensor(3.)
        """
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
        """Set the name, and give the tensor back.

        >>> (2 * ag.Tensor(3.0)).named("h")
        Tensor(6., name='h')
        """
        self.name = name
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _new, (type(self),), pickled(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        unpickle(self, state)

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

"""The user's `Tensor`: a handle on a value and a node, with `.grad`, `.data` and `assign`."""

from __future__ import annotations

import sys
import threading
import weakref
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .core import Box, Node, Op, Value, Variable
from .guards.guard import Guard, unguard
from .guards.lost_gradients import note_assignment, warn_of_lost_gradients
from .guards.pandas_labels import check_data
from .messages.conversions import library_advice
from .messages.places import user_place
from .mode import MODE
from .ndarray.methods import ArrayMethods
from .ndarray.views import Handle
from .ops.buffers import Version, settled
from .ops.calls import NAMES, Leaf, name_of
from .ops.copies import freeze, keep, snapshot
from .ops.operands import as_constant, cast, is_float, is_mapped, to_array, value_of
from .ops.pullback import gradients, seed_for, unshared

_RETAINED: weakref.WeakKeyDictionary[Node, weakref.ref[Any]] = weakref.WeakKeyDictionary()
_ADDING = threading.RLock()  # two threads must not both add to the same old `.grad`
_new, _mode = object.__new__, MODE.get  # every operation calls these, so they are looked up once


def wrap(value: Value, node: Node | None = None, tracked: bool = False) -> Tensor:
    """A tensor that shares a value which nobody will change."""
    result = _new(Tensor)
    result._value, result._node, result._tracked = value, node or Node(), tracked
    result._lent = result._shared = None  # its own attributes are quicker to read than the class's
    return result


class Tensor(Variable, ArrayMethods["Tensor"]):
    """An array that remembers how it was computed. It holds a copy of `data`.

    >>> x = ag.Tensor([1.0, 2.0], requires_grad=True)
    >>> np.sum(x * x).backward()
    >>> x.grad
    array([2., 4.])
    """

    _mode, _wrap, _keep = MODE.get, staticmethod(wrap), staticmethod(keep)
    _lent: bool | None = None  # has `.data` handed `_value` to the user, who may change it?
    _grad: Value = None
    _guards: dict[type, Guard] = {}  # noqa: RUF012 (it is replaced, never changed)

    def __new__(cls, data: Any = None, *args: Any, **kwargs: Any) -> Self:
        if is_mapped(data):  # under `vmap`, a tensor for each sample
            return data._as_tensor(*args, **kwargs)  # type: ignore[no-any-return]
        return _new(cls)

    def __init__(
        self,
        data: Any,
        requires_grad: bool = False,
        *,
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        value = snapshot(to_array(data, dtype, copy=None))
        if requires_grad and dtype is None and value.dtype.kind in "iu":
            value = value if hasattr(data, "dtype") else value.astype(float)  # Python's ints
        self._value = value if value.ndim else value[()]  # NumPy's scalars beat 0-d arrays tenfold
        self._node, self._tracked = Leaf(self, name), False
        self._lent = self._shared = None
        self._live()
        if requires_grad:
            self.requires_grad = True

    def _live(self, use: str | None = None) -> Tensor:
        """The tensor that holds the value and the gradient. A trace has its own, to spoil none."""
        tracer = _mode().tracer
        return tracer.shadow(self, use) if tracer else self

    # Gradients

    def backward(self, seed: Any = None) -> None:
        """Add this tensor's gradient to `.grad` of every leaf behind it.

        `seed` weighs this tensor's entries; it is needed when there is more than one.
        """
        value = self._read()
        if not self._tracked:
            raise RuntimeError(
                "backward: this tensor depends on no tensor with requires_grad=True. Set that on "
                "an input, and compute outside no_grad() and compile()."
            )
        seed = seed_for(value, as_constant(seed) if isinstance(seed, Box) else seed)
        if MODE.get().batch:
            raise TypeError("backward cannot keep samples apart. Use ag.vmap(ag.grad(f)).")
        warn_of_lost_gradients([self])
        found = gradients([(self._node, seed)], keep=_RETAINED or ())
        given: set[int] = set()
        with _ADDING:
            for node, g in found.items():
                owner = node.owner if type(node) is Leaf else _RETAINED.get(node)
                x: Any = owner and owner()
                if x is not None and x._tracked:
                    x = x._live("read")
                    g = g if x._grad is None else x._grad + g
                    if g.dtype is not x._value.dtype and is_float(x):
                        g = cast(g, x.dtype)
                    x._grad = unshared(g, given)

    @property
    def grad(self) -> Any:
        """The gradient summed over backward passes: an ndarray, or None before the first."""
        return self._live("read")._grad

    @grad.setter
    def grad(self, value: Any) -> None:
        live = self._live("replaced")
        if value is not None and value is not live._grad:
            if type(value) in (int, float) and self.shape:
                raise ValueError("To clear a gradient, set .grad = None or call .zero_grad().")
            value = to_array(self._fitting(value, "grad"))
        live._grad = value

    def zero_grad(self) -> None:
        """Forget the gradient."""
        self.grad = None

    def retain_grad(self) -> Self:
        """Have `backward` fill `.grad` of this tensor although it is not a leaf."""
        _RETAINED[self._node] = weakref.ref(self)
        return self

    @property
    def requires_grad(self) -> bool:
        self._live()
        self._refresh()
        return self._tracked

    @requires_grad.setter
    def requires_grad(self, tracked: bool) -> None:
        if self.requires_grad and self._node.op and not tracked:
            raise RuntimeError("Only a leaf can stop requiring a gradient. Use .detach().")
        if tracked and not is_float(self):
            raise TypeError(
                f"Only floats have gradients, and this is {self.dtype}. Use .astype(float)."
            )
        if tracked and not self._tracked:
            self._stand_alone()
            if type(self._node) is not Leaf:
                self._node = Leaf(self, self.name)
        self._tracked = bool(tracked)

    def detach(self) -> Tensor:
        """The same values, outside the graph."""
        return wrap(self._read())._live()

    @property
    def name(self) -> str | None:
        """What pictures, reports and compiled programs call it."""
        return name_of(self._node)

    @name.setter
    def name(self, name: str | None) -> None:
        NAMES[self._node] = name

    def named(self, name: str) -> Self:
        """Set the name, and give the tensor back."""
        self.name = name
        return self

    # Values. A graph shares them, so they are replaced, never overwritten.

    def _read(self) -> Value:
        """The present value, as an array that will never change."""
        if self._shared and self._shared.has_changed:
            self._catch_up()
        if self._lent or _mode().tracer:
            return self._live()._taken_back()
        return self._value

    def _taken_back(self) -> Value:
        if self._lent and self._is_held_elsewhere():
            return snapshot(self._value)
        self._lent = False  # the user has let go of the buffer, and of every view of it
        return self._value

    def _is_held_elsewhere(self) -> bool:
        return sys.getrefcount(self._value) > 2  # ours, and the argument of this call

    @property
    def data(self) -> NDArray[Any]:
        """The values. Writing to them changes this tensor, but no graph already recorded."""
        if self._guards and self._tracked:
            check_data(self)
        if self._shared:
            self._catch_up()
        live = self._live()
        if not live._lent:
            live._value, live._lent = to_array(live._value), True
        return live._value  # type: ignore[no-any-return]

    @data.setter
    def data(self, value: Any) -> None:
        if value is not self._live()._value:  # `t.data -= step` has written its buffer already
            self.assign(value_of(value))

    def assign(self, value: Any) -> None:
        """Give a leaf a new value, of the same shape; it keeps its dtype."""
        if self._node.op:
            raise RuntimeError("Only a leaf can be assigned to. Use .detach() to make one.")
        live = self._live("assigned")
        live._value, live._lent = self._fitting(value, "value"), False
        if self._shared or self._guards:
            self._stand_alone()
        if isinstance(value, Tensor) and value._tracked and MODE.get().recording:
            note_assignment(self, value)

    def _fitting(self, value: Any, what: str) -> Value:
        value = settled(value._read()) if isinstance(value, Tensor) else to_array(value)
        if type(value) is not np.ndarray and is_mapped(value):
            raise TypeError(f"A tensor has one {what} for all samples. Return this from vmap.")
        old = self._value
        if value.shape != old.shape:
            raise ValueError(
                f"The new {what} has shape {value.shape} but the tensor has shape {old.shape}. "
                "Reshape it, or make a new tensor."
            )
        if value.dtype is not old.dtype and value.dtype != old.dtype:
            if is_float(value) and not is_float(old):
                raise TypeError(f"A tensor of {old.dtype} would truncate floats. Make it a float.")
            value = to_array(value, old.dtype)
        return value

    def _stand_alone(self) -> None:
        self._unlink()
        if self._guards:
            unguard(self)

    # Views and writes

    def _catch_up(self) -> None:
        self._live()  # a trace first takes the view as it is now, not from its root
        super()._catch_up()

    def _write(self, op: Op, index: Any, value: Any) -> None:
        self._live()  # a trace must know of the view, though only its root changes
        super()._write(op, index, value)

    def _alias(self) -> Tensor:
        return wrap(self._live()._taken_back(), self._node, self._tracked)

    def _become(self, new: Tensor) -> None:
        live = self._live("written")
        if live._lent:  # whoever holds `.data` sees it too
            live._value[...] = new._value
        else:
            live._value, live._lent = new._value, False
        is_leaf_update = self._tracked and not self._node.op
        if (new._tracked or self._node.op) and not is_leaf_update:
            name, retains = self.name, self._node in _RETAINED
            self._node, self._tracked = new._node, new._tracked
            if name:
                self.name = name
            if retains:
                self.retain_grad()

    def _is_scalar(self) -> bool:
        return not isinstance(self._value, (np.ndarray, Version))

    def _can_be_viewed(self) -> bool:
        return type(self._node) is Leaf or not self._is_scalar()  # `Tensor(2.0)` is a 0-d array

    def _layouts(self) -> str:
        array = self._live()._value
        if isinstance(array, Handle):
            return {"F": "FC"}.get(layouts := array._layouts(), layouts)
        return "C" if array.flags.c_contiguous else "FC" if array.flags.f_contiguous else "CF"

    def _check_writable(self) -> None:
        if self._tracked and not self._node.op and MODE.get().recording:
            raise RuntimeError(
                "A leaf with requires_grad=True cannot change while operations are recorded. "
                "Update it inside `with no_grad():`, or work on a new tensor, such as x.copy()."
            )

    def _rebind(self, result: Tensor) -> Tensor:
        if self._node.op or not self._tracked:
            return super()._rebind(result)  # type: ignore[no-any-return]
        self._check_writable()
        if self._shared:  # its views keep the old values, so they miss this change
            self._shared.left_behind_at, self._shared.has_changed = user_place(), True
        self.assign(result)
        return self

    # Copies and text

    def __reduce__(self) -> tuple[Any, ...]:
        value = settled(self._read())
        if self._node.op:
            lost = "A copy or pickle would lose this tensor's graph. Use .detach() first."
            raise TypeError(library_advice() or lost)
        state = {key: item for key, item in vars(self).items() if key not in _TRANSIENT}
        state.update(_value=value, _grad=freeze(self.grad), name=self.name)
        return _new, (type(self),), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._node = Leaf(self, vars(self).pop("name", None))

    def __repr__(self) -> str:
        opening, value = f"{type(self).__name__}(", settled(self._read())
        if not isinstance(value, Box):
            value = np.array2string(np.asarray(value), separator=", ", prefix=opening)
        text = f"{opening}{value}"
        if self.dtype not in (float, int, bool, complex):
            text += f", dtype={self.dtype}"
        if self._tracked:
            text += ", requires_grad=True"
        return text + (")" if self.name is None else f", name={self.name!r})")


_TRANSIENT = ("_node", "_lent", "_shared", "_view", "_missed", "_guards", "_level", "_apply")

"""`Tensor`, and `record`: the one place where an operation enters the graph."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .arrays import StandIn, cast, freeze, to_array
from .dispatch import call_function, call_ufunc
from .graph import Node, next_number, walk
from .methods import ArrayMethods
from .mode import MODE
from .core import Op, Value
from .table import NUMPY
from .rules.elementwise import add, divide, multiply, negative, power, remainder, subtract
from .rules.index import getitem
from .rules.products import matmul
from .rules.shape import identity
from .rules.steps import floor_divide

_NO_SETTINGS: dict[str, Any] = {}


def record(op: Op, inputs: tuple[Value, ...], settings: dict[str, Any] = _NO_SETTINGS) -> Tensor:
    """Run `op`, and if an operand needs a gradient, keep what the rules will read."""
    mode = MODE.get()
    values: list[Value] = []
    edges = []
    for x in inputs:
        if isinstance(x, Tensor):
            if x._tracked and mode.recording and len(values) not in op.constants:
                edges.append(len(values))
            x = x._read() if x._lent or mode.tracer else x._value
        elif type(x) is not float and type(x) is not int:  # left bare, they keep float32 float32
            is_number = op.joint or op.vjps.get(len(values)) or type(x) is np.ndarray
            if is_number and not isinstance(x, StandIn):
                x = to_array(x, copy=mode.recording or None)
            else:
                x = freeze(x)
        values.append(x)
    if settings:
        settings = freeze(settings)

    result = _new(Tensor)
    result._number = next_number()
    result._value = out = op.forward(*values, **settings) if settings else op.forward(*values)
    result._lent = False  # an attribute of its own is quicker to read than the class's default
    if edges:
        result._tracked, result._op, result._edges = True, op, edges
        result._inputs, result._values, result._out = inputs, values, out
        result._settings, result._retains = settings, False
    if mode.watcher:
        mode.watcher.forward(result, op, values, out)
    return result


_new = object.__new__


def wrap(value: Value, source: Tensor | None = None, *, tracked: bool = False) -> Tensor:
    """A tensor that shares a value which nobody will change, and passes gradients to `source`."""
    result = _new(Tensor)
    result._number, result._value = next_number(), value
    if tracked or source is not None:
        result._tracked, result._op, result._out = True, identity, value
        result._inputs, result._values, result._settings = (source,), (value,), _NO_SETTINGS
        result._edges = () if source is None else (0,)
    return result


def unshared(array: Value, given: set[int]) -> Value:
    """`array` if it is a new buffer and not among those `given` out already; otherwise a copy."""
    if type(array) is not np.ndarray or array.base is not None or id(array) in given:
        return to_array(array)
    given.add(id(array))
    return array


class Tensor(ArrayMethods, Node):
    """An array that remembers how it was computed. It holds a copy of `data`.

    >>> x = ag.Tensor([1.0, 2.0], requires_grad=True)
    >>> np.sum(x * x).backward()
    >>> x.grad
    array([2., 4.])
    """

    _value: Value  # graphs share it, so it never changes in place unless it is `_lent`
    _lent = False  # has `.data` handed `_value` to the user?
    _grad: Value = None
    _record = staticmethod(record)

    def __init__(
        self,
        data: Any,
        requires_grad: bool = False,
        *,
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> None:
        value = to_array(data._as_constant() if isinstance(data, Tensor) else data, dtype)
        if requires_grad and dtype is None and value.dtype.kind in "iu":
            value = value if hasattr(data, "dtype") else value.astype(float)  # Python's ints
        self._number = next_number()
        self._lent = False
        self._value = value if value.ndim else value[()]  # NumPy's scalars beat 0-d arrays tenfold
        self.name = name
        if requires_grad:
            self.requires_grad = True

    # Gradients

    def backward(self, seed: Any = None) -> None:
        """Add this tensor's gradient to `.grad` of every leaf behind it.

        `seed` weighs this tensor's entries; it is needed when there is more than one.
        """
        if not self.requires_grad:
            raise RuntimeError(
                "backward: this tensor depends on no tensor with requires_grad=True. Set that on "
                "an input, and compute outside no_grad() and compile()."
            )
        if isinstance(seed, Tensor):
            seed = seed._as_constant()
        given: set[int] = set()
        for node, g in walk([(self, self._seed(seed))]):
            assert isinstance(node, Tensor)
            if node._tracked:
                old = node.grad
                node._grad = unshared(g if old is None else old + g, given)

    def _seed(self, seed: Any) -> Value:
        if seed is None:
            if self.size != 1:
                raise ValueError(
                    f"The output has shape {self.shape}, but a gradient needs a scalar. Reduce it "
                    "with .sum() or .mean(), or give a seed of that shape."
                )
            return np.ones(self.shape, self.dtype) if self.shape else self.dtype.type(1)
        seed = cast(seed, self.dtype) if isinstance(seed, Tensor) else to_array(seed, self.dtype)
        if seed.shape != self.shape:
            raise ValueError(
                f"The seed has shape {seed.shape} but the output has shape {self.shape}. "
                "Give one weight for each entry of the output."
            )
        return seed

    @property
    def grad(self) -> Any:
        """The gradient summed over backward passes: an ndarray, or None before the first."""
        if tracer := MODE.get().tracer:
            tracer.touch_grad(self, reading=True)
        return self._grad

    @grad.setter
    def grad(self, value: Any) -> None:
        if tracer := MODE.get().tracer:
            tracer.touch_grad(self, reading=False)
        if value is not None and value is not self._grad:
            value = to_array(self._fitting(value, "grad"))
        self._grad = value

    def zero_grad(self) -> None:
        """Forget the gradient."""
        self.grad = None

    def retain_grad(self) -> Self:
        """Have `backward` fill `.grad` of this tensor although it is not a leaf."""
        self._retains = True
        return self

    @property
    def requires_grad(self) -> bool:
        self._touch()
        return self._tracked

    @requires_grad.setter
    def requires_grad(self, tracked: bool) -> None:
        self._touch()
        if self._op is not None and not tracked:
            raise RuntimeError("Only a leaf can stop requiring a gradient. Use .detach().")
        if tracked and self.dtype.kind != "f":
            raise TypeError(
                f"Only floats have gradients, and this is {self.dtype}. Use .astype(float)."
            )
        self._tracked = bool(tracked)

    def detach(self) -> Tensor:
        """The same values, outside the graph."""
        return wrap(self._read())

    def named(self, name: str) -> Self:
        """Set the name that pictures, reports and compiled programs show."""
        self.name = name
        return self

    # Values. A graph shares them, so they are replaced, never overwritten.

    @property
    def data(self) -> NDArray[Any]:
        """The values. Writing to them changes this tensor, but no graph already recorded."""
        self._touch()
        if not self._lent:
            self._value, self._lent = to_array(self._value), True
        return self._value  # type: ignore[no-any-return]

    @data.setter
    def data(self, value: Any) -> None:
        if value is not self._value:  # `t.data -= step` has written its buffer already
            self.assign(value)

    def assign(self, value: Any) -> None:
        """Give a leaf a new value, of the same shape; it keeps its dtype."""
        if self._op is not None:
            raise RuntimeError("Only a leaf can be assigned to. Use .detach() to make one.")
        self._touch()
        self._value, self._lent = self._fitting(value, "value"), False

    def _fitting(self, value: Any, what: str) -> Value:
        value = value._read() if isinstance(value, Tensor) else to_array(value)
        old = self._value
        if value.shape != old.shape:
            raise ValueError(
                f"The new {what} has shape {value.shape} but the tensor has shape {old.shape}. "
                "Reshape it, or make a new tensor."
            )
        if value.dtype is not old.dtype:
            if value.dtype.kind == "f" and old.dtype.kind != "f":
                raise TypeError(f"A tensor of {old.dtype} would truncate floats. Make it a float.")
            value = cast(value, old.dtype)
        return value

    def _touch(self) -> None:
        if tracer := MODE.get().tracer:
            tracer.touch(self)

    def _read(self) -> Value:
        """The present value, as an array that will never change."""
        self._touch()
        if self._lent:
            if self._is_shared():
                return self._value.copy()
            self._lent = False  # the user has let go of the buffer, and of every view of it
        return self._value

    def _is_shared(self) -> bool:
        return sys.getrefcount(self._value) > 2  # ours, and the argument of this call

    def _as_of(self, value: Value) -> Tensor:
        """This place in the graph, with the value that it had when an operation read it."""
        return self if self._value is value else wrap(value, self)

    def _as_constant(self) -> Value:
        if self._tracked and MODE.get().recording:
            raise TypeError(
                "Using this tensor as a plain number or array would drop its gradient. Use np.* "
                "functions on it, np.stack to join tensors and np.block for nested lists; or take "
                "the values on purpose with .data, .item() or .detach()."
            )
        return self._read()

    def item(self, *index: Any) -> Any:
        """The one value, as a Python number outside the graph."""
        return self._read().item(*index)

    def __float__(self) -> float:
        return float(self._as_constant().item())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        value = self._as_constant()
        if copy is False:
            raise ValueError("A tensor becomes an array only by copying. Use .data for a buffer.")
        return np.array(value, dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._op is not None:
            raise TypeError("A copy or pickle would lose this tensor's graph. Use .detach() first.")
        state = {**vars(self), "_value": self._read(), "_lent": False, "_grad": freeze(self.grad)}
        return _new, (type(self),), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _number=next_number())

    # Operators and NumPy's protocols

    __array_function__ = call_function
    __pandas_priority__ = 5000  # `frame * tensor` comes to us

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        op = NUMPY.get(ufunc)
        if type(op) is Op and method == "__call__" and not kwargs:
            return record(op, inputs)
        return call_ufunc(ufunc, method, inputs, kwargs)

    # fmt: off
    def __add__(self, other: Any) -> Tensor: return record(add, (self, other))
    def __radd__(self, other: Any) -> Tensor: return record(add, (other, self))
    def __sub__(self, other: Any) -> Tensor: return record(subtract, (self, other))
    def __rsub__(self, other: Any) -> Tensor: return record(subtract, (other, self))
    def __mul__(self, other: Any) -> Tensor: return record(multiply, (self, other))
    def __rmul__(self, other: Any) -> Tensor: return record(multiply, (other, self))
    def __truediv__(self, other: Any) -> Tensor: return record(divide, (self, other))
    def __rtruediv__(self, other: Any) -> Tensor: return record(divide, (other, self))
    def __pow__(self, other: Any) -> Tensor: return record(power, (self, other))
    def __rpow__(self, other: Any) -> Tensor: return record(power, (other, self))
    def __matmul__(self, other: Any) -> Tensor: return record(matmul, (self, other))
    def __rmatmul__(self, other: Any) -> Tensor: return record(matmul, (other, self))
    def __floordiv__(self, other: Any) -> Tensor: return record(floor_divide, (self, other))
    def __mod__(self, other: Any) -> Tensor: return record(remainder, (self, other))
    def __neg__(self) -> Tensor: return record(negative, (self,))
    def __getitem__(self, index: Any) -> Tensor: return record(getitem, (self, index))

    def __iadd__(self, other: Any) -> Tensor: return self._update(self + other)
    def __isub__(self, other: Any) -> Tensor: return self._update(self - other)
    def __imul__(self, other: Any) -> Tensor: return self._update(self * other)
    def __itruediv__(self, other: Any) -> Tensor: return self._update(self / other)
    def __ifloordiv__(self, other: Any) -> Tensor: return self._update(self // other)
    def __imod__(self, other: Any) -> Tensor: return self._update(self % other)
    def __ipow__(self, other: Any) -> Tensor: return self._update(self**other)
    def __imatmul__(self, other: Any) -> Tensor: return self._update(self @ other)
    # fmt: on

    def _update(self, result: Tensor) -> Tensor:
        if self._op is not None or not self._tracked:
            return result
        if MODE.get().recording:
            raise RuntimeError(
                "A leaf with requires_grad=True cannot change while operations are recorded. "
                "Update it inside `with no_grad():`, or write `y = x + ...` for a new tensor."
            )
        self.assign(result)
        return self

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError(
            "A tensor does not support item assignment. Build a new one with np.where, np.stack "
            "or np.concatenate, or write to .data, which no gradient follows."
        )

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

"""The box of `vmap`. It looks like one sample, and holds them all along a hidden first axis."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ..core import Function, Node, Op, Settings, Value, next_number
from ..messages.conversions import library_advice
from ..mode import MODE, using
from ..ndarray.lineage import apply
from ..ndarray.methods import ArrayMethods
from ..ndarray.operators import Operators
from ..ops.buffers import settled
from ..ops.operands import FIRST_BATCH, as_operand, taken_out, to_array, value_of
from ..ops.table import Elementwise
from ..ops.unused import Moving
from ..tensor import Tensor
from ..tree import is_atom, leaves, tree_map
from .compound import Compound

# How operations run on a whole batch, by their name or their class. All others loop over it.
RULES: dict[Any, Function] = {}
SHARED_WRITE = (
    "vmap's function writes into an array that all samples share. That happens once, where a loop "
    "would do it for each sample. Write into a .copy() of it, or write before the call."
)


class Batch:
    """One call of a mapped function. A later one has a higher level, and so wraps the earlier."""

    def __init__(self, size: int = 0) -> None:
        self.size, self.level, self.outer = size, FIRST_BATCH + next_number(), MODE.get().batch
        self.nest: list[Batch] = [self, *self.outer.nest] if self.outer else [self]
        # By their numbers: does a `grad` inside this batch reach through the node?
        self.differentiated: dict[int, bool] = {}

    def run(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        return using(batch=self).run(function, *args, **kwargs)

    def is_running(self) -> bool:
        innermost = MODE.get().batch
        return bool(innermost and self in innermost.nest)

    def maps(self, x: Any) -> bool:
        return type(x) is Batched and x._batch is self

    def hide(self, x: Value) -> Batched:
        """`x` with its first axis as this batch."""
        if type(x) is Batched and x._level > self.level:
            return Batched(self.hide(x._all().swapaxes(0, 1)), x._batch)
        return Batched(x, self)

    def expose(self, x: Value) -> Value:
        """`x` with this batch as its first axis. What is the same for all samples is repeated."""
        if type(x) is Batched and x._level > self.level:
            return Batched(self.expose(x._all()).swapaxes(0, 1), x._batch)
        return x._all() if self.maps(x) else spread(as_operand(x), self, 0)

    def repeat(self, x: Value) -> Batched:
        """A mapped value that starts as `x` in every sample."""
        return self.hide(self.expose(x))

    def check_write(self, root: Value) -> None:
        """A loop would write once for each sample, and each would see the writes before it."""
        if type(root) is Batched:
            is_shared = root._level < self.level
        else:
            is_shared = isinstance(root, Tensor) and FIRST_BATCH + root._node.number < self.level
        if is_shared:
            raise TypeError(SHARED_WRITE)

    def needs_own_gradient(self, x: Value) -> bool:
        """Is `x` the same for all samples, although each will give it a gradient of its own?"""
        if self.maps(x) or not (isinstance(x, Tensor) and x.requires_grad):
            return False
        start: Node = innermost(x)._node
        stack, seen = [start], set()
        while stack:
            node = stack.pop()
            known = self.differentiated.get(node.number)
            if known:
                self.differentiated[start.number] = True
                return True
            if known is None and node.number >= self.level and node.number not in seen:
                seen.add(node.number)
                stack += [node.inputs[i] for i in node.edges]
        self.differentiated.update(dict.fromkeys(seen, False))
        return False

    def is_tucked_into(self, args: Any, kwargs: Any) -> bool:
        """Is a mapped value in a list or a keyword, where an operation would not notice it?"""
        containers = [x for x in args if not is_atom(x)]
        return Batched in map(type, leaves((containers, kwargs), is_atom))

    def each(self, function: Function, args: Any, kwargs: Any) -> Any:
        """The loop: `function` on one sample after another, with the results stacked."""

        def sample(x: Any, i: int) -> Any:
            if not self.maps(x):
                return x
            # An empty batch needs a made-up sample to show the shape of its result.
            return x._all()[i] if self.size else x._all().sum(0, x.dtype)

        def results() -> list[Any]:
            return [function(*args, **kwargs) for args, kwargs in calls]

        def stacked(*parts: Value) -> Batched:
            if len({np.shape(part) for part in parts}) > 1:
                raise ValueError(
                    "Under vmap all samples need results of one shape, and here it depends on the "
                    "data. Keep it fixed: np.where(mask, x, 0) in place of x[mask]."
                )
            whole = np.stack([settled(part) for part in parts])
            return Batched(whole if self.size else whole[:0], self)

        calls = [
            tree_map(functools.partial(sample, i=i), (args, kwargs), is_leaf=is_atom)
            for i in range(self.size or 1)
        ]
        return tree_map(stacked, *using(batch=self.outer).run(results))


def _spread(x: Value, batch: Batch, axis: int) -> Value:
    shape = (*x.shape[:axis], batch.size, *x.shape[axis:])
    return np.broadcast_to(np.expand_dims(x, axis) if axis else x, shape)


def _spread_vjp(g: Value, out: Value, x: Value, batch: Batch, axis: int) -> Value:
    """`grad` inside `vmap` keeps each sample's gradient apart. Outside, the walk adds them up."""
    g = np.moveaxis(g, axis, 0) if axis else g
    return batch.hide(g) if batch.is_running() else g


spread = Moving(_spread, _spread_vjp, None, None, name="each_sample")


def innermost(x: Value) -> Value:
    """The array or tensor inside `x`, with an axis for each batch, the outermost first."""
    return innermost(x._all()) if type(x) is Batched else x


def batches_of(x: Any) -> list[Batch]:
    """The batches that map `x`, the outermost first."""
    return [*batches_of(x._whole), x._batch] if type(x) is Batched else []


def inside(function: Function, x: Value, *args: Any, **kwargs: Any) -> Value:
    """`x` with `function` applied to the array or tensor inside it."""
    if type(x) is not Batched:
        return function(x, *args, **kwargs)
    return Batched(inside(function, x._all(), *args, **kwargs), x._batch)


def _refusal(problem: str, remedy: str) -> Any:
    def refuse(self: Batched, *args: Any, **kwargs: Any) -> NoReturn:
        self._all()  # which says so if it has escaped
        raise TypeError(
            library_advice()
            or f"Under vmap a mapped value differs from sample to sample, so {problem}. {remedy}"
        )

    return refuse


def _if_constant(convert: Function, refuse: Function) -> Any:
    """A conversion that only a value can have which is the same in every sample."""

    def method(self: Batched, *args: Any, **kwargs: Any) -> Any:
        whole = self._all()
        if self._varies or not len(whole):
            refuse(self)
        return convert(whole[0], *args, **kwargs)

    return method


def _read_only(x: Value, dtype: Any = None, copy: bool | None = None) -> Value:
    array = np.array(x, dtype)
    array.flags.writeable = bool(copy)  # a write into what seems to be a view would be lost
    return array


_NO_BRANCH = _refusal("Python cannot branch on it", "Choose with np.where(condition, a, b).")
_NO_NUMBER = _refusal(
    "it is no one number", "Use np.* functions on it. For a slice, use x[i + np.arange(n)]."
)
_NO_ARRAY = _refusal(
    "it cannot become, index or go into a plain array",
    "After `import autograd.numpy as np`, np.array([x, y]), np.array(table)[i] and writing "
    "into np.zeros(n) all work.",
)


def _in_place(ufunc: np.ufunc) -> Function:
    return lambda self, other: self._augmented(ufunc(self, other))


class Batched(Operators[Any], ArrayMethods[Any]):
    def __init__(self, whole: Value, batch: Batch, varies: bool = True) -> None:
        is_view = getattr(whole, "_view", None)  # a later write into its base must not show here
        self._whole = whole._alias() if is_view else whole
        self._batch, self._level = batch, batch.level
        self._varies = varies  # False for a constant, which is mapped only to take mapped values
        self.shape = whole.shape[1:]
        self.ndim = len(self.shape)

    shape: Any = ()
    ndim = 0
    dtype: Any = property(lambda self: self._whole.dtype)
    size: Any = property(lambda self: math.prod(self.shape))
    _tracked: Any = property(lambda self: getattr(self._all(), "_tracked", False))

    @property  # type: ignore[misc]
    def __class__(self) -> type[Any]:
        """To `isinstance` it is what one sample would be, so that a user's code branches alike."""
        if isinstance(self._whole, Tensor):
            return Tensor
        return np.ndarray if self.shape else self.dtype.type

    def _blank(self) -> Value:
        """A plain array of one sample's shape and dtype."""
        return np.broadcast_to(self.dtype.type(0), self.shape)

    def _all(self) -> Value:
        """All the samples."""
        if not self._batch.is_running():
            raise TypeError(
                "A mapped value has left its vmap: it was stored, or closed over by a primitive or "
                "by another thread. Return it from the mapped function, or pass it as an operand."
            )
        if self._shared:
            self._refresh()
        return self._whole

    def _apply(self, op: Op, operands: Sequence[Value], settings: Settings) -> Value:
        batch = self._batch
        self._all()
        if batch.differentiated and MODE.get().recording:
            operands = [batch.repeat(x) if batch.needs_own_gradient(x) else x for x in operands]
        result = self._on_all_samples(op, operands, settings)
        if not self._varies and batch.maps(result) and getattr(op, "pure", True):
            mapped = filter(batch.maps, leaves((list(operands), settings), is_atom))
            result._varies = any(x._varies for x in mapped)
        return result

    def _on_all_samples(self, op: Op, operands: Sequence[Value], settings: Settings) -> Value:
        batch = self._batch
        kind = Elementwise if isinstance(op, Elementwise) else type(op)
        try:
            if own_rule := getattr(op, "on_batch", None):
                return tree_map(batch.hide, own_rule(batch, *operands, **settings))
            if rule := RULES.get(kind) or RULES.get(op.name):
                return rule(op, batch, *operands, **settings)
        except Exception:  # it does not apply, or the call is wrong
            pass  # then the loop will raise too, and speak of one sample's shapes and axes
        one = op if isinstance(op, Compound) else functools.partial(apply, op)
        return batch.each(functools.partial(one, **settings), operands, {})

    def __array_function__(self, function: Function, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.array:  # how `to_array` asks for a copy
            return inside(to_array, self._read(), args[1])
        return super().__array_function__(function, types, args, kwargs)

    def __repr__(self) -> str:
        return f"mapped({self._whole!r})"

    # As a handle

    def _read(self) -> Batched:
        return Batched(value_of(self._all()), self._batch, self._varies)

    def _alias(self) -> Batched:
        return Batched(self._whole, self._batch, self._varies)

    def _become(self, new: Value) -> None:
        self._whole = self._batch.expose(new)
        self._varies = self._batch.maps(new) and new._varies

    def _is_scalar(self) -> bool:
        is_view_of_an_array = not self.shape and self.base is not None and self.base.shape
        return not (self.shape or is_view_of_an_array)

    def fill(self, value: Any) -> None:
        if self._is_scalar():
            raise TypeError("Under vmap, .fill() cannot tell if this is a scalar. Write x = value.")
        self[...] = value

    def _can_be_viewed(self) -> bool:
        return True

    def _layouts(self) -> str:
        if not self.shape:
            return "CS"  # a batch of 0-d arrays looks like a batch of scalars
        whole = self._whole
        while type(whole) is Batched:
            whole = whole._whole
        if isinstance(whole, Tensor):
            return whole._layouts()
        is_rows = type(whole) is np.ndarray and whole[:1].flags.c_contiguous
        return "C" if is_rows else "CF"

    # On tensors these give plain arrays, so tensors have no such forms.
    __iand__ = _in_place(np.bitwise_and)
    __ior__ = _in_place(np.bitwise_or)
    __ixor__ = _in_place(np.bitwise_xor)

    # As a tensor

    requires_grad = _tracked
    name = property(lambda self: getattr(self._whole, "name", None))

    @property
    def data(self) -> Value:
        """A read-only view of the values."""
        values = np.broadcast_to(taken_out(self), self.shape)
        values._link(self, lambda x: np.broadcast_to(value_of(x), x.shape))  # type: ignore[attr-defined]
        return values

    def detach(self) -> Value:
        return inside(lambda x: x.detach() if isinstance(x, Tensor) else x, self)

    def named(self, name: str) -> Batched:
        if isinstance(self._whole, Tensor):
            self._whole.named(name)
        return self

    def _as_tensor(self, requires_grad: bool = False, **options: Any) -> Value:
        return self.backward() if requires_grad else inside(Tensor, self, **options)

    def __deepcopy__(self, memo: Any = None) -> Value:
        return self.copy()

    __copy__ = __deepcopy__
    backward = retain_grad = assign = _refusal("it has no .grad", "Use ag.vmap(ag.grad(f)).")
    __bool__ = _if_constant(bool, _NO_BRANCH)
    item = _if_constant(lambda x, *index: x.item(*index), _NO_NUMBER)
    tolist = _if_constant(lambda x: x.tolist(), _NO_NUMBER)
    __int__ = _if_constant(int, _NO_NUMBER)
    __float__ = _if_constant(float, _NO_NUMBER)
    __complex__ = _if_constant(complex, _NO_NUMBER)
    __index__ = _if_constant(operator.index, _NO_NUMBER)
    __hash__ = _if_constant(hash, _NO_NUMBER)
    __array__ = _if_constant(_read_only, _NO_ARRAY)
    __reduce__ = _NO_ARRAY

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

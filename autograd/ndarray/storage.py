"""Where a tensor keeps its value.

Graphs share the value, so it is replaced and never overwritten. Mostly that is all there is to it,
and `_read` just gives the value. These are the other states that a tensor can be in:

- A view. Its value is out of date once its base has changed: see views.py.
- Lent. The user holds its array, and may write into it at any moment: see loans.py.
- Left over from a finished `grad` call. To the next one it is a constant.
- Traced. While `compile` looks on, a twin holds the value and the gradient: see `_live`.
"""

import weakref
from typing import Any, Self

import numpy as np

from ..core import Node, Op, Value, Variable, ancestors
from ..messages.exits import refusal
from ..mode import MODE, no_grad
from ..ops.buffers import Version, settled
from ..ops.copies import keep
from ..ops.graph import is_left_over
from ..ops.operands import is_float, is_mapped, needs_gradient, to_array
from .lineage import lineage_of
from .loans import Lending
from .spent import note_update
from .views import Handle

_current_mode = MODE.get
_CUT_BY_ASSIGN = (
    "To assign this value would take its numbers, and cut its gradient off. Compute with the value "
    "itself; for a model's parameters, use nn.functional_call(model, params, x). If no gradient "
    "should pass, .detach() the value, or assign it inside `with ag.no_grad():`."
)


class Storage(Variable, Lending):
    _current_mode = _current_mode
    _safe_copy = staticmethod(keep)
    _holds_an_array = True
    _is_private = True  # it is neither a view nor lent
    _grad: Value = None
    _retains_grad = False

    def __new__(cls, data: Any = None, *args: Any, **kwargs: Any) -> Self:
        if is_mapped(data):  # under `vmap`, a tensor for each sample
            return data._as_tensor(*args, **kwargs)  # type: ignore[no-any-return]
        return object.__new__(cls)

    def _hold(self, array: Value, name: str | None) -> None:
        """Start out as a leaf with that value."""
        self._value = array if array.ndim else array[()]  # NumPy's scalars beat 0-d arrays tenfold
        self._begin_graph(name)
        self._tracked = False
        self._live()

    def _begin_graph(self, name: str | None) -> None:
        self._node = Node(owner=weakref.ref(self), name=name)

    def _set_tracked(self, tracked: bool) -> None:
        if tracked == self._tracked:
            return
        if tracked and self._view:  # it becomes a leaf of its own
            self._unlink()
        if tracked and not self._node.owner:
            self._begin_graph(self._node.name)
        self._tracked = tracked
        self._count_write()  # so that its views join or leave the graph too

    def _live(self, use: str | None = None) -> Self:
        """The tensor that holds the value and the gradient. A trace has its own, to spoil none."""
        tracer = _current_mode().tracer
        return tracer.shadow(self, use) if tracer else self

    # Reading

    def _read(self) -> Value:
        """The present value, as an array that will never change."""
        mode = _current_mode()
        if self._is_private and self._node.number > mode.since and not mode.tracer:
            return self._value
        self._update()
        if self._node.number < mode.since:
            self._forget_finished_graph()
        return self._taken_back()

    def _update(self) -> None:
        """Call this before looking at `_node` or `_tracked`, which a write may have outdated."""
        self._live()  # a trace first takes a view as it is now, not from its root
        self._refresh()

    def _forget_finished_graph(self) -> None:
        if self._node.op and is_left_over(self._node):
            self._node = Node(name=self._node.name)
            self._tracked = False

    # Assigning

    def assign(self, value: Any) -> None:
        """Give a leaf a new value, of the same shape. It keeps its dtype, and its views follow.

        >>> w = ag.Tensor([1.0, 2.0], requires_grad=True)
        >>> w.assign(0.5 * w)
        >>> w
        Tensor([0.5, 1. ], requires_grad=True)
        """
        self._update()
        if self._node.op:
            raise RuntimeError("Only a leaf can be assigned to. Use .detach() to make one.")
        self._replace_value(self._fitting(value, "value"))

    def _replace_value(self, value: Value) -> None:
        """Take an array that fits, and that nobody will change."""
        if self._view and lineage_of(self).steps:
            no_grad().run(self.__setitem__, ..., value)
            return
        live = self._live("assigned")
        if self._shared:
            value = _laid_out_like(live._value, value)
            self._count_write()
        live._value = value
        if live._lent:
            self._end_loan()

    def _fitting(self, given: Any, what: str) -> Value:
        """The numbers of `given`, to become this tensor's value or its grad."""
        value = settled(given._read()) if isinstance(given, Storage) else to_array(given)
        if is_mapped(value):
            raise TypeError(f"A tensor has one {what} for all samples. Return this from vmap.")
        if (what == "value" or _current_mode().differentiating) and needs_gradient(given):
            # Nothing is cut if it leads to no other leaf, as `p - lr * p.grad` does not.
            nodes = ancestors([given._node])
            if not all(node.edges or node is self._node for node in nodes):
                raise refusal(TypeError(_CUT_BY_ASSIGN))
        old = self._value
        if value.shape != old.shape:
            raise ValueError(
                f"The new {what} has shape {value.shape} but the tensor has shape {old.shape}. "
                "Reshape it, or make a new tensor."
            )
        if value.dtype != old.dtype:
            if is_float(value) and not is_float(old):
                raise TypeError(f"A tensor of {old.dtype} would truncate floats. Make it a float.")
            value = to_array(value, old.dtype)
        return value

    # What views and writes ask of a `Handle`

    def _write(self, op: Op, index: Any, value: Any) -> None:
        self._live()  # a trace must know of the view, though only its root changes
        super()._write(op, index, value)

    def _alias(self) -> Any:
        self._refresh()
        return self._from_parts(self._taken_back(), self._node, self._tracked)

    def _become(self, new: "Storage") -> None:
        live = self._live("written")
        if live._lent:
            self._write_into_loan(new)
        else:
            live._value = new._value
        if (new._tracked or self._node.op) and not self._is_parameter():
            new._node.name = self._node.name or new._node.name
            if self._retains_grad and new._node.op:
                new._node.owner = weakref.ref(self)
            self._node = new._node
            self._tracked = new._tracked

    def _is_scalar(self) -> bool:
        return not isinstance(self._value, (np.ndarray, Version))

    def _can_be_viewed(self) -> bool:
        is_users_leaf = self._node.owner and not self._node.op  # `Tensor(2.0)` is a 0-d array
        return bool(is_users_leaf) or not self._is_scalar()

    def _layouts(self) -> str:
        array = self._live()._value
        if isinstance(array, Handle):
            return {"F": "FC"}.get(layouts := array._layouts(), layouts)
        return "C" if array.flags.c_contiguous else "FC" if array.flags.f_contiguous else "CF"

    def _is_parameter(self) -> bool:
        return self._tracked and not self._node.op

    def _check_writable(self) -> None:
        if self._is_parameter() and _current_mode().recording:
            raise RuntimeError(
                "A leaf with requires_grad=True cannot change while operations are recorded. "
                "Update it inside `with no_grad():`, or work on a new tensor, such as x.copy()."
            )

    def _augmented(self, result: Any) -> Any:
        if not self._is_parameter():
            return super()._augmented(result)
        self._check_writable()
        note_update(self)
        self.assign(result)
        return self

    def __hash__(self) -> int:
        """An entry of a constant is a number like any other. All other tensors are themselves."""
        is_number = self._is_scalar() and not (self._tracked or self._node.owner)
        return hash(self._value) if is_number else object.__hash__(self)


def _laid_out_like(old: Value, new: Value) -> Value:
    """The order in memory has decided which of a tensor's reshapes are views, so it must stay."""
    if type(new) is not np.ndarray or new.strides == old.strides:
        return new
    return np.asarray(new, order="F" if old.flags.fnc else "C")

"""Where a tensor keeps its value and its gradient.

Graphs share the value, so it is replaced and never overwritten. Mostly that is all there is to it:
the tensor is private, and `_read` just gives the value. The rest is for the special cases: the user
holds the array through `.data`, the tensor has views, it is older than the `grad` call that is
running, or `compile` is tracing.
"""

import sys
import threading
import weakref
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..core import Node, Op, Value, Variable
from ..guards.guard import guard, unguard
from ..guards.lost_gradients import note_assignment
from ..guards.pandas_labels import check_data
from ..guards.spent_gradients import note_sum, note_update
from ..messages.conversions import library_advice
from ..messages.places import user_place, warn
from ..mode import MODE, about_to_change
from ..ops.buffers import Version, settled
from ..ops.copies import freeze, keep, snapshot
from ..ops.operands import cast, is_float, is_mapped, note_exit, to_array, value_of
from ..ops.pullback import is_left_over, unshared
from .lineage import lineage_of, taken
from .views import Handle

_ADDING = threading.RLock()  # two threads must not both add to the same old `.grad`
_current_mode = MODE.get
_NOT_PICKLED = {"_node", "_is_private", "_lent", "_retains_grad", "_shared", "_view", "_skipped"}
_NOT_PICKLED |= {"_guards", "_level", "_apply", "_spent", "_trial"}
_SEEN_BY_AN_ARRAY = (
    "This tensor shares its memory with a plain array from numpy.asarray, which will get these "
    "values without their gradient. Use autograd.numpy.asarray there, or take a copy."
)


class Storage(Variable, Handle):
    _mode = _current_mode
    _keep = staticmethod(keep)
    _holds_an_array = True

    _lent = False  # has `.data` handed `_value` to the user, who may change it?
    _grad: Value = None
    _retains_grad = False
    _spent: Any = None  # a note on the gradient that an optimizer has stepped along
    _guards: dict[type, Any] = {}  # noqa: RUF012 (it is replaced, never changed)

    def __new__(cls, data: Any = None, *args: Any, **kwargs: Any) -> Self:
        if is_mapped(data):  # under `vmap`, a tensor for each sample
            return data._as_tensor(*args, **kwargs)  # type: ignore[no-any-return]
        return object.__new__(cls)

    def _hold(self, array: Value, name: str | None) -> None:
        """Start out as a leaf with that value."""
        self._value = array if array.ndim else array[()]  # NumPy's scalars beat 0-d arrays tenfold
        self._begin_graph(name)
        self._tracked = False
        self._is_private = True
        self._live()

    def _begin_graph(self, name: str | None) -> None:
        self._node = Node(owner=weakref.ref(self), name=name)

    def _live(self, use: str | None = None) -> "Storage":
        """The tensor that holds the value and the gradient. A trace has its own, to spoil none."""
        tracer = _current_mode().tracer
        return tracer.shadow(self, use) if tracer else self

    def _update(self) -> None:
        """Call this before looking at `_node` or `_tracked`, which a write may have outdated."""
        self._live()
        self._refresh()

    # The value

    def _read(self) -> Value:
        """The present value, as an array that will never change."""
        mode = _current_mode()
        if self._is_private and self._node.number > mode.since and not mode.tracer:
            return self._value
        return self._read_with_care()

    def _read_with_care(self) -> Value:
        live = self._live()  # a trace first takes a view as it is now, not from its root
        if self._shared and self._shared.has_changed:
            self._catch_up()
        if self._node.number < _current_mode().since:
            self._forget_finished_graph()
        return live._taken_back()

    def _forget_finished_graph(self) -> None:
        """A tensor that is left over from a finished `grad` call is a constant to the next."""
        if self._node.op and is_left_over(self._node):
            self._node = Node(name=self._node.name)
            self._tracked = False

    def _taken_back(self) -> Value:
        if self._lent and self._is_held_elsewhere():
            return snapshot(self._value)
        self._lent = False  # the user has let go of the buffer, and of every view of it
        self._is_private = not self._shared
        return self._value

    def _is_held_elsewhere(self) -> bool:
        return sys.getrefcount(self._value) > 2  # ours, and the argument of this call

    @property
    def data(self) -> NDArray[Any]:
        """The values. Writing to them changes this tensor, but no graph already recorded."""
        if self._tracked:
            note_exit()
            if self._guards:
                check_data(self)
        live = self._live()
        if self._shared:
            self._catch_up()
        about_to_change(self)
        if not live._lent:
            live._value = to_array(live._value)
            live._lent = True
            live._is_private = False
        return live._value  # type: ignore[no-any-return]

    @data.setter
    def data(self, value: Any) -> None:
        if value is not self._live()._value:  # `t.data -= step` has written its buffer already
            self.assign(value_of(value))
        else:
            note_update(self)

    def _lends_memory(self) -> bool:
        """Inside `grad`, a constant stands for a plain array, which `np.asarray` would not copy."""
        is_plain = isinstance(self._read(), np.ndarray | Version) and not self._tracked
        return is_plain and _current_mode().differentiating

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy or not self._lends_memory():
            return super().__array__(dtype, copy)  # type: ignore[misc, no-any-return]
        root, steps, *_ = lineage_of(self)
        shared = root._share()
        shared.is_lent = shared.has_changed = True
        return np.asarray(taken(root.data, steps), dtype)

    def assign(self, value: Any) -> None:
        """Give a leaf a new value, of the same shape; it keeps its dtype."""
        if self._node.op:
            raise RuntimeError("Only a leaf can be assigned to. Use .detach() to make one.")
        self._replace_value(self._fitting(value, "value"))
        if isinstance(value, Storage) and value._tracked and _current_mode().recording:
            note_assignment(self, value)

    def _replace_value(self, value: Value) -> None:
        """Take an array that fits, and that nobody will change."""
        about_to_change(self)
        live = self._live("assigned")
        live._value = value
        live._lent = False
        if self._shared or self._guards:
            self._stand_alone()

    def _fitting(self, value: Any, what: str) -> Value:
        value = settled(value._read()) if isinstance(value, Storage) else to_array(value)
        if is_mapped(value):
            raise TypeError(f"A tensor has one {what} for all samples. Return this from vmap.")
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

    def _stand_alone(self) -> None:
        self._unlink()
        if self._guards:
            unguard(self)

    # The gradient

    def _read_grad(self) -> Value:
        return self._live("read")._grad

    def _add_to_grad(self, g: Value, handed_out: set[int]) -> None:
        if _current_mode().batch:
            raise TypeError("backward cannot keep samples apart. Use ag.vmap(ag.grad(f)).")
        live = self._live("read")
        with _ADDING:
            total = g if live._grad is None else live._grad + g
            if total.dtype is not live._value.dtype and is_float(live):
                total = cast(total, live.dtype)
            old, live._grad = live._grad, unshared(total, handed_out)
        if self._spent:
            note_sum(self, old, live._grad)

    def _replace_grad(self, value: Any) -> None:
        live = self._live("replaced")
        if value is not None and value is not live._grad:
            if type(value) in (int, float) and self.shape:
                raise ValueError("To clear a gradient, set .grad = None or call .zero_grad().")
            value = to_array(self._fitting(value, "grad"))
        live._grad = value
        self._spent = None

    # What views and writes ask of a `Handle`

    def _write(self, op: Op, index: Any, value: Any) -> None:
        self._live()  # a trace must know of the view, though only its root changes
        super()._write(op, index, value)

    def _alias(self) -> Any:
        if self._view:
            self._refresh()
        return self._wrap(self._live()._taken_back(), self._node, self._tracked)

    def _become(self, new: "Storage") -> None:
        live = self._live("written")
        if live._lent:  # whoever holds `.data` sees it too
            if new._tracked and self._shared and self._shared.is_lent and live._is_held_elsewhere():
                warn(_SEEN_BY_AN_ARRAY)
            live._value[...] = new._value
        else:
            live._value = new._value
        if (new._tracked or self._node.op) and not self._is_parameter():
            new._node.name = self._node.name or new._node.name
            if self._retains_grad and new._node.op:
                new._node.owner = weakref.ref(self)
            self._node = new._node
            self._tracked = new._tracked
        for each in new._guards.values():
            guard(self, each)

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
        if self._shared:  # its views keep the old values, so they miss this update
            self._shared.left_behind_at = user_place()
            self._shared.has_changed = True
        note_update(self)
        self.assign(result)
        return self

    # Keys, copies and pickles

    def __hash__(self) -> int:
        """An entry of a constant is a number like any other. All other tensors are themselves."""
        is_number = self._is_scalar() and not (self._tracked or self._node.owner)
        return hash(self._value) if is_number else object.__hash__(self)

    def __reduce__(self) -> tuple[Any, ...]:
        value = settled(self._read())
        if self._node.op:
            lost = "A copy or pickle would lose this tensor's graph. Use .detach() first."
            raise TypeError(library_advice() or lost)
        state = {key: item for key, item in vars(self).items() if key not in _NOT_PICKLED}
        state.update(_value=value, _grad=freeze(self._read_grad()), name=self._node.name)
        return object.__new__, (type(self),), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._begin_graph(vars(self).pop("name", None))

"""Settings that may follow a schedule, without a new trace at each step."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd import Tensor
from autograd._shared import array_of, opaque

as_float = opaque(float, pure=True)  # Python's float leaves float32 alone, where NumPy's would not


class Settings:
    """A setting is a plain attribute, which `compile` writes into its program as a constant.

    But a float that has changed will change again, as under a schedule. So it moves into a tensor,
    which a program reads afresh.
    """

    _scheduled: Mapping[str, list[Tensor]] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        numbers = value if type(value) is tuple and len(value) > 1 else (value,)
        are_floats = all(isinstance(x, float) for x in numbers) and not hasattr(type(self), name)
        tensors = self._scheduled.get(name, ())
        if are_floats and len(tensors) == len(numbers):
            for tensor, x in zip(tensors, numbers, strict=True):
                tensor.assign(x)
            vars(self).pop(name, None)
        elif are_floats and name in vars(self) and not np.array_equal(vars(self)[name], value):
            tensors = [Tensor(x, name=name) for x in numbers]
            vars(self)["_scheduled"] = {**self._scheduled, name: tensors}
            del vars(self)[name]
        else:
            object.__setattr__(self, name, value)

    if not TYPE_CHECKING:  # a type checker would accept every name

        def __getattr__(self, name):
            if name not in self._scheduled:
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")
            numbers = [as_float(array_of(tensor)) for tensor in self._scheduled[name]]
            return numbers[0] if len(numbers) == 1 else tuple(numbers)

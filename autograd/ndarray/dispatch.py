"""The two doors through which NumPy hands a call on a tensor to us.

Each leaves a foreign array its turn, and looks the call up in the table. What is not there is
refused, unless no gradient is at stake: then NumPy may do it after all.
"""

import importlib
from typing import Any

import numpy as np

from ..core import Function, Settings
from ..ops.foreign import check_plain, is_foreign, leave_to
from .functions import function_in_table, with_lists_joined as with_lists_joined
from .refusals import Refusal, on_constants
from .ufuncs import ufunc_in_table

# These fill the table. Under lazy imports, an `import` whose name is never used would not run.
importlib.import_module("autograd.rules")
importlib.import_module("autograd.composites")
importlib.import_module("autograd.ndarray.writers")


def call_function(self: Any, function: Function, types: Any, args: Any, kwargs: Settings) -> Any:
    for kind in types:
        if kind is not type(self) and is_foreign(kind, "__array_function__"):
            return leave_to(kind)
    if function is np.clip and args:  # NumPy would call that array's own method
        check_plain(args[0])
    try:
        return function_in_table(function, args, kwargs)
    except Refusal as refusal:
        return on_constants(refusal, function, args, kwargs)


def call_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: Settings) -> Any:
    for kind in map(type, (*inputs, *kwargs.get("out", ()))):
        if is_foreign(kind):
            return leave_to(kind)
    try:
        return ufunc_in_table(ufunc, method, inputs, dict(kwargs))
    except Refusal as refusal:
        return on_constants(refusal, getattr(ufunc, method), inputs, kwargs)

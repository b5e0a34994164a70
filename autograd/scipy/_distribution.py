"""One of SciPy's distributions, with some of its methods replaced by ones that take tensors."""

import functools
from typing import Any

import numpy as np
import scipy.stats

from ..core import Function, Value
from ..ops.operands import cast
from ._bridge import instead_of, is_plain, reals


def doubles(x: Any) -> Value:
    """SciPy's distributions answer in float64, whatever they are given."""
    return cast(reals(x, "A distribution"), np.float64)


class Distribution:
    """SciPy's distribution of this name, whose `methods` also take tensors."""

    __module__ = "autograd.scipy.stats"  # where pickle will look

    def __init__(self, name: str, **methods: Function) -> None:
        self._name, self._methods = name, methods
        for method, ours in methods.items():
            theirs = getattr(getattr(scipy.stats, name), method)
            setattr(self, method, instead_of(theirs, f"{name}.{method}")(ours))

    def __getattr__(self, name: str) -> Any:
        return getattr(getattr(scipy.stats, self._name), name)

    def __call__(self, *args: Any, **kwargs: Any) -> "Frozen":
        return Frozen(self, args, kwargs)

    def __reduce__(self) -> str:
        return self._name  # there is one of each, so it is pickled by name, like a function


class Frozen:
    """A distribution with its parameters, as in `norm(loc, scale).logpdf(x)`."""

    def __init__(self, family: Distribution, args: Any, kwargs: dict[str, Any]) -> None:
        self._family, self._args, self._kwargs = family, args, kwargs

    @functools.cached_property
    def _theirs(self) -> Any:
        return getattr(scipy.stats, self._family._name)(*self._args, **self._kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # pickle asks before there is a family
            raise AttributeError(name)
        if name in self._family._methods:
            return functools.partial(self._call, name)
        return getattr(self._theirs, name)

    def _call(self, name: str, *args: Any, **kwargs: Any) -> Any:
        if is_plain([*args, *kwargs.values(), *self._args, *self._kwargs.values()]):
            return getattr(self._theirs, name)(*args, **kwargs)
        parameters = {key: value for key, value in self._kwargs.items() if key != "seed"}
        return getattr(self._family, name)(*args, *self._args, **kwargs, **parameters)


def exp_of(log_density: Function) -> Function:
    return functools.wraps(log_density)(lambda *args, **kw: np.exp(log_density(*args, **kw)))

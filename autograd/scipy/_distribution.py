"""One of SciPy's distributions, with some of its methods replaced by ones that take tensors."""

import contextlib
import functools
import inspect
from typing import Any

import numpy as np
import scipy.stats

from ..core import Function
from ..ops.operands import holds_boxes
from ._bridge import instead_of


class _Wrapper:
    """In all that it does not define it is `_theirs`, also to SciPy's own `isinstance` checks."""

    _theirs: Any

    @property  # type: ignore[misc]
    def __class__(self) -> type[Any]:
        return type(self._theirs)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._theirs, name, value)


class Distribution(_Wrapper):
    """SciPy's distribution of this name, whose `methods` also take tensors."""

    __module__ = "autograd.scipy.stats"  # where pickle will look

    def __init__(self, name: str, **methods: Function) -> None:
        theirs = getattr(scipy.stats, name)
        if logpdf := methods.get("logpdf"):
            methods["pdf"] = lambda *args, **kwargs: np.exp(logpdf(*args, **kwargs))
        parameters = inspect.signature(getattr(theirs, "_parse_args", theirs))
        vars(self).update(_name=name, _theirs=theirs, _methods=methods, _parameters=parameters)
        for method, ours in methods.items():
            vars(self)[method] = instead_of(getattr(theirs, method), f"{name}.{method}")(ours)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._theirs, name)

    def __call__(self, *args: Any, **kwargs: Any) -> "Frozen":
        """The distribution with these parameters, which may be tensors."""
        self._parameters.bind(*args, **kwargs)  # this raises for a wrong one
        frozen = Frozen(self, args, kwargs)
        if not holds_boxes([args, kwargs]) and not hasattr(self, "numargs"):
            # Of vectors, SciPy checks and copies them now. Tensors may have a cov that it refuses.
            with contextlib.suppress(np.linalg.LinAlgError):
                frozen._theirs  # noqa: B018
        return frozen

    freeze = __call__

    def __eq__(self, other: object) -> bool:  # SciPy keeps tables by distribution
        return other is self or other is self._theirs

    def __hash__(self) -> int:
        return hash(self._theirs)

    def __reduce__(self) -> str:
        return str(self._name)  # there is one of each, so it is pickled by name, like a function


class Frozen(_Wrapper):
    """A distribution with its parameters, as in `norm(loc, scale).logpdf(x)`."""

    def __init__(self, family: Distribution, args: Any, kwargs: dict[str, Any]) -> None:
        vars(self).update(_family=family, _args=args, _kwargs=kwargs)

    @functools.cached_property
    def _theirs(self) -> Any:  # on first use: SciPy takes longer to freeze than we to differentiate
        return self._family._theirs(*self._args, **self._kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # pickle asks before there is a family
            raise AttributeError(name)
        if name in self._family._methods:
            return functools.partial(self._call, name)
        return getattr(self._theirs, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Frozen, (self._family, self._args, self._kwargs), vars(self)

    def _call(self, name: str, *args: Any, **kwargs: Any) -> Any:
        if not holds_boxes([self._args, self._kwargs, args, kwargs]):
            return getattr(self._theirs, name)(*args, **kwargs)
        given = dict(zip(self._family._parameters.parameters, self._args, strict=False))
        given |= self._kwargs
        given.pop("seed", None)
        return getattr(self._family, name)(*args, **kwargs, **given)

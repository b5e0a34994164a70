"""One of SciPy's distributions, with some of its methods replaced by ones that take tensors."""

import contextlib
import functools
import inspect
from typing import Any

import numpy as np
import scipy.stats

from ..core import Function
from ..ops.operands import holds_boxes
from ..rules.shape import or_scalar
from ._bridge import instead_of

# A frozen distribution's options for drawing and integrating, on which our methods do not depend.
_OF_SAMPLING = {"seed", "maxpts", "abseps", "releps"}


class _Wrapper:
    """In all that it does not define it is `_theirs`, also to SciPy's own `isinstance` checks."""

    _theirs: Any

    @property  # type: ignore[misc]
    def __class__(self) -> type[Any]:
        return type(self._theirs)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._theirs, name, value)


def _is_of_vectors(family: "Distribution") -> bool:
    return not isinstance(family, scipy.stats.rv_continuous | scipy.stats.rv_discrete)


class Distribution(_Wrapper):
    """SciPy's distribution of this name, whose `methods` also take tensors."""

    __module__ = "autograd.scipy.stats"  # where pickle will look

    def __init__(self, name: str, parameters: inspect.Signature, **methods: Function) -> None:
        """`parameters` are those that freeze it."""
        theirs = getattr(scipy.stats, name)
        if logpdf := methods.get("logpdf"):
            methods.setdefault("pdf", lambda *args, **kwargs: np.exp(logpdf(*args, **kwargs)))
        vars(self).update(_name=name, _theirs=theirs, _methods=methods, _parameters=parameters)
        for method, ours in methods.items():
            replace = instead_of(getattr(theirs, method), f"{name}.{method}")
            vars(self)[method] = replace(lambda *a, ours=ours, **k: or_scalar(ours(*a, **k)))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._theirs, name)

    def __call__(self, *args: Any, **kwargs: Any) -> "Frozen":
        """The distribution with these parameters, which may be tensors."""
        self._parameters.bind(*args, **kwargs)  # this raises for a wrong one
        frozen = Frozen(self, args, kwargs)
        if not holds_boxes([args, kwargs]) and _is_of_vectors(self):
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

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "random_state" and holds_boxes([self._args, self._kwargs]):
            raise AttributeError(f"A distribution of tensors keeps its {name}. Freeze a new one.")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Frozen, (self._family, self._args, self._kwargs), vars(self)

    def _call(self, name: str, *args: Any, **kwargs: Any) -> Any:
        if not holds_boxes([self._args, self._kwargs, args, kwargs]):
            return getattr(self._theirs, name)(*args, **kwargs)
        return getattr(self._family, name)(*args, **kwargs, **self._parameters())

    def _parameters(self) -> dict[str, Any]:
        """By name. SciPy's object, once it is made of plain values, may have been changed."""
        bind = self._family._parameters.bind
        given = bind(*self._args, **self._kwargs)
        given.apply_defaults()
        found = {name: x for name, x in given.arguments.items() if name not in _OF_SAMPLING}
        if "_theirs" not in vars(self) or holds_boxes([self._args, self._kwargs]):
            return found
        if not _is_of_vectors(self._family):
            return dict(bind(*self._theirs.args, **self._theirs.kwds).arguments)
        return {name: getattr(self._theirs, name.replace("cov", "cov_object")) for name in found}

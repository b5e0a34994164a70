"""Copies of a model, in which tied weights stay tied.

All that leads to a weight is made anew, even a function such as `lambda h: h @ encoder.weight`.
`copy.deepcopy` would share that function. A pickler asks us about every object, so we use one.
"""

import contextlib
import copy
import functools
import inspect
import io
import pickle
from collections import Counter
from collections.abc import Callable, Mapping
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any, NoReturn
from weakref import ProxyTypes

import numpy as np

from autograd import Tensor
from autograd._shared import Compiled, Transformed, Walk, as_floats, global_names, needs_gradient

from ..module import Module, Parameter
from ..state.contents import check_alike, find, state_of

_CODE = type | ModuleType | FunctionType | BuiltinFunctionType | CellType


def functional_call(model: Module, params: Mapping[str, Any], /, *args: Any, **kwargs: Any) -> Any:
    """The model's output with `params`, all or part of a `state_dict()`, in place of its own.

    >>> nn.functional_call(nn.Linear(2, 1), {"weight": [[1, 2]], "bias": [3]}, [1, 1]).tolist()
    [6.0]
    """
    if not isinstance(model, Module) or not isinstance(params, Mapping):
        raise TypeError("functional_call takes a model, a dict like its state_dict(), and inputs.")
    given = {name: x if isinstance(x, Tensor) else Tensor(x) for name, x in params.items()}
    state = state_of(model)
    mine = {name: x for name, x in state.items() if name in given}
    check_alike(mine, given, "model")
    # To swap the values into the model itself would show in other threads.
    twins = {id(x): _in_place_of(x, given[name]) for name, x in mine.items()}
    uses = Counter(map(id, state.values()))
    for name, x in state.items():  # every np.True_ is one object, and so gets one twin
        is_shared = isinstance(x, np.generic) and uses[id(x)] > 1
        if is_shared and twins.get(id(x), x) != params.get(name, x):
            raise TypeError(f"{name} shares its NumPy scalar with another. Make it an array.")
    modules = _Copier(model, twins, lambda x: x).copy_modules()
    held = {id(x) for _, x in find(modules[0], Tensor)}
    if any(id(twins[id(p)]) not in held for p in mine.values() if isinstance(p, Parameter)):
        raise TypeError("A __getstate__ of this model leaves out a weight, which a copy needs.")
    for module, twin in zip(model._modules(), modules, strict=True):
        listed = [(name, twins.get(id(p), p)) for name, p in module._name_parameters()]
        vars(twin)["named_parameters"] = listed.copy
    return modules[0](*args, **kwargs)


def _in_place_of(x: Any, value: Tensor) -> Any:
    if isinstance(x, Parameter):
        return as_floats(value)
    buffer = value.copy()  # `forward` may update it
    if needs_gradient(value):
        vars(buffer)["assign"] = _refuse_assign
    elif not isinstance(x, Tensor):
        return buffer.numpy() if isinstance(x, np.ndarray) else buffer.numpy()[()]
    return buffer


def _refuse_assign(_value: Any) -> NoReturn:
    raise TypeError(
        "The model assigns to a buffer whose gradient was asked for. Give functional_call only the "
        "parameters: {name: p.numpy() for name, p in model.named_parameters()}."
    )


def copy_model(model: Module) -> Module:
    """A copy that shares no state with the model."""
    twins: dict[int, Any] = {}
    deep = functools.partial(copy.deepcopy, memo=twins)
    deep([x for _, x in find(model, (Tensor, np.ndarray, np.random.Generator))])
    return _Copier(model, twins, deep).copy_modules()[0]


class _Copier(pickle.Pickler):
    """It remakes what leads to a module or to one of the `twins`. The rest goes through `other`."""

    def __init__(self, model: Module, twins: dict[int, Any], other: Callable[[Any], Any]) -> None:
        self.file, self.twins, self.other = io.BytesIO(), twins, other
        self.modules, self.walk = model._modules(), Walk(model, everything=True)
        self.leading = self.walk.leading_to([*twins, *map(id, self.modules)])
        self.ready: dict[int, Any] = {}  # what the pickle only refers to
        super().__init__(self.file)

    def copy_modules(self) -> list[Module]:
        objects = self.walk.objects.values()
        for x in filter(self._is_out_of_reach, objects):
            self._refuse(x)
        instances = [x for x in objects if type(x) in self.walk.classes]
        special = [(x, members) for x in instances if (members := self._members(type(x)))]
        self.dump((self.modules, special))
        loader: Any = pickle.Unpickler(io.BytesIO(self.file.getvalue()))
        loader.persistent_load = self.ready.get
        modules, special = loader.load()
        for x, members in special:  # their class leads to a weight, so each gets a subclass
            members |= {"__slots__": (), "__module__": type(x).__module__}
            object.__setattr__(x, "__class__", type(type(x).__name__, (type(x),), members))
        return list(modules)

    def persistent_id(self, x: Any) -> int | None:
        """None for what is to be remade."""
        if id(x) in self.twins:
            x = self.twins[id(x)]
        elif id(x) in self.leading and not isinstance(x, type | ModuleType | Tensor):
            return None
        elif not isinstance(x, _CODE):
            if id(x) not in self.walk.objects:  # a number, or a piece of some object's recipe
                return None
            x = self.other(x)
        self.ready[id(x)] = x
        return id(x)

    def reducer_override(self, x: Any) -> Any:
        """The recipe for a twin: a call that makes it, and the state that it then gets."""
        match x:
            case Module():
                return object.__new__, (type(x),), x.__getstate__()
            case FunctionType():
                return self._function(x)
            case CellType():
                return CellType, (), (None, {"cell_contents": x.cell_contents})
            case MethodType():
                return MethodType, (x.__func__, x.__self__)
            case property():
                return property, (x.fget, x.fset, x.fdel)
            case Compiled():  # its twin would have to trace anew
                return lambda f: f, (vars(x)["__wrapped__"],)
            case Transformed():  # its own recipe may be just its name
                return lambda make: make(), (x._making,)
        with contextlib.suppress(TypeError):  # a weak reference has none, and a name is no recipe
            if type(recipe := x.__reduce_ex__(pickle.DEFAULT_PROTOCOL)) is tuple:
                return recipe
        self._refuse(x)

    def _function(self, f: FunctionType) -> Any:
        names = self._leading_among(f.__globals__, global_names(f))
        scope = dict(f.__globals__) if names else f.__globals__

        def make(cells: Any) -> FunctionType:
            return FunctionType(f.__code__, scope, f.__name__, None, cells)

        def fill(twin: FunctionType, state: Any) -> None:
            twin_names, twin.__defaults__, twin.__kwdefaults__, twin.__dict__ = state
            scope.update(twin_names)

        state = names, f.__defaults__, f.__kwdefaults__, vars(f)
        return make, (f.__closure__,), state, None, None, fill

    def _leading_among(self, scope: Mapping[str, Any], names: Any) -> dict[str, Any]:
        return {name: scope[name] for name in names if id(scope.get(name)) in self.leading}

    def _members(self, cls: type) -> dict[str, Any]:
        inherited = [self._leading_among(vars(base), vars(base)) for base in cls.__mro__]
        members = [item for found in inherited for item in found.items()]
        for name, member in members:
            if inspect.getattr_static(cls, name) is not member:  # only super() finds it
                self._refuse(member)
        return dict(members)

    def _is_out_of_reach(self, x: Any) -> bool:
        if type(x) in ProxyTypes:
            return isinstance(x, Module | Tensor)
        if isinstance(x, ModuleType):  # as in `experiment.model`
            return bool(self._leading_among(vars(x), self.walk.names))
        if isinstance(x, type) and id(x) in self.leading:  # as in `Decoder.weight`
            return not all(isinstance(self.walk.objects[i], x) for i in self.walk.holders[id(x)])
        is_a_view = isinstance(x, Tensor) and isinstance(x.base, Parameter)  # a kept `weight.T`
        return is_a_view and id(x.base) in self.twins

    def _refuse(self, x: Any) -> NoReturn:
        raise TypeError(
            f"A copy of this model cannot follow {self.walk.name_of(x)}, which would still use the "
            "original's weights. Keep the layer in an attribute, and reach it through `self`."
        )

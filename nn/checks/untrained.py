"""Two rules, so that no weight stays untrained by accident.

`parameters()` refuses a model that holds a weight which it cannot list. And `step()` refuses if a
model uses a weight that it did not list when the optimizer was made, or a value that it computed
from one before that. A weight that it did list, and that the user left out, stays so on purpose.

The notes stand here and not on the objects, where copies would take them along and `compile` would
see them change.
"""

import math
import weakref
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from autograd import Tensor
from autograd._shared import MODE, ancestors, is_left_over, leaves, next_number, node_of

from ..state.contents import Holder, find, is_optimizer, joined, parts, parts_of

_UNLISTED = (
    "{} needs a gradient, but would never be trained: it was not among the model's parameters() "
    "when the optimizer was made. Keep each layer in an attribute, and make the optimizer once "
    "they are all there. Or freeze it, with requires_grad = False."
)
_STALE = (
    "The model uses {}, which was computed once, and will not follow the weights that it came "
    "from. Compute it in forward; or, if it is to stay as it is, .detach() it."
)
_DEPTH = 5  # references, from an attribute to a weight that it hides
LISTED_BY: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
WATCHES: dict[int, "Watch"] = {}  # by the id of each optimizer, and of each model that it trains
_newest = _newest_parameter = 0  # when a module or parameter was last made, on the nodes' clock


def note_new(part: Any) -> None:
    global _newest, _newest_parameter
    _newest = next_number()
    if isinstance(part, Tensor):
        _newest_parameter = _newest


def check_all_listed(model: Any, kind: type[Tensor] = Tensor) -> None:
    """Look for other weights of that kind in sets, closures, classes and helper objects too."""
    listed = {id(p) for _, p in model._name_parameters()}
    modules = dict(find(model, Holder))
    known = listed | {*map(id, modules.values())}
    held = [(path, parts(module) or {}) for path, module in modules.items()]
    for base in {base for module in modules.values() for base in type(module).__mro__}:
        held.append(("", {k: x for k, x in vars(base).items() if not isinstance(x, FunctionType)}))
    for path, members in held:
        for name, member in members.items():
            found = _within(member, known, model)
            if any(isinstance(x, kind) and _is_weight(x, listed) for x in found):
                raise TypeError(
                    f"{type(model).__name__}.{joined(path, name)} holds a weight that parameters() "
                    "cannot see, so it would not be trained. Make it an nn.Parameter(values), and "
                    "keep that or its layer in an attribute of the instance, or in a list, tuple "
                    "or dict there. Or freeze it, with requires_grad = False."
                )


def _within(x: Any, known: set[int], model: Any, depth: int = _DEPTH) -> Iterator[Any]:
    if not depth or id(x) in known or is_optimizer(x) or type(x) in (int, float, str):
        return
    yield x
    if not isinstance(x, Holder):
        for part in [x.__wrapped__] if "__wrapped__" in getattr(x, "__dict__", ()) else parts_of(x):
            yield from _within(part, known, model, depth - 1)
    elif all(part is not model for _, part in find(x, Holder)):  # or else it is the outer model
        yield from (part for _, part in find(x, Tensor) if id(part) not in known)


def _is_weight(x: Tensor, listed: set[int]) -> bool:
    """A result, such as an activation that is kept for a look, comes from a module's parameters."""
    node = node_of(x)
    if not x.requires_grad or not node.op or is_left_over(node):
        return x.requires_grad and not node.op
    return not any(id(p) in listed or getattr(p, "_path", None) for p in _sources(x))


def _sources(x: Tensor) -> list[Any]:
    return [node.owner() for node in ancestors([node_of(x)]) if node.owner]


def _goes_stale(x: Tensor, held: set[int]) -> bool:
    """Is it a result of parameters that will move, or of a weight that nobody lists?"""
    if not node_of(x).op or x.base is not None:  # a view, such as `weight.T`, follows its base
        return False
    return not held.isdisjoint(map(id, _sources(x))) or _is_weight(x, held)


class Watch:
    """For one optimizer: its models, what they listed, and the other weights that they use."""

    def __init__(self, optimizer: Any) -> None:
        self.optimizer = weakref.ref(optimizer)
        self.held = {id(p) for p in optimizer._params}
        self.known, self.start = set(self.held), next_number()
        self.models: list[weakref.ref[Any]] = []
        self.strays: dict[int, Tensor] = {}
        self.refusal = ""  # what a call has shown, for the next step to raise
        self.walked = self.searched = -1  # when we last looked at a call's graph, and in the models
        self.idle = 0  # how many parameters had no gradient at that time
        self._keep_for(optimizer)
        models = [LISTED_BY.get(key) for key in self.held]
        for model in {id(each): each for each in models if each is not None}.values():
            self.add(model)

    def _keep_for(self, x: Any) -> None:
        if id(x) not in WATCHES:
            weakref.finalize(x, WATCHES.pop, id(x))
        WATCHES[id(x)] = self

    def add(self, model: Any, made_before: float = math.inf) -> None:
        if all(each() is not model for each in self.models):
            self.models.append(weakref.ref(model))
            listed = [p for _, p in model._name_parameters() if node_of(p).number < made_before]
            self.known.update(map(id, listed))
        self._keep_for(model)
        self.walked = self.searched = -1

    def see_call(self, model: Any, start: int, inputs: Any, outputs: Any) -> None:
        """The graph of a call shows what no search finds: a global, or a layer that is gone."""
        if self.walked >= _newest or not MODE.get().recording or MODE.get().batch:
            return
        self.walked, given = _newest, set(_graph(inputs, start))
        used = dict.fromkeys(node for node in _graph(outputs, start) if node not in given)
        for path, x in find(model, Tensor):
            if node_of(x) in used and node_of(x).number < self.start and _goes_stale(x, self.held):
                self.refusal = _STALE.format(path)
        for node in used:
            if node.owner and not node.op:
                if (x := node.owner()) is None:
                    if start < node.number <= _newest_parameter:
                        self.refusal = _UNLISTED.format("A layer that is made anew in each call")
                elif id(x) not in self.known and node.number <= max(start, _newest_parameter):
                    self.strays[id(x)] = x

    def check(self, idle: int) -> None:
        """Before a step. A weight that another optimizer holds is in good hands."""
        if self.searched < _newest or idle > self.idle:
            self.searched, self.idle = _newest, idle
            for model in (each() for each in self.models):
                found = () if model is None else model._name_parameters()
                self.strays |= {id(p): p for _, p in found if id(p) not in self.known}
        if refusal := self.refusal:
            self.refusal, self.walked = "", -1  # the next call shows whether it is mended
            raise ValueError(refusal)
        for x in self.strays.values():
            if x.requires_grad and x.grad is not None and not _is_held(x):
                raise ValueError(_UNLISTED.format(f"{x.name or 'A weight'}, of shape {x.shape},"))


def watch_for(optimizer: Any, model: Any) -> None:
    """`fit` knows the model, even if the optimizer was made from a part of it, or is a copy."""
    watch = WATCHES.get(id(optimizer)) or Watch(optimizer)
    named = model._name_parameters()
    mine = {id(p) for _, p in named}
    if watch.held.isdisjoint(mine):
        raise ValueError(
            "The optimizer holds none of this model's parameters, so nothing would learn. "
            "Make it from model.parameters()."
        )
    has_lost_one = any(getattr(p, "_path", None) and id(p) not in mine for p in optimizer._params)
    watch.add(model, made_before=watch.start if has_lost_one else math.inf)
    for name, p in named:  # `check` would trust another optimizer, but here none will step
        if id(p) not in watch.known and p.requires_grad and _is_held(p):
            raise ValueError(_UNLISTED.format(name))


def _is_held(x: Tensor) -> bool:
    return any(id(x) in watch.held for watch in [*WATCHES.values()] if watch.optimizer())


def _graph(tensors: Any, start: int) -> list[Any]:
    return ancestors([node_of(x) for x in leaves(tensors) if isinstance(x, Tensor)], start)

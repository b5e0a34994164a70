"""One recorded call of a function, and the way back through it. Every derivative is built on it."""

import functools
from typing import Any

import numpy as np

from ..core import Box, Function, Node, Value, next_number
from ..messages.exits import Exit, explain_zero, heeding_refusals
from ..mode import MODE, running_batch, using
from ..ops.foreign import check_plain
from ..ops.graph import in_use
from ..ops.lean import Trimmer
from ..ops.operands import is_float, to_array
from ..ops.pullback import Pullback, seed_for, unshared
from ..ops.unused import identity
from ..tensor import Tensor, wrap
from ..tree import leaves, rebuild, tree_map
from .batched import batches_of, innermost, inside

Linearized = tuple[Any, Function, list[Node]]


def linearize(f: Function, args: tuple[Any, ...]) -> Linearized:
    """The value, a pullback that gives each argument's gradient, and the nodes on the way."""
    return (_for_each_sample if MODE.get().batch else _recorded)(f, args)


def _recorded(f: Function, args: tuple[Any, ...]) -> Linearized:
    start = next_number()
    variables = tree_map(as_variable, args)
    nesting = tree_map(Tensor._alias, variables)  # `f` may write into its tensors, lists and dicts
    inputs = leaves(nesting)
    exits: list[Exit] = []
    trim = MODE.get().trim or Trimmer().trim
    inside_f = using(recording=True, differentiating=True, since=start, exits=exits, trim=trim)
    outputs = inside_f.run(heeding_refusals, _outputs, f, variables, [x._node for x in inputs])
    tensors = leaves(outputs)
    from_seeds = Pullback(tensors, inputs, since=start)
    if exits and inputs and not from_seeds.is_connected:
        explain_zero(exits, [y._read() for y in tensors if not isinstance(y._read(), Box)])
    nested = reaches_outside(from_seeds.nodes, start)

    def pullback(g: Any, *, only_nonzero: bool = False) -> Any:
        recording = bool(MODE.get().recording)
        seeds: list[Any] = []
        tree_map(lambda y, seed: seeds.append(seed), outputs, g)
        found = from_seeds(seeds, nested and recording, only_nonzero)
        if recording and (nested or any(isinstance(s, Tensor) and s._tracked for s in seeds)):
            return rebuild(nesting, map(as_tensor, found))
        given: set[int] = set()
        return rebuild(nesting, [inside(unshared, g, given) for g in found])

    value = outputs if nested else tree_map(lambda y: to_array(y._read()), outputs)
    return value, pullback, from_seeds.nodes


def _outputs(f: Function, variables: Any, sources: list[Node]) -> Any:
    for node in sources:
        node.owner = in_use
    try:
        result = f(*variables)
        return as_output(None) if result is None else tree_map(as_output, result)
    finally:
        for node in sources:
            node.owner = None


def _for_each_sample(f: Function, args: tuple[Any, ...]) -> Linearized:
    """Inside `vmap`. The graph is that of whole batches, whose samples never mix."""
    as_it_is_now = functools.partial(inside, lambda whole: whole)  # whatever is written later
    args, outputs = tree_map(as_it_is_now, args), None

    def on_batches(*variables: Any) -> Any:
        nonlocal outputs
        for batch in running_batch().nest:
            batch.differentiated |= {x._node.number: True for x in leaves(variables)}
        outputs = tree_map(as_it_is_now, f(*tree_map(_hidden_like, args, variables)))
        return tree_map(innermost, outputs)

    value, of_batches, nodes = _recorded(on_batches, tree_map(innermost, args))

    def pullback(g: Any, **options: bool) -> Any:
        seeds = tree_map(_seed_for_all, outputs, g)
        return tree_map(_hidden_like, args, of_batches(seeds, **options))

    return tree_map(_hidden_like, outputs, value), pullback, nodes


def _hidden_like(like: Any, whole: Value) -> Value:
    for batch in batches_of(like):
        whole = batch.hide(whole)
    return whole


def _seed_for_all(y: Any, seed: Any) -> Value:
    for batch in reversed(batches_of(y)):
        seed = batch.expose(seed_for(y, seed) if batch.maps(y) else seed)
    return seed


def as_variable(x: Any) -> Tensor:
    """A new node for an argument, which keeps this derivative apart from all those around it."""
    if type(x) is np.ndarray and is_float(x):  # even without axes, it could be written into
        return wrap(value := x.copy("K"), Node(identity, value, (value,), {}, (None,)), True)
    if hasattr(x, "state_dict"):
        raise TypeError(
            "A model is no tree of arrays. Differentiate a function of model.state_dict(), and "
            "call the model in it with nn.functional_call(model, params, x)."
        )
    check_plain(x)
    is_0d_array = isinstance(x, np.ndarray) and not x.shape  # `Tensor` would make it a scalar
    x = x if isinstance(x, Tensor) else Tensor(x, requires_grad=True).detach()
    if not is_float(x):
        raise TypeError(f"Only floats have gradients, not {x.dtype}. Use .astype(float).")
    value = np.copy(x._read()) if is_0d_array else x._read()
    x._forget_finished_graph()
    edges = (0,) if x._tracked and MODE.get().recording else ()
    variable = wrap(value, Node(identity, value, (value,), {}, (x._node,), edges), True)
    return variable.named(x.name) if x.name else variable


def reaches_outside(nodes: list[Node], start: int) -> bool:
    """Could somebody want one's gradient after the call that began at `start`?"""
    sources = [node for node in nodes if node.number < start or not node.edges]
    return bool(MODE.get().recording) and any(is_outside(node, start) for node in sources)


def is_outside(node: Node, start: int) -> bool:
    """Is it older than the call, or a parameter that was made inside and lives on?"""
    is_parameter = node.op is None and node.owner is not None
    return node.number < start or (is_parameter and node.owner() is not None)


def as_tensor(x: Value) -> Value:
    return x._alias() if isinstance(x, Tensor) else inside(wrap, x)


def as_output(y: Any) -> Tensor:
    if y is None:
        raise TypeError("The function returned None. Return the value to differentiate.")
    output = y if isinstance(y, Tensor) else Tensor(y)
    output._read()  # it may be a view that is out of date, or left over from an earlier call
    return output if output.requires_grad or is_float(output) else output.astype(float)

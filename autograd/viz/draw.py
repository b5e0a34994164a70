"""`draw`: the computation behind a tensor, or that of a function, as a picture."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np

from ..core import Function
from ..messages.places import parameter_names
from ..mode import MODE, using
from ..ndarray.saving import node_of
from ..ops.calls import note_origin
from ..ops.graph import in_use
from ..ops.lean import keep_all, restore
from ..ops.operands import is_float
from ..tensor import Tensor
from ..transforms.linearize import as_output, as_variable
from ..tree import is_numbers, leaves, paths, rebuild, tree_map
from .describe import Description
from .drawing import Drawing, Player
from .style import styled
from .undoing import left_as_it_is

Drawable = Tensor | Sequence[Tensor] | Mapping[Any, Tensor] | Callable[..., Any]


@overload
def draw(tensor: Drawable, *args: Any, steps: Literal[True], **options: Any) -> Player: ...
@overload
def draw(tensor: Drawable, *args: Any, steps: Literal[False] = ..., **options: Any) -> Drawing: ...
def draw(  # type: ignore[misc]
    tensor: Drawable,
    *args: Any,
    backward: bool = False,
    steps: bool = False,
    expand: bool = False,
    seed: Any = None,
    max_nodes: int = 40,
) -> Drawing | Player:
    """The values and gradients behind a tensor, a list or dict of them, or a function at `args`.

    `backward=True` shows what flows along each edge, and `steps=True` gives a list of drawings,
    which write the chain rule out for each step of the walk. Both open the layers, as `expand=True`
    does. Any output but one real number has gradients only if given a `seed`. No `.grad` changes.

    >>> "v1 = a × a" in ag.draw(lambda a: a * a, 3.0).source
    True
    """
    if max_nodes < 3:
        raise ValueError(f"max_nodes must be at least 3, not {max_nodes}.")
    if MODE.get().batch or MODE.get().tracer:
        raise TypeError("ag.draw cannot draw inside vmap or compile. Draw the result outside.")
    if callable(tensor) and (args or not hasattr(tensor, "state_dict")):  # a model alone: nn.draw
        tensor = _outputs_of(tensor, args)
    elif args:
        raise TypeError("Only a function takes arguments. Name any option: draw(y, backward=True).")
    if others := [y for y in leaves(tensor) or [tensor] if not isinstance(y, Tensor)]:
        raise TypeError(
            "ag.draw takes a tensor, a list or dict of tensors, or a function and its "
            f"arguments, not a {type(others[0]).__name__}. For a model's neurons, use nn.draw."
        )
    with using(recording=False, watcher=None, walking=True), np.errstate(all="ignore"):
        restore(map(node_of, leaves(tensor)))
        description = Description(tensor, seed, max_nodes, expand or backward or steps, steps)
        if not steps:
            return styled(description.picture(flows=backward), [])
        frames = description.walk()
    return Player(styled(frame, frames) for frame in frames)


def _outputs_of(f: Function, args: tuple[Any, ...]) -> Any:
    """`f(*args)`, recorded as inside `grad`. Each number and array of floats is a named input."""
    is_model = hasattr(f, "state_dict")

    def record(args: Any) -> Any:
        names = [name for branch in map(paths, args, parameter_names(f)) for name in branch]
        inputs = list(map(_input, leaves(args), names))
        if is_model:  # whose arguments are data
            inputs = list(map(note_origin, inputs, leaves(args)))
        as_inside_grad = using(recording=True, differentiating=True, trim=keep_all)
        with contextlib.ExitStack() as afterwards:
            for node in [node_of(x) for x in inputs if isinstance(x, Tensor) and x.requires_grad]:
                node.owner = in_use  # or a `grad` inside `f` would take it for a constant
                afterwards.callback(setattr, node, "owner", None)
            if is_model:
                afterwards.enter_context(left_as_it_is(f))
            return as_inside_grad.run(f, *rebuild(args, inputs))

    try:
        result = record(tree_map(lambda x: float(x) if type(x) is int else x, args))
    except (TypeError, AttributeError, IndexError):
        if not any(is_numbers(x) or type(x) is int for x in (*args, *leaves(args))):
            raise
        # As in NumPy, a list of numbers may stand for an array, and an int for a count or an axis.
        result = record([np.array(x) * 1.0 if is_numbers(x) else x for x in args])
    return as_output(None) if result is None else tree_map(as_output, result)


def _input(x: Any, name: str) -> Any:
    if isinstance(x, Tensor):
        x, name = x.detach(), x.name or name
    if isinstance(x, float | complex) or (hasattr(x, "__array__") and is_float(np.asarray(x))):
        return as_variable(x).named(name)
    return x.copy() if isinstance(x, np.ndarray | Tensor) else x  # `f` may write into it

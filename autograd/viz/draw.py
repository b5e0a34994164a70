"""`draw`: the computation behind a tensor, as a picture."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np

from ..mode import using
from ..tensor import Tensor
from .describe import Description
from .drawing import Drawing
from .player import Player
from .style import styled

Outputs = Tensor | Sequence[Tensor] | Mapping[Any, Tensor]


@overload
def draw(
    tensor: Outputs, *, steps: Literal[True], seed: Any = ..., max_nodes: int = ...
) -> Player: ...
@overload
def draw(
    tensor: Outputs,
    *,
    backward: bool = ...,
    expand: bool = ...,
    seed: Any = ...,
    max_nodes: int = ...,
) -> Drawing: ...
def draw(
    tensor: Outputs,
    *,
    backward: bool = False,
    steps: bool = False,
    expand: bool = False,
    seed: Any = None,
    max_nodes: int = 40,
) -> Drawing | Player:
    """The computation behind a tensor, or a list or dict of them, with its values and gradients.

    `backward=True` shows what flows along each edge, and `steps=True` gives a list of drawings,
    which write the chain rule out for each step of the walk. Both open the layers, as `expand=True`
    does. Any output but one real number has gradients only if given a `seed`. No `.grad` changes.

    >>> a = ag.Tensor(3.0, requires_grad=True, name="a")
    >>> "y = a × a" in ag.draw((a * a).named("y")).source
    True
    """
    if max_nodes < 3:
        raise ValueError(f"max_nodes must be at least 3, not {max_nodes}.")
    with using(recording=False, watcher=None, walking=True), np.errstate(all="ignore"):
        description = Description(tensor, seed, max_nodes, expand or backward or steps)
        if not steps:
            return styled(description.picture(flows=backward), [])
        frames = description.walk()
    return Player(styled(frame, frames) for frame in frames)

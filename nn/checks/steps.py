"""The slips of a training loop that an optimizer can see."""

from collections.abc import Iterable
from typing import Any

from autograd import Tensor
from autograd._shared import node_of, spend, warn


def checked_parameters(params: Any) -> list[Tensor]:
    """Each once, so that a shared parameter steps once."""
    given = list(params) if isinstance(params, Iterable) and not isinstance(params, Tensor) else []
    if not given or not all(isinstance(p, Tensor) for p in given):
        raise ValueError("An optimizer takes a list of tensors, such as model.parameters().")
    for i, p in enumerate(given):
        if op := node_of(p).op:
            warn(
                f"Tensor {i} of this optimizer will never move: it is the result of {op.name}, and "
                "not a leaf. Make the values first, as in nn.Parameter(0.01 * values)."
            )
    return list({id(p): p for p in given}.values())


def checked_gradients(optimizer: Any) -> list[Any]:
    """The gradient of each parameter, or None. An optimizer warns only of its first slip."""
    gradients, count, is_stale = [], 0, False
    for p in optimizer._params:
        gradients.append(g := p.grad)
        if g is not None:
            count += 1
            is_stale |= spend(p, g)
    if (is_stale or not count) and not optimizer._has_warned:
        optimizer._has_warned = True
        warn(
            "This step's gradient still holds the last step's, since backward() adds to .grad. "
            "Call optimizer.zero_grad() after each step, or before the next backward()."
            if is_stale
            else "step() changed nothing, since no parameter has a gradient. Call zero_grad(), "
            "loss.backward() and step() in that order, with the model's own parameters."
        )
    return gradients

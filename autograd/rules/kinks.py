"""Second derivatives at the kink of `abs` and of a norm.

There the slope is 0 by convention, and that is right for a smooth function such as `abs(x) ** 2`.
But the chain rule makes its second derivative 2 * slope**2, which would be 0 too, and is 2. So a
rule marks the kink, and a derivative that moves through the mark raises. No mark is needed where
the gradient that arrives is a constant, as in a sum of `abs`: then that term is 0 in any case.
"""

from typing import Any

import numpy as np

from ..core import Box, Function, Value
from ..messages.exits import refusal
from ..ops.operands import as_operand
from ..ops.table import Elementwise
from ..ops.tracing import opaque

_NO_CURVATURE = (
    "This second derivative passes through the kink of abs, a norm or std at 0, which has none. "
    "If the whole is smooth, write it without the kink: (z * z.conj()).real for abs(z)**2, "
    "np.sum(r**2) for norm(r)**2, np.var for np.std squared, and np.logaddexp for a softplus."
)


def past_kink(part: Value, g: Value, x: Value, is_kink: Function) -> Value:
    """`part`, which a rule has made of `g` for `x`. Only higher derivatives ask `is_kink()`."""
    if not (_is_tracked(g) and _is_tracked(x)):
        return part
    kinks = is_kink()
    return _marked(part, x, kinks) if _may_hold(kinks) else part


def with_kink_at_zero(root: Value, total_of: Function, x: Value) -> Value:
    """`root`, which is a root of the sum of powers `total_of(x)`, with its kink marked."""
    if not (_is_tracked(root) and _may_hold(root == 0)):
        return root
    # At 0 that sum has no slope to show whether `x` moves. A little to the side it has.
    x = as_operand(x)
    angles = np.arange(1.0, x.size + 1).reshape(x.shape)
    aside = np.exp(1j * angles) if x.dtype.kind == "c" else np.cos(angles)
    return _watching(root, total_of(x + aside.astype(x.dtype)))


def _is_tracked(x: Any) -> bool:
    return isinstance(x, Box) and x._tracked


def _may_hold(mask: Value) -> bool:
    return isinstance(mask, Box) or bool(mask.any())  # `vmap` and `compile` cannot tell yet


def _zeros_unless_moving(change: Value, kinks: Value) -> Value:
    moving = kinks & (change != 0)
    if moving.any():
        raise refusal(ValueError(_NO_CURVATURE))
    return np.zeros(moving.shape, change.dtype)


_zeros: Elementwise = Elementwise(
    opaque(_zeros_unless_moving, pure=True),
    lambda g, _out, _change, kinks: _zeros(g, kinks),
    None,
    name="kink",
)
_marked: Elementwise = Elementwise(
    lambda part, x, kinks: np.where(kinks, part, part),  # broadcast, as its gradient is
    lambda g, _out, _part, x, kinks: _marked(g, x, kinks),
    lambda g, _out, part, _x, kinks: _zeros(g, kinks) + _zeros(part, kinks),
    None,
    name="kink",
)


def _watched_vjp(g: Value, out: Value, _root: Value, watched: Value) -> Value:
    if not (_is_tracked(g) and _is_tracked(watched)):
        return None
    nothing = 0 * np.where(np.isfinite(g), g, 0)  # made of `g`, so that `jvp` too passes the mark
    return past_kink(nothing, g, watched, lambda: out == 0)


_watching = Elementwise(
    lambda root, watched: root, lambda g, _out, _root, _watched: g, _watched_vjp, name="kink"
)

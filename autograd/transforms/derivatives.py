"""Derivatives as functions. All are built on `vjp`, nest to any order and never touch `.grad`.

They return plain arrays, unless the value depends on a tracked tensor from outside the call: then
somebody may differentiate the result in turn, so it is a tensor in that graph.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core import Function, next_number
from ..ops.operands import to_array
from ..ops.pullback import ancestors
from ..tensor import Tensor
from ..tree import leaves, tree_map
from ..wrappers import transform
from .batched import innermost
from .linearize import as_output, as_tensor, linearize, reaches_outside

Argnums = int | Sequence[int]


def vjp(f: Function, *args: Any) -> tuple[Any, Function]:
    """`f(*args)`, and a function from that value's gradient to one gradient per argument.

    >>> value, pullback = ag.vjp(np.multiply, 2.0, 5.0)
    >>> pullback(1.0)
    (array(5.), array(2.))
    """
    return linearize(f, args)[:2]


def chosen(
    f: Function, argnums: Argnums, args: tuple[Any, ...], kwargs: Any
) -> tuple[Function, tuple[Any, ...]]:
    """`f` as a function of the chosen arguments alone, and those."""
    numbers = list(argnums) if isinstance(argnums, Sequence) else [argnums]
    if len({i % len(args) for i in numbers if -len(args) <= i < len(args)}) < len(numbers):
        raise ValueError(
            f"argnums={argnums} must name different arguments among the {len(args)} given by "
            "position. Pass the arguments to differentiate by position."
        )

    def of_chosen(*values: Any) -> Any:
        full = list(args)
        for i, value in zip(numbers, values, strict=True):
            full[i] = value
        return f(*full, **kwargs)

    return of_chosen, tuple(args[i] for i in numbers)


@transform
def value_and_grad(
    f: Function, argnums: Argnums = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives `f`'s scalar value and its gradient, as SciPy's `jac=True` wants.

    With `has_aux`, `f` returns `(value, aux)`, and the result is `((value, aux), gradient)`.

    >>> ag.value_and_grad(lambda x: x * x)(3.0)
    (array(9.), array(6.))
    """

    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        value, pullback, _ = linearize(*chosen(f, argnums, args, kwargs))
        if getattr(value, "size", None) != 1:
            found = f"shape {value.shape}" if hasattr(value, "shape") else type(value).__name__
            raise ValueError(
                f"A gradient needs a scalar, but the function returned {found}. Reduce it with "
                "np.sum, use elementwise_grad or jacobian, or return (scalar, extras) with has_aux."
            )
        gradients = pullback(None)
        return value, gradients if isinstance(argnums, Sequence) else gradients[0]

    def with_aux(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        start, aux = next_number(), None

        def value_alone(*args: Any, **kwargs: Any) -> Any:
            nonlocal aux
            pair = f(*args, **kwargs)
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise TypeError("With has_aux=True, the function must return a pair: (value, aux).")
            value, aux = pair
            return value

        value, gradient = value_and_grad(value_alone, argnums)(*args, **kwargs)
        return (value, aux if isinstance(value, Tensor) else _released(aux, start)), gradient

    return with_aux if has_aux else value_and_gradient


def _released(aux: Any, start: int) -> Any:
    """`aux` with arrays for its tensors, unless they depend on a tracked one from outside."""
    tensors = [x for x in leaves(aux) if isinstance(x, Tensor)]
    nodes = ancestors([innermost(x)._node for x in tensors if x.requires_grad], newer_than=start)
    if not tensors or reaches_outside(nodes, start):
        return aux
    return tree_map(lambda x: to_array(x._read()) if isinstance(x, Tensor) else x, aux)


@transform
def grad(f: Function, argnums: Argnums = 0, *, has_aux: bool = False) -> Function:
    """The gradient of a scalar function, nested like the argument that it belongs to.

    With `has_aux`, `f` returns `(value, aux)`, and the result is `(gradient, aux)`.

    >>> ag.grad(lambda p: p["w"] ** 2 + p["b"])({"w": 3.0, "b": 1.0})
    {'w': array(6.), 'b': array(1.)}
    """
    both = value_and_grad(f, argnums, has_aux=has_aux)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, found = both(*args, **kwargs)
        return (found, value[1]) if has_aux else found

    return gradient


@transform
def elementwise_grad(f: Function, argnums: Argnums = 0) -> Function:
    """The gradient of the sum of `f`'s outputs: each entry's slope, if `f` treats each alone.

    >>> ag.elementwise_grad(np.square)(np.array([1.0, 2.0]))
    array([2., 4.])
    """

    def total(*args: Any, **kwargs: Any) -> Any:
        result = f(*args, **kwargs)
        sums = [as_output(y).sum() for y in leaves(result) or [result]]
        return sum(sums[1:], sums[0])

    return grad(total, argnums)


def jvp(f: Function, args: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`f(*args)` and its derivative in the direction `tangents`, one per argument.

    >>> ag.jvp(np.multiply, (2.0, 5.0), (1.0, 0.0))
    (array(10.), array(5.))
    """
    if not isinstance(args, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp takes its arguments and tangents as tuples: jvp(f, (x,), (v,)).")
    value, pullback = vjp(f, *args)
    # The pullback is linear, so its own pullback, taken anywhere, is the Jacobian itself.
    anywhere = tree_map(lambda y: np.ones(y.shape, y.dtype), value)
    derivative = vjp(pullback, anywhere)[1](tuple(tangents))[0]
    if any(isinstance(x, Tensor) for x in leaves(value)):
        derivative = tree_map(as_tensor, derivative)
    return value, derivative


@transform
def hvp(f: Function) -> Function:
    """A function `(x, v, *args)` that gives the Hessian at `x` times `v`: SciPy's `hessp=`.

    >>> ag.hvp(lambda x: np.sum(x**3))(np.array([1.0, 2.0]), np.array([1.0, 1.0]))
    array([ 6., 12.])
    """
    gradient = grad(f)

    def hessian_times(x: Any, v: Any, *args: Any, **kwargs: Any) -> Any:
        return vjp(lambda x: gradient(x, *args, **kwargs), x)[1](v)[0]  # the Hessian is symmetric

    return hessian_times

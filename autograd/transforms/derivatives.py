"""Derivatives as functions. All are built on `vjp`, nest to any order and never touch `.grad`.

They return plain arrays, unless the value depends on a tracked tensor from outside the call: then
somebody may differentiate the result in turn, so it is a tensor in that graph.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays import is_float, to_array
from ..core import Function, Node, Value, next_number
from ..gradients import Pullback, ancestors, unshared
from ..marks import warn_of_cuts
from ..mode import MODE, using
from ..notes import Leaf
from ..tensor import Tensor, wrap
from ..tree import leaves, rebuild, tree_map
from ..unused import identity

_DIFFERENTIATING = using(recording=True, differentiating=True)
Argnums = int | Sequence[int]


def vjp(f: Function, *args: Any) -> tuple[Any, Function]:
    """`f(*args)`, and a function from that value's gradient to one gradient per argument.

    >>> value, pullback = ag.vjp(np.multiply, 2.0, 5.0)
    >>> pullback(1.0)
    (array(5.), array(2.))
    """
    start = next_number()
    variables = tree_map(_variable, args)
    inputs = [x._alias() for x in leaves(variables)]  # `f` may write into its arguments
    result = _DIFFERENTIATING.run(f, *rebuild(variables, leaves(variables)))
    outputs = as_output(None) if result is None else tree_map(as_output, result)
    tensors = leaves(outputs)
    from_seeds = Pullback(tensors, inputs, since=start)
    warn_of_cuts(tensors, since=start)
    nested = MODE.get().recording and any(_is_outside(node, start) for node in from_seeds.nodes)

    def pullback(g: Any) -> Any:
        recording = MODE.get().recording
        seeds: list[Any] = []
        tree_map(lambda y, seed: seeds.append(seed), outputs, g)
        found = from_seeds(seeds, recorded=nested and recording)
        if recording and (nested or any(isinstance(s, Tensor) and s._tracked for s in seeds)):
            found = [g._alias() if isinstance(g, Tensor) else wrap(g) for g in found]
            return rebuild(variables, found)
        given: set[int] = set()
        return rebuild(variables, [unshared(g, given) for g in found])

    return outputs if nested else tree_map(lambda y: to_array(y._read()), outputs), pullback


def _variable(x: Any) -> Tensor:
    """A new node for an argument, which keeps this derivative apart from all those around it."""
    is_array = type(x) is np.ndarray  # even without axes, and then it could be written into
    x = x if isinstance(x, Tensor) else Tensor(x, requires_grad=True).detach()
    if not is_float(x):
        raise TypeError(f"Only floats have gradients, and this is {x.dtype}. Use .astype(float).")
    value = np.asarray(x._read()) if is_array else x._read()
    edges = (0,) if x._tracked and MODE.get().recording else ()
    variable = wrap(value, Node(identity, value, (value,), {}, (x._node,), edges), True)
    return variable.named(x.name) if x.name else variable


def _is_outside(node: Node, start: int) -> bool:
    """Could somebody want its gradient after the call? A parameter made inside may live on."""
    return node.number < start or (type(node) is Leaf and node.owner() is not None)


def as_output(y: Any) -> Tensor:
    if y is None:
        raise TypeError("The function returned None. Return the value to differentiate.")
    output = y if isinstance(y, Tensor) else Tensor(y)
    return output if output.requires_grad or is_float(output) else output.astype(float)


def _vjp_at(f: Function, argnums: Argnums, args: Any, kwargs: Any) -> tuple[Any, Function]:
    """`vjp` in the chosen arguments: one gradient for a number, a tuple for a sequence."""
    single = not isinstance(argnums, Sequence)
    chosen: list[Any] = list(argnums) if isinstance(argnums, Sequence) else [argnums]
    if len({i % len(args) for i in chosen if -len(args) <= i < len(args)}) < len(chosen):
        raise ValueError(
            f"argnums={argnums} must name different arguments among the {len(args)} given by "
            "position. Pass the arguments to differentiate by position."
        )

    def of_chosen(*values: Any) -> Any:
        full = list(args)
        for i, value in zip(chosen, values, strict=True):
            full[i] = value
        return f(*full, **kwargs)

    value, pullback = vjp(of_chosen, *[args[i] for i in chosen])
    return value, (lambda g: pullback(g)[0]) if single else pullback


def value_and_grad(
    f: Function, argnums: Argnums = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives `f`'s scalar value and its gradient, as SciPy's `jac=True` wants.

    With `has_aux`, `f` returns `(value, aux)`, and the result is `((value, aux), gradient)`.

    >>> ag.value_and_grad(lambda x: x * x)(3.0)
    (array(9.), array(6.))
    """

    def value_and_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        value, pullback = _vjp_at(f, argnums, args, kwargs)
        if getattr(value, "size", None) != 1:
            found = f"shape {value.shape}" if hasattr(value, "shape") else type(value).__name__
            raise ValueError(
                f"A gradient needs a scalar, but the function returned {found}. Reduce it with "
                "np.sum, use jacobian or vjp, or pass has_aux=True to return (scalar, extras)."
            )
        return value, pullback(None)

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
    nodes = ancestors([x._node for x in tensors if x.requires_grad], newer_than=start)
    if not tensors or (MODE.get().recording and any(_is_outside(node, start) for node in nodes)):
        return aux
    return tree_map(lambda x: to_array(x._read()) if isinstance(x, Tensor) else x, aux)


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
        derivative = tree_map(lambda x: x if isinstance(x, Tensor) else wrap(x), derivative)
    return value, derivative


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """A function that gives every partial derivative, in shape `output.shape + input.shape`.

    >>> ag.jacobian(lambda x: x * x)(np.array([1.0, 2.0]))
    array([[2., 0.],
           [0., 4.]])
    """

    def partial_derivatives(*args: Any, **kwargs: Any) -> Any:
        value, pullback = _vjp_at(f, argnums, args, kwargs)
        outputs = leaves(value)

        def block(which: int, y: Value) -> Any:
            def row(k: int) -> Any:
                seeds = [np.zeros(z.shape) for z in outputs]
                seeds[which].flat[k : k + 1] = 1
                return pullback(rebuild(value, seeds))

            def join(*rows: Value) -> Value:
                return np.stack(rows)[: y.size].reshape(y.shape + rows[0].shape)

            return tree_map(join, *[row(k) for k in range(max(y.size, 1))])

        return rebuild(value, [block(which, y) for which, y in enumerate(outputs)])

    return partial_derivatives


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """A function that gives every second derivative.

    >>> ag.hessian(lambda x: x[0] ** 2 * x[1])(np.array([1.0, 3.0]))
    array([[6., 2.],
           [2., 0.]])
    """
    return jacobian(jacobian(f, argnums), argnums)


def hvp(f: Function) -> Function:
    """A function `(x, v, *args)` that gives the Hessian at `x` times `v`: SciPy's `hessp=`.

    >>> ag.hvp(lambda x: np.sum(x**3))(np.array([1.0, 2.0]), np.array([1.0, 1.0]))
    array([ 6., 12.])
    """
    gradient = grad(f)

    def hessian_times(x: Any, v: Any, *args: Any, **kwargs: Any) -> Any:
        return vjp(lambda x: gradient(x, *args, **kwargs), x)[1](v)[0]  # the Hessian is symmetric

    return hessian_times

"""Jacobians and Hessians: a pullback for each row, or a sweep forward for the columns."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import Function, Node, Value
from ..mode import MODE
from ..ops.operands import cast, value_of
from ..rules.elementwise import is_complex
from ..tensor import Tensor
from ..tree import leaves, rebuild, tree_map
from ..wrappers import transform
from .batched import innermost
from .derivatives import Argnums, chosen
from .linearize import as_output, as_tensor, linearize
from .sweep import Tangent, can_sweep, swept
from .trees import flatten
from .vmap import on_rows

CHUNK = 1 << 17  # entries in the largest gradient of a chunk of rows, unless the result is huge


@transform
def jacobian(f: Callable[..., Any], argnums: Argnums = 0) -> Callable[..., Any]:
    """A function that gives every partial derivative, in shape `output.shape + input.shape`.

    >>> ag.jacobian(lambda x: x * x)(np.array([1.0, 2.0]))
    array([[2., 0.],
           [0., 4.]])
    """

    def partial_derivatives(*args: Any, **kwargs: Any) -> Any:
        of_chosen, arguments = chosen(f, argnums, args, kwargs)
        inputs = outputs = None
        sources: list[Node] = []

        def real_vector(*variables: Any) -> Value:
            nonlocal inputs, outputs
            if any(map(is_complex, leaves(variables))):
                raise TypeError(
                    "jacobian and hessian need real arguments. Pass the real and imaginary parts "
                    "apart, and join them inside the function; or use vjp or jvp."
                )
            inputs = tree_map(value_of, variables[0] if np.ndim(argnums) == 0 else variables)
            sources.extend(innermost(x)._node for x in leaves(variables))
            result = of_chosen(*variables)
            outputs = as_output(None) if result is None else tree_map(as_output, result)
            parts = leaves(outputs)
            return _vector([np.stack([y.real, y.imag]) if is_complex(y) else y for y in parts])

        value, pullback, nodes = linearize(real_vector, arguments)
        matrix = _matrix(value, pullback, nodes, sources, sum(x.size for x in leaves(inputs)))
        return _blocks(as_tensor(matrix) if isinstance(value, Tensor) else matrix, outputs, inputs)

    return partial_derivatives


@transform
def hessian(f: Callable[..., Any], argnums: Argnums = 0) -> Callable[..., Any]:
    """A function that gives every second derivative.

    >>> ag.hessian(lambda x: x[0] ** 2 * x[1])(np.array([1.0, 3.0]))
    array([[6., 2.],
           [2., 0.]])
    """
    return jacobian(jacobian(f, argnums), argnums)


def _vector(tree: Any) -> Value:
    parts = leaves(tree)
    if len(parts) != 1:
        return flatten(parts)[0]
    return parts[0] if parts[0].ndim == 1 else parts[0].reshape(-1)  # no copy, and no node


def _matrix(
    value: Value, pullback: Function, nodes: list[Node], sources: list[Node], n_inputs: int
) -> Value:
    """The Jacobian of a vector, by rows or by columns, whichever are fewer."""
    widest = max([1, *[node.out.size for node in nodes if node.op]])
    step = max(CHUNK, value.size * n_inputs // 16) // max(widest, n_inputs) or 1
    reverse_only = any(getattr(node.op, "reverse_only", False) for node in nodes)
    if reverse_only or not 0 < n_inputs < value.size:
        return _rows(pullback, value, n_inputs, step)
    if nodes and _is_plain(value) and can_sweep(nodes):
        matrix = _columns(value, nodes, sources, 4 * step)  # it holds only a few at a time
        if not np.isnan(matrix).any():  # which may be 0 * inf, from an entry that is not involved
            return matrix
    # The pullback is linear, so its own pullback, taken anywhere, gives the columns.
    with np.errstate(all="ignore"):
        anywhere = np.ones(value.shape, value.dtype)
        gradient, forward, _ = linearize(lambda g: _vector(pullback(g)), (anywhere,))
    return _rows(forward, gradient, value.size, step).T


def _is_plain(y: Value) -> bool:
    """Are these just numbers, which no other transform and no tool is following?"""
    return type(y) is np.ndarray and not (MODE.get().batch or MODE.get().watcher)


def _columns(y: Value, nodes: list[Node], sources: list[Node], step: int) -> Value:
    """The change of the vector `y` with each input, for `step` of them at a time."""
    ends = [0, *itertools.accumulate(node.out.size for node in sources)]
    columns = np.zeros((ends[-1], y.size), y.dtype)
    for start in range(0, ends[-1], step):
        starts = {}
        for node, (left, right) in zip(sources, itertools.pairwise(ends), strict=True):
            if chunk := range(max(start, left), min(start + step, right)):
                seeds = np.eye(len(chunk), right - left, chunk[0] - left, node.out.dtype)
                starts[node] = Tangent(tuple(chunk), seeds.reshape(-1, *node.out.shape))
        with np.errstate(all="ignore"):  # of slopes that no output uses
            if tangent := swept(nodes, starts):
                columns[list(tangent.columns)] = tangent.changes
    return columns.T


def _rows(pullback: Function, y: Value, width: int, step: int) -> Value:
    """The gradient of each entry of the vector `y`, `step` of them at a time."""
    if y.size == 1:
        return _vector(pullback(None))[None]

    def chunk(start: int, only_nonzero: bool) -> Value:
        seeds = np.eye(min(step, y.size - start), y.size, start, y.dtype)
        return on_rows(lambda seed: _vector(pullback(seed, only_nonzero=only_nonzero)), seeds)

    # A row does not involve the other entries of `y`, so their infinite slopes must not show in it
    # as 0 * inf. Masks see to that, but take longer; so plain numbers try without them first.
    starts = range(0, y.size or 1, step)
    if not _is_plain(y):
        chunks = [chunk(start, True) for start in starts]
        return np.concatenate(chunks) if chunks[1:] else chunks[0]
    for start in starts:
        with np.errstate(invalid="ignore"):
            rows = chunk(start, False)
        rows = chunk(start, True) if np.isnan(rows).any() else rows
        if len(starts) == 1:
            return rows
        if start == 0:
            matrix = np.empty((y.size, width), rows.dtype)
        matrix[start : start + step] = rows
    return matrix


def _blocks(matrix: Value, outputs: Any, inputs: Any) -> Any:
    """The matrix cut up: for each output, a tree like the inputs."""
    top, trees = 0, []
    for y in leaves(outputs):
        bottom, left, blocks = top + y.size * (1 + is_complex(y)), 0, []
        for x in leaves(inputs):
            is_all = matrix.shape == (bottom - top, x.size)
            block = matrix if is_all else matrix[top:bottom, left : left + x.size].copy()
            block = cast(block, x.dtype)
            if is_complex(y):
                block = block[: y.size] + block[y.size :] * 1j
            blocks.append(block.reshape(y.shape + x.shape))
            left += x.size
        top = bottom
        trees.append(rebuild(inputs, blocks))
    return rebuild(outputs, trees)

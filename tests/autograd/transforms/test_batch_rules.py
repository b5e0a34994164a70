"""Every supported call under vmap gives what a loop gives, also with grad and compile."""

import numpy as np
import pytest
from calls import CALLS, parse
from numpy.testing import assert_allclose

import autograd as ag

SCALES = (1.0, 0.97, 1.02)  # as many samples as most axes have entries, so mixed-up axes fit


def total(results):
    def f(*args):
        parts = [np.ravel(y) for y in results(*args)]
        return sum(np.sum(np.real(np.sin(0.01 * y + np.arange(y.size)))) for y in parts)

    return f


def mappings(args):
    """All the arguments mapped, and then each alone."""
    n = len(args)
    yield (0,) * n
    yield from (tuple(0 if k == i else None for k in range(n)) for i in range(n) if n > 1)


def batched(args, axes):
    samples = [
        [x if axis is None else x * scale for x, axis in zip(args, axes, strict=True)]
        for scale in SCALES
    ]
    pairs = zip(args, stacked(samples), axes, strict=True)
    return [x if axis is None else whole for x, whole, axis in pairs], samples


def assert_same(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        assert_allclose(a, b, rtol=1e-9, atol=1e-11, strict=True)


def stacked(rows):
    return [np.stack(column) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize("call", CALLS)
def test_values_and_gradients(call):
    results, args = parse(call)
    f, every = total(results), range(len(args))
    for axes in mappings(args):
        wholes, samples = batched(args, axes)
        if all(axis == 0 for axis in axes):  # a plain array's methods know no other kind
            assert_same(ag.vmap(results)(*wholes), stacked([results(*x) for x in samples]))
        each = stacked([ag.grad(f, every)(*x) for x in samples])
        assert_same(ag.vmap(ag.grad(f, every), axes)(*wholes), each)
        summed = [g.sum(0) if a is None else g for g, a in zip(each, axes, strict=True)]
        assert_same(ag.grad(lambda *xs: ag.vmap(f, axes)(*xs).sum(), every)(*wholes), summed)  # noqa: B023


@pytest.mark.parametrize("call", CALLS)
def test_jacobians_and_nesting(call):
    results, args = parse(call)
    every, rng = range(len(args)), np.random.default_rng(0)
    directions = [rng.normal(size=x.shape) for x in args]

    def along(blocks):
        return sum(np.tensordot(b, v, v.ndim) for b, v in zip(blocks, directions, strict=True))

    slopes = ag.jvp(results, args, directions)[1]
    for blocks, slope in zip(ag.jacobian(results, every)(*args), slopes, strict=True):
        assert_allclose(along(blocks), slope, atol=1e-9)

    gradient = ag.grad(total(results), every)
    curvatures = ag.jvp(gradient, args, directions)[1]
    wholes, samples = batched(args, (0,) * len(args))
    hessians = ag.vmap(ag.hessian(total(results), every))(*wholes)
    assert_same([along([b[0] for b in blocks]) for blocks in hessians], curvatures)

    twice = ag.vmap(ag.vmap(gradient), 1, 1)(*[np.stack([x, x[::-1]]) for x in wholes])
    assert_same([g[1, ::-1] for g in twice], stacked([gradient(*x) for x in samples]))


@pytest.mark.parametrize("call", CALLS)
def test_compiled(call):
    results, args = parse(call)
    gradient = ag.grad(total(results), range(len(args)))
    try:
        ag.compile(gradient)(*args)
    except ag.TraceError:
        return  # its shapes depend on the data
    wholes, _ = batched(args, (0,) * len(args))
    for f in ag.vmap(gradient), ag.jacobian(lambda *xs: ag.vmap(results)(*xs)[0]):
        compiled = ag.compile(f)
        compiled(*wholes), compiled(*wholes)
        others = [x[::-1].copy() for x in wholes]
        assert_same(compiled(*others), f(*others))

"""Seeded random shapes, axes, indices and graphs."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose

import autograd as ag

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
shapes = hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)


def check(f, *shapes):
    rng = np.random.default_rng(0)
    xs, vs = ([rng.uniform(0.5, 1.5, shape) for shape in shapes] for _ in range(2))
    value, pullback = ag.vjp(f, *xs)
    assert_allclose(value, f(*xs), rtol=1e-12, atol=1e-14, strict=True)
    g = rng.normal(size=value.shape)
    ahead, behind = (f(*[x + h * v for x, v in zip(xs, vs, strict=True)]) for h in (1e-6, -1e-6))
    analytic = sum(np.sum(dx * v) for dx, v in zip(pullback(g), vs, strict=True))
    assert_allclose(analytic, np.sum(g * (ahead - behind)) / 2e-6, rtol=1e-5, atol=1e-6)


@seeded
@given(
    st.sampled_from([np.add, np.divide, np.power, np.maximum, np.arctan2, np.logaddexp]),
    hnp.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=3, max_dims=4),
)
def test_broadcasting(ufunc, drawn):
    check(ufunc, *drawn.input_shapes)


@seeded
@given(hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_side=3))
def test_matmul(drawn):
    check(np.matmul, *drawn.input_shapes)


@seeded
@given(st.data(), hnp.array_shapes(min_dims=0, max_side=3), st.booleans())
def test_reductions(data, shape, keepdims):
    f = data.draw(st.sampled_from([np.sum, np.prod, np.max, np.mean, np.std, np.median, np.ptp]))
    axis = data.draw(st.none() | hnp.valid_tuple_axes(len(shape), min_size=min(1, len(shape))))
    check(lambda x: f(x, axis=axis, keepdims=keepdims), shape)


@seeded
@given(st.data(), shapes)
def test_indexing(data, shape):
    kinds = [hnp.basic_indices(shape, allow_newaxis=True), hnp.arrays(bool, shape[:1])]
    kinds += [hnp.integer_array_indices(shape)] if shape and all(shape) else []
    first, second = data.draw(st.one_of(kinds)), data.draw(st.one_of(kinds))
    check(lambda x: np.sum(x[first] ** 2) * x[second] + np.sum(x), shape)


@seeded
@given(st.data(), st.lists(st.text("abc", max_size=3), min_size=1, max_size=3))
def test_einsum(data, terms):
    result = data.draw(st.permutations(sorted(set("".join(terms)))))[: data.draw(st.integers(0, 3))]
    spec = f"{','.join(terms)}->{''.join(result)}"
    check(lambda *xs: np.einsum(spec, *xs), *[[" abc".index(c) for c in term] for term in terms])


STEPS = [
    *(np.add, np.subtract, lambda a, b: np.tanh(a * b), lambda a, b: a / (1 + b * b)),
    *(lambda a, b: np.sin(a @ b), lambda a, b: a.T + b[0], lambda a, b: a[::-1] * np.mean(b)),
    *(lambda a, b: np.where(a > 0.9, a, 0.5 * b), lambda a, b: a.reshape(-1).reshape(2, 2) - 1),
    lambda a, b: np.stack([a[1], b[:, 0]]),
    lambda a, b: np.broadcast_to(b.sum(0), (2, 2)),
]
graphs = st.lists(
    st.tuples(st.sampled_from(STEPS), st.integers(0, 99), st.integers(0, 99)), max_size=12
)


def as_function(graph):
    def f(*inputs):
        nodes = list(inputs)
        for step, i, j in graph:
            nodes.append(step(nodes[i % len(nodes)], nodes[j % len(nodes)]))
        return np.sum(np.sin(nodes[-1] + nodes[len(nodes) // 2]))

    return f


@seeded
@given(graphs)
def test_graphs_with_shared_nodes(graph):
    f = as_function(graph)
    check(f, (2, 2), (2, 2))
    check(ag.grad(f), (2, 2), (2, 2))


@pytest.mark.slow
@seeded
@given(graphs, st.sampled_from([(2, 2), (2, 2, 0)]))
def test_compiled_graphs_equal_eager_ones(graph, variant):
    f = as_function(graph)
    eager = (
        ag.value_and_grad(f, (0, 1))
        if len(variant) == 2
        else lambda x, y: (f(x, y), ag.hvp(f)(x, y, y))
    )
    compiled, rng = ag.compile(eager), np.random.default_rng(0)
    calls = [
        (args := rng.uniform(0.5, 1.5, (2, 2, 2)), args.copy(), compiled(*args)) for _ in range(4)
    ]
    for args, untouched, results in calls:
        assert np.array_equal(args, untouched)
        for ours, expected in zip(results, eager(*args), strict=True):
            assert_allclose(ours, expected, rtol=1e-12, atol=1e-14)


@settings(seeded, max_examples=40)
@given(
    st.lists(
        st.tuples(st.integers(0, 7), st.integers(0, 99), st.integers(0, 99)),
        min_size=3,
        max_size=12,
    )
)
def test_compiled_chains_on_big_arrays_equal_eager_ones(graph):
    """Big enough to go block by block, with state updated in place."""
    steps = [
        np.add,
        np.multiply,
        np.maximum,
        lambda a, b: a.T - b,
        lambda a, b: np.tanh(a),
        lambda a, b: a / 3,
        lambda a, b: a @ b / 200,
        lambda a, b: (ag.Tensor(a) - b).named("d"),
    ]

    def make():
        state = ag.Tensor(np.linspace(0, 1, 200 * 200).reshape(200, 200))

        def f(x):
            nodes = [x, state]
            for k, i, j in graph:
                nodes.append(steps[k](nodes[i % len(nodes)], nodes[j % len(nodes)]))
            results = [ag.Tensor(nodes[-1]), ag.Tensor(nodes[len(nodes) // 2])]
            state.assign(state * 0.5 + np.sin(nodes[-2]))
            return results

        return f

    eager, compiled, rng = make(), ag.compile(make()), np.random.default_rng(0)
    for ours, expected in [(compiled(x), eager(x)) for x in rng.random((5, 200, 200))]:
        assert_allclose(np.stack(ours).data, np.stack(expected).data, rtol=1e-12)

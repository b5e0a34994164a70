"""Inside `grad`, a graph keeps only what its rules read."""

import numpy as np
import pytest
from calls import CALLS, parse
from helpers import leaf, peak_bytes
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import autograd.numpy as anp
from autograd.core import Op
from autograd.ops import lean

U = np.random.default_rng(0).random((100, 100))


def two_derivatives(call, are_all_tracked):
    results, args = parse(call)

    def f(*args):
        # A leaf's array is never let go, so each argument is a result. One sum leaves entries out.
        ys = results(*[x * ag.Tensor(1.0) for x in args])
        return sum(np.sum(np.sin(np.ravel(np.real(y)) / 99)[::step]) for y in ys for step in (1, 2))

    found = []
    for chosen in [range(len(args))] if are_all_tracked else [[i] for i in range(len(args))]:
        first = ag.grad(f, chosen)
        second = ag.grad(lambda *xs, first=first: sum(map(np.sum, first(*xs))), chosen)
        found += [*first(*args), *second(*args)]
    return found


@pytest.mark.parametrize("call", CALLS)
def test_no_rule_reads_what_it_has_given_up(call, monkeypatch):
    expected = [two_derivatives(call, together) for together in (True, False)]
    monkeypatch.setattr(lean, "LARGE", 0)
    monkeypatch.setattr(lean, "SPARED", 0)
    for together, kept in zip((True, False), expected, strict=True):
        for ours, theirs in zip(two_derivatives(call, together), kept, strict=True):
            assert_array_equal(ours, theirs)


def test_a_wrong_declaration_is_loud():
    rule = eval("lambda g, _out, _x: g * np.cos(_x)", {"np": np, "__name__": "autograd.rules"})
    with pytest.raises(RuntimeError, match="gone"):
        ag.grad(lambda u: Op(np.sin, rule)(u * 2).sum())(U)


@pytest.mark.parametrize("pure", [False, True])
def test_the_names_in_a_users_rule_promise_nothing(pure):
    sine = ag.primitive(np.sin, lambda g, _, _x: g * np.cos(_x), pure=pure)
    assert_allclose(ag.grad(lambda u: sine(u * 2).sum())(U), 2 * np.cos(2 * U))


def in_place(u):
    u[1:-1] = 0.5 * u[1:-1] + 0.25 * (u[2:] + u[:-2])
    return u


def into_zeros_with_edges(u):
    new = anp.zeros_like(u)
    new[1:-1] = 0.5 * (u[2:] + u[:-2])
    new[0] = 2 * new[1] - new[2]
    return new


def rolled_with_noise(u):
    return 0.5 * (np.roll(u, 1, 0) + u.T) + np.random.default_rng(0).random(u.shape)


def with_a_nonlinear_edge(u):
    u = 0.9 * u + np.mean(u)
    u[0] = np.sin(u[1])
    return u


@pytest.mark.parametrize(
    "step", [in_place, into_zeros_with_edges, rolled_with_noise, with_a_nonlinear_edge]
)
def test_linear_steps_keep_no_arrays(step):
    def simulate(u):
        for _ in range(100):
            u = step(u)
        return np.sum(u * u)

    assert peak_bytes(lambda: ag.grad(simulate)(U)) < 30 * U.nbytes
    u = leaf(U)
    simulate(u * 1).backward()
    assert_allclose(ag.grad(simulate)(U), u.grad)


def test_the_gradients_of_many_slices_do_not_pile_up():
    def overlaps(u):
        return sum(np.tanh(u[:, j] @ u[:, j + 1 :] / 100).sum() for j in range(99))

    assert peak_bytes(lambda: ag.grad(overlaps)(U)) < 25 * U.nbytes
    assert ag.gradcheck(overlaps, U)


def test_an_einsum_with_a_constant_keeps_no_step():
    def smoothed(u):
        for _ in range(50):
            u = np.einsum("ij,jk->ik", U, u) / 100
        return np.sum(u * u)

    assert peak_bytes(lambda: ag.grad(smoothed)(U)) < 15 * U.nbytes
    u = leaf(U)
    smoothed(u).backward()
    assert_allclose(ag.grad(smoothed)(U), u.grad)


def program(u):
    return np.mean(np.tanh(np.roll(2 * u + U, 1) - 1)[1:] + 3)


@pytest.mark.parametrize("options", [{}, {"backward": True}, {"expand": True}])
def test_a_picture_inside_grad_shows_all(options, monkeypatch):
    pictures = []

    def drawn(u):
        y = program(u)
        pictures.append(ag.draw(y, **options).source)
        return y

    ag.grad(drawn)(U)
    monkeypatch.setattr(lean, "LARGE", np.inf)
    ag.grad(drawn)(U)
    assert pictures[0] == pictures[1]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_anomaly_is_found_in_a_graph_that_was_recorded_before():
    _, pullback = ag.vjp(lambda u: np.sum(np.sqrt(u - u) + 1), U)
    with ag.detect_anomaly(), pytest.raises(ag.AnomalyError, match="sqrt"):
        pullback(1.0)

"""Operations that are made from a user's function, and sparse matrices."""

import numpy as np
import pytest
from pictures import read, texts

import autograd as ag


def boxes(*args, **options):
    return [node.lines for node in read(ag.draw(*args, **options)).nodes.values()]


def short(x):
    return ag.Drawing.number(float(x))


def filtered(w, xs):
    def step(h, x):
        h = np.tanh(w * h + 2 * x)
        return h, h * h

    last, squares = ag.scan(step, 0.5, xs)
    return last + squares.sum()


def test_a_scan_is_one_block_with_its_recurrence_and_all_its_results():
    xs = np.linspace(0, 1, 50)
    picture = read(ag.draw(filtered, 0.3, xs, backward=True))
    assert picture.nodes["n2"].lines[:5] == [
        "v1, v2: a scan ×50, for t = 0 … 49",
        "hₜ₊₁ = tanh(w × hₜ + 2 × xₜ)",
        "yₜ = hₜ₊₁ × hₜ₊₁",
        "h starts at 0.5",
        "xₜ = xs[t]",
    ]
    assert "v2, every yₜ shape (50,)" in picture.nodes["n2"].lines
    assert picture.nodes["n4"].lines[0] == "v4 = v1 + v3"
    (edge,) = [edge for edge in picture.edges if edge.ends == ("n0", "n2")]
    assert edge.lines == [short(ag.grad(filtered)(0.3, xs))]


def test_the_walk_goes_through_each_result_of_a_scan():
    xs = np.linspace(0, 1, 50)
    last = read(ag.draw(filtered, 0.3, xs, steps=True)[-1])
    assert last.nodes["n0"].lines[-1] == f"grad {short(ag.grad(filtered)(0.3, xs))}"


def test_what_varies_unrecorded_is_not_shown_as_its_first_value():
    def f(table):
        def step(s, i):
            return np.where(s > 0, s, 0) + table[i] * table[i % 5], None

        return ag.scan(step, 1.0, np.arange(40) % 5, reverse=True)[0]

    block = boxes(f, np.ones(5))[-1]
    assert block[0].startswith("v1: a reverse scan ×40")
    assert "table[iₜ] × table[…]" in " ".join(block)
    assert "where(…, sₜ, 0)" in " ".join(block)


def test_a_long_step_lists_its_operations():
    def step(x, _):
        for _ in range(20):
            x = x * np.cos(x)
        return x, None

    block = boxes(lambda x: ag.scan(step, x, length=9)[0], 0.5)[-1]
    assert block[1] == "40 operations: cos → multiply → cos → … → multiply"


def test_a_derivative_can_be_drawn_and_through_a_scan_too():
    assert boxes(ag.grad(lambda x: x**3), 2.0)[0] == ["x", "value 2", "grad 12"]
    xs = np.linspace(0, 1, 50)
    second = ag.grad(ag.grad(filtered))(0.3, xs)
    assert f"grad {short(second)}" in boxes(lambda w: ag.grad(filtered)(w, xs), 0.3)[0]


def test_a_checkpoint_is_one_box():
    inner = ag.checkpoint(lambda x: np.sin(np.sin(np.sin(x))))
    assert [box[0] for box in boxes(inner, np.ones(500))] == ["x", "v1 = checkpoint(x)"]


def test_a_solver_is_one_box():
    from autograd.scipy import integrate, optimize

    def lowest(a):
        return optimize.minimize(lambda x: np.sum((x - a) ** 2), np.zeros(2)).x

    def decay(k):
        return integrate.solve_ivp(lambda t, y: -k * y, (0, 1), [1.0]).y

    for f, x, name in ((lowest, np.ones(2), "minimize"), (decay, 0.5, "solve_ivp")):
        _, result = boxes(f, x)
        assert result[0].startswith(f"v1 = {name}(")


@pytest.mark.parametrize("steps", [False, True])
def test_a_sparse_matrix_is_written_with_its_values_and_its_shape(steps):
    from autograd.scipy import sparse

    A = sparse.csr_array(np.diag([1.0, 2.0]))
    drawing = ag.draw(lambda x: sparse.linalg.spsolve(A, A @ x).sum(), np.ones(2), steps=steps)
    words = " ".join(texts(drawing[-1] if steps else drawing))
    assert "v1 = sparse(array, (2, 2)) @ x" in words
    assert "v2 = spsolve(sparse(array, (2, 2)), v1)" in words

"""Programs with sparse matrices give SciPy's values, and derivatives that match differences."""

import copy
import pickle

import numpy
import pytest
import scipy.sparse
import scipy.sparse.linalg
from compiling import is_replayed
from helpers import leaf, peak_bytes
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import autograd.numpy as np
from autograd.scipy import sparse
from autograd.scipy.sparse.linalg import spsolve

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
FORMATS = ("csr", "csc", "coo", "dia", "bsr", "lil", "dok")
KINDS = [f"{name}_{family}" for name in FORMATS for family in ("array", "matrix")]
DENSE = numpy.array([[4.0, 0, 1, 0], [0, 3, 0, -1], [2, 0, 5, 0], [0, 1, 0, 6]])
X = numpy.array([0.5, -1.2, 2.0, 0.7])
BATCH = numpy.random.default_rng(0).normal(size=(3, 4))
SETUP = """
C = kind(DENSE)
i, j = [0, 1, 2, 3, 0, 0, 2], [0, 1, 2, 3, 2, 2, 1]
make = sparse.csr_matrix if sparse.isspmatrix(C) else sparse.csr_array
T = make((np.concatenate([x + 5, x[:3] ** 2]), (i, j)), shape=(4, 4))
M = np.outer(x, x[:2])
"""
CONSTANT = """
C @ x; x @ C; C @ M; M.T @ C; C.dot(x); C @ x[:, None]; x[None] @ C; C.T @ x; (C @ C + C) @ x
(2 * C - C.T / 3) @ x; C.tocsr()[1:, ::2] @ x[:2]; C.tocsr()[[0]] @ x; C.tocoo().astype(int) @ x
C @ [x[0], 1.0, x[1], 2.0]; (C * 1j) @ x; C @ (x * 1j + 1); C * x[0]; x[0] * C; C / x[0]; C * x
x * C; C.multiply(x); C.multiply(x[:, None]); C.multiply(np.outer(x, x)); C / x; np.abs(C) @ x
sparse.kron(C, sparse.eye(2)) @ M.ravel(); sparse.vstack([C, C]) @ x; sparse.triu(C) @ x
sparse.diags([np.ones(4), np.ones(3)], [0, 1]) @ x; kind(np.eye(4)).tocsc().power(2) @ x
C.multiply(np.ones(4)).tocsr().sin() @ x; C.copy() @ x
spsolve(C, x); spsolve(C, M); spsolve(C.T, x[:, None]); spsolve(C, x * 1j); spsolve(A=C, b=x)
C + T; T - C; C - T; C @ T; T @ C; C * T; T * C; C.multiply(T); T.multiply(C); spsolve(C + T, x)
sparse.hstack([C, T]); sparse.bmat([[T, None], [C, T.T]]); sparse.kron(C, T); sparse.kron(T, C)
kind(np.outer(x, x - 0.5)); kind(T) @ x; sparse.block_diag([C, T, M], format="csc")
"""
ASSEMBLED = """
T; T.T; -T; T @ x; x @ T; T @ M; M.T @ T; T @ X; X @ T; T.dot(x); T @ T; T.T @ T; T * T; T * x
T + T.T; T - 2 * T; sum([T, T]); T * x[0]; x[0] * T; np.float64(2) * T; T / x[2]; T.sum()
T[1:]; T[:, 1:3]; T[::-1, ::2]; T[[0, 0, 2]]; T[X > 0][:, X > 0]; T[np.ix_([0, 2], [1, 2])]; T[0, 2]
T[1, 0] + x[0]; T[1:2, :1] @ x[:1]; T.diagonal(); T.diagonal(2); T.transpose()
T.multiply(T.T); T.multiply(x); T.multiply(M[:, :1]); T.tocsc().tocoo().tolil().tocsr().copy()
(T * 1j).conj(); T.astype(complex); sparse.tril(T); sparse.triu(T, k=1, format="csr")
spsolve(T, X); spsolve(T, x); spsolve(T.T, M); spsolve(T + 1j * sparse.eye(4), x); spsolve(T, [1, 0, 0, 0])
spsolve(T[1:, 1:], x[1:], use_umfpack=False); sparse.vstack([T, T[:2]], format="csr", dtype=float)
sparse.diags(x); sparse.diags(x, 1); sparse.diags([x, x[1:]], [0, -1]); sparse.diags([x], [0])
sparse.diags([x[0], -2.0, x[1]], [-1, 0, 1], shape=(5, 5)); sparse.diags(x[:3], [-1, 0, 1], (3, 4))
sparse.diags_array([x[1:], np.ones(4)], offsets=[1, 0], format="csc"); sparse.diags(M.T, [0, 1], (4, 5))
sparse.spdiags(M.T, [0, 1], 4, 4); sparse.spdiags(x, 0, 4, 4); sparse.dia_array((M.T, [0, -1]), shape=(4, 4))
sparse.coo_array(([x[0], 1.0, x[0] * x[1]], ([0, 0, 1], [1, 1, 0]))); sparse.csc_matrix((x, ([0, 1, 1, 2], [0, 0, 0, 1])))
sparse.csr_array((x, [2, 0, 0, 1], [0, 3, 4])); sparse.csc_array((x, [2, 0, 1, 1], [0, 3, 4]), shape=(4, 2))
sparse.bsr_array((x.reshape(1, 2, 2), [1], [0, 1])); sparse.block_array([[T, M]]); sparse.kron(M, T)
sparse.kron(sparse.eye(2), T) * np.ones(8); sparse.kron(sparse.eye_array(2), T) * np.ones(8)
T.toarray() if sparse.issparse(T) and isinstance(T, make) else 0; T + scipy.sparse.eye(4); scipy.sparse.eye(4) @ T
"""  # noqa: E501
OF_ARRAYS = (
    "T.sum(0); T.sum(axis=-1); T.todense(); T + M @ M.T; M @ M.T - T; C + x; T[[0, 2], [2, 1]]"
)


def programs(text):
    return [source.strip() for line in text.splitlines() for source in line.split(";") if source]


def function(source, kind, module=sparse):
    def f(x):
        names = {**globals(), "x": x, "sparse": module, "spsolve": module.linalg.spsolve}
        names["kind"] = getattr(module, kind)
        exec(SETUP, names)
        y = eval(source, names)
        return y.toarray() if hasattr(y, "toarray") else y

    return f


def check(source, kind):
    f, plain = function(source, kind), function(source, kind, scipy.sparse)
    assert_array_equal(f(X), plain(X))
    found = f(leaf(X))
    assert found.shape == plain(X).shape
    assert_allclose(found.data, plain(X), atol=1e-13)
    assert ag.gradcheck(f, X, order=2)


@pytest.mark.parametrize("kind", ["csr_array", "coo_matrix"])
@pytest.mark.parametrize("source", programs(CONSTANT))
def test_a_constant_matrix_with_tensors(source, kind):
    check(source, kind)


@pytest.mark.parametrize("kind", KINDS)
def test_every_format_multiplies_and_solves(kind):
    check("spsolve(C * x[0] + kind(np.diag(x)), C @ x + x @ C) + spsolve(C, x)", kind)


@pytest.mark.parametrize("kind", ["csr_array", "csr_matrix"])
@pytest.mark.parametrize("source", programs(ASSEMBLED))
def test_a_matrix_of_tensors(source, kind):
    check(source, kind)


@pytest.mark.parametrize("source", programs(OF_ARRAYS))
def test_a_dense_result_is_refused_only_where_it_would_be_an_np_matrix(source):
    check(source, "csr_array")
    with pytest.raises(TypeError, match=r"np\.matrix.*csr_array"):
        function(source, "csr_matrix")(leaf(X))


@pytest.mark.parametrize("kind", ["csr_array", "dia_matrix"])
@pytest.mark.parametrize(
    "source",
    ["C @ x", "x @ C", "C.dot(M)", "M.T @ C", "T @ x", "X @ T", "(C * x[0]) @ X", "spsolve(T, x)"],
)
def test_under_the_transforms(source, kind):
    f = function(source, kind)

    def loss(x):
        return np.sum(np.sin(f(x)))

    for g in (f, ag.grad(loss), ag.grad(ag.checkpoint(loss)), ag.hessian(loss)):
        expected = [g(x) for x in BATCH]
        assert_allclose(ag.vmap(g)(BATCH), expected, atol=1e-12)
        compiled = ag.compile(g)
        assert_allclose([compiled(x) for x in [*BATCH, *BATCH]], 2 * expected, atol=1e-12)
    assert_allclose(
        ag.grad(lambda xs: ag.vmap(loss)(xs).sum())(BATCH), ag.vmap(ag.grad(loss))(BATCH)
    )


def test_third_derivatives_of_a_solve():
    def f(k):
        return spsolve(k * sparse.eye_array(2) + sparse.eye_array(2, k=1), [0.0, 1.0])[0]  # -1 / k²

    assert ag.grad(ag.grad(ag.grad(f)))(2.0) == pytest.approx(24 / 2**5)


def test_a_compiled_product_replays_and_follows_its_matrix():
    A = sparse.csr_array(DENSE)
    compiled = ag.compile(ag.grad(lambda x: np.sum((x @ A) * (A @ x))))
    for _ in range(2):
        square = A.toarray() @ A.toarray()
        for x in BATCH:
            assert_allclose(compiled(x), (square + square.T) @ x)
        assert is_replayed(compiled)
        A.data *= 2


@pytest.mark.parametrize("kind", KINDS)
def test_changing_a_matrix_after_the_forward_pass_changes_no_gradient(kind):
    A, x = getattr(sparse, kind)(DENSE), leaf(X)
    total = np.sum(A @ x) + np.sum(spsolve(A, x)) + np.sum(A * x[0] @ X)
    A *= 9
    for name in ("indices", "col", "offsets"):
        if hasattr(A, name):
            getattr(A, name)[:] = 0
    total.backward()
    expected = DENSE.sum(0) + numpy.linalg.inv(DENSE).sum(0) + [np.sum(DENSE @ X), 0, 0, 0]
    assert_allclose(x.grad, expected)


def test_changing_the_indices_after_assembly_changes_nothing():
    rows, x = numpy.arange(4), leaf(X)
    A = sparse.coo_array((x, (rows, rows)))
    rows[:] = 0
    (A @ X).sum().backward()
    assert_array_equal(x.grad, X)


def test_a_picture_has_one_box_for_each_step():
    source = ag.draw(lambda x: np.sum((sparse.diags(x) + sparse.eye(4)) @ x), X).source
    assert "diags(x)" in source and "sparse_sum(" in source and "scatter" not in source


def test_stop_gradient_stops_at_a_matrix():
    def f(x):
        return np.sum(ag.stop_gradient(sparse.diags_array(x)) @ x)

    assert_array_equal(ag.grad(f)(X), X)


def test_the_operand_of_a_primitive_may_change_too():
    times = ag.primitive(lambda A, x: A @ x, None, lambda g, out, A, x: A.T @ g)
    A, x = scipy.sparse.csr_array(DENSE), leaf(X)
    total = times(A, x).sum()
    A.data[:] = 9
    total.backward()
    assert_allclose(x.grad, DENSE.sum(0))


def test_memory_follows_the_nonzeros():
    n = 20_000  # springs in a row; as a dense matrix, 3 GB
    stretch = sparse.eye(n) - sparse.eye(n, k=-1)
    load, k = numpy.eye(1, n, n - 1)[0], numpy.linspace(1, 2, n)

    def tip(k):
        return spsolve((stretch.T @ sparse.diags(k) @ stretch).multiply(np.ones(n)), load)[-1]

    assert peak_bytes(lambda: assert_allclose(ag.grad(tip)(k), -(k**-2), 1e-5)) < 1500 * n
    assert_allclose(ag.hvp(tip)(k, numpy.ones(n)), 2 * k**-3, 1e-5)


def test_a_loop_keeps_one_copy_of_its_matrix_and_factors_it_once(monkeypatch):
    A = sparse.diags([1.0] * 41, range(-20, 21), (2000, 2000)) + 50 * sparse.eye(2000)
    calls, splu = [], scipy.sparse.linalg.splu
    monkeypatch.setattr(scipy.sparse.linalg, "splu", lambda A: calls.append(1) or splu(A))

    def f(x):
        for _ in range(30):
            x = spsolve(A, A @ x)
        return x.sum()

    assert peak_bytes(lambda: ag.grad(f)(numpy.ones(2000))) < 12 * A.data.nbytes
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("scipy.sparse.eye(4) @ x", "from autograd.scipy import sparse"),
        ("x @ scipy.sparse.eye(4)", "from autograd.scipy import sparse"),
        ("np.dot(C, x)", "`A @ t`"),
        ("scipy.sparse.linalg.spsolve(C, x)", "Use autograd.scipy.sparse.linalg.spsolve"),
        ("scipy.sparse.linalg.spsolve(T, X)", "Use autograd.scipy.sparse.linalg.spsolve"),
        ("sparse.linalg.cg(T, X)", "scipy.sparse.linalg.cg cannot"),
        ("sparse.linalg.eigsh(T, 1)", "scipy.sparse.linalg.eigsh cannot"),
        ("sparse.kronsum(T, T)", "scipy.sparse.kronsum takes no"),
        ("sparse.csgraph.laplacian(T)", "scipy.sparse.csgraph.laplacian cannot"),
        ("C.tolil().__setitem__((0, 0), x[0])", "coo_array"),
        ("C.setdiag(x)", "coo_array"),
        ("setattr(C, 'data', np.tile(x, 2))", "coo_array"),
        ("C.__imul__(x[0])", "A = A * t"),
        ("T.__setitem__((0, 0), 1)", "clear rows"),
        ("T.max()", "has no .max"),
        ("T.data", "has no .data"),
        ("T[0] @ x", "A[[i]]"),
        ("T + 1", "A number cannot"),
        ("T != T.T", "toarray"),
        ("C @ x[:3]", "(4, 4) and (3,)"),
        ("T @ T[1:]", "(3, 4)"),
        ("T + T[1:]", "do not add"),
        ("spsolve(T[1:], x)", "square"),
        ("spsolve(T, C)", "dense b"),
        ("spsolve(0 * T, x)", "singular"),
    ],
)
def test_all_else_is_refused(source, words):
    with pytest.raises((TypeError, ValueError, AttributeError, RuntimeError)) as caught:
        ag.grad(function(source, "csr_array"))(X)
    assert words in str(caught.value)


@pytest.mark.parametrize("kind", KINDS)
def test_on_plain_data_a_matrix_is_one_of_scipys(kind, tmp_path):
    ours, theirs = getattr(sparse, kind), getattr(scipy.sparse, kind)
    A = ours(DENSE)
    assert isinstance(A, theirs) and isinstance(theirs(DENSE), ours)
    assert repr(A) == repr(theirs(DENSE))
    sparse.save_npz(tmp_path / "A", A.tocsr())
    twins = [copy.deepcopy(A), pickle.loads(pickle.dumps(A)), sparse.load_npz(tmp_path / "A.npz")]
    for twin in [*twins, ours(theirs(DENSE))]:
        assert_array_equal((twin @ leaf(X)).data, DENSE @ X)

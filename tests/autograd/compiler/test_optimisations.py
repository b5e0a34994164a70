"""Each thing that the compiler does for speed or memory, seen in its source or by counting.

That the results stay right is the business of the other files here.
"""

import collections
import re
import sys
import tracemalloc

import numpy as np
import pytest
from helpers import peak_bytes

import autograd as ag
import nn
from autograd.compiler import schedule

SMALL = np.linspace(1, 2, 6)
LARGE = np.linspace(1, 2, 10_000)  # worth overwriting, but it fits in the cache
HUGE = np.linspace(1, 2, 200_000)


def replaying(f, *args, native=False):
    compiled = ag.compile(f, native=native)
    for _ in range(3):
        compiled(*args)
    return compiled


def source(f, *args, native=False):
    compiled = ag.compile(f, native=native)
    compiled(*args)
    return compiled.source


def statements(f, *args):
    """Those between the header and the `return`."""
    lines = [line.strip() for line in source(f, *args).splitlines()]
    return [line for line in lines if not line.startswith("#")][1:-1]


def calls(work):
    """How often each function runs, by its name."""
    counts = collections.Counter()

    def count(frame, event, callee):
        if event in ("call", "c_call"):
            counts[frame.f_code.co_name if event == "call" else callee.__name__] += 1

    sys.setprofile(count)
    work()
    sys.setprofile(None)
    return counts


def sines(x, count=50):
    for _ in range(count):
        x = np.sin(x) * 0.5
    return x


def training_step(optimizer, sizes=(2, 4, 2)):
    model = nn.MLP(list(sizes), rng=0)
    descent = optimizer(model.parameters(), 0.01)

    def step(x, labels):
        descent.zero_grad()
        nn.cross_entropy(model(x), labels).backward()
        descent.step()

    return step, np.ones((3, sizes[0]), np.float32), np.array([0, 1, 0])


# Fewer steps


def overwritten(x):
    y = np.cos(x)
    y[...] = np.sin(x)
    return y


@pytest.mark.parametrize(
    "f",
    [
        pytest.param(lambda x: (np.cos(x), np.sin(x))[1], id="dead code"),
        pytest.param(lambda x: np.sin(x) * 1, id="a product with 1"),
        pytest.param(lambda x: np.ones(6) * np.sin(x), id="a product with ones"),
        pytest.param(lambda x: np.sin(x.reshape(6)), id="a reshape to the same shape"),
        pytest.param(lambda x: np.sin(x.copy()), id="a copy"),
        pytest.param(overwritten, id="a write over the whole"),
    ],
)
def test_a_needless_step_is_left_out(f):
    assert statements(f, SMALL) == ["t1 = np.sin(x)"]


def test_a_repeated_call_is_made_once():
    assert source(lambda x: np.sin(x) + np.sin(x), SMALL).count("np.sin") == 1


def test_constants_are_folded_and_a_repeated_float_is_written_once():
    assert statements(lambda x: x * np.sqrt(np.zeros_like(x) + 4), SMALL) == ["t1 = x * 2.0"]


def test_small_arrays_get_whole_expressions():
    assert statements(lambda x: np.sin(x) * x + 1, SMALL) == ["t1 = np.sin(x) * x + 1"]


def test_dot_is_called_as_a_method():
    assert statements(lambda x: np.dot(x, x), SMALL) == ["t1 = x.dot(x)"]


def test_scalar_programs_run_on_floats():
    assert "np." not in "".join(statements(sines, np.float64(1))[:-1])


# Less memory


def test_a_dead_array_is_overwritten():
    compiled = replaying(sines, LARGE)
    assert peak_bytes(lambda: compiled(LARGE)) < 1.5 * LARGE.nbytes


def test_a_chain_on_huge_arrays_needs_only_blocks_beside_its_result():
    compiled = replaying(lambda x: np.sin(x) * np.cos(x) + np.exp(x) * np.log(x), HUGE)
    assert peak_bytes(lambda: compiled(HUGE)) < 1.5 * HUGE.nbytes
    assert re.search(r"\n {8}del ", compiled.source)  # and a block goes before the next is made


def test_a_view_does_not_cut_a_chain_in_two():
    assert source(lambda x: np.sin(x[1:]) * 2 + np.cos(x[:-1]), HUGE).count("for start") == 1


@pytest.mark.parametrize("name", [None, "h"])
def test_a_huge_array_is_freed_under_all_its_names(name):
    def f(x):
        h = ag.Tensor(x)
        for _ in range(8):
            h = (np.cumsum(h).named(name and "total") / 1e5).named(name)
        return h

    compiled = replaying(f, HUGE)
    assert peak_bytes(lambda: compiled(HUGE)) < 2.5 * HUGE.nbytes


def test_a_long_program_uses_its_names_again():
    def f(x):
        for _ in range(300):
            x = x * x
        return x

    assert len(set(re.findall(r"\bt\d+", source(f, np.ones(2))))) < 110


with_visible_filters = pytest.mark.skipif(
    getattr(sys.flags, "context_aware_warnings", False),
    reason="needs Python that shows its warning filters, which a free-threaded one does not",
)


@with_visible_filters
@pytest.mark.filterwarnings("default::RuntimeWarning")  # as an error, it rules out work in place
def test_old_gradients_go_before_new_ones_are_made():
    step, x, labels = training_step(nn.SGD, (1000, 500, 2))
    tracemalloc.start()  # so that it knows of the old ones
    compiled = replaying(step, x, labels)
    before = tracemalloc.get_traced_memory()[0]
    tracemalloc.reset_peak()
    assert peak_bytes(lambda: compiled(x, labels)) - before < 0.5 * 1000 * 500 * 4


@with_visible_filters
@pytest.mark.filterwarnings("default::RuntimeWarning")  # as an error, it rules out work in place
def test_a_tensor_is_updated_in_its_own_buffer():
    velocity = ag.Tensor(np.zeros_like(LARGE))
    compiled = replaying(lambda x: velocity.assign(velocity * 0.9 + x), LARGE)
    assert peak_bytes(lambda: compiled(LARGE)) < 0.5 * LARGE.nbytes


def filled(x):
    rows = ag.Tensor(np.zeros((5, len(x))))
    for i in range(4):
        rows[i] = x + i
    return rows


@pytest.mark.parametrize("x", [SMALL, LARGE])
def test_an_array_to_fill_is_made_once_and_not_stored(x):
    text = source(filled, x)
    assert (text.count("np.zeros("), text.count("np.array(")) == (1, 0)


def test_a_piece_that_is_used_after_a_write_is_copied_in_place_of_the_whole():
    def f(x):
        rows = filled(x)
        edge = rows[1, :2].copy()
        rows[1] = x
        return rows, edge * 2

    compiled = replaying(f, LARGE)
    assert compiled(LARGE)[1].tolist() == f(LARGE)[1].tolist()
    assert "np.array(" not in compiled.source


def test_a_broadcast_constant_stays_one():
    rows = np.broadcast_to(np.arange(1000.0), (1000, 1000))
    assert (
        peak_bytes(lambda: replaying(lambda x: np.vecdot(rows, x), np.ones(1000))) < rows.nbytes / 4
    )


# Native loops


def test_chains_of_arrays_and_of_scalars_become_loops():
    pytest.importorskip("numba")
    assert source(lambda x: x * 2 + x / 3, SMALL, native=True).count("def loop") == 1
    assert source(sines, np.float64(1), native=True).count("def loop") == 1


def test_a_loop_is_neither_too_long_nor_too_wide(monkeypatch):
    pytest.importorskip("numba")
    monkeypatch.setattr(schedule, "LONGEST_LOOP", 3)
    assert source(lambda x: sum([x] * 6), SMALL, native=True).count("    loop") == 2
    monkeypatch.undo()
    assert "loop" not in source(sum, [SMALL + i for i in range(70)], native=True)


# Less Python in a replay


@pytest.mark.parametrize(
    "spared", ["take", "put", "layout", "geterr", "set", "are_entangled", "outline", "__bool__"]
)
def test_a_plain_training_step_takes_no_long_way(spared):
    step, *batch = training_step(nn.SGD)
    compiled = replaying(step, *batch)
    counts = calls(lambda: compiled(*batch))
    assert (counts["step"], counts[spared]) == (1, 0)


# Less work in a trace


def test_code_is_written_only_for_the_third_call():
    compiled = ag.compile(np.sin)
    assert [calls(lambda: compiled(SMALL))["emit"] for _ in range(4)] == [0, 0, 1, 0]


@pytest.mark.parametrize("slow_way", ["tree_map", "outline", "_read_only", "parse", "as_number"])
def test_plain_arithmetic_is_traced_and_written_the_short_way(slow_way):
    def f(x):
        for _ in range(100):
            x = x * x
        return x

    assert calls(lambda: replaying(f, np.ones(2)))[slow_way] < 50


def test_a_large_constant_that_comes_again_is_hashed_once():
    counts = calls(lambda: source(lambda x: sum(x + i + LARGE for i in range(20)), LARGE))
    assert sum(n for name, n in counts.items() if "sha256" in name) == 1


def test_steps_that_make_the_same_call_share_its_description():
    compiled = ag.compile(sines)
    compiled(SMALL)
    steps = compiled.func.__self__.last._parts[0]
    assert (len(steps), len({id(step.key) for step in steps})) == (100, 2)


def test_a_line_that_frees_nothing_is_written_without_looking_for_it():
    assert calls(lambda: source(lambda x: [x + i for i in range(9)], SMALL))["results"] == 0


def test_an_array_may_have_more_axes_than_python_nests_loops():
    pytest.importorskip("numba")
    f = ag.compile(lambda x: (x * x + 1.5) * 2, native=True)
    state = np.ones((2,) * 22, np.float32)
    assert [f(state).flat[-1] for _ in range(3)] == [5, 5, 5]

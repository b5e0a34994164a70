"""Which loops leave NumPy, and what only native code has: its own `exp`, and a cache on disk."""

import os
import subprocess
import sys

import numpy as np
import pytest
from loop_cases import assert_same, plain_loop, slow_ways

import autograd as ag
from autograd.loops.lowering import running


def natively(f, *args):
    pytest.importorskip("numba")
    compiled = ag.compile(f, native=True)
    with slow_ways() as reasons:
        results = [compiled(*args) for _ in range(3)]
    assert not reasons and "in one native loop" in compiled.source
    return results[-1]


@pytest.mark.parametrize(("size", "way"), [(3, "on Python's floats"), (300, "on NumPy")])
def test_small_arrays_run_on_pythons_floats(size, way):
    compiled = ag.compile(lambda z: ag.scan(lambda z, _: (np.sin(z) * z, None), z, length=7)[0])
    compiled(np.ones(size))
    assert f"7 steps, {way}" in compiled.source


@pytest.mark.parametrize("size", [2, 200])
def test_carries_change_places(size):
    def step(carry, _):
        a, b, c = carry
        return (b, a[::-1] + c, a), b[0]

    start = tuple(np.random.default_rng(0).normal(size=(3, size)))
    assert_same(ag.scan(step, start, length=7), plain_loop(step, start, length=7))


@pytest.mark.slow
def test_carries_change_places_natively():
    def step(carry, _):
        a, b, c = carry
        return (b, a, c[::-1] + a), b[0]

    start = tuple(np.random.default_rng(0).normal(size=(3, 40)))
    found = natively(lambda start: ag.scan(step, start, length=7), start)
    assert_same(found, plain_loop(step, start, length=7))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_native_exp_and_tanh_are_within_three_units_of_the_last_place(dtype):
    sizes = np.concatenate([np.geomspace(1e-30, 1e4, 99_996), [0, np.inf, np.nan, 1e38]])
    xs = np.concatenate([sizes, -sizes]).astype(dtype).reshape(-1, 100)
    _, ys = natively(lambda xs: ag.scan(lambda _, x: (None, (np.exp(x), np.tanh(x))), None, xs), xs)
    for found, function in zip(ys, (np.exp, np.tanh), strict=True):
        exact = function(xs.astype(np.longdouble)).astype(dtype)
        is_finite = np.isfinite(exact)
        assert np.array_equal(found[~is_finite], exact[~is_finite], equal_nan=True)
        np.testing.assert_array_max_ulp(found[is_finite], exact[is_finite], 3)


@pytest.mark.slow
def test_native_integers_and_errors_are_numpys():
    def powers(n):
        return ag.scan(lambda n, _: (n * n + 1, n), n, length=9)

    assert_same(natively(powers, np.array([3])), powers(np.array([3])), 0)
    pick = ag.compile(lambda a, i: ag.scan(lambda c, i: (c + a[i], None), 0.0, i)[0], native=True)
    assert [pick(np.arange(40.0), np.array([1, -1])) for _ in range(3)] == [40, 40, 40]
    with pytest.raises(IndexError, match="index 40 is out of bounds"):
        pick(np.arange(40.0), np.array([1, 40]))


PROGRAM = """
import sys, numpy as np, autograd as ag
from numba.core import event
rate, length = float(sys.argv[1]), int(sys.argv[2])
step = lambda z, _: (z * rate, None)
decay = ag.compile(lambda z: ag.scan(step, z, length=length)[0], native=True)
with event.install_recorder("numba:compile") as compiled:
    assert np.isclose(decay(1.0), rate**length)
assert "in one native loop" in decay.source
print(len(compiled.buffer))
"""


@pytest.mark.slow
def test_a_later_process_compiles_nothing_even_for_other_numbers(tmp_path):
    pytest.importorskip("numba")

    def compilations(folder, *args):
        environment = os.environ | {"XDG_CACHE_HOME": str(folder)}
        return int(subprocess.check_output([sys.executable, "-c", PROGRAM, *args], env=environment))

    assert compilations(tmp_path, "0.9", "10") > 0
    assert compilations(tmp_path, "0.7", "20") == 0
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(b"damaged")
    assert compilations(tmp_path, "0.9", "10") > 0  # the result is still right, and native
    assert not list(tmp_path.rglob("*.nb?"))
    (tmp_path / "a file").touch()  # where no folder can be made
    assert compilations(tmp_path / "a file", "0.9", "10") > 0


@pytest.mark.slow
def test_the_cache_keeps_the_loops_that_were_used_last(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(running, "MOST_SAVED", 2)

    def saved_after(function):
        natively(lambda z: ag.scan(lambda z, _: (function(z), None), z, length=3), 0.5)
        return set(tmp_path.glob("plaingrad/*"))

    first = saved_after(np.sin)
    [second] = saved_after(np.cos) - first
    left = saved_after(np.tan)
    assert len(left) == 2 and second in left and not first & left


@pytest.mark.slow
def test_another_numba_does_not_share_the_cache(tmp_path, monkeypatch):
    numba = pytest.importorskip("numba")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for version in (numba.__version__, "another"):
        monkeypatch.setattr(numba, "__version__", version)
        running._compiled("def loop(length): pass", [])
    assert len(list(tmp_path.glob("plaingrad/*"))) == 2

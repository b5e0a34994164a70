"""Random NumPy programs, which must give the same result plain, eager and compiled.

The tests try a few seeds. For a long run: python tests/random_programs.py SECONDS [FIRST_SEED]
"""

import collections
import random
import re
import sys
import time
import warnings

import numpy as np
from numpy.testing import assert_allclose

import autograd as ag

SHAPES = [(), (), (5,), (4, 4), (3, 5), (2, 3, 2), (64, 70), (70_001,), (300, 300)]
NUMBERS = ["2", "1", "0.5", "-1.5", "1.0", "0", "s", "np.float32(3)", "np.float64(1)"]
ARITHMETIC = """A + B; A - B; A * B; A / B; A * N; N - A; A + N; N / A; -A; A ** 2; abs(A)
A * A + B; np.maximum(A, B); np.minimum(A, N); np.where(A > B, A, N)
np.where((A < 1) & ~(B < 0), A, B); np.sqrt(abs(A)); np.tanh(A); np.exp(A - B)
np.sin(A); np.log(A); A * (B > 0); abs(A) ** 1.5"""
ARRAYS = """A.sum(); A.mean(0); A.max(-1, keepdims=True); np.cumsum(A, 0); A @ B.T; A.var()
np.stack([A, B]); np.concatenate([A, B]); A.astype(np.float32); A.astype(float); A.copy()
np.zeros_like(A) + B; A[[0, 0, 1]]; np.ones(A.shape, A.dtype) * B; np.clip(A, -1, 1); A.flatten()
A.T; A.ravel(); A.reshape(-1, 1); A[I]; A[I]; A[..., 0]; A[None]; A[...]; np.swapaxes(A, 0, -1)
A.T.copy(); np.flip(A); A.real; np.split(A, [1])[1]
A - A[..., 0]; A[1:] - A[:-1]; A * A[::-1]; A + A.T; np.broadcast_to(A, B.shape)"""
WRITES = """A += B; A *= N; A -= A[::-1]; A /= B; A *= A; A[I] = B[I]; A[I] = N; A[I] += B[I]
A[1:] = A[:-1]; A[A > 0.5] = N; A[0][0] = N; A.T[0] *= 2; A[[0, 0]] += 1; A[...] = B
np.add.at(A, [0, 0], N); np.fill_diagonal(A, N); A.ravel()[I] = N; A[-1] = A[0] * B[0]"""
INDICES = ["0", "-1", "1:", ":-1", "::2", "::-1", "..., 0", ":, 1:", "0, 1", "1, ..."]


def _forms(text):
    return text.replace("\n", "; ").split("; ")


def _inputs(rng, shape, dtypes, layout, special=False):
    arrays = [np.array(rng.normal(size=shape), dtype) for dtype in dtypes]
    arrays = [
        np.array(a + 1j * rng.normal(size=shape)) if a.dtype.kind == "c" else a for a in arrays
    ]
    for array in arrays if special else ():
        places = rng.integers(0, array.size, 2)
        array.flat[places] = rng.choice([0.0, -0.0, np.inf, -np.inf, np.nan, 1e30], 2)
    if shape and layout:
        arrays[0] = np.asfortranarray(arrays[0]) if layout == 1 else arrays[0][::-1]
    return [*arrays, float(rng.normal())]


def make_program(seed):
    """Its source, and its arguments for several calls. Lines that NumPy refuses are left out."""
    choose, rng = random.Random(seed), np.random.default_rng(seed)
    shape = choose.choice(SHAPES)
    dtypes = choose.choices([np.float64, np.float32, np.complex128], [6, 4, 1], k=2)
    layout = choose.choice([0, 0, 0, 1, 2])
    calls = [_inputs(rng, shape, dtypes, layout, special=i > 3) for i in range(6)]
    values = dict(zip("xys", calls[0], strict=True), np=np)
    lines = ["a = x * 2", "b = y + x"]
    exec("\n".join(lines), values)
    names = ["x", "y", "a", "b"]
    weights = choose.choice([(1, 0, 0), (6, 3, 0), (4, 3, 2)])
    for _ in range(choose.randrange(4, 24 if shape else 60)):
        forms = choose.choices([ARITHMETIC, ARRAYS, WRITES], weights)[0]
        line = choose.choice(_forms(forms))
        recent = (names[2:] if forms is WRITES else names)[-5:]
        line = line.replace("A", choose.choice(recent)).replace("B", choose.choice(names))
        line = line.replace("None", "none").replace("N", choose.choice(NUMBERS))
        line = line.replace("none", "None").replace("I", choose.choice(INDICES))
        name = f"v{len(names)}"
        line = line if forms is WRITES else f"{name} = {line}"
        if _is_sound(line, values, name):
            lines.append(line)
            names += [name] if name in values else []
    results = ", ".join([names[-1], *choose.sample(names, 2)])
    body = "".join(f"    {line}\n" for line in [*lines, f"return {results}"])
    return f"def f(x, y, s):\n{body}", calls


def _is_sound(line, values, name):
    """Does it run, without writing into an argument or making a huge array?"""
    for argument in "xy":
        values[argument] = values[argument].view()
        values[argument].flags.writeable = False
    shapes = [np.shape(values[word]) for word in values if re.search(rf"\b{word}\b", line)]
    try:
        if any(max(shape, default=0) > 1000 for shape in shapes) and re.search(
            r"@|\.T|\[\.\.\., 0", line
        ):
            return False
        if _broadcast_size(shapes) > 4e5:
            return False
        with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
            exec(line, values)
    except (ValueError, IndexError, TypeError, np.exceptions.ComplexWarning):
        return False
    if name in values and not 0 < np.size(values[name]) <= 4e5:
        del values[name]
        return False
    return True


def _broadcast_size(shapes):
    try:
        return np.prod(np.broadcast_shapes(*shapes))
    except ValueError:
        return 0


def _assert_same(ours, expected, tolerance):
    for a, b in zip(ours, expected, strict=True):
        assert type(a) is type(b), f"{type(a)} is not {type(b)}"
        scale = np.max(np.abs(b), initial=1, where=np.isfinite(b))
        assert_allclose(a, b, rtol=0, atol=tolerance * scale, strict=True)


def _with_gradients(f):
    def differentiated(x, y, s):
        values, pullback = ag.vjp(lambda x, y: f(x, y, s), x, y)
        return *values, *pullback(values)

    return differentiated


def _with_state(f, x):
    """`f` of a tensor that it then updates, as a training step does."""
    state = ag.Tensor(x)

    def step(x, y, s):
        results = f(state.detach().data, y, s)
        fitting = [r for r in results if (r.shape, r.dtype.kind) == (x.shape, x.dtype.kind)]
        state.assign(state * 0.5 + (np.tanh(fitting[0]) if fitting else x))
        return *results[1:], state.detach().data

    return step


def check(seed, native=False):
    """Raise at any difference. Gives the ways of running it that were refused, with a reason."""
    refused = []
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        source, calls = make_program(seed)
        exec(source, namespace := {"np": np})
        f = namespace["f"]
        ways = {"plain": lambda: f, "state": lambda: _with_state(f, calls[0][0])}
        try:
            try:
                values = _with_gradients(f)(*calls[0])[:3]
            except (TypeError, ValueError, RuntimeError, UserWarning) as error:
                refused.append(f"eager: {str(error)[:50]}")
            else:
                _assert_same(map(np.asarray, values), map(np.asarray, f(*calls[0])), 1e-5)
                ways["gradient"] = lambda: _with_gradients(f)
            for way, make in ways.items():
                try:
                    _compare(ag.compile(make(), native=native), make(), calls)
                except ag.TraceError as error:
                    refused.append(f"{way}: {str(error)[:50]}")
        except Exception as error:
            error.add_note(f"seed {seed}, native={native}, {list(ways)}:\n{source}")
            raise
    return refused


def _compare(compiled, eager, calls):
    # All the calls come first, since a later one must not change an earlier result.
    results = [(compiled(*args), eager(*args)) for args in calls]
    if "ran eagerly" in compiled.source:
        raise ag.TraceError(compiled.source)
    # Single numbers may go through Python's floats, or differ as NumPy's operators and ufuncs do.
    has_scalars = not calls[0][0].shape
    for ours, expected in results:
        _assert_same(ours, expected, 1e-9 if has_scalars else 0)


if __name__ == "__main__":
    end, seed = time.time() + float(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    counts = collections.Counter()
    while time.time() < end:
        native = seed % 8 == 0  # Numba would take all the time
        counts.update(["programs"] + ["native"] * native)
        try:
            counts.update(check(seed, native))
        except Exception as error:
            counts["FAILED"] += 1
            print(seed, type(error).__name__, " ".join(str(error).split())[:200], flush=True)
        seed += 1
    print(*(f"{n:6} {what}" for what, n in counts.most_common()), sep="\n")

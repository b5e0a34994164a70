"""A mapped function that draws, counts or writes does what it would in a loop."""

import functools
import itertools
import queue
import random
import secrets
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from scipy.stats import gaussian_kde

import autograd as ag
import autograd.numpy as anp
import nn

X = np.arange(1.0, 13.0).reshape(4, 3) / 10


def looped(f):
    return lambda rows: np.stack([f(row) for row in rows])


def world(source):
    """A function of one sample with that body, and a way to see all that it could change."""
    np.random.seed(0)
    random.seed(0)
    scope = {"np": np, "ag": ag, "random": random, "__name__": "experiment"}
    scope |= {"rng": np.random.default_rng(0), "stream": itertools.count(), "n": 0, "log": []}
    scope |= {"visits": np.zeros(2), "state": types.SimpleNamespace(k=1), "memo": {}}
    scope |= {"count": ag.Tensor([0.0, 0.0])}
    exec(f"def f(x):\n    global n\n    {source}", scope)

    def afterwards():
        draws = scope["rng"].random(), np.random.random(), random.random(), next(scope["stream"])
        counts = scope["n"], scope["state"].k, scope["log"], scope["memo"]
        return *draws, *counts, scope["visits"].tolist(), scope["count"].tolist()

    return scope["f"], afterwards


EFFECTS = [
    "return x + rng.normal()",
    "return x * rng.random(3) + rng.integers(5)",
    "return x + np.random.normal()",
    "return x if random.random() < 0.8 else -x",
    "return x * next(stream)",
    "n += 1; return x * n",
    "log.append(len(log)); return x * log[-1]",
    "state.k *= 2; return x * state.k",
    "memo[len(memo)] = 1; return x * len(memo)",
    "visits[0] += 1; return x * visits[0]",
    "np.add.at(visits, 1, 1); return x * visits[1]",
    "count.assign(count + 1); return x * count[0]",
    "count[1] += 1; return x * count[1]",
    "count.data[0] += 1; return x * count[0]",
    "return ag.vmap(lambda v: v + rng.normal())(x)",
    "return ag.grad(lambda v: np.sum(v**2 * rng.normal()))(x)",
]
WAYS = {
    "alone": lambda f: f,
    "grad": lambda f: ag.grad(lambda x: np.sum(f(x) ** 2)),
    "jacobian": ag.jacobian,
    "checkpoint": lambda f: ag.grad(lambda x: np.sum(ag.checkpoint(f)(x) ** 2)),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("source", EFFECTS)
def test_it_equals_the_loop(source, way):
    f, afterwards = world(source)
    expected = WAYS[way](looped(f))(X)
    left = afterwards()
    f, afterwards = world(source)
    assert_allclose(WAYS[way](ag.vmap(f))(X), expected)
    assert afterwards() == left


@pytest.mark.parametrize("source", EFFECTS)
def test_compiled_it_equals_the_loop(source):
    def history(way):
        f, afterwards = world(source)
        mapped = way(f)
        return [mapped(X) for _ in range(4)], afterwards()

    ours, expected = history(lambda f: ag.compile(ag.vmap(f))), history(looped)
    assert_allclose(ours[0], expected[0])
    assert ours[1] == expected[1]


@pytest.mark.parametrize("seed", range(30))
def test_whatever_changes_between_calls_vmap_and_checkpoint_do_as_the_plain_function(seed):
    def history(mapped, checkpointed):
        chance = random.Random(seed)
        lines = [source.rpartition("return") for source in chance.sample(EFFECTS[:14], 2)]
        lines = [f"{before}x = np.sin({value})" for before, _, value in lines]
        lines = lines[: chance.randrange(3)]
        f, afterwards = world("; ".join([*lines, "return x * visits[0] + state.k * n + count[0]"]))
        slope = ag.value_and_grad(lambda x: np.sum(checkpointed(mapped(checkpointed(f)))(x) ** 2))
        changes = ["n = 3", "visits += 2", "visits = np.ones(2)", "state.k = -1", "count += 1"]
        found = []
        for _ in range(4):
            exec(chance.choice(changes), f.__globals__)
            found.append(slope(X))
        return ag.flatten(found)[0], afterwards()

    ours, expected = history(ag.vmap, ag.checkpoint), history(looped, lambda f: f)
    assert_allclose(ours[0], expected[0])
    assert ours[1] == expected[1]


@pytest.mark.parametrize(
    "f", [lambda x: x + np.random.default_rng().random(), lambda x: x + secrets.randbits(50)]
)
def test_each_sample_gets_its_own_numbers_from_the_system(f):
    assert len(set(ag.vmap(f)(np.zeros(4)))) == 4


class Jobs(queue.Queue):
    def __init__(self):
        super().__init__()
        for job in range(9):
            self.put(job)


@pytest.mark.parametrize(
    ("make", "number"),
    [
        (Jobs, lambda jobs: jobs.get()),
        (lambda: gaussian_kde([1.0, 2.0, 4.0]), lambda kde: kde.resample(1)[0, 0]),
        (lambda: Rotation, lambda kind: kind.random().magnitude()),
        (lambda: np.random.SeedSequence(0), lambda seeds: seeds.spawn(1)[0].generate_state(1)[0]),
        (lambda: "np.random.normal()", lambda text: eval(text)),
    ],
)
def test_each_sample_gets_its_own_number_from_a_librarys_object(make, number):
    def history(way):
        np.random.seed(0)
        source = make()
        return way(lambda x: x * number(source))(X)

    assert_allclose(history(ag.vmap), history(looped))


def test_each_sample_writes_into_a_file(tmp_path):
    name = str(tmp_path / "log")

    def logged(x):
        with open(name, "a") as file:
            file.write("called ")
        return x

    ag.vmap(logged)(X)
    assert (tmp_path / "log").read_text() == "called " * len(X)


def test_what_it_stores_are_the_samples():
    total, seen, rng = 0.0, [], np.random.default_rng(0)

    def running(x):
        nonlocal total
        total += x.sum()
        seen.append(x + rng.normal())
        return total

    assert_allclose(ag.vmap(running)(X), np.cumsum(X.sum(1)))
    assert_allclose(total, X.sum())
    assert_allclose(seen, X + np.random.default_rng(0).normal(size=(4, 1)))


def test_what_is_passed_whole_is_watched_too():
    def f(x, rng, calls):
        calls[1, 0] += 1
        return {"noisy": x + rng.normal(), "numbered": x * calls[1, 0]}

    calls = np.zeros((2, 4))[::-1, ::2]
    found = ag.vmap(f, (1, None, None), 1)(X, np.random.default_rng(0), calls)
    assert_allclose(found["noisy"], X + np.random.default_rng(0).normal(size=3))
    assert_allclose(found["numbered"], X * [1, 2, 3])


def test_a_function_without_effects_runs_once(capsys):
    rng, w, table = np.random.default_rng(0), ag.Tensor(X[0]), {"scale": X[1]}
    model = nn.Sequential(nn.Linear(3, 2, rng=rng), nn.Dropout(0.5, rng=rng))
    cached = functools.cache(lambda n: np.arange(n))

    def reading(x):
        print("called")
        noise = np.random.default_rng(1).random()
        return model(x * w.data * table["scale"] * cached(3) + noise)

    ag.vmap(reading)(X)
    assert capsys.readouterr().out == "called\n"


def test_a_draw_beside_dropout_is_noticed():
    rng = np.random.default_rng(0)
    dropout = nn.Dropout(1e-9, rng=rng)
    for f in lambda x: dropout(x) + rng.normal(), lambda x: dropout(x + rng.normal()):
        assert len(set(ag.vmap(f)(np.zeros(4)).tolist())) == 4


def test_a_primitive_has_its_effects_once_for_each_sample():
    seen, rng = [], np.random.default_rng(0)
    noted = ag.primitive(lambda x: seen.append(x[0]) or x)
    ag.vmap(noted)(X)
    assert seen == X[:, 0].tolist()
    with pytest.raises(TypeError, match=r"changes `seen`.*`rng`.*f\(x, noise\)"):
        ag.vmap(lambda x: noted(x) + rng.normal())(X)


def test_a_draw_is_no_result_that_all_samples_share():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match=r"out_axes is None.*f\(x, noise\)"):
        ag.vmap(lambda x: (x, rng.normal()), out_axes=(0, None))(X)


def normalise(row):
    row /= row.sum()
    return row[0]


@pytest.mark.parametrize("kind", [np.array, ag.Tensor])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_write_into_a_sample_reaches_the_argument(kind, axis):
    rows, expected = kind(X), X / X.sum(1 - axis, keepdims=True)
    assert_allclose(ag.vmap(normalise, axis)(rows), expected.take(0, 1 - axis))
    assert_allclose(rows, expected)


def test_an_entry_that_was_read_before_a_write_keeps_its_value():
    def f(row):
        first = row[0]
        row += row
        return first

    assert_array_equal(ag.vmap(f)(X.copy()), X[:, 0])


def test_a_write_into_a_sample_is_differentiated_and_nests():
    def loss(x, mapped):
        u = np.stack([x, x**2])
        return mapped(mapped(normalise))(u).sum() + np.sum(np.sin(u))

    assert_allclose(ag.grad(loss)(X, ag.vmap), ag.grad(loss)(X, looped))


def test_a_write_into_a_sample_beside_a_draw():
    rng, rows = np.random.default_rng(0), X.copy()
    ag.vmap(lambda row: row.__iadd__(rng.normal())[0])(rows)
    assert_allclose(rows, X + np.random.default_rng(0).normal(size=(4, 1)))


@pytest.mark.parametrize("kind", [np.array, ag.Tensor])
def test_a_write_into_an_argument_that_is_also_seen_otherwise_is_refused(kind):
    rows = kind(X)
    with pytest.raises(TypeError, match=r"also reaches.*\.copy\(\)"):
        ag.vmap(lambda row: normalise(row) + rows[0, 0])(rows)
    with pytest.raises(TypeError, match="also reaches"):
        ag.vmap(lambda row, other: normalise(row) + other)(rows, rows[::-1])
    assert_array_equal(rows, X)


def test_a_write_that_gets_round_the_read_only_flag_is_refused():
    table = np.zeros(2)
    view = np.broadcast_to(table, 2)
    with pytest.raises(ValueError, match="`view`, which is read-only"):
        ag.vmap(lambda x: np.add.at(view.base, 0, 1) or x)(X)


def test_a_sum_into_a_shared_tensor_is_refused_and_leaves_it():
    total = ag.Tensor(np.zeros(3))
    with pytest.raises(TypeError, match="add them up afterwards"):
        ag.vmap(total.__iadd__)(X)
    assert total.tolist() == [0, 0, 0]


def test_a_refusal_that_the_function_catches_is_raised_again():
    def f(x):
        try:
            return float(x[0])
        except TypeError:
            return 0.0

    with pytest.raises(TypeError, match="caught this error"):
        ag.vmap(f)(X)


def test_an_entry_written_into_plain_zeros_gets_the_advice_that_works():
    def fill(x, xp):
        out = xp.zeros(3)
        out[0] = x.sum()
        return out

    with pytest.raises(TypeError, match=r"autograd\.numpy"):
        ag.vmap(lambda x: fill(x, np))(X)
    assert_allclose(ag.vmap(lambda x: fill(x, anp))(X)[:, 0], X.sum(1))


def test_a_draw_in_machine_code_differs_for_each_sample():
    import numba

    noise = numba.njit(lambda: np.random.normal())
    noise()  # so that no Python code of Numba's runs under vmap
    assert len(set(ag.vmap(lambda x: x + noise())(np.zeros(3)))) == 3

"""`scan` gives what the plain loop gives, whatever its step does."""

import dataclasses
import itertools
import random
import time
from collections import namedtuple

import numpy as np
import pytest
from helpers import calls_in, leaf, peak_bytes
from loop_cases import assert_same, plain_loop, rolled_up, slow_ways

import autograd as ag
import nn
from autograd.tree import leaves

XS = np.random.default_rng(0).normal(size=(12, 3))
W = np.array([0.7, -0.4, 0.9])
State = namedtuple("State", "position speed")


@dataclasses.dataclass
class Box:
    value: object
    count: int


def recurrence(scan, w):
    return scan(lambda h, x: (np.tanh(h * w + x), h.sum()), np.zeros(3), XS)


def backwards(scan, w):
    return scan(lambda h, x: (np.sin(h * w) + x, h * x), w**2, XS * w, reverse=True)


def trees(scan, w):
    def step(carry, x):
        state, box = carry["state"], carry["box"]
        state = State(state.position + 0.1 * state.speed, state.speed - 0.1 * w * x["push"])
        box = Box(box.value + state.position @ x["pair"][0], box.count + 1)
        return {"state": state, "box": box}, (None, [state.speed, box.count])

    start = {"state": State(np.ones(3), np.zeros(3)), "box": Box(0.0, 0)}
    return scan(step, start, {"push": XS, "pair": (XS[::-1], None)})


def no_rows(scan, w):
    return scan(lambda z, _: (w[0] * z * (1 - z), None), 0.3, None, 15)


def no_carry(scan, w):
    return scan(lambda _, x: (None, np.exp(x * w)), None, XS)


def counter(scan, w):
    table = w[:, None] * ag.Tensor(XS[:3])

    def step(carry, x):
        i, h = carry
        return (i + 1, h * 0.5 + table[i % 3] * x + table[-1 - i // 6, ::-1] * i), i

    return scan(step, (0, np.zeros(3)), XS)


def labels(scan, w):
    table = np.exp(w[:, None] * ag.Tensor(XS[:3]))
    pairs = np.random.default_rng(1).integers(0, 3, (12, 2)).astype(np.uint8)
    return scan(lambda h, k: (np.sin(h + table[:, k[0]]), table[k, 1] * h[k[1]]), table[0], pairs)


def clock(scan, w):
    def step(carry, _):
        t, y = carry
        return (t + 0.1, y + 0.1 * np.where(t < 0.55, np.cos(t), 0.0) * w * y), t

    return scan(step, (0.0, np.ones(3)), None, 12)


def single_precision(scan, w):
    def step(carry, x):
        t, total, h = carry
        h = np.tanh(h * w.astype(np.float32) + x * t)
        return (t + 0.1, total + h.sum(), h), h

    return scan(step, (0.0, 0, np.zeros(3, np.float32)), XS.astype(np.float32))


def writes(scan, w):
    def step(h, x):
        new = np.zeros_like(h) * w
        new[0] = h[2] * w[0]
        new[1:] = np.sin(h[:2] + x[1:])
        new[1] += w[1]
        other = h * w
        other[[0, 0, 2]] = x
        return new, other

    return scan(step, w * 1.0, XS)


def ring_buffer(scan, w):
    def step(carry, x):
        i, ring = carry
        ring = ring.copy()
        ring[i % 100] = np.tanh(ring[(i - 2) % 100] * w[0] + x[0])
        return (i + 1, ring), None

    return scan(step, (0, np.ones(100) * w[1]), XS)


def delay_line(scan, w):
    def step(carry, x):
        a, b, c = carry
        return (b, c, w[0] * a + w[1] * b + x[0]), a

    return scan(step, (0.0, 0.0, 1.0), XS)


def widening(scan, w):
    return scan(lambda total, x: (total * w + x, x * w), 0.0, XS)


def widening_backwards(scan, w):
    return scan(lambda h, x: (h * w + x, h * w), np.ones(3, np.float32), XS, reverse=True)


def nested(scan, w):
    def outer(h, x):
        h, inner = scan(lambda z, k: (np.sin(z * w + x * k), z[0]), h, np.arange(10.0))
        return h, inner.sum()

    return scan(outer, np.ones(3), XS)


def leapfrog(scan, w):
    force = ag.grad(lambda q: -np.sum(w * q**2) - np.prod(np.cos(q)))

    def step(carry, _):
        q, p = carry
        p = p + 0.1 * force(q)
        return (q + 0.1 * p, p), q

    return scan(step, (np.ones(3), np.zeros(3)), None, 12)


def stopped(scan, w):
    return scan(lambda h, x: (np.sin(ag.stop_gradient(h) * w + h * x), h), W, XS)


def choices(scan, w):
    def step(carry, x):
        h, best = carry
        h = np.where(x > 0, np.sqrt(x * (x > 0)) * w, np.maximum(h, w * x)) + nn.relu(h - 0.5)
        return (np.clip(h, -2, 2), np.max(np.sin(h) + best)), h > 0

    return scan(step, (W, 0.0), XS)


def matrices(scan, w):
    def step(a, x):
        s = a @ a.T + np.diag(np.exp(w)) + np.outer(x, x)
        terms = np.linalg.slogdet(s)[1] + x @ np.linalg.solve(s, x) + np.linalg.det(s) / 100
        return np.linalg.cholesky(s) / 3 + np.linalg.inv(s), terms

    return scan(step, np.eye(3), XS)


def waves(scan, w):
    def step(z, x):
        z = np.fft.ifft(np.fft.fft(z) * np.exp(1j * w)) * np.exp(0.1j * abs(z) ** 2) + x
        return z, z.real

    return scan(step, np.ones(3, complex), XS)


def stencil(scan, w):
    def step(u, x):
        around = np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.pad(u, ((0, 0), (1, 1)))[:, 2:]
        u = u + 0.1 * w[0] * (around - 3 * u) + w[1] * np.tanh(u) * x[0]
        return u, u.mean(0)

    return scan(step, np.arange(72.0).reshape(8, 9) / 72, XS)


def mapped_inside(scan, w):
    each = ag.vmap(lambda a, b: np.sin(a * w).sum() + b)
    return scan(lambda h, x: (each(h, x), None), W, XS)


LOOPS = [recurrence, backwards, trees, no_rows, no_carry, counter, labels, clock, single_precision]
LOOPS += [writes, ring_buffer, delay_line, widening, widening_backwards, nested, leapfrog, stopped]
LOOPS += [choices, matrices, waves, stencil, mapped_inside]


def loss_of(loop, scan):
    def loss(w):
        parts = [y for y in leaves(loop(scan, w)) if not isinstance(y, int)]
        return sum(np.sum(np.sin(np.real(y * 1.0) + k)) for k, y in enumerate(parts))

    return loss


def backward(f):
    def gradient(w):
        w = leaf(w)
        f(w).backward()
        return w.grad

    return gradient


def replayed(f, **options):
    compiled = ag.compile(f, **options)

    def call(w):
        for scale in (0.9, 1.1, 0.8):
            compiled(w * scale)
        assert "ran eagerly" not in compiled.source
        return compiled(w)

    return call


BATCH = np.array([[1.0], [0.5]])
WAYS = {
    "backward": backward,
    "grad": ag.grad,
    "hessian": ag.hessian,
    "jvp": lambda f: lambda w: ag.jvp(f, (w,), (np.ones(3),)),
    "hvp": lambda f: lambda w: ag.hvp(f)(w, np.ones(3)),
    "checkpoint": lambda f: ag.grad(ag.checkpoint(f)),
    "vmap": lambda f: lambda w: ag.vmap(f)(w * BATCH),
    "vmap of grad": lambda f: lambda w: ag.vmap(ag.grad(f))(w * BATCH),
    "grad of vmap": lambda f: ag.grad(lambda w: ag.vmap(f)(w * BATCH).sum()),
    "compile": lambda f: replayed(ag.value_and_grad(f)),
}


def tolerance(loop):
    return 1e-4 if loop is single_precision else 1e-9


@pytest.mark.parametrize("loop", LOOPS)
def test_results(loop):
    with rolled_up():
        for w in (W, leaf(W)):
            found, expected = loop(ag.scan, w), loop(plain_loop, w)
            assert_same(found, expected, tolerance(loop))
            for a, b in zip(leaves(found), leaves(expected), strict=True):
                if loop not in (widening, trees, delay_line):  # there a first step is plainer
                    assert type(a) is type(b)
                assert getattr(a, "requires_grad", False) == getattr(b, "requires_grad", False)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("loop", LOOPS)
def test_transforms(loop, way):
    reference = ag.value_and_grad if way == "compile" else WAYS[way]
    with rolled_up():
        found = WAYS[way](loss_of(loop, ag.scan))(W)
    assert_same(found, reference(loss_of(loop, plain_loop))(W), tolerance(loop))


@pytest.mark.slow
@pytest.mark.parametrize("loop", LOOPS)
def test_native_gradients(loop):
    pytest.importorskip("numba")
    with rolled_up():
        found = replayed(ag.value_and_grad(loss_of(loop, ag.scan)), native=True)(W)
    assert_same(found, ag.value_and_grad(loss_of(loop, plain_loop))(W), tolerance(loop))


def test_a_fourth_derivative():
    def power(x):
        return ag.scan(lambda y, _: (y * x, None), 1.0, length=6)[0]

    assert ag.grad(ag.grad(ag.grad(ag.grad(power))))(2.0) == 6 * 5 * 4 * 3 * 2**2


@pytest.mark.parametrize("outputs", [2, 12])
def test_jacobians_wide_and_tall(outputs):
    def jacobian(scan):
        return ag.jacobian(lambda w: recurrence(scan, w)[1][-outputs:])(W)

    with rolled_up():
        assert_same(jacobian(ag.scan), jacobian(plain_loop))


@pytest.mark.parametrize("mapped", ["rows", "carry", "closure", "only the ys"])
@pytest.mark.parametrize("order", [1, 2])
def test_each_sample_has_its_own_gradient_of_what_all_share(mapped, order):
    def gradients(scan):
        def loss(w, v):
            def step(h, x):
                h = np.tanh(h * np.exp(w) + x * (v if mapped == "closure" else 1))
                return h, h * (v if mapped == "only the ys" else 1)

            start, rows = v if mapped == "carry" else np.ones(3), XS * w
            return np.sum(scan(step, start, rows * v if mapped == "rows" else rows)[1] ** 2)

        derivative = ag.grad(loss) if order == 1 else ag.hessian(loss)
        return ag.vmap(ag.vmap(derivative, (None, 0)), (None, 0))(W, XS.reshape(2, 6, 3))

    with rolled_up():
        assert_same(gradients(ag.scan), gradients(plain_loop))


def test_a_primitive_under_vmap_leaves_the_loop_rolled_up():
    def gradients(scan):
        def loss(w):
            return scan(lambda h, x: (nn.softmax(h * w + x), None), W, XS)[0][0]

        return ag.vmap(ag.grad(loss))(W * BATCH)

    with rolled_up():
        assert_same(gradients(ag.scan), gradients(plain_loop))


def test_a_closed_over_module_trains_alike_compiled_or_not():
    def trained(scan, transform):
        cell = nn.MLP([3, 5, 3], rng=0)
        optimizer = nn.SGD(cell.parameters(), lr=0.05)

        def update(xs, rate):
            optimizer.zero_grad()
            _, ys = scan(lambda h, x: (np.tanh(cell(h + x)) * rate + xs[0], h), np.zeros(3), xs)
            (ys**2).mean().backward()
            optimizer.step()

        update = transform(update)
        for k in range(1, 6):
            update(XS / k, 1 / k)
        return dict(cell.state_dict())

    expected = trained(plain_loop, lambda f: f)
    with rolled_up():
        assert_same(trained(ag.scan, lambda f: f), expected, 1e-4)
        assert_same(trained(ag.scan, ag.compile), expected, 1e-4)


def test_the_way_back_sees_what_the_step_saw():
    w, total, shift = leaf(1.0), 0, np.zeros(1)
    for k in (1.0, 2.0, 3.0):
        shift += 1
        total += ag.scan(lambda c, _: (c * w * k + shift[0], None), 1.0, length=2)[0]  # noqa: B023
    with ag.no_grad():
        w -= 1
    total.backward()
    assert w.grad == sum(2 * k * k + k * k for k in (1, 2, 3))


def test_other_weights_need_no_new_code():
    def loss(w):
        return ag.scan(lambda h, x: (np.sin(np.dot(w, h) + np.mean(w) * x), None), W, XS)[0].sum()

    first, second, third = (calls_in(lambda k=k: ag.grad(loss)(XS[k : k + 3])) for k in range(3))
    assert second == third < first / 2


def test_a_picture_shows_the_calls_that_the_step_made():
    w = leaf(W, name="w")
    ys = ag.scan(lambda h, x: (np.sin(h * w), np.linalg.norm(h) * np.mean(w)), W, XS)[1]
    assert "norm(hₜ) × mean(w)" in ag.draw(ys.sum()).source


@pytest.mark.parametrize("lengths", [(3,), (2, 9)])
def test_a_rule_is_read_anew_at_each_call(lengths):
    slope = 1.0
    double = ag.primitive(lambda x: 2 * x, lambda g, out, x: g * slope, pure=True)

    def doubled(x, length, *inner):
        def step(c, _):
            return doubled(c, *inner) if inner else double(c), None

        return ag.scan(step, x, length=length)[0]

    with rolled_up():
        assert ag.grad(doubled)(1.0, *lengths) == 1
        slope = 2.0
        assert ag.grad(doubled)(1.0, *lengths) == 2 ** np.prod(lengths)


def test_a_step_may_write_into_its_carry_and_its_row():
    def step(h, x):
        x *= 2
        h += x
        return h, h

    start, xs = np.zeros(3), XS.copy()
    assert_same(ag.scan(step, start, xs)[1], 2 * np.cumsum(XS, 0))
    assert not start.any() and np.array_equal(xs, XS)


# Steps that cannot be traced


def counting():
    count = itertools.count()
    return lambda h, x: (h + x * next(count), h)


def counting_in_a_cell():
    count = 0

    def step(h, x):
        nonlocal count
        count += 1
        return h + x * count, h

    return step


def appending():
    history = []

    def step(h, x):
        history.append(h * x)
        return h + sum(history), h

    return step


def drawing():
    rng = np.random.default_rng(0)
    return lambda h, x: (h * rng.normal() + x, h)


def drawing_globally():
    np.random.seed(0)
    random.seed(0)
    return lambda h, x: (h * np.random.rand() + random.random(), h)


def dropping():
    dropout = nn.Dropout(0.5, rng=0)
    return lambda h, x: (dropout(h + x), h)


def branching():
    return lambda h, x: (h * 2 if h[0] > x[0] else h + x, h)


def looking_up():
    return lambda h, x: (h * W[np.argmax(x)], h)


def masking():
    return lambda h, x: (h + np.sum(h[x > 0]), h)


def updating_a_tensor():
    total = ag.Tensor(np.zeros(3))

    def step(h, x):
        total.assign(total + x)
        return h * total, h

    return step


def catching():
    def step(h, x):
        try:
            return h * float(x[0]), h
        except Exception:
            return h, h

    return step


def growing():
    return lambda h, x: (np.concatenate([h, h[-1:] * x[0]]), h.sum())


def impure():
    cube = ag.primitive(lambda x: np.clip(x, -1, 1) ** 3, lambda g, out, x: 3 * g * x * x)
    return lambda h, x: (cube(h * x), h)


@pytest.mark.parametrize(
    "make",
    [
        *(counting, counting_in_a_cell, appending, drawing, drawing_globally, dropping, branching),
        *(looking_up, masking, updating_a_tensor, catching, growing, impure),
    ],
)
@pytest.mark.parametrize("reverse", [False, True])
def test_a_step_that_cannot_be_traced_runs_in_a_plain_loop(make, reverse):
    def gradient(scan):
        return ag.value_and_grad(lambda h: np.sin(scan(make(), h, XS, reverse=reverse)[1]).sum())(W)

    assert_same(gradient(ag.scan), gradient(plain_loop))


@pytest.mark.parametrize("source", [lambda: np.random.default_rng().random(), time.perf_counter_ns])
def test_a_step_gets_new_numbers_from_the_system(source):
    assert len(set(ag.scan(lambda c, _: (c, c + source()), 0.0, length=20)[1].tolist())) == 20


def test_an_effect_may_not_show_in_the_first_step():
    total = 0.0

    def step(c, x):
        nonlocal total
        total += x
        return c + x, None

    assert ag.scan(step, 1.0, np.arange(5.0))[0] == 11
    assert (total, type(total)) == (10, np.float64)


def test_a_rule_that_cannot_be_traced_runs_in_a_plain_loop():
    clipped = ag.primitive(lambda x: 3 * x, lambda g, out, x: 3 * g if g < 5 else g, pure=True)
    assert ag.grad(lambda x: ag.scan(lambda c, _: (clipped(c), None), x, length=5)[0])(1.0) == 9


def test_the_log_says_why_a_loop_is_slow():
    with slow_ways() as reasons:
        ag.scan(branching(), W, XS)
    assert "a branch on the truth" in reasons[0]
    assert "docs/loops.md" in reasons[0] and "cannot replay" not in reasons[0]


@pytest.mark.parametrize(
    "term",
    [
        lambda k, _: 2**-k,  # an integer at first
        lambda _, factorial: 1 / factorial,  # which outgrows NumPy's integers
        lambda k, _: np.repeat(0.5, k % 3 + 1).sum(),
        lambda k, _: np.linalg.eigvals(np.eye(2)[::-1] * np.stack([1, 2.5 - k])).real.max(),
    ],
)
@pytest.mark.parametrize("way", [ag.value_and_grad, WAYS["compile"]])
def test_a_later_step_may_give_another_type_or_shape(term, way):
    def series(scan, x):
        def step(carry, _):
            k, factorial, total = carry
            return (
                k + 1,
                factorial * (k + 1) if grows else 1,
                total * x + term(k, factorial),
            ), None

        return scan(step, (0, 1, 0.0), None, 25)[0][2]

    grows = term(1, 1) != term(1, 2)
    assert_same(
        way(lambda x: series(ag.scan, x))(0.9), ag.value_and_grad(series, 1)(plain_loop, 0.9)
    )


def test_a_step_may_read_entries_in_the_order_of_their_memory():
    arguments = lambda c, _: (c + 1, c.ravel("K")), np.asfortranarray(XS), None, 3
    assert_same(ag.scan(*arguments), plain_loop(*arguments))


def test_integers_behave_as_in_the_loop():
    def factorial(carry, _):
        return (carry[0] + 1, carry[0] * carry[1]), None

    assert ag.scan(factorial, (1, 1), length=25)[0] == plain_loop(factorial, (1, 1), length=25)[0]
    for start in (np.array([200], np.uint8), np.array([3], np.int32), np.array([3])):
        for step in (lambda n, _: (n * n + 7, n), lambda n, _: (n - 100, n // 7 % 3)):
            assert_same(ag.scan(step, start, length=9), plain_loop(step, start, length=9), 0)


def test_floats_behave_as_numpys():
    def step(c, x):
        return c + 1 / x, np.log(x)

    xs = np.array([1.0, 2.0, 0.0, -1.0, 3.0])
    with pytest.warns(RuntimeWarning):
        assert_same(ag.scan(step, 0.0, xs), plain_loop(step, 0.0, xs))
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        ag.scan(step, 0.0, xs)


def test_an_error_in_a_later_step_is_the_loops():
    with pytest.raises(IndexError, match="index 3 is out of bounds"):
        ag.scan(lambda c, i: (c + leaf(W)[i], None), 0.0, np.arange(5))
    with pytest.raises(np.linalg.LinAlgError):
        ag.scan(
            lambda c, x: (c + np.linalg.inv(np.eye(2) * x), None), np.eye(2), 2.0 - np.arange(5)
        )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((recurrence, 0.0), "Pass length="),
        ((recurrence, 0.0, (XS, W)), r"lengths \[12, 3\]"),
        ((recurrence, 0.0, XS, 5), "and length is 5"),
        ((recurrence, 0.0, None, 0), "at least one step"),
        ((recurrence, 0.0, XS[:0]), "at least one step"),
        ((recurrence, 0.0, [1.0, 2.0]), r"pass np.array\(xs\)"),
        ((0.0, recurrence, XS), "Pass the step first"),
        ((lambda c, x: c + x, 0.0, XS), "return carry, None"),
        ((lambda c, x: (c + x, c), 0.0, XS), "Give the first carry the shape"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ag.scan(*arguments)


# Time and memory


def pendulum(length, size):
    def loss(w):
        def step(z, _):
            for _ in range(8):
                z = z + 0.01 * np.sin(z * w)
            return z, None

        return ag.scan(step, np.linspace(0, 1, size), length=length)[0].sum()

    return lambda: ag.grad(loss)(0.5)


@pytest.mark.parametrize("size", [2, 500])
def test_memory_is_that_of_the_carries(size):
    for length in (100, 1000):
        pendulum(length, size)()
    growth = peak_bytes(pendulum(1000, size)) - peak_bytes(pendulum(100, size))
    assert growth < 1.2 * 900 * size * 8 + 5000


def test_the_work_grows_as_the_length():
    pendulum(10, 2)()
    short, middle, long = (calls_in(pendulum(length, 2)) for length in (10, 100, 1000))
    assert long - middle == pytest.approx(10 * (middle - short), rel=0.02)
    assert long - middle < 900 * 2 * 60  # just the calls of `math`


def test_a_scan_of_scans_keeps_few_carries():
    def loss(w, outer, inner):
        def block(z, _):
            return ag.scan(lambda z, _: (z + 0.01 * np.sin(z * w), None), z, length=inner)

        return ag.scan(block, np.linspace(0, 1, 2000), length=outer)[0].sum()

    gradient = ag.grad(loss)
    assert_same(gradient(0.5, 20, 20), gradient(0.5, 400, 1))
    flat, square = (peak_bytes(lambda n=n: gradient(0.5, *n)) for n in ((400, 1), (20, 20)))
    assert square < flat / 4

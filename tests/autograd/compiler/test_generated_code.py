import gc
import itertools
import traceback
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from calls import CALLS, parse
from compiling import counting_runs
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import nn

DATA_DEPENDENT = ("m[m > 0]", "m[:, v > 0]", "u[np.where(u > 0)]")


@pytest.mark.parametrize("call", CALLS)
def test_the_table_compiles(call):
    results, args = parse(call)

    def eager(*xs):
        values, pullback = ag.vjp(results, *xs)
        return [*values, *pullback([np.cos(y) for y in values])]

    compiled = ag.compile(eager)
    if call in DATA_DEPENDENT:
        with pytest.raises(ag.TraceError):
            compiled(*args)
        return
    for factor in (1, 0.9, 1.05, 0.6):
        xs = [np.array(x * factor) for x in args]
        if "arccosh" in call:
            xs = [x + 1 for x in xs]
        for ours, expected in zip(compiled(*xs), eager(*xs), strict=True):
            assert_allclose(ours, expected, rtol=1e-12, atol=1e-14, strict=True)


OPTIMIZERS = {
    "sgd": lambda p: nn.SGD(p, 0.1),
    "nesterov": lambda p: nn.SGD(p, 0.1, 0.9, 0.01, nesterov=True),
    "adam": lambda p: nn.Adam(p, 0.01, weight_decay=0.01),
}


def training_run(prepare, make_optimizer, sizes, batch, clears):
    """All that a user can see of a run in which they meddle between the steps."""
    model = nn.MLP(sizes, dropout=0.3, rng=0)
    optimizer, rng, seen = make_optimizer(model.parameters()), np.random.default_rng(0), []
    weight, bias = model.parameters()[:2]

    @prepare
    def step(x, y):
        if clears:
            optimizer.zero_grad()
        loss = nn.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    meddling = {
        4: lambda: setattr(optimizer, "lr", 0.03),
        5: lambda: weight.assign(weight.data * 0.5),
        6: lambda: bias.data.fill(0.1),
        7: model.eval,
        11: model.train,
        12: lambda: setattr(bias, "requires_grad", False),
        16: lambda: setattr(bias, "requires_grad", True),
        17: model.zero_grad,
    }
    for i in range(24):
        meddling.get(i, list)()
        n = 3 if i % 5 == 4 else batch
        earlier = np.sum(weight * weight) if i % 2 else None
        seen += [weight.data if i % 3 else weight.detach()] if i % 4 == 0 else []
        seen += [step(rng.random((n, sizes[0])), rng.integers(0, 3, n)), weight.grad, bias.grad]
        if earlier is not None:
            earlier.backward()
    return [x.data if isinstance(x, ag.Tensor) else x for x in [*seen, *model.parameters()]]


@pytest.mark.filterwarnings("ignore:This step's gradient still holds")
@pytest.mark.parametrize("clears", [True, False])
@pytest.mark.parametrize(("sizes", "batch"), [([4, 5, 3], 8), ([100, 1000, 3], 300)])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_whole_step_equals_eager_mode(optimizer, sizes, batch, clears):
    runs = [
        training_run(f, OPTIMIZERS[optimizer], sizes, batch, clears)
        for f in (ag.compile, nn.identity)
    ]
    for ours, expected in zip(*runs, strict=True):
        assert_array_equal(ours, expected, strict=True)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_scalar_parameter(optimizer):
    def run(prepare):
        w = nn.Parameter(2.0)
        descent = OPTIMIZERS[optimizer]([w])
        step = prepare(lambda: np.sin(w).backward() or descent.step() or descent.zero_grad())
        return [step() or (w.data if i % 2 else w.item()) for i in range(6)]

    assert run(ag.compile) == run(nn.identity)


def test_updates_written_by_hand():
    def run(prepare):
        a, b = nn.Parameter([1.0, 2.0]), nn.Parameter(3.0)

        @prepare
        def step(x, lr):
            np.sum((a * x + b) ** 2).backward()
            g = a.grad
            g *= 1 / np.linalg.norm(g.ravel())
            a.data -= lr * a.grad
            with ag.no_grad():
                b.__isub__(lr * b.grad)
            a.grad = b.grad = None

        for i in range(6):
            step(np.array([1.0, i]), 0.01 * i)
        return [*a.data, b.item()]

    assert run(ag.compile) == run(nn.identity)


def test_python_runs_twice_for_each_kind_of_call():
    def scaled(x, k=2.0):
        return x * k

    f = ag.compile(scaled)
    with counting_runs(scaled) as runs:
        for i in range(5):
            assert f(np.ones(2), k=float(i))[0] == i
            assert f(np.ones(2, np.float32), k=2.0).dtype == np.float32
    assert runs == {"traced": 4}


def test_tensor_arguments():
    @ag.compile
    def f(a, b):
        y = np.sum(a * a * b)
        y.backward()
        return y

    for value in (1.0, 2.0, 3.0, 4.0):
        a, b, same = (ag.Tensor([value], requires_grad=True) for _ in range(3))
        assert f(a, b).item() == value**3
        f(same, same)
        assert (a.grad, b.grad, same.grad) == (2 * value**2, value**2, 3 * value**2)


def test_results_are_the_callers_own():
    state = ag.Tensor(np.zeros(2))

    @ag.compile
    def f(x):
        state.assign(state + x)
        doubled = x * 2
        return x, doubled, doubled, doubled[:], np.ones(2), state.data

    x = np.ones(2)
    arrays = [x] + [y for _ in range(4) for y in f(x)]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])
    assert all(a.flags.writeable for a in arrays)
    assert [a[0] for a in arrays[6::6]] == [1, 2, 3, 4]


def test_labels_are_checked_at_every_call_before_anything_changes():
    model = nn.Linear(2, 3, rng=0)
    optimizer = nn.Adam(model.parameters())

    @ag.compile
    def step(x, y):
        optimizer.zero_grad()
        nn.cross_entropy(model(x), y).backward()
        optimizer.step()

    for label in (0, 1, 2):
        step(np.ones((1, 2)), np.array([label]))
    before = model.state_dict()
    for label in (-1, 3):
        with pytest.raises(ValueError, match=f"label {label}") as caught:
            step(np.ones((1, 2)), np.array([label]))
    assert "_labels(y, 3)" in "".join(traceback.format_exception(caught.value))
    assert_array_equal(model.weight.data, before["weight"])


def test_a_users_primitive_runs_at_every_replay():
    def run(prepare):
        rng = np.random.default_rng(0)
        noisy = ag.primitive(
            lambda x: x * rng.random() if x[0] > 2 else x,
            lambda g, out, x: g * float(out[0] / x[0]),
        )
        f = prepare(ag.grad(lambda x: np.sum(noisy(x) + noisy(x))))
        return [f(np.array([float(i)]))[0] for i in range(1, 7)]

    assert run(ag.compile) == run(nn.identity)


def in_place(x):
    x += 1


def with_a_fallback(x):
    try:
        return np.linalg.inv(0 * x[:1, None])
    except np.linalg.LinAlgError:
        return x


def through_a_view(x):
    y = x * 2
    view = y[:1]
    view += 1
    return y


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "branch"),
        (lambda x: ag.Tensor(x).sum().item(), r"\.item\(\)"),
        (lambda x: float(x[0]), "float"),
        (lambda x: round(x[0], 1), "round"),
        (lambda x: np.asarray(x), "plain array"),
        (lambda x: x[x > 0], "shape depends"),
        (lambda x: ag.Tensor(x)[x > 0], "shape depends"),
        (lambda x: x[: x.argmax()], "shape depends"),
        (lambda x: np.unique(x), "shape depends"),
        (lambda x: np.zeros(x.argmax()), "size"),
        (lambda x: x.sort(), r"\.sort"),
        (lambda x: np.copyto(np.zeros(2), x), "write"),
        (lambda x: np.clip(x * 3, -1, 1, x * 2), "write"),
        (lambda x: np.nan_to_num(x * 3, False), "write"),
        (lambda x: np.fill_diagonal(x[None], 0), "write"),
        (lambda x: in_place(x[1:]), "write"),
        (lambda x: {0: 1.0}.get(x.argmax(), 2.0), "dict key"),
        (with_a_fallback, "caught exception"),
        (in_place, "write"),
    ],
)
def test_what_a_replay_could_not_repeat_is_refused(f, message):
    x = np.array([1.0, 2.0])
    with pytest.raises(ag.TraceError, match=rf"{message}.*test_generated_code\.py:\d+"):
        ag.compile(f)(x)
    assert x.tolist() == [1, 2]


def handed_back_in_a_tuple(x, s):
    h = x * 2
    return np.stack([np.broadcast_arrays(h, x)[0] + 1, h])


@pytest.mark.parametrize(
    "f",
    [
        handed_back_in_a_tuple,
        lambda x, s: through_a_view(x),
        lambda x, s: in_place((y := np.zeros_like(x))[1:]) or y,
        lambda x, s: in_place(np.split(y := x * 2, 2)[1]) or y,
        lambda x, s: np.linspace(ag.Tensor(x, dtype=np.float32), s, 4).data,
        lambda x, s: in_place((y := x * 2).astype(float, copy=False)) or y,
        lambda x, s: x * s if np.isscalar(s) and isinstance(x, np.ndarray) else x + s,
        lambda x, s: np.append(ag.Tensor(x), s).data,
        lambda x, s: np.hstack([*divmod(-x, 0.4), *divmod(7, x), *divmod(s, 2)]),
        lambda x, s: np.stack(np.linalg.slogdet(np.diag(x))),
    ],
)
def test_aliases_and_types_are_as_in_eager_mode(f):
    compiled = ag.compile(f)
    for s in (0.5, 1.5, 2.5, 3.5):
        assert_array_equal(compiled(np.full(2, s), s), f(np.full(2, s), s), strict=True)


def test_a_shape_that_changes_later_is_refused_then():
    f = ag.compile(lambda x, counts: 6 / len(np.repeat(x, counts)))
    for _ in range(3):
        assert f(np.array([1.0, 4.0]), np.array([2, 1])) == 2
    with pytest.raises(ag.TraceError, match="shape depends"):
        f(np.array([1.0, 4.0]), np.array([2, 2]))


def test_hidden_state_runs_eagerly_and_each_effect_happens_once():
    counter, rng, w = itertools.count(), np.random.default_rng(0), ag.Tensor(0.0)
    box = {"tensor": ag.Tensor(1.0), "array": np.zeros(())}

    def rebinding(key):
        def f(x):
            box[key] = box[key] + x
            return x

        return f

    for f in (lambda x: x * next(counter), lambda x: x + rng.random(1), *map(rebinding, box)):
        compiled = ag.compile(lambda x, f=f: w.assign(w + 1) or f(x))
        before = w.item()
        for _ in range(5):
            compiled(np.ones(()))
        assert (w.item(), "eagerly" in compiled.source) == (before + 5, True)
    assert (next(counter), box["tensor"].item(), box["array"]) == (5, 6, 5)
    assert rng.random() == np.random.default_rng(0).random(6)[-1]


@pytest.mark.parametrize(("make", "slope"), [(lambda w: w * 2, 4), (lambda w: w, 2)])
def test_an_argument_that_is_tied_to_a_closed_over_tensor_runs_eagerly(make, slope):
    w = ag.Tensor(1.0, requires_grad=True)
    f = ag.compile(lambda x: (x * w).backward())
    for argument in [ag.Tensor(0.0, requires_grad=True)] * 4 + [make(w)] * 4:
        f(argument)
    assert (w.grad, "eagerly" in f.source) == (4 * slope, True)


def test_an_argument_from_pandas_runs_eagerly():
    f = ag.compile(lambda x: (x * 2).sum())
    assert [f(pd.Series([1.0, np.nan])) for _ in range(4)] == [2] * 4
    assert ".to_numpy()" in f.source


def test_compiled_functions_nest_and_differentiate():
    cube = ag.compile(lambda x: x**3)
    outer = ag.compile(lambda x: cube(x) + ag.grad(cube)(x))
    assert [outer(float(x)) for x in range(4)] == [0, 4, 20, 54]
    assert ag.gradcheck(cube, 2.0)


def test_the_source_is_simplified_and_marked():
    w = nn.Parameter([1.0, 2.0], name="w")
    optimizer = nn.SGD([w], 0.1)

    @ag.compile
    def step(x):
        np.cosh(w)
        h = (np.sin(w * x) + np.sin(w * x)).named("h")
        np.sum(h * h * np.exp(ag.Tensor(1.0))).backward()
        optimizer.step()

    step(np.ones(2))
    source = step.source
    assert ("cosh" in source, "exp" in source, source.count("np.sin")) == (False, False, 1)
    marks = ["# forward", "h = ", "# backward", "d_w", "# update", " w -= "]
    assert sorted(marks, key=source.index) == marks


@pytest.mark.parametrize(
    "name", ["x); raise SystemExit #", "a\nimport os", "np", "lambda", "1", "θ", "rows", "slice"]
)
def test_names_cannot_inject_code(name):
    w = ag.Tensor([2.0], name=name)
    op = ag.primitive(lambda x, **_: x, name=name)

    def f(x):
        return op(np.exp((w * x).named(name)), **{name: name})[0:1]

    f.__name__ = name
    compiled = ag.compile(f)
    assert [compiled(np.zeros(1)).item() for _ in range(3)] == [1, 1, 1]


@pytest.mark.parametrize("shape", [(20, 20), (600, 600)])
def test_named_and_nameless_buffers_are_reused_and_released(shape):
    def f(x):
        h = nn.relu((x @ x).named("h")).named("a")
        return np.sum(np.sin(h @ x) * h + (x @ x.T).named("b"))

    compiled, x = ag.compile(ag.grad(f)), np.random.default_rng(0).normal(size=shape)
    for k in (1, 2, 3):
        assert_allclose(compiled(k * x), ag.grad(f)(k * x), atol=1e-6)


def test_tracing_leaves_no_arrays_behind():
    x = np.ones(100_000)
    f = ag.compile(ag.grad(lambda x: np.sum(np.sin(np.sin(np.sin(x))))))
    gc.disable()
    tracemalloc.start()
    for _ in range(3):
        f(x)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    gc.enable()
    assert kept < x.nbytes / 2

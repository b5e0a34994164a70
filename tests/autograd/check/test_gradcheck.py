import re
import zlib
from dataclasses import dataclass

import numpy as np
import pytest
from calls import CALLS, parse

import autograd as ag
import autograd.numpy as anp
import nn

X = np.array([0.3, -0.7, 0.932])
M = np.random.default_rng(1).uniform(0.3, 1.2, (3, 3))


def check(*args, **options):
    return ag.gradcheck(*args, raise_on_fail=False, **options)


RIGHT = {
    "square at 1e12": (lambda x: x * x, 1e12),
    "square at 1e-150": (lambda x: x * x, 1e-150),
    "log at 1e-7": (np.log, 1e-7),
    "abs at 1e-7": (np.abs, 1e-7),
    "abs near a far kink": (lambda x: abs(x - 1), 1 + 1e-8),
    "a huge offset": (lambda x: np.sin(x) + 1e10, 0.7),
    "an offset that cancels": (lambda x: (np.sin(x) + 1e9) - 1e9, 0.7),
    "an offset hidden in a primitive": (
        ag.primitive(lambda x: (np.sin(x) + 1e9) - 1e9, lambda g, out, x: g * np.cos(x)),
        0.7,
    ),
    "exp near 0": (np.exp, 1e-12),
    "exp at 600": (np.exp, 600.0),
    "sin at 1e7": (np.sin, 1e7),
    "fast wiggles": (lambda x: np.sin(1e6 * x), 1.0),
    "steep at 0": (lambda x: np.tanh(1e9 * x), 0.0),
    "mixed scales": (lambda x: np.sum(x * x), np.array([1e-8, 1.0, 1e12])),
    "mixed logs": (lambda x: np.sum(np.log(x)), np.array([1e-9, 1.0, 1e9])),
    "float32": (lambda x: np.sum(np.tanh(x) ** 2), X.astype(np.float32)),
    "a minimum": (lambda x: 1 + np.sum(x * x), np.zeros(2)),
    "an inflection": (lambda x: x**3, 0.0),
    "a constant in disguise": (lambda x: np.sum(nn.softmax(x)), X),
    "saturation": (nn.sigmoid, np.array([-900.0, -30, 0, 30, 900])),
    "relu at 0": (nn.relu, np.array([-1.0, 0, 1])),
    "abs at 0": (np.abs, 0.0),
    "a tie": (np.max, np.array([4.0, 1, 4])),
    "norm at 0": (np.linalg.norm, np.zeros(2)),
    "many kinks": (lambda x: np.sum(nn.relu(x) * np.cos(np.arange(500))), np.zeros(500)),
    "a step": (np.floor, 0.5),
    "a fine staircase": (np.round, np.array([397920200.3, 1e11 + 0.1])),
    "confident logits": (nn.log_softmax, np.array([0.0, 38, 1])),
    "a solver that stops early": (
        ag.primitive(lambda x: np.sqrt(x) * (1 + 3e-7), lambda g, out, x: g / 2 / np.sqrt(x)),
        0.8,
    ),
    "a confident loss": (lambda z: nn.cross_entropy(z, 1), np.array([0.0, 38])),
    "a naive softplus": (
        ag.primitive(lambda x: np.log(1 + np.exp(x)), lambda g, out, x: g / (1 + np.exp(-x))),
        np.array([-40.0, -33, -30, -25, -20, 1]),
    ),
    "a mask": (nn.softmax, np.array([2.0, -np.inf, 1.0])),
    "near a domain edge": (np.arcsin, 1 - 1e-7),
    "nothing": (np.sum, np.zeros(0)),
    "many outputs": (lambda x: np.outer(x, np.arange(50.0)) ** 2, X),
    "a dict": (lambda p: p["a"] * p["b"][0], {"a": X, "b": [2]}),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_gradients_pass(name):
    assert check(*RIGHT[name]).verdict == "pass"


@pytest.mark.parametrize(
    ("f", "x", "reason"),
    [
        (lambda x: np.sin(x) + 1e20, 0.7, "round-off"),
        (
            ag.primitive(lambda x: (np.sin(x) + 1e11) - 1e11, lambda g, out, x: g * np.cos(x)),
            0.7,
            "round-off",
        ),
        (np.exp, np.array([1.0, 1000.0]), "not finite"),
        (np.linalg.eigvalsh, np.eye(3), "jump"),
        (lambda a: np.linalg.qr(a)[0], np.eye(3), "jump"),
        (np.floor, 1.0, "jump"),
        (np.floor, 1000.0, "jump"),
        (lambda x: x % 4e-8, 3236201.4, "jump"),
        (np.sqrt, 0.0, "domain"),
        (np.log, np.array([1.0, -1.0]), "domain"),
    ],
)
def test_what_cannot_be_measured_is_inconclusive(f, x, reason):
    with pytest.warns(RuntimeWarning, match=reason):
        report = ag.gradcheck(f, x)
    assert (report.verdict, bool(report)) == ("inconclusive", False)


def one_entry(g, out, x):
    slope = 3 * g * x**2
    slope.flat[4] *= 1.001
    return slope


FAULTS = {
    "factor": (lambda g, out, x: 2 * g * x**2, "0.6667 everywhere"),
    "small factor": (lambda g, out, x: 3.003 * g * x**2, "1.001 everywhere"),
    "sign": (lambda g, out, x: -3 * g * x**2, "flipped sign"),
    "ignored g": (lambda g, out, x: 3 * x**2, "does not change with g"),
    "transpose": (lambda g, out, x: (3 * g * x**2).T, "transpose"),
    "one entry": (one_entry, r"worst entry \[1, 1\]"),
    "shape": (lambda g, out, x: (3 * g * x**2).ravel(), r"shape \(9,\)"),
    "zero": (lambda g, out, x: 0 * g, "0 everywhere"),
    "nan": (lambda g, out, x: g * np.nan, "NaN"),
}
COMPOSITES = [
    lambda cube, x: np.sum(np.tanh(cube(np.sin(x) @ M) / 9)),
    lambda cube, x: cube(x) @ M + x,
    lambda cube, x: np.linalg.norm(np.cumsum(cube(x + 1), 1)),
]


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize("composite", range(len(COMPOSITES)))
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_named(fault, composite, scale):
    rule, hint = FAULTS[fault]
    cube = ag.primitive(lambda x: x**3, rule, name="cube")
    with pytest.raises(ag.GradcheckError, match=hint) as caught:
        ag.gradcheck(lambda x: scale * COMPOSITES[composite](cube, x), M)
    assert (caught.value.report.verdict, caught.value.report.culprit) == ("fail", "cube")
    assert f"operand 0 (test_gradcheck.py:{rule.__code__.co_firstlineno})" in str(caught.value)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in RIGHT
        if np.ndim(RIGHT[name][1]) == 0
        and name not in ("a dict", "an inflection", "abs at 0", "a step")
    ],
)
def test_a_small_fault_is_found_at_hard_points_too(name):
    f, x = RIGHT[name]
    off = ag.primitive(lambda y: y, lambda g, *_: 1.001 * g, name="off")
    assert check(lambda x: f(off(x)), x).culprit == "off"


def test_the_report_reads_as_prose():
    cube = ag.primitive(lambda x: x**3, lambda g, out, x: 2 * g * x**2, name="cube")
    report = check(lambda x: np.tanh(np.sin(X) @ np.sin(cube(x))), X)
    assert re.fullmatch(
        r"FAIL: the VJP of cube, operand 0 \(test_gradcheck.py:\d+\)\n"
        r"worst entry \[2\]: analytic 1.737, numeric 2.606 ± \de-\d+\n"
        r"analytic/numeric is 0.6667 everywhere: a wrong constant factor\?\n"
        r"sin, matmul and tanh each pass alone",
        str(report),
    )


@pytest.mark.parametrize("bend", [np.transpose, np.flip, abs, lambda g: np.clip(g, -1, 1)])
def test_a_fault_that_a_plain_sum_would_hide_is_named(bend):
    same = ag.primitive(lambda x: x, lambda g, out, x: bend(g), name="same")
    assert check(lambda x: np.sum(same(x)), M).culprit == "same"


def test_a_fault_in_tiny_entries_of_a_big_input_is_named():
    sine = ag.primitive(np.sin, lambda g, out, x: g * np.cos(x) * (x > 1e-3))
    assert check(lambda x: np.sum(sine(x)), np.tile([1e-9, 1.0], 200)).culprit == "sin"


def test_the_operand_is_named():
    times = ag.primitive(np.multiply, lambda g, out, x, y: g * y, lambda g, out, x, y: g * y)
    assert "multiply, operand 1" in str(check(times, X, X + 1))


def test_a_slope_outside_a_kink_fails():
    relu = ag.primitive(
        lambda x: np.maximum(x, 0), lambda g, out, x: g * np.where(x == 0, 1.1, x > 0)
    )
    assert check(relu, 0.0).verdict == "fail"


@pytest.mark.parametrize("cut", [lambda x: x.detach(), lambda x: x.data, lambda x: x[0].item()])
def test_a_cut_graph_is_explained(cut):
    for f in (lambda x: np.sum(x * cut(x)), lambda x: np.sum(cut(x))):
        report = check(f, X)
        assert (report.verdict, report.culprit) == ("fail", None)
        assert "graph was cut" in str(report)


def test_a_function_that_is_not_repeatable_is_explained():
    rng = np.random.default_rng(0)
    assert "not repeatable" in str(check(lambda x: x * rng.random(), X))


def test_nan_in_an_unused_branch_does_no_harm():
    assert check(lambda x: np.where(x > 0, np.sqrt(x), 0), X)


@pytest.mark.parametrize("values", [lambda x: x.data, np.asarray])
def test_second_order_finds_a_rule_that_leaves_the_graph(values):
    def rule(g, out, x):
        return 3 * g * np.array(values(x)) ** 2

    cube = ag.primitive(lambda x: x**3, rule, name="cube")
    assert check(lambda x: np.sin(cube(x)), X)
    assert check(lambda x: np.sin(cube(x)), X, order=2).culprit == "cube"


def test_second_order_finds_a_wrong_helper_of_a_rule():
    slope = ag.primitive(np.cos, lambda g, out, x: g * np.sin(x), name="slope")
    sine = ag.primitive(np.sin, lambda g, out, x: g * slope(x))
    assert check(sine, X, order=2).culprit == "slope"


@pytest.mark.parametrize("fault", [None, "rule", "cut", "entry"])
def test_a_big_model_takes_few_evaluations_and_is_left_as_found(fault):
    rng = np.random.default_rng(0)
    x, labels, calls = rng.random((32, 784)), rng.integers(0, 10, 32), []
    halved = ag.primitive(nn.relu, lambda g, out, x: g * (x > 0) / 2, name="halved")
    activation = {"rule": halved, "cut": lambda h: nn.relu(h) + h.detach()}.get(fault, nn.relu)
    model = nn.MLP([784, 128, 10], activation, rng=0)
    weight = model.layers[0].weight
    buffer, weight.grad = weight.data, np.ones(weight.shape)

    def loss():
        calls.append(1)
        hidden = weight.data[5, 7] if fault == "entry" else 0
        return nn.cross_entropy(model(x), labels) + 0.01 * hidden

    report = check(loss, wrt=model.named_parameters())
    assert (bool(report), report.culprit) == (fault is None, "halved" if fault == "rule" else None)
    assert all(name in str(report) for name, _ in model.named_parameters())
    assert fault != "entry" or "worst entry [5, 7]" in str(report)
    assert len(calls) < 350
    assert weight.data is buffer
    assert weight.grad.min() == 1
    assert model(x).dtype == np.float32


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("call", "scales"),
    [
        (
            "8036117.612991537 * np.linalg.det(m.T @ n)",
            [1.3800217144788448e-05, 1606.3034598194015],
        ),
        ("1.348111389383932e-08 * np.floor_divide(0.41, m)", [6.013995460314937e-09]),
    ],
    ids=["all round-off", "a hair from a jump"],
)
def test_no_false_alarm_at_unlucky_scales(call, scales):
    results, args = parse(call)
    assert check(results, *map(np.multiply, args, scales)).verdict != "fail"


def no_slope(f):
    return ag.primitive(f, lambda g, out, x: 0 * g, name="flat")


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: np.log(1 + x), 0.0),
        (lambda x: np.exp(x) - 1, np.zeros(3)),
        (lambda x: np.sqrt(4 + x) - 2, 1e-30),
        (lambda x: (x + 1e6) - 1e6, 0.0),
        (lambda x: np.sin(x.astype(np.float32)).astype(float), X),
        (lambda x: (1 + x).astype(np.float32) - 1, np.zeros(2)),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_step_lost_to_rounding_is_no_zero_slope(f, x):
    assert not check(no_slope(f), x)
    assert not check(lambda x: f(x.detach().data), x)


def test_the_slope_shown_for_a_lost_step_is_the_true_one():
    assert "analytic 0, numeric 1 ±" in str(check(no_slope(lambda x: np.log(1 + x)), 0.0))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("scale", [0, 1e-3, 1, 100])
def test_a_cut_through_a_float32_buffer_does_not_pass(scale):
    buffer = ag.Tensor(np.zeros(3, np.float32))

    def f(x):
        buffer.assign(1 + x.data)
        return np.sum(x * x + buffer)

    assert not check(f, scale * X)


def test_a_float32_model_that_casts_plain_inputs_raises_no_alarm():
    model = nn.MLP([3, 4, 2], rng=0)
    assert ag.gradcheck(lambda x: np.sum((model(x) - M[:, :2]) ** 2), M)


def test_stop_gradient_is_a_cut():
    assert "stop_gradient" in str(check(lambda x: x * ag.stop_gradient(x), X))


def aliased(x):
    position = 2 * x
    start = position
    position += 1
    return np.sum(start * x)


def test_a_second_name_sees_a_write_as_it_does_in_numpy():
    assert ag.gradcheck(aliased, X, order=2)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda x: 2 * x, "gives 0.6 on tensors, but 0.3 on plain arrays"),
        (lambda x: x * [1, 1, 1 + 1e-7], "but 0.932 on plain arrays"),
        (lambda x: x[1:], "gives 2 numbers on tensors, but 3 on plain arrays"),
    ],
)
def test_another_value_than_on_plain_arrays_fails(other, message):
    report = check(lambda x: x if isinstance(x, np.ndarray) else other(x), X)
    assert report.verdict == "fail"
    assert message in str(report)


@pytest.mark.parametrize("width", [3, 3000])
def test_the_function_may_write_into_arrays_and_into_its_arguments(width):
    def f(x, counts):
        counts += 1
        u = anp.zeros((4, width))
        u[0, :3] = x
        x[1:] *= x[:-1]
        for i in range(3):
            u[i + 1][:3] = np.sin(u[i, :3]) * x
        np.add.at(u, (counts, 0), x)
        return np.sum(u.T[:3] ** 2)

    x, counts = X.copy(), np.array([0, 0, 2])
    assert ag.gradcheck(f, x, counts, order=2)
    assert (x.tolist(), counts.tolist()) == (X.tolist(), [0, 0, 2])


Z = X + 1j * X[::-1] ** 2


@pytest.mark.parametrize(
    "f", [np.exp, np.abs, np.conj, np.fft.fft, lambda z: np.real(z @ z), lambda z: 1j * z.real]
)
def test_complex_inputs_and_outputs(f):
    assert ag.gradcheck(f, Z, order=2)
    assert ag.gradcheck(f, Z.astype(np.complex64))
    assert ag.gradcheck(lambda x: f(x * Z), X)
    conjugated = ag.primitive(np.sin, lambda g, out, z: g * np.conj(np.cos(z)))
    assert check(lambda z: f(conjugated(z)), Z).culprit == "sin"


def test_a_cut_imaginary_part_is_named():
    report = check(lambda z: np.real(z) + np.imag(z).detach(), 1 + 2j)
    assert "(imaginary part): analytic 0, numeric 1 " in str(report)


def test_trees_and_skipped_inputs():
    @dataclass
    class Line:
        slope: np.ndarray
        offset: float | None
        kind: str

    report = ag.gradcheck(
        lambda p, i, _: {"y": p.slope[i], "z": None}, Line(X, None, "a"), X > 0, None
    )
    assert str(report).splitlines()[1:] == [
        "  input 0: agrees, checked entry by entry",
        "  input 1: skipped, as it is no float",
        "  input 2: skipped, as it is no float",
    ]
    assert ag.gradcheck(np.cumprod, [1.0, 2.0])
    assert ag.gradcheck(lambda x: x @ M, [1, 2, 3])


def test_a_missing_rule_is_named():
    power = ag.primitive(np.power, lambda g, out, a, b: g * b * out / a)
    assert "no rule for operand 1" in str(check(power, 2.0, 3.0))


def test_tiny_gradients_are_not_called_zero():
    assert "too small to measure" in str(check(lambda x: 1 + 1e-30 * x, 1.0))
    assert "all zero" in str(check(lambda x: 1 + 0 * x, 1.0))


@pytest.mark.parametrize("size", [3, 100, 500])
@pytest.mark.parametrize("order", [1, 2])
def test_the_printed_slope_is_the_one_that_grad_gives(size, order):
    def f(x):
        return np.sum(x**3 * x.detach())

    x = np.linspace(1, 2, size)
    slope = f if order == 1 else lambda x: np.sum(ag.grad(f)(x))
    entry, shown = re.search(r"entry \[(\d+)\].*: analytic (\S+),", str(check(slope, x))).groups()
    assert float(shown) == pytest.approx(ag.grad(slope)(x)[int(entry)], rel=1e-3)


def test_many_scalar_inputs_take_few_evaluations():
    calls = []

    def f(*xs):
        calls.append(1)
        return np.sum(np.sin(np.stack(xs)))

    assert ag.gradcheck(f, *np.linspace(0.1, 1, 400).tolist())
    assert len(calls) < 250
    assert "input 123: worst" in str(
        check(lambda *xs: f(*xs) + xs[123].item(), *np.linspace(0.1, 1, 150))
    )


def test_labels_pass_through_and_misuse_is_refused():
    assert ag.gradcheck(nn.cross_entropy, M, np.array([0, 2, 1]))
    with pytest.raises(TypeError, match="Close over an axis"):
        ag.gradcheck(np.linalg.matrix_power, M, 2)
    with pytest.raises(TypeError, match="nothing to check"):
        ag.gradcheck(np.sum, np.arange(3))
    with pytest.raises(TypeError, match="named_parameters"):
        ag.gradcheck(np.sum, X, wrt=nn.Linear(2, 2).parameters())


@pytest.mark.parametrize("call", CALLS)
def test_the_table_passes_at_second_order(call):
    results, args = parse(call)
    assert ag.gradcheck(results, *args, order=2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("call", CALLS)
def test_no_false_alarm_at_random_scales(call):
    results, args = parse(call)
    rng = np.random.default_rng(zlib.crc32(call.encode()))
    for _ in range(2):
        scale, *scales = 10 ** rng.uniform(-9, 9, 1 + len(args))
        scaled = [x * s for x, s in zip(args, scales, strict=True)]
        report = check(lambda *xs, k=scale: [k * y for y in results(*xs)], *scaled)
        assert report.verdict != "fail", (scales, report)

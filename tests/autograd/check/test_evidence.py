"""A pass needs evidence, and the checker's own trouble is nobody's fault."""

import numpy as np
import pytest

import autograd as ag
import nn
from autograd.check import compare
from autograd.check.differences import measure

pytestmark = pytest.mark.filterwarnings("ignore:INCONCLUSIVE")

X = np.array([1.2, -0.4, 0.65])
doubled = ag.primitive(np.exp, lambda g, out, x: 2 * g * out, name="doubled")


def check(*args, **options):
    return ag.gradcheck(*args, raise_on_fail=False, **options)


@pytest.mark.parametrize("size", [20, 350, 2000])
@pytest.mark.parametrize("kinked", [abs, nn.relu, lambda x: abs(x) * np.cos(np.arange(len(x)))])
def test_kinks_excuse_no_cut(kinked, size):
    x = np.linspace(0.2, 1, size) * (np.arange(size) % 5 == 0)
    assert check(lambda x: np.sum(kinked(x) + np.sin(x) / 9), x)
    assert check(lambda x: np.sum(kinked(x) + np.sin(x.detach()) / 9), x).verdict == "fail"


@pytest.mark.parametrize("outer", [np.sum, np.sin, lambda y: y])
def test_the_second_order_moves_the_incoming_gradient(outer):
    exp = ag.primitive(np.exp, lambda g, out, x: ag.stop_gradient(g) * out, name="stopped")
    assert check(lambda x: outer(exp(x)), X)
    report = check(lambda x: outer(exp(x)), X, order=2)
    assert report.culprit == "stopped"
    assert "at order 2" in str(report)


@pytest.mark.parametrize(
    ("f", "args"),
    [
        (doubled, [np.array([np.nan, np.inf])]),
        (doubled, [-np.inf]),
        (doubled, [np.full(500, np.nan)]),
        (doubled, [np.zeros((0, 2))]),
        (lambda x: doubled(x)[:0], [np.full(2, np.nan)]),
        (lambda x: x * x.detach() + np.nan, [X]),
        (lambda x, y: (doubled(x), np.sin(y)), [np.nan, X]),
        (lambda x, y: np.sum(x * x.detach()) + y, [X, np.inf]),
    ],
)
def test_nothing_measured_is_no_pass(f, args):
    assert check(f, *args).verdict == "inconclusive"


def test_an_empty_gradient_of_our_own_rules_says_why_it_passes():
    assert "no entries" in str(ag.gradcheck(np.exp, np.zeros(0)))


@pytest.mark.parametrize("ratio", [1e-30, 1e-12, 1e12, 1e30])
@pytest.mark.parametrize("many", [10, 400])
def test_no_output_drowns_another(ratio, many):
    def outputs(x, y):
        return ratio * np.sin(np.outer(x, np.arange(many))), x * np.exp(y)

    assert check(lambda x: outputs(x, x), X)
    assert check(lambda x: outputs(x, x.detach()), X).verdict == "fail"


@pytest.mark.parametrize("size", [4, 1000])
@pytest.mark.parametrize("weight", [1e-5, 1e-10, 1e-20])
def test_a_cut_in_one_faint_entry_does_not_pass(weight, size):
    x = np.linspace(1, 2, size)
    assert check(lambda x: np.sum(x[1:] ** 2) + weight * x[0] * x[0], x)
    assert not check(lambda x: np.sum(x[1:] ** 2) + weight * x[0] * x[0].detach(), x)


def test_a_harmless_stop_gradient_passes_beside_an_unused_input():
    def log_sum(x, unused):
        top = ag.stop_gradient(x.max())
        return top + np.log(np.sum(np.exp(x - top)))

    assert check(log_sum, X, X)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("kind", [int, bool, np.uint8])
def test_a_threshold_may_return_whole_numbers(kind, order):
    def threshold(slope):
        return ag.primitive(lambda x: (x > 0).astype(kind), lambda g, out, x: g * slope, name="t")

    assert check(lambda x: threshold(0)(x) * np.sin(x), X, order=order)
    assert check(threshold(0), 0.0, order=order).verdict == "inconclusive"
    assert "analytic 0.25, numeric 0 " in str(check(threshold(0.25), X, order=order))


@pytest.mark.parametrize("x", [-2.0, 1e-9, 2.0])
def test_a_result_may_be_whole_on_one_side_only(x):
    assert check(ag.primitive(lambda x: x if x > 0 else 0, lambda g, out, x: g * (x > 0)), x)


def single(function):
    def kernel(*arrays):
        if any(x.dtype != np.float32 for x in arrays):
            raise ValueError("float32 only")
        return function(*arrays)

    return kernel


@pytest.mark.parametrize("strict", ["forward", "rule"])
@pytest.mark.parametrize("way", ["input", "cast", "wrt"])
def test_a_kernel_may_take_only_float32(way, strict):
    def report(factor):
        functions = {"forward": np.sin, "rule": lambda g, out, x: factor * g * np.cos(x)}
        functions[strict] = single(functions[strict])
        sine = ag.primitive(*functions.values(), name="sine")
        w = nn.Parameter(X.astype(np.float32))
        if way == "wrt":
            return check(lambda: sine(w), wrt={"w": w})
        return check(sine, w) if way == "input" else check(lambda x: sine(x.astype(w.dtype)), X)

    assert report(1).verdict == "pass"
    assert report(1.1).culprit == "sine"
    assert "raised" not in str(report(1.1))


def test_a_rule_that_raises_in_any_precision_is_named():
    broken = ag.primitive(np.sin, lambda g, out, x: g.nonsense, name="broken")
    assert "it raised AttributeError" in str(check(broken, X.astype(np.float32)))


def test_the_branch_that_where_leaves_is_no_cut():
    assert check(lambda x: np.where(x > 0, x, np.where(x > 9, x.detach(), 0)), X)


def test_when_all_entries_are_wrong_the_steepest_is_shown():
    x = np.linspace(1, 2, 400)
    x[77] = 2.5
    assert "worst entry [77]" in str(check(lambda x: np.sum(x * x * x.detach()), x))


def test_a_lines_analytic_slope_is_that_of_its_own_path(monkeypatch):
    lines = []
    monkeypatch.setattr(compare, "measure", lambda *args: lines.append(args[0]) or measure(*args))
    assert check(lambda x: np.sum(np.exp(x)), np.linspace(0.5, 2, 400))
    line = lines[0]
    slope = (line.change(0.3 + 1e-5) - line.change(0.3 - 1e-5)) / 2e-5
    assert line.analytic_at(0.3) == pytest.approx(slope, rel=1e-5)

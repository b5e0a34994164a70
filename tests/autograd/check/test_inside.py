"""The checks look inside a scan and a checkpoint."""

import numpy as np
import pytest
from helpers import leaf

import autograd as ag
from autograd.scipy.integrate import solve_ivp

XS = np.linspace(0.1, 1, 12)


def repeated(f, w):
    return ag.scan(lambda c, x: (f(c * w) + x, c), 0.5, XS)[1].sum()


def nested(f, w):
    return ag.scan(lambda c, _: (repeated(f, w * c) / 20, None), 0.5, length=2)[0]


def checkpointed(f, w):
    return ag.checkpoint(lambda w: np.sin(np.cos(f(np.sin(np.cos(w * XS))))).sum())(w)


@pytest.mark.parametrize("around", [repeated, nested, checkpointed])
@pytest.mark.parametrize("pure", [True, False])
def test_gradcheck_names_a_wrong_rule_inside(around, pure):
    wrong = ag.primitive(np.sin, lambda g, out, x: -g * np.cos(x), name="sine", pure=pure)
    report = ag.gradcheck(lambda w: around(wrong, w), 0.3, raise_on_fail=False)
    assert report.culprit == "sine" and "a flipped sign" in str(report)
    assert ag.gradcheck(lambda w: around(np.sin, w), 0.3, order=2)


def test_gradcheck_finds_a_rule_that_is_wrong_only_in_a_late_step():
    def rule(g, out, x):
        return g * np.where(x < 0.4, np.cos(x), 0)

    wrong = ag.primitive(np.sin, rule, name="sine", pure=True)
    assert ag.gradcheck(lambda w: repeated(wrong, w), 0.4, raise_on_fail=False).culprit == "sine"


def test_gradcheck_sees_a_cut_inside():
    report = ag.gradcheck(lambda w: repeated(ag.stop_gradient, w) + w, 0.3, raise_on_fail=False)
    assert "the graph was cut" in str(report)


def countdown(start, function, reverse=False):
    return ag.scan(lambda c, _: (c - 1, function(c)), start, length=12, reverse=reverse)[1]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_detect_anomaly_names_the_step():
    with ag.detect_anomaly():
        with pytest.raises(ag.AnomalyError, match="log made -inf in the forward pass, in step 3 "):
            countdown(leaf(3.0), np.log)
        with pytest.raises(ag.AnomalyError, match="in step 8 of a scan"):
            countdown(leaf(3.0), np.log, reverse=True)
        with pytest.raises(ag.AnomalyError, match="in step 11 of a scan, in step 2 of a scan"):
            countdown(leaf(13.0), lambda c: countdown(c, np.log))
        with pytest.raises(ag.AnomalyError, match=r"sqrt made inf in the backward.*in step 11 "):
            countdown(leaf(11.0), np.sqrt).sum().backward()
    loss = countdown(leaf(11.0), np.sqrt).sum()
    with ag.detect_anomaly(), pytest.raises(ag.AnomalyError, match=r"sqrt made inf.*in step 11 "):
        loss.backward()


def test_gradcheck_blames_no_rule_for_a_solvers_tolerance():
    def decayed(rate):
        return solve_ivp(lambda t, y: -rate * y, (0, 3), [1.0]).y[0, -1]

    report = ag.gradcheck(decayed, 1.0, raise_on_fail=False)
    assert report.culprit is None and "a solver stops at a tolerance" in str(report)

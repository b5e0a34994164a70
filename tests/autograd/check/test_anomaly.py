import numpy as np
import pytest

import autograd as ag
import nn

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_forward():
    x = ag.Tensor([[1.0, 2.0], [3.0, 0.0]])
    with ag.detect_anomaly(), pytest.raises(ag.AnomalyError) as caught:
        np.sin(5 / x)
    assert "divide made inf at [1, 1] in the forward pass, from 5 and 0" in str(caught.value)
    assert "test_anomaly.py:13: np.sin(5 / x)" in str(caught.value)


def test_backward_names_the_line_that_recorded_it():
    x = ag.Tensor([4.0, 0.0], requires_grad=True)
    with ag.detect_anomaly():
        y = np.sqrt(x)
        with pytest.raises(ag.AnomalyError) as caught:
            y.sum().backward()
    for part in ("sqrt made inf at [1] in the backward", "y = np.sqrt(x)"):
        assert part in str(caught.value)
    assert x.grad is None


def test_it_reaches_into_grad_and_compiled_functions():
    norm = ag.compile(ag.grad(lambda x: np.sqrt(x @ x)))
    for _ in range(3):
        norm(np.ones(2))
    with ag.detect_anomaly(), pytest.raises(ag.AnomalyError, match="sqrt made inf"):
        norm(np.zeros(2))


def test_values_that_were_not_finite_before_are_no_news():
    x = ag.Tensor([1.0, -np.inf, 2.0], requires_grad=True)
    with ag.detect_anomaly():
        nn.cross_entropy(x * 2, 0).backward()
        with pytest.raises(ag.AnomalyError, match=r"log made -inf at \[0\]"):
            np.log(x - 1)


@pytest.mark.parametrize("f", [np.linalg.norm, np.std, np.sinc, nn.elu, lambda x: x**0])
def test_our_own_guards_raise_no_alarm(f):
    with ag.detect_anomaly():
        assert np.isfinite(ag.jacobian(f)(np.zeros(2))).all()


def test_it_is_off_outside_its_block():
    with ag.detect_anomaly():
        pass
    assert np.isnan(np.log(ag.Tensor(-1.0)))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sum(np.where(x > 0, np.sqrt(x), 0)),
        lambda x: np.sqrt(x)[0],
        lambda x: np.sum((x[:, None] ** [0.5, 0.25])[x > 0]),
        lambda x: np.nansum((np.sqrt(x) - [1, np.nan]) ** 2),
    ],
)
def test_unused_entries_raise_no_alarm_in_the_backward_pass(f):
    with ag.detect_anomaly():
        assert np.isfinite(ag.hessian(f)(np.array([4.0, 0.0]))).all()


def test_a_used_entry_is_reported_beside_an_unused_one_and_in_a_recorded_walk():
    with ag.detect_anomaly(), pytest.raises(ag.AnomalyError, match=r"sqrt made inf at \[1\]"):
        ag.hessian(lambda x: np.sum(np.sqrt(x)[1:]))(np.array([0.0, 0.0, 1.0]))


def test_complex_values():
    with ag.detect_anomaly(), pytest.raises(ag.AnomalyError, match=r"\[1\].*from 0\+1j and 0\+0j"):
        1j / ag.Tensor([1j, 0])


@pytest.mark.parametrize("derivative", [ag.jacobian(np.sqrt), ag.vmap(ag.grad(np.sqrt))])
def test_an_infinite_slope_is_found_in_a_batch(derivative):
    found = pytest.raises(ag.AnomalyError, match=r"sqrt made inf at \[1\] in the backward")
    with ag.detect_anomaly(), np.errstate(all="ignore"), found:
        derivative(np.array([4.0, 0.0]))

"""SciPy's special functions far out, and at orders of an awkward dtype."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import autograd as ag


@pytest.mark.parametrize("x", [-1e5, -1e10, -1e200])
def test_log_ndtr_becomes_a_parabola_far_to_the_left(x):
    slope = ag.grad(special.log_ndtr)
    assert slope(x) == pytest.approx(-x)
    assert ag.grad(slope)(x) == pytest.approx(-1)


@pytest.mark.parametrize(
    ("bessel", "slope"),
    [(special.jv, special.jvp), (special.yv, special.yvp), (special.iv, special.ivp)],
)
def test_an_unsigned_order_of_zero_has_a_neighbour_below(bessel, slope):
    orders, x = np.uint8([0, 1, 2]), np.array([0.7, 1.9, 3.1])
    assert_allclose(ag.elementwise_grad(bessel, 1)(orders, x), slope(orders.astype(int), x))


@pytest.mark.parametrize("a", [101.0, 1e3, 1e12])
def test_betaln_keeps_its_digits_where_two_digammas_would_cancel(a):
    assert_allclose(ag.grad(special.betaln)(a, 1.0), -1 / a, rtol=1e-13)  # B(a, 1) is 1 / a

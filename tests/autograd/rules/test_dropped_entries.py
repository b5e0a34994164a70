"""What a NumPy function leaves out of its result has no bearing on any derivative."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag

X = np.array([[0.5, 2.0, 1.5], [0.0, 3.0, 0.8], [1.2, 0.3, 2.5]])
GOOD = X > 0
TARGETS = np.array([[1.0, 0.1, 3.1], [np.nan, 0.6, 2.0], [0.3, 4.0, 1.1]])
NAMES = {"np": np, "GOOD": GOOD}

# None of these uses y[1, 0].
ANY_VALUE = """
np.select([GOOD], [y], 1.0); np.select([~GOOD, GOOD], [2.0, y]); np.triu(y); np.diag(y)
np.tril(y, -2); np.trace(y); np.delete(y, 1, 0); np.take(y, [0, 4]); np.resize(y, 3); np.diff(y)[0]
np.repeat(y, [2, 0, 1], 0); np.einsum('ii', y); np.einsum('ij->j', y)[1:]; np.roll(y, 1)[:, 2]
np.sum(y, 0, where=GOOD); np.prod(y, where=GOOD); np.mean(y, 1, where=GOOD); np.std(y, where=GOOD)
np.var(y, 0, where=GOOD); np.max(y, where=GOOD, initial=0); np.logaddexp.reduce(y, where=GOOD)
np.prod(y, 1)[::2]; np.min(y, 0)[1:]; np.std(y, 1)[2]; np.ptp(y, 0)[1]
np.cumsum(y)[:3]; np.cumprod(y)[:3]; np.cumprod(y, 0)[:, 1:]; np.linalg.norm(y, axis=1)[0]
np.median(y, 1)[0]; np.quantile(y, 0.3, 0)[2]; np.pad(y, 1, 'edge')[:2]; np.outer(y, y[0])[:3]
np.bincount([0, 2, 2], y[1])[2]; np.interp(1.5, [0, 1, 2], y[1]); np.split(y, 3)[2]; np.sinc(y)[0]
np.maximum(y, 1)[0]; np.polyval([1, 2, 3], y)[2]; np.trapezoid(y)[0]; np.gradient(y, axis=1)[0]"""
LOWEST = """np.clip(y, -5, 5); y.clip(-5); np.maximum(y, -5); np.minimum(5, -y); np.fmax(-5, y)
np.max(y); np.min(-y, 0); np.nanmax(y, 1); np.sort(y)[:, 1:]; np.median(y); np.quantile(y, 0.7)
np.partition(y, 1, None)[1]; np.logaddexp.reduce(y, 1)[0]"""
MISSING = """np.nansum(y); np.nanprod(y, 0); np.nanmean(y, 1); np.nanvar(y); np.nanstd(y, 0, ddof=1)
np.nanmax(y); np.nanmin(y, 1); np.nanmedian(y, 0); np.nanquantile(y, [0.3, 1]); np.nancumsum(y)
np.nancumprod(y, 1); np.nanpercentile(y, 40, 1); np.nan_to_num(y); np.fmax(y, 0.1); np.fmin(9, y)
np.nanmean(np.max(y, 1)); np.nansum(np.prod(y, 0)); np.nanmean(np.linalg.norm(y, axis=1))
np.nanmean(np.median(y, 1)); np.nansum(np.cumsum(y, 0)); np.sort(y)[:, :2]"""


def rows(text):
    return text.strip().replace("\n", "; ").split("; ")


def logarithm(x):
    with np.errstate(divide="ignore"):
        return np.log(x)


def residual(x):
    return np.sin(x - TARGETS) ** 2


@pytest.mark.parametrize(
    ("call", "inner"),
    [
        *[(call, logarithm) for call in rows(LOWEST)],
        *[(call, residual) for call in rows(MISSING) + rows(ANY_VALUE)],
    ],
)
def test_a_dropped_entry_poisons_nothing(call, inner):
    outer, step = eval(f"lambda y: {call}", NAMES), 1e-5
    direction = np.cos(np.arange(9)).reshape(3, 3)

    def f(x):
        return np.sum(np.sin(outer(inner(x))))

    for _ in range(3):
        gradient = ag.grad(f)
        found = gradient(X)
        assert found[1, 0] == 0
        expected = (f(X + step * direction * GOOD) - f(X - step * direction * GOOD)) / (2 * step)
        assert np.sum(found * direction) == pytest.approx(expected, rel=1e-4, abs=1e-6)
        f = lambda x, gradient=gradient: np.sum(gradient(x) * direction)  # noqa: E731

    first = ag.grad(lambda x: np.sum(np.sin(outer(inner(x)))))
    compiled = ag.compile(first)
    compiled(X), compiled(X)  # the third call is the first replay
    assert_allclose(compiled(1.1 * X), first(1.1 * X), equal_nan=False)


@pytest.mark.parametrize(
    "call",
    rows("""np.clip(y, 0, 1)
np.maximum(y, 0); np.max(y); np.median(y); np.prod(y, 1)[1]; np.tril(y)
np.cumprod(y)[3]; np.cumsum(y)[-1]; 0 * np.sum(y); np.sort(y)[1, -1]; np.select([~GOOD], [y])"""),
)
def test_a_nan_that_is_used_stays(call):
    outer = eval(f"lambda y: {call}", NAMES)
    assert np.isnan(ag.grad(lambda x: np.sum(outer(residual(x))))(X)[1, 0])


def test_a_logarithmic_sum_of_some_integers():
    options = {"where": np.array([True, False]), "initial": 0}
    assert np.logaddexp.reduce(ag.Tensor([0, 5]), **options).item() == np.log(2)

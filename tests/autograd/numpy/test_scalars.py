"""A result without axes is a scalar or an array as in NumPy, for `+=` treats them differently."""

import numpy as np
import pytest
from calls import CALLS, parse

import autograd as ag

SCALARS = """stats.norm.logpdf(s); stats.norm.cdf(s); stats.gamma(2).pdf(s); stats.beta.pdf(s, 2, 2)
stats.poisson.logpmf(1, s); stats.binom.pmf(1, 2, s); special.logsumexp(v, b=q)
np.mean(v, where=v > 0); np.trace(A)
special.polygamma(1, s); np.interp(s, [0, 1], [1, 2]); np.clip(s, 0, 1); np.clip(s, None, 1)
np.select([True], [s]); np.quantile(v, 0.5); np.linalg.norm(m, 2); np.linalg.norm(v, 1)"""


def after_adding(y):
    alias = y
    alias += 1
    return y


def has_scalars(call):
    results, args = parse(call)
    return any(np.ndim(y) == 0 for y in results(*args))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_alias_changes_exactly_where_numpys_does():
    different = []
    for call in filter(has_scalars, [*CALLS, *SCALARS.replace("\n", "; ").split("; ")]):
        results, args = parse(call)
        found = results(*[ag.Tensor(x) * 1 for x in args])
        for ours, theirs in zip(found, results(*[x * 1 for x in args]), strict=True):
            if np.ndim(theirs) == 0 and not np.isclose(after_adding(ours), after_adding(theirs)):
                different.append(call)
    assert not different, "; ".join(different)

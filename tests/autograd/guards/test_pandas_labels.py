"""With pandas and xarray, a function has its plain value under `grad`, or warns."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import autograd as ag

DATA = {
    "s": pd.Series([1.0, 2.0, 4.0], index=list("abc")),
    "numbered": pd.Series([1.0, 2.0, 4.0], index=[2, 0, 1]),
    "plain": pd.Series([1.0, 2.0, 4.0]),
    "gap": pd.Series([1.0, np.nan, 4.0]),
    "frame": pd.DataFrame(np.arange(9.0).reshape(3, 3), columns=list("cba")),
    "np": np,
}
X = np.array([1.0, 3.0, 9.0])

DIFFERENT = """
np.sum(x * s * s[::-1]); np.sum(np.exp(s / x) * (s[::-1] * x)); np.sum(x * frame * s)
np.sum((x * s)[1:] - (x * s)[:-1]); (x * numbered)[0]; np.sum(x * gap); (x - gap).mean()
(x * s).std(); (x * frame).sum().max(); np.sum(np.clip(x * s, 0, 9) * s[::-1])
np.sum(np.outer(x, x * x) * xy * xy.T); (x * frame)[1:].mean().min(); np.sum(x * s * s[:1])
"""
SAME = """
np.sum(x * s * s); np.mean((x - s) ** 2); np.sum(np.diff(x * s)); (x * plain)[0]; np.std(x * s)
(x * s).std(ddof=1); np.nansum(x * gap); np.sum((x * s)[1:] * s[1:]); np.dot(x * s, s[::-1])
np.sum((x * s)[X > 2] * s[X > 2]); np.sum(x * xy * xy); np.sum(x * s) * np.sum(x * s[::-1])
(x * frame).sum(axis=0).max(); np.sum(np.where(X > 2, x * s, 0) * s[::-1])
"""


def function(call):
    names = {**DATA, "X": X}
    if "xy" in call:
        import xarray

        names["xy"] = xarray.DataArray(np.arange(9.0).reshape(3, 3), dims=["x", "y"])
    return lambda x: eval(call, {**names, "x": x})


@pytest.mark.parametrize("call", DIFFERENT.strip().replace("\n", "; ").split("; "))
def test_another_number_comes_with_a_warning(call):
    with pytest.warns(UserWarning, match="to_numpy"):
        value, _ = ag.value_and_grad(function(call))(X)
    assert not np.isclose(value, function(call)(X))


@pytest.mark.parametrize("call", SAME.strip().replace("\n", "; ").split("; "))
def test_the_same_number_comes_without(call):
    with warnings.catch_warnings(action="error"):
        value, _ = ag.value_and_grad(function(call))(X)
    assert_allclose(value, function(call)(X))


def test_the_data_of_xarray_does_not_cut_the_gradient_in_silence():
    with pytest.warns(UserWarning, match="leaves the graph"):
        ag.grad(function("np.sum((x * xy).data) + x[0]"))(X)
    with warnings.catch_warnings(action="error"):
        gradient = ag.grad(function("np.sum(x * xy.to_numpy())"))(X)
    assert_allclose(gradient, [9, 12, 15])

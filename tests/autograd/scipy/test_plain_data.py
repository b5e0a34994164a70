"""On plain data, and in every name that we do not define, `autograd.scipy` is SciPy."""

import copy
import importlib
import inspect
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd.scipy import fft, integrate, linalg, optimize, sparse, special, stats
from autograd.scipy.spatial import distance

DATA = np.random.default_rng(0).normal(size=30)


def replaced():
    """Each function or method of ours, by its name in SciPy, with SciPy's own."""
    for module in (special, linalg, fft, distance, stats, optimize, integrate, sparse.linalg):
        place = module.__name__.removeprefix("autograd.scipy.")
        theirs = importlib.import_module(f"scipy.{place}")
        for name in sorted(set(vars(module)) & set(dir(theirs))):
            ours, own = getattr(module, name), getattr(theirs, name)
            if name.startswith("_") or ours is own:
                continue
            for method in getattr(ours, "_methods", ()):
                yield f"{place}.{name}.{method}", getattr(ours, method), getattr(own, method)
            if module is not stats:
                yield f"{place}.{name}", ours, own


def test_the_manual_lists_what_we_replace():
    page = (Path(__file__).parents[3] / "docs/scipy.md").read_text("utf-8")
    rows = re.findall(r"\| `(.*)` \| `(.*)` \|", page.split("\n## ")[2])
    listed = {
        f"{place}.{name}"
        for places, names in rows
        for place in places.split()
        for name in names.split()
    }
    assert listed == {name for name, _, _ in replaced()}


def test_what_we_replace_has_scipys_signature_and_can_be_pickled():
    for _, ours, theirs in replaced():
        assert inspect.signature(ours) == inspect.signature(theirs)
        assert pickle.loads(pickle.dumps(ours)) is ours


def test_every_form_of_import_gives_scipys_own_modules():
    code = """
import sys
import autograd.scipy.sparse.csgraph
import autograd.scipy.linalg.lapack as lapack
from autograd.scipy.optimize import curve_fit
from autograd.scipy.spatial.transform import Rotation
from autograd.scipy.spatial import KDTree, distance
from autograd.scipy.stats.qmc import Sobol
from autograd.scipy.stats import mstats
from autograd.scipy.integrate import *
from autograd.scipy import constants
import scipy

assert autograd.scipy.sparse.csgraph is scipy.sparse.csgraph and lapack is scipy.linalg.lapack
assert curve_fit is scipy.optimize.curve_fit and quad is scipy.integrate.quad
assert Rotation is scipy.spatial.transform.Rotation and KDTree is scipy.spatial.KDTree
assert Sobol is scipy.stats.qmc.Sobol and mstats is scipy.stats.mstats
assert constants is scipy.constants and distance.pdist is scipy.spatial.distance.pdist
assert distance.cdist is not scipy.spatial.distance.cdist
assert scipy.optimize.__spec__.name == "scipy.optimize"
for name, module in list(sys.modules.items()):
    if getattr(module, "__file__", None) and module.__file__.startswith(scipy.__path__[0] + "/"):
        assert not module.__name__.startswith("autograd"), name
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["nothing", "stats.nothing", "spatial.nothing", "sparse.nothing"])
def test_a_module_that_scipy_lacks_does_not_import(name):
    with pytest.raises(ModuleNotFoundError, match=name):
        importlib.import_module(f"autograd.scipy.{name}")


def test_a_module_lists_scipys_names():
    assert "lu" in dir(linalg)
    assert "dct" in fft.__all__


@pytest.mark.parametrize(
    ("name", "args"), [("norm", []), ("binom", [9, 0.5]), ("dirichlet", [[1, 2]])]
)
def test_a_frozen_distribution_is_seeded_and_copied_like_scipys(name, args):
    ours, theirs = getattr(stats, name)(*args), getattr(scipy.stats, name)(*args)
    ours.random_state = theirs.random_state = 5
    assert isinstance(ours, type(theirs))
    copies = [copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))]
    expected = theirs.rvs(size=4)
    for each in (ours, *copies):
        assert_array_equal(each.rvs(size=4), expected)


def test_a_family_is_seeded_like_scipys(monkeypatch):
    monkeypatch.setattr(scipy.stats.expon, "random_state", None)  # which restores it afterwards
    stats.expon.random_state = 5
    assert stats.expon.rvs() == scipy.stats.expon.rvs(random_state=5)


def test_freezing_checks_and_copies_as_scipy_does():
    with pytest.raises(TypeError, match="'a'"):
        stats.gamma(scale=2)
    with pytest.raises(ValueError, match="greater than 0"):
        stats.dirichlet([1, -1])
    cov = np.eye(2)
    frozen = stats.multivariate_normal(cov=cov)
    cov *= 9
    assert frozen.pdf([0, 0]) == pytest.approx(0.5 / np.pi)


def test_a_frozen_cov_that_scipy_finds_singular_still_takes_tensors():
    frozen = stats.multivariate_normal(cov=np.diag([1, 1e-12]))
    assert_allclose(ag.grad(frozen.logpdf)(np.array([1, 1e-12])), [-1, -1])


def test_frozen_parameters_and_points_go_by_position_or_keyword():
    assert ag.grad(lambda p: stats.binom(4, p).logpmf(k=4))(0.5) == pytest.approx(8)
    assert ag.grad(lambda loc: stats.norm.freeze(loc, scale=2).logpdf(x=1))(0.0) == 0.25
    seeded = stats.multivariate_normal([1, 2], 1, False, 7)
    assert_allclose(ag.grad(lambda x: seeded.logpdf(x=x))(np.zeros(2)), [1, 2])
    with pytest.raises(TypeError):
        ag.grad(lambda x: stats.norm(1).logpdf(x, 2))(0.0)


@pytest.mark.parametrize(
    "use",
    [
        lambda s: s.goodness_of_fit(s.norm, DATA, n_mc_samples=3, rng=1).statistic,
        lambda s: s.make_distribution(s.gamma)(a=2.0).cdf(1.0),
        lambda s: s.ppcc_max(DATA, (2, 9), s.t),
        lambda s: s.probplot(DATA, dist=s.laplace)[1],
        lambda s: s.kstest(DATA, s.cauchy(0, 2).cdf).pvalue,
        lambda s: s.lognorm.fit(np.exp(DATA), floc=0),
        lambda s: s.sampling.FastGeneratorInversion(s.norm(loc=1)).ppf(0.3),
    ],
)
def test_scipys_functions_take_our_distributions(use):
    importlib.import_module("scipy.stats.sampling")
    assert_array_equal(use(stats), use(scipy.stats))

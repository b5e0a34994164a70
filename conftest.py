"""Fixtures for what is optional, and the quick group that `make test` runs by default."""

import collections
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import autograd as ag
import nn

os.environ["MPLBACKEND"] = "Agg"

HEAVY = {"numba", "dask", "distributed", "xarray", "sklearn", "IPython", "nbclient", "nbformat"}
# A test that reaches one of these is skipped if it is missing.
OPTIONAL = dict.fromkeys(HEAVY, "make test FULL=1") | {"pygraphviz": "it has no wheel here"}
# No one environment can run the tests that skip for such a reason.
FOR_OTHER_VERSIONS = re.compile(r"needs (Python|NumPy|SciPy|free-threaded) ")
# A test with more cases than this is a sweep. The quick group runs one case in five of each sweep,
# but all of the one that checks every derivative.
SWEEP = 60
WHOLE = "test_value_and_two_derivatives"


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip slow tests and most of each sweep")


@pytest.hookimpl(trylast=True)  # after -k, so that a small selection runs whole
def pytest_collection_modifyitems(config, items):
    if not config.getoption("quick"):
        return
    tests = collections.defaultdict(list)
    for item in items:
        tests[item.nodeid.partition("[")[0]].append(item)
    for cases in tests.values():
        is_sampled = len(cases) > SWEEP and cases[0].originalname != WHOLE
        for number, case in enumerate(cases):
            if case.get_closest_marker("slow") or (is_sampled and number % 5):
                case.add_marker(pytest.mark.skip(reason="not in the quick group: make test FULL=1"))


def _with_skips_settled(report, call, path):
    error = call.excinfo and call.excinfo.value
    while error and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__ or error.__context__
    if report.failed and error and error.name in OPTIONAL:
        report.outcome = "skipped"
        report.longrepr = str(path), 1, f"{error.name} is not installed: {OPTIONAL[error.name]}"
    is_avoidable = report.skipped and not FOR_OTHER_VERSIONS.search(str(report.longrepr))
    if is_avoidable and os.environ.get("PLAINGRAD_SKIP_NOTHING"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return _with_skips_settled((yield), call, item.path)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    return _with_skips_settled(report, report.call, collector.path)


@pytest.fixture(autouse=True)
def _names_for_doctests(doctest_namespace):
    doctest_namespace.update(np=np, ag=ag, nn=nn)


@pytest.fixture(autouse=True, scope="session")
def _cache_outside_the_home_folder(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed: make test PACKAGES=torch")


@pytest.fixture(scope="session")
def dot():
    if not shutil.which("dot"):
        pytest.skip("Graphviz's dot is not on PATH, so only the wheel's renderer is tested")


@pytest.fixture(scope="session")
def mnist_folder():
    if not os.environ.get("MNIST"):
        pytest.skip("no MNIST files: make test MNIST=folder")
    return Path(os.environ["MNIST"]).expanduser().resolve()

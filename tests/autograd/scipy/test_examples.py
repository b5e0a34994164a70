"""The solvers' examples recover what they hide."""

import runpy
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_the_epidemic_is_fitted_within_its_error_bars():
    found = runpy.run_path(str(EXAMPLES / "epidemic.py"))
    truth = np.array([*found["TRUTH"].values()])
    assert np.all(abs(found["estimates"] - truth) < 3 * found["errors"])
    assert np.all(found["errors"] < 0.1 * truth)


def test_the_patch_of_conductivity_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(EXAMPLES / "conductivity.py"))["error"] < 0.2
    assert (tmp_path / "out/conductivity.png").stat().st_size > 10_000

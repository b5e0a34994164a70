"""The steps that the README, the notebooks and the examples compile are really replayed."""

import contextlib
import json
import re
import sys
from pathlib import Path

import pytest
from compiling import is_replayed

import autograd as ag

ROOT = Path(__file__).parents[3]
LEFT_OUT = {"convolution", "typed", "gallery"}  # two train eagerly, and one only makes pictures
CALLS = 10  # by then a step has been set up and traced


def code_of(path):
    text = path.read_text("utf-8")
    if path.suffix == ".md":
        return "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.M | re.S))
    if path.suffix == ".ipynb":
        cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
        return re.sub(r"(?m)^%.*", "", "\n".join("".join(cell["source"]) for cell in cells))
    return text


def programs():
    paths = [ROOT / "README.md", *ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("examples/*.py")]
    for path in sorted(paths):
        if re.search(r"ag\.compile|nn\.fit\(", code_of(path)) and path.stem not in LEFT_OUT:
            marks = [] if path.stem in ("README", "poisson") else [pytest.mark.slow]
            yield pytest.param(path, id=path.name, marks=marks)


class SeenEnough(BaseException):
    pass


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", [*programs()])
def test_its_steps_are_replayed(path, tmp_path, monkeypatch):
    steps, real = [], ag.compile

    def noting(f, **options):
        steps.append(compiled := real(f, **options))
        calls = []

        def call(*args):
            calls.append(None)
            if len(calls) > CALLS:  # an example has just one step
                raise SeenEnough
            return compiled(*args)

        return call if path.suffix == ".py" else compiled

    monkeypatch.setattr(ag, "compile", noting)
    monkeypatch.setattr(sys, "argv", [path.name])
    monkeypatch.chdir(tmp_path)
    with contextlib.suppress(SeenEnough):
        exec(code_of(path), {"__name__": "__main__", "display": lambda *_: None})
    assert steps
    assert [step.source for step in steps if not is_replayed(step)] == []

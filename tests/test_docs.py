"""The README, the docs and the notebooks say only what is true."""

import doctest
import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import autograd as ag
import nn
from autograd.ndarray.refusals import numpy_name
from autograd.ops.table import NUMPY
from autograd.scipy import special

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(python|pycon)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=lambda page: page.name)
def test_code_blocks_run(page, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {} if page.name == "README.md" else {"np": np, "ag": ag, "nn": nn}
    for language, code in blocks(page):
        if "import torch" in code:
            request.getfixturevalue("torch")
        if language == "python":
            exec(code, names)
        else:
            example = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert not runner.run(example, clear_globs=False).failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path
        assert target.exists()
        if anchor:
            text = target.read_text("utf-8").lower().replace("`", "")
            assert f"# {anchor.replace('-', ' ')}\n" in text


def test_the_list_of_numpy_calls_is_true():
    table = (ROOT / "docs/numpy.md").read_text("utf-8").split("## ")[1]
    listed = {
        f"np.{name}" for row in re.findall(r"`([\w. ]+ [\w.]+)` \|", table) for name in row.split()
    }
    recent = ("unstack", "matvec", "vecmat", "cumulative_sum", "cumulative_prod")
    newer = {f"np.{name}" for name in recent if not hasattr(np, name)}
    numpys = {f for f in NUMPY if numpy_name(f).startswith("np.")}  # SciPy's join on first use
    assert {eval(name) for name in listed - newer} == numpys, set(map(numpy_name, numpys)) - listed


def test_the_list_of_scipys_ufuncs_is_true():
    ufuncs = (ROOT / "docs/scipy.md").read_text("utf-8").split("## ")[1]
    names = " ".join(re.findall(r"`([\w ]+)`", ufuncs)).split()
    listed = {getattr(special, name).__name__ for name in names}  # `digamma` is `psi`
    ruled = {f.__name__.strip("_") for f in NUMPY if numpy_name(f).startswith("scipy.")}
    assert listed == ruled


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in ag.__all__ + nn.__all__ if not re.search(f"`{name}[`(]", text)] == []


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_with_its_outputs_and_its_claims_hold(path, tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(path, 4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    solved = []
    for task, exercise in itertools.pairwise(notebook.cells):
        if solution := re.search(r"Solution</summary>\s+```python\n(.*?)```", task.source, re.S):
            answered = re.sub(r"(?m)^\w+ = \.\.\.(  #.*)?$", solution[1], exercise.source)
            solved.append(nbformat.v4.new_code_cell(answered))
    notebook.cells += solved
    resources = {"metadata": {"path": tmp_path}}
    # A busy kernel can send one printed line in two pieces.
    NotebookClient(notebook, resources=resources, coalesce_streams=True).execute()
    assert len(solved) >= 2
    assert [cell.outputs[0].text for cell in solved] == ["Right.\n"] * len(solved)

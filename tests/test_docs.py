"""The README, the docs and the notebooks say only what is true."""

import inspect
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import autograd as ag
import nn
from autograd.ndarray.refusals import numpy_name
from autograd.ops.table import NUMPY
from autograd.scipy import special

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAM = """
import doctest
names = {{"__name__": "__main__"}}
for language, code in {blocks!r}:
    if language == "python":
        exec(code, names)
    else:
        example = doctest.DocTestParser().get_doctest(code, names, "the page", None, 0)
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
        assert not runner.run(example, clear_globs=False).failed
        names.update(example.globs)
"""


def blocks(page):
    return re.findall(r"^```(python|pycon)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=lambda page: page.name)
def test_a_page_runs_in_a_fresh_interpreter(page, tmp_path):
    code = "".join(code for _, code in blocks(page))
    for package in sorted({*re.findall(r"(?:import|from) (torch|sklearn|numba)\b", code)}):
        pytest.importorskip(package, reason=f"{package} is not installed: see the README on tests")
    script = PROGRAM.format(blocks=blocks(page))
    command = [sys.executable, "-X", "utf8", "-W", "error::UserWarning", "-c", script]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    printed = run.stdout.decode()
    assert run.returncode == 0, printed + run.stderr.decode()
    if page.name in ("README.md", "tutorial.md"):
        assert_prints_what_its_comments_say(code, printed)


def assert_prints_what_its_comments_say(code, printed):
    first_lines = [line for line in printed.splitlines() if not line.startswith(" ")]
    for claim, line in zip(re.findall(r"(?m)^print.*  # (.*)", code), first_lines, strict=True):
        if claim.startswith("about "):
            assert float(line) == pytest.approx(float(claim.split()[1]), abs=0.025)
        else:
            assert line.startswith(claim[:-3]) if claim.endswith("...") else line == claim


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"\]\(.*?\)", "", prose(page)))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"`.*?`", "code", prose(page))
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path} has no heading for #{anchor}"


def test_the_readme_leads_to_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []


def test_the_manual_stays_short():
    assert sum(len(prose(page).split()) for page in PAGES) <= 19_500


def public_things():
    """Each public name, and each method and property that we give a public class."""
    for package in (ag, nn):
        for name in package.__all__:
            yield name, (thing := getattr(package, name))
            for parent in getattr(thing, "__mro__", ()):
                if parent.__module__.partition(".")[0] in ("autograd", "nn"):
                    for key, member in vars(parent).items():
                        is_code = inspect.isroutine(member) or isinstance(member, property)
                        if is_code and key[0] != "_":
                            yield f"{name}.{key}", getattr(thing, key)


def test_each_public_name_and_method_has_a_docstring():
    missing = {}
    for name, thing in public_things():
        # A method may inherit one. A dataclass makes one up from its signature.
        text = thing.__doc__ if inspect.isclass(thing) else inspect.getdoc(thing)
        if not text or text.startswith(f"{name}("):
            missing.setdefault(thing, name)
    assert not missing, " ".join(missing.values())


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

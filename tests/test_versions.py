"""We lean only on what Python, NumPy and SciPy promise."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = [path for package in ("autograd", "nn") for path in (ROOT / package).rglob("*.py")]


def python(code, *flags):
    command = [sys.executable, *flags, "-c", code]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def dotted_names(path):
    """What a file imports, and its chains of attributes."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node)


def is_private_to_a_library(name):
    first, *rest = name.split(".")
    is_private = any(part.startswith("_") and not part.endswith("__") for part in rest)
    return first in ("np", "numpy", "scipy") and is_private and "(" not in name


def test_no_private_name_of_numpy_or_scipy_is_used():
    assert is_private_to_a_library("scipy.special._ufuncs.psi")
    names = {name for path in SOURCES for name in dotted_names(path)}
    assert list(filter(is_private_to_a_library, names)) == []


def test_importing_survives_the_removal_of_deprecated_functions():
    code = """
import numpy as np, scipy.linalg, scipy.stats
for name in ["fix", "isfortran", "typename", "row_stack", "in1d", "trapz"]:
    if vars(np).pop(name, None):
        np.__all__.remove(name)
import autograd as ag, autograd.numpy, autograd.scipy.stats, nn
print(ag.vmap(ag.grad(np.sin))(np.zeros(1)))
"""
    assert python(code) == "[1.]\n"


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs Python 3.15")
def test_the_tables_fill_where_imports_are_lazy():
    code = """
import numpy as np, scipy.special, autograd as ag
ag.vmap(ag.grad(lambda x: np.mean(scipy.special.erf(x))))(np.ones((2, 2)))
from autograd.ops.table import NUMPY
from autograd.transforms.batch import RULES
print(len(NUMPY), len(RULES))
"""
    assert python(code, "-X", "lazy_imports=all") == python(code)

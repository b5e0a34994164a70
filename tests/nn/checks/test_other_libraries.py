"""Advice for those who come from another library."""

import subprocess
import sys
from pathlib import Path

import pytest

import nn

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_pytorchs_names_point_to_ours():
    for theirs, ours in nn.other_libraries._FUNCTIONS.items():
        assert ours in nn.__all__
        with pytest.raises(AttributeError, match=f"write nn.{ours} "):
            getattr(nn, theirs)


@pytest.mark.slow
def test_an_overwritten_autograd_is_named(tmp_path):
    (tmp_path / "autograd").mkdir()
    (tmp_path / "autograd" / "__init__.py").write_text("def grad(f): ...")
    code = f"import sys; sys.path.insert(1, {str(Path(nn.__file__).parents[1])!r}); import nn"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert b"HIPS" in result.stderr.splitlines()[-1]

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import autograd as ag
import nn

os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(autouse=True)
def _names_for_doctests(doctest_namespace):
    doctest_namespace.update(np=np, ag=ag, nn=nn)


def _missing(reason):
    (pytest.fail if os.environ.get("PLAINGRAD_SKIP_NOTHING") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def torch():
    try:
        import torch
    except ImportError:
        _missing("PyTorch is not installed: make test PACKAGES=torch")
    return torch


@pytest.fixture(scope="session")
def dot():
    if not shutil.which("dot"):
        _missing("Graphviz's dot is not on PATH, so only the wheel's renderer is tested")


@pytest.fixture(scope="session")
def mnist_folder():
    if not os.environ.get("MNIST"):
        _missing("no MNIST files: make test MNIST=folder")
    return Path(os.environ["MNIST"]).expanduser().resolve()

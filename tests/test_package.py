"""The product as a whole: what it imports, the demo, and the real data."""

import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import autograd as ag
import nn

ROOT = Path(__file__).parents[1]


def python(*args, folder=ROOT):
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_only_numpy_loads_at_import():
    code = "import numpy; from sys import modules as m; s = {*m}; import nn; print(*{*m} - s)"
    loaded = {name.split(".")[0] for name in python("-c", code).split()}
    allowed = {*sys.stdlib_module_names, "numpy", "_missing_stdlib_info"}  # of Python 3.15
    assert loaded - allowed == {"autograd", "nn"}


def demo_accuracy(folder, *data):
    output = python(ROOT / "examples/demo.py", *data, folder=folder)
    assert "PASS" in output
    assert sorted(path.name for path in folder.glob("out/*")) == ["graph.png", "network.png"]
    return float(re.search(r"accuracy: (.*)%", output)[1])


@pytest.mark.slow
def test_the_demo(tmp_path):
    assert demo_accuracy(tmp_path) > 96


def test_the_demo_on_mnist(tmp_path, mnist_folder):
    assert demo_accuracy(tmp_path, mnist_folder) >= 97.5


@pytest.mark.slow
def test_the_gaussian_process_finds_the_noise(tmp_path):
    output = python(ROOT / "examples/gaussian_process.py", folder=tmp_path)
    assert abs(float(re.search(r"noise ([\d.]+)", output)[1]) - 0.15) < 0.03


@pytest.mark.slow
def test_phase_retrieval_recovers_the_wave(tmp_path):
    output = python(ROOT / "examples/phase_retrieval.py", folder=tmp_path)
    assert float(re.search(r"error: (.*)", output)[1]) < 1e-4


@pytest.mark.slow
def test_the_convolutional_network_learns_enlarged_digits(tmp_path):
    from sklearn.datasets import load_digits

    digits = load_digits()
    images = np.pad(np.kron(15 * digits.images, np.ones((3, 3))), [(0, 0), (2, 2), (2, 2)])
    for part, rows in {"train": slice(300, None), "t10k": slice(300)}.items():
        for name, x in {"images-idx3": images[rows], "labels-idx1": digits.target[rows]}.items():
            header = struct.pack(f">HBB{x.ndim}I", 0, 8, x.ndim, *x.shape)
            (tmp_path / f"{part}-{name}-ubyte").write_bytes(header + x.astype("u1").tobytes())
    output = python(ROOT / "examples/convolution.py", tmp_path, 2)
    assert float(re.search(r"accuracy: (.*)%", output)[1]) > 85


@pytest.mark.slow
def test_lbfgs_polishes_the_solution_of_poissons_equation(tmp_path):
    output = python(ROOT / "examples/poisson.py", folder=tmp_path)
    rough, polished = map(float, re.findall(r"error after .*: (.*)", output))
    assert polished < 5e-4 < rough < 5e-2


def test_published_errors_in_short(mnist_folder):
    output = python("benchmarks/published.py", mnist_folder, "--epochs=4", "--seeds=1")
    rows = [map(float, row) for row in re.findall(r"([\d.]+)% \| ([\d.]+)%", output)]
    # Four epochs reach the three figures of 1998; that of 784-800-10 takes twenty.
    assert [ours <= max(published, 3) for published, ours in rows] == [True] * 4


def test_the_benchmarks_compute_what_pytorch_does(torch):
    assert "Rosenbrock HVP" in python(
        "benchmarks/speed.py", "--rounds=1", "--only", "eager", "compiled"
    )


@pytest.mark.slow
def test_the_simulation_finds_its_rates(tmp_path):
    output = python(ROOT / "examples/simulation.py", folder=tmp_path)
    pairs = re.findall(r": ([\d.]+) \(true ([\d.]+)\)", output)
    assert [abs(float(fitted) / float(true) - 1) < 0.1 for fitted, true in pairs] == [True] * 4


@pytest.mark.parametrize("package", [ag, nn])
def test_each_public_name_has_an_example(package):
    assert [name for name in package.__all__ if ">>>" not in getattr(package, name).__doc__] == []


def test_no_source_file_is_long():
    files = [*ROOT.glob("autograd/**/*.py"), *ROOT.glob("nn/**/*.py")]
    assert [path.name for path in files if len(path.read_text("utf-8").splitlines()) > 300] == []

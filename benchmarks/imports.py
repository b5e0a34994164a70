"""The time of `import autograd, nn` as a multiple of `import numpy`, each in a fresh process."""

import compileall
import statistics
import subprocess
import sys

import autograd
import nn


def seconds(modules):
    code = f"from time import perf_counter as now; t = now(); import {modules}; print(now() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


if __name__ == "__main__":
    for package in (autograd, nn):  # as pip does when it installs them
        compileall.compile_dir(package.__path__[0], quiet=1)
    print(f"{statistics.median(seconds('autograd, nn') / seconds('numpy') for _ in range(41)):.2f}")

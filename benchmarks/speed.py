"""Time the contenders side by side, and print Markdown tables of ratios.

Each runs in its own process. They take turns in short rounds, so that a noisy moment hits them
alike, and a ratio is the median of the rounds' ratios.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from tables import table
from threadpoolctl import threadpool_info
from workloads import WORKLOADS

CONTENDERS = {
    "pytorch": "PyTorch",
    "eager": "eager",
    "release": "an earlier release",
    "compiled": "compiled",
    "native": "native",
    "by_hand": "hand NumPy",
    "floor": "products alone",
    "jax_jit": "`jax.jit`",
    "hips": "HIPS autograd",
    "my_grad": "MyGrad",
    "micro": "micrograd",
}
HERE = Path(__file__).parent


def ask(worker, request):
    print(request, file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def race(workload, pythons, rounds, release):
    workers, results = {}, {}
    for name, python in pythons.items():
        command = [python, str(HERE / "worker.py"), name, workload]
        if name == "release":  # our eager code, on that checkout's library
            command = ["env", f"PYTHONPATH={release}", *command[:2], "eager", workload]
        worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        if greeting := json.loads(worker.stdout.readline()):
            workers[name], results[name] = worker, {**greeting, "times": []}
    expected = np.array(results["pytorch"]["numbers"])
    for name, result in results.items():
        if name != "floor":
            tolerance = 1e-4 * abs(expected).max()
            np.testing.assert_allclose(result["numbers"], expected, 0, tolerance, err_msg=name)
    for _ in range(rounds):
        for name, worker in workers.items():
            time.sleep(0.15)  # the last contender's threads spin for a while
            ask(worker, 0.03)
            results[name]["times"].append(ask(worker, 0.25))
    for name, worker in workers.items():
        if name in ("compiled", "by_hand"):
            results[name] |= ask(worker, "memory")
        worker.communicate()
    return results


def ratio(results, a, b, measure="times"):
    if a not in results or b not in results:
        return None
    return float(np.median(np.divide(results[a][measure], results[b][measure])))


def native_table(races):
    rows = []
    for workload, r in races.items():
        cost = r["native"]["third"] - r["compiled"]["third"]
        gain = np.median(np.subtract(r["compiled"]["times"], r["native"]["times"]))
        steps = f"{cost / gain:,.0f}" if gain > 0 else "never"
        rows.append([workload, ratio(r, "native", "jax_jit"), cost, steps])
    rows.append(["geometric mean", statistics.geometric_mean(row[1] for row in rows), None, None])
    table(["Native", "time / `jax.jit`", "seconds in Numba", "steps until it pays"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, help="contenders beside PyTorch")
    parser.add_argument("--workloads", default="", help="those whose name holds this text")
    parser.add_argument("--hips-python", help="the Python of an environment with HIPS autograd")
    parser.add_argument("--release", help="a checkout of an earlier release, to compare with")
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    pythons = dict.fromkeys(["pytorch", *(options.only or CONTENDERS)], sys.executable)
    if "hips" in pythons:
        pythons["hips"] = options.hips_python
    pythons["release"] = options.release and sys.executable
    pythons = {name: python for name, python in pythons.items() if python}
    chosen = [w for w in WORKLOADS if options.workloads in w]
    races = {w: race(w, pythons, options.rounds, options.release) for w in chosen}

    others = list(pythons)[1:]
    table(
        ["Time, as a share of PyTorch's", "PyTorch, µs", *map(CONTENDERS.get, others)],
        [
            [w, f"{statistics.median(r['pytorch']['times']) * 1e6:,.0f}"]
            + [ratio(r, name, "pytorch") for name in others]
            for w, r in races.items()
        ],
    )
    if options.release:
        shares = [[w, ratio(r, "eager", "release")] for w, r in races.items()]
        mean = statistics.geometric_mean(share for w, share in shares if w != "PDE step")
        table(["Eager", "time / that release's"], [*shares, ["all but the PDE step", mean]])
    columns = {
        "time / hand NumPy": ("by_hand", "times"),
        "peak memory / hand NumPy": ("by_hand", "memory"),
        "the same, arrays only": ("by_hand", "arrays"),
        "time / `jax.jit`": ("jax_jit", "times"),
        "first result / `jax.jit`": ("jax_jit", "first"),
        "third result / `jax.jit`": ("jax_jit", "third"),
        "time / micrograd": ("micro", "times"),
    }
    rows = {w: [ratio(r, "compiled", *c) for c in columns.values()] for w, r in races.items()}
    steps = [row for w, row in rows.items() if WORKLOADS[w][0] == "mlp"]
    means = [None if None in c else statistics.geometric_mean(c) for c in zip(*steps, strict=True)]
    rows |= {"MLP steps, geometric mean": means} if steps else {}
    table(["Compiled", *columns], [[w, *row] for w, row in rows.items()])
    if {"compiled", "native", "jax_jit"} <= pythons.keys():
        native_table(races)
    for library in threadpool_info():
        if library["user_api"] == "blas":
            print(f"NumPy's BLAS: {library['internal_api']}, {library.get('architecture')} kernels")


if __name__ == "__main__":
    main()

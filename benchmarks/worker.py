"""One contender on one workload, in a process of its own. It answers each line with one of JSON."""

import importlib
import json
import sys
import time
import tracemalloc

import numpy as np
from workloads import WORKLOADS


def numbers(result):
    parts = result if isinstance(result, list | tuple) else [result]
    return (
        [] if result is None else np.concatenate([np.ravel(np.asarray(x)) for x in parts]).tolist()
    )


def seconds_each(work, duration):
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < duration:
        work()
        count += 1
    return elapsed / count


def peak_bytes(build, data):
    """The peak once the work has settled, and that less what Python objects hold between steps."""
    tracemalloc.start()
    work = build(*data)
    for _ in range(4):
        tracemalloc.reset_peak()
        work()
    peak = tracemalloc.get_traced_memory()[1]
    objects = tracemalloc.take_snapshot().filter_traces([tracemalloc.DomainFilter(True, 0)])
    tracemalloc.stop()
    return {"memory": peak, "arrays": peak - sum(trace.size for trace in objects.traces)}


def main(contender, workload):
    np.empty(30 << 20, np.uint8)  # as importing autograd does, so that all allocate alike
    kind, make_data = WORKLOADS[workload]
    build = getattr(importlib.import_module(f"contenders.{contender}"), kind, None)
    if build is None:
        return print("null", flush=True)
    work = build(*make_data())
    results, seconds = [], []
    for _ in range(5):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
        results += numbers(result)
    # A compiled function first replays at its third call, and that is when Numba compiles.
    greeting = {"first": seconds[0], "third": sum(seconds[:3]), "numbers": results}
    print(json.dumps(greeting), flush=True)
    for line in sys.stdin:
        wants_memory = line.strip() == "memory"
        answer = peak_bytes(build, make_data()) if wants_memory else seconds_each(work, float(line))
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

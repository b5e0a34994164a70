"""What compiling a long program costs: the first three calls of a gradient through RK4 steps.

To compare two versions, run it with each one's checkout on PYTHONPATH.
"""

import time

from tables import table
from workloads import RATES, final_state

import autograd as ag
import autograd.numpy as np


def row(steps):
    eager = ag.grad(lambda p, steps: final_state(np.zeros, p, steps))
    compiled, seconds = ag.compile(eager), []
    for _ in range(4):
        start = time.process_time()
        gradient = compiled(RATES, steps)
        seconds.append(time.process_time() - start)
    np.testing.assert_allclose(gradient, eager(RATES, steps))
    return str(steps), *seconds[:3], sum(seconds[:3]), seconds[3]


if __name__ == "__main__":
    table(["Steps", "First call, s", "Second", "Third", "All three", "Replay"], map(row, [16, 160]))

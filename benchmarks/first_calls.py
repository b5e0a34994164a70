"""What compiling a long program costs: the first three calls of a gradient through RK4 steps.

To compare two versions, run it with each one's checkout on PYTHONPATH.
"""

import time

from tables import table

import autograd as ag
import autograd.numpy as np

RATES = np.array([1.5, 1.0, 3.0, 1.0])


def predator_and_prey(y, p):
    dy = np.zeros(2)
    dy[0] = p[0] * y[0] - p[1] * y[0] * y[1]
    dy[1] = p[3] * y[0] * y[1] - p[2] * y[1]
    return dy


def final_state(p, steps, dt=0.01):
    y = np.ones(2)
    for _ in range(steps):
        k1 = predator_and_prey(y, p)
        k2 = predator_and_prey(y + dt / 2 * k1, p)
        k3 = predator_and_prey(y + dt / 2 * k2, p)
        k4 = predator_and_prey(y + dt * k3, p)
        y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return np.sum(y * y)


def row(steps):
    eager = ag.grad(final_state)
    compiled, seconds = ag.compile(eager), []
    for _ in range(4):
        start = time.process_time()
        gradient = compiled(RATES, steps)
        seconds.append(time.process_time() - start)
    np.testing.assert_allclose(gradient, eager(RATES, steps))
    return str(steps), *seconds[:3], sum(seconds[:3]), seconds[3]


if __name__ == "__main__":
    table(["Steps", "First call, s", "Second", "Third", "All three", "Replay"], map(row, [16, 160]))

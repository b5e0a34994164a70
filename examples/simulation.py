"""Fit a predator-prey model to noisy counts with gaps: python examples/simulation.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import autograd as ag

STEPS, DT, EVERY = 2000, 0.01, 40  # the animals are counted at every fortieth step
NAMES = ["prey's birth", "predation", "predators' death", "predators' growth"]
TRUE_RATES = np.array([0.7, 0.3, 0.5, 0.1])


def change(state, rates):
    prey, predators = state
    birth, predation, death, growth = rates
    d_prey = birth * prey - predation * prey * predators
    d_predators = growth * prey * predators - death * predators
    return np.stack([d_prey, d_predators])


def simulate(rates):
    def step(u, _):  # the midpoint method
        halfway = u + DT / 2 * change(u, rates)
        return u + DT * change(halfway, rates), u

    _, path = ag.scan(step, np.array([10.0, 2.0]), length=STEPS + 1)
    return path


rng = np.random.default_rng(0)
counts = simulate(TRUE_RATES)[::EVERY]
counts *= rng.lognormal(0, 0.1, counts.shape)
counts[rng.random(counts.shape) < 0.2] = np.nan
counts[24:32] = np.nan


def loss(rates):
    # A missing count makes its term NaN. nanmean drops it, and so does the gradient.
    return np.nanmean(np.log(simulate(rates)[::EVERY] / counts) ** 2)


guess = np.array([0.6, 0.35, 0.6, 0.12])
fit = minimize(ag.value_and_grad(loss), guess, jac=True, bounds=[(g / 2, g * 2) for g in guess])
for name, fitted, true in zip(NAMES, fit.x, TRUE_RATES, strict=True):
    print(f"{name}: {fitted:.3f} (true {true})")

time = DT * np.arange(STEPS + 1)
figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
for k, species in enumerate(["prey", "predators"]):
    axes.plot(time[::EVERY], counts[:, k], ".", color=f"C{k}", label=f"{species}, counted")
    axes.plot(time, simulate(guess)[:, k], ":", color=f"C{k}", label="first guess")
    axes.plot(time, simulate(fit.x)[:, k], color=f"C{k}", label="fit")
axes.set(xlabel="time", ylabel="population", title="A predator-prey model, fitted to counts")
figure.legend(loc="outside right center", frameon=False)
Path("out").mkdir(exist_ok=True)
figure.savefig("out/simulation.png", dpi=120)
print("wrote out/simulation.png")

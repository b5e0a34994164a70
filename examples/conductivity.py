"""An inverse problem on a sparse grid: python examples/conductivity.py

A square plate has a cold edge, and hides a patch that conducts heat well. We heat it at nine spots
in turn, read a few thermometers, and recover the conductivity everywhere from those readings.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import autograd as ag
from autograd.scipy import optimize, sparse
from autograd.scipy.sparse.linalg import spsolve

SIDE = 31
y, x = np.mgrid[0 : 1 : SIDE * 1j, 0 : 1 : SIDE * 1j]
truth = np.exp(-((x - 0.65) ** 2 + (y - 0.35) ** 2) / 0.03).ravel()  # the conductivity's logarithm

# A row of `differences` stands for the link between two cells, or between a cell and the edge.
line = sparse.eye_array(SIDE + 1, SIDE) - sparse.eye_array(SIDE + 1, SIDE, k=-1)
eye = sparse.eye_array(SIDE)
differences = sparse.vstack([sparse.kron(line, eye), sparse.kron(eye, line)], format="csr")
means = abs(differences) / abs(differences).sum(axis=1)[:, None]

cells = np.arange(SIDE**2).reshape(SIDE, SIDE)
heat = np.eye(SIDE**2)[:, cells[5::10, 5::10].ravel()]  # a column for each experiment
thermometers = cells[3::4, 3::4].ravel()


def readings(log_conductivity):
    links = sparse.diags_array(np.exp(means @ log_conductivity))
    return spsolve(differences.T @ links @ differences, heat)[thermometers]


NOISE = 1e-3
measured = readings(truth) + np.random.default_rng(0).normal(0, NOISE, (len(thermometers), 9))


def loss(log_conductivity):
    misfit = np.sum((readings(log_conductivity) - measured) ** 2) / NOISE**2
    roughness = np.sum((differences @ log_conductivity) ** 2) / 0.05**2
    return (misfit + roughness) / measured.size


fit = optimize.minimize(ag.value_and_grad(loss), np.zeros(SIDE**2), jac=True, method="L-BFGS-B")
error = np.linalg.norm(fit.x - truth) / np.linalg.norm(truth)
print(f"{SIDE**2} unknowns from {measured.size} readings in {fit.nit} steps: {error:.0%} off")

figure, row = plt.subplots(1, 2, figsize=(8, 3.4), layout="constrained")
for axes, title, values in zip(row, ["hidden", "recovered"], [truth, fit.x], strict=True):
    colours = axes.pcolormesh(x, y, np.exp(values).reshape(SIDE, SIDE), vmin=1, vmax=np.e)
    axes.plot(x.flat[thermometers], y.flat[thermometers], "w.", markersize=3)
    axes.set(title=f"{title} (dots are thermometers)", xlabel="x", ylabel="y", aspect=1)
figure.colorbar(colours, label="conductivity")
Path("out").mkdir(exist_ok=True)
figure.savefig("out/conductivity.png", dpi=120)
print("wrote out/conductivity.png")

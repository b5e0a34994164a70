"""A physics-informed network for Poisson's equation: python examples/poisson.py

It learns u with -(u_xx + u_yy) = f on the unit square, and u = 0 on its edge, from f alone.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import CenteredNorm
from scipy.optimize import minimize

import autograd as ag
import nn


def exact(x, y):
    return np.sin(np.pi * x) * np.sin(2 * np.pi * y)


def source(x, y):
    return 5 * np.pi**2 * exact(x, y)


model = nn.MLP([2, 16, 16, 1], "tanh", rng=0, dtype=float)
weights, unflatten = ag.flatten(model.state_dict())
points = np.random.default_rng(0).random((2, 400))


def u(x, y, weights):
    inputs = 2 * np.stack([x, y], -1) - 1
    output = nn.functional_call(model, unflatten(weights), inputs)[..., 0]
    return 16 * x * (1 - x) * y * (1 - y) * output  # 0 on the edge, whatever the weights


u_xx = ag.elementwise_grad(ag.elementwise_grad(u, 0), 0)
u_yy = ag.elementwise_grad(ag.elementwise_grad(u, 1), 1)


def loss(weights):
    residuals = u_xx(*points, weights) + u_yy(*points, weights) + source(*points)
    return np.mean(residuals**2)


grid = np.meshgrid(*[np.linspace(0, 1, 101)] * 2)
loss_and_gradient = ag.compile(ag.value_and_grad(loss))

rough = nn.Parameter(weights)
optimizer = nn.Adam([rough], lr=0.01)
for _ in range(300):
    _, rough.grad = loss_and_gradient(rough.data)
    optimizer.step()

options = {"maxiter": 700, "maxcor": 50}
polished = minimize(loss_and_gradient, rough.data, jac=True, method="L-BFGS-B", options=options).x

panels = {"u, as learned": u(*grid, polished).data}
for name, found in {"Adam": rough.data, "L-BFGS": polished}.items():
    panels[f"error after {name}"] = error = u(*grid, found).data - exact(*grid)
    print(f"largest error after {name}: {abs(error).max():.1e}")

figure, row = plt.subplots(1, 3, figsize=(11, 3), layout="constrained")
for axes, (title, values) in zip(row, panels.items(), strict=True):
    figure.colorbar(axes.pcolormesh(*grid, values, cmap="RdBu_r", norm=CenteredNorm()))
    axes.set(title=title, xlabel="x", ylabel="y", aspect=1)
Path("out").mkdir(exist_ok=True)
figure.savefig("out/poisson.png", dpi=120)
print("wrote out/poisson.png")

"""Fit a Gaussian process by its marginal likelihood: python examples/gaussian_process.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import autograd as ag
from autograd.scipy import linalg, stats

rng = np.random.default_rng(0)
x = np.concatenate([rng.uniform(-5, -1, 25), rng.uniform(1, 5, 25)])
y = np.sin(1.5 * x) + 0.15 * rng.normal(size=x.size)


def kernel(a, b, height, length):
    return height**2 * np.exp(-0.5 * ((a[:, None] - b) / length) ** 2)


def covariance(height, length, noise):
    return kernel(x, x, height, length) + noise**2 * np.eye(x.size)


def negative_log_likelihood(logs):  # of the logarithms, so that all three stay positive
    return -stats.multivariate_normal.logpdf(y, cov=covariance(*np.exp(logs)))


fit = minimize(ag.value_and_grad(negative_log_likelihood), np.zeros(3), jac=True, method="L-BFGS-B")
height, length, noise = np.exp(fit.x)
summary = f"height {height:.2f}, length {length:.2f}, noise {noise:.2f} (true noise 0.15)"
print(summary)

grid = np.linspace(-7, 7, 400)
between = kernel(x, grid, height, length)
weights = linalg.cho_solve(linalg.cho_factor(covariance(height, length, noise)), between)
mean = y @ weights
spread = 2 * np.sqrt(height**2 - np.sum(between * weights, axis=0))

figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
axes.fill_between(grid, mean - spread, mean + spread, alpha=0.2, label="± 2 standard deviations")
axes.plot(grid, mean, label="posterior mean")
axes.plot(grid, np.sin(1.5 * grid), "--", color="gray", label="true function")
axes.plot(x, y, "k.", label="data")
axes.set(xlabel="x", ylabel="y", title=f"Fitted kernel: {summary}")
figure.legend(loc="outside lower center", ncols=4, frameon=False)
Path("out").mkdir(exist_ok=True)
figure.savefig("out/gaussian_process.png", dpi=120)
print("wrote out/gaussian_process.png")

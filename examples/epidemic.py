"""Fit an ODE to data, with error bars from the Hessian: python examples/epidemic.py

The data are made up: daily counts of the ill, drawn from a model whose rates we then recover.
"""

import numpy as np

import autograd as ag
from autograd.scipy.integrate import solve_ivp
from autograd.scipy.optimize import minimize

PEOPLE, INCUBATION = 10_000, 3.0
TRUTH = {"contacts a day": 0.6, "recoveries a day": 0.2, "ill at first": 10.0}
days = np.arange(0, 80, 2)


def seir(t, y, contacts, recovery):
    susceptible, exposed, ill, _recovered = y
    infections = contacts * susceptible * ill / PEOPLE
    onsets, recoveries = exposed / INCUBATION, recovery * ill
    return [-infections, infections - onsets, onsets - recoveries, recoveries]


def expected_counts(logs):  # of the three parameters, which keeps them positive
    contacts, recovery, first = np.exp(logs)
    start = [PEOPLE - first, 0, first, 0]
    run = solve_ivp(seir, (0, 80), start, t_eval=days, args=(contacts, recovery), rtol=1e-8)
    return run.y[2]


counts = np.random.default_rng(0).poisson(expected_counts(np.log([*TRUTH.values()])))


def surprise(logs):  # the negative log-likelihood of Poisson counts, but for a constant
    means = expected_counts(logs)
    return np.sum(means - counts * np.log(means))


guess = np.log([0.5, 0.25, 20.0])
fit = minimize(
    ag.value_and_grad(surprise), guess, method="trust-exact", jac=True, hess=ag.hessian(surprise)
)
estimates = np.exp(fit.x)
errors = estimates * np.sqrt(np.diag(np.linalg.inv(fit.hess)))

for (name, true), estimate, error in zip(TRUTH.items(), estimates, errors, strict=True):
    print(f"{name}: {estimate:.3f} +- {error:.3f} (truly {true})")

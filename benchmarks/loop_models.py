"""Five models with a loop over time. Each gives a loss, and the point to differentiate it at.

`xp` is NumPy or its like, `array` makes one of its arrays, and `scan` is called as JAX's is.
"""

import numpy as np


def runge_kutta(xp, array, scan, length):
    """Predators and their prey, by the classical method of order four."""
    dt, start = 10 / length, array(np.array([1.0, 0.5]))

    def loss(rates):
        def slope(y):
            d_prey = rates[0] * y[0] - rates[1] * y[0] * y[1]
            d_predators = rates[3] * y[0] * y[1] - rates[2] * y[1]
            return xp.stack([d_prey, d_predators])

        def step(y, _):
            k1 = slope(y)
            k2 = slope(y + dt / 2 * k1)
            k3 = slope(y + dt / 2 * k2)
            k4 = slope(y + dt * k3)
            y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
            return y, y

        _, path = scan(step, start, None, length)
        return (path * path).mean()

    return loss, np.array([1.1, 0.9, 1.2, 0.8])


def hidden_markov(xp, array, scan, length):
    """The forward algorithm, for three states with Gaussian emissions."""
    rng = np.random.default_rng(2)
    observed = array(rng.normal(size=length) + 2.0 * rng.integers(0, 3, size=length))
    uniform = array(np.full(3, 1 / 3))

    def loss(parameters):
        odds, means = xp.exp(parameters[:9].reshape(3, 3)), parameters[9:]
        transitions = odds / odds.sum(1)[:, None]
        emissions = xp.exp(-0.5 * (observed[:, None] - means) ** 2)

        def step(belief, emission):
            joint = belief @ transitions * emission
            evidence = joint.sum()
            return joint / evidence, xp.log(evidence)

        return -scan(step, uniform, emissions, length)[1].mean()

    return loss, np.concatenate([rng.normal(size=9), [0.1, 1.8, 4.2]])


def kalman(xp, array, scan, length):
    """The likelihood of a track in the plane, in the logarithms of two noise levels."""
    rng = np.random.default_rng(0)
    track = array(0.3 * np.cumsum(rng.normal(size=(length, 2)), 0))
    F, H = array(np.kron(np.eye(2), [[1, 0.1], [0, 0.95]])), array(np.eye(4)[[0, 2]])
    origin, I2, I4 = array(np.zeros(4)), array(np.eye(2)), array(np.eye(4))

    def loss(levels):
        Q, R = xp.exp(levels[0]) * I4, xp.exp(levels[1]) * I2

        def step(estimate, position):
            mean, P = estimate
            mean, P = F @ mean, F @ P @ F.T + Q
            surprise, S = position - H @ mean, H @ P @ H.T + R
            S_inverse = xp.linalg.inv(S)
            gain = P @ H.T @ S_inverse
            P = P - gain @ S @ gain.T
            determinant = S[0, 0] * S[1, 1] - S[0, 1] * S[1, 0]
            cost = xp.log(determinant) + surprise @ S_inverse @ surprise
            return (mean + gain @ surprise, (P + P.T) / 2), cost

        return scan(step, (origin, I4), track, length)[1].mean()

    return loss, np.array([-1.0, -2.0])


def recurrent_network(xp, array, scan, length):
    """32 units with 8 inputs, on a batch of 16, in float32."""
    rng = np.random.default_rng(0)
    inputs = array(rng.normal(size=(length, 16, 8)).astype(np.float32))
    start = array(np.zeros((16, 32), np.float32))

    def loss(weights):
        w, u = weights[:32], weights[32:]
        h, _ = scan(lambda h, x: (xp.tanh(h @ w + x @ u), None), start, inputs, length)
        return (h * h).sum()

    return loss, (rng.normal(size=(40, 32)) / 6).astype(np.float32)


def wave(xp, array, scan, length):
    """A pulse on a string of 200 cells, heard at one of them, in the speed at each cell."""
    pulse, end = array(np.exp(-(np.linspace(-8, 8, 200) ** 2))), array(np.zeros(1))

    def loss(speeds):
        stiffness = speeds * speeds

        def step(pair, _):
            old, u = pair
            inner = 2 * u[1:-1] - old[1:-1] + stiffness * (u[2:] - 2 * u[1:-1] + u[:-2])
            new = xp.concatenate([end, inner, end])
            return (u, new), new[50]

        _, heard = scan(step, (pulse, pulse), None, length)
        return (heard * heard).sum()

    return loss, np.linspace(0.5, 0.8, 198)


MODELS = {
    "RK4": (runge_kutta, 1000),
    "Hidden Markov model": (hidden_markov, 5000),
    "Kalman filter": (kalman, 5000),
    "RNN": (recurrent_network, 200),
    "Wave": (wave, 1000),
}

"""Recover a wave's phase from diffraction patterns: python examples/phase_retrieval.py

A camera records only the size of a wave's Fourier transform. A few pictures, each taken through
a known random mask, are enough for gradient descent to find the whole complex wave.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import autograd as ag

rng = np.random.default_rng(0)
y, x = np.mgrid[-1:1:64j, -1:1:64j]
ring = 0.3 + np.exp(-((np.hypot(x, y) - 0.55) ** 2) / 0.05)
wave = ring * np.exp(2j * np.arctan2(y, x))  # a vortex: its phase turns twice round the centre
masks = np.exp(2j * np.pi * rng.random((8, *wave.shape)))


def patterns(z):
    return abs(np.fft.fft2(masks * z, norm="ortho"))


measured = patterns(wave)
slope = ag.grad(lambda z: np.sum((patterns(z) - measured) ** 2) / len(masks))

z, velocity = np.ones_like(wave), 0
for _ in range(300):  # momentum carries it across the long plateau at the start
    velocity = 0.9 * velocity - 0.8 * slope(z)  # the slope is ∂L/∂x + i ∂L/∂y, so this descends
    z += velocity

z *= np.exp(1j * np.angle(np.vdot(z, wave)))  # no picture can tell a phase that is added everywhere
print(f"relative error: {np.linalg.norm(z - wave) / np.linalg.norm(wave):.1e}")

figure, axes = plt.subplots(1, 5, figsize=(12, 2.8), layout="constrained")
size, phase = {"cmap": "gray", "vmin": 0}, {"cmap": "twilight", "vmin": -np.pi, "vmax": np.pi}
panels = [
    ("True amplitude", abs(wave), size),
    ("True phase", np.angle(wave), phase),
    (f"One of {len(masks)} measurements", np.fft.fftshift(measured[0]), size),
    ("Recovered amplitude", abs(z), size),
    ("Recovered phase", np.angle(z), phase),
]
for panel, (title, image, style) in zip(axes, panels, strict=True):
    panel.imshow(image, **style)
    panel.set(title=title, xticks=[], yticks=[])
Path("out").mkdir(exist_ok=True)
figure.savefig("out/phase_retrieval.png", dpi=120)
print("wrote out/phase_retrieval.png")

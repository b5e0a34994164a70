"""One slope by central differences, with its error, and what it says of the analytic slope.

No one step suits every function: round-off spoils small steps and curvature large ones. So we
start from a likely step, and go up and down a ladder of them until the matter is settled.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

EPS = float(np.finfo(float).eps)
SHARP = 1e-4  # the relative error at which a slope counts as measured; a rule 0.1% off stands out
SLACK = 2e-6  # a smaller relative miss is no fault: an iterative solver stops about there
MARGIN = 4  # errors are estimates, so a mismatch must be this many of them
LIKELY = 1.1e-6  # the first step, as a share of the point's magnitude
RUNG = 6.7  # the ratio of two steps, not round so that steps never fall in with a function's period
TINY = -9  # a rung that tells a fine staircase from the slope that larger steps take it for

Array = Any


class Outcome(IntEnum):
    FLAT = 0  # both slopes are zero
    AGREES = 1
    KINK = 2  # between the two one-sided slopes
    BLURRED = 3  # no mismatch, but the error is too large to call it a match
    UNDEFINED = 4
    WRONG = 5


class Slopes(NamedTuple):
    """One entry for each weighting of the outputs."""

    value: Array
    error: Array
    kink: Array  # half the difference of the one-sided slopes
    moved: Array  # the largest change of the function, over the step
    jumps: Array  # is it far from linear, by more than round-off?


class Finding(NamedTuple):
    outcome: Array
    numeric: Array
    error: Array


def _slopes(at: Callable[[float], tuple[Array, Array]], h: float) -> Slopes:
    """`at(t)` gives the change of the function over a step `t`, and its round-off."""
    (back2, back, on, on2), noise = zip(*map(at, (-2 * h, -h, h, 2 * h)), strict=True)
    near, far = (on - back) / (2 * h), (on2 - back2) / (4 * h)
    return Slopes(
        value=near + (near - far) / 3,  # Richardson's extrapolation
        error=abs(near - far) + 2 * np.max(noise, 0) / h,
        kink=abs(4 * (on + back) - (on2 + back2)) / (4 * h),
        moved=np.max(np.abs([back2, back, on, on2]), 0) / h,
        jumps=abs(near - far) > 0.1 * abs(near) + 100 * np.max(noise, 0) / h,
    )


def measure(at: Callable[[float], tuple[Array, Array]], analytic: Array, size: float) -> Finding:
    """Judge the `analytic` slopes at a point whose magnitude is `size`."""
    likely = LIKELY * (size or 1)
    lowest = -10 if size else -24  # to a few units in the last place; 0 has no last place
    highest = math.floor(math.log(max(size, 1) / likely, RUNG))
    rungs = [k for k in range(lowest, highest + 1) if k < 12 or k > highest - 14]
    ladder = {}
    for rung in dict.fromkeys([0, 1, TINY, *sorted(rungs, key=abs)]):
        ladder[rung] = _slopes(at, likely * RUNG**rung)
        finding = _judge([ladder[k] for k in sorted(ladder)], analytic)
        # A mismatch that two steps both measure sharply needs no more evidence.
        witnesses = sum(
            s.error + s.kink + abs(s.value - finding.numeric) < SHARP * abs(s.value)
            for s in ladder.values()
        )
        proven = (finding.outcome == Outcome.WRONG) & (witnesses > 1) & (TINY in ladder)
        if proven.any() or finding.outcome.max() <= Outcome.AGREES:
            break
    return finding


def _judge(ladder: list[Slopes], analytic: Array) -> Finding:
    """The ladder runs from small steps to large; every array here is (steps, weightings)."""
    value, error, kink, moved, jumps = map(np.array, zip(*ladder, strict=True))
    defined = np.isfinite(value + error + kink)
    error = np.where(defined, error, np.inf)
    value, kink = np.where(defined, value, 0), np.where(defined, kink, 0)
    doubt, miss = error + kink, np.maximum(abs(analytic - value) - SLACK * abs(value), 0)

    # A large step can average wiggles away, so it counts only while all smaller ones agree.
    reach = kink + MARGIN * error
    lowest, highest = np.maximum.accumulate(value - reach), np.minimum.accumulate(value + reach)
    trusted = lowest <= highest
    columns = np.arange(len(analytic))
    best = np.where(trusted, doubt, np.inf).argmin(0), columns

    close = defined & (miss <= 2 * doubt)
    agrees = close & (doubt <= SHARP * abs(value))
    # Zero has no relative error. It is measured if the function curves, or does not move at all.
    still = (moved == 0) & (analytic == 0) | (doubt < 1e-12) & (moved < 10 * doubt)
    flat = trusted & close & (abs(analytic) <= doubt) & ((doubt <= SHARP * moved) | still)
    at_kink = (error <= SHARP * kink) & (kink > 0) & (miss <= reach)
    # Round-off hidden inside a primitive makes small steps confidently wrong; larger ones tell.
    hinted = close & (10 * doubt < np.minimum(abs(value), miss[best]))
    refuted = trusted & defined & ~(miss <= 2 * kink + 2 * MARGIN * error)
    beyond_kink = trusted & (error <= SHARP * kink) & (miss > 1.001 * reach) & (kink > 0)

    conditions = {
        Outcome.AGREES: agrees.any(0),
        Outcome.UNDEFINED: ~defined.any(0)
        | ~np.isfinite(analytic) & ~(doubt <= SHARP * moved)[best],
        Outcome.WRONG: (refuted | beyond_kink).any(0) & ~hinted.any(0) & ~jumps[:2].any(0),
        Outcome.FLAT: flat.any(0),
        Outcome.KINK: (trusted & at_kink).any(0),
    }
    outcome = np.select(list(conditions.values()), list(conditions), Outcome.BLURRED)
    return Finding(outcome, value[best], doubt[best])

"""One slope by central differences, and what it says of the analytic slope.

No one step suits every function: round-off spoils short steps and curvature long ones. So we start
from a likely step, and go up and down a ladder of them until the matter is settled.
"""

import math
from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

EPS = math.ulp(1.0)
SHARP = 1e-4  # the relative error at which a slope counts as measured; a rule 0.1% off stands out
SLACK = 2e-6  # a smaller relative miss is no fault: an iterative solver stops about there
LIKELY = 1.1e-6  # the first step, as a share of the point's size
RUNG = 6.7  # the ratio of two steps, not round so that steps never fall in with a function's period
LONG = 3.1e-3  # a step that survives a float32 cast


class Outcome(Enum):
    """From the best to the worst, each in the words of the report."""

    FLAT = "agrees (all zero)"
    TINY = "too small to measure"
    AGREES = "agrees"
    KINK = "agrees (at a kink, between the one-sided slopes)"
    BLURRED = "no mismatch, but not all measured sharply"
    JUMPS = "cannot be measured across a jump"
    LOST = "agrees over short steps only"
    UNDEFINED = "cannot be measured"
    WRONG = "WRONG"


RANK = {outcome: k for k, outcome in enumerate(Outcome)}
SETTLED = {Outcome.FLAT, Outcome.TINY, Outcome.AGREES, Outcome.KINK}


class Line(NamedTuple):
    """One output, as the point moves by a step `t` in one direction."""

    change: Callable[[float], float]
    analytic_at: Callable[[float], float]  # the slope that the rules give there
    analytic: float  # and at t = 0
    noise: float  # the output's round-off
    start: float  # the value of the entry that moves, or the size of the largest


class Slope:
    """What one step `h` measures, and how that compares with the analytic slope."""

    def __init__(self, line: Line, h: float) -> None:
        back2, back, on, on2 = changes = [line.change(k * h) for k in (-2, -1, 1, 2)]
        near, far = (on - back) / (2 * h), (on2 - back2) / (4 * h)
        self.step = h
        self.value = near + (near - far) / 3  # Richardson's extrapolation
        self.moved = max(map(abs, changes)) / h  # how steeply the output moved, either way
        self.error = abs(near - far) + 2 * (line.noise / h + EPS * self.moved)
        if self.moved == 0:  # a 1 + tiny inside a primitive can hold the output still
            self.error = max(self.error, EPS)
        self.kink = abs(4 * (on + back) - (on2 + back2)) / (4 * h)  # half the one-sided slopes' gap
        self.doubt = self.error + self.kink
        miss = abs(line.analytic - self.value) - SLACK * abs(self.value)
        self.miss = math.inf if math.isnan(line.analytic) else miss

        self.is_sharp = self.doubt < SHARP * abs(self.value)
        self.is_rough = self.doubt < 0.1 * abs(self.value)  # it has one digit, at least
        self.is_kink = self.error < SHARP * self.kink
        self.is_near = self.doubt + self.miss < 0.005 * abs(line.analytic)
        self.allows = self.miss <= 2 * self.doubt
        self.confirms = self.is_sharp and self.allows
        # Errors are only estimates, so a mismatch must be many times as large.
        self.refutes = self.miss > 8 * self.error + (1.001 if self.is_kink else 2) * self.kink
        self.is_noise = self.doubt < 6 * line.noise / h and not (self.is_sharp and self.refutes)
        # Zero has no relative error. It is measured if the output curves, or does not move.
        curves = self.doubt <= SHARP * self.moved
        is_still = self.moved == line.analytic == 0 or self.moved / 10 < self.doubt < 1e-12
        is_zero = self.allows and abs(line.analytic) <= self.doubt
        self.confirms_zero = is_zero and (curves or is_still)


def measure(line: Line, may_jump: bool) -> tuple[Outcome, Slope]:
    """The outcome, and the measurement to show for it. A staircase or a tie `may_jump`."""
    tried: list[Slope] = []
    for step in _ladder(abs(line.start)):
        if any(step < s.step and s.is_noise for s in tried):
            continue  # round-off blurs a longer step already
        tried.append(latest := Slope(line, step))
        if (latest.confirms or latest.confirms_zero) and (may_jump or _holds_further_out(line)):
            break
        if len(tried) == 1 and latest.is_kink and not latest.refutes:
            break  # at a later step, round-off can mimic a kink
        witnesses = sum(s.is_sharp and s.refutes for s in tried)
        if len(tried) > 2 and witnesses > 1 and _consistent(tried) == tried:
            break  # two steps measure a mismatch sharply, and none disputes it
    slopes = [s for s in sorted(tried, key=lambda s: s.step) if math.isfinite(s.value + s.doubt)]
    if not slopes:
        return Outcome.UNDEFINED, tried[0]
    outcome, best = _judge(line, slopes)
    against = [s for s in slopes if s.step > best.step and s.is_rough and s.refutes]
    if outcome not in (Outcome.UNDEFINED, Outcome.WRONG) and best.allows and not may_jump:
        if against and outcome != Outcome.KINK:  # a kink is measured again from beside it
            outcome = _rounded_away(line, against[0]) or outcome
        elif best.moved == 0 and line.noise > 1e-6:  # an output with such coarse digits hides much
            outcome = Outcome.BLURRED
    if outcome in (Outcome.LOST, Outcome.WRONG):  # show a long step: a short one is sharp by luck
        best = ([s for s in slopes if s.is_sharp and s.refutes] or against or [best])[-1]
    return outcome, best


def _ladder(size: float) -> list[float]:
    likely = max(LIKELY * (size or 1), 1e-300)
    lowest = -10 if size else -24  # to a few units in the last place; 0 has no last place
    highest = math.floor(math.log(max(size, 1) / likely, RUNG))
    rungs = [k for k in range(lowest, highest + 1) if k < 12 or k > highest - 14]
    # A very short step comes third: it tells fine wiggles from the trend that they follow.
    return [likely * RUNG**k for k in dict.fromkeys([0, 1, -9, *sorted(rungs, key=abs)])]


def _holds_further_out(line: Line) -> bool:
    """Part of a short step may have been rounded away, so glance at a long one, away from 0."""
    t = math.copysign(LONG * max(abs(line.start), 1), line.start)
    near, far = line.change(t) / t, line.change(2 * t) / (2 * t)
    error = abs(near - far) + line.noise / abs(t) + SLACK * abs(line.analytic)
    return not abs(near - line.analytic) > (4 * error if line.analytic else 0)


def _judge(line: Line, slopes: list[Slope]) -> tuple[Outcome, Slope]:
    """The `slopes` run from short steps to long. The first case that applies decides."""
    for slope in slopes:
        if slope.confirms:
            return Outcome.AGREES, slope
    trusted = _consistent(slopes)
    best = min(trusted, key=lambda s: s.doubt)
    if not math.isfinite(line.analytic) and best.doubt > SHARP * best.moved:
        return Outcome.UNDEFINED, best
    if any(s.refutes for s in trusted):
        return Outcome.BLURRED if _has_excuse(line, slopes, best) else Outcome.WRONG, best
    if any(s.confirms_zero for s in trusted):
        return Outcome.TINY if line.analytic else Outcome.FLAT, best
    return Outcome.KINK if any(s.is_kink for s in trusted) else Outcome.BLURRED, best


def _consistent(slopes: list[Slope]) -> list[Slope]:
    """A long step can average wiggles away, so it counts only while all shorter ones agree."""
    low, high = -math.inf, math.inf
    for k, slope in enumerate(slopes):
        reach = slope.kink + 4 * slope.error
        low, high = max(low, slope.value - reach), min(high, slope.value + reach)
        if low > high:
            return slopes[:k]
        if slope.is_kink:  # its wide range would let any longer step in
            return slopes[: k + 1]
    return slopes


def _has_excuse(line: Line, slopes: list[Slope], best: Slope) -> bool:
    """Could the `best` measurement miss the analytic slope although the rules are right?"""
    analytic, noise = abs(line.analytic), line.noise / (abs(line.start) or 1)
    shorter = slopes[: 1 if best.is_rough else slopes.index(best)]
    if any(s.moved > max(100 * best.moved, s.error) for s in shorter):
        return True  # a jump, or wiggles: the shorter the step, the steeper the slope
    if any(s.allows and s.is_rough and 10 * s.doubt < best.miss for s in slopes):
        return True  # round-off inside a primitive misled the short steps, and a longer one agrees
    if analytic == 0:
        return abs(best.value) < 10 * EPS  # a 1 + tiny in a saturated rule rounds its slope to 0
    if best.value == 0 and analytic < EPS / LIKELY:
        return True  # and one in a saturated function holds it still
    return analytic <= 100 * noise and abs(best.value) <= 4 * best.doubt + noise  # both round-off


def _rounded_away(line: Line, long: Slope) -> Outcome | None:
    """A short step agrees and a `long` one does not. Is rounding the reason?"""
    # Not if the rules see the slope change on the way, as among wiggles: then both are right.
    steps = [min(_ladder(abs(line.start))), *(long.step / math.sqrt(k) for k in (1, 2, 3, 5))]
    at_once, *later = (abs(line.analytic_at(t) - line.analytic) > long.miss / 4 for t in steps)
    if any(later) and not at_once:
        return None
    # Try the shortest step that survives float64, and then float32, which has 29 bits less.
    shortest = 16 * (EPS * max(abs(line.start), 1) + line.noise / long.miss)
    for bits, outcome in ((0, Outcome.WRONG), (29, Outcome.LOST)):
        t = min(shortest * 2**bits, long.step)
        if abs(line.change(t) / t - line.analytic) > long.miss / 2:
            return outcome
    return None

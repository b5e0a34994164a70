"""The programs for one kind of call, and the decision when another trace is worth its cost.

A trace takes as long as dozens of eager calls. So after traces that did not pay, the function runs
eagerly for ever longer, and is not traced at all while what spoilt the last trace keeps changing.
"""

from typing import Any

from ..surroundings import Change
from ..surroundings.places import Place
from .replay import Program

MOST_PROGRAMS = 8
FREE_TRACES = 4  # so many in a row may follow changes before the function has to rest
PAID_OFF = 200  # replays
LONGEST_REST = 4096  # calls


class Variants:
    def __init__(self, objects: list[Any]) -> None:
        self.programs: list[Program] = []  # the latest first
        self.replays = 0  # since the last trace
        self.used = 0
        self.rest = 0  # how many more calls are to run eagerly
        self.reason = ""  # and why
        self.has_failed = False
        self.is_restless = False  # was what spoilt the last trace still changing, at the last look?
        self._objects = objects  # which the key names by their ids
        self._traces = 0  # since one paid off
        self._last_rest = 0
        self._culprits: list[Place] = []

    def find(self, tensors: list[Any]) -> Program | None:
        for program in self.programs:
            if program.applies(tensors) and program.around.holds():
                if program is not self.programs[0]:
                    self.add(program)
                return program
        return None

    def add(self, program: Program) -> None:
        others = [other for other in self.programs if other is not program]
        self.programs = [program, *others][:MOST_PROGRAMS]

    def drop(self, program: Program | None) -> None:
        self.programs = [other for other in self.programs if other is not program]

    def may_trace(self) -> bool:
        """No program applies. Is this the call to trace? If not, `rest` and `reason` are set."""
        if self.replays >= PAID_OFF:
            self._traces, self._last_rest = 0, 0
        self.replays = 0
        if self.reason:  # it has rested
            self.is_restless = not all(place.holds() for place in self._culprits)
            if self.is_restless:
                self._start_rest(self._culprits, longest=LONGEST_REST // 64)  # a look is cheap
            else:
                self.reason, self._culprits = "", []
        elif self.programs:
            self._traces += 1 if self.programs[0].confirmed else 2
            changes = self._drop_outdated()
            if self._traces > FREE_TRACES:
                self.reason = _too_restless(changes)
                self._start_rest([change.place for change in changes])
        return not self.reason

    def fail(self, reason: str, changes: list[Change]) -> None:
        self.reason, self.has_failed = reason, True
        self._start_rest([change.place for change in changes])

    def _start_rest(self, culprits: list[Place], longest: int = LONGEST_REST) -> None:
        self._culprits = [type(place)(place.holder, place.key) for place in culprits]  # as of now
        if self._last_rest < longest:
            self._last_rest = min(4 * self._last_rest or 1, longest)
        self.rest = self._last_rest

    def _drop_outdated(self) -> list[Change]:
        """A setting may come back, as `model.training` does. An old model or array is let go."""
        changes = self.programs[0].around.changes_but_draws()
        if not all(change.place.is_setting() for change in changes):
            self.programs = [program for program in self.programs[1:] if program.around.holds()]
        return changes


def _too_restless(changes: list[Change]) -> str:
    if not changes:
        return "its tensors keep changing their layout, their graph or `requires_grad`"
    remedy = "Pass it as an argument, or keep it in a Tensor and .assign() to it"
    return f"{changes[0].name} changes too often for tracing to pay. {remedy}"

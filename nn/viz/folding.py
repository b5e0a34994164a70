"""Fewer boxes: deep blocks close, and repeats fold into one."""

import re
from collections.abc import Sequence
from dataclasses import replace

from autograd._shared import repeats as repetition

from .parts import Part, Wire, holding, parameters_of, unique

Repeat = list[Part]
IN_A_ROW, SIDE_BY_SIDE, STEPS = "in a row", "side by side", "steps"


def shortened(parts: list[Part], depth: int, makers: dict[Wire, Part]) -> list[Part]:
    """Copies of the parts, open to that depth and folded. `makers` gets the box of each wire."""
    shown = []
    for part in parts:
        is_open = part.kind == "block" and depth > 1
        inside = shortened(part.inside, depth - 1, makers) if is_open else []
        shown.append(replace(part, inside=inside))
        if not is_open:
            makers.update(dict.fromkeys(part.makes, shown[-1]))

    def sources(part: Part) -> list[Part]:
        return [owners[wire] for wire in part.reads if wire in owners]

    owners = {wire: part for part in shown for wire in part.makes}
    kinds = [(part.signature, *(len(x.inside) for x in part.walk())) for part in shown]
    loops = repetition.loops(shown, kinds, sources, 2, {part for part in shown if part.parameters})
    folds: dict[Part, Part] = {}
    for loop in sorted(loops, key=lambda loop: loop[0][0].number):
        for run in _regular_runs(loop, makers):
            if fold := _folded(run):
                folds |= {part: fold for repeat in run for part in repeat}
                makers |= {wire: leaf for leaf in fold.leaves() for wire in leaf.makes}
    return unique(folds.get(part, part) for part in shown)


def _regular_runs(loop: list[Repeat], makers: dict[Wire, Part]) -> list[list[Repeat]]:
    """The loop, cut wherever a picture of one repeat would hide a skip or another input."""
    made = [[wire for part in repeat for wire in part.makes] for repeat in loop]
    places = {wire: (t, i) for t, wires in enumerate(made) for i, wire in enumerate(wires)}

    def wiring(t: int) -> set[tuple[object, ...]]:
        """For each wire that a box reads: how long ago and where it was made, or by which box."""
        boxes = [leaf for part in loop[t] for leaf in part.leaves()]
        return {
            (k, t - places[wire][0], places[wire][1]) if wire in places else (k, makers.get(wire))
            for k, box in enumerate(boxes)
            for wire in box.reads
        }

    def follows(t: int, is_second: bool) -> bool:
        links, before = wiring(t), wiring(t - 1)
        if any(len(link) == 3 and link[1] not in (0, 1) for link in links):
            return False
        if is_second:  # the first gets from outside what the others get from the one before
            return {link for link in links if len(link) == 2 or link[1] == 0} <= before
        return links == before

    end = loop[-1][-1].number
    later = [{wire.last_read for wire in wires if wire.last_read > end} for wires in made]
    # Every repeat may hand a value to one reader, and a series to the steps of a later loop.
    is_a_series = _share_parameters(loop) or (len(loop) > 4 and not parameters_of(loop[0]))
    are_gathered = all(later) and (is_a_series or bool(set.intersection(*later)))
    runs = [[loop[0]]]
    for t in range(1, len(loop)):
        if (are_gathered or not later[t - 1]) and follows(t, len(runs[-1]) == 1):
            runs[-1].append(loop[t])
        else:
            runs.append([loop[t]])
    return runs


def _share_parameters(run: list[Repeat]) -> bool:
    first, second = (parameters_of(repeat).keys() for repeat in run[:2])
    return bool(first) and first == second


def _folded(run: list[Repeat]) -> Part | None:
    """One part for all the repeats, or None if they are clearer one by one."""
    has_a_block = any(part.kind == "block" for part in run[0])
    if len(run) < (2 if has_a_block else 3):
        return None
    repeats = [holding("block", [], parts) if len(parts) > 1 else parts[0] for parts in run]
    passed = set(repeats[-2].makes) & set(repeats[-1].reads)
    if not passed and len({re.sub(r"\d", "", part.name) for part in repeats}) > 1:
        return None  # such as query, key and value
    fold = _merged(repeats, [set(), *(set(part.makes) for part in repeats[:-1])])
    fold.repeats, fold.manner = repeats, IN_A_ROW if passed else SIDE_BY_SIDE
    if passed and _share_parameters(run):
        fold.manner = STEPS
    if _is_a_plain_row(repeats, passed) and (fold.manner != STEPS or len(repeats[0].reads) == 1):
        between = {wire for part in repeats for wire in part.reads}
        for part in fold.walk():  # it needs no edges back
            part.carried = [wire for wire in part.carried if wire not in between]
    return fold


def _is_a_plain_row(repeats: list[Part], passed: set[Wire]) -> bool:
    """Does each one's last result go just where the first one's input goes, and no other?"""
    inputs = set(repeats[0].reads) - set(repeats[-1].reads)
    return len(passed) == len(inputs) == 1 and passed <= set(repeats[-2].leaves()[-1].makes)


def _merged(parts: list[Part], earlier: list[set[Wire]]) -> Part:
    """The parts at one place in all the repeats. `earlier` has the wires of the repeat before."""
    pairs = list(zip(parts, earlier, strict=True))
    reads = [wire for part, before in pairs for wire in part.reads if wire not in before]
    carried = [wire for part, before in pairs for wire in part.reads if wire in before]
    columns = zip(*(part.inside for part in parts), strict=True)
    return replace(
        parts[-1],
        name=_spanning([part.name for part in parts]),
        lines=[_spanning(texts) for texts in zip(*(part.lines for part in parts), strict=True)],
        reads=unique(reads),
        carried=unique(carried + [wire for part in parts for wire in part.carried]),
        makes=[wire for part in parts for wire in part.makes],
        parameters=parameters_of(parts),
        inside=[_merged(list(column), earlier) for column in columns],
        each=[own for part in parts for own in part.each or [part.parameters]],
    )


def _spanning(texts: Sequence[str]) -> str:
    """One text for those of all repeats, such as `blocks.0…23` or `[:, 0…19]`."""
    if len(texts) > 2 and len(set(texts[1:])) == 1:  # the first may begin with a constant
        return texts[-1]
    first, last = (re.split(r"((?<![\w.])\d+\.\d+|\d+)", text) for text in (texts[0], texts[-1]))
    if first[::2] != last[::2]:
        return f"{texts[0]} … {texts[-1]}"
    return "".join(a if a == b else f"{a}…{b}" for a, b in zip(first, last, strict=True))

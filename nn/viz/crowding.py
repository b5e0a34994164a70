"""Ways to save room in an architecture that is still too large once its repeats are folded."""

from collections import defaultdict
from dataclasses import replace

from .parts import Part, holding, parameters_of, unique

_MOST_LINES = 4


def close_known_blocks(whole: Part) -> None:
    """Only the first block of each class stays open."""
    known = set()
    for part in whole.walk():
        if part.inside and part.lines:
            part.inside = [] if part.lines[0] in known else part.inside
            known.add(part.lines[0])


def leave_out_the_middle(block: Part, kept: int) -> None:
    """Keep so many parts at each end."""
    middle = block.inside[kept:-kept]
    gap = holding("omitted", [f"{len(middle):,} boxes left out"], middle)
    block.inside[kept:-kept] = [replace(gap, inside=[])]


def join_operations(whole: Part) -> None:
    """Let an operation take those before it into its box, if nothing else reads them."""
    makers = {wire: box for box in whole.leaves() for wire in box.makes}
    readers = defaultdict(set)
    for box in whole.leaves():
        for wire in (*box.reads, *box.carried):
            readers[makers[wire]].add(box)
    for block in list(whole.walk()):
        for box in list(block.inside):
            sources = unique(makers[wire] for wire in box.reads)
            are_private = all(x in block.inside and readers[x] == {box} for x in sources)
            if are_private and (lines := _joined_lines(sources, box)):
                box.lines, box.parameters = lines, parameters_of([*sources, box])
                box.reads = unique(wire for x in sources for wire in x.reads)
                box.carried = unique(wire for x in sources for wire in x.carried)
                for source in sources:
                    box.each = [a | b for a, b in zip(source.each, box.each, strict=True)]
                    block.inside.remove(source)
                for wire in (*box.reads, *box.carried):
                    readers[makers[wire]] = readers[makers[wire]] - {*sources} | {box}


def _joined_lines(sources: list[Part], box: Part) -> list[str]:
    """The text of one box for them all, or none if they had better stay apart."""
    if box.carried or any(x.kind != "operation" or x.repeats for x in (*sources, box)):
        return []
    if len(sources) == 1:
        are_two_layers = sources[0].has_a_matrix and box.has_a_matrix
        has_room = len(sources[0].lines) < _MOST_LINES
        return sources[0].lines + box.lines if has_room and not are_two_layers else []
    terms = [line for x in sources for line in x.lines if x.has_a_matrix and line[0] == "@"]
    is_a_gate = box.lines == ["+"] and len(terms) == sum(len(x.lines) for x in sources) == 2
    return [f"· {terms[0]} + · {terms[1]}"] if is_a_gate else []

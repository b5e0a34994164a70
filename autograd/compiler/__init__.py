"""`compile`: write down the NumPy calls that eager code makes, simplify them, and replay them.

It has no rules of its own. `traced` stands in for arrays, `tracer` follows the tensors that a
function touches, `simplify` and `emit` make the program, `replay` runs it, and `cache` chooses
among the programs.
"""

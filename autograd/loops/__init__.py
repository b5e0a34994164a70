"""`scan`: a loop as one operation, whose rule is another loop.

In the order of a call: `scan` tries one step for real, and `settling` has it traced into a `body`.
The `operation` runs that body through a `runner`, on NumPy or as the text that `lowering` writes.
Its rule is in `backward`, with `backstep` and `zeros`. What cannot be traced goes through the plain
loop in `stepping`. `showing` serves pictures.
"""

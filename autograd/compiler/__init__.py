"""`compile`: write down the NumPy calls that eager code makes, simplify them, and replay them.

It has no rules of its own. In the order of a call: `cache` looks for a program that suits the
`arguments`. If there is none, a `recording` runs the function on `traced` stand-ins, while `tracer`
notes their calls and `shadows` the tensors. `simplify` drops steps, `schedule` groups them, `emit`
writes them out (through `spelling`, `scalars` and `native`), and `replay` runs the result.
"""

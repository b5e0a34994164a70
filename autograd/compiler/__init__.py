"""`compile`: write down the NumPy calls that eager code makes, simplify them, and replay them.

It has no rules of its own. In the order of a call: `cache` looks among the `variants` for a program
that suits the `arguments` and the function's surroundings. If there is none, a `recording` runs the
function on `traced` stand-ins. Meanwhile `tracer` notes their calls, `shadows` the tensors, and a
`lookout` whatever else the function does. `simplify` drops steps, `schedule` groups them, `emit`
writes them out (through `spelling`, `scalars` and `native`), and `replay` runs the result.
"""

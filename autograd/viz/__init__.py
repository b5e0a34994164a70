"""Pictures of the graph.

`draw` is the way in. `steps` and `inputs` read the graph, `shorten` cuts it down, `describe` puts
it into words with the help of `chain`, `recurrence` and `scans`, `style` writes DOT, and `drawing`
renders it. `nn.draw` shares `arrays`, `repeats`, `formula`, `style` and `typeset`.
"""

"""Pictures of the graph. `steps` reads it, `fold` shortens it, `describe` puts it into words,
`style` writes DOT, and `drawing` renders that."""

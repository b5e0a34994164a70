"""Pictures of the graph. `steps` reads it, `layers` and `fold` shorten it, `describe` puts it into
words with the help of `chain` and `recurrence`, `style` writes DOT, and `drawing` renders that."""

"""Checks of arguments and targets, and warnings of mistakes that would raise no error."""

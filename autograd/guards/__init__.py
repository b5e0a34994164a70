"""Warnings that follow a tensor through operations, for what its numbers cannot show."""

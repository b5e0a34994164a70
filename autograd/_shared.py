"""What `nn` shares with the engine beside its public names, so that each stands once."""

from .messages.places import warn
from .ops.tracing import opaque

__all__ = ["opaque", "warn"]

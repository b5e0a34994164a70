"""What a model holds: finding it, restoring it, and following its changes."""

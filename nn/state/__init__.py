"""What a model holds: finding it, saving and restoring it, and following its changes."""

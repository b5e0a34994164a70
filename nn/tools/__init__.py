"""What works on a whole model: files, selection, and calls with other weights."""

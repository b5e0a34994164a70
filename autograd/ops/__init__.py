"""What the rules stand on: the table of operations, safe copies, buffers, masks and seeds."""

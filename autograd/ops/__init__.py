"""What the rules stand on: the table of operations, safe copies, buffers, masks and seeds."""

from .allocator import keep_freed_memory

keep_freed_memory()

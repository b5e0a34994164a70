"""One request to the C library, which saves page faults in every graph of large arrays."""

import numpy as np


def keep_freed_memory() -> None:
    """Have glibc keep freed arrays for the next ones, and not hand them back to the system.

    It does so up to the size of the largest block that it has seen freed, if that is under 32 MB.
    The block is never touched, so it costs no memory. Other C libraries take no notice.
    """
    np.empty(30 << 20, np.uint8)

"""Handing freed memory back to the system."""

import ctypes
import sys

# glibc keeps what a large computation has freed, often as much again as is in use. Other
# allocators return it unasked.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def give_back() -> None:
    # Arrow has an allocator of its own, and workers need not import it for this.
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if _trim:
        _trim(0)

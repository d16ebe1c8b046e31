"""Process-wide settings for the command line."""

import atexit
import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    """Configure threads, the garbage collector and the allocator. Call before importing NumPy or Polars."""
    # Idle BLAS threads spin, and masking does not use BLAS.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # With one heap for NumPy, Arrow and all threads, memory that one frees is reusable by the others.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Batches create few reference cycles, and imports create many objects for the collector to traverse.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # A thread returning from NumPy or Polars would wait up to 5 ms for the GIL, hundreds of times a batch.
    sys.setswitchinterval(0.0002)
    # Each batch frees what the next one allocates. By default glibc returns it to the system in between.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        mallopt(_M_ARENA_MAX, 1)

"""Settings of the interpreter and its allocators."""

import ctypes
import gc
import os
import sys
from contextlib import suppress

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8


def tune_process() -> None:
    # Commands build millions of small objects, which the default would scan over and over.
    gc.set_threshold(100_000)
    # A thread back from a socket or from Arrow should not wait the usual 5 ms for the interpreter.
    sys.setswitchinterval(0.001)
    # We do no linear algebra, and its idle threads spin at start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator keeps what is freed, and glibc does so in a heap for each thread.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    _mallopt(_M_ARENA_MAX, 2)


def tune_producer() -> None:
    """For a cycle, whose threads are busy and in no hurry. Call it after the imports."""
    gc.freeze()
    sys.setswitchinterval(0.005)
    # Keeps one window's memory for the next, which would otherwise fault every page in again.
    _mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
    _mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)


def tune_server() -> None:
    """For a small server that runs for months. Call it after the imports."""
    gc.freeze()
    # Left to itself, glibc takes the first download's size as its threshold, and from then on
    # keeps the memory of each snapshot. One below uvloop's 256 KiB buffer would slow every read.
    _mallopt(_M_MMAP_THRESHOLD, 2**20)


def _mallopt(setting: int, value: int) -> None:
    with suppress(AttributeError):  # Other C libraries may lack the call.
        ctypes.CDLL(None).mallopt(setting, value)

"""Settings of the interpreter and its allocators. Each was measured to gain at least 5%."""

import atexit
import ctypes
import gc
import os
import sys
from contextlib import suppress

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    """Applies the settings. It must run before numpy and pyarrow are imported."""
    # Imports and commands build many lasting objects, which the default would scan over and over.
    gc.set_threshold(100_000)
    # At exit the interpreter would scan them all once more, which is a seventh of a quick command.
    atexit.register(gc.freeze)
    # While a thread loads a snapshot, a review would wait 5 ms each time that it needs the GIL.
    sys.setswitchinterval(0.001)
    # We do no linear algebra, and OpenBLAS's idle threads spin at start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator holds on to freed memory, and so does glibc's heap for each thread.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    _mallopt(_M_ARENA_MAX, 2)


def return_large_buffers() -> None:
    """Has glibc give back each large buffer when it is freed, which by default it soon stops doing.

    This suits the webhook, whose lists and snapshots are brief peaks in a long life.
    """
    # Each TLS read takes 256 KiB for a moment, which must not cost a system call.
    _mallopt(_M_MMAP_THRESHOLD, 2**19)
    _mallopt(_M_TRIM_THRESHOLD, 2**20)


def _mallopt(setting: int, value: int) -> None:
    with suppress(AttributeError):  # Other C libraries may lack the call.
        ctypes.CDLL(None).mallopt(setting, value)

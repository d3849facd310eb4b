"""Handing back the memory that one step has freed, so that the next does not pile its own on top."""

import ctypes
import gc
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

LONG_S = 5.0
"""Shorter work holds too little to be worth a collection."""


@contextmanager
def released() -> Iterator[None]:
    """After long work, collect garbage and empty the allocators' caches, which otherwise keep gigabytes per thread."""
    start = time.perf_counter()
    yield
    if time.perf_counter() - start > LONG_S:
        gc.collect()
        pa.default_memory_pool().release_unused()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)

"""Progress of long loops, as log lines that read well in a terminal, in CI and in the Dagster UI."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T")

log = logging.getLogger("geoloc")
INTERVAL_S = 5.0


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, and log how far the loop is every few seconds. A quick loop logs nothing."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    start = shown = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - shown >= INTERVAL_S:
            shown = now
            left = f" of {total:,}, about {(now - start) * (total - done) / done:.0f} s left" if total else ""
            log.info("%s: %s%s", label, f"{done:,}", left)

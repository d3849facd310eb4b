"""Work that can be spread over a cluster. Without one, it is a plain loop."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from geoloc_pipeline.progress import track

T = TypeVar("T")
R = TypeVar("R")

MAPPER: ContextVar[Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]] = ContextVar("mapper", default=map)
"""A run on a cluster sets this while a step runs."""


def spread(work: Callable[[T], R], items: Sequence[T], label: str) -> Iterator[R]:
    """The results for the items, in their order, with progress shown. All three must survive pickling."""
    return track(MAPPER.get()(work, items) if len(items) > 1 else map(work, items), label, len(items))

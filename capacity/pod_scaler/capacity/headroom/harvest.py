"""One record for each slice of a window."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from pod_scaler.capacity.headroom.record import Record
from pod_scaler.errors import InputError, PodScalerError
from pod_scaler.times import SECOND_MS, Span

MAX_SLICES = 10_000
# A harvest that has found nothing yet gives up after this many unreadable slices in a row.
_MAX_FAILURES = 3


def harvest(report: Callable[[Span], Record], window: Span, every_ms: int) -> Iterator[Record]:
    """A slice without data is kept. Nothing is given out until some slice has had a series."""
    start, end = window
    # `--since 7d --until now` reads the clock twice. The moment between is no slice of its own.
    starts = range(start, max(end - SECOND_MS, start + 1), every_ms)
    if len(starts) > MAX_SLICES:
        raise InputError(f"--every: gives {len(starts)} slices; the limit is {MAX_SLICES}")
    records = map(report, pairwise([*starts, end]))
    held = []
    for record in records:
        held.append(record)
        if record.has_series:
            yield from held
            yield from records
            return
        if sum(one.series.samples is None for one in held[-_MAX_FAILURES:]) == _MAX_FAILURES:
            raise PodScalerError(f"nothing was written: {record.absent}")
    raise PodScalerError(f"no slice has a series, so nothing was written: {held[-1].absent}")

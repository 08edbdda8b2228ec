"""One record for each slice of a window, and files of such records."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import msgspec

from pod_scaler.capacity.headroom.record import VERSION, Record
from pod_scaler.config.documents import json_values, read_bytes
from pod_scaler.errors import InputError, PodScalerError
from pod_scaler.times import SECOND_MS, Span

MAX_SLICES = 10_000
# A harvest that has found nothing yet gives up after this many unreadable slices in a row.
_MAX_FAILURES = 3
MAX_FILE_BYTES = 512 * 2**20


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


def write_records(path: Path | None, records: Iterator[Record]) -> None:
    """As JSON Lines, on stdout or in a file, which is replaced whole or not at all."""
    lines = (msgspec.json.encode(record) + b"\n" for record in records)
    if path is None:
        sys.stdout.buffer.writelines(lines)
        return
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: not a regular file; leave out --out to print the records")
    pending = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with pending.open("xb") as file:
            try:
                file.writelines(lines)
                file.flush()
                pending.replace(target)
            finally:
                pending.unlink(missing_ok=True)
    except OSError as error:
        raise PodScalerError(f"{path}: cannot write: {error.strerror}") from None


def read_records(paths: Sequence[Path]) -> list[Record]:
    """Without the lists of nodes, which only the report itself prints."""
    records = []
    for path in paths:
        for line, value in json_values(read_bytes(path, MAX_FILE_BYTES), str(path)):
            values = value if isinstance(value, list) else [value]
            records += [_record(one, f"{path}, line {line}") for one in values]
    return records


def _record(value: object, place: str) -> Record:
    if isinstance(value, dict):
        if isinstance(version := value.get("version"), int) and version > VERSION:
            raise InputError(f"{place}: a record of version {version} needs a newer pod-scaler")
        value = value | {"nodes": [], "left_out": []}
    try:
        return msgspec.convert(value, Record)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: not a record of `headroom report`: {error}") from None

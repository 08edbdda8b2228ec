"""Writes history files, and reads them whole or in part. Every byte that is read is checked."""

import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pod_scaler.sizing.histogram.arrays import Integers
from pod_scaler.store.backends.objects import LostRaceError, ObjectStore, StoreError
from pod_scaler.store.envelope import checksum, damaged
from pod_scaler.store.history.manifest import Extent, File, Manifest, history_folder, manifest_name
from pod_scaler.store.history.parquet import (
    Directory,
    from_groups,
    from_parquet,
    short_checksum,
    to_parquet,
)
from pod_scaler.store.history.pod_index import PodIndex, first_key, pod_keys

_MISMATCH = "its checksum does not match"


def write_file(
    objects: ObjectStore, manifest: Manifest, rows: pa.Table, old: File | None
) -> File | None:
    """Stores the rows in a new file, unless there are none or `old` holds just these."""
    if not len(rows):
        return None
    data, (start, end) = to_parquet(rows)
    digest = checksum(data)
    if old and old.sha256 == digest:
        return old
    name = f"{history_folder(manifest.source)}{manifest.generation}-{secrets.token_hex(8)}.parquet"
    # The name is ours alone, so a lost race is a retried upload meeting its first attempt.
    with suppress(LostRaceError):
        objects.write(name, data, replaces=None)
    directory = Extent(start, end, short_checksum(data[start:end]))
    return File(name, digest, len(rows), pc.min(rows["started_ms"]).as_py(), directory)


@dataclass
class HistoryFile:
    """A file that the manifest of this `version` names. A later commit may delete it."""

    objects: ObjectStore
    source: str
    version: str | None
    file: File
    # The file's index and its compressed directory, once they are known.
    known_index: PodIndex | None = None
    _packed: bytes = b""

    def data(self) -> bytes:
        stored = self.objects.read(self.file.name)
        if stored is None:
            raise self._missing()
        if checksum(stored.data) != self.file.sha256:
            raise damaged(self.objects, self.file.name, _MISMATCH)
        return stored.data

    def whole(self) -> pa.Table:
        return from_parquet(self.data())

    def index(self) -> PodIndex:
        if self.known_index is None:
            self.known_index = PodIndex.unpack(self._directory().index)
        return self.known_index

    def pods(self, keys: Integers) -> pa.Table:
        """Reads the rows of these pod keys, which the index must have."""
        directory = self._directory()
        table = self._groups(directory, directory.groups_with(keys))
        wanted = np.isin(pod_keys(table), keys)
        return table if wanted.all() else table.filter(wanted)

    def partition(self, partition: int) -> pa.Table:
        directory = self._directory()
        ends = directory.groups_with(np.array([first_key(partition), first_key(partition + 1) - 1]))
        table = self._groups(directory, list(range(ends[0], ends[-1] + 1)))
        return table.filter(table["partition"].to_numpy() == partition)

    def _directory(self) -> Directory:
        if not self._packed:
            assert self.file.directory, "a file of format 1 can only be read whole"
            packed = self._range(self.file.directory.start, self.file.directory.end)
            self._check(packed, self.file.directory.checksum)
            self._packed = packed
        return Directory.unpack(self._packed)

    def _groups(self, directory: Directory, numbers: list[int]) -> pa.Table:
        def ranges() -> Iterator[tuple[int, bytes]]:
            # Adjacent groups take one request.
            for _, adjacent in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
                groups = [directory.groups[number] for _, number in adjacent]
                start = groups[0].start
                data = self._range(start, groups[-1].end)
                for group in groups:
                    self._check(data[group.start - start : group.end - start], group.checksum)
                yield start, data

        return from_groups(directory, numbers, ranges())

    def _range(self, start: int, end: int) -> bytes:
        try:
            data = self.objects.read_range(self.file.name, start, end)
        except StoreError:
            # A bucket refuses a range past the end. Reading it all tells that from other failures.
            return self.data()[start:end]
        if data is None:
            raise self._missing()
        return data

    def _check(self, data: bytes, expected: bytes) -> None:
        if short_checksum(data) != expected:
            raise damaged(self.objects, self.file.name, _MISMATCH)

    def _missing(self) -> StoreError:
        if self.objects.version(manifest_name(self.source)) != self.version:
            return LostRaceError(f"store {self.objects.url}: it changed while being read")
        return damaged(self.objects, self.file.name, "it is missing")

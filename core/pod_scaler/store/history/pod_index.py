"""Groups rows by pod key, and says in a few bytes what a file holds of each.

A pod key is a number that the workloads of one pod's containers share. Its rows are stored side by
side, and are always read and summarized together.
"""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pod_scaler.sizing.histogram.arrays import Integers, edges_of
from pod_scaler.sizing.history.execution import Ending
from pod_scaler.sizing.keys.keyer import pod_hash
from pod_scaler.store.history.table import PARTITIONS, SCHEMA, among, translated

# A pod key is the partition, and below it one more than a 32-bit hash. Pods that no rule matches
# have 0 there.
_HASH_BITS = 33
# These columns follow from others, or only track a pod that is still open.
_UNHASHED = {"pod", "container", "partition", "matched", "seen_ms", "labelled_ms"}
# Odd, and with its bits well mixed: 2**64 divided by the golden ratio, as a signed number.
_MULTIPLIER = 0x9E3779B97F4A7C15 - 2**64
# An odd number for each hashed column, so that values which swap columns change the hash.
_SALTS = {
    name: 2 * zlib.crc32(name.encode()) + 1
    for name in set(SCHEMA.names) - _UNHASHED - {"workload", "uid"}
}


def pod_key(workload_id: str) -> int:
    number = pod_hash(workload_id)
    return first_key(number % PARTITIONS) + number + 1


def first_key(partition: int) -> int:
    """The partition's lowest key, which is that of its unmatched pods."""
    return partition << _HASH_BITS


def pod_keys(table: pa.Table) -> Integers:
    """Returns each row's pod key."""
    keys = translated(table["workload"], lambda id_: pod_key(id_) if id_ else 0)
    return np.where(keys > 0, keys, table["partition"].to_numpy().astype(np.int64) << _HASH_BITS)


class PodIndex(NamedTuple):
    """The sorted keys of the matched pods among some rows, with a count and a digest for each.

    A digest is the sum of its rows' hashes. So the digests of several files add up, and a row that
    moves from one file to another changes nothing.
    """

    keys: Integers
    rows: Integers
    digests: Integers

    @classmethod
    def of(cls, table: pa.Table) -> "PodIndex":
        hashes = _hashes(table)
        keys = pod_keys(table)
        matched = keys % first_key(1) > 0
        return cls.total([cls(keys[matched], np.ones(matched.sum(), np.int64), hashes[matched])])

    @classmethod
    def total(cls, indexes: Iterable["PodIndex"]) -> "PodIndex":
        columns = np.hstack([np.zeros((3, 0), np.int64), *map(np.array, indexes)])
        keys, places = np.unique(columns[0], return_inverse=True)
        sums = np.zeros((2, len(keys)), np.int64)
        for sum_, column in zip(sums, columns[1:], strict=True):
            np.add.at(sum_, places, column)
        return cls(keys, *sums)

    @classmethod
    def unpack(cls, packed: bytes) -> "PodIndex":
        return cls(*np.frombuffer(packed, "<i8").reshape(3, -1))

    def pack(self) -> bytes:
        return np.array(self, "<i8").tobytes()


def _hashes(table: pa.Table) -> Integers:
    """Hashes each row. One that is still running counts for nothing, so only its identity does."""
    hashes = identities = _mixed(_mixed(_numbers(table["workload"])) + _numbers(table["uid"]))
    for name, salt in _SALTS.items():
        if (column := table[name]).null_count < len(column):  # A null adds nothing.
            hashes = hashes + _mixed(_numbers(column) * salt)
    return np.where(among(table["ending"], [Ending.RUNNING]), identities, _mixed(hashes))


def _numbers(column: pa.ChunkedArray) -> Integers:
    """Turns each value into a number that different values are unlikely to share, a null to 0."""
    if column.type == pa.string():
        return translated(
            column.fill_null("") if column.null_count else column,
            lambda text: zlib.crc32(text.encode()),
        )
    if not pa.types.is_list(column.type):
        whole = column if column.type == pa.int64() else column.cast(pa.int64())
        return np.asarray(whole.fill_null(-1) if whole.null_count else whole, np.int64) + 1
    lengths = pc.list_value_length(column).to_numpy()
    edges, values = edges_of(lengths), pc.list_flatten(column).to_numpy().astype(np.int64)
    places = np.arange(len(values)) - np.repeat(edges[:-1], lengths)
    return np.diff(edges_of(_mixed((places + 1 << 32) + values))[edges])


def _mixed(numbers: Integers) -> Integers:
    """Scrambles each number so that every bit depends on every other. Products wrap at 64 bits."""
    for _ in range(2):
        numbers = numbers * _MULTIPLIER
        numbers ^= (numbers >> 32) & 0xFFFFFFFF
    return numbers

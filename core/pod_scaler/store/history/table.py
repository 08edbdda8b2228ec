"""Converts executions to and from Arrow tables, in which a row is one execution."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pod_scaler.kube.quantity import RESOURCES, Resource
from pod_scaler.sizing.histogram.arrays import Histograms, Integers, Mask, edges_of
from pod_scaler.sizing.history.execution import PRECEDENCE, Ending, Execution, Measure, Watched
from pod_scaler.sizing.history.runs import UNKNOWN, Measures, Runs
from pod_scaler.sizing.keys.keyer import pod_hash
from pod_scaler.store.envelope import FORMAT

PARTITIONS = 64

# The numbers and flags that `Runs` has under the same names.
_NUMBERS = (
    *("periods", "throttled_periods", "killed_ms", "killed_limit"),
    *("unreclaimable_bytes", "outside_bytes"),
)
_FLAGS = ("requests_unknown", "limits_unknown", "reads_request")
_PLAIN = {
    **dict.fromkeys(("workload", "uid", "container", "namespace", "pod", "source"), pa.string()),
    **dict.fromkeys(("started_ms", "labelled_ms", "seen_ms", "pod_peak_bytes"), pa.int64()),
    **dict.fromkeys(_NUMBERS, pa.int64()),
    **dict.fromkeys(("matched", "kill_dated", *_FLAGS), pa.bool_()),
}
# These are stored as JSON, or as null where they are empty. Each has its decoder and what is empty.
_SELDOM_SET = {
    "other_resources": (msgspec.json.Decoder(dict[str, str]).decode, "{}"),
    "watched": (msgspec.json.Decoder(Watched | None).decode, "null"),
}
_AMOUNTS = ("request", "limit", "written_request", "written_limit")
SCHEMA = pa.schema(
    {
        **_PLAIN,
        "duration_ms": pa.int64(),
        "ending": pa.string(),
        "tags": pa.string(),
        **dict.fromkeys(_SELDOM_SET, pa.string()),
        **{f"{r}_{amount}": pa.int64() for r in RESOURCES for amount in _AMOUNTS},
        # A bin's number is the first bin's plus the steps up to it. Steps take half the space.
        **{f"{r}_first_bin": pa.int16() for r in RESOURCES},
        **{f"{r}_bin_steps": pa.list_(pa.uint16()) for r in RESOURCES},
        **{f"{r}_counts": pa.list_(pa.uint32()) for r in RESOURCES},
        "partition": pa.int8(),
    },
    metadata={"pod-scaler-format": str(FORMAT)},
)
EMPTY_TABLE = SCHEMA.empty_table()

_encode_json = msgspec.json.Encoder(order="sorted").encode
_decode_tags = msgspec.json.Decoder(dict[str, str]).decode


def partition_of(workload_id: str) -> int:
    return pod_hash(workload_id) % PARTITIONS


def conformed(table: pa.Table) -> pa.Table:
    """Gives a stored table the columns that its format lacked, as nulls or unset flags."""
    if table.schema.equals(SCHEMA, check_metadata=True):
        return table

    def column(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if field.name in table.schema.names:
            return table[field.name]
        absent = False if field.type == pa.bool_() else None
        return pa.repeat(pa.scalar(absent, field.type), len(table))

    return pa.table(list(map(column, SCHEMA)), names=SCHEMA.names).cast(SCHEMA)


def to_table(executions: Sequence[Execution]) -> pa.Table:
    columns: dict[str, Any] = {name: list(map(attrgetter(name), executions)) for name in _PLAIN}
    columns["duration_ms"] = [e.ended_ms - e.started_ms for e in executions]
    columns["ending"] = [e.ending for e in executions]
    # The containers of a pod share one dictionary.
    tags = {key: _encode_json(one) for key, one in {id(e.tags): e.tags for e in executions}.items()}
    columns["tags"] = [tags[id(e.tags)] for e in executions]
    for name in _SELDOM_SET:
        values = map(attrgetter(name), executions)
        columns[name] = [_encode_json(one) if one else None for one in values]
    # Pods that no rule matches are spread evenly.
    spread = [e.workload or f"{e.uid}," for e in executions]
    columns["partition"] = list(map(cache(partition_of), spread))
    for resource in RESOURCES:
        measures = list(map(attrgetter(resource), executions))
        for amount in _AMOUNTS:
            columns[f"{resource}_{amount}"] = list(map(attrgetter(amount), measures))
        columns |= _histogram_columns(resource, Histograms.of([m.histogram for m in measures]))
    return pa.table(columns, schema=SCHEMA)


def to_executions(table: pa.Table) -> list[Execution]:
    column = {name: table[name].to_pylist() for name in _PLAIN}
    column["ended_ms"] = ended_ms(table).tolist()
    column["ending"] = map(cache(Ending), table["ending"].to_pylist())
    column["tags"] = map(cache(_decode_tags), table["tags"].to_pylist())
    for name, (decode, empty) in _SELDOM_SET.items():
        column[name] = map(cache(decode), table[name].fill_null(empty).to_pylist())
    for resource in RESOURCES:
        amounts = (table[f"{resource}_{amount}"].to_pylist() for amount in _AMOUNTS)
        column[resource] = map(Measure, _histograms(table, resource).tolist(), *amounts)
    return list(map(Execution, *(column[name] for name in Execution.__struct_fields__)))


def by_workload(table: pa.Table) -> dict[str, list[Execution]]:
    groups = defaultdict(list)
    for execution in to_executions(table):
        groups[execution.workload].append(execution)
    return groups


def to_runs(table: pa.Table) -> Runs:
    """Converts each row to a run, in the same order. `numbered` gives workloads their numbers."""
    fields: dict[str, Any] = {
        r.key: Measures(_histograms(table, r), *(_amounts(table[f"{r}_{a}"]) for a in _AMOUNTS))
        for r in RESOURCES
    }
    fields |= {name: _amounts(table[name]) for name in _NUMBERS}
    fields |= {name: table[name].to_numpy() for name in _FLAGS}
    ending = translated(table["ending"], lambda name: PRECEDENCE[Ending(name)])
    killed = np.flatnonzero(ending == PRECEDENCE[Ending.OOM_KILLED])
    uid_hash = np.zeros(len(table), np.int64)
    if len(killed):
        uid_hash[killed] = translated(table["uid"].take(killed), _crc)
    return Runs(
        workload=numbered(table["workload"])[0],
        source=translated(table["source"], _crc),
        started_ms=table["started_ms"].to_numpy(),
        ended_ms=ended_ms(table),
        ending=ending,
        uid_hash=uid_hash,
        **fields,
    )


def numbered(column: pa.ChunkedArray) -> tuple[Integers, pa.Array]:
    """Returns each row's index into the column's distinct values, and those values."""
    encoded = column.combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy().astype(np.int64), encoded.dictionary


def among(column: pa.ChunkedArray, values: Iterable[str]) -> Mask:
    """Marks the rows whose value is one of `values`."""
    return np.array(pc.is_in(column, pa.array(values, pa.string())), np.bool_)


def ended_ms(table: pa.Table) -> Integers:
    return np.asarray(pc.add(table["started_ms"], table["duration_ms"]))


def translated(column: pa.ChunkedArray, number_of: Callable[[str], int]) -> Integers:
    """Maps each row's text to a number, calling `number_of` once for each distinct text."""
    places, distinct = numbered(column)
    return np.fromiter(map(number_of, distinct.to_pylist()), np.int64)[places]


def _crc(text: str) -> int:
    return zlib.crc32(text.encode())


def _amounts(column: pa.ChunkedArray) -> Integers:
    if column.null_count == len(column):
        return np.full(len(column), UNKNOWN)
    return np.asarray(column.fill_null(UNKNOWN) if column.null_count else column)


def _histogram_columns(resource: Resource, histograms: Histograms) -> dict[str, Any]:
    edges, filled = histograms.edges.astype(np.int32), histograms.lengths > 0
    starts = edges[:-1][filled]
    firsts, steps = np.zeros(len(histograms), np.int16), np.diff(histograms.bins, prepend=0)
    firsts[filled], steps[starts] = histograms.bins[starts], 0
    counts = pa.array(histograms.counts, pa.uint32())
    return {
        f"{resource}_first_bin": firsts,
        f"{resource}_bin_steps": pa.ListArray.from_arrays(edges, steps.astype(np.uint16)),
        f"{resource}_counts": pa.ListArray.from_arrays(edges, counts),
    }


def _histograms(table: pa.Table, resource: Resource) -> Histograms:
    steps, counts = (table[f"{resource}_{name}"] for name in ("bin_steps", "counts"))
    lengths = pc.list_value_length(steps).to_numpy()
    edges, totals = edges_of(lengths), edges_of(pc.list_flatten(steps).to_numpy())
    offsets = table[f"{resource}_first_bin"].to_numpy() - totals[edges[:-1]]
    bins = totals[1:] + np.repeat(offsets, lengths)
    return Histograms(edges, bins, pc.list_flatten(counts).to_numpy().astype(np.int64))


def concat(tables: Iterable[pa.Table]) -> pa.Table:
    return pa.concat_tables([EMPTY_TABLE, *tables])

"""The executions of many workloads as numpy arrays, with the facts derived from each one."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from pod_scaler.kube.quantity import RESOURCES, Resource
from pod_scaler.sizing.histogram.arrays import Floats, Histograms, Integers, Mask
from pod_scaler.sizing.history.execution import PRECEDENCE, Ending

# Stands for None in integer arrays. It is below every amount.
UNKNOWN = -1
# A run was starved of CPU if it was throttled in this share of its scheduler periods.
THROTTLED_SHARE = 0.25
# A run whose ending was not seen is taken to have got through below this share of its limit.
_CLEAR_SHARE = 0.75


def known_or_none(values: NDArray[Any]) -> list[Any]:
    """The values as a list, with None for each NaN and `UNKNOWN`."""
    return cast(list[Any], np.where(values >= 0, values, np.array(None)).tolist())


@dataclass(frozen=True)
class _Arrays:
    def take(self, rows: Integers) -> Self:
        return type(self)(*(getattr(self, field.name).take(rows) for field in fields(self)))


@dataclass(frozen=True)
class Measures(_Arrays):
    """The fields of `Measure` for one resource, as arrays with an element for each run."""

    histograms: Histograms
    request: Integers
    limit: Integers
    written_request: Integers
    written_limit: Integers

    @cached_property
    def tops(self) -> tuple[Floats, Floats]:
        return self.histograms.tops()


@dataclass(frozen=True)
class ByWorkload(_Arrays):
    """Arrays with an element for each run of many workloads, which are numbered.

    The per-workload methods need each workload's runs to be adjacent, in the order in which they
    ended.
    """

    workload: Integers

    def __len__(self) -> int:
        return len(self.workload)

    def only(self, chosen: Mask) -> Self:
        return self if chosen.all() else self.take(np.flatnonzero(chosen))

    @cached_property
    def firsts(self) -> Integers:
        """The row of each workload's oldest run."""
        return np.flatnonzero(np.diff(self.workload, prepend=-1))

    @cached_property
    def lasts(self) -> Integers:
        return np.flatnonzero(np.diff(self.workload, append=-1))

    @cached_property
    def group(self) -> Integers:
        """Each run's workload, as an index into `firsts` and `lasts`."""
        return np.repeat(np.arange(len(self.firsts)), self.lasts + 1 - self.firsts)

    def newest(self, count: int) -> Mask:
        """Which runs are among their workload's last `count`."""
        return self.lasts[self.group] - np.arange(len(self)) < count

    def per_workload(self, reduce: np.ufunc, by_run: NDArray[Any]) -> NDArray[Any]:
        """Reduces the values of each workload's runs to one, such as their sum."""
        return reduce.reduceat(by_run, self.firsts)

    def spread(self, reduce: np.ufunc, by_run: NDArray[Any]) -> NDArray[Any]:
        """Gives each run its workload's reduced value."""
        return self.per_workload(reduce, by_run)[self.group]

    def count(self, chosen: Mask) -> Integers:
        """How many of each workload's runs are chosen."""
        return np.add.reduceat(chosen, self.firsts, dtype=np.int64)

    def later(self, chosen: Mask) -> Integers:
        """For each run, how many chosen runs of its workload came after it."""
        so_far = np.cumsum(chosen)
        return cast(Integers, so_far[self.lasts][self.group] - so_far)

    def so_far(self, chosen: Mask) -> Integers:
        """For each run, how many runs of its workload were chosen up to it, itself included."""
        return cast(Integers, self.count(chosen)[self.group] - self.later(chosen))


@dataclass(frozen=True)
class Runs(ByWorkload):
    """The fields of `Execution`, as arrays with an element for each run. Sources are numbers."""

    source: Integers
    started_ms: Integers
    ended_ms: Integers
    # Each ending's rank in `PRECEDENCE`.
    ending: Integers
    periods: Integers
    throttled_periods: Integers
    cpu: Measures
    memory: Measures
    killed_ms: Integers
    killed_limit: Integers
    # The CRC-32 of its pod's uid if it was OOM-killed, and otherwise 0.
    uid_hash: Integers
    unreclaimable_bytes: Integers
    outside_bytes: Integers
    requests_unknown: Mask
    limits_unknown: Mask
    reads_request: Mask

    def measures(self, resource: Resource) -> Measures:
        return cast(Measures, getattr(self, resource.key))

    def ended_as(self, ending: Ending) -> Mask:
        return cast(Mask, self.ending == PRECEDENCE[ending])

    @property
    def ended(self) -> Mask:
        """Which executions count as runs."""
        sampled = np.any([self.measures(r).histograms.lengths for r in RESOURCES], axis=0)
        by_ending = np.array([[e.makes_a_run(False), e.makes_a_run(True)] for e in PRECEDENCE])
        return cast(Mask, by_ending[self.ending, sampled.astype(np.intp)])

    @property
    def got_through(self) -> Mask:
        """Which runs show that the memory they had was enough.

        A failed run may have stopped short of its peak, and one whose ending was not seen may have
        been killed. Runners stop a healthy pod's containers when they delete it.
        """
        limit = self.memory.limit
        clear = (limit <= 0) | (self.peaks(Resource.MEMORY) < _CLEAR_SHARE * limit)
        reported = self.ended_as(Ending.COMPLETED) | self.ended_as(Ending.STOPPED)
        return reported | (self.ended_as(Ending.UNSEEN) & clear)

    def peaks(self, resource: Resource) -> Floats:
        """Each run's peak use, in millicores or bytes. NaN without samples."""
        return self.measures(resource).tops[1] * resource.scale

    def starved_at(self, resource: Resource) -> Integers:
        """The limit at which each run was killed or throttled, or 0."""
        limit = self.measures(resource).limit.clip(0)
        if resource.compressible:
            periods = np.where(self.periods > 0, self.periods, np.inf)
            return np.where(self.throttled_periods >= THROTTLED_SHARE * periods, limit, 0)
        limit = np.where(self.killed_limit == UNKNOWN, limit, self.killed_limit)
        # With no limit the node ran out, and the run needed more than its request and its peak.
        passed = np.fmax(self.peaks(resource), self.memory.request.clip(0)).astype(np.int64)
        level = np.where(limit > 0, limit, passed)
        return np.where(self.ended_as(Ending.OOM_KILLED), level, 0)

    @property
    def kill_times_ms(self) -> Integers:
        """When each killed run was killed. Where that is not known, its end stands in."""
        return np.where(self.killed_ms == UNKNOWN, self.ended_ms, self.killed_ms)

"""One resource of many workloads' runs, reduced to the few numbers that a request rests on.

Summaries and the backtest both work from this, so the backtest scores the webhook's own rule.
"""

from dataclasses import dataclass

import numpy as np

from pod_scaler.kube.quantity import MIB, Resource
from pod_scaler.sizing.histogram.arrays import Floats, Integers, Mask
from pod_scaler.sizing.history.execution import Ending
from pod_scaler.sizing.history.runs import UNKNOWN, ByWorkload, Runs

# The page cache that a request leaves room for. A job with none at all would crawl.
CACHE_BYTES = 512 * MIB


@dataclass(frozen=True)
class Trace(ByWorkload):
    """Arrays with an element for each run, in millicores or bytes."""

    ended_ms: Integers
    # A run's peak memory, or the p80 of its CPU. It is NaN without samples, and for the memory of a
    # killed run, which the webhook has to size from before any sample has reached the store.
    use: Floats
    # How much of that is page cache which the request need not cover.
    cache: Floats
    request: Integers
    # Whether the request is known to be its author's.
    as_written: Mask
    reads_request: Mask
    starved_at: Integers
    # The rest is about memory. The time of a kill and the limit of a run that got through are
    # `UNKNOWN` for other runs.
    killed_ms: Integers
    uid_hash: Integers
    through_limit: Integers
    evicted: Mask

    @classmethod
    def of(cls, runs: Runs, resource: Resource) -> "Trace":
        measures = runs.measures(resource)
        if resource.compressible:
            killed = through = evicted = np.zeros(len(runs), np.bool_)
            use, cache = measures.histograms.quantiles(0.8) * resource.scale, np.zeros(len(runs))
        else:
            killed, through = runs.ended_as(Ending.OOM_KILLED), runs.got_through
            evicted = runs.ended_as(Ending.EVICTED)
            use = np.where(killed, np.nan, runs.peaks(resource))
            spare = np.fmax(use - runs.unreclaimable_bytes - CACHE_BYTES, 0)
            cache = np.where(runs.unreclaimable_bytes == UNKNOWN, 0, spare)
        return cls(
            workload=runs.workload,
            ended_ms=runs.ended_ms,
            use=use,
            cache=cache,
            request=measures.request,
            as_written=measures.request == measures.written_request,
            reads_request=runs.reads_request,
            starved_at=runs.starved_at(resource),
            killed_ms=np.where(killed, runs.kill_times_ms, UNKNOWN),
            uid_hash=runs.uid_hash,
            through_limit=np.where(through, measures.limit.clip(0), UNKNOWN),
            evicted=evicted,
        )

    @classmethod
    def of_peaks(cls, workload: Integers, peak_bytes: Floats) -> "Trace":
        """Builds completed runs, one after another, of which only the peak is known."""
        zeros = np.zeros_like(workload)
        never, unknown = zeros.astype(np.bool_), zeros + UNKNOWN
        return cls(
            workload=workload,
            ended_ms=np.arange(len(workload)),
            use=peak_bytes,
            cache=zeros.astype(np.float64),
            request=unknown,
            as_written=never,
            reads_request=never,
            starved_at=zeros,
            killed_ms=unknown,
            uid_hash=zeros,
            through_limit=zeros,
            evicted=never,
        )

    @property
    def killed(self) -> Mask:
        return np.not_equal(self.killed_ms, UNKNOWN)

    @property
    def measured(self) -> Mask:
        return ~np.isnan(self.use)

"""Decides which of a workload's use its request is estimated from."""

import numpy as np

from pod_scaler.kube.quantity import Resource
from pod_scaler.sizing.histogram.arrays import Floats, Mask
from pod_scaler.sizing.history.following import following
from pod_scaler.sizing.history.runs import known_or_none
from pod_scaler.sizing.history.summary import Basis
from pod_scaler.sizing.history.trace import Trace

# A peak is set aside if it is over this many times every other, and this many runs came after it.
LONE_FACTOR = 2
LONE_RUNS = 5


def counted_use(trace: Trace, resource: Resource) -> tuple[Floats, Floats]:
    """Each run's use less its spare page cache, in two parts: what counts, and what is set aside.

    An eviction shows that the memory could not be reclaimed after all, so then all of it counts.
    """
    evicted = trace.spread(np.logical_or, trace.evicted)
    use = trace.use - np.where(evicted, 0, trace.cache)
    lone = np.zeros(len(trace), np.bool_) if resource.compressible else _lone_peaks(trace, use)
    return np.where(lone, np.nan, use), np.where(lone, use, 0)


def _lone_peaks(trace: Trace, use: Floats) -> Mask:
    rivals = LONE_FACTOR * use >= trace.spread(np.fmax, use)
    alone: Mask = rivals & (trace.count(rivals) == 1)[trace.group]
    return alone & (trace.later(trace.measured) >= LONE_RUNS)


def narrowed(trace: Trace, resource: Resource, count: int, p80: Floats) -> list[Basis | None]:
    """Each workload's basis, or None if it leaves nothing out. `p80` is of its surviving runs."""
    use, lone = counted_use(trace, resource)
    followers = following(trace, use).followers
    peak = trace.per_workload(np.fmax, np.where(followers, np.nan, use))
    set_aside = trace.per_workload(np.maximum, lone)
    followed_peak = trace.per_workload(np.maximum, np.where(followers, use, 0))
    largest = np.fmax(peak, np.maximum(set_aside, followed_peak))
    columns = (
        trace.count(trace.measured & (trace.later(~trace.killed) < count)),
        peak,
        p80,
        set_aside,
        np.nan_to_num(trace.per_workload(np.fmax, trace.use) - largest),
        followed_peak,
        trace.per_workload(np.maximum, np.where(followers, trace.request, 0)),
    )
    left_out = trace.killed | followers | (trace.measured & (use != trace.use))
    chosen = np.flatnonzero(trace.count(left_out))
    found = map(Basis, *(known_or_none(column[chosen]) for column in columns))
    return list(map(dict(zip(chosen.tolist(), found, strict=True)).get, range(len(peak))))

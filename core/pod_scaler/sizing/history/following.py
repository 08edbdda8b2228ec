"""Finds the runs whose use merely followed a raise, as a heap sized from the request does.

Each raise is a trial, in which the runs after it are compared with the *baseline* runs before it.
Use that follows takes about the same share of its request in both. So does a job that grows
steadily, but a sudden raise leaves its use unmoved, and it outgrows a request that is held.

The constants come from the closed-loop simulation of both kinds in `benchmarks.following`.
"""

from itertools import count
from typing import NamedTuple

import numpy as np

from pod_scaler.sizing.histogram.arrays import Floats, Integers, Mask
from pod_scaler.sizing.history.trace import Trace

# Only a request this many times the baseline's shows whether use follows it.
_TELLING_RAISE = 1.25
# Use that is a smaller share of its request cannot drive a raise, and no heap takes a larger one.
_LEAST_SHARE, _MOST_SHARE = 0.4, 1.4
# A raised run that used less than this share of the baseline's use ended before its heap filled.
_EARLY_END = 0.5
# If use follows, it keeps pace in this share of the other runs, and in one of the first few.
_PACED_SHARE, _FIRST_RUNS = 0.4, 3
# Evidence that use is the job's own is counted in doublings of the request that left it unmoved.
# Outgrowing a request counts for the first figure, and above the second no run is a follower.
_OUTGROWN, _CONVINCING = 0.75, 0.5


class Following(NamedTuple):
    followers: Mask
    # For a run that followers were compared with, the number of that trial from 1 up. Else 0.
    baseline_of: Integers


class _Trial(NamedTuple):
    """What one raise of each workload showed. Each array has an element for each run."""

    baseline: Mask
    raised: Mask
    followers: Mask
    # The doublings of a sudden raise, which are negative if use rose with it.
    unmoved: Floats
    outgrown: Mask


def following(trace: Trace, use: Floats) -> Following:
    """Tries one raise after another, each among the runs that the one before it raised."""
    followers, baseline_of = np.zeros(len(trace), np.bool_), np.zeros(len(trace), np.int64)
    evidence, numbers = np.zeros(len(trace)), count(1)
    rows = np.flatnonzero((trace.request > 0) & ~np.isnan(use))
    while len(rows) and (trial := _lowest_raise(rest := trace.take(rows), use[rows])):
        # A trial from before a pod took to reading its request says nothing about it now.
        read_before = rest.spread(np.logical_or, trial.baseline & rest.reads_request)
        valid = read_before | ~rest.reads_request
        evidence[rows] += valid * trial.unmoved
        found = trial.followers & (evidence[rows] <= _CONVINCING)
        followers[rows[found]] = True
        baseline_of[rows[trial.baseline & rest.spread(np.logical_or, found)]] = next(numbers)
        evidence[rows] += valid * _OUTGROWN * trial.outgrown
        rows = rows[trial.raised]
    return Following(followers, baseline_of)


def _lowest_raise(trace: Trace, use: Floats) -> _Trial | None:
    """Judges the raise from each workload's lowest request. It is None if no workload has one."""
    request, lowest = trace.request, trace.spread(np.minimum, trace.request)
    low = request < _TELLING_RAISE * lowest
    if not (raised := ~low & ~trace.as_written).any():
        return None
    raised &= trace.so_far(request == lowest) > 0
    nth = trace.so_far(raised)
    baseline = low & (nth == 0)
    use_before, share, request_before = (
        trace.spread(np.maximum, np.where(baseline, values, 0))
        for values in (use, use / request, request)
    )
    # Bins are up to a tenth wide, and the fewer the baseline's runs, the likelier all were low.
    slack = np.minimum(1.12 + 0.6 / trace.count(baseline), _MOST_SHARE)[trace.group]
    outgrew = raised & (use > np.minimum(slack * share, _MOST_SHARE) * request)
    # Part of the use may be fixed, so it is enough to rise by half as many doublings.
    paced = raised & (use**2 >= use_before * share * request)
    telling = raised & (use >= _EARLY_END * use_before)
    follows = (trace.count(paced & ~outgrew) > _PACED_SHARE * trace.count(telling)) & (
        trace.count(outgrew) < 2
    )
    # A request that creeps up tells nothing, since it may as well be following the use.
    sudden = raised & (nth == 1) & (request >= _TELLING_RAISE * request_before)
    doublings = np.log2(trace.spread(np.maximum, np.where(sudden, request / request_before, 1)))
    moved = trace.spread(np.logical_or, paced & (trace.so_far(telling) <= _FIRST_RUNS))
    return _Trial(
        baseline,
        raised,
        followers=follows[trace.group] & raised & ~outgrew & (share >= _LEAST_SHARE),
        unmoved=np.where(moved, -doublings, doublings),
        outgrown=trace.spread(np.logical_or, outgrew),
    )

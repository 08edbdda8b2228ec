"""Decides which of a workload's runs still count towards its figures."""

import numpy as np

from pod_scaler.kube.quantity import MEMORY, RESOURCES, Resource
from pod_scaler.sizing.histogram.arrays import Floats, Integers, Mask
from pod_scaler.sizing.history.basis import counted_use
from pod_scaler.sizing.history.following import following
from pod_scaler.sizing.history.runs import UNKNOWN, Runs
from pod_scaler.sizing.history.summary import limit_after_starving
from pod_scaler.sizing.history.trace import Trace
from pod_scaler.times import DAY_MS

# Each day's largest peaks count this long, so that one wide fan-out of small runs does not push
# out the weekly cold build. It takes two to show that a peak recurs.
PEAK_DAYS = 14
_PEAKS_A_DAY = 2


def retained(runs: Runs, count: int, cutoff_ms: int) -> Mask:
    """Marks the newest `count` runs since the cut-off, and the older ones that a figure rests on.

    Kills push out no surviving run, so a kill changes nothing else about the memory figure.
    """
    fresh = runs.ended_ms >= cutoff_ms
    newest = fresh & runs.newest(count)
    if newest.all():
        return newest
    traces = {resource: Trace.of(runs, resource) for resource in RESOURCES}
    memory = traces[MEMORY]
    survived = fresh & ~memory.killed
    kept = newest | (survived & (runs.later(survived) < count))
    kept[_daily_peaks(memory, survived)] = True
    kept[_telling_kills(memory, _valid_kills(runs, memory, fresh, newest))] = True
    return _with_baselines(traces, kept)


def _daily_peaks(memory: Trace, survived: Mask) -> Integers:
    days = memory.ended_ms // DAY_MS
    # Days count back from the last run but one, so that a single wrong clock drops nothing.
    today = memory.spread(np.maximum, np.where(survived & (memory.later(survived) > 0), days, 0))
    eligible = survived & memory.measured & (today - days <= PEAK_DAYS)
    new_day = (np.diff(days, prepend=-1) != 0) | (np.diff(memory.group, prepend=-1) != 0)
    return _largest(memory.use - memory.cache, np.cumsum(new_day), eligible, _PEAKS_A_DAY)


def _valid_kills(runs: Runs, memory: Trace, fresh: Mask, newest: Mask) -> Mask:
    """Marks the kills since the cut-off, and older ones while runs have the limit they earned."""
    kills = memory.killed
    for kill in np.flatnonzero(kills & ~fresh):
        later = slice(kill, runs.lasts[runs.group[kill]] + 1)
        written, limit = runs.memory.written_limit[later], runs.memory.limit[later]
        level = int(memory.starved_at[kill])
        earned = (level < limit) & (limit <= limit_after_starving(MEMORY, level))
        kills[kill] = (newest[later] & (written <= level) & earned).any()
    return kills


def _telling_kills(memory: Trace, valid: Mask) -> Integers:
    """The rows of the kills that the policy reads.

    Those are each valid kill that no later one has equalled; the newest two, which show whether
    kills recur; and one at each level of the last kills in a row, which show a leak.
    """
    level = memory.starved_at
    rows = np.flatnonzero(valid)[::-1]
    # Counting from the newest, each workload's keys lie above all that came before them.
    keys = np.unique(level[rows], return_inverse=True)[1] - memory.group[rows] * len(rows)
    unequalled = rows[np.unique(np.maximum.accumulate(keys), return_index=True)[1]]
    lesser = memory.killed & (level <= memory.spread(np.maximum, np.where(valid, level, UNKNOWN)))
    throughs = np.cumsum(memory.through_limit != UNKNOWN)
    in_a_row = lesser & (throughs == memory.spread(np.maximum, np.where(lesser, throughs, 0)))
    rows = np.flatnonzero(in_a_row)[::-1]
    by_level = np.unique([memory.group[rows], level[rows]], axis=1, return_index=True)[1]
    newest_two = np.flatnonzero(lesser & (memory.later(lesser) < 2))
    return np.concatenate([unequalled, rows[by_level], newest_two])


def _with_baselines(traces: dict[Resource, Trace], kept: Mask) -> Mask:
    """Adds the runs that show what a workload used before the raises that its use follows.

    It repeats until the result alone gives the same result, so that pruning changes no figure.
    """
    rows = np.arange(len(kept))
    while True:
        chosen = kept.copy()
        for resource, trace in traces.items():
            chosen[rows[_baselines(trace.take(rows), resource, kept[rows])]] = True
        if chosen.sum() in (len(rows), kept.sum()):
            return chosen
        rows = np.flatnonzero(chosen)


def _baselines(trace: Trace, resource: Resource, kept: Mask) -> Integers:
    """Of each baseline that kept runs follow, the run that used most of its request."""
    use = counted_use(trace, resource)[0]
    followers, baseline_of = following(trace, use)
    wanted = (baseline_of > 0) & trace.spread(np.logical_or, followers & kept)
    return _largest(use / trace.request.clip(1), baseline_of * len(trace) + trace.group, wanted)


def _largest(values: Floats, groups: Integers, eligible: Mask, count: int = 1) -> Integers:
    """The `count` eligible rows with the largest values in each group. Later rows win a tie."""
    rows = np.flatnonzero(eligible)
    rows = rows[np.lexsort((values[rows], groups[rows]))]
    ordered = groups[rows]
    return rows[np.searchsorted(ordered, ordered, "right") - np.arange(len(rows)) <= count]

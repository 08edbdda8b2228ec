"""Reads what a working set does not tell: how much of it is page cache, and what lies outside it.

Each figure is a maximum to which a window that is not asked could have added nothing. So asking
only where it matters leaves the result the same however time is cut into windows.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from pod_scaler.clients.prometheus import metric_names as metrics
from pod_scaler.clients.prometheus.client import any_of
from pod_scaler.kube.quantity import GIB, MIB
from pod_scaler.producer.join.cgroups import UID_IN_ID, Cgroups
from pod_scaler.producer.join.pods import Pod
from pod_scaler.producer.join.samples import SAME_MOMENT_MS, gauges
from pod_scaler.producer.join.usage import Usage
from pod_scaler.sizing.histogram.arrays import Floats, Integers
from pod_scaler.sizing.history.execution import Execution, larger
from pod_scaler.sizing.history.pod_facts import POD_METRIC, TMPFS_TAG

# Page cache is worth telling apart only in a larger working set.
_LARGE_BYTES = GIB
# A working set may exceed its RSS by this much and this share before we look at what it holds.
_SLACK_BYTES, _RSS_FACTOR = 256 * MIB, 1.15
# Figures are rounded up to this, which halves their size in the store.
_STEP_BYTES = 32 * MIB
# Pages of files start out inactive, so a cache with hardly any such pages is likely a tmpfs.
# That is only guessed of a pod whose volumes the pod watch has not told.
_LEAST_INACTIVE_SHARE = 0.02
# A pod's cgroup is sampled at other moments than its containers, so its peak may be a bit higher.
_POD_FACTOR = 1.25
_MAX_NAMES = 200


def read_memory_details(cgroups: Cgroups, usage: Usage) -> None:
    times_ms = usage.samples.times_ms
    inside = (times_ms >= cgroups.window[0]) & (times_ms < cgroups.window[1])
    usage = usage._replace(samples=usage.samples.only(inside), numbers=usage.numbers[inside])
    peaks = np.zeros(len(cgroups.containers))
    np.maximum.at(peaks, usage.numbers, usage.samples.values)
    _read_unreclaimable(cgroups, usage, peaks)
    _read_pod_peaks(cgroups, peaks, any("image" in labels for labels in usage.samples.labels))


def outside_bytes(pod_peak_bytes: int, containers: Iterable[Execution]) -> int | None:
    """Returns the least that a pod held outside its containers, unless sampling explains it."""
    inside = sum(e.memory.histogram.peak or 0 for e in containers)
    return round(pod_peak_bytes - inside) if _exceeds(pod_peak_bytes, inside) else None


def _exceeds(pod_peak_bytes: float, inside_bytes: float) -> bool:
    return pod_peak_bytes > _POD_FACTOR * inside_bytes + _SLACK_BYTES


def _read_pod_peaks(cgroups: Cgroups, peaks: Floats, with_images: bool) -> None:
    """Notes the peak of each pod's cgroup that its containers' peaks do not account for."""
    inside: dict[Pod, float] = defaultdict(float)
    for (pod, _), peak in zip(cgroups.containers, peaks.tolist(), strict=True):
        inside[pod] += peak
    # The first matcher leaves out the sandbox too, and holds where `container` is the exporter's.
    whole = 'image=""' if with_images else 'container=""'
    for labels, peak in cgroups.maxima(cgroups.lookup.select(metrics.MEMORY, whole), _SLACK_BYTES):
        pods = cgroups.pods(labels, add=False)
        # Without `honor_labels`, the node's own cgroups bear the exporter's name.
        if len(pods) == 1 and _exceeds(peak, inside[pods[0]]) and _is_in_a_pod(labels.get("id")):
            for execution in pods[0].containers.values():
                execution.pod_peak_bytes = larger(execution.pod_peak_bytes, int(peak))


def _is_in_a_pod(cgroup: str | None) -> bool:
    return not cgroup or bool(UID_IN_ID.search(cgroup))


def _read_unreclaimable(cgroups: Cgroups, usage: Usage, peaks: Floats) -> None:
    large = peaks > _LARGE_BYTES
    rss = np.full(len(peaks), np.nan)
    pods, matchers = _narrowed(cgroups, np.flatnonzero(large))
    for selector in cgroups.lookup.selectors(metrics.RSS, pods, *matchers):
        for labels, peak in cgroups.maxima(selector):
            for number in cgroups.numbers(labels):
                rss[number] = max(peak, rss[number])
    bounds = np.where(large, _RSS_FACTOR * np.maximum(rss, _LARGE_BYTES) + _SLACK_BYTES, np.nan)
    rows = np.flatnonzero(usage.samples.values > bounds[usage.numbers])
    numbers, samples = usage.numbers[rows], usage.samples.take(rows)
    np.fmax.at(bounds, numbers, _held(cgroups, numbers, samples.times_ms, samples.values))
    rounded = (np.ceil(bounds / _STEP_BYTES) * _STEP_BYTES).tolist()
    for number in np.flatnonzero(bounds > 0).tolist():
        cgroups.containers[number][1].unreclaimable_bytes = int(rounded[number])


def _held(cgroups: Cgroups, numbers: Integers, times_ms: Integers, working: Floats) -> Floats:
    """Returns the part of each of these samples of a working set that could not be reclaimed."""
    # A tmpfs, shared memory and locked pages are not on the kernel's lists of file pages, and the
    # working set already leaves out the inactive list. So this difference is exact.
    held = working - _at(cgroups, metrics.ACTIVE_FILE, numbers, times_ms)
    rows = np.flatnonzero(np.isnan(held))
    working = working[rows]
    # An older kubelet counts a tmpfs as cache. Each of these but the first may be missing, as NaN.
    rss, mapped, cache, total = (
        _at(cgroups, metric, numbers[rows], times_ms[rows])
        for metric in (metrics.RSS, metrics.MAPPED_FILE, metrics.CACHE, metrics.TOTAL_MEMORY)
    )
    inactive = total - working
    beside_cache = working - (cache - np.nan_to_num(inactive))
    guessed = np.where(inactive < _LEAST_INACTIVE_SHARE * (total - rss), np.inf, 0)
    distinct, places = np.unique(numbers[rows], return_inverse=True)
    told = np.array([_tmpfs_bytes(cgroups.containers[n][0]) for n in distinct.tolist()])[places]
    tmpfs = np.where(np.isnan(told), guessed, told)
    held[rows] = (np.fmax(rss + np.nan_to_num(mapped), beside_cache) + tmpfs).clip(max=working)
    return held


def _tmpfs_bytes(pod: Pod) -> float:
    """Returns how much a pod's volumes can hold in memory, or NaN if it was not watched."""
    told = pod.tags(POD_METRIC).get(TMPFS_TAG, "0")
    return (float(told) if told.isdecimal() else np.inf) if pod.watched else np.nan


def _at(cgroups: Cgroups, metric: str, numbers: Integers, times_ms: Integers) -> Floats:
    """Returns a metric's value for each of these containers at each time, or NaN."""
    pods, matchers = _narrowed(cgroups, np.unique(numbers))
    # One axis for container and time, on which different containers lie far apart.
    start_ms = cgroups.window[0]
    places, values = [np.array([-(2**60), 2**60])], [np.full(2, np.nan)]
    for found in map(gauges, cgroups.samples_of(metric, pods, *matchers)):
        places.append((cgroups.assign(found) << 40) + found.times_ms - start_ms)
        values.append(found.values)
    order = np.argsort(place := np.concatenate(places), kind="stable")
    place, wanted = place[order], (numbers << 40) + times_ms - start_ms
    after = np.searchsorted(place, wanted)
    nearest = after - (wanted - place[after - 1] < place[after] - wanted)
    near = np.abs(place[nearest] - wanted) < SAME_MOMENT_MS
    return np.where(near, np.concatenate(values)[order][nearest], np.nan)


def _narrowed(cgroups: Cgroups, numbers: Integers) -> tuple[set[Pod], tuple[str, ...]]:
    """Returns these containers' pods, and matchers that leave out most other containers."""
    chosen = [cgroups.containers[number] for number in numbers.tolist()]
    names = sorted({execution.container for _, execution in chosen})
    few = len(names) <= _MAX_NAMES and not cgroups.renamed_containers
    return {pod for pod, _ in chosen}, (any_of("container", names),) if few else metrics.CONTAINERS

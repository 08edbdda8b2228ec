"""Reads one window of a source into parts of executions."""

from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from pod_scaler.clients.prometheus import metric_names as metrics
from pod_scaler.clients.prometheus.client import Labels, Prometheus
from pod_scaler.kube.quantity import RESOURCES, Resource
from pod_scaler.producer.join import placeholder_uids
from pod_scaler.producer.join.cgroups import Cgroups
from pod_scaler.producer.join.kills import read_kills
from pod_scaler.producer.join.kube_state_reader import ORIGINAL_TAG, TAG_METRICS, KubeStateReader
from pod_scaler.producer.join.memory import read_memory_details
from pod_scaler.producer.join.pods import Pod, Pods
from pod_scaler.producer.join.unexported import mark_unexported
from pod_scaler.producer.join.usage import read_throttling, read_usage
from pod_scaler.producer.join.watch_reader import WatchReader
from pod_scaler.sizing.history.execution import Execution, Watched
from pod_scaler.sizing.history.pod_facts import POD_METRIC, READS_REQUEST_TAG
from pod_scaler.sizing.keys.tags import cut, without_conflict
from pod_scaler.times import Span, subtract, union

# A container's labels take about as much memory as this many samples.
CONTAINER_WEIGHT = 40
# Tags that no rule reads are kept for future rules, unless a pod's come to more characters.
_MAX_TAGS_LENGTH = 8192


class Reading(NamedTuple):
    window: Span
    # A pod of which no container is known yet has one part with no name, which carries its tags.
    parts: list[Execution]
    samples: int
    # The tags that kube-state-metrics gave any pod. None if neither reader found a pod.
    exported: set[str] | None
    # The stretches of the window in which no container at all has a usage sample.
    silent: list[Span]

    @property
    def weight(self) -> int:
        return self.samples + CONTAINER_WEIGHT * len(self.parts)

    @property
    def watched(self) -> int:
        """How many pods the pod watch reported."""
        return len({part.uid for part in self.parts if part.watched})


def read_window(
    prometheus: Prometheus, window: Span, wanted: Collection[str], far: bool = True
) -> Reading:
    """Reads one window. `wanted` names the tags that rules read.

    `far` allows a query over a day, and is false for a source that has refused long ranges.
    """
    pods = Pods(prometheus.source.name)
    kube_state = KubeStateReader(prometheus, pods, window, wanted)
    # The watch goes first, since what it tells need not be asked again.
    readers = WatchReader(prometheus, pods, window), kube_state
    for reader in readers:
        reader.read_pods()
    if cuts := kube_state.read_cuts():
        halves = pairwise((window[0], cuts[len(cuts) // 2], window[1]))
        return _joined(*(read_window(prometheus, half, wanted, far) for half in halves))
    sighted = any(pods)
    cgroups = Cgroups(prometheus, pods, window, kube_state.read_sightings)
    samples, silent = _read_use(cgroups)
    if not any(pods):
        return Reading(window, [], samples, None, silent)
    for reader in readers:
        reader.read_containers()
    read_kills(cgroups, pods, readers)
    kube_state.read_times([pod for pod in pods if pod.created_ms is None and not _sampled(pod)])
    exported: set[str] = set()
    parts = []
    for pod in pods:
        tags = _bounded(pod.tags(*TAG_METRICS), wanted)
        exported.update(tags)
        tags.pop(ORIGINAL_TAG, None)
        parts += _parts(pod, tags, window, prometheus.source.name)
    mark_unexported(prometheus, pods, window, far)
    return Reading(window, parts, samples, exported if sighted else None, silent)


def annotations_by_uid(
    prometheus: Prometheus, window: Span, names: Collection[str]
) -> dict[str, Labels]:
    """Returns the values that kube-state-metrics has for these annotation tags."""
    pods = Pods(prometheus.source.name)
    KubeStateReader(prometheus, pods, window, names).read_tags(metrics.ANNOTATIONS)
    found = ((pod, _only(pod.tags(metrics.ANNOTATIONS), names)) for pod in pods)
    return {pod.uid: tags for pod, tags in found if tags}


def _joined(a: Reading, b: Reading) -> Reading:
    window, silent = (a.window[0], b.window[1]), union(a.silent + b.silent)
    exported = (a.exported or set()) | (b.exported or set())
    return Reading(window, a.parts + b.parts, a.samples + b.samples, exported, silent)


def _read_use(cgroups: Cgroups) -> tuple[int, list[Span]]:
    """Reads what containers used. Returns how many samples there were, and the time without any."""
    samples, heard = 0, []
    for resource in RESOURCES:
        usage = read_usage(cgroups, resource)
        samples += usage.read
        heard += usage.heard
        if usage.read and resource is Resource.MEMORY:
            read_memory_details(cgroups, usage)
    if samples:
        read_throttling(cgroups)
    return samples, subtract(cgroups.window, heard)


def _sampled(pod: Pod) -> bool:
    """Whether usage samples give each of a pod's containers its times. Some are too brief."""
    return bool(pod.containers) and all(e.sampled for e in pod.containers.values())


def _bounded(tags: Labels, wanted: Collection[str]) -> Labels:
    length = sum(map(len, tags)) + sum(map(len, tags.values()))
    return tags if length <= _MAX_TAGS_LENGTH else _only(tags, wanted)


def _only(tags: Labels, names: Collection[str]) -> Labels:
    return {name: cut(value) for name, value in tags.items() if without_conflict(name) in names}


def _parts(pod: Pod, tags: Labels, window: Span, source: str) -> list[Execution]:
    parts = list(pod.containers.values()) or [pod.container("")]
    watched = Watched(window[0], pod.tags(POD_METRIC)) if pod.watched else None
    if watched:
        tags = tags | watched.tags
    labelled_ms = window[0] if pod.variants.get(metrics.LABELS) else None
    for part in parts:
        part.source, part.tags, part.seen_ms = source, tags, window[1]
        part.labelled_ms, part.watched = labelled_ms, watched
        part.reads_request = READS_REQUEST_TAG in tags
        if watched and part.container in pod.settled:
            part.watched = Watched(watched.read_ms, watched.tags, settled=True)
        if not part.sampled:
            appeared_ms = pod.created_ms or (pod.sighted[0] if pod.sighted else window[1])
            part.started_ms = part.ended_ms = appeared_ms
    if pod.by_name:
        sampled = [at for e in parts if e.sampled for at in (e.started_ms, e.ended_ms)]
        present = [*sampled, *(pod.sighted or ())] or window
        for part in parts:
            part.uid = placeholder_uids.dated(pod.uid, min(present))
            part.seen_ms = max(present) + placeholder_uids.PAUSE_MS
    return parts

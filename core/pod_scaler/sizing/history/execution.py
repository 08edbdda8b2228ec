"""An execution: one container of one pod, from its first sample to its last."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

import msgspec

from pod_scaler.kube.quantity import RESOURCES, Resource
from pod_scaler.sizing.histogram.single import EMPTY, Histogram


class Ending(StrEnum):
    """How an execution ended. Later members win, so one OOM kill outweighs any clean restart."""

    RUNNING = "running"
    UNSEEN = "unseen"
    FAILED = "failed"
    COMPLETED = "completed"
    # It was told to stop, as when its pod is deleted, so its exit code says nothing about it.
    STOPPED = "stopped"
    EVICTED = "evicted"
    OOM_KILLED = "oom_killed"

    def makes_a_run(self, sampled: bool) -> bool:
        """Whether an execution counts as a run. One that was never seen to start does not."""
        return sampled if self is Ending.UNSEEN else self is not Ending.RUNNING


class Measure(msgspec.Struct, gc=False):
    """The usage, request and limit of one resource in one execution.

    The histogram is in cores or bytes, the rest in millicores or bytes. `request` and `limit` are
    as run. The written ones are known only from our annotation, where 0 means left unset.
    """

    histogram: Histogram = EMPTY
    request: int | None = None
    limit: int | None = None
    written_request: int | None = None
    written_limit: int | None = None


class Watched(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What the pod watch said of a container. It outweighs what kube-state-metrics says."""

    # The start of the window in which the pod's tags were read.
    read_ms: int
    tags: dict[str, str]
    # Whether the container's requests and limits are those of the watch's last record of it.
    settled: bool = False


class Execution(msgspec.Struct, gc=False):
    """One container of one pod. Without samples, it starts and ends when its pod appeared."""

    uid: str
    container: str
    namespace: str = ""
    pod: str = ""
    source: str = ""
    # Labels, annotations and owners, named as kube-state-metrics exports them.
    tags: dict[str, str] = {}
    started_ms: int = 0
    ended_ms: int = 0
    ending: Ending = Ending.UNSEEN
    cpu: Measure = msgspec.field(default_factory=Measure)
    memory: Measure = msgspec.field(default_factory=Measure)
    periods: int | None = None
    throttled_periods: int | None = None
    # While its pod exists: the window in which its labels were read, and its last sighting.
    labelled_ms: int | None = None
    seen_ms: int | None = None
    # Its workload's id, and whether a rule ever matched it, so removing a rule deletes nothing.
    workload: str = ""
    matched: bool = False
    # The time of its OOM kill and its memory limit then, where they are known. Unless the kill is
    # `dated`, its time is only when a scrape first showed it.
    killed_ms: int | None = None
    killed_limit: int | None = None
    kill_dated: bool = False
    # A bound from above on the memory that it held and the kernel could not have reclaimed. It is
    # None if nothing tells page cache apart, or if the working set was too small for it to matter.
    unreclaimable_bytes: int | None = None
    # The memory that its pod held outside all of its containers, as under Docker-in-Docker.
    outside_bytes: int | None = None
    # Whether the source exported no requests, or no limits, so that a missing one may yet be set.
    requests_unknown: bool = False
    limits_unknown: bool = False
    # Whether the downward API told its pod a request, from which it may have sized itself.
    reads_request: bool = False
    # What else it asked for, by kube-state-metrics' names: {"limits.nvidia_com_gpu": "1"}.
    other_resources: dict[str, str] = {}
    # While its pod exists: what the watch said, and a peak of the pod's cgroup that stood out.
    watched: Watched | None = None
    pod_peak_bytes: int | None = None

    def measure(self, resource: Resource) -> Measure:
        measure: Measure = getattr(self, resource.key)
        return measure

    @property
    def sampled(self) -> bool:
        return bool(self.memory.histogram or self.cpu.histogram)

    @property
    def ended(self) -> bool:
        return self.ending.makes_a_run(self.sampled)


PRECEDENCE = {ending: rank for rank, ending in enumerate(Ending)}


def merge(a: Execution, b: Execution) -> Execution:
    """Joins two parts of one execution that hold different samples, in either order."""
    timed = [part for part in (a, b) if part.sampled]
    started_ms = min(part.started_ms for part in timed or (a, b))
    tags, labelled_ms = first_tags([a, b])
    killed = max(a, b, key=lambda e: _kill_rank(e.killed_ms, e.killed_limit, e.kill_dated))
    settled = [part for part in (a, b) if part.watched and part.watched.settled]
    if watched := first_watched((a, b)):
        watched = msgspec.structs.replace(watched, settled=bool(settled))
    cpu, memory = (_merged_measure(r, (a, b), settled or (a, b)) for r in RESOURCES)
    return msgspec.structs.replace(
        a,
        tags=tags,
        labelled_ms=labelled_ms,
        started_ms=started_ms,
        ended_ms=max((part.ended_ms for part in timed), default=started_ms),
        ending=_joint_ending(a, b),
        cpu=cpu,
        memory=memory,
        watched=watched,
        periods=larger(a.periods, b.periods),
        throttled_periods=larger(a.throttled_periods, b.throttled_periods),
        seen_ms=larger(a.seen_ms, b.seen_ms),
        matched=a.matched or b.matched,
        killed_ms=killed.killed_ms,
        killed_limit=killed.killed_limit,
        kill_dated=killed.kill_dated,
        unreclaimable_bytes=larger(a.unreclaimable_bytes, b.unreclaimable_bytes),
        pod_peak_bytes=larger(a.pod_peak_bytes, b.pod_peak_bytes),
        outside_bytes=larger(a.outside_bytes, b.outside_bytes),
        requests_unknown=a.requests_unknown and b.requests_unknown,
        limits_unknown=a.limits_unknown and b.limits_unknown,
        reads_request=a.reads_request or b.reads_request,
        other_resources=a.other_resources | b.other_resources,
    )


def note_kill(execution: Execution, at_ms: int, limit: int | None, dated: bool) -> None:
    """Records an OOM kill, and its time and limit unless those of another count for more."""
    execution.ending = Ending.OOM_KILLED
    known = execution.killed_ms, execution.killed_limit, execution.kill_dated
    if _kill_rank(at_ms, limit, dated) > _kill_rank(*known):
        execution.killed_ms, execution.killed_limit, execution.kill_dated = at_ms, limit, dated


def _kill_rank(at_ms: int | None, limit: int | None, dated: bool) -> tuple[int, ...]:
    """Orders reports of kills. Of dated ones the largest limit counts, and of others the first.

    A status goes on showing an old kill after a resize, so a later sighting says nothing new.
    """
    if at_ms is None:
        return ()
    return (bool(limit), dated, *((limit or 0, at_ms) if dated else (-at_ms, limit or 0)))


def first_tags(parts: list[Execution]) -> tuple[dict[str, str], int | None]:
    """A pod's tags and when they were read. The earliest labels win: admission saw those."""
    first, *later = sorted(
        parts, key=lambda p: (p.labelled_ms is None, p.labelled_ms, p.started_ms)
    )
    tags = first.tags
    for part in later:
        if part.tags != tags:
            labelled = any(name.startswith("label_") for name in tags)
            tags = {
                name: value
                for name, value in part.tags.items()
                if not (labelled and name.startswith("label_"))
            } | tags
    return tags, first.labelled_ms


def first_watched(parts: Iterable[Execution]) -> Watched | None:
    """The pod watch's earliest word on a pod, whose tags are those that admission saw."""
    return min((e.watched for e in parts if e.watched), key=lambda w: w.read_ms, default=None)


def prevailing(a: Ending, b: Ending) -> Ending:
    return a if PRECEDENCE[a] > PRECEDENCE[b] else b


def _joint_ending(a: Execution, b: Execution) -> Ending:
    """The ending of two joined parts: a reported one, or else that of the part sampled last."""
    ending = prevailing(a.ending, b.ending)
    if ending is not Ending.UNSEEN:
        return ending
    return max(a, b, key=lambda e: (e.sampled, e.ended_ms, e.ending is Ending.UNSEEN)).ending


def larger(a: int | None, b: int | None) -> int | None:
    return b if a is None else a if b is None else max(a, b)


def _merged_measure(
    resource: Resource, parts: Sequence[Execution], with_amounts: Sequence[Execution]
) -> Measure:
    a, b = with_amounts[0].measure(resource), with_amounts[-1].measure(resource)
    return Measure(
        Histogram.merged([part.measure(resource).histogram for part in parts]),
        larger(a.request, b.request),
        larger(a.limit, b.limit),
        larger(a.written_request, b.written_request),
        larger(a.written_limit, b.written_limit),
    )

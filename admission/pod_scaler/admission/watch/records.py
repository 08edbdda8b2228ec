"""Keeps a record of each pod that a rule matches, and for a while after the pod has gone."""

import threading
import time
from collections.abc import Callable
from itertools import takewhile

import msgspec

from pod_scaler.admission.watch.record import Record
from pod_scaler.clients.kubernetes.pod_informer import PodListener
from pod_scaler.kills_in_force import KillsInForce
from pod_scaler.kube.pod_status import WatchedPod, epoch_ms
from pod_scaler.sizing.history.execution import Ending
from pod_scaler.sizing.history.pod_facts import PodFacts, tags_of_spec
from pod_scaler.sizing.keys.keyer import Workload
from pod_scaler.sizing.plan.marks import tags_of_marks
from pod_scaler.sizing.watch.containers import containers_of
from pod_scaler.sizing.watch.fair_share import FairShare

# A pod that has gone is exported for this long, which is five scrapes at the usual minute.
_LINGER_S = 300
# The records of gone pods take about this much at most, and so do those of gone pods with a kill.
_MAX_LINGERING_BYTES = 12 * 2**20
_OVERHEAD_BYTES = 450

OnEnd = Callable[[WatchedPod, PodFacts, Workload], None]


class _Lingering:
    """The records of pods that have gone, each with the time until which it is exported."""

    def __init__(self) -> None:
        self._records = FairShare[tuple[float, Record]](_MAX_LINGERING_BYTES)
        self._lock = threading.Lock()

    def add(self, record: Record) -> None:
        size_bytes = len(record.own) + len(record.containers) + _OVERHEAD_BYTES
        entry = time.monotonic() + _LINGER_S, record
        with self._lock:
            self._records.put(record.uid, entry, record.namespace, size_bytes)

    def take(self, uid: str) -> Record | None:
        with self._lock:
            entry = self._records.pop(uid)
        return entry[1] if entry else None

    def all(self) -> list[Record]:
        now, entries = time.monotonic(), self._records.values()
        for _, record in takewhile(lambda entry: entry[0] <= now, entries):
            self.take(record.uid)
        return [record for until, record in entries if until > now]


class PodRecords(PodListener[Record]):
    """This listener records matched pods for export, and puts their kills in force."""

    def __init__(self, kills: KillsInForce) -> None:
        super().__init__()
        # Each is called once for a pod that finishes or is deleted, from the informer's thread.
        self.on_end: list[OnEnd] = []
        self._kills = kills
        # However many healthy pods come and go, they do not cut short the export of a kill.
        self._gone, self._gone_killed = _Lingering(), _Lingering()
        self._synced = False

    def exported(self) -> list[Record]:
        """Returns every record once. One that is just being moved may be left out."""
        gone = (*self._gone.all(), *self._gone_killed.all())
        present = [*self.records.values()]
        return present + [record for record in gone if record.uid not in self.records]

    def record(self, pod: WatchedPod, previous: Record | None, deleted: bool) -> Record | None:
        metadata, keyer = pod.metadata, self._kills.keyer
        # A list can miss a pod that has just gone, before the watch delivers its last states.
        uid = metadata.uid
        previous = previous or self._gone.take(uid) or self._gone_killed.take(uid)
        before = previous.facts() if previous else None
        if previous and before and previous.tagging.keyer is keyer:
            tags = before.tags  # A pod keeps its first tags, which are those that admission saw.
        else:
            tags = keyer.tags_of(metadata) | (before.tags if before else {})
            tags = {name: value for name, value in tags.items() if value and keyer.reads(name)}
            if not self._kills.workload_of(tags, metadata.namespace, metadata.name):
                return None
            tags = tags_of_marks(metadata) | tags_of_spec(pod.spec) | tags
        facts = PodFacts(
            *(metadata.namespace, metadata.name, previous.uid if previous else uid),
            epoch_ms(metadata.creation_timestamp),
            tags,
            containers_of(pod, before.containers if before else (), deleted),
        )
        if facts != before and any(c.ending is not Ending.RUNNING for c in facts.containers):
            self._kills.add(facts)
        was_over, over = bool(previous and previous.over), deleted or pod.finished
        if over and not was_over and (self._synced or previous):
            self._tell_of_end(pod, facts)
        return Record.of(facts, keyer, over or was_over)

    def changed(self, previous: Record | None, current: Record | None) -> None:
        if previous and current is None:
            facts = previous.facts()
            if not previous.over:  # It went while the watch was broken.
                previous = Record.of(_unseen(facts), previous.tagging.keyer, over=False)
            killed = any(container.killed_ms for container in facts.containers)
            (self._gone_killed if killed else self._gone).add(previous)

    def listed(self) -> None:
        # A list is in no order of time, so a run that got through may have come before the kill
        # that makes it matter.
        if namespaces := self._kills.namespaces():
            for record in [*self.records.values()]:
                if record.namespace in namespaces:
                    self._kills.add(record.facts())
        self._synced = True

    def _tell_of_end(self, pod: WatchedPod, facts: PodFacts) -> None:
        if workload := self._kills.workload_of(facts.tags, facts.namespace, facts.name):
            for tell in self.on_end:
                tell(pod, facts, workload)


def _unseen(pod: PodFacts) -> PodFacts:
    replace = msgspec.structs.replace
    containers = tuple(
        replace(c, ending=Ending.UNSEEN) if c.ending is Ending.RUNNING else c
        for c in pod.containers
    )
    return replace(pod, containers=containers)

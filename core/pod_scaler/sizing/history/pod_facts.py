"""Pod facts: what the webhook's pod watch exports about a matched pod, and the producer reads.

A pod is one series of `POD_METRIC`, and each of its containers one of `CONTAINER_METRIC`. When a
fact changes, a new series takes the place of the old, so a range may hold several for a container.
No label has a name that Prometheus gives a target, so `honor_labels` does not matter.
"""

from collections.abc import Mapping
from functools import lru_cache

import msgspec

from pod_scaler.kube.quantity import RESOURCES, Resource
from pod_scaler.kube.watched_spec import WatchedSpec
from pod_scaler.sizing.history.execution import Ending
from pod_scaler.times import SECOND_MS

# Its labels are POD_LABELS and the pod's tags. Its value is when the pod was created, in seconds.
POD_METRIC = "pod_scaler_pod_info"
# Its labels are CONTAINER_LABELS. Its value is when the container ended, in seconds, or else 0.
CONTAINER_METRIC = "pod_scaler_container_info"

NAMESPACE, POD, UID = POD_LABELS = ("run_namespace", "run_pod", "run_uid")
CONTAINER = "run_container"
# This tag says how much a pod's volumes can hold in memory. It is absent for none, or may be `inf`.
TMPFS_TAG = "volume_tmpfs_bytes"
# This one is `true` if the downward API tells the pod a request, and otherwise absent.
READS_REQUEST_TAG = "reads_request"
TAG_PREFIXES = ("label_", "annotation_", "owner_", TMPFS_TAG, READS_REQUEST_TAG)
# Amounts are below this, which keeps them within 64 bits.
MAX_AMOUNT = 10**15


class Amounts(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A container's figures for one resource, in millicores or bytes. 0 means left unset."""

    request: int = 0
    limit: int = 0
    # What the author wrote. They equal the two above unless we raised the pod.
    written_request: int = 0
    written_limit: int = 0


class ContainerFacts(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One container's figures and ending. One that was killed and restarted counts as killed."""

    name: str
    amounts: tuple[Amounts, ...]  # in the order of RESOURCES
    # It is RUNNING from the pod's creation on, and UNSEEN if the pod went without telling.
    ending: Ending = Ending.RUNNING
    ended_ms: int = 0
    # The latest OOM kill, and the memory limit at that time: 0 for none, None if it is not known.
    killed_ms: int = 0
    killed_limit: int | None = None

    def of(self, resource: Resource) -> Amounts:
        return self.amounts[RESOURCES.index(resource)]


class PodFacts(msgspec.Struct, frozen=True, array_like=True, gc=False):
    namespace: str
    name: str
    uid: str
    created_ms: int
    # The labels, annotations and owners that rules read, named as kube-state-metrics names them.
    tags: dict[str, str]
    containers: tuple[ContainerFacts, ...] = ()


_AMOUNT_LABELS = [
    [f"{resource}_{field}_{resource.unit}" for field in Amounts.__struct_fields__]
    for resource in RESOURCES
]
_ALL_AMOUNT_LABELS = [label for labels in _AMOUNT_LABELS for label in labels]
_ENDING, _KILLED_AT, _KILLED_LIMIT = "ending", "killed_at_seconds", "killed_limit_bytes"
CONTAINER_LABELS = (*POD_LABELS, CONTAINER, _ENDING, _KILLED_AT, _KILLED_LIMIT, *_ALL_AMOUNT_LABELS)


def tags_of_spec(spec: WatchedSpec) -> dict[str, str]:
    """Returns the tags that tell how a pod's use is to be read."""
    tags = {READS_REQUEST_TAG: "true"} if spec.reads_a_request() else {}
    if tmpfs_bytes := spec.tmpfs_bytes():
        tags[TMPFS_TAG] = f"{tmpfs_bytes:.0f}"
    return tags


def container_labels(container: ContainerFacts) -> dict[str, str]:
    """Returns the labels of a container's series, but for those that name its pod."""
    labels = {CONTAINER: container.name, _ENDING: container.ending.value}
    for names, amounts in zip(_AMOUNT_LABELS, container.amounts, strict=True):
        figures = zip(names, msgspec.structs.astuple(amounts), strict=True)
        labels |= {name: str(amount) for name, amount in figures if amount}
    if container.killed_ms:
        labels[_KILLED_AT] = str(container.killed_ms // SECOND_MS)
    if container.killed_limit is not None:
        labels[_KILLED_LIMIT] = str(container.killed_limit)
    return labels


def parse_pod(labels: Mapping[str, str], value: float) -> PodFacts:
    """Reads a series of `POD_METRIC`. Raises ValueError if it is not one that we exported."""
    if not all(map(labels.get, POD_LABELS)):
        raise ValueError(f"a series of {POD_METRIC} does not name its pod")
    tags = {name: text for name, text in labels.items() if name.startswith(TAG_PREFIXES)}
    return PodFacts(labels[NAMESPACE], labels[POD], labels[UID], _time_ms(value), tags)


def parse_container(labels: Mapping[str, str], value: float) -> ContainerFacts:
    """Reads a series of `CONTAINER_METRIC`. Raises ValueError if it is not one that we exported."""
    if not labels.get(CONTAINER):
        raise ValueError(f"a series of {CONTAINER_METRIC} does not name its container")
    return ContainerFacts(
        labels[CONTAINER],
        _amounts(*map(labels.get, _ALL_AMOUNT_LABELS)),
        Ending(labels.get(_ENDING, "").lower()),
        _time_ms(value),
        _time_ms(float(labels.get(_KILLED_AT, 0))),
        _amount(labels[_KILLED_LIMIT]) if _KILLED_LIMIT in labels else None,
    )


@lru_cache(maxsize=4096)
def _amounts(*texts: str | None) -> tuple[Amounts, ...]:
    """Reads the values of `_ALL_AMOUNT_LABELS`, which most containers share with many others."""
    found = dict(zip(_ALL_AMOUNT_LABELS, texts, strict=True))
    return tuple(Amounts(*(_amount(found[n] or "0") for n in names)) for names in _AMOUNT_LABELS)


def _amount(text: str) -> int:
    if not 0 <= (amount := int(text)) < MAX_AMOUNT:
        raise ValueError(f"{amount} is not an amount")
    return amount


def _time_ms(seconds: float) -> int:
    if not 0 <= seconds < 1e11:
        raise ValueError(f"{seconds} is not a time")
    return int(seconds) * SECOND_MS

"""A pod as a watch delivers it: with its identity, and the status that the kubelet wrote."""

from datetime import datetime

import msgspec

from pod_scaler.kube.objects import KubeStruct
from pod_scaler.kube.pod import Manager, Metadata, Pod, Resources
from pod_scaler.kube.watched_spec import WatchedSpec


class Terminated(KubeStruct):
    exit_code: int = 0
    reason: str = ""
    finished_at: datetime | None = None


class _Running(KubeStruct):
    pass


class ContainerState(KubeStruct):
    running: _Running | None = None
    terminated: Terminated | None = None


class ContainerStatus(KubeStruct):
    name: str
    state: ContainerState = msgspec.field(default_factory=ContainerState)
    last_state: ContainerState = msgspec.field(default_factory=ContainerState)
    # What the container really has, which lags the spec during an in-place resize.
    resources: Resources | None = None


class Condition(KubeStruct):
    type: str = ""
    status: str = ""
    reason: str = ""
    last_transition_time: datetime | None = None


class PodStatus(KubeStruct):
    phase: str = ""
    reason: str = ""
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()

    @property
    def evicted(self) -> bool:
        """Whether the kubelet evicted the pod, as it does when its node runs short."""
        return self.reason == "Evicted"

    def condition(self, name: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == name), None)


class _Writer(Manager):
    subresource: str = ""
    time: datetime | None = None


class WatchedMetadata(Metadata):
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int | None = None
    managed_fields: list[_Writer] | None = None  # type: ignore[assignment]

    @property
    def resized_ms(self) -> int:
        """When the pod was last resized in place, or 0."""
        resizes = [each for each in self.managed_fields or () if each.subresource == "resize"]
        return max([epoch_ms(resize.time) for resize in resizes], default=0)


class WatchedPod(Pod):
    spec: WatchedSpec
    metadata: WatchedMetadata = msgspec.field(default_factory=WatchedMetadata)
    status: PodStatus = msgspec.field(default_factory=PodStatus)

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")


def epoch_ms(time: datetime | None) -> int:
    """Returns a time of the API's in milliseconds, or 0 if it is absent or before 1970."""
    return max(int(time.timestamp()), 0) * 1000 if time else 0

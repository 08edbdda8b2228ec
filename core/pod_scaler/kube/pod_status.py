"""A pod as a watch delivers it: with its identity, and the status that the kubelet wrote."""

import math
from datetime import datetime

import msgspec

from pod_scaler.kube.objects import KubeStruct, stored
from pod_scaler.kube.pod import Container, Manager, Metadata, Pod, PodSpec, Resources, Volume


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


class _EmptyDir(KubeStruct):
    medium: str = ""
    size_limit: str | float = 0


class _HostPath(KubeStruct):
    path: str = ""


class _ResourceField(KubeStruct):
    resource: str = ""


class _Downward(KubeStruct):
    """The source of a variable or a file, which the downward API may fill with a request."""

    resource_field_ref: _ResourceField | None = None


class _Variable(KubeStruct):
    value_from: _Downward | None = None


class _WatchedContainer(Container):
    env: tuple[_Variable, ...] = ()


class _DownwardFiles(KubeStruct):
    items: tuple[_Downward, ...] = ()


class _Projection(KubeStruct):
    downward_api: _DownwardFiles | None = msgspec.field(default=None, name="downwardAPI")


class _Projected(KubeStruct):
    sources: list[_Projection] | None = None


class _WatchedVolume(Volume):
    downward_api: _DownwardFiles | None = msgspec.field(default=None, name="downwardAPI")
    projected: _Projected | None = None
    empty_dir: _EmptyDir | None = None
    host_path: _HostPath | None = None


class WatchedSpec(PodSpec):
    containers: list[_WatchedContainer]  # type: ignore[assignment]
    init_containers: list[_WatchedContainer] | None = None  # type: ignore[assignment]
    volumes: list[_WatchedVolume] | None = None  # type: ignore[assignment]
    host_ipc: bool = msgspec.field(default=False, name="hostIPC")

    def reads_a_request(self) -> bool:
        """Whether the downward API tells any of its containers a request."""
        containers = (*self.containers, *(self.init_containers or ()))
        sources = [variable.value_from for one in containers for variable in one.env]
        for volume in self.volumes or ():
            projections = (volume.projected and volume.projected.sources) or ()
            for files in (volume.downward_api, *(one.downward_api for one in projections)):
                sources += files.items if files else ()
        fields = (source.resource_field_ref for source in sources if source)
        return any(field.resource.startswith("requests.") for field in fields if field)

    def tmpfs_bytes(self) -> float:
        """Returns how much its volumes can hold in memory, which is infinite without a limit."""
        total = math.inf if self.host_ipc else 0
        for volume in self.volumes or ():
            if volume.empty_dir and volume.empty_dir.medium == "Memory":
                total += float(stored(volume.empty_dir.size_limit, 1)) or math.inf
            elif volume.host_path and volume.host_path.path.startswith("/dev/shm"):
                return math.inf
        return total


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

"""The parts of a pod's spec that tell how its use is to be read. A review decodes none of them."""

import math

import msgspec

from pod_scaler.kube.objects import KubeStruct, stored
from pod_scaler.kube.pod import Container, PodSpec, Volume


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

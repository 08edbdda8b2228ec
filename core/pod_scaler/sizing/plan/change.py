"""One resource of one container in a plan: as written, as planned, and what held it back."""

from enum import StrEnum

import msgspec

from pod_scaler.kube.quantity import CPU, Amount, Resource


class BoundKind(StrEnum):
    CAP = "cap"
    CPU_GROWTH = "cpu_growth"
    LIMIT = "limit"
    IN_TURN = "in_turn"
    POD_RESOURCES = "pod_resources"
    LIMIT_RANGE = "limit_range"
    QUOTA = "quota"
    NODE = "node"
    BOOKED = "booked"
    ANNOTATIONS = "annotations"
    CLUSTER_UNKNOWN = "cluster_unknown"


class Bound(msgspec.Struct, frozen=True, gc=False):
    kind: BoundKind
    # The bound's name in a warning, where it follows "trimmed ... by".
    text: str


class Trim(msgspec.Struct, frozen=True, gc=False):
    bound: Bound
    before: Amount
    after: Amount


class Figure(msgspec.Struct, gc=False):
    """A request or a limit, in millicores or bytes. An unset request is written as 0."""

    written: Amount
    planned: Amount
    trims: tuple[Trim, ...] = ()
    # Set for whole CPUs in a Guaranteed pod. They stay whole, as the kubelet may pin them to cores.
    whole_cores: bool = False
    # How much of the planned figure was measured to be needed. The rest is headroom.
    needed: Amount = 0
    # How much of it an OOM kill calls for, and the least with which a retry still stands a chance.
    for_kill: Amount = 0
    for_retry: Amount = 0

    @property
    def raised(self) -> bool:
        return self.planned > self.written

    @property
    def wanted(self) -> Amount:
        return self.trims[0].before if self.trims else self.planned

    def trim(self, ceiling: Amount, bound: Bound) -> None:
        """Lowers the planned figure to a ceiling and records why. It stays at least as written."""
        if self.planned > ceiling and self.planned > self.written:
            allowed = max(ceiling // 1000 * 1000 if self.whole_cores else ceiling, self.written)
            if self.trims and self.trims[-1].bound == bound:
                self.trims = (*self.trims[:-1], Trim(bound, self.trims[-1].before, allowed))
            else:
                self.trims += (Trim(bound, self.planned, allowed),)
            self.planned = allowed


class Evidence(StrEnum):
    """Why a limit is too small."""

    OOM_KILL = "a run was OOM-killed at or above it"
    THROTTLING = "a run was throttled at or above it"
    USE = "a run used more than it"


class Change(msgspec.Struct, gc=False):
    """One container's request and limit of a resource. A Guaranteed pod has one Figure for both."""

    resource: Resource
    request: Figure
    limit: Figure | None
    evidence: Evidence | None = None

    def sides(self) -> list[tuple[str, Figure]]:
        """Returns each figure under its name in a container's `resources`."""
        if self.limit is None:
            return [("requests", self.request)]
        return [("requests", self.request), ("limits", self.limit)]

    def tie(self) -> None:
        """Makes the request and the limit one figure."""
        self.limit = self.request
        self.request.whole_cores = self.resource is CPU and not self.request.written % 1000

"""The objects in a cluster that bound a raise."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from pod_scaler.kube.limit_range import LimitRange
from pod_scaler.kube.node import Node
from pod_scaler.kube.node_capacity import NodeCapacities, NodeCapacity, Placed
from pod_scaler.kube.node_load import DaemonSet, daemons_of
from pod_scaler.kube.quota import ResourceQuota
from pod_scaler.kube.selectors import NodeSelector
from pod_scaler.kube.volume import PersistentVolume, local_claims
from pod_scaler.sizing.plan.team import NO_TEAM, Team, team_of


class Burst(msgspec.Struct, frozen=True):
    """The number of pods that a Job is about to create, and the quotas as they stand before it."""

    pods: int
    quotas: Sequence[ResourceQuota]


class Bounds(msgspec.Struct, frozen=True):
    """The LimitRanges, quotas, nodes and team's settings that bound a raise in one namespace."""

    limit_ranges: Sequence[LimitRange] = ()
    quotas: Sequence[ResourceQuota] = ()
    nodes: NodeCapacities | None = None
    # Why the cluster's bounds are not known just now, in which case nothing is raised.
    unknown: str = ""
    team: Team = NO_TEAM
    # The nodes to which a local volume ties a pod, by the name of its claim.
    local_claims: Mapping[str, NodeSelector] = {}
    burst: Burst | None = None


NO_BOUNDS = Bounds()


class Cluster:
    """The bounds of every namespace in a cluster, read once from its API or from a file.

    `annotations` are those of each namespace. `placed` is None if the pods are not known.
    """

    def __init__(
        self,
        nodes: Iterable[Node] = (),
        daemon_sets: Iterable[DaemonSet] = (),
        limit_ranges: Iterable[LimitRange] = (),
        quotas: Iterable[ResourceQuota] = (),
        *,
        shapes: Iterable[Node] = (),
        annotations: Mapping[str, Mapping[str, str] | None] | None = None,
        placed: Placed | None = None,
        volumes: Iterable[PersistentVolume] = (),
    ) -> None:
        self.knows_pods, daemons = placed is not None, daemons_of(daemon_sets)
        capacities = [
            NodeCapacity.of_node(n, daemons, placed or {}, self.knows_pods) for n in nodes
        ]
        capacities += [NodeCapacity.of_shape(shape, daemons) for shape in shapes]
        self._nodes = NodeCapacities(capacities, placed)
        self._limit_ranges = list(limit_ranges)
        self._quotas = list(quotas)
        self._annotations = annotations or {}
        self._local_claims = local_claims(volumes)

    def bounds(self, namespace: str) -> Bounds:
        return Bounds(
            [found for found in self._limit_ranges if found.metadata.namespace == namespace],
            [found for found in self._quotas if found.metadata.namespace == namespace],
            self._nodes,
            team=team_of(self._annotations.get(namespace)),
            local_claims=self._local_claims.get(namespace, {}),
        )

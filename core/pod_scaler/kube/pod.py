"""The parts of a Pod that we read."""

import msgspec

from pod_scaler.kube.objects import KubeStruct, Quantities
from pod_scaler.kube.selectors import LabelSelector, NodeSelector

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
# The work on a pod grows with the square of its containers, and with its rules times the nodes.
MAX_PARTS = 500
ZONE = "topology.kubernetes.io/zone"


class Resources(KubeStruct):
    """The `resources` of a container or pod. None means absent, so a patch must add it whole."""

    requests: Quantities | None = None
    limits: Quantities | None = None

    def under(self, changed: "Resources | None") -> "Resources":
        """Returns these resources with the changed figures in place of their own."""
        if changed is None:
            return self
        return Resources(
            (self.requests or {}) | (changed.requests or {}) or self.requests,
            (self.limits or {}) | (changed.limits or {}) or self.limits,
        )


NO_RESOURCES = Resources()


class Container(KubeStruct):
    name: str
    resources: Resources | None = None
    restart_policy: str | None = None


class Owner(KubeStruct):
    kind: str
    name: str


class _ManagedMetadata(KubeStruct):
    annotations: dict[str, KubeStruct] | None = msgspec.field(default=None, name="f:annotations")


class _ManagedFields(KubeStruct):
    metadata: _ManagedMetadata | None = msgspec.field(default=None, name="f:metadata")


class Manager(KubeStruct):
    fields_v1: _ManagedFields | None = None


class Metadata(KubeStruct):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    owner_references: list[Owner] | None = None
    managed_fields: list[Manager] | None = None

    def submitted(self, annotation: str) -> bool:
        """Whether the client sent this annotation, as opposed to a webhook having added it.

        The API server lists a request's fields in `managedFields` before it calls any webhook.
        """
        managed = (m.fields_v1.metadata for m in self.managed_fields or () if m.fields_v1)
        return any(f"f:{annotation}" in (each.annotations or ()) for each in managed if each)


class Toleration(KubeStruct):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class NodeAffinity(KubeStruct):
    required: NodeSelector | None = msgspec.field(default=None, name=REQUIRED)


class PodAffinityTerm(KubeStruct):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: list[str] | None = None
    namespace_selector: LabelSelector | None = None


class WeightedTerm(KubeStruct):
    pod_affinity_term: PodAffinityTerm


class PodAffinity(KubeStruct):
    required: list[PodAffinityTerm] | None = msgspec.field(default=None, name=REQUIRED)
    preferred: list[WeightedTerm] | None = msgspec.field(default=None, name=PREFERRED)


class Affinity(KubeStruct):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class SpreadConstraint(KubeStruct):
    topology_key: str = ""
    when_unsatisfiable: str = ""


class ClaimSource(KubeStruct):
    claim_name: str = ""


class Volume(KubeStruct):
    """A volume, of which only the two kinds that claim a PersistentVolume matter."""

    persistent_volume_claim: ClaimSource | None = None
    ephemeral: KubeStruct | None = None


class PodSpec(KubeStruct):
    containers: list[Container]
    init_containers: list[Container] | None = None
    resources: Resources | None = None
    overhead: Quantities | None = None
    node_name: str | None = None
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: list[Toleration] | None = None
    host_network: bool | None = None
    priority_class_name: str | None = None
    active_deadline_seconds: int | None = None
    restart_policy: str | None = None
    topology_spread_constraints: list[SpreadConstraint] | None = None
    volumes: list[Volume] | None = None

    @property
    def all_containers(self) -> list[Container]:
        """The init containers and then the others, which is the order in which they start."""
        return self.init_containers + self.containers if self.init_containers else self.containers

    @property
    def required_nodes(self) -> NodeSelector | None:
        affinity = self.affinity and self.affinity.node_affinity
        return affinity.required if affinity else None

    def topology_keys(self) -> list[str]:
        """Returns the node labels by which other pods or volumes decide where this pod may run."""
        keys = []
        if self.affinity:
            for rule in filter(None, (self.affinity.pod_affinity, self.affinity.pod_anti_affinity)):
                keys += [term.topology_key for term in rule.required or ()]
        for spread in self.topology_spread_constraints or ():
            if spread.when_unsatisfiable != "ScheduleAnyway":
                keys.append(spread.topology_key)
        for volume in self.volumes or ():
            if volume.persistent_volume_claim or volume.ephemeral:
                keys.append(ZONE)
        return keys and sorted(set(keys))

    def claim_names(self) -> list[str]:
        sources = (volume.persistent_volume_claim for volume in self.volumes or ())
        return [source.claim_name for source in sources if source]

    def all_resources(self) -> list[Resources]:
        """Returns the `resources` of the pod level and of each container that has any."""
        found = [c.resources for c in self.all_containers if c.resources]
        return [self.resources, *found] if self.resources else found

    def parts(self) -> int:
        """Counts the containers or, if they are more, the rules to check against each node."""
        rules = len(self.tolerations or ())
        if self.affinity and (required := self.required_nodes):
            for term in required.node_selector_terms or ():
                rules += len(term.match_expressions or ()) + len(term.match_fields or ()) or 1
        return max(rules, len(self.containers) + len(self.init_containers or ()))


class Pod(KubeStruct):
    spec: PodSpec
    metadata: Metadata = msgspec.field(default_factory=Metadata)

"""What each node has left after the pods that never end, and which node gives a pod the most."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter, itemgetter

import msgspec

from pod_scaler.kube.demand import other_requests
from pod_scaler.kube.node import Node, refusal
from pod_scaler.kube.node_load import Daemon, Demand, left_after
from pod_scaler.kube.objects import amounts
from pod_scaler.kube.pod import Affinity, NodeAffinity, PodSpec, Toleration
from pod_scaler.kube.quantity import CPU, MEMORY, Amount, Resource
from pod_scaler.kube.selectors import NodeSelector

# What the pods on each node ask of it, by the node's name.
Placed = Mapping[str, Sequence[Demand]]

# Where a node's pods are not known, one part in this many is left free for those that never end.
UNKNOWN_PODS_PARTS = 10
# Pods say where they may run in few ways, but nothing stops each from bringing one of its own.
_MAX_PLACEMENTS = 256
_MAX_PLACEMENT_BYTES = 16_384
_MAX_DOMAINS = 100_000

_encode = msgspec.json.Encoder(enc_hook=str).encode  # An Amount may be a Fraction.


class NodeCapacity(msgspec.Struct, gc=False):
    """What a node has left for a pod that can wait until every other job there has ended."""

    node: Node
    # Memory comes first wherever nodes are compared. Too little of it kills a pod, not slows it.
    memory: Amount
    cpu: Amount
    others: dict[str, Amount]

    @classmethod
    def of(
        cls, node: Node, daemons: Iterable[Daemon], placed: Sequence[Demand], complete: bool
    ) -> "NodeCapacity":
        """Returns a node's capacity. Unless `placed` is `complete`, a share of it is left free.

        The daemons stand in for their pods on a node that has only just joined.
        """
        allocatable = amounts(node.status.allocatable)
        expected = [daemon.demand for daemon in daemons if refusal(daemon.spec, node) is None]
        left = left_after(allocatable, expected)
        if not complete:
            for resource in (CPU, MEMORY):
                share = allocatable.get(resource, 0) // UNKNOWN_PODS_PARTS
                left[resource] = resource.round_down(left.get(resource, 0) - share)
        if placed:
            after_pods = left_after(allocatable, placed)
            left = {name: min(n, after_pods.get(name, n)) for name, n in left.items()}
        return cls(node, left.pop(MEMORY, 0), left.pop(CPU, 0), left)

    @classmethod
    def of_node(
        cls, node: Node, daemons: Iterable[Daemon], placed: Placed, complete: bool
    ) -> "NodeCapacity":
        lasting = [demand for demand in [*placed.get(node.metadata.name, ())] if demand.lasting]
        return cls.of(node, (daemon for daemon in daemons if daemon.running), lasting, complete)

    @classmethod
    def of_shape(cls, shape: Node, daemons: Iterable[Daemon]) -> "NodeCapacity":
        """Returns the capacity of a node that is yet to be added, with each daemon that fits."""
        return cls.of(shape, daemons, (), complete=False)

    def free(self, resource: Resource) -> Amount:
        return self.cpu if resource is CPU else self.memory

    def has(self, others: Mapping[str, Amount]) -> bool:
        """Whether there is room for one more pod, which asks this much of other resources."""
        left = self.others
        return left.get("pods", 1) > 0 and all(left.get(r, 0) >= n for r, n in others.items() if n)


# The nodes that a pod may use in one topology domain, such as a zone, but for any that another
# beats in both resources. They are in order of falling memory, and so of rising CPU.
Domain = list[NodeCapacity]


class _Placement(msgspec.Struct, array_like=True, gc=False):
    """All that decides which nodes a pod may use, apart from its CPU and memory."""

    node_selector: dict[str, str] | None
    required: NodeSelector | None
    tolerations: list[Toleration] | None
    others: dict[str, Amount]
    topology_keys: list[str]
    volumes: list[NodeSelector]


class NodeCapacities:
    """The capacities of all nodes. Which of them a pod can choose from is cached."""

    def __init__(self, capacities: Iterable[NodeCapacity], placed: Placed | None = None) -> None:
        self._all = sorted(capacities, key=attrgetter("node.metadata.name"))
        self._all.sort(key=attrgetter("memory", "cpu"), reverse=True)
        self._placed = placed or {}
        self._asked: dict[bytes, tuple[_Placement, list[Domain]]] = {}
        self._prepared: dict[bytes, list[Domain]] = {}

    def __len__(self) -> int:
        return len(self._all)

    def prepare_like(self, earlier: "NodeCapacities") -> None:
        """Answers ahead of time what `earlier` was asked, so that no review has to wait for it."""
        asked = earlier._asked.copy()
        self._prepared = {key: self._domains(placement) for key, (placement, _) in asked.items()}

    def domains(self, spec: PodSpec, local_claims: Mapping[str, NodeSelector]) -> list[Domain]:
        """Returns the domains that the pod may be tied to, in order of their most memory, rising.

        For a pod without topology keys, the whole cluster is one domain.
        """
        if spec.node_name:
            return self._named(spec)
        others, keys = other_requests(spec), spec.topology_keys()
        claimed = spec.claim_names() if local_claims else ()
        volumes = [local_claims[name] for name in claimed if name in local_claims]
        placement = _Placement(
            spec.node_selector, spec.required_nodes, spec.tolerations, others, keys, volumes
        )
        key = _encode(placement)
        if known := self._asked.get(key):
            return known[1]
        domains = self._prepared[key] if key in self._prepared else self._domains(placement)
        cached = sum(len(found) for _, found in self._asked.values())
        if len(self._asked) >= _MAX_PLACEMENTS or cached >= _MAX_DOMAINS:
            self._asked.clear()
        if len(key) <= _MAX_PLACEMENT_BYTES:
            self._asked[key] = placement, domains
        return domains

    def _domains(self, placement: _Placement) -> list[Domain]:
        spec = PodSpec([], node_selector=placement.node_selector, tolerations=placement.tolerations)
        spec.affinity = Affinity(NodeAffinity(placement.required))
        domains, reachable = [], self._all
        for volume in placement.volumes:
            named = ((n, n.node.metadata) for n in reachable)
            reachable = [n for n, node in named if volume.matches(node.name, node.labels)]
        for nodes in _grouped(reachable, placement.topology_keys):
            kept = []
            most_cpu: Amount = -1
            for n in nodes:
                if n.cpu > most_cpu and not refusal(spec, n.node) and n.has(placement.others):
                    kept.append(n)
                    most_cpu = n.cpu
            if kept:
                domains.append(kept)
        return sorted(domains, key=lambda domain: (domain[0].memory, domain[0].cpu))

    def _named(self, spec: PodSpec) -> list[Domain]:
        """A pod that names its node cannot wait for room there, so every other pod counts."""
        name = spec.node_name or ""
        found = next((each for each in self._all if each.node.metadata.name == name), None)
        if found is None or refusal(spec, found.node):
            return []
        now = NodeCapacity.of(found.node, (), [*self._placed.get(name, ())], complete=True)
        now.memory, now.cpu = min(now.memory, found.memory), min(now.cpu, found.cpu)
        return [[now]] if now.has(other_requests(spec)) else []


def _grouped(nodes: list[NodeCapacity], keys: list[str]) -> Iterable[list[NodeCapacity]]:
    """Groups nodes by their values of these labels. A node that lacks one is a group of its own."""
    if not keys:
        return [nodes]
    groups: dict[object, list[NodeCapacity]] = {}
    values_of = itemgetter(*keys)
    for position, each in enumerate(nodes):
        try:
            groups.setdefault(values_of(each.node.metadata.labels), []).append(each)
        except KeyError:
            groups[position] = [each]
    return groups.values()

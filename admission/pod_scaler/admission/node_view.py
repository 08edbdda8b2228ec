"""What each node has left for a pod, kept current from the watches of nodes and pods."""

import sys
import threading
import time

import msgspec

from pod_scaler.clients.kubernetes import bounds as paths
from pod_scaler.clients.kubernetes.client import Kubernetes
from pod_scaler.clients.kubernetes.informer import Informer
from pod_scaler.clients.kubernetes.pod_informer import PodInformer, PodListener
from pod_scaler.kube.node import Node
from pod_scaler.kube.node_capacity import NodeCapacities, NodeCapacity
from pod_scaler.kube.node_load import Daemon, DaemonSet, Demand, daemons_of, placed_demand
from pod_scaler.kube.pod_status import WatchedPod

# However fast nodes and pods come and go, computing capacities takes at most this share of a CPU.
# It holds the GIL, so a share of a hundredth would show in the reviews' 99th percentile.
_CPU_SHARE = 0.005
_MAX_PAUSE_S = 5
# The pod watch does not announce that it has opened or broken, so we look this often.
_LOOK_S = 0.1
# The first capacities, and so readiness, wait this long for the pods, unless we may not see them.
_FIRST_LIST_S = 2


class _InternedNode(Node):
    """A node whose labels are interned, since thousands of nodes carry mostly the same ones."""

    def __post_init__(self) -> None:
        labels = self.metadata.labels.items()
        self.metadata.labels = {sys.intern(key): sys.intern(value) for key, value in labels}


class _Placement(msgspec.Struct, gc=False):
    node: str
    demand: Demand


class _PlacedPods(PodListener[_Placement]):
    """What the unfinished pods on each node ask of it."""

    def __init__(self, changed: threading.Event) -> None:
        super().__init__()
        self.by_node: dict[str, list[Demand]] = {}
        # The nodes whose lasting pods have changed since their capacity was computed.
        self.stale: set[str] = set()
        self._changed = changed

    def record(
        self, pod: WatchedPod, previous: _Placement | None, deleted: bool
    ) -> _Placement | None:
        if deleted or (demand := placed_demand(pod)) is None:
            return None
        return _Placement(sys.intern(pod.spec.node_name or ""), demand)

    def changed(self, previous: _Placement | None, current: _Placement | None) -> None:
        if current:
            self.by_node.setdefault(current.node, []).append(current.demand)
        if previous:
            self.by_node[previous.node].remove(previous.demand)
            if not self.by_node[previous.node]:
                del self.by_node[previous.node]
        for placement in (previous, current):
            if placement and placement.demand.lasting:
                self.stale.add(placement.node)
                self._changed.set()


class NodeView:
    def __init__(self, api: Kubernetes, shapes: list[Node], pods: PodInformer | None) -> None:
        self.capacities: NodeCapacities | None = None
        self._shapes, self._pods = shapes, pods
        self._changed = changed = threading.Event()
        self._placed = _PlacedPods(changed)
        if pods:
            pods.subscribe(self._placed)
        self._nodes = Informer(api, paths.NODES, _InternedNode, lambda _: changed.set())
        self._daemon_sets = Informer(api, paths.DAEMON_SETS, DaemonSet, lambda _: changed.set())
        self.informers = self._nodes, self._daemon_sets
        # What the capacities were last computed from, and each node's by its name.
        self._daemons: list[Daemon] = []
        self._knew_pods = False
        self._wait_until = time.monotonic() + _FIRST_LIST_S
        self._by_name: dict[str, NodeCapacity] = {}

    def update(self) -> float:
        """Computes the capacities anew if anything has changed. Returns the seconds to pause."""
        changed = self._changed.wait(_LOOK_S)
        knows_pods = bool(self._pods and self._pods.current)
        if not (changed or knows_pods != self._knew_pods):
            return 0
        if not (self._nodes.current and self._daemon_sets.current) or self._awaits_pods():
            return _LOOK_S
        self._changed.clear()
        started = time.thread_time()
        self._compute(knows_pods)
        return min((time.thread_time() - started) / _CPU_SHARE, _MAX_PAUSE_S)

    def _awaits_pods(self) -> bool:
        pods, first = self._pods, self.capacities is None and time.monotonic() < self._wait_until
        return first and pods is not None and not (pods.current or pods.refused)

    def _compute(self, knows_pods: bool) -> None:
        sets = [*self._daemon_sets.objects.values()]
        daemons = daemons_of(daemon_set for named in sets for daemon_set in named.values())
        running = [daemon for daemon in daemons if daemon.running]
        known = self._by_name if (running, knows_pods) == (self._daemons, self._knew_pods) else {}
        while self._placed.stale:
            known.pop(self._placed.stale.pop(), None)
        placed, by_name = self._placed.by_node, {}
        for name, node in self._nodes.objects.get("", {}).items():
            capacity = known.get(name)
            if capacity is None or capacity.node is not node:
                capacity = NodeCapacity.of_node(node, running, placed, knows_pods)
            by_name[name] = capacity
        self._by_name, self._daemons, self._knew_pods = by_name, running, knows_pods
        shapes = [NodeCapacity.of_shape(shape, daemons) for shape in self._shapes]
        capacities = NodeCapacities([*by_name.values(), *shapes], placed)
        if self.capacities:
            capacities.prepare_like(self.capacities)
        self.capacities = capacities

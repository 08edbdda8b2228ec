"""The objects that bound a raise, and where the API server keeps them."""

from collections.abc import Iterable

from pod_scaler.clients.kubernetes.client import ClusterError, ForbiddenError, Kubernetes
from pod_scaler.clients.kubernetes.pod_informer import PODS
from pod_scaler.kube.limit_range import LimitRange
from pod_scaler.kube.node import Node
from pod_scaler.kube.node_capacity import Placed
from pod_scaler.kube.node_load import DaemonSet, Demand, placed_demand
from pod_scaler.kube.pod_status import WatchedPod
from pod_scaler.kube.quota import ResourceQuota
from pod_scaler.kube.volume import PersistentVolume
from pod_scaler.sizing.plan.bounds import Cluster
from pod_scaler.sizing.plan.team import Namespace

NODES = "/api/v1/nodes"
DAEMON_SETS = "/apis/apps/v1/daemonsets"
NAMESPACES = "/api/v1/namespaces"
LIMIT_RANGES = "/api/v1/limitranges"
QUOTAS = "/api/v1/resourcequotas"
VOLUMES = "/api/v1/persistentvolumes"
PRIORITY_CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
# The field selector of the pods that may still be charged to a node.
UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


def read_cluster(api: Kubernetes, shapes: Iterable[Node] = (), with_pods: bool = True) -> Cluster:
    """Lists, once, the objects that the webhook watches. `shapes` count as further nodes.

    Without the right to list pods, the bounds are those of a webhook without its pod watch.
    """
    namespaces = api.list(NAMESPACES, Namespace)
    return Cluster(
        api.list(NODES, Node),
        api.list(DAEMON_SETS, DaemonSet),
        api.list(LIMIT_RANGES, LimitRange),
        api.list(QUOTAS, ResourceQuota),
        shapes=shapes,
        annotations={each.metadata.name: each.metadata.annotations for each in namespaces},
        placed=_read_placed(api) if with_pods else None,
        volumes=_read_volumes(api),
    )


def _read_volumes(api: Kubernetes) -> list[PersistentVolume]:
    try:
        return api.list(VOLUMES, PersistentVolume)
    except ForbiddenError:
        return []


def _read_placed(api: Kubernetes) -> Placed | None:
    placed: dict[str, list[Demand]] = {}
    try:
        for pods, _ in api.pages(PODS, WatchedPod, fieldSelector=UNFINISHED):
            for pod in pods:
                if demand := placed_demand(pod):
                    placed.setdefault(pod.spec.node_name or "", []).append(demand)
    except ClusterError:
        return None
    return placed

"""The webhook's view of the cluster. Reviews read it from memory; watches keep it current."""

import asyncio
import time

from pod_scaler.admission.bursts import Bursts
from pod_scaler.admission.metrics import Metrics
from pod_scaler.admission.node_view import NodeView
from pod_scaler.admission.unreported import Unreported
from pod_scaler.admission.volume_view import VolumeView
from pod_scaler.clients.kubernetes import bounds as paths
from pod_scaler.clients.kubernetes.client import Kubernetes
from pod_scaler.clients.kubernetes.informer import Informer
from pod_scaler.clients.kubernetes.pod_informer import PodInformer
from pod_scaler.kube.limit_range import DEFAULTED_ANNOTATION, LimitRange
from pod_scaler.kube.node import Node
from pod_scaler.kube.pod import Pod
from pod_scaler.kube.quota import ResourceQuota
from pod_scaler.memo import by_content
from pod_scaler.sizing.plan.bounds import Bounds
from pod_scaler.sizing.plan.result import Plan
from pod_scaler.sizing.plan.team import NO_TEAM, Namespace, team_of

# CI systems create a namespace, its LimitRange and its first pod all at once, and the pod's
# review can overtake the watches. So in a namespace this new, a review waits a moment for them.
_NEW_NAMESPACE_S = 3
_MOMENT_S = 0.05
# A review waits up to this long, well within any webhook timeout, for an object known to exist.
_MAX_WAIT_S = 0.5

_team_of = by_content(team_of, max_results=4096)


class ClusterView:
    def __init__(self, api: Kubernetes, shapes: list[Node], pods: PodInformer | None) -> None:
        self.bursts = Bursts(api)
        self._new_until: dict[str, float] = {}
        self._nodes, self._unreported = NodeView(api, shapes, pods), Unreported()
        self._namespaces = Informer(api, paths.NAMESPACES, Namespace, self._note_namespace)
        self._limit_ranges = Informer(api, paths.LIMIT_RANGES, LimitRange)
        self._quotas = Informer(
            api, paths.QUOTAS, ResourceQuota, self._unreported.reported, ResourceQuota.can_bound
        )
        self._volumes = VolumeView(api)
        self._informers = self._namespaces, self._limit_ranges, self._quotas, *self._nodes.informers

    def start(self, metrics: Metrics) -> None:
        metrics.gauge(
            "cluster_view_current",
            "1 while every watch is current. Nothing is raised while it is 0.",
            lambda: not self.problem(),
        )
        for informer in (*self._informers, self._volumes):
            metrics.start_loop(informer.name, informer.follow)
        metrics.start_loop("nodes", self._nodes.update)

    def problem(self) -> str:
        """Says why the view is not current, or returns "" if it is."""
        for informer in self._informers:
            if not informer.current:
                return f"the webhook cannot watch {informer.name} just now"
        if self._nodes.capacities is None or not self._volumes.tried:
            return "the webhook is still reading the nodes and volumes"
        return ""

    def is_new(self, namespace: str) -> bool:
        return namespace in self._new_until and time.monotonic() < self._new_until[namespace]

    async def catch_up(self, namespace: str, pod: Pod) -> None:
        """Waits for the watches if the pod's review may have overtaken them."""
        if self.problem() or not (self._missing(namespace, pod) or self.is_new(namespace)):
            return
        deadline = time.monotonic() + _MAX_WAIT_S
        while self._missing(namespace, pod) and time.monotonic() < deadline:
            await asyncio.sleep(_MOMENT_S / 5)
        await asyncio.sleep(_MOMENT_S)

    def bounds(self, namespace: str, pod: Pod) -> Bounds:
        unknown = self.problem() or self._missing(namespace, pod)
        quotas = self._quotas.in_namespace(namespace)
        if self._unreported.expected:
            quotas = [*map(self._unreported.counted_in, quotas)]
        found = self._namespaces.objects.get("", {}).get(namespace)
        settings = found.metadata.annotations if found else None
        return Bounds(
            self._limit_ranges.in_namespace(namespace),
            quotas,
            self._nodes.capacities,
            unknown,
            _team_of(settings) if settings else NO_TEAM,
            self._volumes.claims.get(namespace, {}),
        )

    def note_raised(self, namespace: str, pod: Pod, plan: Plan) -> None:
        """Counts a raised pod against its namespace's quotas until their status shows it."""
        for quota in self._quotas.in_namespace(namespace):
            if quota.limits_sized_resources():
                asked = quota.asked_by(plan.applied(pod).spec)
                if plan.reinvoked:  # The pod was counted as it stood after our first answer.
                    before = quota.asked_by(pod.spec)
                    asked = {name: max(n - before.get(name, 0), 0) for name, n in asked.items()}
                if asked:
                    self._unreported.add(quota, asked)

    def _missing(self, namespace: str, pod: Pod) -> str:
        """Names an object that must exist, judging by the pod, but that no watch has delivered."""
        if namespace not in self._namespaces.objects.get("", ()):
            return "the webhook has not seen the namespace yet"
        defaulted = DEFAULTED_ANNOTATION in (pod.metadata.annotations or ())
        if defaulted and namespace not in self._limit_ranges.objects:
            return "the webhook has not seen the namespace's LimitRange yet"
        return ""

    def _note_namespace(self, namespace: Namespace | None) -> None:
        if namespace:
            now = time.monotonic()
            still_new = {name: until for name, until in self._new_until.items() if until > now}
            self._new_until = still_new | {namespace.metadata.name: now + _NEW_NAMESPACE_S}

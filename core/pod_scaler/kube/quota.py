"""A ResourceQuota: which pods it counts, and how much of it is left."""

from collections.abc import Mapping

import msgspec

from pod_scaler.kube.demand import effective_limit, effective_request
from pod_scaler.kube.objects import Identity, KubeStruct, Quantities, amount_of
from pod_scaler.kube.pod import PodSpec
from pod_scaler.kube.quantity import RESOURCES, Amount, Resource
from pod_scaler.kube.selectors import satisfies

# The names under which a quota may limit the requests and the limits of each resource.
_NAMES = {
    **{("requests", r): (f"requests.{r}", r.key) for r in RESOURCES},
    **{("limits", r): (f"limits.{r}",) for r in RESOURCES},
}
_ALL_NAMES = {name: meaning for meaning, names in _NAMES.items() for name in names}
_SIZED = frozenset(_ALL_NAMES)


class Scope(KubeStruct):
    scope_name: str
    operator: str = "Exists"
    values: list[str] | None = None


class ScopeSelector(KubeStruct):
    match_expressions: list[Scope] | None = None


class QuotaSpec(KubeStruct):
    hard: Quantities | None = None
    scopes: list[str] | None = None
    scope_selector: ScopeSelector | None = None


class QuotaStatus(KubeStruct):
    hard: Quantities | None = None
    used: Quantities | None = None


class ResourceQuota(KubeStruct):
    metadata: Identity
    spec: QuotaSpec = msgspec.field(default_factory=QuotaSpec)
    status: QuotaStatus = msgspec.field(default_factory=QuotaStatus)

    def limits_sized_resources(self) -> bool:
        hard, enforced = self.spec.hard or (), self.status.hard or ()
        return not (_SIZED.isdisjoint(hard) and _SIZED.isdisjoint(enforced))

    def can_bound(self) -> bool:
        """Whether a raise can matter to this quota, as it cannot to a plain count of objects."""
        return self.limits_sized_resources() or bool(self.spec.scopes or self.spec.scope_selector)

    def counts(self, spec: PodSpec, best_effort: bool) -> bool:
        selector = self.spec.scope_selector
        if not (selector or self.spec.scopes):
            return True
        selected = (selector.match_expressions if selector else None) or ()
        scopes = (*map(Scope, self.spec.scopes or ()), *selected)
        return all(_in_scope(scope, spec, best_effort) for scope in scopes)

    def tells_best_effort_apart(self, spec: PodSpec) -> bool:
        if not (self.spec.scope_selector or self.spec.scopes):
            return False
        return self.counts(spec, best_effort=True) != self.counts(spec, best_effort=False)

    def left(self, side: str, resource: Resource, share: float) -> Amount | None:
        """Returns what is unused of `share` of the quota on `requests` or `limits`, if any."""
        used = self.status.used or {}
        # The API server enforces the status, which follows the spec after a moment.
        left = [
            int(resource.parse(hard[name]) * share) - resource.parse(used.get(name, 0))
            for hard in (self.spec.hard or {}, self.status.hard or {})
            for name in _NAMES[side, resource]
            if name in hard
        ]
        return min(left, default=None)

    def used(self) -> dict[str, Amount]:
        """Returns the use of each entry that limits CPU or memory."""
        used = self.status.used or {}
        return {name: _ALL_NAMES[name][1].parse(used[name]) for name in _SIZED & used.keys()}

    def asked_by(self, spec: PodSpec) -> dict[str, Amount]:
        """Returns what a pod adds to each entry that limits CPU or memory."""
        asked = {}
        for name in _SIZED & {*(self.spec.hard or ()), *(self.status.hard or ())}:
            side, resource = _ALL_NAMES[name]
            if side == "requests":
                asked[name] = effective_request(spec, resource)
            elif limit := effective_limit(spec, resource):
                asked[name] = limit + (amount_of(spec.overhead, resource) or 0)
        return asked if self.counts(spec, best_effort=False) else {}

    def holds(self, spec: PodSpec, pods: int) -> bool:
        """Whether so many pods like this one fit the CPU and memory that the quota has free."""
        return all(
            pods * asked <= (self.left(*_ALL_NAMES[name], share=1) or 0)
            for name, asked in self.asked_by(spec).items()
        )

    def using_at_least(self, least: Mapping[str, Amount]) -> "ResourceQuota":
        used = self.used()
        more = {n: _ALL_NAMES[n][1].quantity(a) for n, a in least.items() if a > used.get(n, 0)}
        status = QuotaStatus(self.status.hard, (self.status.used or {}) | more)
        return ResourceQuota(self.metadata, self.spec, status)

    def charged(self, spec: PodSpec) -> "ResourceQuota":
        """Returns the quota as it is once the API server has admitted this pod."""
        used = self.used()
        return self.using_at_least({n: used.get(n, 0) + a for n, a in self.asked_by(spec).items()})


def _in_scope(scope: Scope, spec: PodSpec, best_effort: bool) -> bool:
    match scope.scope_name:
        case "BestEffort" | "NotBestEffort" as name:
            return best_effort == (name == "BestEffort")
        case "Terminating" | "NotTerminating" as name:
            return (spec.active_deadline_seconds is not None) == (name == "Terminating")
        case "PriorityClass":
            return satisfies(spec.priority_class_name or None, scope.operator, scope.values or [])
        case "CrossNamespacePodAffinity":
            return _looks_at_other_namespaces(spec)
    # A scope newer than this code may well count the pod.
    return True


def _looks_at_other_namespaces(spec: PodSpec) -> bool:
    if spec.affinity is None:
        return False
    terms = [
        term
        for rule in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity)
        if rule
        for term in (*(rule.required or ()), *(w.pod_affinity_term for w in rule.preferred or ()))
    ]
    return any(term.namespaces or term.namespace_selector is not None for term in terms)

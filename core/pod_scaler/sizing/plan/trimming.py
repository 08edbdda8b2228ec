"""Trims the wanted figures of a pod to what the pod itself and its cluster allow.

Every step only lowers planned figures towards the written ones, so no step undoes an earlier
ceiling. Ratios are the exception, since a lower request breaks them; they come last.
"""

from collections.abc import Sequence

from pod_scaler.kube.pod import PodSpec
from pod_scaler.kube.quota import ResourceQuota
from pod_scaler.sizing.plan.bounds import Bounds, Burst
from pod_scaler.sizing.plan.change import Bound, BoundKind
from pod_scaler.sizing.plan.node_bound import trim_to_nodes
from pod_scaler.sizing.plan.pod_figures import PodFigures, is_best_effort


def trim_all(
    by_resource: list[PodFigures],
    spec: PodSpec,
    bounds: Bounds,
    quota_share: float = 0,
    in_turn: Sequence[int] = (),
) -> None:
    """Applies every bound. `in_turn` lists the positions of containers that run one by one."""
    for figures in by_resource:
        figures.trim_to_pod(in_turn)
    for quota in bounds.quotas:
        _trim_to_quota(by_resource, spec, quota, quota_share)
    if bounds.burst:
        _trim_to_burst(by_resource, spec, bounds.burst)
    if bounds.unknown:
        cancel_raises(
            by_resource, Bound(BoundKind.CLUSTER_UNKNOWN, f"unknown bounds: {bounds.unknown}")
        )
    trim_to_nodes(by_resource, spec, bounds)
    if bounds.limit_ranges:
        for figures in by_resource:
            figures.trim_to_ratios()


def cancel_raises(by_resource: list[PodFigures], bound: Bound) -> None:
    """Leaves every figure as written."""
    for figures in by_resource:
        figures.trim_each(0, bound)


def _trim_to_quota(
    by_resource: list[PodFigures], spec: PodSpec, quota: ResourceQuota, share: float
) -> None:
    """Lets raises fill a quota to `share`, and lets a killed pod take half of what it has free."""
    # Any request would move a BestEffort pod out of this quota's scope, or into it.
    if quota.tells_best_effort_apart(spec) and is_best_effort(by_resource):
        text = f"ResourceQuota {quota.metadata.name}, which tells BestEffort pods apart"
        cancel_raises(by_resource, Bound(BoundKind.QUOTA, text))
    if not (quota.limits_sized_resources() and quota.counts(spec, best_effort=False)):
        return
    name = f"ResourceQuota {quota.metadata.name}"
    for_all = Bound(BoundKind.QUOTA, f"{name} (see policy.quota_share)")
    for_kill = Bound(BoundKind.QUOTA, f"{name}, of which a raise leaves half of what is free")
    for figures in by_resource:
        for side in ("limits", "requests"):
            if (left := quota.left(side, figures.resource, share)) is None:
                continue
            figures.trim_all_but_kills(side, left - figures.overhead, for_all)
            if (half := (quota.left(side, figures.resource, 1) or 0) // 2) > left:
                figures.trim_total(side, half - figures.overhead, for_kill)
            else:
                figures.trim_total(side, left - figures.overhead, for_all)
        figures.stop_requests_at_limits()


def _trim_to_burst(by_resource: list[PodFigures], spec: PodSpec, burst: Burst) -> None:
    """Gives the pod no more than an even share of each quota, so that its siblings fit too.

    Where that share would only get them all killed again, some have to wait for the others instead.
    """
    for quota in burst.quotas:
        if quota.counts(spec, best_effort=False):
            text = f"ResourceQuota {quota.metadata.name}, shared by {burst.pods} pods of its Job"
            for figures in by_resource:
                for side in ("limits", "requests"):
                    if (free := quota.left(side, figures.resource, 1)) is not None:
                        ceiling = free // burst.pods - figures.overhead
                        figures.trim_all_but_retries(side, ceiling, Bound(BoundKind.QUOTA, text))
                figures.stop_requests_at_limits()

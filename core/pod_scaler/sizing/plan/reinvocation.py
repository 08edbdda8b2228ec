"""Handles a pod that already carries a raise: a reinvocation, or a copy of a raised pod.

A raise may have used all that the pod level, a LimitRange or the largest node allows. If another
webhook then injects a container, the pod would have been accepted without us, so our own raise
shrinks, though never below what its author wrote. All that a copy holds, its author wrote.
"""

import msgspec

from pod_scaler.kube.limit_range import combine
from pod_scaler.kube.objects import amount_of
from pod_scaler.kube.pod import NO_RESOURCES, Container, Pod, PodSpec, Resources
from pod_scaler.kube.quantity import RESOURCES
from pod_scaler.sizing.plan import annotations
from pod_scaler.sizing.plan.annotations import ByContainer, Raised
from pod_scaler.sizing.plan.bounds import NO_BOUNDS, Bounds
from pod_scaler.sizing.plan.node_bound import NO_NODE
from pod_scaler.sizing.plan.pod_figures import PodFigures, figures_of, is_guaranteed, written_in
from pod_scaler.sizing.plan.trimming import trim_all


class Earlier(msgspec.Struct, gc=False):
    """An earlier raise, as far as it still stands in the pod."""

    # What was written for each container that has been sized.
    original: ByContainer
    raised: Raised | None = None
    # With neither of these, we cannot tell whose figures the pod holds.
    copied: bool = False
    own: bool = False


NOT_RAISED = Earlier({})


def earlier_raise(pod: Pod) -> Earlier:
    present, containers = pod.metadata.annotations or {}, pod.spec.all_containers
    if annotations.ORIGINAL not in present or not (original := annotations.already_sized(pod)):
        return NOT_RAISED
    if (raised := annotations.raised_of(present)) is None:
        return Earlier(original)
    if raised.pod == name_of(pod) and not pod.metadata.submitted(annotations.RAISED):
        own = all(_holds(c, raised.containers.get(c.name, NO_RESOURCES)) for c in containers)
        return Earlier(original, raised, own=own)
    unedited = [
        c.name
        for c in containers
        if c.name in original and _holds(c, original[c.name].under(raised.containers.get(c.name)))
    ]
    if not (raises := {n: raised.containers[n] for n in unedited if n in raised.containers}):
        return NOT_RAISED
    kept = {name: original[name] for name in unedited}
    return Earlier(kept, Raised(raised.pod, raises, raised.kill), copied=True)


def name_of(pod: Pod) -> str:
    return pod.metadata.name or pod.metadata.generate_name


def shrink_earlier_raise(
    spec: PodSpec, earlier: Earlier, bounds: Bounds
) -> list[PodFigures] | None:
    """Returns the lowered figures, or None if nothing was injected or the pod fits as it is."""
    containers, record = spec.all_containers, earlier.original
    if not earlier.raised or all(container.name in record for container in containers):
        return None
    # Only what would surely have the pod refused or left pending is a reason to shrink.
    bounds = NO_BOUNDS if bounds.unknown else msgspec.structs.replace(bounds, quotas=(), burst=None)
    by_resource, (defaults, _) = figures_of(spec, bounds), combine(bounds.limit_ranges)
    guaranteed = is_guaranteed(by_resource)
    for figures in by_resource:
        for container, change in zip(containers, figures.changes, strict=True):
            if guaranteed:
                change.tie()
            change.request.needed = change.request.planned
            if container.name in record and (ours := earlier.raised.containers.get(container.name)):
                before = [Container(container.name, record[container.name])]
                (written,) = written_in(before, defaults)[change.resource]
                for (side, now), then in zip(change.sides(), written, strict=False):
                    if then is not None and change.resource in (getattr(ours, side) or ()):
                        now.written = min(now.planned, then)
    trim_all(by_resource, spec, bounds)
    every_figure = [f for figures in by_resource for f in (*figures.requests, *figures.limits)]
    trimmed_by = {trim.bound for figure in every_figure for trim in figure.trims}
    if not trimmed_by or NO_NODE in trimmed_by:
        return None
    for figure in every_figure:  # The plan is relative to the pod as it now stands.
        figure.written = figure.wanted
    return by_resource


def _holds(container: Container, figures: Resources) -> bool:
    """Whether the container has each of these amounts, however the API server spelled them."""
    now = container.resources or NO_RESOURCES
    try:
        return all(
            amount_of(recorded, resource) in (None, amount_of(current, resource))
            for recorded, current in (
                (figures.requests, now.requests),
                (figures.limits, now.limits),
            )
            for resource in RESOURCES
        )
    except ValueError:
        return False

"""The raise plan: from a pod, the sizes of its workload and its bounds to what changes and why."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from pod_scaler.kube.objects import Quantities
from pod_scaler.kube.pod import MAX_PARTS, NO_RESOURCES, Pod, PodSpec, Resources
from pod_scaler.kube.quantity import MEMORY, RESOURCES, Resource
from pod_scaler.sizing.keys.keyer import Workload
from pod_scaler.sizing.plan import annotations
from pod_scaler.sizing.plan.booking import booking_of
from pod_scaler.sizing.plan.bounds import NO_BOUNDS, Bounds
from pod_scaler.sizing.plan.change import Bound, BoundKind, Change
from pod_scaler.sizing.plan.pod_figures import PodFigures, figures_of, is_guaranteed
from pod_scaler.sizing.plan.record import record_of
from pod_scaler.sizing.plan.reinvocation import Earlier, earlier_raise, shrink_earlier_raise
from pod_scaler.sizing.plan.result import (
    ContainerPlan,
    Plan,
    Unchanged,
    held_back_in,
    why_unchanged,
)
from pod_scaler.sizing.plan.team import CAPS, Team
from pod_scaler.sizing.plan.trimming import cancel_raises, trim_all
from pod_scaler.sizing.plan.wanting import answers_kill, trim_to_growth, want
from pod_scaler.sizing.policy.settings import Policy
from pod_scaler.sizing.policy.size import Size

_PLACES = {resource: place for place, resource in enumerate(RESOURCES)}
_NO_SIZES: Mapping[Resource, Size] = {}
_NO_ROOM = Bound(BoundKind.ANNOTATIONS, "the 256 KiB limit on annotations, which ours would pass")
_FUTILE = "raising does not help: runs are still OOM-killed with all that its bounds allow"


class Sizes(msgspec.Struct, gc=False):
    """The sizes that history gives a pod's containers. One without history is left out."""

    workload: Workload
    containers: Mapping[str, Mapping[Resource, Size]]
    policy: Policy
    # The names of containers that run one after another.
    in_turn: re.Pattern[str] | None = None
    # For each container that borrows, the workload whose history it is sized from.
    lenders: Mapping[str, Workload] = {}


def plan(pod: Pod, sizes: Sizes | None, bounds: Bounds = NO_BOUNDS) -> Plan:
    """Plans a pod. `sizes` is None if no rule matches. An invalid quantity is a ValueError."""
    return draft(pod, sizes, bounds)()


def draft(pod: Pod, sizes: Sizes | None, bounds: Bounds) -> Callable[[], Plan]:
    """Works out a pod's figures, and returns the function that makes its plan of them."""
    passed_over = _passed_over(pod)
    if passed_over or sizes is None:
        return lambda: passed_over or Plan(unchanged=Unchanged.NO_RULE)
    earlier = earlier_raise(pod)
    shrunk = shrink_earlier_raise(pod.spec, earlier, bounds) if earlier.own else None
    by_resource = shrunk or _raise(pod, sizes, earlier, bounds)
    return partial(_finished, pod, sizes, earlier, bounds, by_resource)


def _finished(
    pod: Pod, sizes: Sizes, earlier: Earlier, bounds: Bounds, by_resource: list[PodFigures]
) -> Plan:
    result = _plan_of(pod.spec, by_resource, sizes, earlier, bounds.team)
    if result.answers_kill and (leaks := _leaks_at_bounds(pod.spec, sizes, by_resource)):
        sizes = replace(sizes, containers={**sizes.containers, **leaks})
        by_resource = _raise(pod, sizes, earlier, bounds)
        result = _plan_of(pod.spec, by_resource, sizes, earlier, bounds.team)
        result.notices += tuple(f"{name}: {_FUTILE}" for name in leaks)
    result.annotations = record_of(pod, result, earlier)
    present = pod.metadata.annotations or {}
    if result.annotations and not annotations.have_room(present, result.annotations):
        cancel_raises(by_resource, _NO_ROOM)
        result = _plan_of(pod.spec, by_resource, sizes, earlier, bounds.team)
        result.annotations = {key: present[key] for key in annotations.ours_in(present)}
    return result


def _raise(pod: Pod, sizes: Sizes, earlier: Earlier, bounds: Bounds) -> list[PodFigures]:
    spec, policy, team = pod.spec, sizes.policy, bounds.team
    by_resource, in_turn = figures_of(spec, bounds), _in_turn(spec, sizes.in_turn)
    guaranteed, booking = is_guaranteed(by_resource), booking_of(pod.metadata)
    for position, container in enumerate(spec.all_containers):
        sized_before = container.name in earlier.original
        for resource, size in sizes.containers.get(container.name, _NO_SIZES).items():
            change = by_resource[_PLACES[resource]].changes[position]
            # Some systems retry a pod by copying it, and that retry must outgrow a kill too.
            if not sized_before or (earlier.copied and answers_kill(change, size)):
                want(change, size, getattr(policy.floors, resource.key), guaranteed)
    for figures in by_resource:
        resource = figures.resource
        if resource.compressible:
            trim_to_growth(figures.changes, policy.max_cpu_growth, in_turn)
        if resource in team.caps:
            text = f"the namespace's cap {CAPS[resource]}"
            figures.trim_each(team.caps[resource], Bound(BoundKind.CAP, text))
        if booking:
            for request in figures.requests:
                request.trim(0, booking)
    share = policy.quota_share if team.quota_share is None else team.quota_share
    trim_all(by_resource, spec, bounds, share, in_turn)
    return by_resource


def _leaks_at_bounds(
    spec: PodSpec, sizes: Sizes, by_resource: list[PodFigures]
) -> dict[str, Mapping[Resource, Size]]:
    """Returns new sizes for containers whose raise stops where runs keep being killed."""
    _, memory = by_resource
    leaks: dict[str, Mapping[Resource, Size]] = {}
    for container, change in zip(spec.all_containers, memory.changes, strict=True):
        mending = change.limit or change.request
        if mending.for_kill and mending.raised:
            own = sizes.containers[container.name]
            if (leak := own[MEMORY].if_bounded) and mending.planned <= leak.starved_at:
                leaks[container.name] = {**own, MEMORY: leak}
    return leaks


def _plan_of(
    spec: PodSpec, by_resource: list[PodFigures], sizes: Sizes, earlier: Earlier, team: Team
) -> Plan:
    planned = _container_plans(spec, by_resource, sizes, earlier.original)
    result = Plan(sizes.workload, planned, {}, why_unchanged(planned), team.mistakes)
    result.held_back, result.lenders = held_back_in(planned), sizes.lenders
    result.audit, result.reinvoked = team.audit, earlier.own
    _, memory = by_resource
    for change in memory.changes:
        if (mending := change.limit or change.request).for_kill and mending.raised:
            result.answers_kill = True
    return result


def _passed_over(pod: Pod) -> Plan | None:
    if pod.spec.parts() > MAX_PARTS:
        return Plan(unchanged=Unchanged.TOO_LARGE, notices=(Unchanged.TOO_LARGE.text,))
    present = pod.metadata.annotations or {}
    if annotations.MIRROR in present:
        return Plan(unchanged=Unchanged.MIRROR_POD)
    for key in annotations.OPT_OUTS:
        if key in present:
            scale = annotations.BOOLEANS.get(present[key].strip().lower())
            if scale is None:  # Whoever writes the annotation most likely means to opt out.
                notice = f'{key} is {present[key][:30]!r}, not "true" or "false"; nothing is raised'
                return Plan(unchanged=Unchanged.BAD_OPT_OUT, notices=(notice,))
            if not scale:
                return Plan(unchanged=Unchanged.OPTED_OUT)
    return None


def _in_turn(spec: PodSpec, names: re.Pattern[str] | None) -> Sequence[int]:
    if names is None:
        return ()
    first = len(spec.init_containers or ())
    return [at for at, c in enumerate(spec.containers, first) if names.search(c.name)]


def _container_plans(
    spec: PodSpec, by_resource: list[PodFigures], sizes: Sizes, sized: Mapping[str, Resources]
) -> list[ContainerPlan]:
    init = len(spec.init_containers or ())
    plans = []
    cpu, memory = by_resource
    for position, container in enumerate(spec.all_containers):
        changes = cpu.changes[position], memory.changes[position]
        raised = _raised(changes, container.resources or NO_RESOURCES)
        if raised:
            unchanged = None
        elif container.name in sized:
            unchanged = Unchanged.ALREADY_SIZED
        elif not sizes.containers.get(container.name):
            unchanged = Unchanged.NO_HISTORY
        else:
            trimmed = any(figure.trims for change in changes for _, figure in change.sides())
            unchanged = Unchanged.BOUNDED if trimmed else Unchanged.ENOUGH
        field = "initContainers" if position < init else "containers"
        index = position if position < init else position - init
        plans.append(ContainerPlan(container, field, index, changes, raised, unchanged))
    return plans


def _raised(changes: Sequence[Change], given: Resources) -> Resources | None:
    requests: Quantities = {}
    limits: Quantities = {}
    for change in changes:
        resource, request, limit = change.resource, change.request, change.limit
        if request.planned != request.written:
            requests[resource.key] = resource.quantity(request.planned)
        if limit and limit.planned != limit.written:
            limits[resource.key] = resource.quantity(limit.planned)
            # Left unset, the request would default to the raised limit.
            if resource.key not in (given.requests or ()):
                requests[resource.key] = resource.quantity(request.planned)
    return Resources(requests or None, limits or None) if requests or limits else None

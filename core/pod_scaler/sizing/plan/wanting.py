"""Sets a container's figures to what its history asks for, within the policy's own bounds."""

import math
from collections.abc import Sequence

from pod_scaler.kube.quantity import RESOURCES, Amount
from pod_scaler.sizing.plan.change import Bound, BoundKind, Change, Evidence
from pod_scaler.sizing.plan.pod_figures import OWN_LIMIT
from pod_scaler.sizing.policy.size import STARVED_REQUEST_FACTOR, Size
from pod_scaler.sizing.policy.starving import LEAST_DOUBLING

_CAPS = {r: Bound(BoundKind.CAP, f"the cap policy.caps.{r}") for r in RESOURCES}
_GROWTH = Bound(BoundKind.CPU_GROWTH, "policy.max_cpu_growth")


def want(change: Change, size: Size, floor: int, guaranteed: bool) -> None:
    resource, request, limit = change.resource, change.request, change.limit
    if size.wanted > request.planned:
        request.planned = size.wanted
        # An operator's floor is no headroom of ours.
        request.needed = size.needed if size.needed > floor else floor
    if limit and (size.starved_at or limit.written < size.used):
        limit.planned = size.limit_for(limit.written, guaranteed)
        if limit.planned > limit.written:
            starved = Evidence.THROTTLING if resource.compressible else Evidence.OOM_KILL
            change.evidence = starved if limit.written <= size.starved_at else Evidence.USE
    if size.starved_at and answers_kill(change, size):
        _answer_kill(change, size, guaranteed)
    if limit and guaranteed:
        _tie(change, size, limit.planned)
    if request.planned > size.cap:
        request.trim(size.cap, _CAPS[resource])
    if (limit := change.limit) and limit.planned > size.cap:
        limit.trim(size.cap, _CAPS[resource])


def answers_kill(change: Change, size: Size) -> bool:
    """Whether a run was OOM-killed with as much memory as the container now has.

    A leak is no reason for a raise, and a kill that has lapsed is one only for a limit.
    """
    has = (change.limit or change.request).written
    level = size.starved_at if change.limit and not size.futile else size.in_force
    return not change.resource.compressible and has <= level > 0 and bool(has or not change.limit)


def trim_to_growth(changes: list[Change], growth: int, in_turn: Sequence[int]) -> None:
    """Trims each figure to a multiple of what was written.

    A step's request stands for all the steps that run in turn, so it is held to their sum's.
    """
    pooled = sum(changes[position].request.written for position in in_turn) if in_turn else 0
    for position, change in enumerate(changes):
        request, limit = change.request, change.limit
        if request.planned > request.written * growth > 0:
            is_step = position in in_turn and request is not limit
            request.trim((pooled if is_step else request.written) * growth, _GROWTH)
        if limit and limit.planned > limit.written * growth:
            limit.trim(limit.written * growth, _GROWTH)


def _answer_kill(change: Change, size: Size, guaranteed: bool) -> None:
    request, limit = change.request, change.limit
    request.for_kill = limit.planned if limit and guaranteed else size.for_starving
    if limit:
        limit.for_kill = limit.planned
    else:  # Only a larger request keeps the node from killing it again.
        request.needed = max(request.needed, size.for_starving)
    mending = limit or request
    least = change.resource.round_up(LEAST_DOUBLING * size.starved_at)
    mending.for_retry = min(mending.for_kill, least)


def _tie(change: Change, size: Size, limit: Amount) -> None:
    """Ties a Guaranteed pod's request to its limit, so that it rises only if the limit does."""
    change.tie()
    figure, resource = change.request, change.resource
    if not resource.compressible:  # A limit of just the measured need would end the next run.
        level = max(size.needed, size.starved_at if figure.for_kill else 0)
        figure.needed = max(figure.needed, resource.round_up(level * STARVED_REQUEST_FACTOR))
    if figure.whole_cores:
        limit, figure.needed = (math.ceil(n / 1000) * 1000 for n in (limit, figure.needed))
    figure.planned = max(figure.planned, limit)
    figure.trim(limit, OWN_LIMIT)

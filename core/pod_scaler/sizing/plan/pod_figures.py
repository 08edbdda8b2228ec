"""One resource across the containers of a pod, and the ways to trim it."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from pod_scaler.kube import demand
from pod_scaler.kube.demand import largest_stage, pod_level_request
from pod_scaler.kube.limit_range import Range, combine, defaulted, largest_limit, within_ratio
from pod_scaler.kube.objects import amount_of
from pod_scaler.kube.pod import Container, PodSpec, Resources
from pod_scaler.kube.quantity import RESOURCES, Amount, Resource
from pod_scaler.memo import by_content
from pod_scaler.sizing.plan.bounds import Bounds
from pod_scaler.sizing.plan.change import Bound, BoundKind, Change, Figure, Trim

OWN_LIMIT = Bound(BoundKind.LIMIT, "its limit, which no run has shown to be too small")
_TRIMMED_LIMIT = Bound(BoundKind.LIMIT, "its limit")
_IN_TURN = Bound(BoundKind.IN_TURN, "the share of containers that run in turn")
_POD_LEVEL = Bound(BoundKind.POD_RESOURCES, "the pod-level spec.resources")
_NO_LIMIT = Figure(0, 0)

# A container's request and limit as written. An unset request is the limit, or else 0.
Written = tuple[Amount, Amount | None]
_Part = Callable[[Figure], Amount]
_written, _planned = attrgetter("written"), attrgetter("planned")
_needed, _for_kill, _for_retry = map(attrgetter, ("needed", "for_kill", "for_retry"))


class PodFigures:
    """The requests and limits of one resource in a pod, with a Change for each container."""

    def __init__(
        self, spec: PodSpec, written: list[Written], allowed: Range, stages: demand.Stages
    ) -> None:
        self.resource = resource = allowed.resource
        self.changes = [
            Change(resource, Figure(asked, asked), None if limit is None else Figure(limit, limit))
            for asked, limit in written
        ]
        self.allowed, self.stages = allowed, stages
        self.overhead = (amount_of(spec.overhead, resource) or 0) if spec.overhead else 0
        self.pod_request: Amount | None = None
        self.pod_limit: Amount | None = None
        if spec.resources:
            self.pod_request = pod_level_request(spec, resource)
            self.pod_limit = amount_of(spec.resources.limits, resource)
            if self.pod_request is None and spec.resources.limits:
                # The requests that a LimitRange gives the containers become the pod's own as well.
                self.pod_request = self.total_requests()[0] or None

    @property
    def requests(self) -> list[Figure]:
        return [change.request for change in self.changes]

    @property
    def limits(self) -> list[Figure]:
        return [change.limit or _NO_LIMIT for change in self.changes]

    def trim_to_pod(self, in_turn: Sequence[int]) -> None:
        """Trims to each container's own ceilings, and then to those of the pod as a whole."""
        for ceiling, name in self.allowed.container.maxima:
            self.trim_each(ceiling, Bound(BoundKind.LIMIT_RANGE, name))
        if self.pod_limit is not None:
            self.trim_each(self.pod_limit, _POD_LEVEL)
        self.stop_requests_at_limits()
        if in_turn:
            self._pool_requests([self.changes[position] for position in in_turn])
        if self.pod_request is not None:
            self._trim_stages(self.requests, self.pod_request, _POD_LEVEL)
        for ceiling, name in self.allowed.pod.maxima:
            bound = Bound(BoundKind.LIMIT_RANGE, name)
            self.trim_total("limits", ceiling, bound)
            self.trim_total("requests", ceiling, bound)
            self.stop_requests_at_limits()

    def trim_to_ratios(self) -> None:
        if ratio := self.allowed.container.ratio:
            self._trim_ratios(ratio[0], Bound(BoundKind.LIMIT_RANGE, ratio[1]))
        if ratio := self.allowed.pod.ratio:
            self._trim_pod_ratio(ratio[0], Bound(BoundKind.LIMIT_RANGE, ratio[1]))

    def trim_each(self, ceiling: Amount, bound: Bound) -> None:
        for change in self.changes:
            if change.request.planned > ceiling:
                change.request.trim(ceiling, bound)
            if change.limit and change.limit.planned > ceiling:
                change.limit.trim(ceiling, bound)

    def stop_requests_at_limits(self) -> None:
        for change in self.changes:
            if (limit := change.limit) and change.request.planned > limit.planned:
                change.request.trim(limit.planned, _TRIMMED_LIMIT if limit.trims else OWN_LIMIT)

    def trim_total(self, side: str, ceiling: Amount, bound: Bound) -> None:
        """Trims the `requests` or the `limits` to a total."""
        self._trim_stages(self._counted(side), ceiling, bound)

    def trim_all_but_kills(self, side: str, ceiling: Amount, bound: Bound) -> None:
        """Trims towards a total, but takes nothing that an OOM kill calls for."""
        self._share(self._counted(side), ceiling, bound, _for_kill)

    def trim_all_but_retries(self, side: str, ceiling: Amount, bound: Bound) -> None:
        """Trims towards a total, but leaves a killed container enough to try again with."""
        figures = self._counted(side)
        self._share(figures, ceiling, bound, lambda one: max(one.needed, one.for_retry))
        self._share(figures, ceiling, bound, _for_retry)

    def demand(self) -> tuple[Amount, Amount]:
        """Returns what the pod asks of a node, as written and as planned."""
        written, planned = self.total_requests()
        return written + self.overhead, planned + self.overhead

    def needed(self) -> Amount:
        """Returns what the pod would ask of a node without any headroom."""
        if self.pod_request is not None:
            return self.pod_request + self.overhead
        return largest_stage(self.stages, _kept(self.requests, _needed)) + self.overhead

    def total_requests(self) -> tuple[Amount, Amount]:
        """Returns the pod's request as written and as planned, both without overhead."""
        if self.pod_request is not None:
            return self.pod_request, self.pod_request
        most_written: Amount = 0
        most_planned: Amount = 0
        for stage in self.stages:
            written: Amount = 0
            planned: Amount = 0
            for position in stage:
                request = self.changes[position].request
                written, planned = written + request.written, planned + request.planned
            if written > most_written:
                most_written = written
            if planned > most_planned:
                most_planned = planned
        return most_written, most_planned

    def _counted(self, side: str) -> list[Figure]:
        """Returns the figures that make up a total, or none if the pod level stands for them."""
        if side == "requests":
            return self.requests if self.pod_request is None else []
        return self.limits if self.pod_limit is None else []

    def _trim_stages(self, figures: list[Figure], ceiling: Amount, bound: Bound) -> None:
        """Trims each stage to a total. All headroom goes before any container's need does."""
        self._share(figures, ceiling, bound, _needed)
        self._share(figures, ceiling, bound, _written)

    def _share(self, figures: list[Figure], ceiling: Amount, bound: Bound, keep: _Part) -> None:
        """Trims each stage towards a total, but leaves every figure the part to `keep`.

        A stage's containers share the spare amount in proportion to what they want above that.
        """
        for stage in self.stages if figures else ():
            together = [figures[position] for position in stage]
            planned = sum(map(_planned, together))
            if planned <= ceiling:
                continue
            kept = _kept(together, keep)
            spare, above = max(ceiling - sum(kept), 0), planned - sum(kept)
            for figure, least in zip(together, kept, strict=True):
                if figure.planned > least:
                    share = spare * (figure.planned - least) // above
                    figure.trim(max(self.resource.round_down(least + share), least), bound)

    def _pool_requests(self, steps: list[Change]) -> None:
        """Of steps that run in turn, raises only the largest, until the sum covers its need."""
        requests = [step.request for step in steps]
        largest = max(requests, key=_planned)
        others = sum(map(_written, requests)) - largest.written
        for step in steps:
            request, trims = step.request, step.request.trims
            if request is step.limit:
                continue
            if request is not largest:
                request.trim(0, _IN_TURN)
                continue
            request.trim(request.planned - others, _IN_TURN)
            request.needed -= others
            request.for_kill -= others
            if trims and (own_share := request.wanted - others) > request.planned:
                # The steps together still lack something, so the earlier bound has the last word.
                pooled = Trim(_IN_TURN, request.wanted, own_share)
                held = Trim(trims[-1].bound, own_share, request.planned)
                request.trims = (pooled, held) if others else trims

    def _trim_ratios(self, thousandths: int, bound: Bound) -> None:
        for change in self.changes:
            request, limit = change.request.planned, change.limit
            if limit and not within_ratio(self.resource, request, limit.planned, thousandths):
                limit.trim(largest_limit(self.resource, request, thousandths), bound)

    def _trim_pod_ratio(self, thousandths: int, bound: Bound) -> None:
        # Lower limits can pull requests down with them. If that breaks the ratio again, the
        # written limits still keep it, because no request falls below what was written.
        for ceiling in (largest_limit(self.resource, self.total_requests()[1], thousandths), 0):
            limit = largest_stage(self.stages, [limit.planned for limit in self.limits])
            if within_ratio(self.resource, self.total_requests()[1], limit, thousandths):
                return
            self.trim_total("limits", ceiling, bound)
            self.stop_requests_at_limits()


def _kept(figures: list[Figure], part: _Part) -> list[Amount]:
    return [max(min(part(figure), figure.planned), figure.written) for figure in figures]


def figures_of(spec: PodSpec, bounds: Bounds) -> list[PodFigures]:
    """Returns each resource's figures, with the defaults that the API server fills in after us."""
    defaults, ranges = combine(bounds.limit_ranges)
    stages, written = demand.stages(spec), written_in(spec.all_containers, defaults)
    return [PodFigures(spec, written[allowed.resource], allowed, stages) for allowed in ranges]


@by_content  # The pods of one CI system mostly have the same containers and resources.
def written_in(containers: list[Container], defaults: Resources) -> dict[Resource, list[Written]]:
    filled = [defaulted(container.resources, defaults) for container in containers]
    return {
        r: [(amount_of(one.requests, r) or 0, amount_of(one.limits, r)) for one in filled]
        for r in RESOURCES
    }


def is_guaranteed(by_resource: list[PodFigures]) -> bool:
    for figures in by_resource:
        for change in figures.changes:
            if not (change.limit and change.limit.written == change.request.written > 0):
                return False
    return True


def is_best_effort(by_resource: list[PodFigures]) -> bool:
    return not any(
        figures.pod_request
        or figures.pod_limit
        or any(figure.written for figure in (*figures.requests, *figures.limits))
        for figures in by_resource
    )

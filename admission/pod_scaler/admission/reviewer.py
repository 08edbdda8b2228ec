"""The decision on a review. Any fault in it ends here, as a pod that is allowed unchanged."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest

from msgspec.json import encode
from msgspec.structs import replace

from pod_scaler.admission import envelope
from pod_scaler.admission.bursts import job_of
from pod_scaler.admission.envelope import PodRequest, Request
from pod_scaler.admission.metrics import Metrics
from pod_scaler.admission.patch import audit_patch, raise_patch
from pod_scaler.admission.review_log import ReviewLog
from pod_scaler.admission.snapshots import Snapshots
from pod_scaler.admission.view import ClusterView
from pod_scaler.kube.objects import amounts
from pod_scaler.kube.pod import Pod
from pod_scaler.sizing.plan.bounds import NO_BOUNDS, Bounds, Burst
from pod_scaler.sizing.plan.planning import draft
from pod_scaler.sizing.plan.result import Plan

_log = logging.getLogger(__name__)

# A review this large, which few are, is planned on a worker thread so that it delays no others.
LARGE_BYTES = 64 * 1024
# So is a pod with this much in the fields of its spec that we read, since planning it is slow.
_LARGE_SPEC_BYTES = 4096

# Each `admission.mode` has its own outcome label and patch for a pod that needs a raise.
_MODES = {"enforce": ("raised", raise_patch), "audit": ("audited", audit_patch)}


class Reviewer:
    def __init__(
        self,
        snapshots: Snapshots,
        view: ClusterView | None,
        metrics: Metrics,
        log: ReviewLog,
        mode: str,
    ) -> None:
        self._snapshots, self._view, self._metrics = snapshots, view, metrics
        self._review_log, self._mode = log, mode
        self._large = ThreadPoolExecutor(1, "large-reviews")
        # An alert on a counter's increase needs the zero before it.
        for reason in ("malformed", "not_ready", "internal"):
            metrics.reviews["error", reason] = 0

    def answers_at_once(self, bodies: Sequence[bytes]) -> list[bytes | None]:
        """Answers small reviews. One that has to wait gets None, and is for `answer` to handle.

        The reviews go in lockstep: all are decoded, then all are sized, and so on. Running one
        piece of code many times in a row takes about a sixth less time than taking turns.
        """
        answers: list[bytes | None] = [None] * len(bodies)
        reviews = [self._steps(body, answers, place) for place, body in enumerate(bodies)]
        deque(zip_longest(*reviews), maxlen=0)
        return answers

    def _steps(self, body: bytes, answers: list[bytes | None], place: int) -> Iterator[None]:
        """Works one review out into `answers[place]`, and yields between its steps."""
        request, view, planner = None, self._view, self._snapshots.serving
        try:
            request = envelope.decode_request(body)
            if not (planner and isinstance(request, PodRequest)) or _is_large(request.object):
                return
            pod, namespace = request.object, request.pod_namespace
            yield
            sizes = planner.sizes(pod, namespace)
            yield
            bounds = view.bounds(namespace, pod) if view else NO_BOUNDS
            if bounds.unknown or (view and view.is_new(namespace)):
                return
            finish = draft(pod, sizes, bounds)
            # Under a quota, no other pod's bounds may be read until this one has been counted.
            pause = () if bounds.quotas else (None,)
            yield from pause
            if _may_burst(pod, bounds, plan := finish()):
                return
            yield from pause
            answers[place] = self._allow(request, bounds, plan)
        except Exception as error:
            answers[place] = self._failed(body, request, error)

    async def answer(self, body: bytes) -> bytes:
        """Answers any review, also one that waits for a watch, the API server or a thread."""
        request = None
        try:
            request = envelope.decode_request(body)
            return await self._review(request, len(body))
        except Exception as error:
            return self._failed(body, request, error)

    async def _review(self, request: Request, size: int) -> bytes:
        if not isinstance(request, PodRequest):
            self._metrics.reviews["unchanged", "not_pod_creation"] += 1
            return envelope.allow(request.uid)
        if (planner := self._snapshots.serving) is None:
            return self._fault(request.uid, "not_ready", "the store has not been read yet")
        pod, namespace, view = request.object, request.pod_namespace, self._view

        async def planned(burst: Burst | None) -> tuple[Bounds, Plan]:
            bounds = replace(view.bounds(namespace, pod), burst=burst) if view else NO_BOUNDS
            if size < LARGE_BYTES and not _is_large(pod):
                return bounds, planner.plan(pod, namespace, bounds)
            on_thread = self._large.submit(planner.plan, pod, namespace, bounds)
            return bounds, await asyncio.wrap_future(on_thread)

        if view:
            await view.catch_up(namespace, pod)
        bounds, plan = await planned(None)
        if view and _may_burst(pod, bounds, plan):
            # The bounds are read anew, since other reviews may have taken room in the meantime.
            bounds, plan = await planned(await view.bursts.of(namespace, pod, bounds.quotas))
        return self._allow(request, bounds, plan)

    def _allow(self, request: PodRequest, bounds: Bounds, plan: Plan) -> bytes:
        """Counts and logs a plan, and returns the answer that carries it out."""
        pod, namespace = request.object, request.pod_namespace
        mode = "audit" if plan.audit else self._mode
        outcome, patch_of = _MODES[mode]
        warnings, patch = plan.warnings(), patch_of(pod, plan)
        if plan.unchanged:
            outcome, reason = "unchanged", str(plan.unchanged)
        else:
            reason = "trimmed" if plan.held_back else "in_full"
        self._metrics.reviews[outcome, reason] += 1
        if not request.dry_run:
            self._metrics.count(plan, mode)
            if bounds.quotas and outcome == "raised" and self._view:
                self._view.note_raised(namespace, pod, plan)
            if patch or warnings:
                self._review_log.add(outcome, namespace, pod, plan)
        return envelope.allow(request.uid, encode(patch) if patch else None, warnings)

    def _failed(self, body: bytes, request: Request | None, error: Exception) -> bytes:
        uid = request.uid if request else envelope.uid_of_unreadable(body)
        if cause := _input_error(request, error):
            return self._fault(uid, "malformed", f"the review cannot be read ({cause!s:.150})")
        _log.error("a review failed", exc_info=error)
        return self._fault(uid, "internal", "internal error")

    def _fault(self, uid: str, reason: str, cause: str) -> bytes:
        self._metrics.reviews["error", reason] += 1
        return envelope.allow(uid, warnings=[f"{cause}; the pod is admitted unchanged"])


def _is_large(pod: Pod) -> bool:
    return len(encode(pod.spec)) >= _LARGE_SPEC_BYTES


def _may_burst(pod: Pod, bounds: Bounds, plan: Plan) -> bool:
    """Whether the raise takes quota that the other pods of a Job may need."""
    return bool(bounds.quotas and not plan.unchanged and job_of(pod))


def _input_error(request: Request | None, error: Exception) -> Exception | None:
    """Returns what is unreadable in a review that failed with `error`, or None if nothing is."""
    if not isinstance(request, PodRequest):
        return error if isinstance(error, ValueError | RecursionError) else None
    # Quantities are parsed only during planning, where a ValueError may also be a bug of ours.
    spec = request.object.spec
    declared = [spec.resources, *(container.resources for container in spec.all_containers)]
    try:
        amounts(spec.overhead)
        for resources in filter(None, declared):
            amounts(resources.requests)
            amounts(resources.limits)
    except ValueError as bad_quantity:
        return bad_quantity
    return None

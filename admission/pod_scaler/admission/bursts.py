"""Finds how many pods a Job is about to create, so that they can share their quota evenly.

A replica sees only some of those pods, and the first cannot tell how many will follow. An even
share needs no word between replicas. The API server is asked only before a raise under a quota.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from pod_scaler.clients.kubernetes.bounds import UNFINISHED
from pod_scaler.clients.kubernetes.client import ClusterError, Kubernetes
from pod_scaler.kube.objects import KubeStruct
from pod_scaler.kube.pod import Pod
from pod_scaler.kube.quota import ResourceQuota
from pod_scaler.sizing.plan.bounds import Burst

_log = logging.getLogger(__name__)

_JOB_UID = "batch.kubernetes.io/controller-uid"
# One answer serves a Job's pods for this long, and a review waits no longer for it.
_ANSWER_S = 1


class _JobSpec(KubeStruct):
    parallelism: int = 1
    completions: int | None = None


class _JobStatus(KubeStruct):
    succeeded: int = 0


class _Job(KubeStruct):
    spec: _JobSpec
    status: _JobStatus

    @property
    def pods_at_once(self) -> int:
        if self.spec.completions is None:
            return self.spec.parallelism
        return min(self.spec.parallelism, self.spec.completions - self.status.succeeded)


def job_of(pod: Pod) -> str | None:
    return next((o.name for o in pod.metadata.owner_references or () if o.kind == "Job"), None)


class Bursts:
    def __init__(self, api: Kubernetes) -> None:
        self._api, self._threads = api, ThreadPoolExecutor(2, "jobs")
        self._warned = False
        # Each answer is kept by the Job's namespace and uid, with the time until which it serves.
        self._answers: dict[tuple[str, str], tuple[float, asyncio.Future[Burst | None]]] = {}

    async def of(self, namespace: str, pod: Pod, quotas: Sequence[ResourceQuota]) -> Burst | None:
        """Returns the pod's burst, if it is one of several pods of a Job that fit as written."""
        job, uid = job_of(pod), (pod.metadata.labels or {}).get(_JOB_UID)
        if not (job and uid and any(quota.asked_by(pod.spec) for quota in quotas)):
            return None
        now, key = time.monotonic(), (namespace, uid)
        self._answers = {k: answer for k, answer in self._answers.items() if answer[0] > now}
        if key not in self._answers:
            asked = self._threads.submit(self._ask, namespace, job, uid, pod, quotas)
            self._answers[key] = now + _ANSWER_S, asyncio.wrap_future(asked)
        _, answer = self._answers[key]
        await asyncio.wait([answer], timeout=_ANSWER_S)
        answer.cancel()  # If it has not come, it must not queue up behind a slow API server.
        return None if answer.cancelled() else answer.result()

    def _ask(
        self, namespace: str, job: str, uid: str, pod: Pod, quotas: Sequence[ResourceQuota]
    ) -> Burst | None:
        jobs, core = (
            f"/apis/batch/v1/namespaces/{namespace}/jobs",
            f"/api/v1/namespaces/{namespace}",
        )
        try:
            found = self._api.list(jobs, _Job, fieldSelector=f"metadata.name={job}")
            coming = sum(each.pods_at_once for each in found)
            if coming > 1:
                own = {"labelSelector": f"{_JOB_UID}={uid}", "fieldSelector": UNFINISHED}
                coming -= len(self._api.list(f"{core}/pods", KubeStruct, **own))
            # A Job that its quota holds back anyway must still be able to outgrow a kill.
            if coming < 2 or not all(quota.holds(pod.spec, coming) for quota in quotas):
                return None
            # Read after the pods, the quotas have been charged with all of them.
            return Burst(coming, self._api.list(f"{core}/resourcequotas", ResourceQuota))
        except ClusterError as error:
            if not self._warned:
                _log.warning("raises may leave a Job's later pods no room in its quota: %s", error)
            self._warned = True
            return None

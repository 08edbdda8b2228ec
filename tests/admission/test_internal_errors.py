"""A fault of ours is told apart from a review that cannot be read."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from e2e.synthetic.reviews import review_of
from pod_scaler.admission.metrics import Metrics
from pod_scaler.admission.review_log import ReviewLog
from pod_scaler.admission.reviewer import LARGE_BYTES, Reviewer
from tests.sizing.plan.pods import container, pod


def review_failing_with(error, manifest):
    """Returns the reasons that were counted and the warning, when planning raises `error`."""

    def plan(*_):
        raise error

    metrics, snapshots = Metrics(), SimpleNamespace(serving=SimpleNamespace(plan=plan, sizes=plan))
    reviewer = Reviewer(snapshots, None, metrics, ReviewLog(), "enforce")
    body = json.dumps(review_of(manifest, uid="u")).encode()
    at_once = len(body) < LARGE_BYTES and reviewer.answers_at_once([body])[0]
    response = json.loads(at_once or asyncio.run(reviewer.answer(body)))["response"]
    (warning,) = response.pop("warnings")
    assert response == {"uid": "u", "allowed": True}
    counted = [
        sample.labels["reason"]
        for family in metrics.registry.collect()
        for sample in family.samples
        if sample.name.endswith("reviews_total") and sample.value
    ]
    return counted, warning


@pytest.mark.parametrize("kind", [ValueError, RecursionError, KeyError])
@pytest.mark.parametrize("args", [[], ["x" * 100_000]], ids=["small", "large"])
def test_an_error_in_planning_a_readable_pod_is_internal_and_logged(kind, args, caplog):
    error = kind("a bug")
    counted, warning = review_failing_with(error, pod(container(memory="1Mi", args=args)))
    assert counted == ["internal"]
    assert warning == "pod-scaler: internal error; the pod is admitted unchanged"
    assert [record.exc_info[1] for record in caplog.records] == [error]


@pytest.mark.parametrize(
    "spec",
    [
        {"containers": [container(memory="lots")]},
        {"containers": [container(memory="1Mi/lots")]},
        {"initContainers": [container(memory="lots")]},
        {"resources": {"limits": {"cpu": "lots"}}},
        {"overhead": {"cpu": "lots"}},
    ],
)
def test_a_pod_with_an_invalid_quantity_is_malformed_and_not_logged(spec, caplog):
    manifest = pod(container())
    manifest["spec"] |= spec
    counted, warning = review_failing_with(ValueError(), manifest)
    assert counted == ["malformed"]
    assert "'lots' is not a quantity" in warning
    assert not caplog.records

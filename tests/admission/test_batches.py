"""Reviews that are answered together get what they would get one after another."""

import asyncio
import json
from random import Random
from types import SimpleNamespace

import msgspec

from e2e.synthetic.pods import MI
from e2e.synthetic.random_pods import WORKLOADS, random_case
from e2e.synthetic.reviews import patched, review_of
from e2e.synthetic.snapshots import history_of, run, snapshot_of
from pod_scaler.admission.metrics import Metrics
from pod_scaler.admission.review_log import ReviewLog
from pod_scaler.admission.reviewer import Reviewer
from pod_scaler.config.load import parse_config
from pod_scaler.kube.quota import ResourceQuota
from pod_scaler.planner import Planner
from pod_scaler.sizing.plan.bounds import Bounds
from tests.sizing.plan.pods import RULE, container, figures_in, pod, quota


def reviewer_of(config, history, view=None):
    snapshots = SimpleNamespace(serving=Planner(snapshot_of(config, history), config))
    return Reviewer(snapshots, view, Metrics(), ReviewLog(), "enforce")


def body_of(manifest):
    return json.dumps(review_of(manifest)).encode()


def test_each_pod_gets_the_answer_that_it_would_get_alone():
    config = parse_config({"workloads": WORKLOADS}, "test")
    cases = [random_case(Random(seed), config, "ci", str(seed)) for seed in range(100)]
    reviewer = reviewer_of(config, {k: runs for c in cases for k, runs in c.history.items()})
    bodies = [b"{", *(body_of(case.manifest) for case in cases)]
    assert reviewer.answers_at_once(bodies) == [asyncio.run(reviewer.answer(b)) for b in bodies]


class OneQuota:
    """A cluster view with one quota, which is charged for each raised pod."""

    def __init__(self, hard):
        self.quota = msgspec.convert(quota({"requests.memory": hard}), ResourceQuota)

    def bounds(self, *_):
        return Bounds(quotas=[self.quota])

    def is_new(self, _):
        return False

    def note_raised(self, _, raised, plan):
        self.quota = self.quota.charged(plan.applied(raised).spec)


def test_no_two_pods_are_offered_the_same_room_in_a_quota():
    policy = {"quota_share": 1, "floors": {"memory": "1000Mi"}}
    config = parse_config({"workloads": [RULE], "policy": policy}, "test")
    manifest = pod(container(memory="1Mi"))
    history = history_of(config, manifest, {"main": [run(1, MI)]})
    reviewer = reviewer_of(config, history, OneQuota("2500Mi"))
    answers = map(json.loads, reviewer.answers_at_once([body_of(manifest)] * 4))
    given = [figures_in(patched(manifest, answer), "memory") for answer in answers]
    assert given == ["1000Mi", "1000Mi", "500Mi", "1Mi"]

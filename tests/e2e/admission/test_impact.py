"""What two replicas count of pods that they raised, and that a real API server reports as ended."""

import time
from contextlib import ExitStack
from datetime import datetime

import pytest
from prometheus_client.parser import text_string_to_metric_families

from e2e.processes import wait_for
from e2e.servers.dashboard import TARGET, alert_queries, answers_of
from e2e.servers.kube_api import object_path
from e2e.servers.prometheus import prometheus
from e2e.synthetic.reviews import patched
from e2e.synthetic.statuses import exited, killed, report
from pod_scaler.admission.impact import counters
from tests.admission.webhook import configure, serving
from tests.e2e.admission.test_pod_watch import job, memory, scrape, watching
from tests.sizing.plan.pods import RULE, limit_range

MI = 2**20


@pytest.fixture(scope="module")
def replicas(cluster, tmp_path_factory):
    with ExitStack() as stack:
        rules = [RULE | {"namespace": True}]
        configs = [configure(tmp_path_factory.mktemp("hook"), workloads=rules) for _ in "ab"]
        flags = "--kubeconfig", cluster.kubeconfig
        yield [watching(stack.enter_context(serving(config, *flags))) for config in configs]


class Job:
    """One workload, whose pods pass through the webhook and then run for 100 seconds."""

    def __init__(self, api, replicas, namespace):
        self.api, self.replicas, self.namespace = api, replicas, namespace
        self.manifest, self.attempts = job(namespace), 0

    def start(self):
        self.attempts += 1
        pod = patched(self.manifest, self.replicas[0].answer(self.manifest))
        name = f"{pod['metadata']['name']}-{self.attempts}"
        return self.api.create(pod | {"metadata": pod["metadata"] | {"name": name}})

    def end(self, pod, phase, state):
        at_s = datetime.fromisoformat(pod["metadata"]["creationTimestamp"]).timestamp() + 100
        runs = self.figures(self.replicas[0]).get("runs_total", 0)
        report(self.api, pod, phase, main=state(at_s), helper=exited(0, at_s))
        self.shows(runs_total=runs + 1)

    def die(self):
        self.end(self.start(), "Failed", killed)

    def complete(self):
        self.end(self.start(), "Succeeded", lambda at_s: exited(0, at_s))

    def figures(self, served):
        """By name and the values of further labels, the figures that are not zero."""
        return {
            "_".join([s.name.removeprefix("pod_scaler_"), *more]): s.value
            for family in text_string_to_metric_families(scrape(served))
            for s in family.samples
            if s.value and s.labels.get("run_namespace") == self.namespace and "rule" in s.labels
            for more in [[s.labels[name] for name in ("mode", "bound") if name in s.labels]]
        }

    def shows(self, **expected):
        def shown():
            found = map(self.figures, self.replicas)
            return all(each.get(n, 0) == value for each in found for n, value in expected.items())

        wait_for(shown, f"{expected} on every replica")


@pytest.fixture
def build(cluster, replicas, namespace):
    return Job(cluster.api, replicas, namespace)


def test_a_kill_its_rescued_retry_and_the_cost_count_once_on_every_replica(build):
    build.die()
    build.complete()
    build.complete()
    for served in build.replicas:
        assert build.figures(served) == {
            "runs_total": 3,
            "oom_kills_total": 1,
            "raised_runs_total_enforce": 2,
            "rescued_retries_total": 1,
            "added_byte_seconds_total_enforce": 2 * (1200 - 1) * MI * 100,
        }


def test_audit_mode_counts_the_kills_and_what_the_raise_would_have_cost(build):
    audit = {"metadata": {"annotations": {"pod-scaler/mode": "audit"}}}
    build.api.patch(f"/api/v1/namespaces/{build.namespace}", audit)
    build.die()
    build.complete()
    assert build.figures(build.replicas[1]) == {
        "runs_total": 2,
        "oom_kills_total": 1,
        "raised_runs_total_audit": 1,
        "added_byte_seconds_total_audit": (1200 - 1) * MI * 100,
    }


def test_a_kill_that_a_bound_keeps_us_from_mending_names_the_bound(build):
    build.api.create(limit_range(namespace=build.namespace, max={"memory": "1100Mi"}))
    build.die()
    wait_for(lambda: memory(build.replicas[0], build.manifest).endswith("/1100Mi"), "the bound")
    build.die()
    build.shows(held_back_runs_total_limit_range=1, unmended_kills_total_limit_range=1)


def test_a_leak_is_shown_after_three_doublings(build):
    for _ in range(3):
        build.die()
    build.shows(raising_does_not_help=0)
    build.die()
    build.shows(raising_does_not_help=1)


def test_a_raised_pod_is_shown_while_it_finds_no_node_and_is_no_run(build):
    as_written = build.start()
    build.die()
    raised = build.start()
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    for pod in (as_written, raised):
        build.api.patch(f"{object_path(pod)}/status", {"status": {"conditions": [refused]}})
    build.shows(unschedulable_raised_pods=1)
    build.api.delete(raised)
    build.shows(unschedulable_raised_pods=0, runs_total=1)


def test_the_dashboard_and_the_alerts_read_what_prometheus_scrapes(build, tmp_path):
    build.api.create(limit_range(namespace=build.namespace, max={"memory": "2100Mi"}))
    for ending in (build.die, build.complete, build.die, build.die):
        ending()
    targets = [served.hook.metrics_url.removeprefix("http://") for served in build.replicas]
    scraping = {"job_name": "webhook", "static_configs": [{"targets": targets, "labels": TARGET}]}
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [scraping]}
    wait_for(lambda: time.time() % 300 < 280, "room for both first scrapes in one step")
    with prometheus(tmp_path, config=config) as server:
        wait_for(lambda: len(server.query("up == 1", time.time())) == 2, "both scrapes")
        # The dashboard counts up to the last whole five minutes.
        table = answers_of("By namespace and rule", server, time.time() + 300, build.namespace)
        firing = {
            alert
            for alert, query in alert_queries().items()
            for found in server.query(query, time.time())
            if found["metric"].get("run_namespace", build.namespace) == build.namespace
        }
    shown = {column: value for column, rows in table.items() for value in rows.values()}
    counted = {"Runs": 4, "OOM kills": 3, "Runs raised": 3, "Retries rescued": 1}
    assert {column: shown[column] for column in counted} == pytest.approx(counted, rel=0.1)
    added = build.figures(build.replicas[0])["added_byte_seconds_total_enforce"] / 3600 / 2**30
    assert shown["Cost"] == pytest.approx(0.004 * added, rel=0.1)
    # No cycle has run here, and the test's certificate is short-lived.
    assert firing - {"PodScalerNoData", "PodScalerCertificateExpiring"} == {
        "PodScalerKillsNotMended"
    }


def test_a_replica_says_for_how_long_it_has_counted(replicas):
    def watched_s():
        families = text_string_to_metric_families(scrape(replicas[0]))
        return next(f.samples[0].value for f in families if f.name == "pod_scaler_watched_seconds")

    before_s = watched_s()
    wait_for(lambda: watched_s() > before_s, "the time to go on")


def test_teams_past_the_bound_count_as_others_until_one_has_been_idle(monkeypatch):
    monkeypatch.setattr(counters, "MAX_TEAMS", 2)
    counted = counters.RunCounters(lambda: True)

    def run_in(*namespaces):
        for namespace in namespaces:
            counted._counts_of((namespace, "job"))["runs",] += 1
        runs = next(family for family in counted.collect() if family.name == "pod_scaler_runs")
        return {sample.labels["run_namespace"]: sample.value for sample in runs.samples}

    assert run_in(*"abcda") == {"a": 2, "b": 1, "(other)": 2}
    later_s = time.monotonic() + 7200
    monkeypatch.setattr(counters.time, "monotonic", lambda: later_s)
    assert run_in("e") == {"a": 2, "(other)": 2, "e": 1}

"""The whole loop on a cluster with a real node: `make e2e-node` or `make e2e-kind`.

The tests are the steps of one story and run in order. The file's name keeps it out of `make test`.
"""

import json
import os
import time
from collections import Counter
from functools import partial
from pathlib import Path
from string import Template
from urllib.parse import urlencode

import pytest

from e2e.loop.suite import REPOSITORY, TAG
from e2e.processes import wait_for
from e2e.servers.release import RELEASE, ToolError, Tools
from e2e.synthetic.pods import MI, amount
from e2e.tools import ROOT

pytestmark = pytest.mark.timeout(900)

HOME = "pod-scaler"
TENANTS = ("batch", "retries", "gitlab")
JOB = ROOT / "e2e/loop/job.yaml"
WRITTEN = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "64Mi"}}
REFRESH_S = 1
CLAIM = """
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: store}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
"""


@pytest.fixture(scope="module")
def tools():
    return Tools(Path(os.environ["LOOP_KUBECONFIG"]))


@pytest.fixture(autouse=True)
def explain_failure(request, tools):
    """The cluster is gone by the time anyone reads of a failure."""
    yield
    if request.session.testsfailed:
        print(tools.kubectl("get", "pods,events", "--all-namespaces"))
        print(tools.kubectl("logs", "-n", HOME, "-l", "app.kubernetes.io/name", "--ignore-errors"))


@pytest.fixture(scope="module")
def values(tools):
    """Starts Prometheus, and makes the namespaces and the store's claim."""
    for name in ("monitoring", HOME, *TENANTS):
        tools.kubectl("create", "namespace", name)
    tools.kubectl("label", "namespace", HOME, "pod-security.kubernetes.io/enforce=restricted")
    tools.kubectl("label", "namespace", *TENANTS, "pod-scaler/enabled=true")
    tools.kubectl("create", "-n", HOME, "-f", "-", stdin=CLAIM)
    create(tools, "monitoring.yaml", **os.environ)
    if os.environ["LOOP_KUBE_STATE_METRICS_IMAGE"]:
        create(tools, "kube-state-metrics.yaml", **os.environ)
    tools.kubectl("wait", "-n=monitoring", "pods", "--all", "--for=condition=Ready", "--timeout=5m")
    say(f"monitored by {tools.kubectl('get', 'pods', '-n=monitoring', '-o=name').split()}")
    address = tools.get("monitoring", "pod/prometheus")["status"]["podIP"]
    return {
        "image": {"repository": REPOSITORY, "tag": TAG},
        "storeVolume": {"persistentVolumeClaim": {"claimName": "store"}},
        "producer": {"schedule": "* * * * *"},
        "config": {
            "store": "/var/lib/pod-scaler",
            "sources": [{"name": "local", "url": f"http://{address}:9090", "settle": "10s"}],
            "history": {"lookback": "30m"},
            "admission": {"refresh": f"{REFRESH_S}s"},
        },
    }


def say(text):
    print(f"\n    {text}", end=" ", flush=True)


def create(tools, name, **values):
    manifests = Template((ROOT / "e2e/loop" / name).read_text()).substitute(values)
    tools.kubectl("create", "-f", "-", stdin=manifests)


def eventually(probe, what):
    """Each probe starts kubectl, so they are spaced out."""
    return wait_for(lambda: probe() or time.sleep(2), what, timeout_s=300)


def pods(tools, namespace, selector):
    return tools.get(namespace, "pods", "-l", selector)["items"]


def start_job(tools):
    """The Job's new pod, once it has started."""
    tools.kubectl("delete", "-f", JOB, "--ignore-not-found", "--cascade=foreground")
    tools.kubectl("create", "-f", JOB)
    return job_pod(tools, "Running", "Succeeded", "Failed")


def job_pod(tools, *phases):
    def found():
        return [p for p in pods(tools, "batch", "job-name") if p["status"]["phase"] in phases]

    (pod,) = eventually(found, f"the Job's pod to be {' or '.join(phases)}")
    return pod


def run_job(tools):
    start_job(tools)
    pod = job_pod(tools, "Succeeded", "Failed")
    reason = pod["status"]["containerStatuses"][0]["state"]["terminated"]["reason"]
    say(f"{pod['metadata']['name']} ran with {resources(pod)}: {reason}")
    return pod, reason


def resources(pod):
    return pod["spec"]["containers"][0]["resources"]


def proxied(tools, namespace, target, path):
    return tools.kubectl("get", "--raw", f"/api/v1/namespaces/{namespace}/{target}/proxy{path}")


def in_ui_pod(tools, *command):
    return tools.kubectl("exec", "-n", HOME, "deployment/pod-scaler-ui", "--", *command)


def learned(tools, rule):
    found = json.loads(in_ui_pod(tools, "pod-scaler", "recommend", "-o", "json"))["workloads"]
    return [each for each in found if each["rule"] == rule]


def suspend_producer(tools, suspended):
    patch = json.dumps({"spec": {"suspend": suspended}})
    tools.kubectl("patch", "-n", HOME, "cronjob/pod-scaler-producer", "--patch", patch)


def test_the_chart_starts_the_image_under_restricted_pod_security(tools, values):
    tools.install(HOME, values, "--wait", "--timeout=5m")
    running = pods(tools, HOME, "app.kubernetes.io/component in (webhook, ui)")
    statuses = [pod["status"]["containerStatuses"][0] for pod in running]
    assert sorted((s["name"], s["ready"], s["restartCount"]) for s in statuses) == [
        ("ui", True, 0),
        ("webhook", True, 0),
        ("webhook", True, 0),
    ]


def test_the_image_runs_from_bytecode_as_nobody_on_a_read_only_root(tools):
    assert in_ui_pod(tools, "id", "-u").strip() == "65532"
    with pytest.raises(ToolError, match="Read-only file system"):
        in_ui_pod(tools, "touch", "/var/tmp/x")
    program = "import pod_scaler.admission.server, obstore"
    imports = in_ui_pod(tools, "sh", "-c", f"python3 -v -c '{program}' 2>&1").splitlines()
    loaded = [line for line in imports if line.startswith("# code object from")]
    assert len(loaded) > 100
    assert [line for line in loaded if not line.endswith(".pyc'")] == []


def test_a_job_with_no_history_is_admitted_as_written_and_oom_killed(tools):
    pod, reason = run_job(tools)
    assert (resources(pod), reason) == (WRITTEN, "OOMKilled")


def test_prometheus_scraped_the_job_from_the_kubelet_but_missed_its_peak(tools):
    promql = 'max(max_over_time(container_memory_working_set_bytes{container="report"}[10m]))'
    path = f"/api/v1/query?{urlencode({'query': promql})}"
    answer = json.loads(proxied(tools, "monitoring", "pods/prometheus:9090", path))
    (series,) = answer["data"]["result"]
    seen = float(series["value"][1])
    say(f"the highest sample is {seen / MI:.0f} MiB")
    assert 24 * MI < seen <= 64 * MI


def test_the_cron_jobs_producer_learns_of_the_kill(tools):
    def killed():
        return [each for each in learned(tools, "job") if each["oom_kills"]] or time.sleep(5)

    (workload,) = eventually(killed, "a cycle to record the kill")
    say(f"{workload['key']}: {workload['runs']} run, {workload['oom_kills']} killed")
    assert workload["key"] == {"namespace": "batch", "job": "nightly-report"}
    assert (workload["runs"], workload["oom_kills"]) == (1, 1)
    assert workload["memory"]["samples"] > 0
    tools.kubectl(
        *("wait", "-n", HOME, "cronjob/pod-scaler-producer"),
        "--for=jsonpath={.status.lastSuccessfulTime}",
    )


def test_the_same_job_unchanged_is_raised_and_completes(tools):
    time.sleep(3 * REFRESH_S)  # for both replicas to load the snapshot
    pod, reason = run_job(tools)
    assert reason == "Completed"
    assert amount(resources(pod)["limits"]["memory"]) > 128 * MI
    assert amount(resources(pod)["requests"]["memory"]) > 64 * MI
    assert "64Mi" in pod["metadata"]["annotations"]["pod-scaler/original"]


def test_with_no_cycle_a_job_that_needs_four_times_its_limit_completes_on_its_own_retries(tools):
    suspend_producer(tools, True)
    eventually(
        lambda: not tools.get(HOME, "cronjob/pod-scaler-producer")["status"].get("active"),
        "the last cycle to end",
    )
    create(tools, "retried-job.yaml")
    conditions = eventually(
        lambda: tools.get("retries", "job/reindex")["status"].get("conditions"), "the Job to end"
    )
    attempts = []
    for pod in sorted(pods(tools, "retries", "job-name"), key=lambda p: p["status"]["startTime"]):
        reason = pod["status"]["containerStatuses"][0]["state"]["terminated"]["reason"]
        attempts.append((resources(pod)["limits"]["memory"], reason))
        say(f"{pod['metadata']['name']} ran with {resources(pod)}: {reason}")
    assert attempts == [("64Mi", "OOMKilled"), ("160Mi", "OOMKilled"), ("352Mi", "Completed")]
    assert conditions[0]["reason"] == "CompletionsReached"
    assert "reindex" not in str(learned(tools, "job"))
    suspend_producer(tools, False)


def test_kills_reach_history_although_a_runner_deletes_each_pod_2_s_after_it_fails(tools):
    # `tail` reads an endless line, as the main process or beside it. With no grace period, a pod
    # is gone before the kubelet can write its final status.
    kinds = [("main", "kill -USR1 1; sleep infinity", 2), ("child", "tail /dev/zero", 2)]
    kinds += [(f"{name}-no-grace", script, 0) for name, script, _ in kinds]
    jobs = [(f"{name}-{n}", script, grace_s) for n in range(4) for name, script, grace_s in kinds]
    for name, _, grace_s in jobs:
        create(tools, "gitlab-pod.yaml", NAME=name, GRACE_S=grace_s)
    tools.kubectl("wait", "-n=gitlab", "pods", "--all", "--for=condition=Ready", "--timeout=3m")
    shown = Counter()
    for name, script, _ in jobs:
        # As for the runner, the job has failed when its script's stream ends.
        with pytest.raises(ToolError, match="exit code 137"):
            tools.kubectl(
                "exec", "-n=gitlab", f"runner-{name}", "-c=build", "--", "sh", "-c", script
            )
        time.sleep(2)
        last = tools.kubectl("delete", "--raw", f"/api/v1/namespaces/gitlab/pods/runner-{name}")
        shown[name[:-2]] += "OOMKilled" in last
    say(f"kills that the status showed when the pod was deleted: {dict(shown)}")

    def builds():
        found = [each for each in learned(tools, "gitlab") if each["container"] == "build"]
        # A cycle may end between a pod's last sample and the scrape that tells how it ended.
        told = [each for each in found if each["oom_kills"] is not None]
        return found if len(told) == len(jobs) else time.sleep(5)

    found = eventually(builds, "cycles to record every pod")
    killed = Counter(each["key"]["job"][:-2] for each in found for _ in range(each["oom_kills"]))
    say(", ".join(f"{name}: {killed[name]} of 4 kills" for name, _, _ in kinds))
    assert {each["runs"] for each in found} == {1}
    assert killed >= shown
    assert (killed["main"], killed["main-no-grace"], killed["child"]) == (4, 4, 4)
    assert not any(e["oom_kills"] for e in learned(tools, "gitlab") if e["container"] == "helper")


def test_each_retry_counts_once_and_no_replica_holds_a_kill_that_the_snapshot_has(tools):
    (workload,) = (each for each in learned(tools, "job") if each["key"]["job"] == "reindex")
    assert (workload["runs"], workload["oom_kills"]) == (3, 2)
    for pod in pods(tools, HOME, "app.kubernetes.io/component=webhook"):
        scrape = partial(proxied, tools, HOME, f"pods/{pod['metadata']['name']}:8080", "/metrics")
        eventually(lambda s=scrape: "kills_in_force 0" in s(), "the snapshot to have every kill")


def test_the_ui_shows_the_job_through_its_service(tools):
    service = "services/pod-scaler-ui:http"
    assert "<script" in proxied(tools, HOME, service, "/")
    assert "nightly-report" in proxied(tools, HOME, service, "/api/workloads")


def test_a_changed_configuration_rolls_the_webhook_which_goes_on_raising(tools, values):
    def names():
        found = pods(tools, HOME, "app.kubernetes.io/component=webhook")
        return {p["metadata"]["name"] for p in found if "deletionTimestamp" not in p["metadata"]}

    before = names()
    config = values["config"] | {"policy": {"floors": {"cpu": "120m"}}}
    tools.install(HOME, values | {"config": config}, "--wait", "--timeout=5m")
    eventually(lambda: not names() & before, "the old replicas to go")
    everyone = "app.kubernetes.io/component=webhook"
    eventually(lambda: len(pods(tools, HOME, everyone)) == 2, "the old replicas to stop")
    assert resources(start_job(tools))["requests"]["cpu"] == "100m"  # 10 times what was written


def test_with_the_webhook_scaled_to_zero_pods_start_as_written(tools):
    tools.kubectl("scale", "-n", HOME, "deployment/pod-scaler-webhook", "--replicas=0")
    eventually(lambda: not pods(tools, HOME, "app.kubernetes.io/component=webhook"), "no replica")
    pod = start_job(tools)
    assert (resources(pod), pod["status"]["phase"]) == (WRITTEN, "Running")


def test_uninstalling_leaves_only_the_store_and_pods_still_start(tools):
    assert "mutatingwebhookconfiguration" in " ".join(tools.remains(HOME))
    tools.helm("uninstall", RELEASE, "-n", HOME, "--wait")
    eventually(lambda: not tools.remains(HOME), "the release's pods to go")
    assert tools.get(HOME, "persistentvolumeclaim/store")["status"]["phase"] == "Bound"
    pod = start_job(tools)
    assert (resources(pod), pod["status"]["phase"]) == (WRITTEN, "Running")

"""The pod watch, against a real API server whose pods get their status as from a kubelet."""

from contextlib import ExitStack
from uuid import uuid4

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from e2e.processes import wait_for
from e2e.servers.kube_api import object_path
from e2e.synthetic.reviews import patched
from e2e.synthetic.snapshots import publish, snapshot_of
from e2e.synthetic.statuses import RUNNING, WAITING, exited, killed, report, restarted
from pod_scaler.config.load import parse_config
from pod_scaler.sizing.history.pod_facts import (
    CONTAINER_METRIC,
    POD_METRIC,
    parse_container,
    parse_pod,
)
from tests.admission.webhook import RAISED, configure, serving, serving_kill
from tests.e2e.admission.link import linked
from tests.sizing.plan.pods import RULE, container, figures_in, pod

WRITTEN, AFTER_A_KILL = "1Mi/1000Mi", f"{RAISED}/2032Mi"
NOTED = RULE | {"keys": [{"name": "note", "from": "annotation:note", "optional": True}]}


@pytest.fixture(scope="module")
def replicas(cluster, tmp_path_factory):
    """Two replicas on an empty store."""
    with ExitStack() as stack:
        configs = [configure(tmp_path_factory.mktemp("hook"), workloads=[NOTED]) for _ in "ab"]
        flags = "--kubeconfig", cluster.kubeconfig
        yield [watching(stack.enter_context(serving(config, *flags))) for config in configs]


def watching(served):
    wait_for(lambda: served.metric("pod_watch_current"), "the pod watch")
    return served


def job(namespace, **fields):
    """A pod of a workload of its own."""
    containers = (container(name, memory=WRITTEN) for name in ("main", "helper"))
    manifest = pod(*containers, namespace=namespace, **fields)
    manifest["metadata"] |= {"name": f"job-{uuid4().hex[:8]}", "labels": {"job": uuid4().hex}}
    return manifest


def memory(served, manifest, name="main"):
    return figures_in(patched(manifest, served.answer(manifest)), "memory", name)


def await_raise(replicas, manifest, name="main", to=AFTER_A_KILL):
    wait_for(lambda: all(memory(served, manifest, name) == to for served in replicas), "the raise")


def scrape(served):
    return requests.get(f"{served.hook.metrics_url}/metrics", timeout=10).text


def exported(served, manifest):
    """Returns the pod's facts, and its containers' by name."""
    samples = [
        sample
        for family in text_string_to_metric_families(scrape(served))
        for sample in family.samples
        if sample.labels.get("run_pod") == manifest["metadata"]["name"]
    ]
    pods = [parse_pod(s.labels, s.value) for s in samples if s.name == POD_METRIC]
    containers = [parse_container(s.labels, s.value) for s in samples if s.name == CONTAINER_METRIC]
    return pods, {facts.name: facts for facts in containers}


def await_endings(served, manifest, **endings):
    def shown():
        return {name: facts.ending for name, facts in exported(served, manifest)[1].items()}

    wait_for(lambda: shown() == endings, f"the endings {endings}")


@pytest.mark.parametrize("state", [killed, lambda: restarted(killed())])
def test_a_kill_beside_a_live_helper_raises_the_next_pod_on_every_replica(
    cluster, namespace, replicas, state
):
    manifest = job(namespace)
    report(cluster.api, cluster.api.create(manifest), main=state())
    await_raise(replicas, manifest)
    assert memory(replicas[0], manifest, "helper") == WRITTEN


def test_an_init_containers_kill_counts_although_its_pod_is_deleted_at_once(
    cluster, namespace, replicas
):
    manifest = job(namespace, initContainers=[container("clone", memory=WRITTEN)])
    cluster.api.create(manifest)
    report(cluster.api, manifest, "Failed", clone=killed(), main=WAITING, helper=WAITING)
    cluster.api.delete(manifest)
    await_raise(replicas, manifest, "clone")
    await_endings(replicas[0], manifest, clone="oom_killed", main="unseen", helper="unseen")
    assert exported(replicas[0], manifest) == exported(replicas[1], manifest)


def test_a_runners_deleted_pod_was_stopped_and_raises_nothing(cluster, namespace, replicas):
    manifest = job(namespace, nodeName="node")
    cluster.api.create(manifest)
    report(cluster.api, manifest, main=exited(1))
    cluster.api.request("DELETE", object_path(manifest)).raise_for_status()
    report(cluster.api, manifest, "Failed", main=exited(1, 1), helper=exited(137))
    cluster.api.delete(manifest)
    await_endings(replicas[0], manifest, main="failed", helper="stopped")
    assert memory(replicas[0], manifest) == memory(replicas[0], manifest, "helper") == WRITTEN


def test_a_resize_after_a_kill_changes_nothing_also_for_a_replica_that_starts_later(
    cluster, namespace, replicas, tmp_path
):
    manifest = job(namespace)
    state = restarted(killed())
    report(cluster.api, cluster.api.create(manifest), main=state)
    path = "/spec/containers/0/resources/limits/memory"
    cluster.api.request(
        *("PATCH", f"{object_path(manifest)}/resize"),
        json=[{"op": "replace", "path": path, "value": "8Gi"}],
        headers={"Content-Type": "application/json-patch+json"},
    ).raise_for_status()
    report(cluster.api, cluster.api.get(object_path(manifest)), main=state)
    wait_for(lambda: str(8 * 2**30) in str(exported(replicas[0], manifest)), "the resize")
    assert memory(replicas[0], manifest) == AFTER_A_KILL
    with serving(configure(tmp_path), "--kubeconfig", cluster.kubeconfig) as late:
        assert exported(watching(late), manifest)[1]["main"].killed_limit is None
        assert memory(late, manifest) == WRITTEN


def test_only_what_rules_read_is_exported_and_no_value_is_too_long(cluster, namespace, replicas):
    note = 'a"\\\n' + "\N{SNOWMAN}" * 80_000
    manifest = job(namespace, annotations={"note": note, "token": "hunter2"})
    manifest["metadata"]["labels"]["user"] = "hunter2"
    manifest["spec"]["containers"][0] |= {"env": [{"name": "KEY", "value": "hunter2"}]}
    unmatched = job(namespace)
    unmatched["metadata"]["labels"] = {}
    cluster.api.create(unmatched)
    report(cluster.api, cluster.api.create(manifest), main=killed())
    await_raise(replicas, manifest)
    await_endings(replicas[0], manifest, main="oom_killed", helper="running")
    ((facts,), _) = exported(replicas[0], manifest)
    assert facts.tags.keys() == {"label_job", "annotation_note"}
    assert note.startswith(facts.tags["annotation_note"])
    assert 1000 < len(facts.tags["annotation_note"].encode()) <= 1023
    assert "hunter2" not in scrape(replicas[0]) + replicas[0].hook.process.log()
    assert exported(replicas[0], unmatched) == ([], {})


def test_an_odd_pod_breaks_nothing(cluster, namespace, replicas):
    odd, manifest = job(namespace), job(namespace)
    odd["spec"]["containers"][0]["resources"] = {"limits": {"memory": "1e102"}}
    report(cluster.api, cluster.api.create(odd), main=killed())
    ancient = {"terminated": {"exitCode": 1, "finishedAt": "0000-01-01T00:00:00Z"}}
    report(cluster.api, odd, main=ancient)
    cluster.api.delete(odd)
    report(cluster.api, cluster.api.create(manifest), main=killed())
    await_raise(replicas, manifest)
    assert replicas[0].metric("refresh_failures_total", source="pods") == 0


def test_a_pod_keeps_the_tags_that_admission_saw(cluster, namespace, replicas):
    manifest = job(namespace)
    cluster.api.create(manifest)
    cluster.api.patch(object_path(manifest), {"metadata": {"labels": {"job": "renamed"}}})
    report(cluster.api, manifest, main=killed())
    await_raise(replicas, manifest)


def test_a_pod_that_is_killed_and_deleted_while_the_watch_is_down_still_counts(
    cluster, namespace, tmp_path
):
    manifest = job(namespace)
    with linked(cluster, tmp_path) as (link, served):
        watching(served)
        link.state = "down"
        wait_for(lambda: not served.metric("pod_watch_current"), "the watch to break")
        report(cluster.api, cluster.api.create(manifest), main=killed())
        cluster.api.delete(manifest)
        link.state = "up"
        await_raise([served], manifest)


def test_a_snapshot_with_other_rules_has_the_pods_listed_again(cluster, namespace, tmp_path):
    manifest = job(namespace)
    manifest["metadata"]["labels"] = {"stage": "test"}
    report(cluster.api, cluster.api.create(manifest), "Failed", main=killed(), helper=exited(0))
    with serving(configure(tmp_path), "--kubeconfig", cluster.kubeconfig) as served:
        assert memory(watching(served), manifest) == WRITTEN
        kills = served.metric("kills_in_force")
        other = parse_config({"workloads": [{"name": "stages", "labels": ["stage"]}]}, "test")
        publish(tmp_path / "store", snapshot_of(other, {}))
        await_raise([served], manifest)
        assert watching(served).metric("kills_in_force") == kills + 1


def test_without_the_right_to_pods_the_webhook_raises_from_the_snapshot_and_says_so(
    cluster, namespace, tmp_path
):
    kinds = ["namespaces", "limitranges", "resourcequotas", "nodes", "daemonsets"]
    rights = {"apiGroups": ["", "apps"], "resources": kinds, "verbs": ["list", "watch"]}
    kubeconfig = cluster.service_account_kubeconfig("no-pods", [rights])
    with serving_kill(tmp_path, "--kubeconfig", kubeconfig) as served:
        wait_for(lambda: "list and watch on pods" in served.hook.process.log(), "the warning")
        assert memory(served, pod(container(memory=WRITTEN), namespace=namespace)) == AFTER_A_KILL
        assert "pod_watch_current 0" in scrape(served)
        assert served.metric("refresh_failures_total", source="pods") == 0


def test_the_watch_can_be_turned_off(cluster, namespace, tmp_path):
    report(cluster.api, cluster.api.create(job(namespace)), main=RUNNING)
    off = {"watch_pods": False}
    with serving_kill(tmp_path, "--kubeconfig", cluster.kubeconfig, admission=off) as served:
        assert "pod_watch_current" not in scrape(served)
        assert POD_METRIC not in scrape(served)


def test_the_marks_that_bear_on_a_plan_are_exported_though_no_rule_reads_them(
    cluster, replicas, namespace
):
    manifest = job(namespace)
    manifest["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "team"
    manifest["metadata"]["annotations"] = {
        "pod-scaler/scale": "false",
        "pod-scaler/held-back": '{"bounds":["quota"],"kill":["quota"],"why":["a long sentence"]}',
    }
    cluster.api.create(manifest)
    (facts,) = wait_for(lambda: exported(replicas[0], manifest)[0], "the pod's facts")
    assert facts.tags == {
        "label_job": manifest["metadata"]["labels"]["job"],
        "label_kueue_x_k8s_io_queue_name": "team",
        "annotation_pod_scaler_scale": "false",
        "annotation_pod_scaler_held_back": '{"bounds":["quota"],"kill":[],"why":[]}',
    }


def in_memory(**limit):
    return {"emptyDir": {"medium": "Memory", **limit}}


@pytest.mark.parametrize(
    ("volumes", "expected"),
    [
        ([{"emptyDir": {"sizeLimit": "1Gi"}}, {"hostPath": {"path": "/var/cache"}}], None),
        ([in_memory(sizeLimit="1Gi"), in_memory(sizeLimit="1k")], str(2**30 + 1000)),
        ([in_memory(sizeLimit="1Gi"), in_memory()], "inf"),
        ([{"hostPath": {"path": "/dev/shm"}}], "inf"),
    ],
)
def test_so_is_how_much_its_volumes_can_hold_in_memory(
    cluster, replicas, namespace, volumes, expected
):
    manifest = job(namespace)
    manifest["spec"]["volumes"] = [{"name": f"v{n}", **one} for n, one in enumerate(volumes)]
    cluster.api.create(manifest)
    (facts,) = wait_for(lambda: exported(replicas[0], manifest)[0], "the pod's facts")
    assert facts.tags.get("volume_tmpfs_bytes") == expected


REQUEST = {"resourceFieldRef": {"containerName": "main", "resource": "requests.memory"}}
LIMIT = {"resourceFieldRef": {"resource": "limits.memory"}}
FILES = {"downwardAPI": {"items": [{"path": "request", **REQUEST}]}}


@pytest.mark.parametrize(
    ("source", "volume", "expected"),
    [
        (LIMIT, {"projected": {}}, None),
        (REQUEST, {"emptyDir": {}}, "true"),
        (LIMIT, FILES, "true"),
        (LIMIT, {"projected": {"sources": [FILES]}}, "true"),
    ],
)
def test_and_whether_it_reads_a_request(cluster, replicas, namespace, source, volume, expected):
    manifest = job(namespace)
    manifest["spec"]["containers"][0]["env"] = [{"name": "HEAP", "valueFrom": source}]
    manifest["spec"]["volumes"] = [{"name": "v", **volume}]
    cluster.api.create(manifest)
    (facts,) = wait_for(lambda: exported(replicas[0], manifest)[0], "the pod's facts")
    assert facts.tags.get("reads_request") == expected

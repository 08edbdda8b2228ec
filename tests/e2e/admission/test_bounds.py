"""The webhook behind a real API server, with no more rights than it needs."""

import json
import ssl
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import pytest

from e2e.processes import LOOPBACK, wait_for
from e2e.servers.kube_api import collection_path, object_path
from e2e.synthetic.random_pods import node
from pod_scaler.clients.kubernetes.bounds import read_cluster
from pod_scaler.clients.kubernetes.client import Kubernetes
from pod_scaler.kube.pod import ZONE
from tests.admission.webhook import RAISED, serving_kill
from tests.sizing.plan.pods import (
    container,
    daemon_set,
    figures_in,
    limit_range,
    placed,
    pod,
    quota,
    team,
)

CORE = ["namespaces", "limitranges", "resourcequotas", "nodes", "pods", "persistentvolumes"]
RIGHTS = [
    {"apiGroups": [""], "resources": CORE, "verbs": ["list", "watch"]},
    {"apiGroups": ["apps"], "resources": ["daemonsets"], "verbs": ["list", "watch"]},
]


@pytest.fixture(scope="module")
def served(cluster, tmp_path_factory):
    kubeconfig = cluster.service_account_kubeconfig("webhook", RIGHTS)
    with (
        serving_kill(tmp_path_factory.mktemp("webhook"), "--kubeconfig", kubeconfig) as running,
        cluster.mutating_webhook(running.hook.url, running.hook.ca_file),
    ):
        yield running


@pytest.fixture
def admit(cluster, served, namespace):
    """Gives a pod's memory as admitted, and the warnings that its author saw."""

    def create(memory="1Mi", namespace=namespace, **fields):
        manifest = pod(container(memory=memory), namespace=namespace, **fields)
        path = f"{collection_path(manifest)}?dryRun=All"
        response = cluster.api.request("POST", path, json=manifest)
        assert response.ok, response.text
        return figures_in(response.json(), "memory"), response.headers.get("Warning", "")

    return create


def unsized(manifest, name="other"):
    manifest["metadata"] |= {"name": name, "labels": {}}
    return manifest


def test_a_limit_range_made_moments_before_the_pod_bounds_it(cluster, admit):
    for _ in range(20):
        name = f"test-{uuid4().hex[:8]}"
        cluster.api.ensure_namespace(name)
        cluster.api.create(limit_range(namespace=name, max={"memory": "1100Mi"}))
        memory, warnings = admit("1Mi/1000Mi", name)
        assert memory == "1100Mi/1100Mi"
        assert "LimitRange limits" in warnings


def test_the_view_follows_nodes_and_what_stays_on_them(cluster, namespace, admit):
    api = cluster.api
    with ExitStack() as stack:
        stack.callback(api.delete, api.create(node("only", "4", "1Gi")))
        wait_for(lambda: admit()[0] == "1Gi", "the node")
        agent = daemon_set("100Mi", namespace)
        api.patch(f"{object_path(api.create(agent))}/status", {"status": agent["status"]})
        wait_for(lambda: admit()[0] == "924Mi", "the DaemonSet")
        dns = api.create(unsized(placed("only", memory="200Mi", namespace=namespace)))
        wait_for(lambda: admit()[0] == "824Mi", "the pod")
        api.delete(agent)
        api.delete(dns)
        api.patch("/api/v1/nodes/only/status", {"status": {"allocatable": {"memory": "1100Mi"}}})
        wait_for(lambda: admit()[0] == "1100Mi", "the larger node")
    wait_for(lambda: admit() == (RAISED, ""), "the node to go")


def test_a_pod_with_a_local_volume_fits_the_node_that_has_it(cluster, namespace, admit):
    api = cluster.api

    def claiming(name):
        return admit(volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": name}}])[0]

    with ExitStack() as stack:
        for name, memory in (("small", "1Gi"), ("large", "16Gi")):
            manifest = node(name, "4", memory)
            manifest["metadata"]["labels"] = {ZONE: "east", "host": name}
            stack.callback(api.delete, api.create(manifest))
        on_small = {"matchExpressions": [{"key": "host", "operator": "In", "values": ["small"]}]}
        spec = {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": "/disk"},
            "claimRef": {"namespace": namespace, "name": "local"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [on_small]}},
        }
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": namespace}}
        status = f"{object_path(api.create(volume | {'spec': spec}))}/status"
        api.patch(status, {"status": {"phase": "Bound"}})
        wait_for(lambda: (claiming("local"), claiming("zonal")) == ("1Gi", RAISED), "the volume")
        with closing(Kubernetes(cluster.kubeconfig)) as client:
            assert [*read_cluster(client).bounds(namespace).local_claims] == ["local"]
        api.patch(status, {"status": {"phase": "Released"}})
        wait_for(lambda: claiming("local") == RAISED, "its release")
    wait_for(lambda: admit() == (RAISED, ""), "the nodes to go")


def test_without_the_right_to_watch_volumes_the_webhook_says_so_and_raises(cluster, tmp_path):
    rights = [RIGHTS[0] | {"resources": CORE[:-1]}, *RIGHTS[1:]]
    kubeconfig = cluster.service_account_kubeconfig("no-volumes", rights)
    with serving_kill(tmp_path, "--kubeconfig", kubeconfig) as replica:
        assert replica.memory() == RAISED
        assert replica.hook.process.log().count("the node of its local volume") == 1


@pytest.mark.parametrize("huge", ["1e102", "9" * 60, "1e-102", "100Ti"])
def test_no_object_with_an_absurd_quantity_breaks_the_view(
    cluster, namespace, admit, tmp_path, huge
):
    api, other = cluster.api, f"test-{uuid4().hex[:8]}"
    api.ensure_namespace(other)
    with ExitStack() as stack:
        for manifest in (
            node("usual", "4", "8Gi"),
            node("absurd", huge, huge),
            daemon_set(huge, other),
            unsized(placed("usual", huge, huge, namespace=other)),
            limit_range(namespace=other, max={"memory": huge}),
            quota({"requests.memory": huge}, namespace=other),
        ):
            stack.callback(api.delete, api.create(manifest))
        with serving_kill(tmp_path, "--kubeconfig", cluster.kubeconfig) as new_replica:
            assert new_replica.memory() == RAISED
            new_replica.answer(pod(container(memory=f"1Mi/{huge}"), namespace=other))
            assert new_replica.metric("reviews_total", outcome="error") == 0
        assert admit() == (RAISED, "")


def test_no_object_that_nests_too_deeply_for_python_breaks_the_view(
    cluster, namespace, admit, tmp_path
):
    api, fields = cluster.api, '{"f:a[\\"":' * 2000 + "{}" + "}" * 2000
    entry = {"manager": "m", "operation": "Update", "fieldsType": "FieldsV1", "fieldsV1": "DEEP"}
    bound = limit_range(namespace=namespace, max={"memory": "1Gi"})
    with ExitStack() as stack:
        for manifest in (unsized(pod(container(), namespace=namespace)), bound):
            manifest["metadata"]["managedFields"] = [entry | {"apiVersion": "v1"}]
            body = json.dumps(manifest).replace('"DEEP"', fields)
            headers = {"Content-Type": "application/json"}
            stored = api.request("POST", collection_path(manifest), data=body, headers=headers)
            stack.callback(api.request, "DELETE", object_path(manifest))
            assert stored.text.count("f:a[") == 2000
        wait_for(lambda: admit("1Mi/1000Mi")[0] == "1Gi/1Gi", "the LimitRange")
        with serving_kill(tmp_path, "--kubeconfig", cluster.kubeconfig) as new_replica:
            wait_for(lambda: new_replica.metric("pod_watch_current"), "the pod watch")


def test_a_namespace_s_annotations_take_effect_as_they_change(cluster, namespace, admit):
    def annotate(**settings):
        cluster.api.patch(f"/api/v1/namespaces/{namespace}", team(namespace, **settings))

    annotate(**{"caps.memory": "1Gi"})
    wait_for(lambda: admit()[0] == "1Gi", "the cap")
    annotate(mode="audit", quota_share="most")
    wait_for(lambda: admit()[0] == "1Mi", "audit mode")
    assert "pod-scaler/quota_share is 'most'" in admit()[1]
    created = cluster.api.create(pod(container(memory="1Mi"), namespace=namespace), dry_run=True)
    names = ("workload", "proposed", "held-back", "warning")
    assert set(created["metadata"]["annotations"]) == {f"pod-scaler/{name}" for name in names}


def test_a_copy_of_a_raised_pod_is_never_lowered_even_under_the_same_name(
    cluster, served, namespace, admit
):
    api = cluster.api
    with ExitStack() as stack:
        stack.callback(api.delete, api.create(node("only", "4", "1100Mi")))
        wait_for(lambda: admit()[0] == "1100Mi", "the node")
        copy = api.create(pod(container(memory="1Mi"), namespace=namespace), dry_run=True)
        copy["spec"]["containers"].append(container("added", memory="500Mi"))
        assert figures_in(api.create(copy, dry_run=True), "memory") == "1100Mi"


def test_a_burst_of_raises_stays_within_the_quota_s_share(cluster, served, namespace, admit):
    api = cluster.api
    api.patch(f"/api/v1/namespaces/{namespace}", team(namespace, quota_share="0.8"))

    def create(number):
        manifest = pod(container(memory="100Mi/2Gi"), namespace=namespace)
        manifest["metadata"]["name"] += str(number)
        return api.create(manifest)

    with cluster.controller_manager(["resourcequota"]), ThreadPoolExecutor(6) as pool:
        path = object_path(api.create(quota({"requests.memory": "4000Mi"}, namespace=namespace)))
        wait_for(lambda: api.get(path)["status"].get("used"), "the quota to bind")
        created = list(pool.map(create, range(6)))
        requests = sorted(figures_in(each, "memory").removesuffix("/2Gi") for each in created)
        assert requests == ["100Mi"] * 3 + [RAISED] * 2 + ["800Mi"]
        list(pool.map(api.delete, created))
        wait_for(lambda: admit("100Mi/2Gi")[0] == f"{RAISED}/2Gi", "the room to be free again")


def test_a_burst_that_just_fits_its_quota_is_admitted_whole(cluster, served, namespace):
    api, hard = cluster.api, {"requests.memory": "5000Mi", "limits.memory": "55000Mi"}

    def create(number):
        manifest = pod(container(memory="100Mi/1100Mi"), namespace=namespace)
        manifest["metadata"]["name"] += str(number)
        return api.create(manifest)

    with cluster.controller_manager(["resourcequota"]), ThreadPoolExecutor(10) as pool:
        path = object_path(api.create(quota(hard, namespace=namespace)))
        wait_for(lambda: api.get(path)["status"].get("used"), "the quota to bind")
        created = list(pool.map(create, range(50)))
        assert api.get(path)["status"]["used"] == hard
        list(pool.map(api.delete, created))
    assert [figures_in(each, "memory") for each in created] == ["100Mi/1100Mi"] * 50
    assert served.metric("trims_total", bound="quota") >= 50


def test_a_pod_with_no_room_for_our_annotations_is_admitted_as_written(admit):
    assert admit(annotations={"a": "é" * (128 * 1024 - 200)})[0] == RAISED
    memory, warnings = admit(annotations={"a": "é" * (128 * 1024 - 20)})
    assert (memory, "limit on annotations" in warnings) == ("1Mi", True)


def test_a_mistyped_opt_out_reaches_the_author_as_a_warning(admit):
    memory, warnings = admit(annotations={"pod-scaler/scale": "no\n"})
    assert (memory, "pod-scaler/scale is" in warnings) == ("1Mi", True)


class Injector(BaseHTTPRequestHandler):
    """Another webhook, which puts a container without resources in front."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        patch = [{"op": "add", "path": "/spec/containers/0", "value": container("injected")}]
        response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch"}
        response["patch"] = b64encode(json.dumps(patch).encode()).decode()
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review | {"response": response}).encode())


@contextmanager
def injector(cluster, directory, name):
    """Webhooks are called in the order of their configurations' names."""
    pair, context = cluster.authority.server(directory), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pair.cert_file, pair.key_file)
    with ThreadingHTTPServer((LOOPBACK, 0), Injector) as server, ExitStack() as stack:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        stack.callback(server.shutdown)
        kind = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
        (ours,) = cluster.api.get(kind)["items"]
        url = f"https://{LOOPBACK}:{server.server_port}"
        ca = b64encode(cluster.authority.cert_file.read_bytes()).decode()
        hook = ours["webhooks"][-1] | {"clientConfig": {"url": url, "caBundle": ca}}
        hook |= {"reinvocationPolicy": "Never", "failurePolicy": "Ignore"}
        manifest = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}}
        manifest |= {"kind": "MutatingWebhookConfiguration", "webhooks": [hook]}
        stack.callback(cluster.api.delete, cluster.api.create(manifest))
        yield


def create_injected(cluster, directory, name, manifest):
    def injected():
        created = cluster.api.create(manifest, dry_run=True)
        return len(created["spec"]["containers"]) == 2 and created

    with injector(cluster, directory, name):
        return wait_for(injected, "the injector")


@pytest.mark.parametrize("name", ["a-before-us", "z-after-us"])
def test_an_injected_container_is_sized_within_the_defaults_that_it_gets(
    cluster, served, namespace, tmp_path, name
):
    defaults = {"default": {"memory": "1100Mi"}, "defaultRequest": {"memory": "2Mi"}}
    cluster.api.create(limit_range(namespace=namespace, **defaults))

    created = create_injected(
        cluster, tmp_path, name, pod(container(memory="1Mi/8Gi"), namespace=namespace)
    )
    assert figures_in(created, "memory") == f"{RAISED}/8Gi"
    assert figures_in(created, "memory", "injected") == "1100Mi/1100Mi"
    original = json.loads(created["metadata"]["annotations"]["pod-scaler/original"])
    assert original["main"]["requests"] == {"memory": "1Mi"}


def test_a_raise_that_filled_the_pod_makes_room_for_a_container_injected_after_it(
    cluster, served, namespace, tmp_path
):
    cluster.api.create(limit_range(namespace=namespace, defaultRequest={"memory": "24Mi"}))
    whole = {"requests": {"memory": "1Gi"}}
    manifest = pod(container(memory="1Mi"), namespace=namespace, resources=whole)
    created = create_injected(cluster, tmp_path, "z-after-us", manifest)
    assert (figures_in(created, "memory"), figures_in(created, "memory", "injected")) == (
        "1000Mi",
        "24Mi",
    )

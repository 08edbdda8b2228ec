"""A Job under a quota, with the real controllers and two replicas of the webhook."""

import json
import ssl
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle

import pytest

from e2e.processes import LOOPBACK, wait_for
from e2e.servers.kube_api import object_path
from e2e.synthetic.pods import MI, amount
from tests.admission.webhook import serving_kill
from tests.e2e.admission.test_bounds import RIGHTS
from tests.sizing.plan.pods import container, pod, quota, team

JOBS = {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["list"]}


class Service(BaseHTTPRequestHandler):
    """Hands each review to the next replica."""

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = next(self.server.replicas).post(json=review).content
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(answer)


@pytest.fixture(scope="module", autouse=True)
def replicas(cluster, tmp_path_factory):
    flags = "--kubeconfig", cluster.service_account_kubeconfig("replicas", [*RIGHTS, JOBS])
    pair = cluster.authority.server(tmp_path_factory.mktemp("service"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pair.cert_file, pair.key_file)
    with ThreadingHTTPServer((LOOPBACK, 0), Service) as server, ExitStack() as stack:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        hooks = [serving_kill(tmp_path_factory.mktemp("hook"), *flags) for _ in "ab"]
        server.replicas = cycle([*map(stack.enter_context, hooks)])
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        stack.callback(server.shutdown)
        url = f"https://{LOOPBACK}:{server.server_port}"
        stack.enter_context(cluster.mutating_webhook(url, cluster.authority.cert_file))
        stack.enter_context(cluster.controller_manager(["resourcequota", "job"]))
        yield


def figures_mib(api, namespace, memory, hard, pods=6, at_least=6, side="requests"):
    """Starts a Job, and returns its pods' requests or limits once so many exist."""
    path = object_path(api.create(quota({f"{side}.memory": hard}, namespace=namespace)))
    wait_for(lambda: api.get(path)["status"].get("used"), "the quota to bind")
    template = pod(container(memory=memory), restartPolicy="Never")
    template = {"metadata": {"labels": {"job": "build"}}, "spec": template["spec"]}
    metadata = {"name": "build", "namespace": namespace}
    spec = {"parallelism": pods, "completions": pods, "template": template}
    job = api.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})
    try:
        wait_for(lambda: api.get(object_path(job))["status"].get("active", 0) >= at_least, "pods")
    finally:
        created = api.get(f"/api/v1/namespaces/{namespace}/pods")["items"]
        api.patch(object_path(job), {"spec": {"suspend": True}})
    resources = [each["spec"]["containers"][0]["resources"] for each in created]
    return sorted(amount(each[side]["memory"]) // MI for each in resources)


@pytest.mark.parametrize("hard_mib", [1800, 2100, 3600, 20_000])
@pytest.mark.parametrize(("share", "memory"), [("0.8", "300Mi/2Gi"), ("0", "300Mi/500Mi")])
def test_a_job_that_fits_as_written_has_no_pod_refused(cluster, namespace, share, memory, hard_mib):
    api = cluster.api
    api.patch(f"/api/v1/namespaces/{namespace}", team(namespace, quota_share=share))
    requests = figures_mib(api, namespace, memory, f"{hard_mib}Mi")
    events = api.get(f"/api/v1/namespaces/{namespace}/events")["items"]
    assert not [event for event in events if "exceeded quota" in event["message"]]
    assert requests[-1] >= min(hard_mib // 6, 1200)


def test_a_job_that_its_quota_holds_back_anyway_still_outgrows_a_kill(cluster, namespace):
    assert figures_mib(cluster.api, namespace, "300Mi/500Mi", "3000Mi", 20, 1)[-1] == 1200


def test_so_does_one_that_fills_its_quota_exactly(cluster, namespace):
    limits = figures_mib(cluster.api, namespace, "300Mi/1000Mi", "6000Mi", 6, 3, "limits")
    assert 1500 in limits

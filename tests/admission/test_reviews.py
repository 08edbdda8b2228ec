"""Answers to good, odd and broken reviews."""

import http.client
import json
import socket
import ssl
import time
from contextlib import ExitStack
from itertools import accumulate, pairwise
from random import Random
from urllib.parse import urlsplit

import pytest

from e2e.processes import wait_for
from e2e.synthetic.pods import MI
from e2e.synthetic.reviews import patched, review_of
from tests.admission.webhook import RAISED, serving_kill
from tests.paths import DATA
from tests.sizing.plan.pods import container, figures_in, pod

REAL_REVIEWS = sorted((DATA / "admission-reviews").iterdir())


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving_kill(tmp_path_factory.mktemp("webhook")) as running:
        yield running


def unchanged(response, uid):
    """Checks the whole envelope, and returns its warnings."""
    answer = response.json()
    warnings = answer["response"].pop("warnings", [])
    assert (response.status_code, response.headers["content-type"]) == (200, "application/json")
    assert answer == {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "response": {"uid": uid, "allowed": True},
    }
    return warnings


@pytest.mark.parametrize(
    "resources", [None, {}, {"requests": None}, {"requests": {"example.com/gpu": 1}, "claims": []}]
)
def test_the_patch_adds_what_is_missing_and_touches_nothing_else(served, resources):
    manifest = pod(container(resources=resources, unknown="kept"), annotations={"a/b": "c"})
    raised = patched(manifest, served.answer(manifest))
    requests = ((resources or {}).get("requests") or {}) | {"memory": RAISED}
    expected = (resources or {}) | {"requests": requests}
    assert raised["spec"] == pod(container(resources=expected, unknown="kept"))["spec"]
    assert [*raised["metadata"]["annotations"]] == [
        "a/b",
        "pod-scaler/workload",
        "pod-scaler/original",
        "pod-scaler/raised",
    ]


@pytest.mark.parametrize("path", REAL_REVIEWS, ids=lambda path: path.stem)
def test_reviews_as_a_real_api_server_sent_them_are_read(served, path):
    uid = json.loads(path.read_text())["request"]["uid"]
    assert unchanged(served.post(data=path.read_bytes()), uid) == []


@pytest.mark.parametrize(
    "fields",
    [
        {"operation": "UPDATE"},
        {"operation": "DELETE", "object": None},
        {"subResource": "binding"},
        {"subResource": "binding", "object": {"target": {"name": "node"}}},
        {"kind": {"group": "apps", "version": "v1", "kind": "Deployment"}},
    ],
)
def test_only_the_creation_of_a_pod_is_acted_on(served, fields):
    review = review_of(pod(container()), uid="u", **fields)
    assert unchanged(served.post(json=review), "u") == []


def body_of(manifest):
    return json.dumps(review_of(pod(), uid="u", object=manifest)).encode()


MALFORMED = {
    "empty": (b"", ""),
    "not json": (b"\xff<html>", ""),
    "no request": (b"{}", ""),
    "cut short": (body_of(pod(container()))[:-30], "u"),
    "no object": (body_of(None), "u"),
    "wrong type": (body_of(pod(container(), containers="x")), "u"),
    "bad quantity": (body_of(pod(container(memory="lots\n\x1b"))), "u"),
    "deep nesting": (body_of("X").replace(b'"X"', b"[" * 500_000 + b"]" * 500_000), "u"),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_review_is_allowed_with_a_warning_and_counted(served, name):
    body, uid = MALFORMED[name]
    before = served.metric("reviews_total", outcome="error", reason="malformed")
    (warning,) = unchanged(served.post(data=body), uid)
    assert warning.isprintable()
    assert "cannot be read" in warning
    assert served.metric("reviews_total", outcome="error", reason="malformed") == before + 1


def test_a_large_pod_is_raised_like_any_other(served):
    manifest = pod(container(args=["x" * 2 * MI]), annotations={"big": "x" * 200_000})
    assert figures_in(patched(manifest, served.answer(manifest)), "memory") == RAISED


def connect(served):
    address = urlsplit(served.hook.url)
    plain = socket.create_connection((address.hostname, address.port), timeout=10)
    context = ssl.create_default_context(cafile=served.hook.ca_file)
    return context.wrap_socket(plain, server_hostname=address.hostname)


def head(length):
    return b"POST /pods HTTP/1.1\r\nHost: webhook\r\nContent-Length: %d\r\n\r\n" % length


def test_a_body_over_7_mib_is_refused_before_it_is_sent(served):
    with connect(served) as connection:
        connection.sendall(head(7 * MI + 1))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def answers_on(connection):
    """Yields the status and body of each response, until the connection is closed."""
    with connection.makefile("rb") as stream:
        while status := stream.readline():
            length = int(http.client.parse_headers(stream).get("content-length", 0))
            yield int(status.split()[1]), stream.read(length)


def request_for(uid, header=b"", **fields):
    body = json.dumps(review_of(pod(container(**fields)), uid=uid)).encode()
    return head(len(body)).replace(b"Host", header + b"Host") + body


@pytest.mark.parametrize("seed", range(12))
def test_requests_are_answered_in_order_however_they_are_cut_or_pipelined(served, seed):
    draw = Random(seed)
    kinds = [{}, {}, {}, {"args": ["x" * 70_000]}, {"header": b"Expect: 100-continue\r\n"}]
    requests = [request_for(str(number), **draw.choice(kinds)) for number in range(8)]
    requests += [b"GET /pods HTTP/1.1\r\n\r\n", request_for("8", b"Connection: close\r\n")]
    sent = b"".join(requests)
    ends = [*accumulate(map(len, requests))]
    cuts = sorted({0, len(sent), *draw.sample(ends, 6), *draw.sample(range(len(sent)), seed)})
    with connect(served) as connection:
        for start, end in pairwise(cuts):
            connection.sendall(sent[start:end])
            time.sleep(0.003)
        answers = [answer for answer in answers_on(connection) if answer[0] != 100]
    assert answers.pop(8)[0] == 404
    reviews = [json.loads(body) for _, body in answers]
    assert [review["response"]["uid"] for review in reviews] == [*map(str, range(9))]
    assert {figures_in(patched(pod(container()), each), "memory") for each in reviews} == {RAISED}


def test_a_request_does_not_take_on_the_method_or_the_close_of_the_one_behind_it(served):
    with connect(served) as connection:
        connection.sendall(request_for("first") + b"GET /pods HTTP/1.0\r\n\r\n")
        assert [status for status, _ in answers_on(connection)] == [200, 404]


def test_reviews_that_arrive_together_each_get_their_own_answer_and_count_once(served):
    before = served.metric("review_duration_seconds_count")
    with ExitStack() as stack:
        connections = [stack.enter_context(connect(served)) for _ in range(20)]
        for number, connection in enumerate(connections):
            connection.sendall(request_for(str(number), memory="1Mi" if number % 3 else "lots"))
        answers = [json.loads(next(answers_on(each))[1])["response"] for each in connections]
    expected = [(str(number), bool(number % 3)) for number in range(20)]
    assert [(answer["uid"], "patch" in answer) for answer in answers] == expected
    assert served.metric("review_duration_seconds_count") == before + 20


def test_a_body_of_unstated_length_is_refused_once_it_passes_7_mib(served):
    assert served.post(data=(b" " * MI for _ in range(8))).status_code == 413
    assert served.post(data=(b" " * MI for _ in range(7))).status_code == 200


def test_slow_and_idle_clients_stall_no_review_and_hold_little_memory(served):
    with ExitStack() as stack:
        for start in [b"", b"POST /po", head(5000) + b"{"] * 10 + [
            head(7 * MI) + b" " * 6 * MI
        ] * 4:
            stack.enter_context(connect(served)).sendall(start)
        assert served.memory() == RAISED
        assert wait_for(lambda: served.metric("reviews_total", reason="busy"), "a refusal") == 1


def test_a_client_that_hangs_up_is_no_fault_of_ours(served):
    before = [served.metric("reviews_total", reason=name) for name in ("hung_up", "malformed")]
    with connect(served) as connection:
        connection.sendall(head(5000) + b"{")
    wait_for(lambda: served.metric("reviews_total", reason="hung_up") > before[0], "the count")
    assert served.metric("reviews_total", reason="malformed") == before[1]


def test_pods_of_one_job_each_get_the_answer_that_is_their_own(served):
    opted_out = {"pod-scaler/scale": "false"}
    pods = [pod(container(), annotations=given) for given in (None, {"a": "b"}, opted_out, None)]
    pods += [pod(container(memory="1Mi/5Gi")), pod(container(), tolerations=[{"key": "k" * 5000}])]
    raised = [patched(manifest, served.answer(manifest)) for manifest in pods]
    expected = [RAISED, RAISED, "", RAISED, f"{RAISED}/5Gi", RAISED]
    assert [figures_in(each, "memory") for each in raised] == expected
    assert raised[1]["metadata"]["annotations"]["a"] == "b"


def test_other_paths_are_not_found(served):
    assert served.session.get(served.hook.url).status_code == 404


def test_a_raise_is_counted_and_logged_but_not_that_of_a_dry_run(served):
    before = served.metric("added_memory_bytes_total", field="requests", mode="enforce")
    served.answer(pod(container(memory="200Mi"), namespace="dry"), dryRun=True)
    served.answer(pod(container(memory="200Mi"), namespace="logged"))
    assert served.metric("added_memory_bytes_total", field="requests") == before + 1000 * MI
    assert served.metric("review_duration_seconds_count") >= 2

    wait_for(lambda: "logged/build" in served.hook.process.log(), "the log line")
    line = json.loads(served.hook.process.log().splitlines()[-1])
    assert line["raises"] == {"main": {"requests": {"memory": RAISED}}}
    assert "dry/build" not in served.hook.process.log()


def test_each_trim_is_counted_once_however_often_the_metrics_are_read(served):
    before = served.metric("trims_total", bound="limit")
    for _ in range(2):
        served.answer(pod(container(memory="1Mi/1100Mi")))
    assert [served.metric("trims_total", bound="limit") for _ in range(2)] == [before + 2] * 2


def test_audit_mode_annotates_once_and_changes_nothing(tmp_path):
    manifest = pod(container(memory="1Mi"))
    with serving_kill(tmp_path, admission={"mode": "audit"}) as auditing:
        audited = patched(manifest, auditing.answer(manifest))
        assert "patch" not in auditing.answer(audited)["response"]
    assert audited["spec"] == manifest["spec"]
    proposed = json.loads(audited["metadata"]["annotations"]["pod-scaler/proposed"])
    assert proposed == {"main": {"requests": {"memory": RAISED}}}

"""Pod facts from either exporter, kills and memory are read rightly, however time is cut."""

import gc
import json
from contextlib import closing

import pytest
from msgspec.structs import asdict

from e2e.config import write_config
from e2e.processes import run_pod_scaler
from e2e.servers.prometheus import prometheus
from e2e.synthetic.pods import GI, MI
from pod_scaler.clients.prometheus import http, window_size
from pod_scaler.clients.prometheus.client import Prometheus
from pod_scaler.config.load import load_config
from pod_scaler.config.source import Source
from pod_scaler.producer.join.pods import Pod
from pod_scaler.producer.join.window import read_window
from pod_scaler.sizing.history.execution import Ending
from pod_scaler.sizing.keys.keyer import Workload
from tests.e2e.producer.cycles import SUITE_RULE, T0, config_for, produce, published, stored
from tests.e2e.producer.evidence import END, START, evidence_series, of, pod

RULES = [SUITE_RULE, {"name": "owned", "keys": [{"name": "suite", "from": "owner:ReplicaSet"}]}]


def config_of(store, server, **settings):
    defaults = {"workloads": RULES, "history": {"lookback": "1h"}}
    return config_for(store, server.url, **defaults | settings)


def by_suite(config):
    found = {}
    for id_, executions in stored(config).items():
        found.setdefault(Workload.from_id(id_).key["suite"], []).extend(executions)
    assert all(len(executions) == 1 for executions in found.values())
    return {suite: run for suite, [run] in found.items()}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with prometheus(tmp_path_factory.mktemp("prometheus")) as server:
        server.write(evidence_series())
        yield server


@pytest.fixture(scope="module")
def reference(server, tmp_path_factory):
    config = config_of(tmp_path_factory.mktemp("store"), server)
    assert produce(config, END)
    return config


@pytest.fixture(scope="module")
def runs(reference):
    return by_suite(reference)


@pytest.mark.parametrize(
    "suite",
    [
        *("state", "watch", "both", "openshift", "no-uid", "watch-late", "watch-gone"),
        *("wrong", "all-wrong", "wrong-and-right", "azure"),
    ],
)
def test_every_way_of_scraping_gives_the_same_run(runs, suite):
    run = runs[suite]
    assert (run.namespace, run.pod, run.container) == ("default", suite, "main")
    assert (run.ending, run.killed_limit) == (Ending.OOM_KILLED, GI)
    assert (run.memory.histogram.samples, run.cpu.histogram.peak) == (40, 0.56)
    assert (run.memory.request, run.memory.written_request) == (512 * MI, 256 * MI)
    assert (run.cpu.request, run.cpu.limit, run.limits_unknown) == (2000, None, False)
    assert run.outside_bytes is None


def test_a_run_too_short_for_any_sample_counts_with_its_kill(runs):
    run = runs["brief"]
    assert (run.sampled, run.killed_ms, run.killed_limit) == (False, (START + 5) * 1000, GI)


def test_a_container_that_was_stopped_did_not_fail(runs):
    assert runs["stopped"].ending is Ending.STOPPED


def test_the_watch_decides_the_key_and_other_labels_are_kept_for_later_rules(runs):
    assert runs["retagged"].tags == {"label_suite": "retagged", "label_team": "red"}
    assert "a-later-value" not in runs


def test_the_watchs_last_record_decides_the_amounts_of_a_resized_container(runs):
    assert runs["shrunk"].cpu.request == 2000


def test_the_watch_tells_namesakes_apart_where_usage_has_no_uid(runs):
    found = [(runs[s].ending, runs[s].memory.histogram.samples) for s in ("reused", "reused2")]
    assert found == [(Ending.COMPLETED, 40), (Ending.OOM_KILLED, 40)]


def test_a_selector_on_namespaces_applies_to_the_pods_that_the_watch_reports(server):
    def watched(selector):
        with closing(Prometheus(Source(name="a", url=server.url, selector=selector))) as client:
            return read_window(client, (T0 * 1000, END * 1000), ()).watched

    assert watched('namespace="default",pod=~"pod|brief"') == 1
    assert watched('namespace="pod-scaler"') == 0


def test_an_owner_is_known_by_its_kind_in_lower_case(runs):
    assert runs["web"].pod == "owned"


@pytest.mark.parametrize(
    ("suite", "limit"),
    [
        *[(s, GI) for s in ("resized", "resized-dated", "child", "child-watched", "child-early")],
        *[(s, 8 * GI) for s in ("killed-again", "resized-first")],
    ],
)
def test_a_kill_has_the_limit_of_its_own_time(runs, suite, limit):
    assert (runs[suite].ending, runs[suite].killed_limit) == (Ending.OOM_KILLED, limit)


def test_a_counter_of_oom_events_that_stays_at_0_is_no_kill(runs):
    assert runs["heap"].ending is Ending.COMPLETED


@pytest.mark.parametrize(
    ("suite", "least", "most"),
    [
        *[(suite, 300 * MI, 1.5 * GI) for suite in ("backup", "backup-old", "backup-rss")],
        *[(suite, 20 * GI, 21.5 * GI) for suite in ("heap", "tmpfs", "tmpfs-old")],
        ("cache-then-tmpfs", 8 * GI, 8.5 * GI),
        ("tmpfs-beside-cache", 8 * GI, 8.5 * GI),
        ("tmpfs-without-limit", 20 * GI, 21.5 * GI),
        ("active-cache", 300 * MI, 1.5 * GI),
    ],
)
def test_only_page_cache_counts_as_reclaimable(runs, suite, least, most):
    assert least <= runs[suite].unreclaimable_bytes <= most


def test_page_cache_is_not_reserved_and_a_tmpfs_is(server, tmp_path):
    settings = {"workloads": RULES, "history": {"lookback": "1h"}}
    config = write_config(tmp_path / "config.yaml", tmp_path / "store", server.url, **settings)
    assert produce(load_config(config), END)
    found = json.loads(run_pod_scaler("recommend", "--config", config, "-o", "json").stdout)
    requests = {w["key"]["suite"]: w["memory"]["request_bytes"] for w in found["workloads"]}
    assert requests["backup"] <= 4 * GI < 20 * GI < requests["tmpfs"]


def test_a_run_is_marked_if_the_watch_saw_that_it_reads_its_request(runs):
    assert [suite for suite, run in runs.items() if run.reads_request] == ["downward"]


def test_without_rss_nothing_counts_as_reclaimable(runs):
    assert runs["no-rss"].unreclaimable_bytes is None


@pytest.mark.parametrize("suite", ["dind", "dind-wrong"])
def test_memory_outside_a_pods_containers_is_seen(runs, suite):
    assert runs[suite].outside_bytes == pytest.approx(6 * GI, rel=0.01)


def test_a_missing_amount_is_unset_only_once_the_source_has_exported_some(runs):
    assert (runs["early"].requests_unknown, runs["early"].limits_unknown) == (True, True)
    assert (runs["unset"].requests_unknown, runs["unset"].limits_unknown) == (False, False)


def test_other_resources_are_kept_beside_the_watchs_amounts(runs):
    expected = {"requests.nvidia_com_gpu": "1", "limits.nvidia_com_gpu": "1"}
    assert runs["gpu"].other_resources == expected


@pytest.mark.parametrize(("cuts", "window_s"), [((905, 925, 1810), 3600), ((), 470)])
def test_any_split_into_windows_and_cycles_gives_the_same_result(
    server, reference, tmp_path, monkeypatch, cuts, window_s
):
    monkeypatch.setattr(window_size, "FIRST_WINDOW_MS", window_s * 1000)
    monkeypatch.setattr(window_size, "MAX_WINDOW_MS", window_s * 1000)
    config = config_of(tmp_path, server)
    for until_s in (*(T0 + cut for cut in cuts), END):
        assert produce(config, until_s)
    found = by_suite(config)
    differences = [
        (suite, field, value, getattr(found[suite], field))
        for suite, run in by_suite(reference).items()
        for field, value in asdict(run).items()
        if value != getattr(found[suite], field)
    ]
    assert not differences
    assert published(config) == published(reference)


def test_huge_labels_and_annotations_neither_fail_a_source_nor_reach_the_store(
    new_prometheus, tmp_path, monkeypatch
):
    monkeypatch.setattr(http, "MAX_RESPONSE_BYTES", MI)
    node, labels = "workflows.argoproj.io/node-name", {f"k{n}": "v" * 63 for n in range(3000)}
    pods = [pod(f"argo-{n}", labels={}, annotations={node: "n" * 250_000}) for n in range(8)]
    pods += [pod(f"wide-{n}", labels=labels | {"suite": "wide"}) for n in range(8)]
    plain = pod("plain", namespace="other", labels={"suite": "plain", "team": "red"})
    server = new_prometheus(of(*pods, plain, without=["kube_pod_created"]))
    config = config_of(tmp_path, server, workloads=[SUITE_RULE, {"preset": "argo"}])
    assert produce(config, END)
    found = sorted((len(runs), *runs[0].tags.values()) for runs in stored(config).values())
    assert found == [(1, "plain", "red"), (8, "n" * 512), (8, "wide")]


def test_the_watch_and_cadvisor_alone_give_every_job_of_the_fleet_the_same_runs(
    fleet, new_prometheus, tmp_path
):
    pods = [fleet.runs[job][-1] for job in fleet.runs]
    found = []
    for options in ({}, {"kube_state": False, "watch_replicas": 2}):
        server = new_prometheus(of(*pods, **options))
        history = {"lookback": "8d"}
        config = config_for(tmp_path / str(len(found)), server.url, workloads=None, history=history)
        assert produce(config, fleet.end_s + 600)
        found.append({id_: [e.ending for e in runs] for id_, runs in stored(config).items()})
    assert found[0] == found[1]
    assert len({Workload.from_id(id_).rule for id_ in found[0]}) >= 8


def test_a_windows_pods_are_freed_without_the_garbage_collector(server):
    gc.collect()
    gc.disable()
    try:
        with closing(Prometheus(Source(name="build01", url=server.url))) as client:
            assert read_window(client, (T0 * 1000, END * 1000), ()).parts
        assert not [one for one in gc.get_objects() if type(one) is Pod]
    finally:
        gc.enable()

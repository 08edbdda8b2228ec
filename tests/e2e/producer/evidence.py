"""Pods whose facts come from several exporters, or whose metrics are easy to misread."""

import json
from dataclasses import replace

import numpy as np

from e2e.synthetic.metrics import scraped
from e2e.synthetic.pod_watch import CONTAINER_INFO, POD_INFO
from e2e.synthetic.pods import GI, MI, Container, Owner, Pod
from e2e.synthetic.series import Series
from tests.e2e.producer.cycles import T0

END = T0 + 3600
START = T0 + 600
LIMITS = "kube_pod_container_resource_limits"
LAST = "kube_pod_container_status_last_terminated"
OOM_EVENTS = "container_oom_events_total"
ACTIVE_FILE = "container_memory_total_active_file_bytes"
MAIN = Container(
    duration_s=1200, requests={"cpu": "2", "memory": "512Mi"}, limits={"memory": "1Gi"}
)
KILLED = replace(MAIN, ending="OOMKilled")
ORIGINAL = {"pod-scaler/original": json.dumps({"main": {"requests": {"memory": "256Mi"}}})}
EXPORTER = {"namespace": "monitoring", "pod": "exporter", "container": "exporter"}


def pod(suite, container=MAIN, start_s=START, **fields):
    return Pod(suite, start_s, [container], **{"labels": {"suite": suite}} | fields)


def of(*pods, without=(), **options):
    return [s for s in scraped(pods, **options) if not s.name.startswith(tuple(without))]


def without_honor_labels(series):
    """Renames the labels that a scrape of another target would. Empty ones are no labels."""
    renamed = {f"exported_{name}": series.labels.get(name, "") for name in EXPORTER}
    return series.with_labels(**renamed, **EXPORTER, job="wrong")


def in_lower_case(series):
    return replace(series, labels={name: value.lower() for name, value in series.labels.items()})


def relabelled(series, **labels):
    return [s.with_labels(**labels) for s in series]


def changed(series, value, chosen):
    return replace(series, values=np.where(chosen & ~np.isnan(series.values), value, series.values))


def resized(series, at_s):
    """Shows a memory limit of 8Gi from this time on."""
    for one in series:
        if one.name == LIMITS:
            yield changed(one, 8 * GI, one.times_ms >= at_s * 1000)
        elif one.name == CONTAINER_INFO:
            yield one.within(0, at_s)
            yield one.with_labels(memory_limit_bytes=str(8 * GI)).within(at_s, END)
        else:
            yield one


def restarted(one, *kills_s, timestamps):
    """The status of a container that was killed at these times, and ran on."""
    names = {"namespace": "default", "pod": one.name, "uid": one.uid, "container": "main"}
    times_s = np.arange(kills_s[0] + -kills_s[0] % 30, one.end_s, 30)
    yield Series.of(f"{LAST}_reason", names | {"reason": "OOMKilled"}, times_s * 1000, 1)
    if timestamps:
        latest_s = np.array(kills_s)[np.searchsorted(kills_s, times_s) - 1]
        yield Series.of(f"{LAST}_timestamp", names, times_s * 1000, latest_s)


def ways_of_scraping():
    """The same killed and raised pod, as each kind of installation shows it."""

    def killed(suite, **options):
        return of(pod(suite, replace(KILLED, cpu_cores=0.55), annotations=ORIGINAL), **options)

    yield from killed("state")
    yield from killed("watch", kube_state=False, watch_replicas=1)
    yield from killed("both", watch_replicas=2)
    yield from killed("openshift", watch_replicas=2, without=["kube_pod_ann", "kube_pod_created"])
    for one in killed("no-uid", watch_replicas=1):
        yield one.with_labels(uid="", id="")
    for one in killed("watch-late", watch_replicas=1):
        yield one.within(START + 700, END) if one.name.startswith("pod_scaler") else one
    for one in killed("watch-gone", watch_replicas=1):
        yield one.within(0, START + 700) if one.name.startswith("pod_scaler") else one
    for one in killed("wrong"):
        yield without_honor_labels(one) if one.name.startswith("kube_") else one
    yield from map(without_honor_labels, killed("all-wrong"))
    for one in killed("wrong-and-right"):
        yield from (one, without_honor_labels(one))
    yield from map(in_lower_case, killed("azure"))


def watched():
    brief = replace(KILLED, duration_s=5)
    yield from of(pod("brief", brief), watch_replicas=2, kube_state=False, without=["container_"])
    for one in of(pod("stopped", replace(MAIN, ending="Error")), watch_replicas=1):
        yield one.with_labels(ending="stopped") if one.labels.get("ending") == "failed" else one
    for one in of(pod("retagged"), watch_replicas=1):
        if one.name == "kube_pod_labels":
            one = one.with_labels(label_suite="a-later-value", label_team="red")
        yield one.within(START + 500, END) if one.name.startswith("pod_scaler") else one
    for one in of(pod("shrunk"), watch_replicas=1):
        if one.name.endswith("_requests") and one.labels["resource"] == "cpu":
            one = changed(one, 4, one.times_ms < (START + 300) * 1000)
        yield one
    for one in of(pod("downward"), watch_replicas=1):
        yield one.with_labels(reads_request="true") if one.name == POD_INFO else one
    first, second = pod("reused"), pod("reused", KILLED, START + 1300, labels={"suite": "reused2"})
    yield from relabelled(of(first, second, watch_replicas=1, kube_state=False), id="", name="")


def kills():
    kill_s = START + 310
    for suite, kills_s, timestamps in (
        ("resized", [kill_s], False),
        ("resized-dated", [kill_s], True),
        ("killed-again", [kill_s, kill_s + 600], True),
    ):
        # The scrape that first shows the kill shows the new limit too.
        yield from resized(of(pod(suite)), kill_s + 5)
        yield from restarted(pod(suite), *kills_s, timestamps=timestamps)
    yield from resized(of(pod("resized-first", KILLED)), kill_s)
    child = replace(MAIN, child_killed_s=310)
    yield from resized(of(pod("child", child), memory_details=True), kill_s + 5)
    alone = of(pod("child-watched", child), memory_details=True, kube_state=False, watch_replicas=1)
    yield from resized(alone, kill_s + 5)
    yield from of(pod("child-early", replace(MAIN, child_killed_s=0)), memory_details=True)


def memory():
    def large(suite, without=(), watch_replicas=0, **parts):
        container = Container(duration_s=1200, **{"memory_bytes": 20 * GI + 300 * MI} | parts)
        options = {"without": without, "watch_replicas": watch_replicas}
        return of(pod(suite, container), memory_details=True, **options)

    old = [ACTIVE_FILE]
    yield from large("backup", cache_bytes=20 * GI)
    yield from large("backup-old", old, cache_bytes=20 * GI)
    only_rss = [*old, "container_memory_cache", "container_memory_usage"]
    yield from large("backup-rss", only_rss, cache_bytes=20 * GI)
    yield from large("no-rss", ["container_memory_rss"], cache_bytes=20 * GI)
    yield from large("heap")
    yield from large("tmpfs", cache_bytes=0, shared_bytes=20 * GI)
    yield from large("tmpfs-old", old, cache_bytes=0, shared_bytes=20 * GI)
    yield from large("cache-then-tmpfs", cache_bytes=[20 * GI, 12 * GI], shared_bytes=[0, 8 * GI])
    mixed = {"cache_bytes": 12 * GI, "shared_bytes": 8 * GI}
    for suite, told in (("tmpfs-beside-cache", str(8 * GI)), ("tmpfs-without-limit", "inf")):
        for one in large(suite, old, watch_replicas=1, **mixed):
            yield one.with_labels(volume_tmpfs_bytes=told) if one.name == POD_INFO else one
    # All of this cache is active, which without the watch's word looks just like a tmpfs.
    yield from large("active-cache", old, watch_replicas=1, cache_bytes=0, shared_bytes=20 * GI)
    yield from of(pod("dind", outside_bytes=6 * GI))
    yield from map(without_honor_labels, of(pod("dind-wrong", outside_bytes=6 * GI)))


def evidence_series():
    yield from (*ways_of_scraping(), *watched(), *kills(), *memory())
    yield from of(pod("gpu", replace(MAIN, limits={"nvidia.com/gpu": "1"})), watch_replicas=1)
    yield from of(pod("early", Container(duration_s=300), T0 + 60))
    yield from of(pod("unset", Container(), START + 2200))
    yield from map(in_lower_case, of(pod("owned", labels={}, owner=Owner("ReplicaSet", "web"))))

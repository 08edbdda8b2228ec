"""The producer's speed, memory, store size and bytes read: `python -m benchmarks.producer`."""

import argparse
import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import requests

from benchmarks import stores
from benchmarks.measure import Cost, await_quiet, cpu_seconds, timed_command
from e2e.config import timestamp, write_config
from e2e.processes import wait_for
from e2e.servers.prometheus import ORDINARY_BLOCKS, Prometheus, prometheus
from e2e.synthetic.cadvisor import CPU, MEMORY
from e2e.synthetic.fleet import DAY_S, HOUR_S
from e2e.synthetic.metrics import scraped
from e2e.synthetic.pods import Container, Pod
from pod_scaler.config.load import load_config
from pod_scaler.sizing.keys.tags import tag_name

_WEEK_S = 7 * DAY_S
# Retention decides how large blocks grow, and every query's cost with them.
AS_DEPLOYED = ORDINARY_BLOCKS, "--storage.tsdb.retention.time=15d"
_PODS_AT_ONCE, _MAX_HEAD_SERIES = 10_000, 800_000
_LEAST = CPU, MEMORY, "kube_pod_labels"
_STEP_S, _STEPS = 60, 550
_KEYS = ",".join(tag_name("label", key) for key in stores.job_labels(0))
_JOIN = f"* on (namespace,pod) group_left({_KEYS}) max by (namespace,pod,{_KEYS}) (kube_pod_labels)"
_REAL = '{container!="POD",container!=""}'
_BASELINE_QUERIES = [
    f"sum by (namespace,pod,container) ({usage}) {_JOIN}"
    for usage in (f"rate({CPU}{_REAL}[3m])", f"{MEMORY}{_REAL}")
]


def invent_pods(count: int, jobs: int, end_s: int) -> Iterator[Pod]:
    random = np.random.default_rng(1)
    duration_s = stores.SAMPLES * stores.SCRAPE_S
    starts_s = np.linspace(end_s - _WEEK_S + 60, end_s - duration_s - 300, count).astype(int)
    chosen = random.integers(jobs, size=count)
    asked = {"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"memory": "8Gi"}}
    for job, start_s, *curves in zip(chosen, starts_s, *stores.usage(chosen, random), strict=True):
        containers = [
            Container(name, cores, memory, duration_s, asked["requests"], asked["limits"])
            for name, cores, memory in zip(stores.CONTAINERS, *curves, strict=True)
        ]
        labels = stores.job_labels(int(job))
        name = f"run-{random.bytes(8).hex()}"
        yield Pod(name, int(start_s), containers, namespace=stores.NAMESPACE, labels=labels)


def fill(server: Prometheus, pods: Iterator[Pod], webhooks: int, labels_only: bool) -> int:
    """Writes the pods' series no faster than Prometheus compacts, and counts their samples."""

    def has_compacted() -> bool:
        status = requests.get(f"{server.url}/api/v1/status/tsdb", timeout=600).json()
        return bool(status["data"]["headStats"]["numSeries"] < _MAX_HEAD_SERIES)

    samples = 0
    while batch := list(islice(pods, _PODS_AT_ONCE)):
        wait_for(has_compacted, "Prometheus to compact", 900)
        series = scraped(batch, memory_details=True, watch_replicas=webhooks)
        samples += server.write(one for one in series if not labels_only or one.name in _LEAST)
    return samples


def download(url: str, end_s: int) -> Cost:
    """Runs the baseline: the Go pod-scaler's joined range queries, with nothing decoded."""
    began_s = time.perf_counter()
    with requests.Session() as session:
        for query in _BASELINE_QUERIES:
            for start_s in range(end_s - _WEEK_S, end_s, _STEP_S * _STEPS):
                last_s = min(start_s + _STEP_S * (_STEPS - 1), end_s)
                form = {"query": query, "start": start_s, "end": last_s, "step": _STEP_S}
                session.post(f"{url}/api/v1/query_range", form, timeout=600).raise_for_status()
    return Cost(time.perf_counter() - began_s, 0, 0)


def _with_server_cpu(server: Prometheus, work: Callable[[], Cost]) -> tuple[Cost, float]:
    before_s = cpu_seconds(server.process.pid)
    return work(), cpu_seconds(server.process.pid) - before_s


def _produce(
    directory: Path, url: str, end_s: int, lookback: str, seed: Path | None = None
) -> Cost:
    """Measures one cycle on a copy of the store `seed`, or on an empty one."""
    store = directory / "store"
    shutil.rmtree(store, ignore_errors=True)
    if seed:
        shutil.copytree(seed, store)
    config = write_config(directory / "config.yaml", store, url, history={"lookback": lookback})
    return timed_command("produce", "--config", config, "--until", timestamp(end_s))


def backfill(directory: Path, server: Prometheus, end_s: int, rounds: int) -> None:
    ours = partial(_produce, directory, server.url, end_s, "7d")
    baseline = partial(download, server.url, end_s)
    results = [[_with_server_cpu(server, work) for work in (baseline, ours)] for _ in range(rounds)]
    (base_s, base_cpu_s), (our_s, our_cpu_s) = (
        (
            statistics.median(cost.seconds for cost, _ in side),
            statistics.median(cpu for _, cpu in side),
        )
        for side in zip(*results, strict=True)
    )
    peak_mib = max(result[1][0].peak_mib for result in results)
    print(f"backfill: {_against(our_s, base_s)} the time; {peak_mib:.0f} MiB")
    print(f"  {base_s / our_s:.2f}x the speed; Prometheus' CPU: {_against(our_cpu_s, base_cpu_s)}")


def _against(own_s: float, other_s: float) -> str:
    return f"{own_s:.1f} s against {other_s:.1f} s, {own_s / other_s:.2f}x"


def short_cycle(
    directory: Path, url: str, end_s: int, workloads: int, runs: int, rounds: int
) -> None:
    seed = directory / f"full-{runs}"
    config = load_config(write_config(directory / "full.yaml", seed, url))
    stores.fill_store(config, workloads, runs, (end_s - 2 * HOUR_S) * 1000)
    size_mib = stores.size_mib(seed)
    print(f"store of {workloads} workloads x {runs} runs: {size_mib:.1f} MiB")
    costs = [
        [_produce(directory, url, end_s, "2h", s) for s in (None, seed)] for _ in range(rounds)
    ]
    empty_s, full_s = (
        statistics.median(c.seconds for c in side) for side in zip(*costs, strict=True)
    )
    peak_mib = max(full.peak_mib for _, full in costs)
    print(f"2-hour cycle, against an empty store: {_against(full_s, empty_s)}; {peak_mib:.0f} MiB")
    # The cycle on an empty store reads the same code.
    read_mib = costs[-1][1].read_mib - costs[-1][0].read_mib
    print(f"  it read {read_mib:.1f} MiB, {read_mib / size_mib:.1%} of the store")


def other_readers(directory: Path, url: str, end_s: int) -> None:
    until = ("--until", timestamp(end_s))
    config = ("--config", directory / "config.yaml")
    print("doctor:", timed_command("doctor", *config, *until))
    since = ("--refetch-since", timestamp(end_s - _WEEK_S))
    print("refetching the week:", timed_command("produce", *config, *until, *since))
    max((directory / "store").rglob("*.parquet"), key=os.path.getsize).write_bytes(b"damaged")
    print("repair of one file:", timed_command("repair", *config))
    print("recommend --prometheus:", timed_command("recommend", "--prometheus", url, *until))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=20_000)
    parser.add_argument("--workloads", type=int, default=30_000)
    parser.add_argument("--runs", type=int, nargs="+", default=[25])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--labels-only",
        action="store_true",
        help="hold only the three metrics that the baseline reads",
    )
    parser.add_argument("--webhooks", type=int, default=0, help="replicas that export pod facts")
    arguments = parser.parse_args()
    end_s = int(time.time()) // HOUR_S * HOUR_S - HOUR_S
    with TemporaryDirectory() as name, prometheus(Path(name), *AS_DEPLOYED) as server:
        jobs = min(arguments.workloads // len(stores.CONTAINERS), arguments.pods // 25 + 1)
        pods = invent_pods(arguments.pods, jobs, end_s)
        samples = fill(server, pods, arguments.webhooks, arguments.labels_only)
        print(f"{arguments.pods} pods, {samples} samples in Prometheus")
        await_quiet(server.process.pid)
        backfill(Path(name), server, end_s, arguments.rounds)
        if not arguments.labels_only:
            other_readers(Path(name), server.url, end_s)
            for runs in arguments.runs:
                short_cycle(
                    Path(name), server.url, end_s, arguments.workloads, runs, arguments.rounds
                )


if __name__ == "__main__":
    main()

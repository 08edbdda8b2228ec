"""The webhook's speed, memory and start-up: `python -m benchmarks.webhook`. Needs wrk."""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import webhook_inputs as inputs
from benchmarks.measure import cpu_seconds, peak_mib, timed_command
from benchmarks.webhook_pods import Pods, scraped_bytes
from e2e.processes import LOOPBACK, Argument, answers, free_port, start
from e2e.servers.certs import Authority
from e2e.servers.control_plane import control_plane
from e2e.servers.kube_api import Api, trusting
from e2e.servers.webhook import Webhook, webhook
from e2e.synthetic.reviews import metric, review_of
from e2e.synthetic.snapshots import publish
from e2e.synthetic.statuses import killed, report
from e2e.tools import ROOT
from pod_scaler.store.backends.opening import open_store
from pod_scaler.store.snapshot.contents import read_snapshot

_CONNECTIONS = 16
# Requests are built beforehand, so that wrk takes as little as it can of the machine.
_SCRIPT = """
local requests, next = {}, 0
function init()
  for pod = 0, %d - 1 do
    local body = string.gsub(string.gsub([[%s]], "%s", pod), "%s", pod %% %d)
    requests[pod] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  next = (next + 1) %% (#requests + 1)
  return requests[next]
end
function done(summary, latency)
  local e = summary.errors
  print(string.format("RESULT %%d %%d %%d %%d", summary.requests, summary.duration,
    latency:percentile(99), e.connect + e.read + e.write + e.status))
end
"""


class Load(NamedTuple):
    per_second: float
    p99_ms: float
    cpu_us: float  # of the server, per review; 0 for a peer


class Target(NamedTuple):
    name: str
    url: str
    pid: int | None


def _script(directory: Path, jobs: int) -> Path:
    path = directory / "reviews.lua"
    path.write_text(_SCRIPT % (max(jobs, 1000), inputs.review_text(), inputs.POD, inputs.JOB, jobs))
    return path


def _cpu_s(pid: int | None) -> float:
    return cpu_seconds(pid) if pid else 0


def _load(target: Target, script: Path, seconds: int) -> Load:
    before_s = _cpu_s(target.pid)
    command = ["wrk", "-t1", f"-c{_CONNECTIONS}", f"-d{seconds}s", f"-s{script}", target.url]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    reviews, duration_us, p99_us, errors = map(int, output.rpartition("RESULT")[2].split())
    if errors or not reviews:
        sys.exit(f"{target.name}: {errors} of {reviews} reviews failed")
    cpu_us = (_cpu_s(target.pid) - before_s) / reviews * 1e6
    return Load(reviews / duration_us * 1e6, p99_us / 1000, cpu_us)


@contextmanager
def _baseline(directory: Path) -> Iterator[Target]:
    authority, port = Authority(directory), free_port()
    pair, url = authority.server(directory), f"https://{LOOPBACK}:{port}"
    command: list[Argument] = [
        *(sys.executable, "-m", "uvicorn", "benchmarks.webhook_baseline:app", "--app-dir", ROOT),
        *("--port", port, "--ssl-certfile", pair.cert_file, "--ssl-keyfile", pair.key_file),
        *("--loop", "uvloop", "--http", "httptools", "--no-access-log"),
    ]
    with start(command, directory / "log") as process, trusting(authority.cert_file) as session:
        process.wait_until(lambda: answers(f"{url}/docs", session))
        yield Target("FastAPI route", f"{url}/pods", process.pid)


def _compare(targets: list[Target], script: Path, seconds: int, rounds: int) -> None:
    """Compares the targets with the first. They take turns, so other load slows all alike."""
    turns = [[_load(target, script, seconds) for target in targets] for _ in range(rounds)]
    medians = [
        Load(*map(statistics.median, zip(*t, strict=True))) for t in zip(*turns, strict=True)
    ]
    print(f"{'':44}{'reviews/s':>10}{'ratio':>8}{'p99 ms':>8}{'CPU us':>8}")
    for target, load in zip(targets, medians, strict=True):
        ratio, cpu = load.per_second / medians[0].per_second, f"{load.cpu_us:.0f}"
        print(
            f"{target.name:44}{load.per_second:10.0f}{ratio:7.2f}x{load.p99_ms:8.1f}"
            f"{cpu if target.pid else '-':>8}"
        )


def _start_s(config_file: Path, *flags: Argument) -> float:
    started = time.perf_counter()
    with webhook(config_file, config_file.parent / "start", *flags):
        return time.perf_counter() - started


def _swap_snapshot(config_file: Path, hooks: list[Webhook]) -> None:
    store = config_file.parent / "store"
    before = [hook.process.log().count("serving a snapshot") for hook in hooks]
    publish(store, read_snapshot(open_store(str(store))).snapshot)
    for hook, count in zip(hooks, before, strict=True):
        hook.process.wait_until(partial(_has_swapped, hook, count))


def _has_swapped(hook: Webhook, loads_before: int) -> bool:
    return hook.process.log().count("serving a snapshot") > loads_before


def _await_pods(hook: Webhook) -> None:
    started = time.perf_counter()
    while not metric(hook.metrics_url, "pod_watch_current"):
        time.sleep(1)
    print(f"ready to all pods listed: {time.perf_counter() - started:.0f} s")
    before_s, started = cpu_seconds(hook.process.pid), time.perf_counter()
    size_mib = scraped_bytes(hook.metrics_url) / 2**20
    seconds, cpu_s = time.perf_counter() - started, cpu_seconds(hook.process.pid) - before_s
    pods = metric(hook.metrics_url, "pod_records")
    print(f"a scrape of {pods:.0f} pods: {size_mib:.1f} MiB, {seconds:.1f} s, {cpu_s:.1f} s CPU\n")


def _kill_to_raise_s(api: Api, hook: Webhook, number: int) -> float:
    """Returns the time from writing a kill in a pod's status to a review that answers it."""
    pod = inputs.pod(f"killed-{number}", str(number))
    api.create(pod)
    with trusting(hook.ca_file) as session:
        started = time.perf_counter()
        report(api, pod, "Failed", test=killed())
        while "patch" not in session.post(hook.url, json=review_of(pod)).json()["response"]:
            time.sleep(0.002)
        return time.perf_counter() - started


def _check_patched(name: str, hook: Webhook) -> None:
    for outcome in ("unchanged", "error"):
        if count := metric(hook.metrics_url, "reviews_total", outcome=outcome):
            sys.exit(f"{name} did not patch every review: {count:.0f} were {outcome}")


def measure(directory: Path, options: argparse.Namespace, stack: ExitStack) -> None:
    full, empty = (inputs.write_config(directory / name) for name in ("full", "empty"))
    jobs = options.workloads // len(inputs.CONTAINERS)
    inputs.fill_store(full, jobs)
    print(f"{options.workloads} workloads; a review of {len(inputs.review_text())} bytes\n")

    starts = [(_start_s(empty), _start_s(full)) for _ in range(options.rounds)]
    empty_s, full_s = map(statistics.median, zip(*starts, strict=True))
    print(f"start to ready: {full_s:.2f} s, {full_s / empty_s:.2f}x an empty store's\n")

    script = _script(directory, jobs)
    hooks = {"pod-scaler": stack.enter_context(webhook(full, directory / "plain"))}
    if options.nodes:
        cluster = stack.enter_context(control_plane(directory / "cluster"))
        inputs.fill_cluster(cluster.api, options.nodes)
        pods = Pods(cluster, options.nodes, jobs, options.matched)
        pods.fill(options.pods)
        flags = ("--kubeconfig", cluster.kubeconfig)
        name = f"pod-scaler, {options.nodes} nodes, {options.pods} pods"
        print(f"start to ready, with {options.nodes} nodes: {_start_s(full, *flags):.2f} s\n")
        hooks[name] = watching = stack.enter_context(webhook(full, directory / "viewing", *flags))
        _await_pods(watching)
        pod = cluster.api.create(inputs.pod("1", "explained"))["metadata"]
        explain = ("explain", f"{pod['namespace']}/{pod['name']}", "--config", full, *flags)
        print(f"explain POD: {timed_command(*explain)}\n")
        stack.enter_context(pods.churning(options.changes, watching.metrics_url))
        churning_since = time.perf_counter()

    targets = [stack.enter_context(_baseline(directory / "baseline"))]
    targets += [Target(name, hook.url, hook.process.pid) for name, hook in hooks.items()]
    targets += [Target(url, url, None) for url in options.peer]
    _compare(targets, script, options.seconds, options.rounds)

    for name, hook in hooks.items():
        _check_patched(name, hook)
    if options.nodes:
        with ThreadPoolExecutor() as pool:
            load = pool.submit(_load, targets[len(hooks)], script, options.seconds)
            delays: list[float] = []
            while not load.done():
                delays.append(_kill_to_raise_s(cluster.api, watching, len(delays)))
        rate = pods.changes / (time.perf_counter() - churning_since)
        print(
            f"\nfrom a kill to a raise, under that load and {rate:.0f} pod changes a second: "
            f"median {statistics.median(delays) * 1000:.0f} ms, at most {max(delays) * 1000:.0f} ms"
        )

    _swap_snapshot(full, [*hooks.values()])
    print("\npeak memory, after the load and a snapshot swap:")
    for name, hook in hooks.items():
        print(f"{name:44}{peak_mib(hook.process.pid):10.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=int, default=30_000)
    parser.add_argument("--nodes", type=int, default=5000, help="and namespaces; 0 for no cluster")
    parser.add_argument("--pods", type=int, default=100_000)
    parser.add_argument("--matched", type=float, default=1, help="the share that a rule matches")
    parser.add_argument("--changes", type=int, default=200, help="of pods, each second")
    parser.add_argument("--seconds", type=int, default=5, help="of load in each turn")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peer", action="append", default=[], help="another webhook's URL")
    options = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("wrk is not installed")
    with TemporaryDirectory() as directory, ExitStack() as stack:
        measure(Path(directory), options, stack)


if __name__ == "__main__":
    main()

"""What the dashboard's queries over a week cost Prometheus: `python -m benchmarks.dashboard`."""

import argparse
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import await_quiet
from benchmarks.producer import AS_DEPLOYED
from e2e.servers.dashboard import TARGET, answers_of, dashboard
from e2e.servers.prometheus import Prometheus, prometheus
from e2e.synthetic.fleet import DAY_S, HOUR_S
from e2e.synthetic.series import Series

_SCRAPE_S = 60
_REPLICAS = 2
# Each counter that a team has, with its own labels.
_COUNTERS = {
    **{name: {} for name in ("runs", "oom_kills", "rescued_retries")},
    **{n: {"mode": "enforce"} for n in ("raised_runs", "added_core_seconds", "added_byte_seconds")},
    "held_back_runs": {"bound": "quota"},
}


def counters(teams: int, end_s: int) -> Iterator[Series]:
    times_s = np.arange(end_s - 7 * DAY_S - HOUR_S, end_s, _SCRAPE_S)
    for replica in range(_REPLICAS):
        target, random = TARGET | {"pod": f"webhook-{replica}"}, np.random.default_rng(1)
        watched = times_s - times_s[0]
        yield Series.of("pod_scaler_watched_seconds_total", target, times_s * 1000, watched)
        for team, (name, own) in product(range(teams), _COUNTERS.items()):
            labels = target | own | {"run_namespace": f"team-{team}", "rule": "job"}
            counts = np.cumsum(random.random(len(times_s)) < 0.05)
            yield Series.of(f"pod_scaler_{name}_total", labels, times_s * 1000, counts)


def measure(server: Prometheus, end_s: int, namespace: str) -> None:
    """Asks for one panel after another. A graph costs about what its total does."""
    seconds = {}
    for panel in dashboard()["panels"]:
        began_s = time.perf_counter()
        answers_of(panel["title"], server, end_s, namespace, "7d")
        seconds[panel["title"]] = time.perf_counter() - began_s
    slowest = max(seconds, key=seconds.__getitem__)
    print(f"  {namespace}: {sum(seconds.values()):.1f} s; {seconds[slowest]:.1f} s for {slowest!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teams", type=int, nargs="+", default=[20, 200])
    end_s = int(time.time()) // HOUR_S * HOUR_S - HOUR_S
    for teams in parser.parse_args().teams:
        with TemporaryDirectory() as name, prometheus(Path(name), *AS_DEPLOYED) as server:
            server.write(counters(teams, end_s))
            await_quiet(server.process.pid)
            print(f"{teams} namespaces")
            for namespace in (".*", "team-1"):
                measure(server, end_s, namespace)


if __name__ == "__main__":
    main()

"""The dashboard's queries, evaluated by a real Prometheus as Grafana would fill them in."""

import numpy as np
import pytest

from e2e.servers.dashboard import TARGET, answers_of, dashboard
from e2e.servers.prometheus import prometheus
from e2e.synthetic.series import Series

HOUR, DAY, GIB = 3600, 86400, 2**30
# By counter and its own labels: what one event adds to it, and which of the runs are such events.
COUNTERS = {
    ("runs", ()): (1, slice(None)),
    ("oom_kills", ()): (1, slice(0, None, 10)),
    ("raised_runs", (("mode", "enforce"),)): (1, slice(0, None, 2)),
    ("raised_runs", (("mode", "audit"),)): (1, slice(1, None, 2)),
    ("rescued_retries", ()): (1, slice(1, None, 20)),
    ("held_back_runs", (("bound", "quota"),)): (1, slice(0, None, 4)),
    ("added_core_seconds", (("mode", "enforce"),)): (2 * HOUR, slice(0, None, 2)),
    ("added_byte_seconds", (("mode", "enforce"),)): (5 * GIB * HOUR, slice(0, None, 2)),
    ("added_core_seconds", (("mode", "audit"),)): (HOUR, slice(1, None, 2)),
}
# What the 200 runs of the namespace `busy` come to, at 0.03 a core-hour and 0.004 a GiB-hour.
BUSY = {
    "Runs": 200,
    "OOM kills": 20,
    "Runs raised": 100,
    "Retries rescued": 10,
    "Cost": 8,
    "Cost if audits were enforced": 3,
    "Kills in 100 runs": 10,
    "Core-hours added": 200,
    "GiB-hours added": 500,
}
# Each process of the webhook: its pod, and when it starts and stops, in seconds of the day.
FLEETS = {
    "one replica": [("a", -HOUR, DAY)],
    "three replicas": [(pod, -HOUR, DAY) for pod in "abc"],
    "a rolling upgrade": [
        *(("a", -HOUR, 40_000), ("b", -HOUR, 40_020)),
        *(("c", 39_990, DAY), ("d", 40_010, DAY)),
    ],
    "a restart": [("a", -HOUR, DAY), ("b", -HOUR, 30_000), ("b", 30_060, DAY)],
    "scaled up and down": [("a", -HOUR, DAY), ("b", 20_000, 60_000), ("c", 25_000, 50_000)],
}


def start_of(fleet):
    return 1_699_920_000 + 3 * DAY * [*FLEETS].index(fleet)


def series_of(fleet):
    random = np.random.default_rng(1)
    ends = {"busy": np.sort(random.uniform(600, DAY - 600, 200)), "quiet": np.array([70_000])}
    for pod, start, stop in FLEETS[fleet]:
        scrapes = np.arange(start + random.integers(1, 30), stop, 30)
        times_ms, target = (start_of(fleet) + scrapes) * 1000, TARGET | {"pod": pod}
        yield Series.of("pod_scaler_watched_seconds_total", target, times_ms, scrapes - start)
        for namespace, times in ends.items():
            for (name, own), (amount, which) in COUNTERS.items():
                counts = np.searchsorted(times[which][times[which] > start], scrapes)
                labels = target | dict(own) | {"run_namespace": namespace, "rule": "job"}
                if (there := counts > 0).any():
                    values = amount * counts[there]
                    yield Series.of(f"pod_scaler_{name}_total", labels, times_ms[there], values)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    with prometheus(tmp_path_factory.mktemp("dashboard")) as server:
        for fleet in FLEETS:
            for series in series_of(fleet):
                server.write([series])
        yield server


@pytest.fixture
def ask(history):
    def ask(title, fleet="three replicas", ago_s=0, **variables):
        return answers_of(title, history, start_of(fleet) + DAY - ago_s, **variables)

    return ask


@pytest.mark.parametrize("fleet", FLEETS)
def test_each_team_gets_its_own_figures_however_many_replicas_count(ask, fleet):
    table = ask("By namespace and rule", fleet)
    busy = {column: rows["job", "busy"] for column, rows in table.items()}
    assert busy == pytest.approx(BUSY, rel=0.02)


def test_a_teams_only_run_counts_and_what_it_lacks_is_zero(ask):
    quiet = {column: rows["job", "quiet"] for column, rows in ask("By namespace and rule").items()}
    assert (quiet["Runs"], quiet["OOM kills"], quiet["Retries rescued"]) == pytest.approx((1, 1, 0))


def test_every_other_panel_answers_for_the_chosen_namespace(ask):
    expected = BUSY | {
        "Runs held back": 50,
        "Kills in 100 runs, over time": 10,
        "Cost, over time": 8,
    }
    for title in {panel["title"] for panel in dashboard()["panels"]} - {"By namespace and rule"}:
        (value,) = ask(title, namespace="busy")["A"].values()
        assert value == pytest.approx(expected[title]), title


def test_the_halves_of_a_period_add_up_to_it(ask):
    halves = [ask("Runs", period="43199s", ago_s=ago_s)["A"][()] for ago_s in (0, DAY // 2)]
    assert sum(halves) == pytest.approx(201)
    assert 80 < halves[0] < 120

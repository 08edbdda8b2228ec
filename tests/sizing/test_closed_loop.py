"""Each cycle, a job runs with what the plan gave it, and that run joins its history."""

import math
import random
from itertools import pairwise
from typing import NamedTuple

import pytest

from e2e.synthetic.pods import GI, MI
from e2e.synthetic.random_pods import node
from e2e.synthetic.snapshots import history_of, run, snapshot_of
from pod_scaler.config.load import parse_config
from pod_scaler.kube.quantity import CPU, MEMORY
from pod_scaler.planner import Planner
from pod_scaler.sizing.history.execution import Ending
from pod_scaler.sizing.plan.bounds import NO_BOUNDS
from pod_scaler.sizing.policy.size import Size, size
from pod_scaler.times import DAY_MS, MINUTE_MS
from tests.sizing.history.executions import retain
from tests.sizing.plan.pods import RULE, cluster_of, container, limit_range, planned_by, pod

CYCLES = 200
CONFIG = parse_config({"workloads": [RULE]}, "test")


class Given(NamedTuple):
    cpu_request: int
    cpu_limit: int
    request: int
    limit: int
    killed: bool = False
    warnings: str = ""
    size: Size | None = None


def loop(
    job,
    cpu,
    memory,
    step_ms=15 * MINUTE_MS,
    exported=True,
    config=CONFIG,
    cycles=CYCLES,
    bounds=NO_BOUNDS,
    reads_request_from=math.inf,
):
    """Runs a pod written with `cpu` and `memory`. `job(cycle, given)` gives a run's keywords."""
    manifest, history, given = pod(container(cpu=cpu, memory=memory)), [], []
    for cycle in range(cycles):
        now_ms = 1000 * DAY_MS + cycle * step_ms
        cutoff_ms = now_ms - config.history.max_age_ms
        if cycle % 7 == 0:  # As compaction does, from time to time.
            history = retain(history, config.history.runs, cutoff_ms)
        snapshot = snapshot_of(config, history_of(config, manifest, {"main": history}), cutoff_ms)
        result = planned_by(Planner(snapshot, config), manifest, bounds)
        own = Given(*amounts(CPU, result(CPU)), *amounts(MEMORY, result(MEMORY)))
        execution = run(**job(cycle, own), ended_ms=now_ms)
        for resource, written in ((CPU, cpu), (MEMORY, memory)):
            measure = execution.measure(resource)
            measure.request, measure.limit = (
                n or None for n in amounts(resource, result(resource))
            )
            if exported and not result.plan.unchanged:
                measure.written_request, measure.written_limit = amounts(resource, written)
        execution.reads_request = cycle >= reads_request_from
        history.append(execution)
        sizes = [size(snapshot.summary(id_), MEMORY, config.policy) for id_ in snapshot.summaries]
        killed = execution.ending is Ending.OOM_KILLED
        given.append(Given(*own[:4], killed, result.warnings, *sizes))
    return given


def amounts(resource, text):
    """The request and the limit in `request/limit`. A missing limit is 0."""
    request, _, limit = text.partition("/")
    return resource.parse(request), resource.parse(limit or 0)


@pytest.fixture(
    params=[
        pytest.param(
            (step_ms, exported, guaranteed),
            id=f"{pace}-{'original-exported' if exported else 'original-unknown'}-{qos}",
        )
        for pace, step_ms in (("quarter-hourly", 15 * MINUTE_MS), ("daily", DAY_MS))
        for exported in (True, False)
        for qos, guaranteed in (("burstable", False), ("guaranteed", True))
    ]
)
def simulate(request):
    """Daily cycles pass max_age twice over, and any pace passes `history.runs`."""
    step_ms, exported, guaranteed = request.param

    def cycles(job, limit=GI, **settings):
        cpu, memory = ("2/2", f"{limit}/{limit}") if guaranteed else ("500m/2", f"64Mi/{limit}")
        return loop(job, cpu, memory, step_ms, exported, **settings)

    return cycles


@pytest.mark.parametrize("samples", ["show the spike", "miss the spike", "are never scraped"])
def test_a_job_that_needs_4x_its_limit_succeeds_by_the_third_cycle_and_for_good(simulate, samples):
    def job(cycle, own):
        seen = {"show the spike": min(4 * GI, own.limit), "miss the spike": 20 * MI}.get(samples)
        return {"memory_bytes": seen, "killed": own.limit < 4 * GI}

    given = simulate(job)
    assert [each.killed for each in given] == [True, True] + [False] * (CYCLES - 2)
    assert len({each.limit for each in given[2:]}) == 1
    assert given[-1].limit < 4.5 * GI


def leaks(cycle, own):
    return {"memory_bytes": own.limit, "killed": True}


def test_a_leak_gets_three_doublings_and_then_its_written_request_again(simulate):
    given = simulate(leaks)
    assert [each.limit // MI for each in given[:4]] == [1024, 2080, 4192, 8416]
    assert max(each.limit for each in given) == 8416 * MI
    # A Guaranteed pod climbs once more when those kills pass max_age.
    assert {each.request for each in given[4:90]} == {given[0].request}
    assert [each.size.futile for each in given[1:90]] == [False] * 3 + [True] * 86


def test_a_leak_that_comes_and_goes_is_sized_by_the_runs_that_survive():
    def job(cycle, own):
        return leaks(cycle, own) if 20 <= cycle < 130 else {"memory_bytes": 300 * MI}

    given = loop(job, "1", "64Mi/1Gi", cycles=140)
    assert max(each.limit for each in given) == 8416 * MI
    assert max(each.request for each in given[24:]) <= given[20].request < 400 * MI
    assert [each.size.futile for each in given[129:132]] == [True, True, False]


def test_a_job_that_outgrows_its_limit_again_and_again_is_no_leak():
    def job(cycle, own):
        need = 1.5 * GI * 2 ** (cycle // 5)
        return {"memory_bytes": min(need, own.limit), "killed": need > own.limit}

    given = loop(job, "1", "64Mi/1Gi", cycles=25)
    assert [cycle for cycle, each in enumerate(given) if each.killed] == [0, 5, 10, 15, 20]


def test_a_leak_that_reaches_the_cap_first_stops_there_and_gives_its_request_back():
    given = loop(leaks, "1", "64Mi/32Gi", cycles=8)
    assert {each.limit for each in given[1:]} == {64 * GI}
    assert all("by the cap policy.caps.memory" in each.warnings for each in given[1:4])
    assert {(each.request, each.size.futile) for each in given[4:]} == {(64 * MI, True)}


@pytest.mark.parametrize(
    ("cpu", "memory", "bound"),
    [
        ("1/1", "2Gi/2Gi", node("only", "4", "7Gi")),
        ("1", "4Gi", node("only", "4", "5Gi")),
        ("1", "64Mi/2Gi", limit_range(max={"memory": "3Gi"})),
    ],
)
def test_so_does_one_that_reaches_a_bound_of_the_cluster(cpu, memory, bound):
    def job(cycle, own):
        return {"memory_bytes": None, "killed": True}

    given = loop(job, cpu, memory, cycles=12, bounds=cluster_of([bound]).bounds("default"))
    assert given[3].request > given[0].request
    assert {each.request for each in given[8:]} == {given[0].request}
    assert all("raising does not help" in each.warnings for each in given[8:])


def test_a_job_that_sometimes_gets_through_at_the_cap_keeps_its_request():
    def job(cycle, own):
        return {"memory_bytes": 60 * GI, "killed": cycle % 4 < 3}

    assert {each.request for each in loop(job, "1", "64Mi/32Gi", cycles=12)[2:]} == {64 * GI}


def test_the_request_that_one_kill_earned_lapses_after_ten_small_runs(simulate):
    given = simulate(lambda cycle, own: {"memory_bytes": 200 * MI, "killed": cycle == 3}, 16 * GI)
    assert min(each.request for each in given[4:14]) > 16 * GI
    assert max(each.request for each in given[14:]) <= max(given[0].request, 300 * MI)


def test_a_guaranteed_job_whose_spike_no_sample_shows_gives_up_its_limit_only_once():
    def job(cycle, own):
        return {"memory_bytes": 20 * MI, "killed": own.limit < 1.5 * GI}

    given = loop(job, "2/2", "1Gi/1Gi", DAY_MS)
    assert [cycle for cycle, each in enumerate(given) if each.killed] == [0, 11]


@pytest.mark.parametrize("exported", [True, False])
@pytest.mark.parametrize(("share", "fixed"), [(0.75, 0), (0.75, 200 * MI), (0.95, 0), (1.1, 0)])
def test_a_heap_that_is_sized_from_the_request_is_raised_only_once(share, fixed, exported):
    def job(cycle, own):
        return {"memory_bytes": (share * own.request + fixed) * (1 + 0.03 * math.sin(7 * cycle))}

    given = loop(job, "1", "1Gi", DAY_MS, exported, cycles=120)
    assert max(each.request for each in given) == given[1].request < 2.5 * GI


def test_so_are_threads_that_are_counted_from_the_request():
    given = loop(lambda cycle, own: {"cpu_cores": own.cpu_request / 1000}, "1", "1Gi", cycles=120)
    assert max(each.cpu_request for each in given) < 2000


@pytest.mark.parametrize("short", [{0: 0.6}, dict.fromkeys(range(1, 40, 2), 0.02)])
def test_runs_that_end_before_their_heap_fills_do_not_let_it_grow(short):
    def job(cycle, own):
        return {"memory_bytes": short.get(cycle, 0.9) * own.request}

    assert max(each.request for each in loop(job, "1", "1Gi", cycles=40)) < 3 * GI


@pytest.mark.parametrize("seed", range(24))
def test_nor_does_noise_beside_them(seed):
    draw = random.Random(seed)
    share, noise = draw.choice([0.7, 0.8, 0.9, 1]), draw.choice([0.05, 0.1, 0.2])

    def job(cycle, own):
        peak = share * own.request * (1 + draw.uniform(-noise, noise))
        return {"memory_bytes": peak * (draw.random() if draw.random() < 0.15 else 1)}

    assert max(each.request for each in loop(job, "1", "1Gi", cycles=40)) < 5 * GI


def test_nor_does_a_job_that_takes_to_reading_its_request_after_it_was_raised():
    def job(cycle, own):
        return {"memory_bytes": GI if cycle < 20 else 0.95 * own.request}

    given = loop(job, "1", "1Gi", cycles=80, reads_request_from=20)
    assert given[-1].request < 2 * GI


def test_a_heap_stays_held_after_the_runs_that_showed_it_have_aged_out():
    def job(cycle, own):
        return {"memory_bytes": (0.55 if cycle == 0 else 0.95) * own.request}

    given = loop(job, "1", "1Gi", DAY_MS, cycles=220)
    assert given[-1].request == given[10].request < 3 * GI


def test_a_job_that_grows_fast_and_then_levels_off_is_not_held_below_its_need():
    needs = [GI * 1.1 ** min(cycle, 30) for cycle in range(50)]
    given = loop(lambda cycle, own: {"memory_bytes": needs[cycle]}, "1", "1200Mi", cycles=50)
    assert all(each.request >= need for each, need in zip(given, needs, strict=True))


@pytest.mark.parametrize("reads_from", [math.inf, 0], ids=["plain", "reads its request"])
@pytest.mark.parametrize("growth", [1.005, 1.02, 1.05])
def test_a_job_that_grows_steadily_by_itself_keeps_getting_what_it_needs(growth, reads_from):
    needs = [GI * growth ** min(cycle, 70) for cycle in range(120)]
    settings = {"cycles": 120, "reads_request_from": reads_from}
    given = loop(lambda cycle, own: {"memory_bytes": needs[cycle]}, "1", "1200Mi", **settings)
    assert all(each.request >= need for each, need in zip(given, needs, strict=True))


@pytest.mark.parametrize("share", [0.75, 0.95])
@pytest.mark.parametrize("limit", [GI, 1000 * 10**6])
def test_a_job_that_fills_whatever_limit_it_gets_does_not_grow(simulate, share, limit):
    given = simulate(lambda cycle, own: {"memory_bytes": share * own.limit}, limit)
    assert {each.limit for each in given} == {limit}
    assert max(each.request for each in given) <= limit


@pytest.mark.parametrize("share", [0.75, 0.95])
def test_such_a_job_grows_once_for_one_kill_and_is_then_held(simulate, share):
    given = simulate(lambda cycle, own: {"memory_bytes": share * own.limit, "killed": cycle == 20})
    assert [each.limit for each in given] == [GI] * 21 + [2 * GI + 32 * MI] * (CYCLES - 21)


def throttles(cycle, own):
    # Scrape jitter makes some rates come out above the limit.
    return {"cpu_cores": own.cpu_limit / 1000 * 1.08, "memory_bytes": MI, "throttled": True}


def test_a_build_that_throttles_at_any_cpu_limit_does_not_grow(simulate):
    given = simulate(throttles)
    assert {(each.cpu_request, each.cpu_limit) for each in given[1:]} == {(2000, 2000)}


def test_where_throttling_is_heeded_such_a_build_stops_at_the_cap(simulate):
    policy = {"raise_throttled_cpu_limits": True}
    given = simulate(throttles, config=parse_config({"workloads": [RULE], "policy": policy}, ""))
    assert all(before.cpu_limit <= after.cpu_limit for before, after in pairwise(given))
    assert given[-1].cpu_limit == 10_000

"""How well the policy tells use that follows a raise from a job's own growth, in a closed loop.

python -m benchmarks.following
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pod_scaler.cli.output import print_table
from pod_scaler.kube.quantity import GIB, MEMORY
from pod_scaler.sizing.histogram.arrays import Floats, bin_bounds
from pod_scaler.sizing.histogram.binning import bin_numbers
from pod_scaler.sizing.history.basis import narrowed
from pod_scaler.sizing.history.summary import Basis
from pod_scaler.sizing.history.trace import Trace
from pod_scaler.sizing.policy.estimators import PEAKS

JOBS, RUNS = 300, 100
_CAP_BYTES = 64 * GIB

# From the number of a run and each job's request to each job's peak.
Jobs = Callable[[int, Floats], Floats]


def loop(jobs: Jobs, unraised: int = 1, as_written: bool = False) -> tuple[Floats, Floats]:
    """Returns each run's request and peak, for jobs written with 1Gi.

    The first `unraised` runs come before the webhook. With `as_written`, no run counts as raised.
    """
    requests, peaks = np.full((JOBS, RUNS + 1), GIB), np.zeros((JOBS, RUNS))
    for runs in range(1, RUNS + 1):
        peaks[:, runs - 1] = jobs(runs - 1, requests[:, runs - 1]).clip(1)
        if runs < unraised:
            continue
        seen, asked = bin_bounds(bin_numbers(peaks[:, :runs].ravel()))[1], requests[:, :runs]
        trace = Trace.of_peaks(np.arange(JOBS).repeat(runs), seen)
        written = (asked.ravel() == GIB) | as_written
        trace = replace(trace, request=asked.ravel(), as_written=written)
        tops = trace.per_workload(np.maximum, seen)
        bases = zip(narrowed(trace, MEMORY, RUNS, tops), tops, strict=True)
        figures = [PEAKS.figure(basis or Basis(runs, top)) for basis, top in bases]
        requests[:, runs] = np.array(figures).clip(GIB, _CAP_BYTES)
    return requests[:, unraised:RUNS], peaks[:, unraised:]


def heaps(noise: float, early: float) -> Jobs:
    """Jobs that take 60% to 100% of their request, some with 200Mi more. Some runs end early."""
    random = np.random.default_rng(1)
    share, fixed = random.uniform(0.6, 1, JOBS), random.choice([0, 0, GIB // 5], JOBS)

    def peaks(_: int, requests: Floats) -> Floats:
        reached = np.where(random.random(JOBS) < early, random.random(JOBS), 1)
        usual: Floats = share * requests + fixed
        return usual * random.uniform(1 - noise, 1 + noise, JOBS) * reached

    return peaks


def growing(rate: float, noise: float) -> Jobs:
    """Jobs that start at 0.8 to 3 times their request, and grow until they are 15 times that."""
    random = np.random.default_rng(2)
    first = random.uniform(0.8, 3, JOBS) * GIB
    return lambda run, _: (
        first * min((1 + rate) ** run, 15) * random.uniform(1 - noise, 1 + noise, JOBS)
    )


def main() -> None:
    rows = []
    for noise, early, unraised in ((0.03, 0, 1), (0.2, 0.15, 1), (0.2, 0.15, 20), (0.3, 0.3, 1)):
        most = loop(heaps(noise, early), unraised)[0].max(axis=1) / GIB
        figures = f"{np.median(most):.1f}", f"{most.max():.1f}", f"{(most > 8).sum()} of {JOBS}"
        rows.append([f"{noise:.0%}", f"{early:.0%}", str(unraised), *figures])
    print_table(["HEAP'S NOISE", "ENDS EARLY", "UNRAISED", "MEDIAN GI", "MOST", "OVER 8"], rows)
    rows = []
    for rate, noise in ((0.01, 0.02), (0.01, 0.2), (0.1, 0.02), (0.1, 0.2)):
        for unraised in (1, 20):
            jobs, same = growing(rate, noise), growing(rate, noise)
            results = loop(jobs, unraised), loop(same, unraised, as_written=True)
            misses = [f"{(peaks > requests).sum() / JOBS:.1f}" for requests, peaks in results]
            rows.append([f"{rate:.0%}", f"{noise:.0%}", str(unraised), *misses])
    print_table(["GROWTH A RUN", "NOISE", "UNRAISED", "MISSES A JOB", "IF ALL USE COUNTED"], rows)


if __name__ == "__main__":
    main()

"""The webhook's Prometheus metrics. Every label takes its values from a fixed set."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from pod_scaler.background import Loop
from pod_scaler.kube.quantity import RESOURCES, Amount
from pod_scaler.sizing.plan.result import Plan

_Totals = dict[tuple[str, ...], Amount]  # The key is the values of the labels.

_PREFIX = "pod_scaler_admission"
_BUCKETS_S = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)


class LockFreeCounter(prometheus.registry.Collector):
    """A counter for the event loop alone. The library's locks add up to a tenth to a review."""

    def __init__(self, name: str, meaning: str, *labels: str, scale: int = 1) -> None:
        self.totals: _Totals = defaultdict(int)
        self._name, self._meaning, self._labels, self._scale = name, meaning, labels, scale

    def collect(self) -> list[CounterMetricFamily]:
        family = CounterMetricFamily(self._name, self._meaning, labels=self._labels)
        for label_values, total in self.totals.items():
            family.add_metric(label_values, float(total / self._scale))
        return [family]


class LockFreeHistogram(prometheus.registry.Collector):
    def __init__(self, name: str, meaning: str, edges_s: Sequence[float]) -> None:
        self._name, self._meaning, self._edges_s = name, meaning, (*edges_s, float("inf"))
        self._counts, self._sum_s = [0] * len(self._edges_s), 0.0

    def observe(self, seconds: float, times: int = 1) -> None:
        self._counts[bisect_left(self._edges_s, seconds)] += times
        self._sum_s += seconds * times

    def collect(self) -> list[HistogramMetricFamily]:
        buckets = [*zip(map(floatToGoString, self._edges_s), accumulate(self._counts), strict=True)]
        return [HistogramMetricFamily(self._name, self._meaning, buckets, self._sum_s)]


class Metrics:
    def __init__(self) -> None:
        self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self.registry)
        self.reviews = self._counter("reviews", "Reviews answered.", "outcome", "reason")
        self._trims = self._counter("trims", "Figures that a bound held back.", "bound")
        self._failures = prometheus.Counter(
            f"{_PREFIX}_refresh_failures", "Failed background reads.", ["source"], registry=None
        )
        self._added = {}
        for resource in RESOURCES:
            name, scale = f"added_{resource}_{resource.unit.removeprefix('milli')}", resource.scale
            added = self._counter(name, "What raises added.", "mode", "field", scale=scale)
            self._added[resource] = added
        name = f"{_PREFIX}_review_duration_seconds"
        self.latency = LockFreeHistogram(name, "From a review's headers to its answer.", _BUCKETS_S)
        self.registry.register(self._failures)
        self.registry.register(self.latency)

    def gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        prometheus.Gauge(f"{_PREFIX}_{name}", meaning, registry=self.registry).set_function(read)

    def start_loop(self, source: str, step: Callable[[], float | None]) -> None:
        """Repeats `step` in the background, and counts its failures under the label `source`."""
        failures = self._failures.labels(source)
        Loop(step, lambda _: failures.inc()).start(source)

    def count(self, plan: Plan, mode: str) -> None:
        """Counts what a plan adds, and the bound that had the last word on each trimmed figure."""
        for planned in plan.containers:
            for change in planned.changes:
                request, limit, added = change.request, change.limit, self._added[change.resource]
                if request.planned > request.written:
                    added[mode, "requests"] += request.planned - request.written
                if request.trims:
                    self._trims[request.trims[-1].bound.kind,] += 1
                if limit and limit.planned > limit.written:
                    added[mode, "limits"] += limit.planned - limit.written
                if limit and limit.trims:
                    self._trims[limit.trims[-1].bound.kind,] += 1

    def _counter(self, name: str, meaning: str, *labels: str, scale: int = 1) -> _Totals:
        counter = LockFreeCounter(f"{_PREFIX}_{name}", meaning, *labels, scale=scale)
        self.registry.register(counter)
        return counter.totals

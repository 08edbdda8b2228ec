"""What the webhook exports. Every label takes its values from a fixed set."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

import prometheus_client as prometheus

from pod_scaler.sizing.change import Figure
from pod_scaler.sizing.outcome import Plan
from pod_scaler.sizing.quantity import RESOURCES, Amount, Resource

_PREFIX = "pod_scaler_admission"
_LATENCY_BUCKETS_S = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)
_UNITS = {Resource.CPU: "cpu_cores", Resource.MEMORY: "memory_bytes"}


class Metrics:
    def __init__(self, mode: str = "enforce") -> None:
        self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self.registry)
        self.reviews = self._counter("reviews", "Reviews answered.", "outcome", "reason")
        self._trims = self._counter("trims", "Figures that a bound held back.", "bound")
        self._added = {
            resource: self._counter(f"added_{unit}", "What raises added.", "mode", "field")
            for resource, unit in _UNITS.items()
        }
        self._mode = mode
        # A pod has many figures and a counter takes a lock, so they are added up until an export.
        self._new_trims: dict[str, int] = defaultdict(int)
        self._newly_added: dict[Resource, dict[str, Amount]] = {
            resource: defaultdict(int) for resource in RESOURCES
        }
        self.failures = self._counter("refresh_failures", "Failed background reads.", "source")
        self.latency = prometheus.Histogram(
            f"{_PREFIX}_review_duration_seconds",
            "From a review's headers to its answer.",
            buckets=_LATENCY_BUCKETS_S,
            registry=self.registry,
        )

    def gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        prometheus.Gauge(f"{_PREFIX}_{name}", meaning, registry=self.registry).set_function(read)

    def count(self, plan: Plan) -> None:
        """Call it from the event loop, like `export`."""
        for planned in plan.containers:
            for change in planned.changes:
                self._count(change.resource, "requests", change.request)
                if change.limit:
                    self._count(change.resource, "limits", change.limit)

    def _count(self, resource: Resource, side: str, figure: Figure) -> None:
        if figure.planned > figure.written:
            self._newly_added[resource][side] += figure.planned - figure.written
        if figure.trims:
            self._new_trims[figure.trims[-1].bound.kind] += 1

    def export(self) -> bytes:
        while self._new_trims:
            bound, count = self._new_trims.popitem()
            self._trims(bound).inc(count)
        for resource, sides in self._newly_added.items():
            while sides:
                side, added = sides.popitem()
                self._added[resource](self._mode, side).inc(float(added / resource.scale))
        return prometheus.generate_latest(self.registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Callable[..., prometheus.Counter]:
        counter = prometheus.Counter(f"{_PREFIX}_{name}", meaning, labels, registry=self.registry)
        return cache(counter.labels)

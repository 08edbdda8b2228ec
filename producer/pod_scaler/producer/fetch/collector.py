"""Fetches the time that one source's ledger lacks, and commits it along the way."""

import time
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from pod_scaler.clients.prometheus.client import Prometheus, PrometheusError
from pod_scaler.clients.prometheus.fetcher import Fetcher
from pod_scaler.config.settings import Config
from pod_scaler.gaps import Gap
from pod_scaler.producer.fetch.clock import leave_the_future, settled_ms
from pod_scaler.producer.fetch.expiry import Expiry
from pod_scaler.producer.fetch.late_samples import LateSamples
from pod_scaler.producer.fetch.rereading import Rereading, with_reread
from pod_scaler.producer.fetch.rules_change import annotation_tags, read_annotations, reassigned
from pod_scaler.producer.fetch.schedule import Schedule
from pod_scaler.producer.fetch.stored_pods import StoredPods
from pod_scaler.producer.join.open_pods import OpenPods
from pod_scaler.producer.join.samples import AFTER_MS
from pod_scaler.producer.join.window import Reading, read_window
from pod_scaler.sizing.history.execution import Ending, Execution
from pod_scaler.store.backends.objects import ObjectStore
from pod_scaler.store.history.assigner import Assigner
from pod_scaler.store.history.commit import commit
from pod_scaler.store.history.ledger import NOT_YET, Ledger
from pod_scaler.store.history.manifest import LastCycle, Manifest, WindowLimit
from pod_scaler.store.history.source_history import SourceHistory
from pod_scaler.store.history.table import concat, to_executions, to_table
from pod_scaler.times import DAY_MS, Span, length_ms, now_ms

# Commits lie at least this far apart, and take at most about a tenth of the time.
_COMMIT_INTERVAL_S = 10
_COMMIT_SPACING = 10
# So many closed executions are committed at once, whatever the time, which bounds our memory.
_COMMIT_ROWS = 150_000
_MAX_UNREAD_TAGS = 1000


class Wanted(NamedTuple):
    """What a cycle is asked for: where it ends, if not at the present, and a period to reread."""

    until_ms: int | None = None
    again: Span | None = None


@dataclass
class SourceResult:
    source: str
    windows: int = 0
    samples: int = 0
    keyed: bool = False  # whether a rule matched any pod in this cycle, or in the day before
    problem: str | None = None  # why a later cycle has more to do


class Collector:
    """One source's part of a cycle. It raises `LostRaceError` if another producer commits first."""

    def __init__(
        self, objects: ObjectStore, config: Config, prometheus: Prometheus, wanted: Wanted
    ) -> None:
        self._settings = config.history
        self._prometheus = prometheus
        self._assigner = Assigner(config.workloads)
        self._annotations = annotation_tags(self._assigner)
        self._result = SourceResult(prometheus.source.name)
        self._history = SourceHistory.load(objects, prometheus.source.name)
        # If the source does not even tell its time, this says why.
        self._down: str | None = None
        try:
            source_now_ms = prometheus.now_ms()
        except PrometheusError as error:
            source_now_ms, self._down = None, str(error)
        self._until_ms = settled_ms(prometheus.source, source_now_ms, wanted.until_ms)
        self._schedule = Schedule(config.history, self._until_ms, source_now_ms)
        self._again = wanted.again
        self._expiry = Expiry(prometheus, self._until_ms)
        self._adopt_rules()
        running = to_executions(self._history.open)
        if source_now_ms:
            settled = settled_ms(prometheus.source, source_now_ms)
            lookback_ms = config.history.lookback_ms
            leave_the_future(self._manifest, running, source_now_ms, settled, lookback_ms)
        self._open = OpenPods(running)
        self._commit_at_s = time.monotonic() + _COMMIT_INTERVAL_S

    @property
    def _manifest(self) -> Manifest:
        return self._history.manifest

    @property
    def _limit_ms(self) -> int | None:
        """The learned limit on a window's length. It lapses after a day, as slow spells pass."""
        limit = self._manifest.window_limit
        return limit.window_ms if limit and limit.learned_ms + DAY_MS > self._until_ms else None

    @property
    def _for_closing(self) -> Ledger:
        return self._schedule.for_closing(self._manifest.ledger)

    def run(self, progress: Callable[[float], None]) -> SourceResult:
        manifest = self._manifest
        failed_before = [gap.span for gap in self._open_gaps() if gap.reason != NOT_YET]
        late = LateSamples(self._prometheus, self._until_ms, self._limit_ms)
        if not self._down:
            manifest.ledger = late.reopened(manifest.ledger, self._schedule.lookback)
        manifest.ledger, spans = self._schedule.planned(manifest.ledger, self._again)
        fetcher = self._fetcher(spans)
        try:
            self._fetch(fetcher, length_ms(spans), progress)
            self._give_up_expired(fetcher, failed_before)
            self._down = fetcher.down
            self._read_again(fetcher.size.limit_ms)
            if not self._down:
                self._manifest.ledger = late.tallied(self._manifest.ledger)
        except CancelledError:
            self._result.problem = "the cycle was stopped"
        else:
            for gap in self._open_gaps()[-1:]:
                self._result.problem = gap.reason
        self._result.keyed |= self._manifest.keyed_ms > self._until_ms - DAY_MS
        self._manifest.last_cycle = LastCycle(now_ms(), self._result.problem)
        self._commit(fetcher.size.limit_ms)
        return self._result

    def _fetcher(self, spans: list[Span]) -> Fetcher[Reading]:
        def read(window: Span) -> Reading:
            wanted, far = self._assigner.keyer.tag_names, not fetcher.size.limit_ms
            return read_window(self._prometheus, window, wanted, far)

        fetcher = Fetcher(self._prometheus, read, spans, self._limit_ms)
        fetcher.down = self._down
        return fetcher

    def _fetch(
        self, fetcher: Fetcher[Reading], total_ms: int, progress: Callable[[float], None]
    ) -> None:
        done_ms = 0
        with closing(fetcher.fetch()) as results:
            for result in results:
                start, end = self._record(result) if isinstance(result, Gap) else self._add(result)
                done_ms += end - start
                progress(done_ms / total_ms)
                if done_ms < total_ms:
                    self._commit_if_due(fetcher.size.limit_ms)

    def _read_again(self, limit_ms: int | None) -> None:
        """Reads the time that the ledger has reopened, newest first. A failure leaves the rest."""
        while span := self._schedule.next_again(self._manifest.ledger):
            rereading = Rereading(self._reread, self._manifest.ledger, span, self._is_keyed)
            stored = StoredPods(self._history, span)
            for executions in filter(None, rereading.executions()):
                running = self._open.executions(self._for_closing)
                stored.agree(executions, running)
                self._open = OpenPods(with_reread(running, executions))
                self._close_pods()
                self._commit_if_due(limit_ms)
            self._history = stored.corrected(self._history, self._assigner)
            if rereading.problem:
                self._result.problem = rereading.problem
                return
            self._manifest.ledger = self._schedule.after_rereading(
                self._manifest.ledger, span, rereading.heard
            )

    def _reread(self, spans: list[Span]) -> Generator[Reading | Gap, None, None]:
        with closing(self._fetcher(spans).fetch()) as results:
            for result in results:
                if not isinstance(result, Gap):
                    self._note(result)
                yield result

    def _adopt_rules(self) -> None:
        manifest = self._manifest
        new = set(self._annotations) - set(manifest.annotations)
        since_ms = self._until_ms - self._settings.lookback_ms
        spans = [(max(start, since_ms), end) for start, end in manifest.ledger.answered if new]
        added, problem = read_annotations(self._prometheus, new, spans, self._limit_ms)
        if problem:
            self._result.problem = f"cannot read the new rules' annotations: {problem}"
        manifest.annotations = [name for name in self._annotations if not (problem and name in new)]
        self._history = reassigned(self._history, self._assigner, added)

    def _add(self, reading: Reading) -> Span:
        manifest = self._manifest
        self._note(reading)
        manifest.ledger = manifest.ledger.with_fetched(reading.window).with_empty(*reading.silent)
        if lost := self._expiry.expired_start(reading):
            self._record(lost)
        self._open.add(reading.parts)
        self._close_pods()
        return reading.window

    def _note(self, reading: Reading) -> None:
        """Counts a reading, and notes which tags the source exports."""
        manifest, end_ms = self._manifest, reading.window[1]
        self._result.windows += 1
        self._result.samples += reading.samples
        if any(map(self._is_keyed, reading.parts)):
            self._result.keyed, manifest.keyed_ms = True, max(manifest.keyed_ms, end_ms)
        if reading.exported is not None:
            manifest.sighted_ms = max(manifest.sighted_ms, end_ms)
            for name in reading.exported:
                manifest.exported[name] = max(manifest.exported.get(name, 0), end_ms)

    def _close_pods(self) -> None:
        if closed := self._open.close(self._for_closing, self._manifest.sighted_ms):
            # Sorted now, they need no second copy at compaction, where memory peaks.
            recent = concat([self._history.recent, self._table(closed).sort_by("partition")])
            self._history = replace(self._history, recent=recent)

    def _is_keyed(self, e: Execution) -> bool:
        return bool(self._assigner.keyer.of_tags(e.tags, e.namespace, e.pod, e.source))

    def _record(self, gap: Gap) -> Span:
        self._manifest.ledger = self._manifest.ledger.with_gap(gap)
        return gap.span

    def _open_gaps(self) -> list[Gap]:
        return [gap for gap in self._manifest.ledger.open_gaps if gap.start_ms < self._until_ms]

    def _give_up_expired(self, fetcher: Fetcher[Reading], failed_before: list[Span]) -> None:
        """Marks failing gaps past retention as lost, unless the whole source may be failing."""
        gaps = self._open_gaps()
        if fetcher.down or not gaps:
            return
        if self._result.windows or gaps[-1].end_ms <= self._expiry.boundary_ms:
            for lost in self._expiry.given_up(gaps, failed_before):
                self._record(lost)
            self._close_pods()

    def _table(self, executions: list[Execution]) -> pa.Table:
        return to_table(self._assigner.assign(executions))

    def _open_executions(self) -> list[Execution]:
        """Returns the open pods' executions. One that an awaited silence cut off still runs."""
        executions = self._open.executions(self._for_closing)
        for start_ms, _ in self._schedule.awaited(self._manifest.ledger)[:1]:
            for e in executions:
                if e.ending is Ending.UNSEEN and e.sampled and e.ended_ms > start_ms - AFTER_MS:
                    e.ending = Ending.RUNNING
        return executions

    def _prune_manifest(self) -> None:
        """Keeps the manifest small. A tenant can make up any number of label names."""
        manifest, cutoff_ms = self._manifest, self._schedule.cutoff_ms(self._manifest.ledger)
        manifest.ledger = self._schedule.pruned(manifest.ledger)
        seen = {name: at_ms for name, at_ms in manifest.exported.items() if at_ms >= cutoff_ms}
        unread = [name for name in seen if not self._assigner.keyer.reads(name)]
        for name in sorted(unread, key=lambda name: seen[name])[:-_MAX_UNREAD_TAGS]:
            del seen[name]
        manifest.exported = seen

    def _commit_if_due(self, limit_ms: int | None) -> None:
        began_s = time.monotonic()
        if began_s > self._commit_at_s or len(self._history.recent) > _COMMIT_ROWS:
            self._commit(limit_ms)
            taken_s = time.monotonic() - began_s
            self._commit_at_s = began_s + max(_COMMIT_INTERVAL_S, _COMMIT_SPACING * taken_s)

    def _commit(self, limit_ms: int | None) -> None:
        manifest = self._manifest
        if limit_ms != self._limit_ms:
            manifest.window_limit = WindowLimit(limit_ms, self._until_ms) if limit_ms else None
        self._prune_manifest()
        table = self._table(self._open_executions())
        self._history = commit(replace(self._history, open=table), self._settings)

"""The webhook's process: how its parts are wired, when it is ready, and how it shuts down."""

import asyncio
import logging
import math
import signal
import socket
from dataclasses import dataclass
from pathlib import Path

import uvloop

from pod_scaler.admission.app import PATH, ReviewApp, health_app
from pod_scaler.admission.http_server import Batch, HttpServer
from pod_scaler.admission.metrics import Metrics
from pod_scaler.admission.review_log import ReviewLog
from pod_scaler.admission.reviewer import LARGE_BYTES, Reviewer
from pod_scaler.admission.snapshots import Snapshots
from pod_scaler.admission.tls import Certificates
from pod_scaler.admission.view import ClusterView
from pod_scaler.admission.watch.pod_watch import PodWatch
from pod_scaler.clients.kubernetes.client import Kubernetes, in_cluster
from pod_scaler.clients.kubernetes.pod_informer import PodInformer
from pod_scaler.config.settings import Config
from pod_scaler.errors import InputError
from pod_scaler.sockets import bind
from pod_scaler.times import SECOND_MS

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listen:
    host: str
    port: int
    metrics_port: int
    cert_dir: Path
    client_ca: Path | None = None


class _Webhook:
    def __init__(self, config: Config, listen: Listen, kubeconfig: Path | None) -> None:
        self._metrics = metrics = Metrics()
        self._certificates = certificates = Certificates(listen.cert_dir, listen.client_ca)
        self._snapshots = Snapshots(config)
        self._view = self._pods = None
        if kubeconfig or in_cluster():
            api = Kubernetes(kubeconfig)
            self._pods = PodInformer(api) if config.admission.watch_pods else None
            self._view = ClusterView(api, config.admission.shape_nodes(), self._pods)
        self._watch = watch = PodWatch(self._pods, self._snapshots) if self._pods else None
        self._has_seen_cluster = self._view is None
        self._review_log = ReviewLog()
        reviewer = Reviewer(
            self._snapshots, self._view, metrics, self._review_log, config.admission.mode
        )
        app = ReviewApp(reviewer, metrics)
        self._reviews = HttpServer(
            app,
            Batch(PATH.encode(), LARGE_BYTES, app.at_once),
            ssl_context_factory=lambda *_: certificates.listening,
            timeout_lame_duck=math.ceil(config.admission.drain_ms / SECOND_MS),
        )
        pod_facts = watch.export if watch else tuple
        self._health = HttpServer(health_app(self._why_not_ready, metrics, pod_facts))

    async def run(self, reviews: socket.socket, health: socket.socket) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop, number)
        for part in (self._snapshots, self._certificates, self._view, self._watch):
            if part:
                part.start(self._metrics)
        self._metrics.start_loop("log", self._review_log.flush)
        serving_health = asyncio.create_task(self._health.serve([health]))
        await self._reviews.serve([reviews])
        self._health.should_exit = True
        await serving_health
        self._review_log.flush()

    def _stop(self, number: int) -> None:
        if number == signal.SIGINT:  # Ctrl-C skips the drain, which only a Service needs.
            self._reviews.config.timeout_lame_duck = 0
        _log.info("stopping in %d s", self._reviews.config.timeout_lame_duck)
        self._reviews.handle_exit(number, None)

    def _why_not_ready(self) -> str:
        if self._reviews.should_exit:
            return "shutting down"
        if self._snapshots.serving is None:
            return "the store has not been read yet"
        # Readiness waits only for the first sync. A watch that breaks later does so on every
        # replica, and a ready replica can at least warn each pod that it was not raised.
        if self._view and not self._has_seen_cluster:
            if problem := self._view.problem():
                return problem
            self._has_seen_cluster = True
        return "" if self._reviews.started else "starting"


def serve(config: Config, listen: Listen, kubeconfig: Path | None) -> None:
    _check_source(config)
    webhook = _Webhook(config, listen, kubeconfig)
    with (
        bind(listen.host, listen.port) as reviews,
        bind(listen.host, listen.metrics_port) as rest,
    ):
        _log.info(
            "taking reviews on %s port %d, with health and metrics on port %d",
            *(listen.host, reviews.getsockname()[1], rest.getsockname()[1]),
        )
        uvloop.run(webhook.run(reviews, rest))


def _check_source(config: Config) -> None:
    keyed = [rule.name for rule in config.workloads if "source" in rule.named_fields()]
    if keyed and not config.admission.source and len(config.sources) != 1:
        raise InputError(f"rule {keyed[0]} keys by source; name this cluster in admission.source")

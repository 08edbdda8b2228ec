"""The webhook's two ASGI applications: one for reviews, and one for probes and metrics."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence

import prometheus_client
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pod_scaler.admission.metrics import Metrics
from pod_scaler.admission.reviewer import LARGE_BYTES, Reviewer

PATH = "/pods"
# An object is at most 3 MiB, and a review holds two of them and an envelope.
MAX_BODY_BYTES = 7 * 2**20
# The API server gives up on a webhook after 30 s at the latest.
_BODY_TIMEOUT_S = 30
# Large bodies that are being received or reviewed may hold this much memory between them.
_MAX_LARGE_BYTES = 3 * MAX_BODY_BYTES


class _RefusedError(Exception):
    """The body was not received. The arguments are the HTTP status, metric reason and message."""


class ReviewApp:
    """This application receives the body of `POST /pods` within limits, and sends the answer."""

    def __init__(self, reviewer: Reviewer, metrics: Metrics) -> None:
        self._reviewer, self._metrics = reviewer, metrics
        self._large_bytes: dict[int, int] = {}  # The key is the id of a request's scope.

    def at_once(self, bodies: Sequence[bytes]) -> list[bytes | None]:
        """Answers those of these small reviews that need not wait."""
        started = time.perf_counter()
        answers = self._reviewer.answers_at_once(bodies)
        answered = len(answers) - answers.count(None)
        self._metrics.latency.observe(time.perf_counter() - started, answered)
        return answers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] != PATH or scope["method"] != "POST":
            return await PlainTextResponse("not found\n", 404)(scope, receive, send)
        started = time.perf_counter()
        try:
            for name, value in scope["headers"]:
                if name == b"content-length":
                    _check_size(int(value))
            body, has_more = _body_part(await receive())
            if has_more:
                body = await self._receive_rest(body, receive, id(scope))
            answer = await self._reviewer.answer(body)
        except _RefusedError as refusal:
            status, reason, text = refusal.args
            self._metrics.reviews["refused", reason] += 1
            return await PlainTextResponse(text, status)(scope, receive, send)
        finally:
            self._large_bytes.pop(id(scope), None)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": answer})
        return self._metrics.latency.observe(time.perf_counter() - started)

    async def _receive_rest(self, first: bytes, receive: Receive, scope_id: int) -> bytes:
        body, has_more = bytearray(first), True
        try:
            async with asyncio.timeout(_BODY_TIMEOUT_S):
                while has_more:
                    part, has_more = _body_part(await receive())
                    body += part
                    _check_size(len(body))
                    if len(body) >= LARGE_BYTES:
                        self._large_bytes[scope_id] = len(body)
                        if sum(self._large_bytes.values()) > _MAX_LARGE_BYTES:
                            raise _RefusedError(503, "busy", "too many large reviews at once")
        except TimeoutError:
            raise _RefusedError(408, "too_slow", "the body took too long") from None
        return bytes(body)


def _body_part(message: Message) -> tuple[bytes, bool]:
    if message["type"] == "http.disconnect":
        raise _RefusedError(400, "hung_up", "the client left before the end of the body")
    return message.get("body", b""), message.get("more_body", False)


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise _RefusedError(413, "too_large", f"a review is at most {MAX_BODY_BYTES >> 20} MiB")


def health_app(
    why_not_ready: Callable[[], str], metrics: Metrics, pod_facts: Callable[[], Iterable[bytes]]
) -> ASGIApp:
    async def healthz(_: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def readyz(_: Request) -> Response:
        problem = why_not_ready()
        return PlainTextResponse(f"{problem or 'ok'}\n", 503 if problem else 200)

    async def scrape() -> AsyncIterator[bytes]:
        yield prometheus_client.generate_latest(metrics.registry)
        for chunk in pod_facts():
            yield chunk
            await asyncio.sleep(0)  # Reviews are answered in between.

    async def export(_: Request) -> Response:
        # A scrape that is cut short leaves its buffers in reference cycles, and the webhook makes
        # too few objects for the collector to run by itself.
        gc.collect(1)
        return StreamingResponse(scrape(), media_type=prometheus_client.CONTENT_TYPE_PLAIN_0_0_4)

    routes = [Route("/healthz", healthz), Route("/readyz", readyz), Route("/metrics", export)]
    return GZipMiddleware(Router(routes), compresslevel=1)

"""The two HTTP applications: reviews over TLS, and health and metrics in the clear."""

import asyncio
import time
from collections.abc import Callable

import prometheus_client
from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from starlette.types import Message, Receive, Scope, Send

from pod_scaler.admission.metrics import Metrics
from pod_scaler.admission.reviewer import LARGE_BYTES, Reviewer

# An object is at most 3 MiB, and a review holds two of them and an envelope.
MAX_BODY_BYTES = 7 * 2**20
# The API server gives up on a webhook after 30 s at the latest.
_BODY_TIMEOUT_S = 30
# Large bodies that are being received or reviewed may hold this much memory between them.
_MAX_LARGE_BYTES = 3 * MAX_BODY_BYTES


class _RefusedError(Exception):
    def __init__(self, status: int, reason: str, text: str) -> None:
        self.status, self.reason, self.text = status, reason, text


class ReviewApp(FastAPI):
    """Takes `POST /pods` ahead of middleware and routing, which would add a third to its cost."""

    def __init__(self, reviewer: Reviewer, metrics: Metrics) -> None:
        super().__init__(openapi_url=None)
        self._reviewer, self._metrics = reviewer, metrics
        self._large: dict[int, int] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/pods" or scope.get("method") != "POST":
            return await super().__call__(scope, receive, send)
        started = time.perf_counter()
        try:
            for name, value in scope["headers"]:
                if name == b"content-length":
                    _check_size(int(value))
            message = await receive()
            body = message.get("body", b"")
            if message.get("more_body"):
                body = await self._receive_rest(body, receive, id(scope))
            elif message["type"] == "http.disconnect":
                raise _hung_up()
            answer = await self._reviewer.answer(body)
        except _RefusedError as refusal:
            self._metrics.reviews["refused", refusal.reason] += 1
            return await PlainTextResponse(refusal.text, refusal.status)(scope, receive, send)
        finally:
            self._large.pop(id(scope), None)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": answer})
        return self._metrics.latency.observe(time.perf_counter() - started)

    async def _receive_rest(self, first: bytes, receive: Receive, review: int) -> bytes:
        body = bytearray(first)
        message: Message = {"more_body": True}
        try:
            async with asyncio.timeout(_BODY_TIMEOUT_S):
                while message.get("more_body"):
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise _hung_up()
                    body += message["body"]
                    _check_size(len(body))
                    if len(body) >= LARGE_BYTES:
                        self._large[review] = len(body)
                        if sum(self._large.values()) > _MAX_LARGE_BYTES:
                            raise _RefusedError(503, "busy", "too many large reviews at once")
        except TimeoutError:
            raise _RefusedError(408, "too_slow", "the body took too long") from None
        return bytes(body)


def _hung_up() -> _RefusedError:
    return _RefusedError(400, "hung_up", "the client left before the end of the body")


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise _RefusedError(413, "too_large", f"a review is at most {MAX_BODY_BYTES >> 20} MiB")


def health_app(why_not_ready: Callable[[], str], metrics: Metrics) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.get("/healthz")
    async def healthz() -> Response:
        return PlainTextResponse("ok\n")

    @app.get("/readyz")
    async def readyz() -> Response:
        problem = why_not_ready()
        return PlainTextResponse(f"{problem or 'ok'}\n", 503 if problem else 200)

    @app.get("/metrics")
    async def export() -> Response:
        text = prometheus_client.generate_latest(metrics.registry)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_PLAIN_0_0_4)

    return app

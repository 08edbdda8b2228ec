"""uvicorn, adapted to serve the API server.

This module alone relies on uvicorn's internals, which is why pyproject.toml caps its version.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# The API server reuses a connection for 90 s. Closing it first would lose the review under way.
_KEEP_ALIVE_S = 120
# After the drain, reviews that have begun get this long to finish.
_FINISH_S = 2
_ANSWER = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


@dataclass
class Batch:
    """The small POSTs to one path that arrive in one turn of the event loop.

    They are answered together, with no task or ASGI call, which spares a quarter of their cost.
    `answers` returns the JSON for each body, or None for one that the application has to answer.
    """

    path: bytes
    max_bytes: int
    answers: Callable[[Sequence[bytes]], Sequence[bytes | None]]
    _connections: list["_Protocol"] = field(default_factory=list)

    def add(self, connection: "_Protocol") -> None:
        if not self._connections:
            connection.loop.call_soon(self._answer)
        self._connections.append(connection)

    def _answer(self) -> None:
        connections, self._connections = dict.fromkeys(self._connections), []
        whole = [each for each in connections if each.whole]
        for connection, answer in zip(whole, self.answers([c.body for c in whole]), strict=True):
            if answer:
                connection.answer(answer)
        for connection in connections:
            connection.hand_on()


class _Protocol(HttpToolsProtocol):
    """uvicorn's protocol, from which a request is held back until its batch has had a try."""

    def __init__(self, batch: Batch, **settings: Any) -> None:
        super().__init__(**settings)
        self._batch = batch
        # Whether a request is being held back, whether all of it has come, and its body so far.
        self._held = self.whole = False
        self.body = b""

    def on_message_begin(self) -> None:
        self.hand_on()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        parser = self.parser
        self._held = (
            self.url.partition(b"?")[0] == self._batch.path
            and (parser.get_method(), parser.get_http_version()) == (b"POST", "1.1")
            and parser.should_keep_alive()
            and not (self.server_state.lame_duck or self.flow.write_paused)
            and (self.cycle is None or self.cycle.response_complete)
        )
        if self._held:
            self._batch.add(self)
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if len(self.body) + len(body) >= self._batch.max_bytes:
            self.hand_on()
        if self._held:
            self.body += body
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        if self._held:
            self.whole = True
        else:
            super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self.hand_on()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        self.hand_on()
        super().shutdown()

    def answer(self, answer: bytes) -> None:
        self._held, self.whole, self.body = False, False, b""
        if not self.transport.is_closing():
            self.transport.write(_ANSWER % (len(answer), answer))

    def hand_on(self) -> None:
        """Tells uvicorn of the request that is being held back, if there is one."""
        if self._held:
            whole, body = self.whole, self.body
            self._held, self.whole, self.body = False, False, b""
            super().on_headers_complete()
            if body:
                super().on_body(body)
            if whole:
                super().on_message_complete()


class HttpServer(uvicorn.Server):
    """This server leaves signals to its caller, and closes connections that stall mid-request."""

    def __init__(self, app: ASGIApp, batch: Batch | None = None, **settings: Any) -> None:
        protocol: Any = partial(_Protocol, batch) if batch else HttpToolsProtocol
        config = uvicorn.Config(
            app,
            http=protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_graceful_shutdown=_FINISH_S,
            **settings,
        )
        super().__init__(config)
        self._last_requests: dict[Any, object] = {}

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def on_tick(self, counter: int) -> bool:
        # uvicorn times a connection out only between a response and the next byte. So we close
        # those whose latest request, its `scope`, is the same as a keep-alive period ago.
        if counter % (10 * _KEEP_ALIVE_S) == 0:  # There are ten ticks a second.
            latest = {c: getattr(c, "scope", None) for c in self.server_state.connections}
            for connection, request in self._last_requests.items():
                if connection in latest and latest[connection] is request:
                    connection.transport.close()
            self._last_requests = latest
        return await super().on_tick(counter)

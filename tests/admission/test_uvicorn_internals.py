"""What `http_server` assumes of uvicorn. These tests fail when a new release breaks it."""

import asyncio
import signal
import socket

from starlette.responses import PlainTextResponse

from e2e.processes import LOOPBACK
from pod_scaler.admission import http_server

BATCH = http_server.Batch(b"/", 100, lambda bodies: [b"done"] * len(bodies))


def with_connection(check):
    """Runs `check` with a server, and a function that makes a request on one open connection."""

    async def run():
        server = http_server.HttpServer(PlainTextResponse("done"), BATCH)
        with socket.create_server((LOOPBACK, 0)) as listener:
            serving = asyncio.create_task(server.serve([listener]))
            reader, writer = await asyncio.open_connection(*listener.getsockname())

            async def request():
                writer.write(b"POST / HTTP/1.1\r\nHost: webhook\r\n\r\n")
                await reader.readuntil(b"done")

            try:
                await request()
                await check(server, request, reader)
            finally:
                writer.close()
                server.should_exit = True
                await serving

    asyncio.run(run())


def test_a_connection_is_closed_only_after_a_whole_period_without_a_request():
    async def check(server, request, reader):
        for _ in range(3):
            await server.on_tick(0)
            await request()
        for _ in range(2):
            await server.on_tick(0)
        assert await asyncio.wait_for(reader.read(), 30) == b""

    with_connection(check)


def test_a_request_that_its_batch_answers_starts_no_task():
    async def check(server, *_):
        (connection,) = server.server_state.connections
        assert connection.cycle is None

    with_connection(check)


def test_uvicorn_installs_no_signal_handler():
    before = signal.getsignal(signal.SIGTERM)

    async def check(*_):
        assert signal.getsignal(signal.SIGTERM) is before

    with_connection(check)

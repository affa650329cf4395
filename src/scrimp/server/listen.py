"""Serve an application until told to stop."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import signal
import socket
from collections.abc import AsyncIterator

from aiohttp import web

from scrimp.core.errors import ScrimpError

DRAIN_SECONDS = 30
_MAX_HEADER_LENGTH = 64 * 1024


def bind(port: int, host: str = "127.0.0.1") -> socket.socket:
    """Port 0 takes any free port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRNOTAVAIL or (error.errno or 0) < 0:  # below 0, a name that is unknown
            raise ScrimpError(
                f"{host!r} is no address of this machine; choose another with --host"
            ) from error
        cause = "is taken" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        raise ScrimpError(f"port {port} {cause}; choose another with --port") from error


@contextlib.asynccontextmanager
async def serving(app: web.Application, listener: socket.socket) -> AsyncIterator[web.AppRunner]:
    """Request bodies arrive still compressed, and a handler is cancelled when its client leaves."""
    runner = web.AppRunner(
        app,
        access_log=None,
        auto_decompress=False,
        handler_cancellation=True,
        max_field_size=_MAX_HEADER_LENGTH,
        max_line_size=_MAX_HEADER_LENGTH,
        shutdown_timeout=DRAIN_SECONDS,
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=1024).start()
        yield runner
    finally:
        await runner.cleanup()


def stop_on_signal() -> asyncio.Event:
    """An event that SIGINT and SIGTERM set."""
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        with contextlib.suppress(NotImplementedError):  # Windows: Ctrl-C raises instead
            loop.add_signal_handler(number, stop.set)
    return stop

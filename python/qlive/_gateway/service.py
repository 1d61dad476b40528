"""Builds the gateway's parts, and runs them until it is stopped."""

import asyncio
import logging
import queue
import ssl
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from websockets.asyncio.server import serve

from .._errors import Failure, say
from . import clock, frames, record
from .connection import Subscribers
from .feed import QuoteFeed
from .history_queries import HistoryQueries
from .router import AccountSettings, OrderRouter
from .server import SUBSCRIBE_SECONDS, Server

_MAX_WAITING_LINES = 10_000
_CLOSE_SECONDS = 2


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    tls: ssl.SSLContext | None
    token: str = field(repr=False)
    can_follow: bool


class _BackgroundLog(logging.Handler):
    """Writes on its own thread: a Windows console blocks its writers while text in it is selected."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(_MAX_WAITING_LINES)
        threading.Thread(target=self._write, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(f"{clock.now():%Y-%m-%d %H:%M:%S} {record.levelname.lower()}: {self.format(record)}")

    def _write(self) -> None:
        while True:
            line = self._lines.get()
            with suppress(OSError):
                say(line)


def run(endpoint: Endpoint, settings: AccountSettings | None) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[_BackgroundLog()])
    # It would log a traceback for every peer that fails the handshake.
    logging.getLogger("websockets").addFilter(lambda entry: "handshake" not in str(entry.msg))
    logging.getLogger("websockets").setLevel(logging.WARNING)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        subscribers = Subscribers()
        router = None
        if settings:
            opened = stack.enter_context(record.opened(settings.state, settings.account))
            router = OrderRouter(settings, opened, subscribers)
        asyncio.run(_serve(endpoint, subscribers, router))


async def _serve(endpoint: Endpoint, subscribers: Subscribers, router: OrderRouter | None) -> None:
    feed = QuoteFeed(subscribers)
    history = HistoryQueries()
    try:
        server = await serve(
            Server(endpoint.token, endpoint.can_follow, subscribers, feed, history, router).handle,
            endpoint.host,
            endpoint.port,
            ssl=endpoint.tls,
            # A browser always sends an origin, and any page that it shows could reach a port on loopback.
            origins=[None],
            compression=None,
            server_header=None,
            max_size=frames.MAX_INCOMING_BYTES,
            open_timeout=SUBSCRIBE_SECONDS,
            close_timeout=_CLOSE_SECONDS,
            logger=logging.getLogger("websockets"),
        )
    except OSError as error:
        raise Failure("--listen", f"{error.strerror or error}") from None
    host = f"[{endpoint.host}]" if ":" in endpoint.host else endpoint.host
    port = next(iter(server.sockets)).getsockname()[1]
    say(f"listening on {'wss' if endpoint.tls else 'ws'}://{host}:{port}")
    parts = [asyncio.create_task(part.run()) for part in (feed, history, router) if part]
    async with server:
        try:
            await asyncio.gather(*parts)
        except asyncio.CancelledError:
            # Left running, they would be cancelled again while they reap their children.
            await asyncio.wait(parts)
            raise

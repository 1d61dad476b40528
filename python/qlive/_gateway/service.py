"""Puts the parts together, and runs them until the gateway is stopped."""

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
from .archive import Archive
from .connection import Subscribers
from .desk import Desk, Terms
from .market import Market
from .server import SUBSCRIBE_SECONDS, Server

_MAX_WAITING_LINES = 10_000
_CLOSE_SECONDS = 2


@dataclass(frozen=True)
class Door:
    host: str
    port: int
    tls: ssl.SSLContext | None
    token: str = field(repr=False)


class _Log(logging.Handler):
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


def run(door: Door, terms: Terms | None) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[_Log()])
    # It would log a traceback for every stranger that fails the handshake.
    logging.getLogger("websockets").addFilter(lambda entry: "handshake" not in str(entry.msg))
    logging.getLogger("websockets").setLevel(logging.WARNING)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        subscribers = Subscribers()
        desk = (
            Desk(terms, stack.enter_context(record.opened(terms.state, terms.account)), subscribers) if terms else None
        )
        asyncio.run(_serve(door, subscribers, desk))


async def _serve(door: Door, subscribers: Subscribers, desk: Desk | None) -> None:
    market, archive = Market(subscribers), Archive()
    try:
        server = await serve(
            Server(door.token, subscribers, market, archive, desk).handle,
            door.host,
            door.port,
            ssl=door.tls,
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
    host = f"[{door.host}]" if ":" in door.host else door.host
    port = next(iter(server.sockets)).getsockname()[1]
    say(f"listening on {'wss' if door.tls else 'ws'}://{host}:{port}")
    parts = [asyncio.create_task(run) for run in (market.run(), archive.run(), *([desk.run()] if desk else []))]
    async with server:
        try:
            await asyncio.gather(*parts)
        except asyncio.CancelledError:
            # Left running, they would be cancelled again while they reap their children.
            await asyncio.wait(parts)
            raise

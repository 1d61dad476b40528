"""Queues what goes out to one subscriber. Nothing that produces a frame ever waits for a reader."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress
from itertools import islice

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from . import frames
from .frames import Body, Unencodable
from .waiting import wait

HEARTBEAT_SECONDS = 1
SEND_SECONDS = 20
MAX_WAITING_BYTES = 2 * frames.MAX_OUTGOING_BYTES
_ENVELOPE_BYTES = 100

log = logging.getLogger(__name__)


class Connection:
    def __init__(self, socket: ServerConnection) -> None:
        self.peer = "{}:{}".format(*(socket.remote_address or ("?", "?")))
        self.wants_quotes = False
        # It gets the quotes of these symbols. `None` stands for every instrument.
        self.followed: set[bytes] | None = None
        self.is_trading = False
        self.is_open = True
        self._socket = socket
        self._waiting: deque[bytes] = deque()
        self._waiting_bytes = 0
        self._quotes: dict[bytes, bytes] = {}
        self._wake = asyncio.Event()

    def send(self, kind: str, body: Body) -> None:
        self.send_encoded(frames.encode(kind, body))

    def send_encoded(self, frame: bytes) -> None:
        if not self.is_open:
            return
        self._waiting.append(frame)
        self._waiting_bytes += len(frame) + _ENVELOPE_BYTES
        self._wake.set()
        if self._waiting_bytes > MAX_WAITING_BYTES:
            self.drop("it does not read what it is sent")

    def send_quotes(self, quotes: dict[bytes, bytes]) -> None:
        """A quote that has not left yet gives way to the instrument's next."""
        if followed := self._only_followed(quotes):
            self._quotes.update(followed)
            self._wake.set()

    def follow(self, symbols: set[bytes] | None) -> None:
        self.followed = symbols
        self._quotes = self._only_followed(self._quotes)

    def _only_followed(self, quotes: dict[bytes, bytes]) -> dict[bytes, bytes]:
        if self.followed is None:
            return quotes
        return {symbol: quote for symbol, quote in quotes.items() if symbol in self.followed}

    def answer(self, query_id: int, kind: str, body: Body) -> None:
        try:
            frame = frames.encode(kind, {"id": query_id} | body)
        except Unencodable as error:
            self.fail(query_id, str(error))
            return
        if len(frame) + _ENVELOPE_BYTES > frames.MAX_OUTGOING_BYTES:
            self.fail(query_id, "the answer would exceed 16 MiB; ask for less")
        else:
            self.send_encoded(frame)

    def fail(self, query_id: int, reason: str) -> None:
        self.send("failure", {"id": query_id, "reason": frames.valid_text(reason)})

    def refuse(self, reason: str) -> None:
        log.warning("%s is refused: %s", self.peer, reason)
        self.send("refusal", {"reason": frames.valid_text(reason)})
        self.is_open = self.is_trading = False

    def drop(self, reason: str) -> None:
        log.warning("%s is dropped: %s", self.peer, reason)
        self.is_open = self.is_trading = False
        self._waiting.clear()
        self._socket.transport.abort()

    async def write(self) -> None:
        """Runs until the connection has been refused or has closed."""
        with suppress(ConnectionClosed):
            while self.is_open or self._waiting:
                self._wake.clear()
                if self._waiting or self._quotes or not await wait(self._wake, HEARTBEAT_SECONDS):
                    await self._in_time(self._socket.send(frames.with_time(self._next_frame())))
                    # A send that finds room does not pause, so a long queue would starve the rest.
                    await asyncio.sleep(0)
            await self._in_time(self._socket.close())

    async def _in_time(self, sending: Awaitable[None]) -> None:
        """Dropping the connection ends the wait. Unlike `wait_for`, this needs no task for each frame."""
        reason = f"it took no frame for {SEND_SECONDS} seconds"
        timer = asyncio.get_running_loop().call_later(SEND_SECONDS, self.drop, reason)
        try:
            await sending
        finally:
            timer.cancel()

    def _next_frame(self) -> bytes:
        if self._waiting:
            frame = self._waiting.popleft()
            self._waiting_bytes -= len(frame) + _ENVELOPE_BYTES
            return frame
        if self._quotes:
            symbols = list(islice(self._quotes, frames.QUOTES_PER_FRAME))
            return frames.of_quotes([self._quotes.pop(symbol) for symbol in symbols])
        return frames.encode("heartbeat", {})


class Subscribers(set[Connection]):
    def send(self, kind: str, body: Body) -> None:
        try:
            frame = frames.encode(kind, body)
        except Unencodable as error:
            # One absurd report from the broker must not stop the gateway.
            log.warning("%s", error)
            return
        for connection in self:
            connection.send_encoded(frame)

    def of_quotes(self) -> list[Connection]:
        return [connection for connection in self if connection.wants_quotes]

    def followed(self) -> set[bytes] | None:
        """Returns what any of them follows, or `None` for every instrument, which is also what a newcomer needs."""
        lists = [connection.followed for connection in self.of_quotes()]
        if not lists or None in lists:
            return None
        return {symbol for symbols in lists for symbol in symbols or ()}

"""Keeps the day's instruments and each one's latest quote coming, whatever the terminal does."""

import asyncio
import logging
import random
import time
from datetime import time as time_of_day

from . import clock, frames, sdk_process
from .connection import Connection, Subscribers
from .frames import Body
from .sdk_process import SdkFailed, SdkProcess
from .waiting import Backoff, since

CALL_SECONDS = 30
TICK_SECONDS = 0.25
CHECK_SECONDS = 2
SILENT_SECONDS = 15
# Subscriptions made overnight are known to go quiet, and details may be corrected until the auction.
REFRESH_TIMES = (time_of_day(9, 10), time_of_day(9, 26))
_DETAILS_PER_CALL = 200
_SAMPLE_SIZE = 20
_AHEAD_MS = 60_000

log = logging.getLogger(__name__)


class QuoteFeed:
    def __init__(self, subscribers: Subscribers) -> None:
        self._subscribers = subscribers
        self._day = ""
        self._symbols: list[str] = []
        self._instruments: dict[str, Body] = {}
        self._sdk: SdkProcess | None = None
        # The quotes process converts only the ticks of these symbols. `None` stands for every instrument.
        self._wanted: set[bytes] | None = None
        # Each instrument's latest quote is kept as its time and its bytes, so that it is encoded only once.
        # The bytes are empty while nobody follows it.
        self._quotes: dict[bytes, tuple[int, bytes]] = {}
        self._last_heard_at = time.monotonic()
        self._is_silent = False
        self._problem = ""
        self._backoff = Backoff()

    def catch_up(self, connection: Connection) -> None:
        if self._instruments and self._day == clock.today():
            connection.send_encoded(self._instruments_frame())
        connection.send_quotes(self._latest())
        self.update_wanted()

    def follow(self, connection: Connection, symbols: set[bytes] | None) -> None:
        before = connection.followed
        connection.follow(symbols)
        if before is not None:
            connection.send_quotes({symbol: quote for symbol, quote in self._latest().items() if symbol not in before})
        self.update_wanted()

    def update_wanted(self) -> None:
        """The quotes process answers with the latest quote of each instrument that nobody followed until now."""
        wanted = self._subscribers.followed()
        if wanted == self._wanted:
            return
        self._wanted = wanted
        self._tell_wanted()
        if wanted is not None:
            # These quotes will go stale. Their times are kept, so that no older quote can follow them.
            for symbol in self._quotes.keys() - wanted:
                self._quotes[symbol] = (self._quotes[symbol][0], b"")

    def _tell_wanted(self) -> None:
        if self._sdk:
            self._sdk.notify(None if self._wanted is None else [symbol.decode() for symbol in self._wanted])

    def _latest(self) -> dict[bytes, bytes]:
        return {symbol: quote for symbol, (_, quote) in self._quotes.items() if quote}

    async def run(self) -> None:
        while True:
            try:
                async with sdk_process.started("quotes", self._on_sdk_event) as sdk:
                    await self._use(sdk)
            except SdkFailed as error:
                if str(error) != self._problem:
                    log.warning("no quotes: %s", error)
                self._problem = str(error)
            await self._backoff.pause()

    async def _use(self, sdk: SdkProcess) -> None:
        # A process takes notices only after its first call, and must know what is wanted before any tick comes.
        await self._load_symbols(sdk)
        self._sdk = sdk
        self._tell_wanted()
        last_period = None
        checked_at = 0.0
        self._reset_silence()
        while True:
            now = clock.now()
            # A new period begins at midnight and at each refresh time.
            period = (now.date(), sum(now.time() >= refresh for refresh in REFRESH_TIMES))
            is_refresh = period != last_period
            last_period = period
            if is_refresh or since(checked_at) >= CHECK_SECONDS:
                await sdk.call(CALL_SECONDS, "subscribe", is_refresh or self._has_gone_silent())
                await self._load_instruments(sdk, is_refresh)
                checked_at = time.monotonic()
                self._problem = ""
                self._backoff.reset()
            await asyncio.sleep(TICK_SECONDS)
            sdk.check_alive()

    def _reset_silence(self) -> None:
        self._last_heard_at = time.monotonic()
        self._is_silent = False

    def _has_gone_silent(self) -> bool:
        """The first silence calls for a new subscription, and the second for a new process."""
        if not (clock.has_quotes(clock.now()) and self._instruments):
            self._last_heard_at = time.monotonic()
        if since(self._last_heard_at) < SILENT_SECONDS:
            return False
        if self._is_silent:
            raise SdkFailed("the market is silent in trading hours, even after subscribing again")
        log.warning("no quote for %d seconds; subscribing again", SILENT_SECONDS)
        self._last_heard_at = time.monotonic()
        self._is_silent = True
        return True

    async def _load_symbols(self, sdk: SdkProcess) -> None:
        self._symbols = await sdk.call(CALL_SECONDS, "symbols_if_changed") or self._symbols

    async def _load_instruments(self, sdk: SdkProcess, is_refresh: bool) -> None:
        if (day := clock.today()) != self._day:
            self._day = day
            self._instruments = {}
        await self._load_symbols(sdk)
        wanted = [symbol for symbol in self._symbols if is_refresh or symbol not in self._instruments]
        # All night and on closed days the details are stale, and a sample shows that cheaply.
        sample = random.sample(wanted, min(len(wanted), _SAMPLE_SIZE))
        if not sample or not await sdk.call(CALL_SECONDS, "details", sample, day):
            return
        loaded = dict(self._instruments)
        for start in range(0, len(wanted), _DETAILS_PER_CALL):
            for details in await sdk.call(CALL_SECONDS, "details", wanted[start : start + _DETAILS_PER_CALL], day):
                loaded[details["symbol"]] = details
        if loaded != self._instruments:
            self._instruments = loaded
            log.info("%d of %d instruments have their details for %s", len(loaded), len(self._symbols), day)
            frame = self._instruments_frame()
            for connection in self._subscribers.of_quotes():
                connection.send_encoded(frame)

    def _instruments_frame(self) -> bytes:
        return frames.encode("instruments", {"instruments": list(self._instruments.values())})

    def _on_sdk_event(self, kind: str, value: bytes) -> None:
        if kind == "quotes":
            self._on_quotes(value)
        elif kind == "market_moved":
            self._reset_silence()

    def _on_quotes(self, labelled_quotes: bytes) -> None:
        changed = {}
        horizon_ms = clock.now_ms() + _AHEAD_MS
        for symbol, time_ms, quote in frames.LABELLED_QUOTE.iter_unpack(labelled_quotes):
            # It was on its way when its last follower left.
            if self._wanted is not None and symbol not in self._wanted:
                continue
            held_ms, held_quote = self._quotes.get(symbol, (0, b""))
            # A quote from the future must not shut out the true ones that follow it.
            if quote != held_quote and not time_ms < held_ms <= horizon_ms:
                self._quotes[symbol] = (time_ms, quote)
                changed[symbol] = quote
        if changed:
            self._reset_silence()
            for connection in self._subscribers.of_quotes():
                connection.send_quotes(changed)

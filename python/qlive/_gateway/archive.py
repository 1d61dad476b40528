"""Calendar and history queries, in a process of their own, since a download can take minutes or never end."""

import asyncio
import logging
from dataclasses import replace
from datetime import time

from .._symbols import canonical
from . import child, clock, frames
from .child import Child, SdkFailed
from .connection import Connection
from .frames import BadRequest, Body, QueryCalendar, QueryHistory
from .waiting import wait

CALL_SECONDS = 60
MAX_WAITING = 16
MAX_SYMBOLS = 500
MAX_INSTRUMENT_DAYS = 100_000
_SYMBOLS_PER_CALL = 20
_SECTOR_REFRESH = (time(8, 30), time(9, 10))

log = logging.getLogger(__name__)

Query = QueryCalendar | QueryHistory


class Archive:
    def __init__(self) -> None:
        # Equal questions share one answer, so that repeats do not pile up behind a slow download.
        self._waiting: dict[Query, set[tuple[Connection, int]]] = {}
        self._sectors_day = ""
        self._wake = asyncio.Event()

    def query(self, connection: Connection, query: Query) -> None:
        question = _checked(query)
        own = [other for other, askers in self._waiting.items() if any(asker is connection for asker, _ in askers)]
        if question not in own and len(own) >= MAX_WAITING:
            raise BadRequest(f"{MAX_WAITING} calendar and history queries are waiting already")
        self._waiting.setdefault(question, set()).add((connection, query.id))
        self._wake.set()

    async def run(self) -> None:
        while True:
            await self._wait_for_work()
            try:
                async with child.started("history") as sdk:
                    while True:
                        await self._work(sdk)
                        await self._wait_for_work()
            except SdkFailed as error:
                log.warning("no history: %s", error)
                self._fail_first(str(error))

    async def _wait_for_work(self) -> None:
        while not self._waiting and not self._are_sectors_due():
            self._wake.clear()
            await wait(self._wake, 1)

    def _are_sectors_due(self) -> bool:
        return self._sectors_day != clock.today() and _SECTOR_REFRESH[0] <= clock.now().time() < _SECTOR_REFRESH[1]

    async def _work(self, sdk: Child) -> None:
        if not self._waiting:
            self._sectors_day = clock.today()
            try:
                await sdk.call(CALL_SECONDS, "download_sectors")
            except SdkFailed as error:
                raise SdkFailed(f"today's new listings may be missing: {error}") from None
            return
        question, askers = next(iter(self._waiting.items()))
        if any(connection.is_open for connection, _ in askers):
            kind, body = await _answer(sdk, question)
            for connection, query_id in list(askers):
                connection.answer(query_id, kind, body)
        del self._waiting[question]

    def _fail_first(self, reason: str) -> None:
        if self._waiting:
            for connection, query_id in self._waiting.pop(next(iter(self._waiting))):
                connection.fail(query_id, reason)
        else:
            self._sectors_day = clock.today()


def _checked(query: Query) -> Query:
    days = (frames.day("last_day", query.last_day) - frames.day("first_day", query.first_day)).days + 1
    if days < 1:
        raise BadRequest("last_day is before first_day")
    if isinstance(query, QueryCalendar):
        return replace(query, id=0)
    if len(query.symbols) > MAX_SYMBOLS:
        raise BadRequest(f"symbols: at most {MAX_SYMBOLS} at a time")
    if query.with_bars and days * len(query.symbols) > MAX_INSTRUMENT_DAYS:
        raise BadRequest(f"instruments times days is {days * len(query.symbols):,}, above {MAX_INSTRUMENT_DAYS:,}")
    try:
        return replace(query, id=0, symbols=tuple(dict.fromkeys(canonical(symbol[:40]) for symbol in query.symbols)))
    except ValueError as error:
        raise BadRequest(f"symbols: {error}") from None


async def _answer(sdk: Child, query: Query) -> tuple[str, Body]:
    if isinstance(query, QueryCalendar):
        return "calendar", await sdk.call(CALL_SECONDS, "calendar", query.first_day, query.last_day)
    body: Body = {"bars": [], "actions": []}
    for start in range(0, len(query.symbols), _SYMBOLS_PER_CALL):
        symbols = query.symbols[start : start + _SYMBOLS_PER_CALL]
        part = await sdk.call(CALL_SECONDS, "history", symbols, query.first_day, query.last_day, query.with_bars)
        for name, rows in part.items():
            body[name] += rows
    return "history", body

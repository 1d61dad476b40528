"""Answers calendar and history queries from a process of its own, since a download can take minutes or hang."""

import asyncio
import logging
from dataclasses import dataclass
from datetime import time

from .._symbols import canonical
from . import clock, incoming, sdk_process
from .connection import Connection
from .frames import Body
from .gateway_pb2 import QueryCalendar, QueryHistory
from .incoming import BadRequest
from .sdk_process import SdkFailed, SdkProcess
from .waiting import wait

CALL_SECONDS = 60
MAX_WAITING = 16
MAX_SYMBOLS = 500
MAX_INSTRUMENT_DAYS = 100_000
MAX_MINUTE_BARS = 60_000
_BAR_MINUTES = (1, 5)
_MINUTES_A_DAY = 240
_SYMBOLS_PER_CALL = 20
_SECTOR_REFRESH = (time(8, 30), time(9, 10))

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Question:
    """A checked query without its id, so that equal queries compare equal."""

    # The kind of frame that answers it is `calendar`, `history` or `minutes`.
    kind: str
    first_day: str
    last_day: str
    symbols: tuple[str, ...] = ()
    with_bars: bool = False
    bar_minutes: int = 0


class HistoryQueries:
    def __init__(self) -> None:
        # Equal questions share one answer, so that repeats do not pile up behind a slow download.
        self._waiting: dict[Question, set[tuple[Connection, int]]] = {}
        self._sectors_day = ""
        self._wake = asyncio.Event()

    def query(self, connection: Connection, query: QueryCalendar | QueryHistory) -> None:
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
                async with sdk_process.started("history") as sdk:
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

    async def _work(self, sdk: SdkProcess) -> None:
        if not self._waiting:
            self._sectors_day = clock.today()
            try:
                await sdk.call(CALL_SECONDS, "download_sectors")
            except SdkFailed as error:
                raise SdkFailed(f"today's new listings may be missing: {error}") from None
            return
        question, askers = next(iter(self._waiting.items()))
        if any(connection.is_open for connection, _ in askers):
            body = await _answer(sdk, question)
            for connection, query_id in list(askers):
                connection.answer(query_id, question.kind, body)
        del self._waiting[question]

    def _fail_first(self, reason: str) -> None:
        if self._waiting:
            for connection, query_id in self._waiting.pop(next(iter(self._waiting))):
                connection.fail(query_id, reason)
        else:
            self._sectors_day = clock.today()


def _checked(query: QueryCalendar | QueryHistory) -> Question:
    last_day = incoming.parse_day("last_day", query.last_day)
    first_day = incoming.parse_day("first_day", query.first_day)
    days = (last_day - first_day).days + 1
    if days < 1:
        raise BadRequest("last_day is before first_day")
    if isinstance(query, QueryCalendar):
        return Question("calendar", query.first_day, query.last_day)
    if len(query.symbols) > MAX_SYMBOLS:
        raise BadRequest(f"symbols: at most {MAX_SYMBOLS} at a time")
    if query.with_bars and days * len(query.symbols) > MAX_INSTRUMENT_DAYS:
        raise BadRequest(f"instruments times days is {days * len(query.symbols):,}, above {MAX_INSTRUMENT_DAYS:,}")
    try:
        symbols = tuple(dict.fromkeys(canonical(symbol[:40]) for symbol in query.symbols))
    except ValueError as error:
        raise BadRequest(f"symbols: {error}") from None
    if query.bar_minutes:
        _check_minute_bars(query.bar_minutes, days * len(query.symbols))
        return Question("minutes", query.first_day, query.last_day, symbols, bar_minutes=query.bar_minutes)
    return Question("history", query.first_day, query.last_day, symbols, query.with_bars)


def _check_minute_bars(bar_minutes: int, instrument_days: int) -> None:
    if bar_minutes not in _BAR_MINUTES:
        raise BadRequest("bar_minutes must be 1 or 5")
    # The opening auction has a bar of its own.
    bars = instrument_days * (_MINUTES_A_DAY // bar_minutes + 1)
    if bars > MAX_MINUTE_BARS:
        raise BadRequest(f"it asks for up to {bars:,} minute bars, above {MAX_MINUTE_BARS:,}")


async def _answer(sdk: SdkProcess, question: Question) -> Body:
    if question.kind == "calendar":
        calendar: Body = await sdk.call(CALL_SECONDS, "calendar", question.first_day, question.last_day)
        return calendar
    body: Body = {"bars": []} if question.bar_minutes else {"bars": [], "actions": []}
    which_bars = question.bar_minutes or question.with_bars
    for start in range(0, len(question.symbols), _SYMBOLS_PER_CALL):
        symbols = question.symbols[start : start + _SYMBOLS_PER_CALL]
        part = await sdk.call(CALL_SECONDS, question.kind, symbols, question.first_day, question.last_day, which_bars)
        for name, rows in part.items():
            body[name] += rows
    return body

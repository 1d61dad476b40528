"""Turns xtdata's ticks into clean quotes.

A push can hold the whole market. So Python only copies each tick's numbers into a table, and numpy does the rest.
"""

import math
import struct
from datetime import datetime
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import clock
from ..frames import Body
from . import values
from .quote_encoding import DEPTH, MAX_INTEGER, QuoteColumns

_LAST_MS = 4_102_444_800_000
# The daemon counts an amount in cents, in 64 bits.
_MAX_AMOUNT = 1e16

_PRICE_KEYS = ("lastClose", "open", "high", "low", "lastPrice")
_get_totals = itemgetter("time", "volume", "amount", *_PRICE_KEYS)
_get_book = itemgetter("bidPrice", "askPrice", "bidVol", "askVol")
# A row of the table has the tick's numbers in the order of those two.
ROW = struct.Struct(f"{3 + len(_PRICE_KEYS) + 4 * DEPTH}d")
_TIME, _VOLUME, _AMOUNT = range(3)
_PRICES = slice(3, -2 * DEPTH)
_SIZES = slice(-2 * DEPTH, None)

Table: TypeAlias = NDArray[np.float64]


def to_quotes(ticks: list[tuple[str, Any]]) -> tuple[QuoteColumns, dict[str, str]]:
    """Takes each symbol with its tick. Returns the quotes, and the reason for each symbol that is left out."""
    symbols = []
    rows = []
    left_out = {}
    for symbol, tick in ticks:
        try:
            rows.append(usual_row(tick) or _unusual_row(tick))
            symbols.append(symbol)
        except (AttributeError, TypeError, ValueError) as error:
            left_out[symbol] = str(error)
    table = np.frombuffer(b"".join(rows)).reshape(-1, ROW.size // 8)
    # A huge number may overflow, and is then found to be too large.
    with np.errstate(over="ignore", invalid="ignore"):
        quotes = _cleaned(symbols, table)
    is_kept: NDArray[np.bool_] = np.ones(len(symbols), bool)
    for reason, has_fault in _faults(quotes, table).items():
        for index in has_fault.nonzero()[0]:
            left_out.setdefault(symbols[index], reason)
            is_kept[index] = False
    return QuoteColumns(*(column[is_kept] for column in quotes)) if left_out else quotes, left_out


def time_ms(tick: Body) -> int:
    """Returns 0 if the tick has no time."""
    if 0 < (stated := values.number(tick.get("time"))) < _LAST_MS:
        return int(stated)
    try:
        moment = datetime.strptime(str(tick.get("timetag"))[:17], "%Y%m%d %H:%M:%S")
    except ValueError:
        return 0
    return int(moment.replace(tzinfo=clock.CHINA).timestamp() * 1000)


def usual_row(tick: Any) -> bytes | None:
    """Copies a tick that has a time, at least five levels and a number in every field. Returns `None` for any other."""
    try:
        totals = _get_totals(tick)
        bids, asks, bid_sizes, ask_sizes = _get_book(tick)
        if 0 < totals[_TIME] < _LAST_MS:
            # A list that is too short leaves too few numbers, which `pack` refuses.
            return ROW.pack(*totals, *bids[:DEPTH], *asks[:DEPTH], *bid_sizes[:DEPTH], *ask_sizes[:DEPTH])
    except (LookupError, OverflowError, TypeError, struct.error):
        pass
    return None


def _unusual_row(tick: Any) -> bytes:
    volume = values.number(tick.get("volume"))
    if volume != tick.get("volume", 0):
        volume = math.nan
    totals = [values.number(tick.get(key)) for key in ("amount", *_PRICE_KEYS)]
    prices: list[float] = []
    sizes: list[float] = []
    for side in ("bid", "ask"):
        levels = zip(tick.get(f"{side}Price") or [], tick.get(f"{side}Vol") or [], strict=False)
        quoted = [(price, values.number(size)) for raw, size in levels if (price := values.price(raw))]
        for price, size in (quoted + [(0, 0)] * DEPTH)[:DEPTH]:
            prices.append(price)
            sizes.append(size)
    return ROW.pack(time_ms(tick), volume, *totals, *prices, *sizes)


def _cleaned(symbols: list[str], table: Table) -> QuoteColumns:
    """Takes a number that is negative or not finite as 0, removes binary noise, and turns lots into shares."""
    numbers = np.where((table > 0) & (table < math.inf), table, 0.0)
    volume = numbers[:, _VOLUME]
    amount = numbers[:, _AMOUNT]
    prices = numbers[:, _PRICES].round(values.PRICE_PLACES)
    reference, open_price, high, low, last = prices[:, : len(_PRICE_KEYS)].T
    unit = np.where(values.is_in_shares(volume, amount, low, high), 1.0, values.LOT)
    book_prices = prices[:, len(_PRICE_KEYS) :].reshape(-1, 2, DEPTH)
    book_sizes = (numbers[:, _SIZES] * unit[:, None]).round().reshape(-1, 2, DEPTH)
    is_empty = book_prices == 0
    book_sizes[is_empty] = 0
    # The daemon refuses a book with a gap, so empty levels go to the end.
    if (is_empty[..., :-1] > is_empty[..., 1:]).any():
        order = is_empty.argsort(kind="stable")
        book_prices = np.take_along_axis(book_prices, order, axis=-1)
        book_sizes = np.take_along_axis(book_sizes, order, axis=-1)
    return QuoteColumns(
        symbol=np.array(symbols, "S8"),
        time_ms=numbers[:, _TIME],
        reference=reference,
        open=open_price,
        high=high,
        low=low,
        last=last,
        volume=(volume * unit).round(),
        amount=amount.round(2),
        book_prices=book_prices,
        book_sizes=book_sizes,
    )


def _faults(quotes: QuoteColumns, table: Table) -> dict[str, NDArray[np.bool_]]:
    """Gives each reason to leave a quote out, with the rows that it applies to."""
    volume = table[:, _VOLUME]
    amount = table[:, _AMOUNT]
    # A 0 in their place would say that nothing has traded yet.
    lacks_totals = ~np.isfinite(volume) | (volume < 0) | ((amount < 0) & np.isfinite(amount))
    lacks_totals |= (volume > 0) & (quotes.last == 0)
    prices = (quotes.reference, quotes.open, quotes.high, quotes.low, quotes.last)
    largest = np.maximum(quotes.book_prices, quotes.book_sizes).max(axis=(1, 2))
    largest = np.array((largest, quotes.time_ms, quotes.volume, *prices)).max(axis=0)
    return {
        "it has no time": quotes.time_ms < 1,
        "it has no previous close": quotes.reference == 0,
        "its last price or its volume is not a number": lacks_totals,
        "one of its numbers is too large": (largest > MAX_INTEGER) | (quotes.amount > _MAX_AMOUNT),
    }

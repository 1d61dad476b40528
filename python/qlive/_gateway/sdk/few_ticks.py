"""Converts a few ordinary ticks in plain Python, in less time than numpy needs to start on a table.

It gives the same bytes as `ticks` and `quote_encoding`, and leaves them every tick that needs mending or leaving out.
"""

from typing import Any

from . import quote_encoding, ticks, values
from .quote_encoding import DEPTH, MAX_INTEGER

# With more ticks than this, numpy is quicker.
MAX_TICKS = 3
_PRICE_SCALE: float = 10.0**values.PRICE_PLACES


def encode(batch: list[tuple[str, Any]]) -> bytes | None:
    """Returns one `LABELLED_QUOTE` after another, or `None` if the ticks are too many or one is unusual."""
    if len(batch) > MAX_TICKS:
        return None
    quotes = [quote for symbol, tick in batch if (quote := _encode_tick(symbol, tick))]
    return b"".join(quotes) if len(quotes) == len(batch) else None


def _encode_tick(symbol: str, tick: Any) -> bytes | None:
    if not (row := ticks.usual_row(tick)):
        return None
    numbers = ticks.ROW.unpack(row)
    if not all(0 <= number < MAX_INTEGER for number in numbers):
        return None
    time_ms, volume, amount, *raw_prices = numbers[: -2 * DEPTH]
    # This is how numpy rounds. Python's `round` with a number of places sometimes differs from it.
    reference, open_price, high, low, last, *book = [round(price * _PRICE_SCALE) / _PRICE_SCALE for price in raw_prices]
    unit = values.shares_per_unit(volume, amount, low, high)
    shares = round(volume * unit)
    sizes = [round(size * unit) if price else 0 for price, size in zip(book, numbers[-2 * DEPTH :], strict=True)]
    bids, asks = book[:DEPTH], book[DEPTH:]
    if time_ms < 1 or not reference or (volume and not last) or max(shares, *sizes) > MAX_INTEGER:
        return None
    if _has_gap(bids) or _has_gap(asks):
        return None
    integers = {"time_ms": [int(time_ms)], "volume": [shares], "bid_sizes": sizes[:DEPTH], "ask_sizes": sizes[DEPTH:]}
    doubles = {"reference": [reference], "open": [open_price], "high": [high], "low": [low], "last": [last]}
    doubles |= {"amount": [round(amount * 100) / 100], "bid_prices": bids, "ask_prices": asks}
    return quote_encoding.encode_one(symbol, integers, doubles)


def _has_gap(prices: list[float]) -> bool:
    return 0 in prices and any(prices[prices.index(0) :])

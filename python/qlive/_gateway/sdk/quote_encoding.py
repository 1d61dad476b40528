"""Encodes many quotes at once in protobuf, which the generated classes can do only one at a time.

Every quote gets the same layout, so numpy can fill in one field for all of them. For that, no field is left out, an
empty level is 0, and each integer is padded to six bytes. Any protobuf library reads the result. The fields are in the
order of their numbers, which the daemon's quickest decoder needs.
"""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..frames import LABELLED_QUOTE, QUOTE_BYTES
from ..gateway_pb2 import Quote, QuoteList

DEPTH = 5
_INTEGER_BYTES = 6
# Each byte of a varint holds seven bits. Its top bit says that another byte follows.
MAX_INTEGER = (1 << 7 * _INTEGER_BYTES) - 1
_MORE = 0x80
_MORE_BITS = np.array([_MORE] * (_INTEGER_BYTES - 1) + [0], np.uint8)
_SHIFTS: NDArray[np.int64] = 7 * np.arange(_INTEGER_BYTES)

# These are protobuf's wire types.
_VARINT, _DOUBLE, _DELIMITED = range(3)


class QuoteColumns(NamedTuple):
    """Has a row for each quote. Times, volumes and sizes must lie between 0 and `MAX_INTEGER`."""

    symbol: NDArray[np.bytes_]
    time_ms: NDArray[np.float64]
    reference: NDArray[np.float64]
    open: NDArray[np.float64]
    high: NDArray[np.float64]
    low: NDArray[np.float64]
    last: NDArray[np.float64]
    volume: NDArray[np.float64]
    amount: NDArray[np.float64]
    # These two are indexed by quote, side and level. The bids come first.
    book_prices: NDArray[np.float64]
    book_sizes: NDArray[np.float64]


_DOUBLES = ("reference", "open", "high", "low", "last", "amount")
_FIELDS = {
    "symbol": (_DELIMITED, "S8"),
    "time_ms": (_VARINT, f"({_INTEGER_BYTES},)u1"),
    "volume": (_VARINT, f"({_INTEGER_BYTES},)u1"),
    **dict.fromkeys(_DOUBLES, (_DOUBLE, "<f8")),
    **dict.fromkeys(("bid_prices", "ask_prices"), (_DELIMITED, f"({DEPTH},)<f8")),
    **dict.fromkeys(("bid_sizes", "ask_sizes"), (_DELIMITED, f"({DEPTH},{_INTEGER_BYTES})u1")),
}


def _blank_row() -> NDArray[np.void]:
    """Makes one `LABELLED_QUOTE` that has its tags and lengths, and a named place for each value."""
    # The entry's own tag and length take three bytes.
    length = QUOTE_BYTES - 3
    prefixes = {"entry": [QuoteList.QUOTES_FIELD_NUMBER << 3 | _DELIMITED, length & 0x7F | _MORE, length >> 7]}
    layout = [("label_symbol", "S8"), ("label_time_ms", "<i8"), ("entry", "(3,)u1")]
    for field in sorted(Quote.DESCRIPTOR.fields, key=lambda field: field.number):
        wire_type, form = _FIELDS[field.name]
        prefix = [field.number << 3 | wire_type]
        if wire_type == _DELIMITED:
            prefix.append(np.dtype(form).itemsize)
        prefixes[f"before_{field.name}"] = prefix
        layout += [(f"before_{field.name}", f"({len(prefix)},)u1"), (field.name, form)]
    row: NDArray[np.void] = np.zeros(1, layout)
    assert row.itemsize == LABELLED_QUOTE.size
    for name, prefix in prefixes.items():
        row[name] = prefix
    return row


_BLANK_ROW = _blank_row()
_BLANK_BYTES = _BLANK_ROW.tobytes()
_OFFSETS = {name: place[1] for name, place in (_BLANK_ROW.dtype.fields or {}).items()}


def encode(quotes: QuoteColumns) -> bytes:
    """Returns one `LABELLED_QUOTE` after another."""
    buffer = bytearray(_BLANK_BYTES) * len(quotes.symbol)
    rows = np.frombuffer(buffer, _BLANK_ROW.dtype)
    rows["label_symbol"] = rows["symbol"] = quotes.symbol
    rows["label_time_ms"] = quotes.time_ms
    rows["time_ms"] = _varints(quotes.time_ms)
    rows["volume"] = _varints(quotes.volume)
    for name in _DOUBLES:
        rows[name] = getattr(quotes, name)
    sizes = _varints(quotes.book_sizes)
    for index, side in enumerate(("bid", "ask")):
        rows[f"{side}_prices"] = quotes.book_prices[:, index]
        rows[f"{side}_sizes"] = sizes[:, index]
    return bytes(buffer)


def encode_one(symbol: str, integers: dict[str, list[int]], doubles: dict[str, list[float]]) -> bytes:
    """Returns one `LABELLED_QUOTE` without numpy. Each field is given as a list, even if it has only one number."""
    row = bytearray(_BLANK_BYTES)
    struct.pack_into("<8sq", row, 0, symbol.encode(), *integers["time_ms"])
    struct.pack_into("8s", row, _OFFSETS["symbol"], symbol.encode())
    for name, numbers in doubles.items():
        struct.pack_into(f"<{len(numbers)}d", row, _OFFSETS[name], *numbers)
    for name, whole_numbers in integers.items():
        varints = b"".join(map(_varint, whole_numbers))
        row[_OFFSETS[name] : _OFFSETS[name] + len(varints)] = varints
    return bytes(row)


def _varint(number: int) -> bytes:
    return bytes([number >> shift & 0x7F | _MORE for shift in (0, 7, 14, 21, 28)] + [number >> 35])


def _varints(numbers: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Adds an axis with each number's bytes, the lowest bits first."""
    return (numbers.astype(np.int64)[..., None] >> _SHIFTS).astype(np.uint8) & 0x7F | _MORE_BITS

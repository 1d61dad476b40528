"""The usual spellings of an instrument."""

import re

_EXCHANGES = {"SH": "SH", "SS": "SH", "XSHG": "SH", "SHSE": "SH", "SSE": "SH", "BJ": "BJ", "BSE": "BJ", "BJSE": "BJ"}
_EXCHANGES |= {"SZ": "SZ", "XSHE": "SZ", "SZSE": "SZ"}
_SPELLING = re.compile(r"([A-Z]*)[._]?([0-9]{6})[._]?([A-Z]*)")


def canonical(spelling: object) -> str:
    match = _SPELLING.fullmatch(str(spelling).strip().upper())
    exchange = _EXCHANGES.get(match[1] + match[3]) if match else None
    if not match or not exchange:
        raise ValueError(f"{spelling!r} is not an instrument with its exchange, such as SH600000 or 600000.SH")
    return exchange + match[2]

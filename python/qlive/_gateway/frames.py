"""The protocol's frames in proto3's JSON mapping. What comes in is checked for its types here, once."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import date
from decimal import Decimal
from typing import Any

from . import clock

PROTOCOL_VERSION = 1
MAX_INCOMING_BYTES = 1 << 20
MAX_OUTGOING_BYTES = 16 << 20
CLIENT_ID = re.compile(r"[A-Za-z0-9]{1,23}")
_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,3})?")

Body = dict[str, Any]


class BadRequest(Exception):
    """Its text goes back to whoever asked."""


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    return value


def _texts(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError("a list of text")
    return tuple(value)


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def _double(value: object) -> float:
    if value not in ("NaN", "Infinity", "-Infinity") and not _NUMBER.fullmatch(_scalar(value)):
        raise ValueError("a number")
    return float(str(value))


def _scalar(value: object) -> str:
    return str(value) if isinstance(value, str | int | float) else ""


def _whole(low: int, high: int) -> Callable[[object], int]:
    def read(value: object) -> int:
        number = Decimal(str(value)) if _NUMBER.fullmatch(_scalar(value)) else None
        if number is None or not low <= number <= high or number != int(number):
            raise ValueError(f"a whole number from {low} to {high}")
        return int(number)

    return read


def _field(read: Callable[[object], object], default: object, is_shown: bool = True) -> Any:
    return field(default=default, repr=is_shown, metadata={"read": read})


_INT64, _UINT64, _UINT32 = _whole(-(2**63), 2**63 - 1), _whole(0, 2**64 - 1), _whole(0, 2**32 - 1)


@dataclass(frozen=True)
class Subscribe:
    token: str = _field(_text, "", is_shown=False)
    epoch: int = _field(_UINT32, 0)
    account: str = _field(_text, "")
    without_quotes: bool = _field(_flag, False)


@dataclass(frozen=True)
class Heartbeat:
    pass


@dataclass(frozen=True)
class Place:
    client_id: str = _field(_text, "")
    symbol: str = _field(_text, "")
    side: str = _field(_text, "")
    quantity: int = _field(_INT64, 0)
    limit_price: float = _field(_double, 0.0)
    valid_until_ms: int = _field(_INT64, 0)


@dataclass(frozen=True)
class Cancel:
    client_id: str = _field(_text, "")


@dataclass(frozen=True)
class QueryAccount:
    id: int = _field(_UINT64, 0)
    since_day: str = _field(_text, "")
    client_ids: tuple[str, ...] = _field(_texts, ())


@dataclass(frozen=True)
class QueryCalendar:
    id: int = _field(_UINT64, 0)
    first_day: str = _field(_text, "")
    last_day: str = _field(_text, "")


@dataclass(frozen=True)
class QueryHistory:
    id: int = _field(_UINT64, 0)
    symbols: tuple[str, ...] = _field(_texts, ())
    first_day: str = _field(_text, "")
    last_day: str = _field(_text, "")
    with_bars: bool = _field(_flag, False)


Request = Subscribe | Heartbeat | Place | Cancel | QueryAccount | QueryCalendar | QueryHistory
_KINDS: dict[str, type[Request]] = {
    "subscribe": Subscribe,
    "ready": Heartbeat,
    "heartbeat": Heartbeat,
    "place": Place,
    "cancel": Cancel,
    "query_account": QueryAccount,
    "query_calendar": QueryCalendar,
    "query_history": QueryHistory,
}


def _member(document: Body, name: str) -> object:
    camel_case = re.sub(r"_(.)", lambda match: match[1].upper(), name)
    return document.get(name, document.get(camel_case))


def decode(message: str | bytes) -> Request | None:
    """`None` is a kind of frame from a later version. No error repeats a value, which might be the token."""
    if not isinstance(message, str):
        raise BadRequest("a binary frame; this gateway speaks JSON in text frames")
    try:
        document = json.loads(message)
    except RecursionError:
        raise BadRequest("the frame is nested too deeply") from None
    except ValueError as error:
        raise BadRequest(f"the frame is not JSON: {error}") from None
    if not isinstance(document, dict):
        raise BadRequest("the frame is not a JSON object")
    names = [name for name in _KINDS if _member(document, name) is not None]
    if len(names) > 1:
        raise BadRequest(f"one frame holds {' and '.join(names)}")
    return _request(names[0], _member(document, names[0])) if names else None


def _request(name: str, body: object) -> Request:
    if not isinstance(body, dict):
        raise BadRequest(f"{name}: expected an object")
    values = {}
    for item in fields(_KINDS[name]):
        if (value := _member(body, item.name)) is not None:
            try:
                values[item.name] = item.metadata["read"](value)
            except ValueError as expected:
                raise BadRequest(f"{name}.{item.name}: expected {expected}") from None
    return _KINDS[name](**values)


def shown(text: str) -> str:
    return ascii(text[:40])


def day(place: str, text: str) -> date:
    try:
        if (parsed := date.fromisoformat(text)).isoformat() == text:
            return parsed
    except ValueError:
        pass
    raise BadRequest(f"{place}: {shown(text)} is not a day such as 2026-01-05")


def check_client_id(place: str, text: str) -> None:
    if not CLIENT_ID.fullmatch(text):
        raise BadRequest(f"{place}: {shown(text)} is not 1 to 23 ASCII letters and digits")


compact = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def frame(kind: str, body_json: str) -> str:
    """The time is that of sending, so that a frame that waited does not look like a wrong clock."""
    return f'{{"{kind}":{body_json},"time_ms":{clock.now_ms()}}}'

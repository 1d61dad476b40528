"""Reads the daemon's frames into the classes that are generated from gateway.proto, and checks their values."""

import re
from contextlib import suppress
from datetime import date

from google.protobuf.message import DecodeError, Message

from .._symbols import canonical
from .gateway_pb2 import DaemonFrame, Follow

CLIENT_ID = re.compile(r"[A-Za-z0-9]{1,23}")


class BadRequest(Exception):
    """Its text goes back to whoever asked."""


def decode(message: str | bytes) -> Message | None:
    """Returns the frame's request, or `None` for a kind of frame from a later version."""
    if isinstance(message, str):
        raise BadRequest("a text frame; this gateway speaks protobuf in binary frames")
    try:
        frame = DaemonFrame.FromString(message)
    except (DecodeError, UnicodeDecodeError):
        raise BadRequest("the frame is not a DaemonFrame of gateway.proto") from None
    kind = frame.WhichOneof("body")
    return getattr(frame, kind) if kind else None


def followed_symbols(request: Follow) -> set[bytes] | None:
    """Returns `None` for every instrument. What is not a symbol is left out, so the set may be empty."""
    if not request.symbols:
        return None
    symbols = set()
    for spelling in request.symbols:
        with suppress(ValueError):
            symbols.add(canonical(spelling).encode())
    return symbols


def quoted(text: str) -> str:
    """Makes the sender's text short and safe to repeat in an error."""
    return ascii(text[:40])


def parse_day(field: str, text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        day = None
    # From Python 3.11, `fromisoformat` takes other forms too, such as 20260105.
    if day is None or day.isoformat() != text:
        raise BadRequest(f"{field}: {quoted(text)} is not a day such as 2026-01-05")
    return day


def check_client_id(field: str, text: str) -> None:
    if not CLIENT_ID.fullmatch(text):
        raise BadRequest(f"{field}: {quoted(text)} is not 1 to 23 ASCII letters and digits")

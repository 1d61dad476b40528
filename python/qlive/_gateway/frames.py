"""Writes the gateway's frames in protobuf.

Encoded messages that are joined read as one message. So a frame is encoded once for all connections, and each adds
only the time.
"""

import struct
from typing import Any

from . import clock
from .gateway_pb2 import GatewayFrame

PROTOCOL_VERSION = 1
MAX_INCOMING_BYTES = 1 << 20
MAX_OUTGOING_BYTES = 16 << 20
# An order's report waits for at most one frame of quotes.
QUOTES_PER_FRAME = 500

# The quotes process encodes each quote as an entry of `QuoteList`, always of this length.
QUOTE_BYTES = 229
# It passes each entry on after its symbol and its time, so that the feed need not decode it.
LABELLED_QUOTE = struct.Struct(f"<8sq{QUOTE_BYTES}s")
# This is the tag of `GatewayFrame.quotes`.
_QUOTES_TAG = b"\x22"

Body = dict[str, Any]


class Unencodable(Exception):
    """A value does not fit its type in gateway.proto."""


def encode(kind: str, body: Body) -> bytes:
    fields: dict[str, Any] = {kind: body}
    try:
        frame: bytes = GatewayFrame(**fields).SerializeToString()
    except (TypeError, ValueError) as error:
        raise Unencodable(f"the {kind} frame cannot be encoded: {error!a:.200}") from None
    return frame


def of_quotes(quotes: list[bytes]) -> bytes:
    return b"".join([_QUOTES_TAG, _varint(len(quotes) * QUOTE_BYTES), *quotes])


def with_time(frame: bytes) -> bytes:
    """The time is that of sending, so that a frame that waited does not look like a wrong clock."""
    time: bytes = GatewayFrame(time_ms=clock.now_ms()).SerializeToString()
    return frame + time


def valid_text(text: str) -> str:
    """Replaces lone surrogates, which protobuf refuses. The terminal's text may have them."""
    return text.encode(errors="replace").decode()


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)

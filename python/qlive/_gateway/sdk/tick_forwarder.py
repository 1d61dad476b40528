"""Sends the gateway the ticks that somebody follows. It keeps the others as they came, which costs almost nothing."""

import threading
from typing import Any

from .. import codes
from ..frames import QUOTES_PER_FRAME
from . import few_ticks, quote_encoding, ticks
from .worker import Parent


class TickForwarder:
    def __init__(self, parent: Parent) -> None:
        # This gives the symbol for each code that the terminal lists.
        self.listed: dict[str, str] = {}
        self._parent = parent
        # These are codes. `None` stands for every instrument.
        self._followed: set[str] | None = None
        self._last_ticks: dict[str, Any] = {}
        # Pushes and lists come on different threads, and a kept tick must not leave after a newer one.
        self._lock = threading.Lock()

    def follow(self, symbols: list[str] | None) -> None:
        with self._lock:
            before = self._followed
            self._followed = None if symbols is None else set(map(codes.to_xt, symbols))
            if before is not None:
                self._send_followed({code: tick for code, tick in self._last_ticks.items() if code not in before})

    def forward(self, pushed: dict[str, Any]) -> None:
        with self._lock:
            self._send_followed(pushed)
            listed = {code: tick for code, tick in pushed.items() if code in self.listed}
            # The gateway must not take a few quiet instruments for a subscription that has died.
            if self._has_unfollowed_news(listed):
                self._parent.send("market_moved")
            self._last_ticks |= listed

    def _has_unfollowed_news(self, pushed: dict[str, Any]) -> bool:
        return self._followed is not None and any(
            code not in self._followed and _time_ms(tick) not in (0, _time_ms(self._last_ticks.get(code)))
            for code, tick in pushed.items()
        )

    def _send_followed(self, pushed: dict[str, Any]) -> None:
        followed = pushed if self._followed is None else filter(self._followed.__contains__, pushed)
        listed = [(symbol, pushed[code]) for code in followed if (symbol := self.listed.get(code))]
        # The first frame is on its way to the daemon while the next is made.
        for start in range(0, len(listed), QUOTES_PER_FRAME):
            self._send(listed[start : start + QUOTES_PER_FRAME])

    def _send(self, batch: list[tuple[str, Any]]) -> None:
        if encoded := few_ticks.encode(batch):
            self._parent.send_bytes("quotes", encoded)
            return
        quotes, left_out = ticks.to_quotes(batch)
        self._parent.send_bytes("quotes", quote_encoding.encode(quotes))
        for symbol, reason in left_out.items():
            self._parent.warn_once(f"a snapshot of {symbol} is left out: {reason}")


def _time_ms(tick: object) -> int:
    return ticks.time_ms(tick) if isinstance(tick, dict) else 0

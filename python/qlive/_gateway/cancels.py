"""Which order to cancel next. The exchanges count every cancel against the account, so repeats are spaced out."""

import logging
import time

from . import clock
from .book import Book
from .ledger import Ledger
from .record import Order
from .waiting import since

FIRST_REPEAT_SECONDS = 4
LAST_REPEAT_SECONDS = 30

log = logging.getLogger(__name__)


class Cancels:
    def __init__(self, book: Book, ledger: Ledger, silence_seconds: float) -> None:
        self._book = book
        self._ledger = ledger
        self._silence_seconds = silence_seconds
        self._heard_at = time.monotonic()
        self._wanted: set[str] = set()
        # When each order's last cancel left, and how long the next must wait.
        self._sent: dict[str, tuple[float, float]] = {}

    def hear_daemon(self) -> None:
        self._heard_at = time.monotonic()

    def want(self, client_id: str) -> None:
        self._wanted.add(client_id)

    def forget_attempts(self) -> None:
        """What left before the link to the broker failed may never have arrived."""
        self._sent.clear()

    def take_next(self) -> Order | None:
        is_abandoned = since(self._heard_at) >= self._silence_seconds
        if not self._wanted and not is_abandoned:
            return None
        orders = self._book.open_orders()
        self._wanted &= {order.key for order in orders}
        is_possible = clock.takes_cancels(clock.now())
        for order in orders:
            is_wanted = order.key in self._wanted
            # The daemon's first cancel goes whatever the hour, since this clock may be the wrong one.
            is_first = is_wanted and order.key not in self._sent
            if (is_first or (is_possible and (is_wanted or is_abandoned))) and self._is_due(order):
                if not is_wanted:
                    log.warning(
                        "the daemon has been silent for %.0f s: cancelling %s", since(self._heard_at), order.key
                    )
                _, pause = self._sent.get(order.key, (0, FIRST_REPEAT_SECONDS / 2))
                self._sent[order.key] = (time.monotonic(), min(2 * pause, LAST_REPEAT_SECONDS))
                return order
        return None

    def _is_due(self, order: Order) -> bool:
        sent_at, pause = self._sent.get(order.key, (0, 0))
        if since(sent_at) < pause or order.key in self._ledger.cancels_pending:
            return False
        if order.is_seen:
            return bool(order.order_id or order.contract)
        # A number that only the terminal's answer vouches for may have turned out to be another order's.
        return self._book.day(order.day).numbered(order.order_id) == [order]

"""What the trader process passes on of the broker's orders and trades, free of xtquant's names and numbers."""

from typing import NamedTuple

# The terminal's queries read a cache, which has been seen to lag by 6 seconds.
CACHE_LAG_SECONDS = 8

WORKING, UNKNOWN = "working", "unknown"
FILLED, CANCELLED, EXPIRED, REJECTED = "filled", "cancelled", "expired", "rejected"


class OrderSighting(NamedTuple):
    day: str
    symbol: str
    side: str
    # The terminal's number, or 0; and the broker's contract number, which early reports lack.
    order_id: int
    contract: str
    remark: str
    # It bears the strategy name that this program gives its orders.
    is_marked: bool
    quantity: int
    limit_price: float
    state: str
    is_cancel_pending: bool
    filled_quantity: int
    reason: str


class TradeSighting(NamedTuple):
    day: str
    symbol: str
    side: str
    order_id: int
    contract: str
    remark: str
    is_marked: bool
    trade_id: str
    quantity: int
    price: float
    time_ms: int
    # The terminal gave only a time of day, so the day is inferred.
    is_undated: bool


Sighting = OrderSighting | TradeSighting

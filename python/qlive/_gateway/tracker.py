"""Decides whose order or trade the broker is showing, and what that changes. Reports come in any order, and twice."""

import logging
import time
from dataclasses import replace

from . import clock
from .blotter import Blotter, is_same_order
from .incoming import CLIENT_ID
from .record import Order, Record, Trade
from .updates import (
    CACHE_LAG_SECONDS,
    CANCELLED,
    EXPIRED,
    FILLED,
    REJECTED,
    UNKNOWN,
    WORKING,
    BrokerUpdate,
    OrderUpdate,
    TradeUpdate,
)
from .waiting import since

log = logging.getLogger(__name__)


class OrderTracker:
    def __init__(self, record: Record, blotter: Blotter) -> None:
        # For each order that the terminal has not answered yet, this holds when it left.
        self.in_flight: dict[str, float] = {}
        self.cancels_pending: set[str] = set()
        # For each of the latest trades, this holds when it was first seen.
        self.fresh_trades: dict[tuple[str, str, str], float] = {}
        self._record = record
        self._blotter = blotter
        # These updates have no known owner yet, but may soon. Each has the time when it was first seen.
        self._held: dict[BrokerUpdate, float] = {}
        # The last poll showed these, and they can change nothing more.
        self._settled: set[BrokerUpdate] = set()

    @property
    def is_holding_back(self) -> bool:
        return bool(self._held)

    def find(self, client_id: str) -> Order | None:
        """Finds an order. It also adopts one whose remark is the id, as a lost record must have placed that one."""
        if order := self._blotter.find(client_id):
            return order
        for other in self._blotter.day(clock.today()).orders.values():
            if other.remark == client_id and not other.client_id:
                self._blotter.drop(other)
                adopted = replace(other, key=client_id, client_id=client_id)
                self._blotter.put(adopted)
                return adopted
        return None

    def on_place_response(self, client_id: str, order_id: int, reason: str) -> None:
        """Applies the terminal's answer to a placement. A failure here does not prove that there is no order."""
        self.in_flight.pop(client_id, None)
        order = self._blotter.find(client_id)
        if not order or order.is_seen or order.state != UNKNOWN:
            return
        if order_id <= 0:
            order.reason = reason or "the terminal gave no order number"
        elif self._blotter.day(order.day).numbered(order_id):
            order.reason = f"the terminal gave it the number of another order, {order_id}"
        else:
            order.order_id = order_id
            order.broker_order_id = str(order_id)
            order.state = WORKING
            order.reason = ""
        self._blotter.put(order)

    def on_rejection(self, client_id: str, order_id: int, reason: str) -> None:
        numbered = [order for order in self._blotter.day(clock.today()).numbered(order_id) if order.is_own]
        order = self._blotter.find(client_id) or next(iter(numbered), None)
        # Once the broker lists an order, only its status can reject it.
        if order and order.is_open and not order.is_seen:
            self.in_flight.pop(order.client_id, None)
            order.state = REJECTED
            order.reason = reason
            self._blotter.put(order)

    def apply(self, updates: list[BrokerUpdate], last_ended_day: str = "") -> None:
        """Applies these updates, and tries again those that were held back.

        A query, unlike a push, shows the present. So it passes the last day whose trading had ended when it began,
        and an order of that day which still shows as working has expired.
        """
        held = self._held
        self._held = {}
        pending = dict.fromkeys([*held, *updates])
        # Orders go first, as they tell whose the trades are.
        for update in sorted(pending, key=lambda update: isinstance(update, TradeUpdate)):
            owner = self._owner(update)
            held_at = held.get(update, time.monotonic())
            if not owner and self._should_hold_back(update, held_at):
                self._held[update] = held_at
            elif isinstance(update, OrderUpdate):
                self._apply_order(update, owner, has_ended=update.day <= last_ended_day and update not in held)
            else:
                self._apply_trade(update, owner)

    def apply_poll(self, updates: list[BrokerUpdate], last_ended_day: str) -> None:
        """Every poll repeats the whole day, and nothing else runs while it is applied. So it skips what is settled."""
        self._settled.intersection_update(updates)
        unsettled = [update for update in updates if update not in self._settled]
        self.apply(unsettled, last_ended_day)
        self._settled.update(filter(self._is_settled, unsettled))

    def _is_settled(self, update: BrokerUpdate) -> bool:
        if isinstance(update, TradeUpdate):
            return self._is_recorded(update)
        orders = self._blotter.day(update.day).matching(update)
        return update.state not in (WORKING, UNKNOWN) and bool(orders) and not any(order.is_open for order in orders)

    def _owner(self, update: BrokerUpdate) -> Order | None:
        numbered = next((order for order in self._blotter.day(update.day).matching(update) if order.is_own), None)
        if numbered and numbered.is_seen:
            return numbered
        named = self._blotter.find(update.remark) if CLIENT_ID.fullmatch(update.remark) else None
        if named and _reuses_remark(named, update):
            named = None
        return named or numbered

    def _unmatched(self, update: BrokerUpdate) -> list[Order]:
        """Returns the gateway's orders that the update could be about, as their contract numbers are not known yet."""
        orders = self._blotter.day(update.day).orders.values()
        unnumbered = [order for order in orders if order.is_own and not order.contract]
        return [order for order in unnumbered if order.state != REJECTED and _has_same_terms(order, update)]

    def _should_hold_back(self, update: BrokerUpdate, held_at: float) -> bool:
        if self._blotter.day(update.day).matching(update):
            return False
        if isinstance(update, TradeUpdate) and self._is_recorded(update):
            return False
        candidates = self._unmatched(update)
        if any(order.client_id in self.in_flight for order in candidates):
            return True
        # The trade's order, which may bear the remark that the trade lacks, will soon show in a query.
        return bool(candidates) and isinstance(update, TradeUpdate) and since(held_at) < CACHE_LAG_SECONDS

    def _inherited_id(self, update: BrokerUpdate) -> str:
        """On a record's first day, an order with this program's strategy name was placed by a record that is lost."""
        if not update.has_strategy_name or update.day > self._record.first_day:
            return ""
        if not CLIENT_ID.fullmatch(update.remark) or self._blotter.find(update.remark) or self._unmatched(update):
            return ""
        return update.remark

    def _apply_order(self, update: OrderUpdate, owner: Order | None, has_ended: bool) -> None:
        order = owner if owner and _has_same_terms(owner, update) else self._other_order(update, owner)
        if not order:
            return
        before = replace(order)
        self._bind(order, update)
        state = EXPIRED if has_ended and update.state == WORKING else update.state
        _advance(order, state, max(update.filled_quantity, self._traded_quantity(order)), update.reason)
        if update.is_cancel_pending and order.is_open:
            self.cancels_pending.add(order.key)
        else:
            self.cancels_pending.discard(order.key)
        self._put_if_changed(before, order)

    def _other_order(self, update: OrderUpdate, contradicted: Order | None) -> Order | None:
        """Finds or makes the row of an order that this record did not place.

        One that contradicts the gateway's own order keeps that client id, so that the daemon notices.
        """
        day = self._blotter.day(update.day)
        if known := next((order for order in day.matching(update) if _has_same_terms(order, update)), None):
            return known
        if not (broker_order_id := _broker_order_id(update)):
            return None
        if f"{update.day}/{broker_order_id}" in day.orders:
            broker_order_id += f"-{update.symbol}{update.side}{update.contract}"
        key = f"{update.day}/{broker_order_id}"
        if contradicted:
            client_id = contradicted.client_id
            log.error("the broker shows order %s as a %s of %s, which it is not", client_id, update.side, update.symbol)
        elif client_id := self._inherited_id(update):
            key = client_id
        order = Order(key, client_id, update.day, update.symbol, update.side, update.quantity, update.limit_price)
        order.broker_order_id = broker_order_id
        order.remark = update.remark
        self._blotter.put(order)
        return order

    def _apply_trade(self, update: TradeUpdate, owner: Order | None) -> None:
        if self._is_recorded(update):
            return
        client_id = owner.client_id if owner else self._inherited_id(update)
        identity = (update.symbol, update.side, self._trade_id(update))
        self._blotter.add(
            Trade(update.day, *identity, client_id, update.quantity, update.price, update.time_ms, update.contract)
        )
        self.fresh_trades[update.symbol, update.side, update.trade_id] = time.monotonic()
        if owner and _has_same_terms(owner, update):
            before = replace(owner)
            self._bind(owner, update)
            _advance(owner, WORKING, self._traded_quantity(owner), "")
            self._put_if_changed(before, owner)

    def _trade_id(self, update: TradeUpdate) -> str:
        """Some brokers number trades within each order, and the protocol needs them to differ."""
        first = self._blotter.day(update.day).trades.get((update.symbol, update.side, update.trade_id))
        is_another = first and first.contract and update.contract and first.contract != update.contract
        return f"{update.trade_id}-{update.contract}" if is_another else update.trade_id

    def _is_recorded(self, update: TradeUpdate) -> bool:
        if (update.symbol, update.side, self._trade_id(update)) in self._blotter.day(update.day).trades:
            return True
        if not update.is_undated:
            return False
        # Through a holiday the terminal may go on listing the last trading day's trades.
        day = self._record.day_of_trade(update.trade_id, update.symbol, update.quantity, update.time_ms)
        return bool(day and day < update.day)

    def _traded_quantity(self, order: Order) -> int:
        return self._blotter.day(order.day).traded[order.key, order.symbol, order.side]

    def _bind(self, order: Order, update: BrokerUpdate) -> None:
        self.in_flight.pop(order.key, None)
        if order.is_own and not order.is_seen and not is_same_order(order, update):
            order.broker_order_id = _broker_order_id(update) or order.broker_order_id
        order.broker_order_id = order.broker_order_id or _broker_order_id(update)
        # With a contract number but none of its own, the terminal has forgotten the order, and may reuse the number.
        if update.order_id or update.contract:
            order.order_id = update.order_id
        order.contract = update.contract or order.contract
        order.is_seen = True

    def _put_if_changed(self, before: Order, order: Order) -> None:
        if vars(before) != vars(order):
            self._blotter.put(order, should_report=self._blotter.report(before) != self._blotter.report(order))


def _has_same_terms(order: Order, update: BrokerUpdate) -> bool:
    return bool(order.is_sent) and (order.symbol, order.side) == (update.symbol, update.side)


def _reuses_remark(order: Order, update: BrokerUpdate) -> bool:
    """A second order under one remark is somebody else's."""
    is_comparable = (order.order_id and update.order_id) or (order.contract and update.contract)
    return bool(order.is_seen and is_comparable) and _has_same_terms(order, update) and not is_same_order(order, update)


def _broker_order_id(update: BrokerUpdate) -> str:
    if update.order_id:
        return str(update.order_id)
    return update.symbol[:2] + update.contract if update.contract else ""


def _advance(order: Order, state: str, filled_quantity: int, reason: str) -> None:
    """An order only moves forward, except that a fill overrules a rejection."""
    order.filled_quantity = max(order.filled_quantity, filled_quantity, order.quantity if state == FILLED else 0)
    if order.filled_quantity >= order.quantity:
        state = FILLED
    elif state == REJECTED and order.filled_quantity:
        state = CANCELLED
    is_overruled = state == FILLED or (order.state == REJECTED and order.filled_quantity > 0)
    if state not in (order.state, UNKNOWN) and (order.is_open or is_overruled):
        order.state = state
        order.reason = reason
    elif state == order.state and not order.reason:
        order.reason = reason

"""Routes the daemon's orders to the broker.

It drives the trader process one call at a time: cancels first, then orders, then queries. A poll that is under way
gives way to an order or a cancel. The `OrderTracker` applies what the broker says, and the `Blotter` saves each change
and reports it.
"""

import asyncio
import itertools
import logging
import math
import random
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._symbols import canonical
from . import clock, codes, incoming, sdk_process
from .account_queries import AccountQueries
from .blotter import Blotter
from .cancel_scheduler import CancelScheduler
from .connection import Connection, Subscribers
from .frames import Body, valid_text
from .gateway_pb2 import Place, QueryAccount
from .record import Order, Record, Unwritable
from .sdk_process import SdkFailed, SdkProcess
from .tracker import OrderTracker
from .updates import CACHE_LAG_SECONDS, REJECTED, UNKNOWN, BrokerUpdate, OrderUpdate, TradeUpdate
from .waiting import Backoff, since, wait

CALL_SECONDS = 8
# An order with no answer is reported as unknown after the first time, and no answer is expected after the second.
ANSWER_SECONDS = 3
LATE_ANSWER_SECONDS = 20
POLL_SECONDS = 2
URGENT_POLL_SECONDS = 0.25
# After so long without a poll, the next gives way to nothing.
OVERDUE_POLL_SECONDS = POLL_SECONDS + ANSWER_SECONDS
LOGIN_SECONDS = 60
TICK_SECONDS = 0.1
MAX_QUEUED = 1000
MAX_QUANTITY = 1_000_000
# Each session number leaves a file in the terminal's folder, and cannot be used again at once.
SESSIONS = range(715_400, 715_408)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AccountSettings:
    account: str
    userdata: Path
    state: Path
    cancel_after_seconds: float


class OrderRouter:
    def __init__(self, settings: AccountSettings, record: Record, subscribers: Subscribers) -> None:
        self.account = settings.account
        self.record = record
        self._settings = settings
        self._subscribers = subscribers
        self._blotter = Blotter(record, subscribers.send)
        self._tracker = OrderTracker(record, self._blotter)
        self._cancels = CancelScheduler(self._blotter, self._tracker, settings.cancel_after_seconds)
        self._account_queries = AccountQueries(self._blotter, self._tracker, self._report_on)
        # The orders that wait to be sent, each with its `valid_until_ms`, by client id.
        self._queue: dict[str, tuple[Order, int]] = {}
        # The daemon asked to cancel these ids. A new record does not have them, but the broker may yet show them.
        self._unconfirmed_cancels: set[str] = set()
        self._problem = "the gateway is connecting to the terminal"
        self._changed_at = time.monotonic()
        self._polled_at = -math.inf
        # This is the trader process, while it is in a poll that may be interrupted.
        self._polling: SdkProcess | None = None
        self._is_disconnected = False
        self._wake = asyncio.Event()
        self._backoff = Backoff()

    def status(self) -> Body:
        return {"is_ready": not self._problem, "reason": valid_text(self._problem)}

    def on_daemon_frame(self) -> None:
        self._cancels.on_daemon_frame()

    def on_new_daemon(self) -> None:
        self.on_daemon_frame()
        self._reject_queued("its connection was replaced before it was sent")

    def place(self, request: Place) -> None:
        incoming.check_client_id("place.client_id", request.client_id)
        if request.client_id in self._queue:
            return
        if self._blotter.find(request.client_id) or request.client_id in self._unconfirmed_cancels:
            self._subscribers.send("order", self._report_on(request.client_id, may_reject=False))
            return
        order, fault = _order_from(request)
        if self._problem:
            fault = f"the broker is not ready: {self._problem}"
        elif len(self._queue) >= MAX_QUEUED:
            fault = f"{MAX_QUEUED} orders are waiting already"
        if fault:
            self._reject(order, fault)
        else:
            self._queue[order.key] = (order, request.valid_until_ms)
            self._hurry()

    def cancel(self, client_id: str) -> None:
        incoming.check_client_id("cancel.client_id", client_id)
        report = self._report_on(client_id, may_reject=True)
        if self._blotter.find(client_id):
            self._cancels.request(client_id)
            self._hurry()
        else:
            self._unconfirmed_cancels.add(client_id)
        # An order in flight has its answer coming, and `unknown` would stop the daemon for nothing.
        if client_id not in self._tracker.in_flight:
            self._subscribers.send("order", report)

    def query(self, connection: Connection, request: QueryAccount) -> None:
        self._account_queries.ask(connection, request)
        if self._problem:
            self._account_queries.fail_all(f"the broker is not ready: {self._problem}")
        self._wake.set()

    def _hurry(self) -> None:
        self._wake.set()
        if self._polling:
            self._polling.notify("interrupt")
            self._polling = None

    def _report_on(self, client_id: str, may_reject: bool) -> Body:
        """Reports on any id. With `may_reject`, which only the trading connection has, an unknown id is rejected."""
        order = self._tracker.find(client_id) if may_reject else self._blotter.find(client_id)
        if not order and may_reject and self.record.is_complete:
            order, _ = self._queue.pop(client_id, (Order(client_id, client_id, clock.today()), 0))
            self._reject(order, "it was withdrawn before it was sent" if order.symbol else "it was never placed")
        self._blotter.commit()
        if order:
            return self._blotter.report(order)
        reason = "the gateway has not seen it" if self.record.is_complete else "the gateway's record is new"
        return {"client_id": client_id, "day": clock.today(), "state": UNKNOWN, "reason": reason}

    def _reject(self, order: Order, reason: str) -> None:
        """Rejects an order that has not gone to the broker."""
        known = self._tracker.find(order.key)
        if known and known is not order:
            order = known
        else:
            log.warning("order %s is rejected: %s", order.key, reason)
            order.state = REJECTED
            order.reason = reason
            order.is_sent = False
        self._blotter.put(order)
        self._blotter.commit()

    def _reject_queued(self, reason: str) -> None:
        queued = self._queue
        self._queue = {}
        for order, _ in queued.values():
            self._reject(order, reason)

    async def run(self) -> None:
        for attempt in itertools.count(random.randrange(len(SESSIONS))):
            with suppress(SdkFailed):
                await self._use_session(SESSIONS[attempt % len(SESSIONS)])
            await self._backoff.pause()

    async def _use_session(self, session: int) -> None:
        """Each session has a process of its own, so that nothing of an old connection can speak for a new one."""
        self._is_disconnected = False
        fence = str(self._settings.state / "trader.lock")
        try:
            async with sdk_process.started("trader", self._on_sdk_event) as sdk:
                await sdk.call(
                    sdk_process.START_SECONDS, "connect", str(self._settings.userdata), session, self.account, fence
                )
                self._changed_at = time.monotonic()
                self._polled_at = -math.inf
                while True:
                    await self._step(sdk)
        except SdkFailed as error:
            self._set_problem(str(error))
            for client_id in list(self._tracker.in_flight):
                self._tracker.on_place_response(client_id, 0, str(error))
            self._tracker.apply([])
            self._blotter.commit()
            raise

    async def _step(self, sdk: SdkProcess) -> None:
        self._wake.clear()
        sdk.check_alive()
        if self._is_disconnected:
            raise SdkFailed("the terminal has disconnected")
        if self._problem and since(self._changed_at) > LOGIN_SECONDS:
            raise SdkFailed(self._problem)
        self._check_timeouts()
        if not self._problem and (order := self._cancels.next_to_cancel()):
            log.info("cancelling order %s", order.key)
            await sdk.call(CALL_SECONDS, "cancel", order.symbol, order.order_id, order.contract)
        elif self._queue and self.record.is_complete:
            oldest_id = next(iter(self._queue))
            order, valid_until_ms = self._queue.pop(oldest_id)
            await self._send(sdk, order, valid_until_ms)
        elif self._is_poll_due():
            await self._poll(sdk)
        else:
            await wait(self._wake, TICK_SECONDS)

    def _check_timeouts(self) -> None:
        for client_id, sent_at in list(self._tracker.in_flight.items()):
            order = self._blotter.find(client_id)
            if since(sent_at) > LATE_ANSWER_SECONDS:
                del self._tracker.in_flight[client_id]
            if since(sent_at) > ANSWER_SECONDS and order and not order.reason:
                order.reason = f"the terminal did not answer within {ANSWER_SECONDS} seconds"
                self._blotter.put(order)
        for client_id in list(self._unconfirmed_cancels):
            if self.record.is_complete or self._tracker.find(client_id):
                self._unconfirmed_cancels.remove(client_id)
                self.cancel(client_id)
        self._tracker.apply([])
        self._blotter.commit()

    async def _send(self, sdk: SdkProcess, order: Order, valid_until_ms: int) -> None:
        too_late = "it could not go to the broker in the time allowed"
        if clock.now_ms() > valid_until_ms or self._tracker.find(order.key):
            return self._reject(order, too_late)
        order.day = clock.today()
        self._blotter.put(order, should_report=False)
        if not self._blotter.commit():
            return self._reject(order, self._blotter.problem)
        self._tracker.in_flight[order.key] = time.monotonic()
        terms = (order.side, order.quantity, order.symbol, order.limit_price)
        # This runs once the call has been written, so the order does not wait for the log.
        asyncio.get_running_loop().call_soon(log.info, "order %s: %s %d %s at %s", order.key, *terms)
        if not await sdk.call(CALL_SECONDS, "place", order.key, *terms, valid_until_ms):
            self._tracker.in_flight.pop(order.key, None)
            self._reject(order, too_late)

    def _is_poll_due(self) -> bool:
        # An account report made now would call an order unknown whose answer is a moment away.
        if any(since(sent_at) < ANSWER_SECONDS for sent_at in self._tracker.in_flight.values()):
            return since(self._polled_at) >= OVERDUE_POLL_SECONDS
        is_urgent = self._problem or self._account_queries.is_asked or self._tracker.is_holding_back or self._queue
        return since(self._polled_at) >= (URGENT_POLL_SECONDS if is_urgent else POLL_SECONDS)

    async def _poll(self, sdk: SdkProcess) -> None:
        """Pushes get lost, so everything is asked for again and again. It is also the test of the link's health."""
        last_ended_day = clock.last_day_past(clock.now(), clock.TRADING_ENDED)
        has_cache_caught_up = not self._problem and since(self._changed_at) > CACHE_LAG_SECONDS
        asked = self._account_queries.asked()
        if not (snapshot := await self._take_snapshot(sdk)):
            return None
        self._polled_at = time.monotonic()
        if "problem" in snapshot:
            return self._set_problem(snapshot["problem"])
        trades = [TradeUpdate(*row) for row in snapshot["trades"]]
        updates: list[BrokerUpdate] = [OrderUpdate(*row) for row in snapshot["orders"]]
        self._tracker.apply_poll([*updates, *trades], last_ended_day)
        self._blotter.commit()
        if has_cache_caught_up and not self._problem and not self.record.is_complete:
            try:
                self.record.mark_complete()
            except Unwritable as error:
                self._reject_queued(str(error))
        if not self._is_disconnected:
            self._set_problem("")
        # An order that is about to leave would be taken for one that never came.
        if not (self._queue and self.record.is_complete):
            self._account_queries.answer(asked, snapshot, trades)
        self._blotter.keep_only({clock.today(), *(update.day for update in (*updates, *trades))})

    async def _take_snapshot(self, sdk: SdkProcess) -> Body | None:
        """Returns `None` if it gave way. The poll is then still due."""
        if self.record.is_complete and since(self._polled_at) < OVERDUE_POLL_SECONDS:
            self._polling = sdk
        try:
            snapshot: Body | None = await sdk.call(CALL_SECONDS, "snapshot")
        finally:
            self._polling = None
        return snapshot

    def _set_problem(self, problem: str) -> None:
        if problem == self._problem:
            return
        if not problem or not self._problem:
            self._changed_at = time.monotonic()
        self._problem = problem
        self._subscribers.send("broker", self.status())
        if problem:
            log.warning("the broker is not ready: %s", problem)
            self._reject_queued(f"the broker is not ready: {problem}")
            self._account_queries.fail_all(f"the broker is not ready: {problem}")
        else:
            log.info("the broker is ready")
            self._cancels.forget_attempts()
            self._backoff.reset()

    def _on_sdk_event(self, kind: str, value: Any) -> None:
        updates: list[BrokerUpdate] = []
        if kind == "order":
            updates.append(OrderUpdate(*value))
        elif kind == "trade":
            updates.append(TradeUpdate(*value))
        elif kind == "answer":
            self._tracker.on_place_response(*value)
        elif kind == "rejection":
            self._tracker.on_rejection(*value)
        elif kind == "problem":
            self._set_problem(value)
        elif kind == "disconnected":
            self._is_disconnected = True
            self._set_problem("the terminal has disconnected")
        self._tracker.apply(updates)
        self._blotter.commit()
        self._wake.set()


def _order_from(request: Place) -> tuple[Order, str]:
    """Returns the order and what is wrong with it, if anything. The SDK would silently alter some bad orders."""
    order = Order(request.client_id, request.client_id, clock.today())
    price = request.limit_price
    try:
        symbol = canonical(request.symbol[:40])
    except ValueError as error:
        return order, f"symbol: {error}"
    if not codes.is_security(symbol):
        return order, f"symbol: {symbol} is not a share, fund or bond"
    if request.side not in ("buy", "sell"):
        return order, f"side: {incoming.quoted(request.side)} is neither buy nor sell"
    if not 0 < request.quantity <= MAX_QUANTITY:
        return order, f"quantity: {request.quantity} is not from 1 to {MAX_QUANTITY:,}"
    if not 0.001 <= price < 1e6 or abs(price - round(price, 3)) > 1e-9:
        return order, f"limit_price: {price} is not a price in steps of 0.001"
    order.symbol = symbol
    order.side = request.side
    order.quantity = request.quantity
    order.limit_price = round(price, 3)
    if not clock.takes_orders(clock.now()):
        return order, "the market has closed for the day"
    return order, ""

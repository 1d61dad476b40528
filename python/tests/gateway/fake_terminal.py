"""A miniQMT terminal in the test's process, so that it outlives a gateway. Its public attributes switch on faults."""

import functools
import socket
import threading
import time
from collections import Counter, deque
from contextlib import suppress

import fake_broker
from fake_broker import ACCOUNT, OURS, Broker
from fake_link import Link
from fake_market import Market

SESSION_GAP_SECONDS = 3
MAX_REMARK_BYTES = 24


def locked(method):
    @functools.wraps(method)
    def call(self, *arguments, **options):
        with self.lock:
            return method(self, *arguments, **options)

    return call


class Terminal:
    def __init__(self, clock, cash=1_000_000):
        self.lock = threading.RLock()
        self.broker, self.market = Broker(clock, cash), Market(clock)
        self.calls, self.remarks, self.cancelled, self.sessions, self.pids = Counter(), [], [], [], []
        self.is_running = True
        self.status = 0
        # Calls that are never answered, and queries that give nothing.
        self.hung, self.blank = set(), set()
        self.is_pushing = True
        self.is_cancelling = True
        self.lag_seconds = 0
        self.frozen_view = None
        # Each is given what would happen, and returns what does.
        self.on_row = lambda row: row
        self.on_view = lambda view: view
        self.on_place = self.accept
        self.on_push = lambda name, row: [(name, row)]
        self._views = deque([(0, self.broker.view())])
        self._links, self._subscribers, self._session_ends = set(), set(), {}
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept_links, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.disconnect()

    @locked
    def disconnect(self):
        for link in self._links:
            link.close()

    @locked
    def stop(self):
        self.is_running = False
        self.disconnect()

    @locked
    def set_status(self, status):
        self.status = status
        self.push("UpdateAccountStatus", {"m_strAccountID": ACCOUNT, "m_nAccountType": 2, "m_nStatus": status})
        if status:
            self._subscribers.clear()

    @locked
    def push(self, name, *arguments):
        for link in self._subscribers:
            link.send(name, *arguments)

    @locked
    def report(self, item):
        self.note_change()
        name = "StockOrder" if isinstance(item, fake_broker.Order) else "StockTrade"
        for message in self.on_push(name, self.on_row(item.row())) if self.is_pushing else []:
            self.push(*message)

    @locked
    def note_change(self):
        if self.lag_seconds:
            self._views.append((time.monotonic(), self.broker.view()))

    @locked
    def manual(self, code, side, volume, price, **labels):
        order = self.broker.place(code, side, volume, price, **labels)
        self.report(order)
        return order

    @locked
    def fill(self, order, volume=None, price=None):
        trade = self.broker.fill(order, volume or order.left, price or order.price)
        self.report(trade)
        self.report(order)
        return trade

    @locked
    def finish_cancel(self, order):
        order.status = fake_broker.PART_CANCELLED if order.traded else fake_broker.CANCELLED
        self.report(order)

    @locked
    def order(self, client_id):
        return next((order for order in self.broker.all_orders if order.remark == client_id), None)

    def accept(self, enter, answer):
        order = enter()
        answer(order.order_id)
        self.report(order)

    def _accept_links(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(Link(self._listener.accept()[0]),), daemon=True).start()

    def _serve(self, link):
        with self.lock:
            self._links.add(link)
        session = None
        for name, *arguments in link:
            with self.lock:
                if name == "xtdata":
                    self._serve_data(link, *arguments)
                    continue
                self.calls[name] += 1
                if name == "connect":
                    session = self._connect(link, arguments[1])
                elif name not in self.hung:
                    self._serve_trader(link, name, *arguments)
        with self.lock:
            self._links.discard(link)
            self._subscribers.discard(link)
            self._session_ends[session] = time.monotonic()
            self.market.subscriptions = {key: on for key, on in self.market.subscriptions.items() if key[0] is not link}

    def _serve_data(self, link, name, arguments):
        self.calls[name] += 1
        if not self.is_running:
            link.send("error", "无法连接xtquant服务")
        elif name == "connect_data":
            self.pids.append(*arguments)
            link.send("result", None)
        elif name not in self.hung:
            link.send("result", getattr(self.market, name)(link, *arguments))

    def _connect(self, link, request):
        session = request["session"]
        self.sessions.append(session)
        self.pids.append(request["pid"])
        self.trader_pid = request["pid"]
        if not self.is_running or time.monotonic() < self._session_ends.get(session, 0) + SESSION_GAP_SECONDS:
            return link.send("Connect", -1)
        self._session_ends[session] = float("inf")
        link.send("Connect", 0)
        return session

    def _serve_trader(self, link, name, seq, request):
        assert request.get("m_strAccountID", ACCOUNT) == ACCOUNT
        if name == "subscribe":
            if self.status in (0, 6):
                self._subscribers.add(link)
            link.send("SubscribeResp", seq, 0)
        elif name == "queryAccountStatus":
            link.send(
                "QueryAccountStatus", seq, [OURS | {"account_type": 7, "status": 3}, OURS | {"status": self.status}]
            )
        elif name == "orderStock":
            self._place(link, seq, request)
        elif name == "cancelOrderStock":
            self._cancel(link, seq, request)
        else:
            table = name.removeprefix("queryStock")
            rows = [] if table in self.blank or self.status not in (0, 6) else self.on_view(self._cache())[table]
            link.send(f"QueryStock{table}", seq, [self.on_row(row) for row in rows] or None)

    def _cache(self):
        if self.frozen_view or not self.lag_seconds:
            return self.frozen_view or self.broker.view()
        while len(self._views) > 1 and self._views[1][0] < time.monotonic() - self.lag_seconds:
            self._views.popleft()
        return self._views[0][1]

    def _place(self, link, seq, request):
        assert request["m_nPriceType"] == 11
        labels = {name: request[name] for name in ("m_strAccountID", "m_strStrategyName", "m_strOrderRemark")}
        remark = request["m_strOrderRemark"][:MAX_REMARK_BYTES]
        terms = [request[name] for name in ("m_strStockCode", "m_nOrderType", "m_nOrderVolume", "m_dPrice")]
        self.remarks.append(remark)
        self.last_seq = seq

        def enter():
            order = self.broker.place(*terms, request["m_strStrategyName"], remark)
            self.note_change()
            return order

        def answer(order_id, message="", seq=seq):
            link.send("OrderStockResp", seq, labels | {"m_nOrderID": order_id, "m_strErrorMsg": message})

        self.on_place(enter, answer)

    def order_error(self, order_id, message):
        row = {"seq": self.last_seq, "order_id": order_id, "error_id": -61, "error_msg": message}
        self.push("OrderError", OURS | row | {"strategy_name": "qlive", "order_remark": self.remarks[-1]})

    def _cancel(self, link, seq, request):
        wanted = (request.get("m_nOrderID"), request.get("m_strOrderSysID"))
        order = next(
            (order for order in self.broker.orders if order.order_id == wanted[0] or order.sysid == wanted[1]), None
        )
        self.cancelled.append(order)
        numbers = {"m_nOrderID": wanted[0] or 0, "m_strOrderSysID": wanted[1] or "", "m_nCancelResult": 0}
        if "cancelAnswer" not in self.hung:
            link.send("CancelOrderStockResp", seq, numbers | {"m_strAccountID": ACCOUNT, "m_strErrorMsg": ""})
        if not order or not order.left or not self.takes_cancels():
            error = {"order_id": wanted[0] or 0, "order_sysid": wanted[1] or "", "error_msg": "不允许撤单"}
            self.push("CancelError", OURS | error | {"market": 0, "error_id": -1})
        elif self.is_cancelling:
            self.finish_cancel(order)
        else:
            order.status = fake_broker.PART_CANCEL_PENDING if order.traded else fake_broker.CANCEL_PENDING
            self.report(order)

    def takes_cancels(self):
        minute = time.strftime("%H:%M", time.gmtime(self.broker.clock.time() + 8 * 3600))
        return not ("09:20" <= minute < "09:25" or minute >= "14:57")

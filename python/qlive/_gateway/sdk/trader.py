"""One connection of xttrader to one account."""

import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

from filelock import FileLock, Timeout
from xtquant import xtconstant, xttrader, xttype

from .. import clock, codes
from ..frames import Body
from ..updates import BrokerUpdate
from . import reports, values
from .reports import number, text
from .worker import FROZEN_SECONDS, Parent, TerminalProblem

_USABLE = (xtconstant.ACCOUNT_STATUS_OK, xtconstant.ACCOUNT_STATUS_CLOSED)
_STATUS_WORDS = {
    xtconstant.ACCOUNT_STATUS_WAITING_LOGIN: "is waiting to log in",
    xtconstant.ACCOUNT_STATUSING: "is logging in",
    xtconstant.ACCOUNT_STATUS_FAIL: "failed to log in",
    xtconstant.ACCOUNT_STATUS_INITING: "is loading its data",
    xtconstant.ACCOUNT_STATUS_CORRECTING: "is correcting its data",
    xtconstant.ACCOUNT_STATUS_DISABLEBYSYS: "is disabled",
    xtconstant.ACCOUNT_STATUS_DISABLEBYUSER: "is disabled",
}
_ORDER_TYPES = {side: order_type for order_type, side in reports.SIDES.items()}
# An error in these words tells of the link, and the order may have got through.
_AMBIGUOUS = re.compile(r"超时|断开|未知|通[讯信]|网络|time.?out|timed out|disconnect|unknown", re.IGNORECASE)


class _Interrupted(Exception):
    """The gateway has an order or a cancel waiting."""


class Trader:
    """Its `on_` methods are the SDK's callbacks. They never call the SDK, which would hang for good."""

    def __init__(self, parent: Parent) -> None:
        self._parent = parent
        self._is_subscribed = False
        self._client_ids: dict[int, str] = {}
        self._placing = threading.Lock()
        self._interruption = threading.Event()
        parent.on_notice = lambda _: self._interruption.set()

    def connect(self, userdata: str, session: int, account: str, fence: str) -> None:
        # The lock is held for life, so that no earlier process can send an order after this one reads the account.
        self._fence = FileLock(fence, timeout=2 * FROZEN_SECONDS["trader"])
        try:
            self._fence.acquire()
        except Timeout:
            raise TerminalProblem(f"an earlier trader process still holds {fence}") from None
        self._account = xttype.StockAccount(account)
        callback = xttrader.XtQuantTraderCallback()
        for name in dir(self):
            if name.startswith("on_"):
                setattr(callback, name, getattr(self, name))
        self._sdk = xttrader.XtQuantTrader(userdata, session, callback)
        self._sdk.start()
        if self._sdk.connect() != 0:
            raise TerminalProblem(
                "the terminal refused the connection; it must be running in minimal mode with API access, "
                f"and {userdata} must be its userdata_mini folder, and writable"
            )

    def place(self, client_id: str, side: str, quantity: int, symbol: str, price: float, valid_until_ms: int) -> bool:
        """Returns false only if the SDK was not called."""
        # The request may have waited in the pipe while the gateway was killed.
        self._parent.send("alive")
        if clock.now_ms() > valid_until_ms:
            return False
        terms = (codes.to_xt(symbol), _ORDER_TYPES[side], quantity, xtconstant.FIX_PRICE, price)
        # The answer can come before the call has returned its number.
        with self._placing:
            request = self._sdk.order_stock_async(self._account, *terms, reports.STRATEGY_NAME, client_id)
            self._client_ids[request] = client_id
        return True

    def cancel(self, symbol: str, order_id: int, contract: str) -> None:
        if order_id:
            self._sdk.cancel_order_stock_async(self._account, order_id)
        else:
            market = xtconstant.MARKET_STR_TO_ENUM_MAPPING[symbol[:2]]
            self._sdk.cancel_order_stock_sysid_async(self._account, market, contract)

    def snapshot(self) -> Body | None:
        """Returns `None` if it was interrupted. It stops only between queries, so calls to the SDK never overlap."""
        self._interruption.clear()
        try:
            return self._snapshot()
        except _Interrupted:
            return None

    def _snapshot(self) -> Body:
        """Returns the whole account, or a problem. A query gives `None` both when it fails and when it is empty."""
        if problem := self._login_problem():
            return {"problem": problem}
        trades_before = self._query(self._sdk.query_stock_trades) or []
        asset = self._query(self._sdk.query_stock_asset)
        positions = self._query(self._sdk.query_stock_positions) or []
        orders = self._query(self._sdk.query_stock_orders) or []
        trades = self._query(self._sdk.query_stock_trades) or []
        self._give_way()
        lent = reports.lent_cash(positions, trades)
        if problem := self._login_problem() or _loading_problem(asset, positions, lent):
            return {"problem": problem}
        order_rows = list(self._read_all(reports.order, orders))
        lacks_trades = not trades and any(getattr(row, "filled_quantity", 0) for row in order_rows)
        return {
            "balances": reports.balances(asset, positions, lent),
            "orders": order_rows,
            "trades": list(self._read_all(reports.trade, trades)),
            "is_steady": len(trades) == len(trades_before) and not lacks_trades,
        }

    def _give_way(self) -> None:
        if self._interruption.is_set():
            raise _Interrupted

    def _query(self, query: Callable[[Any], Any]) -> Any:
        self._give_way()
        return query(self._account)

    def _read_all(self, read: Callable[[Any], BrokerUpdate | None], items: list[Any]) -> Iterator[BrokerUpdate]:
        for item in items:
            self._give_way()
            if row := self._read(read, item):
                yield row

    def _login_problem(self) -> str:
        statuses = [item for item in self._sdk.query_account_status() or [] if self._is_ours(item)]
        problem = _status_problem(statuses[0]) if statuses else "the terminal is not logged in to this account"
        if problem:
            self._is_subscribed = False
        elif not self._is_subscribed:
            self._is_subscribed = self._sdk.subscribe(self._account) == 0
            return "" if self._is_subscribed else "the terminal refused the subscription to the account"
        return problem

    def _is_ours(self, item: object) -> bool:
        """One account number may also have a Hong Kong or a margin side."""
        kind = getattr(item, "account_type", self._account.account_type)
        return bool(text(item, "account_id") == self._account.account_id and kind == self._account.account_type)

    def _read(self, read: Callable[[Any], BrokerUpdate | None], item: object) -> BrokerUpdate | None:
        try:
            return read(item)
        except (ValueError, OverflowError, OSError) as error:
            self._parent.warn_once(f"the terminal's {read.__name__} in {text(item, 'stock_code')} is left out: {error}")
            return None

    def on_stock_order(self, item: object) -> None:
        if self._is_ours(item) and (row := self._read(reports.order, item)):
            self._parent.send("order", row)

    def on_stock_trade(self, item: object) -> None:
        if self._is_ours(item) and (row := self._read(reports.trade, item)):
            self._parent.send("trade", row)

    def on_order_stock_async_response(self, item: Any) -> None:
        with self._placing:
            client_id = self._client_ids.get(item.seq)
        if client_id:
            self._parent.send("answer", [client_id, int(number(item, "order_id")), text(item, "error_msg")])

    def on_order_error(self, item: object) -> None:
        reason = text(item, "error_msg") or f"error {text(item, 'error_id')}"
        if self._is_ours(item) and not _AMBIGUOUS.search(reason):
            self._parent.send("rejection", [text(item, "order_remark"), int(number(item, "order_id")), reason])
        else:
            self._parent.send("warning", f"order {text(item, 'order_remark')} may have failed: {reason}")

    def on_cancel_error(self, item: object) -> None:
        """This is only logged, since it may never come and the order's status tells how a cancel ended."""
        self._parent.send("warning", f"the cancel of number {text(item, 'order_id')} failed: {text(item, 'error_msg')}")

    def on_account_status(self, item: object) -> None:
        if self._is_ours(item) and (problem := _status_problem(item)):
            self._is_subscribed = False
            self._parent.send("problem", problem)

    def on_disconnected(self) -> None:
        self._parent.send("disconnected")


def _status_problem(item: object) -> str:
    status = getattr(item, "status", None)
    return "" if status in _USABLE else f"the account {_STATUS_WORDS.get(status, f'has status {status}')}"


def _loading_problem(asset: Any, positions: list[Any], lent: float) -> str:
    """Returns a sign that the terminal has not loaded the account yet, whatever its status says."""
    cash = getattr(asset, "cash", None)
    if values.number(cash) != cash or not any(number(asset, name) for name in ("cash", "frozen_cash", "total_asset")):
        return "the terminal shows no assets in the account"
    if not positions and number(asset, "market_value") > lent:
        return "the terminal shows a market value but no holdings"
    return ""

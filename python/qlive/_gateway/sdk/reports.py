"""Reads xttrader's native objects. Older builds lack some fields, so each is read by name with a default."""

from collections import Counter
from datetime import datetime, time, timedelta
from typing import Any

from xtquant import xtconstant

from .. import clock, codes
from ..frames import Body
from ..updates import CANCELLED, FILLED, REJECTED, UNKNOWN, WORKING, OrderUpdate, TradeUpdate
from . import values

STRATEGY_NAME = "qlive"
SIDES = {xtconstant.STOCK_BUY: "buy", xtconstant.STOCK_SELL: "sell"}
_CANCEL_PENDING = (xtconstant.ORDER_REPORTED_CANCEL, xtconstant.ORDER_PARTSUCC_CANCEL)
_STATES = {
    xtconstant.ORDER_UNREPORTED: WORKING,
    xtconstant.ORDER_WAIT_REPORTING: WORKING,
    xtconstant.ORDER_REPORTED: WORKING,
    xtconstant.ORDER_PART_SUCC: WORKING,
    **dict.fromkeys(_CANCEL_PENDING, WORKING),
    xtconstant.ORDER_PART_CANCEL: CANCELLED,
    xtconstant.ORDER_CANCELED: CANCELLED,
    xtconstant.ORDER_SUCCEEDED: FILLED,
    xtconstant.ORDER_JUNK: REJECTED,
}
_REPO_UNIT_CNY = 100
_CLOCK_SKEW = timedelta(minutes=5)
_NIGHT_ORDERS_FROM = time(16)
_MAX_TEXT_CHARACTERS = 300


def text(item: object, name: str) -> str:
    try:
        value = getattr(item, name, None) or ""
    except UnicodeDecodeError:
        # The broker cut a remark in the middle of a character.
        return ""
    return str(value).strip("\0 \t\r\n")[:_MAX_TEXT_CHARACTERS].encode(errors="replace").decode()


def number(item: object, name: str) -> float:
    return values.number(getattr(item, name, None))


def _symbol(item: object) -> str:
    return codes.from_xt(text(item, "stock_code"))


def _moment(stamp: float) -> tuple[datetime, bool]:
    """Reads epoch seconds or milliseconds, `YYYYMMDDhhmmss` or `hhmmss`. Also returns whether it lacked its date."""
    now = clock.now()
    whole = int(stamp)
    if whole >= 10**13:
        return datetime.strptime(str(whole), "%Y%m%d%H%M%S").replace(tzinfo=clock.CHINA), False
    if whole >= 10**9:
        return clock.at(whole if whole >= 10**12 else whole * 1000), False
    if whole <= 0:
        return now, True
    moment = datetime.combine(now.date(), datetime.strptime(f"{whole:06}", "%H%M%S").time(), clock.CHINA)
    if moment > now + _CLOCK_SKEW or not clock.is_weekday(now):
        moment = datetime.combine(clock.step_weekday(now.date(), -1), moment.timetz())
    return moment, True


def _identity(item: Any) -> tuple[str, str, int, str, str, bool] | None:
    symbol = _symbol(item)
    side = SIDES.get(getattr(item, "order_type", None))
    if not side or not codes.is_security(symbol):
        return None
    numbers = (max(int(number(item, "order_id")), 0), text(item, "order_sysid"))
    return symbol, side, *numbers, text(item, "order_remark"), text(item, "strategy_name") == STRATEGY_NAME


def order(item: Any) -> OrderUpdate | None:
    quantity = int(number(item, "order_volume"))
    status = getattr(item, "order_status", None)
    if not (identity := _identity(item)) or quantity <= 0:
        return None
    moment, _ = _moment(number(item, "order_time"))
    is_for_tomorrow = number(item, "order_time") > 0 and moment.time() >= _NIGHT_ORDERS_FROM
    return OrderUpdate(
        str(clock.step_weekday(moment.date(), 1) if is_for_tomorrow else moment.date()),
        *identity,
        quantity=quantity,
        limit_price=values.price(number(item, "price")),
        state=_STATES.get(status, UNKNOWN),
        is_cancel_pending=status in _CANCEL_PENDING,
        filled_quantity=max(int(number(item, "traded_volume")), 0),
        reason=text(item, "status_msg"),
    )


def trade(item: Any) -> TradeUpdate | None:
    quantity = int(number(item, "traded_volume"))
    price = values.price(number(item, "traded_price"))
    # Allotment numbers and confirmed cancels are listed as trades with no price.
    if not (identity := _identity(item)) or quantity <= 0 or not price:
        return None
    if not (trade_id := text(item, "traded_id")):
        raise ValueError("it has no id, so it could not be told from a repeat")
    moment, is_undated = _moment(number(item, "traded_time"))
    time_ms = int(moment.timestamp() * 1000)
    return TradeUpdate(str(moment.date()), *identity, trade_id, quantity, price, time_ms, is_undated)


def lent_cash(positions: list[Any], trades: list[Any]) -> float:
    """Brokers differ in whether a loan made today shows among the positions yet."""
    held: Counter[str] = Counter()
    lent_today: Counter[str] = Counter()
    for position in positions:
        held[_symbol(position)] += abs(int(number(position, "volume")))
    for item in trades:
        if not codes.is_reverse_repo(_symbol(item)):
            continue
        if _moment(number(item, "traded_time"))[0].date() == clock.now().date() and number(item, "traded_price"):
            lent_today[_symbol(item)] += abs(int(number(item, "traded_volume")))
    return _REPO_UNIT_CNY * sum(units for symbol, units in (held | lent_today).items() if codes.is_reverse_repo(symbol))


def balances(asset: Any, positions: list[Any], lent: float) -> Body:
    holdings: dict[str, Body] = {}
    for position in positions:
        symbol = _symbol(position)
        quantity = int(number(position, "volume"))
        if not codes.is_security(symbol) or quantity <= 0:
            continue
        sellable = int(number(position, "can_use_volume") + number(position, "frozen_volume"))
        price = values.price(number(position, "last_price") or number(position, "market_value") / quantity)
        # An account with two shareholder numbers lists an instrument twice.
        holding = holdings.setdefault(symbol, {"symbol": symbol, "quantity": 0, "sellable": 0, "price": price})
        holding["quantity"] += quantity
        holding["sellable"] += max(min(sellable, quantity), 0)
    cash = number(asset, "cash") + number(asset, "frozen_cash")
    return {"cash": f"{cash:.2f}", "lent_cash": f"{lent:.2f}" if lent else "", "holdings": list(holdings.values())}

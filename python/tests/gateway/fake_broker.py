"""A broker's own books, kept with none of the gateway's code: cash, frozen cash, T+1, lots, fees and fills."""

import itertools
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

ACCOUNT = "8800123"
BUY, SELL = 23, 24
UNREPORTED, WAITING, REPORTED, CANCEL_PENDING, PART_CANCEL_PENDING = 48, 49, 50, 51, 52
PART_CANCELLED, CANCELLED, PART_FILLED, FILLED, JUNK, UNKNOWN = 53, 54, 55, 56, 57, 255
WORKING = (UNREPORTED, WAITING, REPORTED, CANCEL_PENDING, PART_CANCEL_PENDING, PART_FILLED, UNKNOWN)
OURS = {"account_id": ACCOUNT, "account_type": 2}


def cents(amount):
    return amount.quantize(Decimal("0.01"), ROUND_HALF_UP)


def fees(side, value):
    """Of one order, over all its fills."""
    if not value:
        return Decimal(0)
    stamp_duty = cents(value * Decimal("0.0005")) if side == SELL else 0
    return max(cents(value * Decimal("0.00025")), Decimal(5)) + cents(value * Decimal("0.00001")) + stamp_duty


@dataclass(eq=False)
class Order:
    order_id: int
    sysid: str
    code: str
    side: int
    volume: int
    price: Decimal
    time: int
    strategy: str
    remark: str
    status: int = REPORTED
    message: str = ""
    traded: int = 0
    value: Decimal = Decimal(0)

    @property
    def left(self):
        return self.volume - self.traded if self.status in WORKING else 0

    def row(self):
        return OURS | {
            "stock_code": self.code,
            "order_id": self.order_id,
            "order_sysid": self.sysid if self.status not in (UNREPORTED, WAITING) else "",
            "order_time": self.time,
            "order_type": self.side,
            "order_volume": self.volume,
            "price_type": 50,
            "price": float(self.price) + 1e-13,
            "traded_volume": self.traded,
            "traded_price": float(self.value / self.traded) if self.traded else 0.0,
            "order_status": self.status,
            "status_msg": self.message,
            "strategy_name": self.strategy,
            "order_remark": self.remark,
        }


@dataclass(eq=False)
class Trade:
    trade_id: str
    order: Order
    volume: int
    price: Decimal
    time: int

    def row(self):
        shared = ("stock_code", "order_id", "order_type", "strategy_name", "order_remark")
        return (
            OURS
            | {name: self.order.row()[name] for name in shared}
            | {
                "order_sysid": self.order.sysid,
                "traded_id": self.trade_id,
                "traded_time": self.time,
                "traded_price": float(self.price) + 1e-13,
                "traded_volume": self.volume,
                "traded_amount": float(self.price * self.volume),
            }
        )


class Broker:
    def __init__(self, clock, cash):
        self.clock = clock
        self.cash = Decimal(cash)
        self.shares, self.settled, self.prices = {}, {}, {}
        self.all_orders, self.all_trades = [], []
        self.next_day()

    def next_day(self):
        """Yesterday can no longer be queried, and its numbers are used again."""
        self.orders, self.trades = [], []
        self._order_ids, self._trade_ids = itertools.count(1001), itertools.count(1)
        self.settled = dict(self.shares)

    def give(self, code, shares, price=10):
        self.shares[code] = self.shares.get(code, 0) + shares
        self.settled[code] = self.settled.get(code, 0) + shares
        self.prices.setdefault(code, Decimal(str(price)))

    def frozen_cash(self):
        buys = [order for order in self.orders if order.side == BUY and order.left]
        return sum((order.left * order.price + fees(BUY, order.left * order.price) for order in buys), Decimal(0))

    def frozen_shares(self, code):
        return sum(order.left for order in self.orders if order.side == SELL and order.code == code)

    def place(self, code, side, volume, price, strategy="", remark=""):
        number = next(self._order_ids)
        price = Decimal(str(price))
        order = Order(number, f"C{number + 7000}", code, side, volume, price, int(self.clock.time()), strategy, remark)
        if fault := self._fault(order):
            order.status, order.message = JUNK, fault
        self.orders.append(order)
        self.all_orders.append(order)
        return order

    def _fault(self, order):
        is_star = order.code.startswith("68")
        if order.side == SELL:
            free = self.settled.get(order.code, 0) - self.frozen_shares(order.code)
            if order.volume > free:
                return "证券可用数量不足"
            is_whole = order.volume >= 200 or order.volume == free if is_star else order.volume % 100 in (0, free % 100)
        else:
            value = order.volume * order.price
            if value + fees(BUY, value) > self.cash - self.frozen_cash():
                return "可用资金不足"
            is_whole = order.volume >= 200 if is_star else order.volume % 100 == 0
        return "" if is_whole else "委托数量不合法"

    def fill(self, order, volume, price):
        assert 0 < volume <= order.left
        price, paid = Decimal(str(price)), fees(order.side, order.value)
        order.traded += volume
        order.value += volume * price
        sign = 1 if order.side == BUY else -1
        self.cash -= sign * volume * price + fees(order.side, order.value) - paid
        self.shares[order.code] = self.shares.get(order.code, 0) + sign * volume
        if order.side == SELL:
            self.settled[order.code] -= volume
        self.prices[order.code] = price
        is_cancelling = order.status in (CANCEL_PENDING, PART_CANCEL_PENDING)
        order.status = FILLED if not order.left else PART_CANCEL_PENDING if is_cancelling else PART_FILLED
        trade = Trade(f"{next(self._trade_ids):08}", order, volume, price, int(self.clock.time()))
        self.trades.append(trade)
        self.all_trades.append(trade)
        return trade

    def view(self):
        """What each of the terminal's queries would give now."""
        positions = [
            OURS
            | {
                "stock_code": code,
                "volume": shares,
                "can_use_volume": self.settled.get(code, 0) - self.frozen_shares(code),
                "frozen_volume": self.frozen_shares(code),
                "market_value": float(shares * self.prices[code]),
                "last_price": float(self.prices[code]),
            }
            for code, shares in self.shares.items()
        ]
        value, frozen = sum(position["market_value"] for position in positions), self.frozen_cash()
        asset = {"cash": float(self.cash - frozen), "frozen_cash": float(frozen), "market_value": value}
        return {
            "Asset": [OURS | asset | {"total_asset": float(self.cash) + value}],
            "Positions": positions,
            "Orders": [order.row() for order in self.orders],
            "Trades": [trade.row() for trade in self.trades],
        }

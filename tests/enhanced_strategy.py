"""The rules of the RD-Agent fork's strategy, written for tests, so that real Qlib can execute its orders."""

import math

from qlib.backtest.decision import Order, TradeDecisionWO
from qlib.contrib.strategy.signal_strategy import BaseSignalStrategy


class EnhancedTopkDropoutStrategy(BaseSignalStrategy):
    def __init__(self, *, topk, min_score, stop_loss, max_single_order_value, **kwargs):
        super().__init__(**kwargs)
        self.topk, self.min_score, self.stop_loss, self.most = topk, min_score, stop_loss, max_single_order_value
        self.memory = {}

    def amount_to_sell(self, name, price, is_candidate):
        held, memory = self.trade_position.get_stock_amount(name), self.memory[name]
        gain = (price - memory["entry"]) / memory["entry"]
        if gain <= self.stop_loss or gain >= 0.35:
            return held
        if gain >= (0.25 if "base" in memory else 0.15):
            return min(held, 0.3 * memory.setdefault("base", held))
        return 0 if is_candidate else held

    def generate_trade_decision(self, execute_result=None):
        exchange, held = self.trade_exchange, self.trade_position.get_stock_list()
        self.memory = {name: self.memory[name] for name in held}
        today = self.trade_calendar.get_step_time()
        scores = self.signal.get_signal(*self.trade_calendar.get_step_time(shift=1))
        if scores is None:
            return TradeDecisionWO([], self)
        scores = scores.iloc[:, 0] if scores.ndim == 2 else scores
        squares = scores[scores >= self.min_score].nlargest(self.topk) ** 2

        def price(name, side):
            return exchange.get_deal_price(name, *today, side) or math.nan

        sales = {name: self.amount_to_sell(name, price(name, Order.SELL), name in squares) for name in held}
        orders = [Order(name, amount, Order.SELL, *today) for name, amount in sales.items() if amount]
        for name, weight in (squares / squares.sum()).items():
            paid = price(name, Order.BUY)
            if sales.get(name) == 0 or math.isnan(paid) or abs(exchange.get_quote_info(name, *today, "$change")) > 0.2:
                continue
            factor = exchange.get_factor(name, *today)
            value = min(self.trade_position.get_cash() * 0.9 * weight, self.most)
            if lots := math.floor(value / paid / factor / (100 / factor)):
                orders.append(Order(name, lots * (100 / factor), Order.BUY, *today))
                self.memory.setdefault(name, {"entry": paid})
        return TradeDecisionWO(orders, self)

"""Turns a strategy's weights into shares of equity, as Qlib's two order generators do.

Both also drop a stock that cannot be traded on the trade day. qlive finds that out on the day itself.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from qlib.config import C
from qlib.contrib.strategy.order_generator import OrderGenWInteract, OrderGenWOInteract

from ..strategy_api import Day

# These are the defaults of Qlib's exchange.
OPEN_COST = 0.0015
CLOSE_COST = 0.0025


def shares_of_equity(
    generator: object, weights: Mapping[str, float], risk_degree: float, day: Day, exchange: Mapping[str, Any]
) -> dict[str, float]:
    trading = set(day.bars["close"].iloc[-1].dropna().index)
    if type(generator) is OrderGenWOInteract:
        # It opens no position in a stock that was suspended or at a limit on the signal day.
        threshold = np.float32(exchange.get("limit_threshold") or C.limit_threshold)
        change = day.bars["change"].iloc[-1]
        allowed = (trading - set(change.index[change.abs() >= threshold])) | set(day.positions.index)
        return {name: risk_degree * weight for name, weight in weights.items() if name in allowed and weight != 0}
    if type(generator) is OrderGenWInteract:
        # It spreads all the money that can be moved over the stocks that trade, whatever their weights sum to.
        stuck = {str(name): weight for name, weight in day.positions["weight"].items() if name not in trading}
        cost = max(exchange.get("open_cost", OPEN_COST), exchange.get("close_cost", CLOSE_COST))
        free = max(0.0, risk_degree - sum(stuck.values())) / (1 + cost)
        wanted = {name: weight for name, weight in weights.items() if name in trading and weight != 0}
        total = sum(map(abs, wanted.values()))
        return stuck | {name: free * weight / total for name, weight in wanted.items()}
    raise TypeError(f"qlive makes the orders itself, so it cannot use the order generator {type(generator).__name__}")

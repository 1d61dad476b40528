"""The position, signal, exchange and calendar that Qlib's backtest would give a strategy, made from one `Day`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from qlib.backtest.account import Account
from qlib.backtest.exchange import Exchange
from qlib.backtest.high_performance_ds import NumpyQuote
from qlib.backtest.position import Position
from qlib.backtest.signal import Signal
from qlib.backtest.utils import CommonInfrastructure, LevelInfrastructure

from ..strategy_api import Day
from .data import LATER_DAYS, Known, NotSent


def position(day: Day) -> Position:
    """Qlib counts in adjusted shares at adjusted prices."""
    days = day.bars["close"].index
    factors = day.bars["factor"].ffill().iloc[-1].reindex(day.positions.index).fillna(1.0)
    holdings = {}
    for name, held in day.positions.iterrows():
        # Before the first bar, weekdays stand for trading days.
        days_before = max(0, int(np.busday_count(held["opened_on"].date(), days[0].date())))
        holdings[name] = {
            "amount": held["quantity"] / factors[name],
            "price": held["price"] * factors[name],
            "weight": held["weight"],
            "count_day": days_before + int((days >= held["opened_on"]).sum()),
        }
    # Equity may include a dividend that is not yet paid, which Qlib's adjusted prices include too.
    return Position(day.equity - float(day.positions["value"].sum()), holdings)


class DaySignal(Signal):  # type: ignore[misc]
    def __init__(self, day: Day, column: str | None) -> None:
        self._day = day
        self._column = column

    def get_signal(self, start_time: pd.Timestamp, end_time: pd.Timestamp) -> pd.Series | pd.DataFrame:
        if pd.Timestamp(start_time) != self._day.date:
            raise NotSent(f"the strategy asks for scores from {start_time}, and qlive sends only the signal day's")
        scores = self._day.scores.rename_axis("instrument").copy()
        return scores if self._column is None else scores.to_frame(self._column)


class _LazyExchange:
    """Loading Qlib's exchange takes longer than most decisions, and few strategies ask it anything."""

    def __init__(self, known: Known, settings: Mapping[str, Any]) -> None:
        self._known = known
        self._settings = settings

    def __getattr__(self, name: str) -> Any:
        return getattr(self._exchange, name)

    @cached_property
    def _exchange(self) -> Exchange:
        known = self._known
        today = known.day.date

        class Quote(NumpyQuote):  # type: ignore[misc]
            def get_data(self, stock_id: str, start_time: Any, end_time: Any, field: str, method: Any = None) -> Any:
                start, end = pd.Timestamp(start_time), pd.Timestamp(end_time)
                known.require_history(known.days.searchsorted(start))
                if end >= known.day.trade_date:
                    known.departures.add(LATER_DAYS)
                if start > today and field in ("limit_buy", "limit_sell"):
                    # A limit today says nothing of tomorrow's, but a suspension usually goes on.
                    close = super().get_data(stock_id, today, today, "$close")
                    return close is None or bool(np.isnan(close))
                return super().get_data(stock_id, min(start, today), min(end, today), field, method)

        first_day = known.days[1 if len(known.days) >= known.lookback else 0]
        codes = list(known.instruments)
        return Exchange(start_time=first_day, end_time=today, codes=codes, quote_cls=Quote, **self._settings)


def infrastructure(known: Known, exchange_settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the arguments of a strategy's `reset`, for a backtest of one step."""
    account = Account(init_cash=known.day.equity, port_metr_enabled=False)
    account.current_position = position(known.day)
    common = CommonInfrastructure(trade_account=account, trade_exchange=_LazyExchange(known, exchange_settings))
    level = LevelInfrastructure(common_infra=common)
    level.reset_cal("day", known.day.trade_date, known.day.trade_date)
    return {"level_infra": level, "common_infra": common}

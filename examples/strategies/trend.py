"""Each week, hold the funds that are above their 60-day mean, with less of those that swing more."""

from __future__ import annotations

import pandas as pd

from qlive.strategy_api import Day, Strategy


class Trend(Strategy):
    universe = ("SH510300", "SH510500", "SH510880", "SH513100", "SH518880", "SZ159928")
    fields = ("close",)
    lookback = 60
    schedule = "weekly"
    benchmark = "SH510300"
    band = 0.02

    def targets(self, day: Day) -> pd.Series:
        close = day.bars["close"].ffill()
        calm = 1 / close.pct_change().std()
        weights = (0.95 * calm / calm.sum()).clip(upper=0.25)
        is_rising = close.iloc[-1] > close.mean()
        self.note = f"{is_rising.sum()} of {len(is_rising)} funds are above their mean"
        return weights[is_rising].dropna()

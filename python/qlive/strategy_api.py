"""Write a strategy as a Python class. The same class runs in `qlive backtest`, on paper and live."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import pandas as pd

__all__ = ["Day", "Strategy"]


@dataclass(frozen=True)
class Day:
    """What is known after a signal day's close, or at an intraday decision. Instruments are spelt as in SH600000."""

    date: pd.Timestamp
    """The signal day. With a schedule in minutes, it is the stamp of the bar that has just closed."""
    trade_date: pd.Timestamp
    """The day on which the targets trade."""
    bars: Mapping[str, pd.DataFrame]
    """For each field, a row for each bar up to `date` and a column for each instrument. Prices are adjusted."""
    members: Sequence[str]
    """The universe on that day. `bars` also has the holdings that have left it."""
    scores: pd.Series
    """Each member's score. It is empty unless the class has `factors` or `scores`."""
    positions: pd.DataFrame
    """A row for each holding: quantity, sellable, price, value, weight, cost and opened_on, in shares and CNY."""
    fills: pd.DataFrame
    """The fills on the days of `bars`: date, instrument, side, quantity and price."""
    cash: float
    equity: float


class Strategy(ABC):
    """Subclass this once in a file, set `universe`, and write `targets`.

    qlive runs the file afresh for each decision. Nothing is remembered in between, so a restart changes nothing.
    """

    universe: ClassVar[str | Sequence[str] | None] = None
    """A membership list of the data, such as "csi300", or a list of instruments."""
    fields: ClassVar[Sequence[str]] = ("open", "high", "low", "close", "volume")
    lookback: ClassVar[int] = 60
    """How many bars `targets` gets."""
    time_limit_seconds: ClassVar[int] = 60

    # These mean what they do in a strategy file, and `None` is the default there.
    factors: ClassVar[Mapping[str, Any] | None] = None
    scores: ClassVar[str | None] = None
    schedule: ClassVar[str | None] = None
    decide_at: ClassVar[str | None] = None
    trade_at: ClassVar[Literal["open", "close", "vwap"] | None] = None
    benchmark: ClassVar[str | None] = None
    band: ClassVar[float | None] = None
    least_order_value: ClassVar[int | None] = None

    note: str = ""
    """Set this in `targets` to have `qlive why` show it."""

    @abstractmethod
    def targets(self, day: Day) -> Mapping[str, float] | pd.Series | None:
        """Returns each instrument's share of equity. A holding that is left out is sold, and the rest is cash.

        `None` keeps the holdings as they are, and an empty mapping sells them all.
        """

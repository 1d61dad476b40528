"""Makes Qlib's `D` answer from the bars of one `Day`, and from no data folder."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import pandas as pd
import qlib
from qlib.config import C
from qlib.data import data as providers
from qlib.data.cache import H

from ..strategy_api import Day

MAX_LOOKBACK = 2500
LATER_DAYS = "it asks about the trade day or a later one, which is not known when qlive decides"
WHOLE_MARKET = "it asks for all instruments, and gets only the run's universe and the holdings"


class NotSent(LookupError):
    """The strategy asked for data that qlive did not send."""


class MissingField(NotSent):
    def __init__(self, name: str) -> None:
        super().__init__(f"the strategy reads ${name}; add {name!r} to `fields` in strategy.py")
        self.name = name


class ShortLookback(NotSent):
    def __init__(self, lookback: int) -> None:
        super().__init__(f"the strategy reads further back than its {lookback} days; raise `lookback` in strategy.py")


@dataclass(frozen=True)
class Known:
    day: Day
    lookback: int
    # This names the run's universe, if that is a membership list.
    market: str | None
    # These say why an answer may not be the one that Qlib's backtest got.
    departures: set[str] = field(default_factory=set)

    @property
    def days(self) -> pd.DatetimeIndex:
        return self.day.bars["close"].index

    @property
    def instruments(self) -> pd.Index:
        return self.day.bars["close"].columns

    def require_history(self, first_row: int) -> None:
        """Qlib moves an earlier start to the first row without a word, so reading that row counts as too far."""
        if first_row <= 0 and self.lookback <= len(self.days) < MAX_LOOKBACK:
            raise ShortLookback(self.lookback)


class _Calendar(providers.CalendarProvider):  # type: ignore[misc]
    def __init__(self, known: Known) -> None:
        self._known = known

    def load_calendar(self, freq: str, future: bool) -> list[pd.Timestamp]:
        if freq not in ("day", "1day", "1d"):
            raise NotSent(f"the strategy asks for bars of {freq}, and qlive sends daily ones")
        trade_day = self._known.day.trade_date
        # A step ends where the next begins. qlive does not send that day, so the next weekday stands for it.
        return [*self._known.days, *([trade_day, trade_day + pd.offsets.BDay()] if future else [])]


class _Instruments(providers.LocalInstrumentProvider):  # type: ignore[misc]
    def __init__(self, known: Known) -> None:
        super().__init__()
        self._known = known

    def _load_instruments(self, market: str, freq: str) -> dict[str, Any]:
        known = self._known
        if market == known.market:
            names = list(known.day.members)
        elif market == "all":
            names = list(known.instruments)
            known.departures.add(WHOLE_MARKET)
        else:
            raise NotSent(f"the strategy asks for the members of {market}, and qlive sends only the run's universe")
        return {name: [(known.days[0], known.day.trade_date)] for name in names}


class _Features(providers.FeatureProvider):  # type: ignore[misc]
    def __init__(self, known: Known) -> None:
        self._known = known

    def feature(self, instrument: str, field: str, start_index: int, end_index: int, freq: str) -> pd.Series:
        name = str(field).removeprefix("$").lower()
        if name not in self._known.day.bars:
            raise MissingField(name)
        if instrument.upper() not in self._known.instruments:
            raise NotSent(f"the strategy reads {instrument}, and qlive sends only the run's universe and the holdings")
        values = self._known.day.bars[name][instrument.upper()].to_numpy("float32")
        return pd.Series(values).iloc[max(start_index, 0) : end_index + 1]


class _Expressions(providers.LocalExpressionProvider):  # type: ignore[misc]
    def __init__(self, known: Known) -> None:
        super().__init__()
        self._known = known

    def expression(self, instrument: str, field: str, start_time: Any, end_time: Any, freq: str = "day") -> pd.Series:
        days_back, days_ahead = self.get_expression_instance(field).get_extended_window_size()
        self._known.require_history(self._known.days.searchsorted(start_time) - days_back)
        if days_ahead > 0:
            self._known.departures.add(LATER_DAYS)
        return super().expression(instrument, field, start_time, end_time, freq)


class _Datasets(providers.LocalDatasetProvider):  # type: ignore[misc]
    def __init__(self, known: Known) -> None:
        super().__init__()
        self._known = known

    def dataset(
        self,
        instruments: Any,
        fields: Any,
        start_time: Any = None,
        end_time: Any = None,
        freq: str = "day",
        inst_processors: Any = (),
    ) -> pd.DataFrame:
        self._known.require_history(self._known.days.searchsorted(pd.Timestamp(start_time)) if start_time else 0)
        if end_time is None or pd.Timestamp(end_time) >= self._known.day.trade_date:
            self._known.departures.add(LATER_DAYS)
        return super().dataset(instruments, fields, start_time, end_time, freq, inst_processors)


class _Statements(providers.PITProvider):  # type: ignore[misc]
    def period_feature(self, instrument: str, field: str, *when: Any) -> pd.Series:
        raise NotSent(f"the strategy reads {field}, and qlive sends no point-in-time data")


@contextmanager
def serving(known: Known) -> Iterator[None]:
    if not C.registered:
        qlib.init(provider_uri=os.devnull, region="cn", logging_level=logging.WARNING)
    replacements = [
        (providers.Cal, _Calendar(known)),
        (providers.Inst, _Instruments(known)),
        (providers.FeatureD, _Features(known)),
        (providers.ExpressionD, _Expressions(known)),
        (providers.DatasetD, _Datasets(known)),
        (providers.PITD, _Statements()),
    ]
    with ExitStack() as stack:
        for wrapper, provider in replacements:
            stack.enter_context(mock.patch.object(wrapper, "_provider", provider))
        # Qlib's worker processes would have its usual providers.
        stack.callback(C.__setitem__, "kernels", C["kernels"])
        C["kernels"] = 1
        # Qlib caches values by their row, and the rows are other days each time.
        stack.callback(H.clear)
        H.clear()
        yield

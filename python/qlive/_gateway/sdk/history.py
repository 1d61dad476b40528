"""The calendar, daily and minute bars, and corporate actions, from xtdata."""

from datetime import date, timedelta
from typing import Any

from xtquant import xtdata

from .. import clock, codes
from ..frames import Body
from . import dividends, values
from .worker import Parent, TerminalProblem

_FIELDS = ["time", "open", "high", "low", "close", "volume", "amount", "preClose", "suspendFlag"]
# The exchanges opened in 1990, and the terminal's dates do not reach every year that a query can name.
_EARLIEST = "1990-12-01"
_LATEST = "2037-12-31"


class History:
    def __init__(self, parent: Parent) -> None:
        xtdata.enable_hello = False
        self._parent = parent
        self._contracts_day = ""

    def download_sectors(self) -> None:
        xtdata.download_sector_data()

    def calendar(self, first_day: str, last_day: str) -> Body:
        """This avoids `get_trading_calendar`, which reads dates in the host's zone."""
        past = sorted({clock.at(time_ms).date() for time_ms in xtdata.get_trading_dates("SH") or []})
        if not past:
            raise TerminalProblem("the terminal knows no trading days")
        closed = self._holidays()
        known = past[-1]
        # A year's list has its National Day. A New Year's Day alone may have come with the year before.
        while any(day.startswith(f"{(known + timedelta(1)).year}-10") for day in closed):
            known = date((known + timedelta(1)).year, 12, 31)
        ahead = (past[-1] + timedelta(offset + 1) for offset in range((known - past[-1]).days))
        days = [*map(str, past), *(str(day) for day in ahead if clock.is_weekday(day) and str(day) not in closed)]
        trading_days = [day for day in days if first_day <= day <= last_day]
        return {"trading_days": trading_days, "last_day": min(str(known), last_day)}

    def _holidays(self) -> set[str]:
        try:
            xtdata.download_holiday_data()
        except Exception as error:
            # Some brokers' terminals lack the call, and still have holidays stored.
            self._parent.warn_once(f"the terminal could not download its holidays: {error}")
        return {values.day(day) for day in xtdata.get_holidays() or []}

    def history(self, symbols: list[str], first_day: str, last_day: str, with_bars: bool) -> Body:
        first_day = max(first_day, _EARLIEST)
        last_day = min(last_day, _LATEST)
        last_final_day = min(last_day, clock.last_day_past(clock.now(), clock.BARS_FINAL))
        xt_codes = [codes.to_xt(symbol) for symbol in symbols]
        start = values.xt_day(min(first_day, clock.today()))
        end = values.xt_day(min(last_day, clock.today()))
        if start <= end:
            # Dividends reach the local store with the bars.
            xtdata.download_history_data2(xt_codes, "1d", start, end)
        bars: list[Body] = []
        if with_bars and first_day <= last_final_day:
            tables = xtdata.get_market_data_ex(_FIELDS, xt_codes, "1d", start, end, -1, "none", fill_data=False)
            for symbol, code in zip(symbols, xt_codes, strict=True):
                rows = tables[code].to_dict("records") if code in tables else []
                bars += [
                    bar for row in rows if (bar := _bar(symbol, row)) and first_day <= bar["day"] <= last_final_day
                ]
        actions: list[Body] = []
        for symbol in symbols:
            if first_day <= last_day:
                actions += dividends.actions(symbol, first_day, last_day)
            if (day := self._delisting_day(symbol)) and day <= min(last_day, clock.today()):
                actions.append({"symbol": symbol, "day": day, "is_delisted": True})
        return {"bars": bars, "actions": actions}

    def minutes(self, symbols: list[str], first_day: str, last_day: str, bar_minutes: int) -> Body:
        """The terminal stamps a bar with its end, and has one at 09:30 for the opening auction."""
        first_day = max(first_day, _EARLIEST)
        last_day = min(last_day, clock.last_day_past(clock.now(), clock.BARS_FINAL))
        if first_day > last_day:
            return {"bars": []}
        xt_codes = [codes.to_xt(symbol) for symbol in symbols]
        period = f"{bar_minutes}m"
        start = values.xt_day(first_day) + "000000"
        end = values.xt_day(last_day) + "235959"
        xtdata.download_history_data2(xt_codes, period, start, end)
        tables = xtdata.get_market_data_ex(_FIELDS, xt_codes, period, start, end, -1, "none", fill_data=False)
        bars: list[Body] = []
        for symbol, code in zip(symbols, xt_codes, strict=True):
            for row in tables[code].to_dict("records") if code in tables else []:
                if (trading := _trading(row)) and first_day <= _day(row) <= last_day:
                    bars.append({"symbol": symbol, "end_ms": int(row["time"]), **trading})
        return {"bars": bars}

    def _delisting_day(self, symbol: str) -> str:
        code = codes.to_xt(symbol)
        if not xtdata.get_instrument_detail(code) and self._contracts_day != clock.today():
            self._contracts_day = clock.today()
            try:
                xtdata.download_history_contracts()
            except Exception as error:
                self._parent.warn_once(f"the terminal could not download its delisted instruments: {error}")
        return values.day((xtdata.get_instrument_detail(code) or {}).get("ExpireDate"))


def _day(row: dict[str, Any]) -> str:
    return clock.at(row["time"]).date().isoformat()


def _bar(symbol: str, row: dict[str, Any]) -> Body | None:
    trading = _trading(row)
    return trading and {"symbol": symbol, "day": _day(row), "reference": values.price(row.get("preClose")), **trading}


def _trading(row: dict[str, Any]) -> Body | None:
    """Returns a bar's prices, its shares and its amount, or `None` if nothing traded."""
    prices = {name: values.price(row.get(name)) for name in ("open", "high", "low", "close")}
    volume = values.number(row.get("volume"))
    amount = values.number(row.get("amount"))
    if row.get("suspendFlag") == 1 or max(volume, amount) <= 0 or not all(prices.values()):
        return None
    return {
        **prices,
        "volume": round(volume * values.shares_per_unit(volume, amount, prices["low"], prices["high"])),
        "amount": round(amount, 2),
    }

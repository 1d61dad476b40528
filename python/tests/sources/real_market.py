"""Real days as the exchanges published them, for the vendors' stand-ins to serve."""

import bisect
import math
import shutil
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd

CHINA = timezone(timedelta(hours=8))
CLOSE_SECONDS = 4 * 3600


@dataclass(frozen=True)
class Bar:
    """In CNY and shares. `factor` is the cumulative adjustment."""

    day: str
    reference: float
    open: float
    high: float
    low: float
    close: float
    volume: int
    amount: float
    factor: float = 1.0


@dataclass(frozen=True)
class Quote:
    """`so_far` has the day's figures up to now. Each level is a price and a count of shares."""

    so_far: Bar
    bids: tuple = ()
    asks: tuple = ()
    suspended: bool = False


def is_index(name):
    return name.startswith(("SH000", "SZ399"))


def is_fund(name):
    return name.startswith(("SH5", "SZ15"))


def rounded(name, price):
    return round(price + 1e-7, 3 if is_fund(name) else 2)


def limits(name, reference):
    rate = 0.2 if name.startswith(("SH688", "SZ30")) else 0.1
    return rounded(name, reference * (1 - rate)), rounded(name, reference * (1 + rate))


def read_field(folder, name, field):
    """A field of a Qlib folder, by row of its calendar."""
    start, *values = np.fromfile(folder / f"features/{name.lower()}/{field}.day.bin", "<f4").astype(float)
    return pd.Series(values, range(int(start), int(start) + len(values)))


def read_days(folder, freq="day"):
    return (folder / f"calendars/{freq}.txt").read_text().splitlines()


def copy_until(whole, folder, last_day, freq="day"):
    """Copies a Qlib folder as it was on an earlier day."""
    shutil.copytree(whole, folder, copy_function=shutil.copyfile)
    days = [stamp for stamp in read_days(whole, freq) if stamp[:10] <= last_day]
    (folder / f"calendars/{freq}.txt").write_text("\n".join(days) + "\n")
    for path in folder.glob("features/*/*.bin"):
        values = np.fromfile(path, "<f4")
        values[: 1 + len(days) - int(values[0])].tofile(path)
        if values[0] >= len(days):
            path.unlink()
    for path in folder.glob("instruments/*.txt"):
        spans = [line.split("\t") for line in path.read_text().splitlines()]
        kept = [f"{name}\t{first}\t{min(last, days[-1])}\n" for name, first, last in spans if first <= days[-1]]
        path.write_text("".join(kept))
    return folder


class RealMarket:
    def __init__(self, bars):
        self.bars = bars
        self.days = sorted({day for own in bars.values() for day in own})
        # An instrument with recorded quotes gets them in place of a path through its bar.
        self.recorded = {}
        # Each instrument's finest minute bars. Their `day` is their end, as YYYY-MM-DD HH:MM.
        self.minutes = {}

    @classmethod
    def of_stocks(cls, folder, first_day):
        days, bars = read_days(folder), {}
        for name in sorted(path.name.upper() for path in (folder / "features").iterdir()):
            fields = ["open", "high", "low", "close", "volume", "factor", "change"]
            rows = pd.DataFrame({field: read_field(folder, name, field) for field in fields}).dropna()
            bars[name] = {}
            for row in rows[rows.index >= days.index(first_day)].itertuples():
                prices = [rounded(name, price / row.factor) for price in (row.open, row.high, row.low, row.close)]
                reference, volume = rounded(name, prices[3] / (1 + row.change)), round(row.volume * row.factor)
                if is_index(name) and bars[name]:
                    # Six decimals of `change` do not give back an index's level.
                    reference = bars[name][days[row.Index - 1]].close
                # The folder has no amounts.
                amount = round((prices[1] + prices[2]) / 2 * volume, 2)
                bars[name][days[row.Index]] = Bar(days[row.Index], reference, *prices, volume, amount, row.factor)
        return cls(bars)

    @classmethod
    def of_funds(cls, folder):
        splits, bars = pd.read_csv(folder / "etf_splits.csv"), {}
        dividends = (
            pd.read_csv(folder / "etf_dividends.csv").set_index(["code", "ex_date"]).dividend_per_share.to_dict()
        )
        for path in sorted((folder / "etf").glob("*.csv")):
            name, own, before = path.stem, splits[splits.code == int(path.stem[2:])].to_numpy(), None
            bars[name] = {}
            for day, *prices, lots, amount in pd.read_csv(path).itertuples(index=False):
                before = before or Bar(day, 0, 0, 0, 0, prices[0], 0, 0)
                ratio = math.prod(ratio for _, date, ratio in own if before.day <= date < day)
                reference = rounded(name, before.close / ratio - dividends.get((int(name[2:]), day), 0))
                factor = before.factor * before.close / reference
                before = bars[name][day] = Bar(day, reference, *prices, round(lots * 100), amount, factor)
        return cls(bars)

    def closed_bars(self, name, now):
        last = (now - timedelta(hours=15)).date().isoformat()
        return [bar for day, bar in self.bars.get(name, {}).items() if day <= last]

    def minute_bars(self, name, length, now, has_auction_row=False):
        """The bars of `length` minutes that have begun by now. An auction's own row takes a tenth of the first."""
        joined = {}
        for bar in self.minutes.get(name, []):
            if bar.day <= f"{now:%Y-%m-%d %H:%M}":
                session = pd.Timestamp(bar.day[:11] + ("09:30" if bar.day[11:] < "12" else "13:00"))
                end = session + (pd.Timestamp(bar.day) - session).ceil(f"{length}min")
                joined.setdefault(f"{end:%Y-%m-%d %H:%M}", []).append(bar)
        rows = []
        for end, parts in joined.items():
            prices = parts[0].open, max(it.high for it in parts), min(it.low for it in parts), parts[-1].close
            bar = Bar(end, 0, *prices, sum(it.volume for it in parts), sum(it.amount for it in parts))
            if has_auction_row and not (rows and rows[-1].day[:10] == end[:10]):
                shares = bar.volume // 1000 * 100
                rows.append(Bar(end[:11] + "09:30", 0, *[bar.open] * 4, shares, round(shares * bar.open, 2)))
                bar = replace(bar, volume=bar.volume - shares, amount=bar.amount - rows[-1].amount)
            rows.append(bar)
        return rows

    def quote(self, name, now):
        """Before the opening auction, and on a holiday, a vendor shows the last close."""
        if name in self.recorded:
            times, quotes = self.recorded[name]
            return quotes[bisect.bisect_right(times, f"{now:%Y-%m-%d %H:%M:%S}") - 1]
        today, time, closed = now.date().isoformat(), f"{now:%H:%M}", self.closed_bars(name, now)
        if not closed:
            return None
        if today not in self.days or time < "09:15":
            return trading(name, closed[-1], CLOSE_SECONDS)
        bar = self.bars[name].get(today)
        if not bar:
            return Quote(Bar(today, closed[-1].close, 0, 0, 0, closed[-1].close, 0, 0), suspended=True)
        if time < "09:25":
            return auction(replace(bar, open=0, high=0, low=0, close=0, volume=0, amount=0), bar.open)
        since = (now - datetime.fromisoformat(f"{today}T09:30+08:00")).total_seconds()
        quote = trading(name, bar, max(0, min(since, max(7200, since - 5400), CLOSE_SECONDS)))
        return auction(quote.so_far, bar.close) if "14:57" <= time < "15:00" else quote


def auction(so_far, price):
    return Quote(so_far, ((price, 500_000),), ((price, 500_000),))


def trading(name, bar, seconds):
    """The price goes in straight lines from the open through the low and the high to the close."""
    times, prices = [0, 3600, 9000, 13_500], [bar.open, bar.low, bar.high, bar.close]
    last = rounded(name, float(np.interp(seconds, times, prices)))
    seen = [last, *(price for time, price in zip(times, prices, strict=True) if time <= seconds)]
    # Each auction has a twentieth of the volume.
    share = 1 if seconds == CLOSE_SECONDS else 0.05 + 0.9 * min(seconds / 14_220, 1)
    volume, amount = round(bar.volume * share), round(bar.amount * share, 2)
    so_far = replace(bar, high=max(seen), low=min(seen), close=last, volume=volume, amount=amount)
    if is_index(name):
        return Quote(so_far)
    (down, up), tick = limits(name, bar.reference), 0.001 if is_fund(name) else 0.01
    bid = last - tick if last == down else last
    bids = [rounded(name, bid - depth * tick) for depth in range(5)]
    asks = [rounded(name, bid + depth * tick) for depth in range(1, 6)]
    return Quote(so_far, *(tuple((price, 200_000) for price in side if down <= price <= up) for side in (bids, asks)))

"""`qlive data sync --freq`, against each vendor's stand-in."""

import numpy as np
import pandas as pd
import pytest
from real_market import Bar, RealMarket

# SH600000 pays a dividend on 07-16, and SH601088 is suspended from 08-04.
START, FIRST_END, LAST_END = "2025-07-14", "2025-07-28", "2025-08-05"
CHOSEN = ["SH600000", "SH600519", "SH601088", "SZ000001"]
JOINED = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum", "amount": "sum"}


def bars_of(rows):
    columns = rows[["open", "high", "low", "close", "volume", "amount"]].itertuples(index=False)
    return [Bar(f"{end:%Y-%m-%d %H:%M}", 0, *values) for end, values in zip(rows.end, columns, strict=True)]


@pytest.fixture
def laptop(stocks, fixtures, laptop_on):
    market = RealMarket({name: stocks.bars[name] for name in [*CHOSEN, "SH600036"]})
    for name in market.bars:
        rows = pd.read_csv(fixtures / f"cn-minute/15min/{name}.csv", parse_dates=["time"])
        rows = rows[rows.time.between("2025-04-01", "2025-08-31") & (rows.volume > 0)]
        market.minutes[name] = bars_of(rows.assign(end=rows.time))
    laptop = laptop_on(market, f"{FIRST_END} 18:00")
    laptop.web.paid_calls["stk_mins"] = laptop.web.tushare_minutes
    return laptop


def sync(laptop, vendor, freq="15min", start=START, names=CHOSEN):
    flags = ["--freq", freq, "--start", start, *(["--instruments", ",".join(names)] if names else [])]
    return laptop.run("data", "sync", "--source", vendor, "--url", laptop.url(vendor), "--out", "data", *flags)


def stored(laptop, name, freq, fields):
    folder = laptop.folder / "data"
    stamps, columns = pd.to_datetime((folder / f"calendars/{freq}.txt").read_text().splitlines()), {}
    for field in fields:
        start, *values = np.fromfile(folder / f"features/{name.lower()}/{field}.{freq}.bin", "<f4").astype(float)
        columns[field] = pd.Series(values, stamps[int(start) :][: len(values)])
    return pd.DataFrame(columns).dropna(how="all")


def check(laptop, vendor, first, last, minutes=15, finest=15):
    """The folder must give back the real bars, and its factors must follow the real reference prices."""
    market, has_amounts = laptop.web.market, vendor != "tencent"
    for name in set(market.minutes) - {"SH600036"}:
        rows = pd.DataFrame([bar for bar in market.minutes[name] if first <= bar.day[:10] <= last])
        starts = pd.to_datetime(rows.day) - pd.Timedelta(minutes=finest)
        real = rows.groupby(starts.dt.floor(f"{minutes}min")).agg(JOINED)
        bars = stored(laptop, name, f"{minutes}min", [*list(JOINED)[: 6 if has_amounts else 5], "factor"])
        assert list(bars.index) == list(real.index)
        for price in ("open", "high", "low", "close"):
            np.testing.assert_allclose(bars[price] / bars.factor, real[price], rtol=2e-7)
        # Tencent rounds each row to whole lots, and TDX has seven digits.
        np.testing.assert_allclose(bars.volume * bars.factor, real.volume, rtol=3e-7, atol=0 if has_amounts else 51)
        if has_amounts:
            np.testing.assert_allclose(bars.amount, real.amount, rtol=3e-7, atol=1)
        daily = pd.DataFrame([bar for day, bar in market.bars[name].items() if first <= day <= last])
        factors = bars.factor.groupby(bars.index.date).first().to_numpy()
        np.testing.assert_allclose(factors[1:] / factors[:-1], (daily.close.shift() / daily.reference)[1:], rtol=1e-6)


def minute_requests(laptop):
    requests = laptop.web.requests + laptop.tdx.requests
    return [asked for call, _, asked in requests if call.endswith(("minutes", "mins"))]


@pytest.mark.parametrize("vendor", ["tushare", "tdx", "tencent"])
def test_it_makes_minute_files_and_then_adds_the_new_days(laptop, vendor):
    made = sync(laptop, vendor)
    made.succeeded("15min bars, stamped with their start: 4 instruments on 11 days")
    assert "minute bars" not in "".join(line for line in made.text.splitlines() if line.startswith("warning"))
    check(laptop, vendor, START, FIRST_END)
    assert stored(laptop, "SH600000", "15min", ["factor"]).factor.nunique() == 2
    # The next day is still trading.
    laptop.set_time("2025-08-06 11:00")
    sync(laptop, vendor, names=None).succeeded("4 instruments on 17 days")
    check(laptop, vendor, START, LAST_END)
    asked = len(minute_requests(laptop))
    sync(laptop, vendor).succeeded("as far as its daily bars go")
    assert len(minute_requests(laptop)) == asked
    sync(laptop, vendor, "30min").succeeded()
    check(laptop, vendor, START, LAST_END, minutes=30)
    check(laptop, vendor, START, LAST_END)


@pytest.mark.parametrize(("vendor", "first"), [("tushare", "01-06"), ("tdx", "01-06"), ("tencent", "03-20")])
def test_one_minute_bars_come_in_many_requests_or_only_for_the_last_day(fixtures, laptop_on, vendor, first):
    rows = pd.read_csv(fixtures / "cn-minute/1min/SZ002796.csv", parse_dates=["time"])
    # This file stamps starts, and has rows of its own for each session's last prints.
    ends = rows.time.where(rows.time.dt.strftime("%H:%M").isin(["11:30", "15:00"]), rows.time + pd.Timedelta("1min"))
    minutes = rows[rows.volume > 0].groupby(ends).agg(JOINED).rename_axis("end").reset_index()
    # Its amounts are rounded to 10,000 CNY, which the vendors' are not.
    minutes["amount"] = (minutes.close * minutes.volume).round()
    days = minutes.groupby(minutes.end.dt.strftime("%Y-%m-%d")).agg(JOINED)
    days.insert(0, "reference", days.close.shift().fillna(rows.prev_close[0]))
    market = RealMarket({"SZ002796": {row[0]: Bar(*row) for row in days.itertuples()}})
    market.minutes["SZ002796"] = bars_of(minutes)
    laptop = laptop_on(market, "2026-03-20 18:00")
    laptop.web.paid_calls["stk_mins"] = laptop.web.tushare_minutes
    sync(laptop, vendor, "1min", "2026-01-06", ["SZ002796"]).succeeded()
    check(laptop, vendor, f"2026-{first}", "2026-03-20", minutes=1, finest=1)


def test_a_day_that_the_sources_history_cuts_is_left_out_and_another_source_fills_in(laptop):
    laptop.set_time("2025-07-29 11:00")
    # The latest 320 bars are six of today, 19 whole days, and ten of 07-01.
    sync(laptop, "tencent", start="2025-06-16").succeeded("keeps only the latest 320 bars")
    check(laptop, "tencent", "2025-07-02", FIRST_END)
    laptop.tdx.kept_minute_bars = 400
    sync(laptop, "tdx", start="2025-06-16").succeeded("TDX's servers keep")
    check(laptop, "tencent", "2025-06-25", FIRST_END)
    assert stored(laptop, "SH600000", "15min", ["amount"]).index[-1] == pd.Timestamp("2025-07-01 14:45")


def test_a_day_waits_until_most_instruments_have_its_minutes(laptop):
    minutes = laptop.web.market.minutes
    whole = dict(minutes)
    for name in CHOSEN[:2]:
        minutes[name] = [bar for bar in minutes[name] if bar.day < FIRST_END]
    sync(laptop, "tdx").succeeded(f"{FIRST_END}: it is not complete yet", "SH600000 and 1 more: tdx has no minute")
    minutes |= whole
    check(laptop, "tdx", START, "2025-07-25")
    sync(laptop, "tdx").succeeded()
    check(laptop, "tdx", START, FIRST_END)


def test_an_instrument_that_the_source_never_has_fails_no_later_run(laptop):
    del laptop.web.market.minutes["SH600036"]
    sync(laptop, "tencent", names=[*CHOSEN, "SH600036"]).succeeded("SH600036: tencent has no minute bars")
    sync(laptop, "tencent", names=[*CHOSEN, "SH600036"]).succeeded("has every 15min bar that tencent has")
    check(laptop, "tencent", START, FIRST_END)


def test_it_goes_on_after_a_spent_quota_and_writes_nothing_until_then(laptop):
    laptop.web.failing_call, laptop.web.failures = "stk_mins", [None, None, "您每天最多访问该接口8000次"]
    sync(laptop, "tushare").ended(3, "has no calls left for today", "it goes on from here")
    assert not list(laptop.folder.glob("data/**/*min*"))
    laptop.web.requests.clear()
    sync(laptop, "tushare").succeeded()
    assert [asked["ts_code"] for asked in minute_requests(laptop)] == ["601088.SH", "000001.SZ"]
    check(laptop, "tushare", START, FIRST_END)


def test_a_source_with_no_minutes_for_us_says_so_and_the_daily_bars_stay(laptop):
    laptop.web.paid_calls.clear()
    sync(laptop, "tushare").ended(2, "does not allow this account")
    laptop.web.refusing = {"tencent minutes"}
    sync(laptop, "tencent").ended(3, "refuses to answer: HTTP 456")
    laptop.web.market.minutes.clear()
    sync(laptop, "tdx").ended(3, "sent no whole day of minute bars")
    assert [path.name for path in (laptop.folder / "data/calendars").iterdir()] == ["day.txt"]

"""`qlive data sync`, against each vendor's stand-in."""

import numpy as np
import pandas as pd
import pytest
from real_market import RealMarket, is_fund, is_index, read_days, read_field
from web_vendors import BAR_FIELDS, TOKEN, tushare_code, tushare_row

# SZ002594 triples its shares on 07-29, and SH601088 is suspended from 08-04.
START, FIRST_END, LAST_END = "2025-07-21", "2025-07-28", "2025-08-05"
CHOSEN = ["SH600000", "SH600519", "SH601088", "SH688981", "SZ002594", "SZ300059"]


@pytest.fixture
def laptop(stocks, laptop_on):
    return laptop_on(RealMarket({name: stocks.bars[name] for name in [*CHOSEN, "SH000300"]}), f"{FIRST_END} 18:00")


def sync(laptop, vendor, *flags, start=START):
    return laptop.run(
        "data", "sync", "--source", vendor, "--url", laptop.url(vendor), "--out", "data", "--start", start, *flags
    )


def check(laptop, names, first, last):
    """The folder must give back the real bars, and its adjusted prices must follow the real returns."""
    folder, market = laptop.folder / "data", laptop.web.market
    days = read_days(folder)
    assert days == [day for day in market.days if first <= day <= last]
    for name in names:
        real = pd.DataFrame([bar for day, bar in market.bars[name].items() if day in days])
        close, volume, factor = (read_field(folder, name, it).dropna() for it in ("close", "volume", "factor"))
        assert [days[row] for row in close.index] == list(real.day)
        np.testing.assert_allclose(close / factor[close.index], real.close, rtol=1e-6)
        np.testing.assert_allclose(volume * factor[close.index], real.volume, rtol=1e-6, atol=50)
        np.testing.assert_allclose((close / close.shift())[1:], (real.close / real.reference)[1:], rtol=1e-6)


def days_asked_for(laptop):
    return [asked["trade_date"] for call, _, asked in laptop.web.requests if call == "tushare daily"]


@pytest.mark.parametrize("vendor", ["tushare", "tdx", "tencent"])
def test_it_makes_a_folder_and_then_adds_the_new_days(laptop, vendor):
    sync(laptop, vendor, *(["--instruments", ",".join(CHOSEN)] if vendor == "tencent" else [])).succeeded()
    check(laptop, CHOSEN, START, FIRST_END)
    close = laptop.folder / "data/features/sh600519/close.day.bin"
    before, inode = close.read_bytes(), close.stat().st_ino
    # The next day is still trading.
    laptop.set_time("2025-08-06 11:00")
    sync(laptop, vendor).succeeded()
    check(laptop, CHOSEN, START, LAST_END)
    assert close.read_bytes().startswith(before) and close.stat().st_ino == inode
    sync(laptop, vendor).succeeded()
    check(laptop, CHOSEN, START, LAST_END)


@pytest.mark.parametrize("vendor", ["tdx", "tencent"])
def test_a_funds_split_is_no_fall(funds, laptop_on, vendor):
    laptop = laptop_on(funds, "2022-09-30 18:00")
    names = ["SH510500", "SH513100", "SH513500", "SZ159928"]
    sync(laptop, vendor, "--instruments", ",".join(names), start="2021-06-01").succeeded()
    check(laptop, names, "2021-06-01", "2022-09-30")


def test_a_short_day_waits_until_it_is_complete(laptop):
    for share in (0, 0.5):
        laptop.web.late[FIRST_END] = share
        sync(laptop, "tushare").succeeded(f"{FIRST_END} is not complete yet")
        check(laptop, CHOSEN, START, "2025-07-25")
    laptop.web.late.clear()
    sync(laptop, "tushare").succeeded()
    check(laptop, CHOSEN, START, FIRST_END)


def test_it_waits_when_too_fast_and_resumes_after_a_spent_quota(laptop):
    laptop.web.failures = [None, "您每分钟最多访问该接口50次", None, None, "您每天最多访问该接口8000次"]
    sync(laptop, "tushare").ended(3, "has no calls left for today", "it goes on from here")
    assert days_asked_for(laptop) == ["20250721", "20250722", "20250722", "20250723", "20250724"]
    laptop.web.requests.clear()
    sync(laptop, "tushare").succeeded("too few points")
    assert days_asked_for(laptop) == ["20250723", "20250724", "20250725", "20250728"]
    check(laptop, CHOSEN, START, FIRST_END)


def test_an_empty_answer_makes_no_folder(laptop):
    laptop.tdx.is_refusing, laptop.web.refusing = True, {"tencent bars"}
    for vendor in ("tdx", "tencent"):
        sync(laptop, vendor, "--instruments", "SH600519").ended(3, "refuses to answer")
    assert not (laptop.folder / "data").exists()


def test_the_token_is_never_sent_in_clear_or_shown(laptop):
    # The name is never looked up, since the refusal comes first.
    in_clear = laptop.run("data", "sync", "--source", "tushare", "--url", "http://vendor.invalid", "--out", "data")
    in_clear.ended(2, "the token would travel in clear")
    laptop.environment["TUSHARE_TOKEN"] = "a-wrong-token"
    refused = sync(laptop, "tushare")
    refused.ended(2, "does not accept the token")
    assert "a-wrong-token" not in refused.text
    laptop.environment["TUSHARE_TOKEN"] = TOKEN
    sync(laptop, "tushare").succeeded()
    assert not [path for path in laptop.folder.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]


def test_more_points_give_funds_fields_members_names_and_dividends(laptop, funds):
    web = laptop.web
    web.market.bars["SH510300"] = funds.bars["SH510300"]

    def field_of_each(field, value):
        def call(asked):
            day = asked["trade_date"]
            return ["ts_code", "trade_date", field], [[tushare_code(name), day, value] for name, _ in web.bars_of(day)]

        return call

    def always(fields, *rows):
        return lambda _: (fields.split(), list(rows))

    def calendar(asked):
        days = pd.date_range(asked["start_date"], asked["end_date"])
        return ["cal_date", "is_open"], [[f"{it:%Y%m%d}", int(f"{it:%Y-%m-%d}" in web.market.days)] for it in days]

    def index_bars(asked):
        bars = web.market.closed_bars("SH000300", web.now()) if asked["ts_code"] == "000300.SH" else []
        return BAR_FIELDS, [tushare_row("SH000300", bar) for bar in bars]

    web.paid_calls = {
        "trade_cal": calendar,
        "index_daily": index_bars,
        "fund_daily": lambda it: (BAR_FIELDS, [tushare_row(*bar) for bar in web.bars_of(it["trade_date"], funds=True)]),
        "adj_factor": field_of_each("adj_factor", 7.5),
        "daily_basic": field_of_each("turnover_rate", 1.25),
        "moneyflow": field_of_each("net_mf_amount", -40.5),
        "index_weight": always(
            "con_code trade_date weight", ["600519.SH", "20250630", 60], ["300059.SZ", "20250630", 40]
        ),
        "stock_basic": always("ts_code name industry list_date", ["600519.SH", "=贵州茅台", "白酒", "20010827"]),
        "namechange": always("ts_code name start_date end_date", ["600000.SH", "*ST某", "20250101", None]),
        "dividend": always("ts_code div_proc ex_date cash_div_tax", ["600000.SH", "实施", "20250722", 0.41]),
    }
    sync(laptop, "tushare").succeeded()
    names = list(web.market.bars)
    assert any(map(is_fund, names)) and any(map(is_index, names))
    check(laptop, names, START, FIRST_END)
    folder = laptop.folder / "data"
    for field, value in [("adj_factor", 7.5), ("turnover_rate", 1.25), ("net_mf_amount", -40.5)]:
        assert set(read_field(folder, "SH600519", field)) == {value}
    assert (folder / "instruments/csi300.txt").read_text().split()[::3] == ["SH600519", "SZ300059"]
    assert list(pd.read_csv(folder / "weights/csi300.csv").weight) == [0.6, 0.4]
    assert "SH600519,'=贵州茅台,白酒,2001-08-27" in (folder / "instruments.csv").read_text(encoding="utf-8")
    assert list(pd.read_csv(folder / "names.csv").st) == [True]
    assert list(pd.read_csv(folder / "dividends.csv").cash) == [0.41]

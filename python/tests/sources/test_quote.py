"""`qlive quote`, against each vendor's stand-in."""

import pandas as pd
import pytest
from real_market import Bar, Quote, RealMarket

VENDORS = ["tencent", "sina", "tdx"]


def ask(laptop, vendor, *names):
    return laptop.rows("quote", *names, "--source", vendor, "--url", laptop.url(vendor))


def side_of(row, side):
    return tuple((row[f"{side}{depth}"], row[f"{side}{depth}_size"]) for depth in range(1, 6))


@pytest.mark.parametrize("vendor", VENDORS)
def test_it_gives_the_exchanges_own_snapshots(fixtures, laptop_on, vendor):
    table = pd.read_csv(fixtures / "cn-intraday/SH600519_2023-02-07_snapshots.csv")
    rows = table.drop_duplicates("time", keep="last").to_dict("records")[10::200]
    fields = ["prev_close", "open", "high", "low", "last", "cum_volume", "cum_amount"]
    quotes = [Quote(Bar("", *map(row.get, fields)), side_of(row, "bid"), side_of(row, "ask")) for row in rows]
    market = RealMarket({})
    market.recorded["SH600519"] = [row["time"] for row in rows], quotes
    laptop = laptop_on(market, rows[0]["time"])
    for row in rows:
        laptop.set_time(row["time"])
        [quote] = ask(laptop, vendor, "600519")
        found = [quote[field] or 0 for field in ["reference", "open", "high", "low", "last", "bid", "ask"]]
        assert found == [row[field] for field in [*fields[:5], "bid1", "ask1"]]
        assert abs(quote["volume"] - row["cum_volume"]) <= (0 if vendor == "sina" else 50)


@pytest.mark.parametrize("vendor", VENDORS)
def test_it_gives_the_whole_markets_close_in_batches(stocks, laptop_on, vendor):
    laptop = laptop_on(stocks, "2025-08-05 15:30")
    quotes = {quote["instrument"]: quote for quote in ask(laptop, vendor, *stocks.bars)}
    assert quotes["SH601088"]["suspended"] and len(laptop.web.requests + laptop.tdx.requests) <= 5
    for name, bars in stocks.bars.items():
        if bar := bars.get("2025-08-05"):
            assert (quotes[name]["last"], quotes[name]["reference"]) == (bar.close, bar.reference)
            assert abs(quotes[name]["volume"] - bar.volume) <= 50


def test_a_refusal_and_an_unknown_code_are_told(stocks, laptop_on):
    laptop = laptop_on(stocks, "2025-08-05 15:30")
    laptop.run("quote", "SH609999", "--source", "tencent", "--url", laptop.web.url).ended(2, "has no quote of it")
    laptop.web.refusing, laptop.tdx.is_refusing = {"tencent", "sina"}, True
    for vendor in VENDORS:
        laptop.run("quote", "SH600519", "--source", vendor, "--url", laptop.url(vendor)).ended(3, "refuses to answer")

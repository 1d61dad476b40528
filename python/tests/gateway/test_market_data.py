"""Quotes, instruments, the calendar and history."""

from datetime import date, timedelta

import pytest
from google.protobuf.json_format import MessageToDict
from rig import DAY, until

NAN = float("nan")


def levels(*best):
    return [*best, 0, 0, 0, 0, 0][:5]


def plain(message):
    return MessageToDict(message, preserving_proto_field_name=True)


@pytest.fixture
def start(rig):
    def started():
        rig.start("--quotes-only")
        return rig.reader()

    return started


def test_ticks_become_shares_and_clean_prices_and_a_bad_one_costs_no_other(rig, start):
    market = rig.market
    market.takes_beijing = False
    deep = {"bidPrice": [10 - level / 100 for level in range(10)], "bidVol": [1] * 10, "askPrice": [0] * 5}
    ticks = {
        "600001.SH": market.tick(lastPrice=NAN),
        "600002.SH": market.tick(lastClose=0),
        "600003.SH": market.tick(volume=NAN),
        "600004.SH": market.tick(time=None),
        "600005.SH": None,
        "600006.SH": market.tick(bidPrice=7),
        "600000.SH": market.tick(11.370000000000001, 758613, pvolume=758613, pe=NAN),
        "688001.SH": market.tick(20.0, volume=251, amount=5020.0),
        "510300.SH": market.tick(3.9120000000000004, **deep),
        "000001.SZ": {"time": market.tick()["time"], "lastClose": 9.0, "lastPrice": NAN},
        "920002.BJ": market.tick(10.5, askPrice=[10.51, NAN, 10.53], askVol=[NAN, 2]),
    }
    for code in ticks:
        market.list(code)
    reader = start()
    reader.instruments(count=len(ticks))
    market.publish(ticks | {"019547.SH": market.tick(), "00700.HK": market.tick()})
    beijing = reader.quote("BJ920002", 10.5)
    assert (beijing.ask_prices, beijing.ask_sizes) == (levels(10.51), levels())
    stock = reader.quote("SH600000", 11.37)
    assert (stock.volume, stock.amount, stock.high, stock.reference) == (75_861_300, 862_542_981.0, 11.37, 10)
    assert (stock.bid_prices, stock.bid_sizes) == (levels(11.36), levels(3000))
    assert (stock.ask_prices, stock.ask_sizes) == (levels(11.38), levels(4000))
    assert reader.quote("SH688001", 20).volume == 251
    fund = reader.quote("SH510300", 3.912)
    assert (fund.bid_prices, fund.bid_sizes, fund.ask_prices) == ([10, 9.99, 9.98, 9.97, 9.96], [100] * 5, levels())
    empty_book = {f"{side}_prices": levels() for side in ("bid", "ask")}
    empty_book |= {f"{side}_sizes": ["0"] * 5 for side in ("bid", "ask")}
    untraded = {"symbol": "SZ000001", "time_ms": str(ticks["000001.SZ"]["time"]), "reference": 9}
    assert plain(reader.quote("SZ000001", 0)) == untraded | empty_book
    assert len({quote.symbol for sent in reader.all("quotes") for quote in sent.quotes}) == 5
    until(lambda: all(f"SH60000{number} is left out" in rig.log() for number in range(1, 7)))


def test_a_new_subscriber_gets_the_instruments_and_then_the_latest_quotes(rig, start):
    market = rig.market
    codes = [f"{number:06}.SZ" for number in range(1, 1201)]
    for code in codes:
        market.list(code)
    first = start()
    first.instruments(count=1200)
    now_ms = market.tick()["time"]
    market.publish({codes[0]: market.tick(9.1, time=now_ms + 86_400_000)})
    market.publish({code: market.tick(10.1) for code in codes})
    market.publish({codes[0]: market.tick(9.2, time=now_ms - 3000), codes[1]: market.tick(10.2)})
    first.quote("SZ000002", 10.2)
    second, quiet = rig.reader(), rig.reader(without_quotes=True)
    second.quote("SZ001200", 10.1)
    kinds = [kind for frame in second.frames if (kind := frame.WhichOneof("body")) != "heartbeat"]
    assert kinds == ["greeting", "welcome", "instruments", "quotes", "quotes", "quotes"]
    assert [quote.last for symbol in ("SZ000001", "SZ000002") for quote in second.quotes(symbol)] == [10.1, 10.2]
    quiet.expect("heartbeat")
    assert not quiet.all("instruments") + quiet.all("quotes")


def test_instruments_are_todays_with_limits_suspension_and_dividends(rig, start):
    market = rig.market
    rig.set_time("09:00")
    market.list("600000.SH", 15.000000000000002)
    market.dividends["600000.SH"] = {"20260616": {"interest": 0.5, "stockBonus": 0.1, "stockGift": 0.2}, "20250616": {}}
    market.list("600001.SH", InstrumentStatus=3, InstrumentName="*ST示例\udcff ", OpenDate="19990610")
    market.list("600002.SH", InstrumentStatus=-1, InstrumentName=None, OpenDate="19700101")
    market.list("301001.SZ", UpStopPrice=0.0, DownStopPrice=0.0)
    market.list("688001.SH", UpStopPrice=1.7976931348623157e308, DownStopPrice=0.01)
    market.list("600003.SH", PreClose=NAN)
    market.list("600004.SH", UpStopPrice=9.5)
    market.list("600005.SH", TradingDay="20260615")
    market.list("600006.SH", TradingDay=None)
    reader = start()
    usual = {"day": DAY, "reference": 10, "limit_down": 9, "limit_up": 11}
    dividend = {"cash_per_share": "0.5", "bonus_shares_per_share": "0.3", "stock_dividend_per_share": "0.1"}
    expected = {
        "SH600000": {"day": DAY, "reference": 15, "limit_down": 13.5, "limit_up": 16.5} | dividend,
        "SH600001": usual | {"suspended": True, "name": "*ST示例?", "listed_on": "1999-06-10"},
        "SH600002": usual,
        "SZ301001": {"day": DAY, "reference": 10},
        "SH688001": {"day": DAY, "reference": 10},
    }
    listed = {symbol: plain(item) for symbol, item in reader.instruments().items()}
    assert listed == {symbol: fields | {"symbol": symbol} for symbol, fields in expected.items()}
    market.list("600005.SH")
    market.publish({"600006.SH": market.tick()})
    assert reader.instruments(count=7, hurry=True).keys() == expected.keys() | {"SH600005", "SH600006"}
    until(lambda: rig.terminal.calls["download_sector_data"])
    market.list("600002.SH", InstrumentStatus=1)
    rig.set_time("09:10")
    until(lambda: reader.instruments()["SH600002"].suspended)
    rig.set_time("08:00", "2026-06-17")
    late = rig.reader()
    late.expect("heartbeat", hurry=True)
    assert not late.all("instruments")
    market.list("600001.SH", 10.2)
    for client in (reader, late):
        assert [item.reference for item in client.instruments("2026-06-17", hurry=True).values()] == [10.2]


def test_the_calendar_goes_no_further_than_the_terminal_knows(rig, start):
    market, reader = rig.market, start()

    def calendar(first_day, last_day):
        answer = reader.ask("calendar", first_day=first_day, last_day=last_day)
        return [day[5:] for day in answer.trading_days], answer.last_day

    assert "knows no trading days" in reader.ask("calendar", first_day=DAY, last_day=DAY).reason
    market.trading_days = ["2026-06-11", "2026-06-15"]
    assert calendar("2026-06-01", "2026-06-30") == (["06-11", "06-15"], "2026-06-15")
    market.holidays = ["20260619", "20261001", "20270101"]
    assert calendar("2026-06-12", "2026-06-22") == (["06-15", "06-16", "06-17", "06-18", "06-22"], "2026-06-22")
    assert calendar("2026-12-30", "9999-12-31") == (["12-30", "12-31"], "2026-12-31")
    market.holidays.append("20271001")
    assert calendar("2026-12-31", "2027-01-04") == (["12-31", "01-04"], "2027-01-04")
    assert "before first_day" in reader.ask("calendar", first_day=DAY, last_day="2026-01-01").reason
    assert "first_day" in reader.ask("calendar", first_day="2026-02-30", last_day=DAY).reason


def test_history_has_finished_traded_days_and_every_kind_of_action(rig, start):
    market = rig.market
    market.list("600000.SH", ExpireDate="10001011")
    market.list("600002.SH", ExpireDate="20260701")
    market.delisted["600001.SH"] = {"ExpireDate": "20240308"}
    market.add_bar("600000.SH", "2026-06-09")
    market.add_bar("600000.SH", "2026-06-10", 10.370000000000001, preClose=9.5, low=10.0)
    market.add_bar("600000.SH", "2026-06-11", suspendFlag=1)
    market.add_bar("600000.SH", "2026-06-12", volume=0, amount=0.0)
    market.add_bar("600000.SH", "2026-06-15", NAN)
    market.add_bar("600000.SH", DAY)
    market.dividends["600000.SH"] = {
        "20250610": {"interest": 1.0},
        "20260610": {"interest": 0.30876000000000003, "stockGift": 1.0},
        "20260618": {"allotNum": 0.3, "allotPrice": 6.5},
    }
    reader = start()
    symbols = ["600000.SH", "SH600000", "SH600001", "SH600002", "SH600009"]
    question = {"symbols": symbols, "first_day": "2026-06-10", "last_day": "2026-07-31"}
    history = reader.ask("history", **question, with_bars=True)
    prices = {"reference": 9.5, "open": 10.37, "high": 10.37, "low": 10, "close": 10.37}
    bar = {"symbol": "SH600000", "day": "2026-06-10", "volume": "50000", "amount": 518_500} | prices
    assert list(map(plain, history.bars)) == [bar]
    assert list(map(plain, history.actions)) == [
        {"symbol": "SH600000", "day": "2026-06-10", "cash_per_share": "0.30876", "bonus_shares_per_share": "1"},
        {"symbol": "SH600000", "day": "2026-06-18", "rights_per_share": "0.3", "rights_price": 6.5},
        {"symbol": "SH600001", "day": "2024-03-08", "is_delisted": True},
    ]
    without_bars = reader.ask("history", **question)
    assert not without_bars.bars and without_bars.actions == history.actions
    rig.set_time("15:05")
    assert [bar.day for bar in reader.ask("history", **question, with_bars=True).bars] == ["2026-06-10", DAY]
    for change, reason in (
        ({"symbols": ["600000"]}, "not an instrument"),
        ({"symbols": ["SH600000"] * 501}, "at most 500"),
        ({"first_day": "1900-01-01", "with_bars": True}, "above 100,000"),
    ):
        assert reason in reader.ask("history", **question | change).reason


def test_the_largest_history_fits_one_frame(rig):
    days = [date(2025, 9, 1) + timedelta(offset) for offset in range(200)]
    for day in days:
        if day.weekday() < 5:
            rig.market.add_bar(
                "600000.SH", str(day), 1234.567, preClose=1234.567, volume=987654321, amount=1.2e14 + 0.25
            )
    codes = [f"{600000 + number}.SH" for number in range(500)]
    rig.market.bars = dict.fromkeys(codes, rig.market.bars["600000.SH"])
    rig.start("--quotes-only")
    question = {"symbols": codes, "first_day": str(days[0]), "last_day": str(days[-1]), "with_bars": True}
    assert len(rig.reader().ask("history", **question).bars) == 500 * 144

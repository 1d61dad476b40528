"""Minute bars, from the terminal to a data folder."""

import json
import threading
from datetime import datetime, timedelta

import numpy as np
import pytest
from fake_market import seconds
from rig import DAY
from support import qlive
from websockets.sync.server import serve

from qlive._gateway.gateway_pb2 import MinuteBar

QUESTION = {"symbols": ["600000.SH", "SH600009"], "first_day": "2026-06-12", "last_day": DAY, "bar_minutes": 5}


def ask(rig, **question):
    answer = rig.reader().ask("history", **question)
    return answer.reason if hasattr(answer, "reason") else list(answer.bars)


def test_the_answer_has_the_traded_bars_of_finished_days(rig):
    def add(time, close=10.0, **fields):
        rig.market.add_bar("600000.SH", time, close, "5m", **fields)

    add("2026-06-11 15:00:00")
    add("2026-06-12 09:30:00", 10.370000000000001)
    add("2026-06-12 09:35:00", volume=0, amount=0.0)
    add("2026-06-15 09:35:00", suspendFlag=1)
    add("2026-06-15 15:00:00", volume=50_000)
    add(f"{DAY} 09:35:00")
    rig.start("--quotes-only")

    def bar(time, price):
        values = dict.fromkeys(("open", "high", "low", "close"), price) | {"volume": 50_000}
        return MinuteBar(symbol="SH600000", end_ms=int(seconds(time)) * 1000, amount=round(50_000 * price), **values)

    assert ask(rig, **QUESTION) == [bar("2026-06-12 09:30", 10.37), bar("2026-06-15 15:00", 10)]
    assert ask(rig, **QUESTION | {"bar_minutes": 1}) == []
    rig.set_time("15:05")
    assert ask(rig, **QUESTION)[-1] == bar(f"{DAY} 09:35", 10)
    assert "must be 1 or 5" in ask(rig, **QUESTION | {"bar_minutes": 15})
    assert "above 60,000" in ask(rig, **QUESTION | {"first_day": "2024-06-12"})


def test_the_most_minute_bars_fit_one_frame(rig):
    for minute in range(241):
        end = datetime(2026, 6, 15, 9, 30) + timedelta(minutes=minute + (90 if minute > 120 else 0))
        rig.market.add_bar("600000.SH", str(end), 12345.678, "1m", volume=987654321, amount=1.2e14 + 0.25)
    codes = [f"{600000 + number}.SH" for number in range(248)]
    rig.market.minute_bars["1m"] = dict.fromkeys(codes, rig.market.minute_bars["1m"]["600000.SH"])
    rig.start("--quotes-only")
    day = "2026-06-15"
    assert len(ask(rig, symbols=codes, first_day=day, last_day=day, bar_minutes=1)) == 248 * 241


@pytest.mark.slow
def test_fetch_makes_a_folder_and_adds_to_it_across_a_split(rig, make_home):
    market, folder = rig.market, rig.folder / "data"
    market.list("600000.SH")
    for day, price, reference in [("2026-06-12", 10.0, 10.0), ("2026-06-15", 5.1, 5.0)]:
        market.add_bar("600000.SH", day, price, preClose=reference, volume=1500, amount=150_000 * price)
        for time in ("09:30", "09:35", "15:00"):
            market.add_bar("600000.SH", f"{day} {time}:00", price, "5m")
    rig.start("--quotes-only")
    home, fetch = make_home(), ("gateway", "fetch", "--freq", "60min", "--out", folder)
    home.run(*fetch, "--start", "2026-06-01", "--end", "2026-06-12").succeeded("1 instrument on 1 day")
    home.run(*fetch).succeeded("1 instrument on 2 days")
    home.run(*fetch, "--start", "2026-06-01").succeeded("has every 60min bar")

    def field(name):
        return np.fromfile(folder / f"features/sh600000/{name}.60min.bin", "<f4")[1:]

    gap = [np.nan] * 2
    np.testing.assert_array_equal(field("close"), np.float32([10, *gap, 10, 10.2, *gap, 10.2]))
    np.testing.assert_array_equal(field("volume"), [100_000, *gap, 50_000, 50_000, *gap, 25_000])


@pytest.mark.slow
def test_an_older_gateway_still_gives_daily_bars_and_is_named_as_the_cause(tmp_path):
    prices = dict.fromkeys(("reference", "open", "high", "low", "close"), 10)
    bar = {"symbol": "SH600000", "day": "2026-06-12", "volume": 100, "amount": 1000} | prices

    def older(socket):
        socket.send(json.dumps({"greeting": {"protocol_version": 1, "name": "older"}}))
        for frame in map(json.loads, socket):
            if query := frame.get("query_history"):
                socket.send(
                    json.dumps({"history": {"id": query["id"], "bars": [bar] if query.get("with_bars") else []}})
                )
            elif "subscribe" in frame:
                socket.send(json.dumps({"welcome": {}}))

    with serve(older, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        flags = ["--start", "2026-06-12", "--end", "2026-06-12", "--instruments", "600000", "--out", tmp_path / "data"]
        qlive("gateway", "fetch", "--url", url, "--freq", "5min", *flags).ended(3, "has no minute bars; upgrade it")
    qlive("data", "show", tmp_path / "data", "600000").succeeded("2026-06-12,10,10,10,10,100,1000")

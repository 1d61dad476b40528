"""From a real `qrun` to weeks of paper trading on the host's clock, with no broker and no script."""

import subprocess
import sys
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest
import yaml
from real_market import copy_until, limits, read_days
from support import require_modules, run_workflow
from web_vendors import TOKEN

pytestmark = pytest.mark.slow

FOLDER_ENDS = "2025-05-23"


@pytest.fixture(scope="session")
def research(fixtures, tmp_path_factory):
    """The community data as it was on `FOLDER_ENDS` in `data`, and a run on it in `export`."""
    require_modules("qlib")
    folder = tmp_path_factory.mktemp("research")
    data = copy_until(fixtures / "cn-community/data", folder / "data", FOLDER_ENDS)
    days = read_days(data)
    workflow = (fixtures / "cn-community/run/conf.yaml").read_text().replace("../data", str(data))
    workflow = yaml.safe_load(workflow.replace("2025-12-31", days[-2]))
    normaliser = workflow["task"]["dataset"]["kwargs"]["handler"]["kwargs"]["infer_processors"][0]
    normaliser["kwargs"] |= {"fit_start_time": "2023-01-03", "fit_end_time": "2024-06-28"}
    (folder / "conf.yaml").write_text(yaml.safe_dump(workflow))
    run_workflow(folder, "conf.yaml")
    subprocess.run(
        [Path(sys.executable).with_name("qlive-export"), "mlruns", "--out", "export"], cwd=folder, check=True
    )
    return folder


def start(laptop, research, *flags):
    starts = laptop.log().count("Leave this running") if laptop.process else 0
    laptop.launch("paper", research / "export", "--data", research / "data", "--capital", 2_000_000, *flags)
    laptop.until(lambda: laptop.log().count("Leave this running") > starts)


def trade_the_morning(laptop, day, instruments=20):
    for time in ["09:20:05", "09:25:05", "09:30:05", "09:30:35", "09:59:40", "10:00:10"]:
        laptop.poll_at(f"{day} {time}", instruments)


def close(laptop, day):
    laptop.poll_at(f"{day} 14:59:50")
    # The whole universe is swept after the close.
    laptop.poll_at(f"{day} 15:00:40", instruments=285)
    laptop.set_time(f"{day} 15:05:10")


def planned_days(laptop):
    return {plan["date"] for plan in laptop.rows("plans")}


def await_plan(laptop, market, evening):
    trade_day = market.days[market.days.index(evening) + 1]
    laptop.until(lambda: trade_day in planned_days(laptop))


def check_fills(laptop, market):
    """Holds each fill against the real day and the exchange's rules."""
    fills = laptop.rows("fills")
    for fill in fills:
        name, price = fill["instrument"], float(fill["price"])
        bar = market.bars[name][fill["date"]]
        down, up = limits(name, bar.reference)
        # An order may take a few levels of the book.
        assert max(down, bar.low - 0.051) <= price <= min(up, bar.high + 0.051), fill
        assert fill["source"] != "daily_bar" or (price == bar.open and down < price < up), fill
    for order in laptop.rows("orders"):
        if order["side"] == "buy":
            assert order["quantity"] >= 200 if order["instrument"].startswith("SH688") else order["quantity"] % 100 == 0
    sides = {(fill["date"], fill["instrument"], fill["side"]) for fill in fills}
    assert not [(day, name) for day, name, side in sides if side == "sell" and (day, name, "buy") in sides]
    assert laptop.instance()["stage"] == "auto" and float(laptop.instance()["cash"]) >= 0
    laptop.power_off()
    assert {row["result"] for row in laptop.rows("audit") if "result" in row} == {"matched"}
    return fills


def refuse_for_an_hour(laptop, day):
    laptop.poll_at(f"{day} 13:00:05")
    laptop.web.refusing, asked_before = {"tencent", "sina"}, len(laptop.web.requests)
    # The clock runs as fast as it can without seeming to jump.
    laptop.set_time(f"{day} 13:00:10", rate=45)
    laptop.until(lambda: f"{laptop.web.now():%H:%M}" >= "14:00")
    laptop.run("status").succeeded("refuses to answer: HTTP 456", "is left alone until")
    assert len(laptop.web.requests) - asked_before < 40
    laptop.web.refusing = set()
    laptop.poll_at(f"{day} 14:06:00")


def test_twenty_days_with_nobody_there(stocks, laptop_on, research):
    laptop = laptop_on(stocks, f"{FOLDER_ENDS} 20:00")
    laptop.make_home(research / "data")
    start(laptop, research, "--feed", "tencent")

    days = [day for day in stocks.days if day > FOLDER_ENDS][:20]
    late_day, refusing_day, sina_day, days_off = "2025-05-28", "2025-06-04", "2025-06-05", ["2025-06-10", "2025-06-11"]
    assert "2025-06-02" not in days
    for day in days:
        if day in days_off:
            laptop.power_off()
            continue
        if laptop.process.poll() is not None:
            laptop.set_time(f"{day} 08:00")
            start(laptop, research, "--feed", "tencent")
            await_plan(laptop, stocks, days_off[-1])
        laptop.web.refusing = {"tencent"} if day == sina_day else set()
        trade_the_morning(laptop, day)
        status = laptop.rows("status")[-1]
        assert status["feed_source"] == ("sina" if day == sina_day else "tencent") and not status["feed_stale"]
        if day == refusing_day:
            refuse_for_an_hour(laptop, day)
        laptop.web.late = {day: 0.5} if day == late_day else {}
        close(laptop, day)
        if day == late_day:
            laptop.until(lambda: laptop.instance()["planning_problem"])
            assert max(planned_days(laptop)) == day
            laptop.web.late = {}
            laptop.set_time(f"{day} 17:30")
        await_plan(laptop, stocks, day)

    laptop.run("status").succeeded(f"the members of csi300 are known only until {FOLDER_ENDS}", "evening of 2025-06-24")
    fills = check_fills(laptop, stocks)
    assert {fill["date"] for fill in fills} == set(days) - {days_off[1]}
    assert {fill["date"] for fill in fills if fill["source"] == "daily_bar"} == {days_off[0]}
    assert TOKEN not in laptop.log() and read_days(research / "data")[-1] == FOLDER_ENDS

    # Each dividend is the real fall of the reference price, on the shares that were held the night before.
    expected = {}
    for name in {fill["instrument"] for fill in fills}:
        for before, day in pairwise(days):
            own = [it for it in fills if it["instrument"] == name and it["date"] < day]
            held = sum(it["quantity"] * (1 if it["side"] == "buy" else -1) for it in own)
            bars = stocks.bars[name]
            if held > 0 and {before, day} <= set(bars) and bars[day].reference < bars[before].close:
                expected[name] = held * (bars[before].close - bars[day].reference)
    paid = {it["instrument"]: float(it["cash"]) for it in laptop.rows("movements") if it["cause"] == "dividend"}
    assert expected and paid == pytest.approx(expected)


# Sina has no bars, and Tencent's are slow to fetch.
@pytest.mark.parametrize(("feed", "evening"), [("tencent", "2025-05-27"), ("tdx", "2025-05-27"), ("sina", FOLDER_ENDS)])
def test_one_command_catches_up_and_ends_with_a_link_and_a_plan(stocks, laptop_on, research, feed, evening):
    laptop, day = laptop_on(stocks, f"{evening} 20:00"), stocks.days[stocks.days.index(evening) + 1]
    start(laptop, research, "--feed", feed, "--url", laptop.url(feed))
    for phrase in [f"The history ends on {evening}", "Console: http://127.0.0.1:", f"has 20 lines for {day}"]:
        assert phrase in laptop.log()
    trade_the_morning(laptop, day)
    assert laptop.rows("status")[-1]["quote_age_seconds"] < 30
    assert f"{feed}" in laptop.run("doctor").text
    close(laptop, day)
    await_plan(laptop, stocks, day)
    assert "no plan yet" not in laptop.log()
    assert len({fill["instrument"] for fill in check_fills(laptop, stocks)}) >= 18


def test_a_table_of_weights_needs_no_research_run_and_may_grow(stocks, laptop_on, fixtures, tmp_path):
    data = copy_until(fixtures / "cn-community/data", tmp_path / "data", FOLDER_ENDS)
    laptop, table = laptop_on(stocks, "2025-05-27 20:00"), tmp_path / "weights.csv"
    flags = ["--data", data, "--capital", 2_000_000, "--feed", "tencent", "--url", laptop.url("tencent")]
    rows = "date,instrument,weight\n"
    # The second name is new to the instance, so its days since the folder's end have yet to be fetched.
    for starts, (evening, day, name) in enumerate(
        [("2025-05-27", "2025-05-28", "SH600036"), ("2025-05-28", "2025-05-29", "SZ000333")]
    ):
        rows += f"{evening},{name},0.2\n"
        table.write_text(rows)
        laptop.set_time(f"{evening} 20:00", rate=10)
        laptop.launch("paper", table, *flags)
        laptop.until(lambda starts=starts: laptop.log().count("Leave this running") > starts)
        laptop.until(lambda day=day: any(plan["date"] == day and plan["lines"] for plan in laptop.rows("plans")))
        trade_the_morning(laptop, day, instruments=1)
        [position] = laptop.rows("positions")
        assert position["instrument"] == name and float(position["value"]) == pytest.approx(400_000, rel=0.03)
        laptop.poll_at(f"{day} 14:59:50", instruments=1)
        laptop.poll_at(f"{day} 15:00:40", instruments=1)
        laptop.set_time(f"{day} 15:05:10")
        await_plan(laptop, stocks, day)
        laptop.power_off()


def test_an_intraday_strategy_decides_on_bars_from_the_public_feed(stocks, laptop_on, fixtures, tmp_path):
    evening, day = "2025-10-17", "2025-10-20"
    data = copy_until(fixtures / "cn-minute/qlib", tmp_path / "data", evening, "15min")
    strategy = {
        "universe": "all",
        "factors": {"rise": "$close / Ref($close, 2)"},
        "portfolio": {"rule": "top", "count": 10},
        "schedule": "15min",
        "benchmark": "SH600000",
    }
    (tmp_path / "rise.yaml").write_text(yaml.safe_dump(strategy))
    laptop = laptop_on(stocks, f"{day} 08:50")
    flags = ["--data", data, "--capital", 2_000_000, "--feed", "tencent", "--url", laptop.url("tencent")]
    laptop.launch("paper", "rise.yaml", *flags, "--stage", "advice")
    laptop.until(lambda: "Leave this running" in laptop.log())
    for time in ["09:20:05", "09:25:05", *(f"09:{minute}:05" for minute in range(30, 47))]:
        laptop.poll_at(f"{day} {time}", instruments=40)
    first, second = laptop.rows("plans")
    assert (first["bars_from"], second["bars_from"]) == ("history", "feed")
    assert (second["plan_id"], len(second["lines"])) == ("alpha-20251020-0945", 10)
    bar_ends = datetime.fromisoformat(f"{day} 09:45+08:00")
    for line in second["lines"]:
        assert float(line["price"]) == pytest.approx(stocks.quote(line["instrument"], bar_ends).so_far.close, rel=0.002)

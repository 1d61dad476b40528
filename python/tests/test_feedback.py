"""LiveFeedback, the client, and the manual's walk through the loop."""

import json
import os
import re
import subprocess
from decimal import Decimal
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from support import REPOSITORY, qlive, read_json, run_demo

from qlive.client import Client, QliveError

SCHEMA = read_json(REPOSITORY / "contracts/schemas/live_feedback.schema.json")
RELEASED_SCHEMA = read_json(REPOSITORY / "tests/released/0.1.0/schemas/live_feedback.schema.json")


def closed(schema):
    """Users may meet fields that a later version adds, but this version must describe all of its own."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return inner | {"additionalProperties": False} if "required" in schema else inner


def feedback_of(home):
    qlive("feedback", "demo", "--home", home, "--out", home / "feedback.json").succeeded()
    feedback = read_json(home / "feedback.json")
    jsonschema.validate(feedback, closed(SCHEMA))
    return feedback


def raw_open(data, instrument, date):
    row = (data / "calendars/day.txt").read_text().split().index(f"{date:%Y-%m-%d}")
    columns = [
        np.fromfile(data / f"features/{instrument.lower()}/{name}.day.bin", "<f4") for name in ("open", "factor")
    ]
    adjusted, factor = (float(column[1 + row - int(column[0])]) for column in columns)
    return round(adjusted / factor, 2)


def closes_from_the_day_before(data, instrument, dates):
    calendar = (data / "calendars/day.txt").read_text().split()
    rows = [calendar.index(f"{date:%Y-%m-%d}") for date in dates]
    column = np.fromfile(data / f"features/{instrument.lower()}/close.day.bin", "<f4").astype(float)
    return column[1 + np.array([rows[0] - 1, *rows]) - int(column[0])]


def comparison(instrument, curve, index):
    own, market = curve[1:] / curve[:-1] - 1, index[1:] / index[:-1] - 1
    return {
        "instruments": [instrument],
        "days": len(own),
        "total_return": pytest.approx(index[-1] / index[0] - 1, rel=1e-8),
        "excess_return": pytest.approx(curve[-1] / curve[0] - index[-1] / index[0], rel=1e-8),
        "beta": pytest.approx(np.polyfit(market, own, 1)[0], rel=1e-8),
    }


def test_the_metrics_of_60_real_days_follow_from_the_exported_fills_and_equity(rd_agent, tmp_path):
    data, run = rd_agent.parent / "cn-daily", rd_agent.parent / "qlib-runs/alpha20-robust"
    home = run_demo(tmp_path / "home", 60, "--bundle", run, "--data", data)
    feedback, client = feedback_of(home), Client(home, program=os.environ["QLIVE_BINARY"])
    fills, equity = client.fills(), client.equity("demo")
    curve = np.concatenate([equity.capital[:1], equity.equity])
    returns = curve[1:] / curve[:-1] - 1
    research = np.array([raw_open(data, *fill) for fill in zip(fills.instrument, fills.date, strict=True)])
    cost = (np.where(fills.side == "buy", 1, -1) * (fills.price - research) * fills.quantity).sum()
    metrics = feedback["live_metrics"]
    assert metrics.pop("risk_events") == []
    expected = {
        "annual_return": (curve[-1] / curve[0]) ** (242 / 60) - 1,
        "max_drawdown": (1 - curve / np.maximum.accumulate(curve)).max(),
        "sharpe": returns.mean() / returns.std(ddof=1) * 242**0.5,
        "turnover": (fills.price * fills.quantity).sum() / 2 / equity.equity.mean(),
        "slippage_cost": cost / (research * fills.quantity).sum(),
    }
    assert metrics == pytest.approx(expected, rel=1e-8)
    index = closes_from_the_day_before(data, "SH000300", equity.date)
    assert feedback["benchmark"] == comparison("SH000300", curve, index)
    assert feedback["desired_improvement"]["reduce_slippage"] == (expected["slippage_cost"] > 0.001)
    assert (feedback["sample"]["days"], feedback["sample"]["fills"]) == (60, len(fills)) and fills.simulated.all()

    gap, slippage = client.gap("demo"), client.slippage()
    assert np.allclose(gap.drop(columns="actual").sum(axis=1), gap.actual, rtol=0, atol=0.001)
    assert gap.actual.to_numpy() == pytest.approx(np.diff(curve), abs=0.011)
    assert client.gap("demo", cumulative=True).research.iloc[-1] == feedback["gap"]["research_pnl"]
    assert slippage.research_price.to_numpy() == pytest.approx(research)
    for by in ("instance", "algorithm", "size", "time"):
        assert client.slippage(by=by).fees.sum() == pytest.approx(fills.fees.sum(), abs=0.05)


def test_a_record_with_no_trades_gives_empty_frames_and_no_invented_figure(tmp_path):
    home = tmp_path / "home"
    qlive("demo", "--home", home, "--headless", "--stage", "advice", "--days", 3).succeeded()
    feedback, client = feedback_of(home), Client(home, program=os.environ["QLIVE_BINARY"], exact=True)
    assert [feedback["live_metrics"][name] for name in ("sharpe", "slippage_cost", "turnover")] == [None, None, 0]
    assert client.fills().empty and client.slippage(by="order").vs_arrival.empty
    assert client.equity().equity.tolist() == [Decimal(2_000_000)] * 3
    with pytest.raises(QliveError, match="no instance nobody") as refusal:
        client.gap("nobody")
    assert refusal.value.exit_code == 2


def test_days_without_a_price_of_the_benchmark_are_left_out_on_both_sides(tmp_path):
    home = run_demo(tmp_path / "home", 8)
    equity = Client(home, program=os.environ["QLIVE_BINARY"]).equity("demo")
    curve = np.concatenate([equity.capital[:1], equity.equity])
    index = closes_from_the_day_before(home / "history", "SH000999", equity.date)
    path = home / "history/features/sh000999/close.day.bin"
    column = np.fromfile(path, "<f4")

    column[np.isin(column, index[[3, 8]])] = np.nan
    column.tofile(path)
    kept = [0, 1, 2, 4, 5, 6, 7]
    assert feedback_of(home)["benchmark"] == comparison("SH000999", curve[kept], index[kept])

    column[np.isin(column, index)] = np.nan
    column.tofile(path)
    nothing = {"days": 0, "total_return": None, "excess_return": None, "beta": None}
    assert feedback_of(home)["benchmark"] == {"instruments": ["SH000999"], **nothing}


def test_feedback_from_before_it_had_a_benchmark_is_still_valid_and_can_be_delivered(tmp_path):
    home = run_demo(tmp_path / "home", 3)
    feedback = feedback_of(home)
    jsonschema.validate(feedback, RELEASED_SCHEMA)
    del feedback["benchmark"], feedback["evidence"]["certificate_kind"]
    jsonschema.validate(feedback, closed(RELEASED_SCHEMA))
    jsonschema.validate(feedback, SCHEMA)
    (home / "old.json").write_text(json.dumps(feedback))
    qlive("deliver", "qlib", home / "old.json", "--home", home, "--out", home / "out").succeeded()


def test_the_manuals_walk_runs(tmp_path):
    qlive("--version").succeeded()
    page = (REPOSITORY / "docs/feedback.md").read_text(encoding="utf-8")
    path = f"{Path(os.environ['QLIVE_BINARY']).parent}{os.pathsep}{os.environ['PATH']}"
    commands = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1]
    subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    jsonschema.validate(read_json(tmp_path / "feedback.json"), SCHEMA)
    assert {path.name for path in tmp_path.glob("for-*/*")} >= {"conf.yaml", "task_config.json", "base_factors.json"}

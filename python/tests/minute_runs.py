"""Real Qlib runs on bars of minutes, and the folders that they read: minute_runs.py FIXTURES OUT [NAME...]."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from model_runs import prepare_qlib, run_here
from research_runs import FILL, TREES, handler, loader, model, part

SUMS = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum", "amount": "sum"}
DAYS_OF_A_STOCK = 6


def real_minutes(fixtures):
    """The only real 1-minute bars are 48 days of one stock. Each six of its days stand for a stock of their own."""
    bars = pd.read_csv(fixtures / "cn-minute/1min/SZ002796.csv", parse_dates=["time"])
    day = bars["time"].dt.normalize()
    number, days = pd.factorize(day)
    # These bars are stamped with their start, and the prints at 11:30 and 15:00 belong to the minute before.
    clock = (bars["time"] - day).dt.total_seconds() // 60
    bars["minute"] = np.where(clock < 780, np.minimum(clock - 570, 119), np.minimum(clock - 660, 239)).astype(int)
    bars["day"] = days[number % DAYS_OF_A_STOCK]
    bars["instrument"] = [f"SZ00210{stock}" for stock in number // DAYS_OF_A_STOCK]
    return bars


def real_quarters(fixtures):
    files = sorted((fixtures / "cn-minute/15min").glob("*.csv"))
    # Two of these are suspended for a part of the period.
    files = [*files[:8], *(path for path in files if path.stem in ("SH601088", "SH601059"))]
    bars = pd.concat(pd.read_csv(path, parse_dates=["time"]).assign(instrument=path.stem) for path in files)
    bars = bars[(bars["time"] >= "2025-07-01") & (bars["time"] < "2025-09-01") & (bars["volume"] > 0)].copy()
    bars["day"] = bars["time"].dt.normalize()
    clock = (bars["time"] - bars["day"]).dt.total_seconds() // 60
    bars["minute"] = np.where(clock < 780, clock - 571, clock - 661).astype(int)
    return bars


def stamp(day, minute, length, at_end):
    start = minute // length * length
    return day + pd.to_timedelta(570 + start + 90 * (start >= 120) + length * at_end, unit="min")


def write_bars(folder, freq, bars, calendar):
    """Writes what Qlib's `dump_bin.py` would."""
    for inner in ("calendars", "instruments", "features"):
        (folder / inner).mkdir(parents=True, exist_ok=True)
    written = calendar.strftime("%Y-%m-%d" if freq == "day" else "%Y-%m-%d %H:%M:%S")
    (folder / f"calendars/{freq}.txt").write_text("\n".join(written) + "\n")
    members = []
    for name, own in bars.groupby("instrument"):
        own = own.groupby("stamp").agg(SUMS).reindex(calendar)
        own["vwap"], own["factor"] = own["amount"] / own["volume"], own["close"] * 0 + 1
        own["change"] = own["close"] / own["close"].ffill().shift() - 1
        (folder / "features" / name.lower()).mkdir(exist_ok=True)
        for field in own.columns.drop("amount"):
            np.array([0, *own[field]], "<f4").tofile(folder / "features" / name.lower() / f"{field}.{freq}.bin")
        members.append(f"{name}\t{written[0]}\t{written[-1]}\n")
    (folder / "instruments/all.txt").write_text("".join(members))


def write_folders(out, bars, length, at_end):
    days = pd.DatetimeIndex(sorted(bars["day"].unique()))
    calendar = pd.DatetimeIndex([stamp(day, start, length, at_end) for day in days for start in range(0, 240, length)])
    minutes = bars.assign(stamp=stamp(bars["day"], bars["minute"], length, at_end))
    write_bars(out / "minutes", f"{length}min", minutes, calendar)
    write_bars(out / "days", "day", bars.assign(stamp=bars["day"]), days)
    return days


def tasks():
    """By name: the bars, their length, whether they are stamped with their end, and the rules of the backtest."""
    return {
        "one": (real_minutes, 1, True, {"topk": 3, "n_drop": 1, "hold_thresh": 30}, {"deal_price": "close"}),
        "five": (real_minutes, 5, False, {"topk": 3, "n_drop": 2, "only_tradable": True}, {"deal_price": "vwap"}),
        "thirty": (real_quarters, 30, True, {"topk": 4, "n_drop": 1}, {"deal_price": "open", "trade_unit": None}),
        "sixty": (real_quarters, 60, False, {"topk": 5, "n_drop": 2, "hold_thresh": 4}, {"deal_price": "close"}),
        "weights": (real_quarters, 15, False, {"topk": 4, "weighting": "equal"}, {"deal_price": "open"}),
    }


def workflow(name, days):
    _, length, _, strategy, exchange = tasks()[name]
    freq, folder = f"{length}min", Path.cwd()
    valid, test = (f"{days[len(days) * sixths // 6]:%Y-%m-%d}" for sixths in (2, 3))
    # Users write bare days as often as moments. Qlib takes a day for its midnight, so this end leaves that day out.
    end = f"{days[-1]:%Y-%m-%d}" if length in (5, 60) else f"{days[-2]:%Y-%m-%d} 14:00:00"
    period = {"instruments": "all", "start_time": f"{days[0]:%Y-%m-%d}", "end_time": end}
    fit = {"fit_start_time": period["start_time"], "fit_end_time": valid}
    if length == 1:
        fitted = model("gbdt.LGBModel", **TREES)
        data_handler = part("qlib.contrib.data.handler.Alpha158", freq=freq, **period, **fit)
    else:
        fitted, bars = model("linear.LinearModel"), loader()
        bars["kwargs"]["freq"] = freq
        scaling = {"class": "RobustZScoreNorm", "kwargs": {"fields_group": "feature", **fit}}
        across = {"class": "CSZScoreNorm", "kwargs": {"fields_group": "feature"}}
        data_handler = handler(bars, [across if length == 60 else scaling, FILL], **period)
    segments = {"train": [period["start_time"], valid], "valid": [valid, test], "test": [test, end]}
    costs = {"freq": freq, "limit_threshold": 0.02, "open_cost": 0.0005, "close_cost": 0.0015, "min_cost": 5}
    backtest = {"start_time": test, "end_time": end, "account": 2_000_000, "exchange_kwargs": costs | exchange}
    benchmark = (folder / "days/instruments/all.txt").read_text().split()[0]
    rule = "qlive.strategy.TargetWeightStrategy" if name == "weights" else "qlib.contrib.strategy.TopkDropoutStrategy"
    portfolio = {
        "executor": part(
            "qlib.backtest.executor.SimulatorExecutor", time_per_step=freq, generate_portfolio_metrics=True
        ),
        "strategy": part(rule, signal="<PRED>", **strategy),
        "backtest": backtest | {"benchmark": benchmark},
    }
    uris = {freq: str(folder / "minutes"), "day": str(folder / "days")}
    return {
        "qlib_init": {"provider_uri": uris, "region": "cn", "kernels": 1},
        "task": {
            "model": fitted,
            "dataset": part("qlib.data.dataset.DatasetH", handler=data_handler, segments=segments),
            "record": [
                part("qlib.workflow.record_temp.SignalRecord", model="<MODEL>", dataset="<DATASET>"),
                part("qlib.workflow.record_temp.PortAnaRecord", config=portfolio),
            ],
        },
    }


def train(fixtures, out, names):
    prepare_qlib()
    for name in names:
        source, length, at_end, *_ = tasks()[name]
        days = write_folders(out / name, source(fixtures), length, at_end)
        os.chdir(out / name)
        run_here(name, workflow(name, days))


if __name__ == "__main__":
    train(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or list(tasks()))

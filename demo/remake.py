"""Train the demo's model with Qlib on the synthetic market, and write the run's export folder.

    cargo run --release -- data synthetic --out target/synthetic-market
    python demo/remake.py

It needs the packages in scripts/requirements.txt, and reads the workflow from demo/run/conf.yaml.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import qlib
import yaml
from qlib.backtest import backtest
from qlib.backtest.exchange import Exchange
from qlib.config import C
from qlib.data import D
from qlib.utils import init_instance_by_config

RUN = Path(__file__).resolve().parent / "run"
# A stock that is suspended, one that lists, and one that issues bonus shares, all in 2026.
SAMPLED_STOCKS = ["SH689905", "SH609937", "SH609912"]
SAMPLE_EVERY_DAYS = 4

Row = dict[str, Any]


def recording_exchange(settings: dict[str, Any], orders: list[Row]) -> Any:
    """Qlib keeps no list of its orders, so its exchange is made to note each one that reaches the account."""
    exchange = Exchange(**settings)
    deal = exchange.deal_order

    def deal_and_note(order: Any, trade_account: Any = None, **rest: Any) -> Any:
        value, cost, price = deal(order, trade_account=trade_account, **rest)
        if trade_account is not None:
            orders.append(
                {
                    "date": order.start_time.date(),
                    "instrument": order.stock_id,
                    "side": "buy" if order.direction == order.BUY else "sell",
                    "amount": order.amount,
                    "deal_amount": order.deal_amount,
                    "factor": order.factor,
                    "price": price,
                    "value": value,
                    "cost": cost,
                }
            )
        return value, cost, price

    exchange.deal_order = deal_and_note
    return exchange


def holdings(positions: dict[Any, Any]) -> Iterator[Row]:
    for day, account in positions.items():
        for stock in sorted(account.get_stock_list()):
            held = account.position[stock]
            yield {"date": day.date(), "instrument": stock} | {
                key: held[key] for key in ("amount", "price", "weight", "count_day")
            }


def write_backtest(config: dict[str, Any], scores: Any, out: Path) -> None:
    orders: list[Row] = []
    settings = dict(config["backtest"])
    period = {key: settings[key] for key in ("start_time", "end_time")}
    settings["exchange_kwargs"] = {"exchange": recording_exchange(settings["exchange_kwargs"] | period, orders)}
    executor = {
        "class": "qlib.backtest.executor.SimulatorExecutor",
        "kwargs": {"time_per_step": "day", "generate_portfolio_metrics": True},
    }
    strategy = config["strategy"] | {"kwargs": config["strategy"]["kwargs"] | {"signal": scores}}
    report, positions = backtest(strategy=strategy, executor=executor, **settings)[0]["1day"]
    # Qlib sells in the order of a Python set; sorting a day's sells makes the file the same on every run.
    orders.sort(key=lambda row: (row["date"], row["side"] == "buy", row["instrument"] * (row["side"] == "sell")))
    tables = {
        "orders.csv": pd.DataFrame(orders),
        "positions.csv": pd.DataFrame(holdings(positions)),
        "report.csv": report.astype("float64").rename_axis("date").reset_index(),
    }
    for name, table in tables.items():
        table.to_csv(out / name, index=False, lineterminator="\n")


def write_dated(frame: Any, path: Path) -> None:
    table = frame.reset_index().rename(columns={"datetime": "date"}).sort_values(["date", "instrument"])
    table["date"] = table["date"].dt.date
    table[["date", "instrument", *frame.columns]].to_parquet(path, index=False, use_dictionary=["date", "instrument"])


def describe(processor: Any, names: list[str]) -> Row:
    entry: Row = {"class": type(processor).__name__}
    for key, value in vars(processor).items():
        if isinstance(value, np.ndarray):
            entry[key] = dict(zip(names, value.tolist(), strict=True))
        elif key in ("fields_group", "clip_outlier", "fill_value"):
            entry[key] = value
    return entry


def remake(task: dict[str, Any], out: Path) -> None:
    dataset, model = (init_instance_by_config(task[part]) for part in ("dataset", "model"))
    model.fit(dataset)
    model.model.save_model(out / "model.txt")
    scores = model.predict(dataset).rename("score")
    write_dated(scores.to_frame(), out / "pred.parquet")
    write_backtest(task["record"][-1]["kwargs"]["config"], scores, out)

    handler = dataset.handler
    expressions, names = handler.get_feature_config()
    sample = D.features(SAMPLED_STOCKS, expressions, handler.start_time, handler.end_time).set_axis(names, axis=1)
    sampled_days = D.calendar(*dataset.segments["test"])[::SAMPLE_EVERY_DAYS]
    write_dated(sample[sample.index.isin(sampled_days, level="datetime")], out / "features_sample.parquet")
    documents = {
        "features.json": dict(zip(names, expressions, strict=True)),
        "processors.json": [describe(processor, names) for processor in handler.infer_processors],
        "metrics.json": {"versions": {name: version(name) for name in ("pyqlib", "lightgbm", "pandas", "numpy")}},
    }
    for name, document in documents.items():
        (out / name).write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8", newline="\n")


def main() -> None:
    workflow = yaml.safe_load((RUN / "conf.yaml").read_text(encoding="utf-8"))
    parser = argparse.ArgumentParser(description="Remake the demo's research run with Qlib.")
    parser.add_argument("--data", type=Path, default=RUN / workflow["qlib_init"]["provider_uri"])
    parser.add_argument("--out", type=Path, default=RUN)
    arguments = parser.parse_args()
    data, out = arguments.data.resolve(), arguments.out.resolve()
    if not data.is_dir():
        parser.error(f"{data} is missing; write it with `qlive data synthetic`")
    out.mkdir(parents=True, exist_ok=True)
    os.environ.update(MLFLOW_ALLOW_FILE_STORE="true", MLFLOW_DISABLE_TELEMETRY="true")
    # Training logs to MLflow, and records the working directory's `git diff`; neither belongs in the checkout.
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        tracking = C["exp_manager"] | {"kwargs": {"uri": Path(scratch, "mlruns").as_uri(), "default_exp_name": "demo"}}
        qlib.init(provider_uri=str(data), region="cn", kernels=1, exp_manager=tracking)
        remake(workflow["task"], out)


if __name__ == "__main__":
    main()

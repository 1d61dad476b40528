"""Recovers a run's report, positions and orders from what `PortAnaRecord` stored."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from qlib.backtest import backtest
from qlib.backtest.exchange import Exchange
from qlib.data import D
from qlib.utils import fill_placeholder, get_date_by_shift
from qlib.workflow.record_temp import PortAnaRecord

from .. import _pickles
from .._errors import as_bad_input, say, warn
from .._panels import distinct_days
from . import workflow

DAILY = "1day"
ORDER_COLUMNS = ["date", "instrument", "side", "amount", "deal_amount", "factor", "price", "value", "cost"]
HOLDING_COLUMNS = ["amount", "price", "weight", "count_day"]
STORED_METRICS = ("amount", "deal_amount", "trade_price", "trade_value", "trade_cost", "trade_dir")
# Qlib adds a day's amounts in the order of a Python set, which moves the last bits.
TOLERANCE = 1e-10


def stored_step(artifacts: Path) -> str | None:
    """Returns the step of the stored backtest as Qlib names it, such as `1day` or `1week`."""
    paths = (artifacts / "portfolio_analysis").glob("report_normal_*.pkl")
    steps = sorted(path.stem.removeprefix("report_normal_") for path in paths)
    return DAILY if DAILY in steps else next(iter(steps), None)


def tables(artifacts: Path, task: dict[str, Any], predictions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    folder = artifacts / "portfolio_analysis"
    if not (step := stored_step(artifacts)):
        warn(f"{artifacts} holds no backtest, so parity will leave orders and equity unchecked")
        return {}
    report = _pickles.load(folder / f"report_normal_{step}.pkl").astype("float64")
    path = folder / f"positions_normal_{step}.pkl"
    positions = _pickles.load(path) if path.is_file() else None
    # The indicator keeps no factor, and only a step of one bar shows which day's factor an order had.
    frequency = "day" if step == DAILY else step if step.endswith("min") else None
    orders = _stored_orders(folder / f"indicators_normal_{step}_obj.pkl", frequency) if frequency else None
    # The indicator keeps one order for each stock and day, so it loses the sale of a stock that was bought back.
    if orders is None or not _explains(orders, report):
        orders = _repeated_orders(task, predictions, report, step)
    return _evidence(report, positions, orders)


def over_all_scores(task: dict[str, Any], predictions: pd.DataFrame) -> dict[str, Any]:
    """Returns the task with a backtest of every day that has scores."""
    days = distinct_days(predictions)
    # Qlib reads the calendar one day past the end of a backtest.
    period = {"start_time": days[0], "end_time": min(days[-1], D.calendar()[-2])}
    record = PortAnaRecord(None, workflow.backtest_config(task) or None)
    config = {"strategy": record.strategy_config, "executor": record.executor_config}
    config["backtest"] = record.backtest_config | period
    signals = {"class": "SignalRecord", "module_path": PortAnaRecord.__module__}
    return task | {"record": [signals, workflow.class_of(record) | {"kwargs": {"config": config}}]}


def run_now(task: dict[str, Any], predictions: pd.DataFrame, location: Path) -> dict[str, pd.DataFrame]:
    """Qlib backtests the joined scores of rolling tasks, each of which tested at most its own period."""
    say("backtesting the joined scores with Qlib, as the run did not")
    with as_bad_input(location, "Qlib cannot backtest the joined scores"):
        results, orders = _backtest(task, predictions, {})
        report, positions = results.get(DAILY) or next(iter(results.values()))
    return _evidence(report.astype("float64"), positions, orders)


def _evidence(report: pd.DataFrame, positions: Any, orders: pd.DataFrame | None) -> dict[str, pd.DataFrame]:
    found = {"report.csv": report.rename_axis("date").reset_index()}
    if positions is not None:
        found["positions.csv"] = _holdings(positions)
    if orders is not None:
        # Sorting a day's sells, which come from a set, makes the file the same on every run.
        keys = orders.assign(buy=orders["side"] == "buy", name=orders["instrument"].where(orders["side"] == "sell", ""))
        found["orders.csv"] = keys.sort_values(["date", "buy", "name"], kind="stable")[ORDER_COLUMNS]
    return found


def _holdings(positions: dict[Any, Any]) -> pd.DataFrame:
    rows = [
        [day, stock, *(account.position[stock].get(key, 0) for key in HOLDING_COLUMNS)]
        for day, account in positions.items()
        for stock in sorted(account.get_stock_list())
    ]
    return pd.DataFrame(rows, columns=["date", "instrument", *HOLDING_COLUMNS])


def _stored_orders(path: Path, frequency: str) -> pd.DataFrame | None:
    if not path.is_file():
        return None
    rows = []
    for day, indicator in _pickles.load(path).order_indicator_his.items():
        metrics = [indicator.get_index_data(name) for name in STORED_METRICS]
        columns = [metrics[0].index.tolist(), *(metric.data for metric in metrics)]
        for stock, amount, dealt, price, value, cost, buys in zip(*columns, strict=True):
            side = "buy" if buys else "sell"
            rows.append([day, stock, side, abs(amount), abs(dealt), np.nan, price, abs(value), cost])
    orders = pd.DataFrame(rows, columns=ORDER_COLUMNS)
    if rows:
        stocks = sorted(set(orders["instrument"]))
        days = orders["date"]
        factors = D.features(stocks, ["$factor"], days.min(), days.max(), frequency).iloc[:, 0].astype("float64")
        factors = factors.reindex(pd.MultiIndex.from_frame(orders[["instrument", "date"]])).to_numpy()
        # An order that the exchange refused has neither a price nor a factor.
        orders["factor"] = np.where(orders["price"].isna(), np.nan, factors)
    return orders


def _explains(orders: pd.DataFrame, report: pd.DataFrame) -> bool:
    daily = orders.groupby("date")[["value", "cost"]].sum().reindex(report.index, fill_value=0.0).astype("float64")
    return bool(np.allclose(daily.cumsum(), report[["total_turnover", "total_cost"]], rtol=TOLERANCE, atol=1e-4))


@contextmanager
def quiet() -> Iterator[None]:
    """Qlib's progress bar and its warnings of suspended stocks would bury what the export says."""
    logging.disable(logging.WARNING)
    try:
        with redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


def signal(task: dict[str, Any], predictions: pd.DataFrame) -> pd.DataFrame | pd.Series:
    """A strategy gets a frame from `<PRED>`, and a Series from a model with its dataset."""
    given = workflow.settings_of(workflow.backtest_config(task).get("strategy"))
    has_model = given.get("model") is not None or isinstance(given.get("signal"), list | tuple)
    return predictions.iloc[:, 0] if has_model else predictions


def _backtest(task: dict[str, Any], predictions: pd.DataFrame, period: dict[str, Any]) -> tuple[Any, pd.DataFrame]:
    """Returns Qlib's report and positions by step, and the orders."""
    rows = []
    deal = Exchange.deal_order

    def deal_and_note(exchange: Any, order: Any, trade_account: Any = None, *more: Any, **rest: Any) -> Any:
        value, cost, price = deal(exchange, order, trade_account, *more, **rest)
        # A strategy also deals against a copy of its position, to size its buys.
        if trade_account is not None:
            side = "buy" if order.direction == order.BUY else "sell"
            factor = order.factor or np.nan
            numbers = map(float, (order.amount, order.deal_amount, factor, price, value, cost))
            rows.append([order.start_time, order.stock_id, side, *numbers])
        return value, cost, price

    record = PortAnaRecord(None, workflow.backtest_config(task) or None)
    strategy = fill_placeholder(record.strategy_config, {"<PRED>": predictions})
    strategy["kwargs"] = {key: value for key, value in strategy["kwargs"].items() if key not in ("model", "dataset")}
    strategy["kwargs"]["signal"] = signal(task, predictions)
    with mock.patch.object(Exchange, "deal_order", deal_and_note), quiet():
        results, _ = backtest(strategy=strategy, executor=record.executor_config, **record.backtest_config | period)
    return results, pd.DataFrame(rows, columns=ORDER_COLUMNS)


def _repeated_orders(
    task: dict[str, Any], predictions: pd.DataFrame, report: pd.DataFrame, step: str
) -> pd.DataFrame | None:
    period = {"start_time": report.index[0], "end_time": report.index[-1]}
    if step != DAILY:
        # The exchange loads prices only for the period that it is given, which may start or end inside a step.
        configured = workflow.backtest_config(task).get("backtest") or {}
        days = distinct_days(predictions)
        period["start_time"] = configured.get("start_time") or days[0]
        period["end_time"] = configured.get("end_time") or get_date_by_shift(days[-1], 1)
    try:
        results, orders = _backtest(task, predictions, period)
        if np.allclose(results[step][0]["account"], report["account"], TOLERANCE) and _explains(orders, report):
            return orders
        cause = "gives another report"
    except Exception as error:
        cause = f"fails ({type(error).__name__}: {error})"
    warn(f"the run did not keep all its orders, and its backtest now {cause}; parity will use its positions instead")
    return None

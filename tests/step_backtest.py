"""Backtests the export in the current folder again with Qlib, as its conf.yaml now says: step_backtest.py DATA."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import qlib
import yaml
from qlib.backtest import backtest
from qlib.backtest.exchange import Exchange

ORDER_COLUMNS = ["date", "instrument", "side", "amount", "deal_amount", "factor", "price", "value", "cost"]


def main(data):
    qlib.init(provider_uri=data, region="cn", kernels=1)
    config = yaml.safe_load(Path("conf.yaml").read_text())["task"]["record"][-1]["kwargs"]["config"]
    scores = pd.read_parquet("pred.parquet")
    scores["date"] = pd.to_datetime(scores["date"])
    scores = scores.rename(columns={"date": "datetime"}).set_index(["datetime", "instrument"])
    config["strategy"]["kwargs"]["signal"] = scores["score"]

    orders = []
    deal = Exchange.deal_order

    def deal_and_note(exchange, order, trade_account=None, **rest):
        value, cost, price = deal(exchange, order, trade_account, **rest)
        if trade_account is not None:
            side = "buy" if order.direction == order.BUY else "sell"
            numbers = (order.amount, order.deal_amount, order.factor or np.nan, price, value, cost)
            orders.append([order.start_time, order.stock_id, side, *map(float, numbers)])
        return value, cost, price

    Exchange.deal_order = deal_and_note
    results, _ = backtest(strategy=config["strategy"], executor=config["executor"], **config["backtest"])
    [(report, positions)] = results.values()

    keys = ["amount", "price", "weight", f"count_{config['executor']['kwargs']['time_per_step']}"]
    holdings = [
        [day, stock, *(float(account.position[stock][key]) for key in keys)]
        for day, account in positions.items()
        for stock in sorted(account.get_stock_list())
    ]
    columns = ["date", "instrument", "amount", "price", "weight", "count_day"]
    pd.DataFrame(holdings, columns=columns).astype({"count_day": int}).to_csv("positions.csv", index=False)
    pd.DataFrame(orders, columns=ORDER_COLUMNS).to_csv("orders.csv", index=False)
    report.astype("float64").rename_axis("date").to_csv("report.csv")


if __name__ == "__main__":
    main(sys.argv[1])

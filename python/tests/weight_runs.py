"""Real runs whose strategies derive from `WeightStrategyBase`: weight_runs.py MARKET OUT [NAME...]."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from model_runs import prepare_qlib, run_here
from research_runs import TREES, model, part, workflow

SIX_LINES = """from qlib.contrib.strategy import WeightStrategyBase


class TopFive(WeightStrategyBase):
    def generate_target_weight_position(self, score, current, trade_start_time, trade_end_time):
        return dict.fromkeys(score["score"].nlargest(5).index, 0.2)
"""
RULES = r"""
import pandas as pd
from qlib.contrib.strategy import WeightStrategyBase
from qlib.contrib.strategy.order_generator import OrderGenWInteract
from qlib.data import D
from qlib.utils import get_pre_trading_date

from .sizes import COUNT


class Calm(WeightStrategyBase):
    '''It keeps a holding for three days, and weighs by the inverse of a long mean\range.'''

    def __init__(self, window, **settings):
        super().__init__(order_generator_cls_or_obj=OrderGenWInteract, **settings)
        self.window = window

    def generate_target_weight_position(self, score, current, trade_start_time, trade_end_time):
        day = get_pre_trading_date(trade_start_time, future=True)
        young = [name for name in sorted(current.get_stock_list()) if current.get_stock_count(name, "day") < 3]
        best = score.sort_values(ascending=False, kind="stable").index
        traded = [name for name in best if not self.trade_exchange.check_stock_suspended(name, day, day)]
        names = list(dict.fromkeys([*young, *traded]))[:COUNT]
        calm = 1 / D.features(names, [f"Mean($high/$low,{self.window})"], day, day).iloc[:, 0].droplevel(1)
        return (0.5 * calm / calm.sum()).to_dict()


class Peeks(WeightStrategyBase):
    def generate_target_weight_position(self, score, current, trade_start_time, trade_end_time):
        ask = lambda name: self.trade_exchange.get_quote_info(name, trade_start_time, trade_end_time, "$change")
        return dict.fromkeys(sorted(score.index, key=lambda name: -(ask(name) or 0))[:COUNT], 1 / COUNT)


class Remembers(WeightStrategyBase):
    first = None

    def generate_target_weight_position(self, score, current, trade_start_time, trade_end_time):
        self.first = self.first or dict.fromkeys(score["score"].nlargest(COUNT).index, 1 / COUNT)
        return self.first


class Times(WeightStrategyBase):
    def generate_target_weight_position(self, score, current, trade_start_time, trade_end_time):
        index = D.features(["SH000999"], ["$close"], trade_start_time - pd.Timedelta(days=9), trade_start_time)
        return {score.index[0]: 0.2} if index.iloc[0, 0] < index.iloc[-2, 0] else {}


class OwnOrders(Remembers):
    def generate_trade_decision(self, execute_result=None):
        return super().generate_trade_decision(execute_result)


class CountsSteps(WeightStrategyBase):
    def generate_target_weight_position(self, score, current, trade_start_time, trade_end_time):
        return None if self.trade_calendar.get_trade_step() % 5 else {score.index[0]: 0.2}
"""


def strategies():
    optimiser = {"lamb": 50, "b_dev": 0.05, "delta": 0.3}
    indexing = {"riskmodel_root": "risk", "market": "index", "optimizer_kwargs": optimiser, "risk_degree": 0.9}
    six_lines = {"class": "TopFive", "module_path": "six_lines.py", "kwargs": {"signal": "<PRED>", "risk_degree": 0.8}}
    return {
        "six_lines": six_lines,
        "weekly": six_lines,
        "indexing": part("qlib.contrib.strategy.EnhancedIndexingStrategy", signal="<PRED>", **indexing),
        "calm": part("mine.rules.Calm", signal=["<MODEL>", "<DATASET>"], window=70),
        "peeks": part("mine.rules.Peeks", signal="<PRED>"),
        "remembers": part("mine.rules.Remembers", signal="<PRED>"),
        "times": part("mine.rules.Times", signal="<PRED>"),
        "own_orders": part("mine.rules.OwnOrders", signal="<PRED>"),
        "counts_steps": part("mine.rules.CountsSteps", signal="<PRED>"),
    }


def add_index_weights(market):
    """Each day's members weigh the same."""
    days = pd.DatetimeIndex((market / "calendars/day.txt").read_text().split())
    is_member = pd.DataFrame(index=days)
    for line in (market / "instruments/index.txt").read_text().splitlines():
        name, first, last = line.split()
        is_member[name] = is_member.get(name, False) | ((days >= first) & (days <= last))
    for name, weights in is_member.div(is_member.sum(axis=1), axis=0).items():
        np.array([0, *weights], "<f4").tofile(market / "features" / name.lower() / "index_weight.day.bin")
    return is_member


def write_risk_model(folder, is_member):
    random = np.random.default_rng(1)
    for day, row in is_member.loc["2026-06-30":"2026-08-31"].iterrows():
        names = row.index[row]
        (dated := folder / f"{day:%Y%m%d}").mkdir(parents=True)
        pd.DataFrame(random.normal(size=(len(names), 2)), names).to_pickle(dated / "factor_exp.pkl")
        pd.DataFrame(np.eye(2) * 1e-4).to_pickle(dated / "factor_cov.pkl")
        pd.Series(random.uniform(0.01, 0.03, len(names)), names).to_pickle(dated / "specific_risk.pkl")


def train(market, out, names):
    prepare_qlib()
    is_member = add_index_weights(market)
    for name in names:
        (out / name / "mine").mkdir(parents=True)
        os.chdir(out / name)
        Path("six_lines.py").write_text(SIX_LINES)
        Path("mine/rules.py").write_text(RULES)
        Path("mine/sizes.py").write_text("COUNT = 5\n")
        config = workflow("linear", market)
        config["task"]["model"] = model("gbdt.LGBModel", **TREES)
        portfolio = config["task"]["record"][1]["kwargs"]["config"]
        portfolio["strategy"] = strategies()[name]
        if name == "indexing":
            write_risk_model(Path("risk"), is_member)
        if name not in ("six_lines", "indexing"):
            # This is quicker, and OrderGenWInteract fails in Qlib once a holding is suspended.
            portfolio["backtest"]["end_time"] = "2026-07-17"
        if name == "weekly":
            executor = part("qlib.backtest.executor.SimulatorExecutor", generate_portfolio_metrics=True)
            executor["kwargs"]["time_per_step"] = "week"
            portfolio["executor"] = executor
        run_here(name, config)


if __name__ == "__main__":
    train(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or list(strategies()))

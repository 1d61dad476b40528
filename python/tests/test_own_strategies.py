"""The example strategies on real funds, against a computation that shares nothing with qlive."""

import sys

import jsonschema
import numpy as np
import pandas as pd
import pytest
import yaml
from support import REPOSITORY, qlive, read_json, require_modules

EXAMPLES = REPOSITORY / "examples/strategies"
SCHEMA = read_json(REPOSITORY / "contracts/schemas/strategy.schema.json")


@pytest.fixture(scope="module")
def funds(fixtures, tmp_path_factory):
    source, folder = fixtures / "cn-funds", tmp_path_factory.mktemp("funds") / "data"
    lists = ["--actions", source / "etf_dividends.csv", "--actions", source / "etf_splits.csv"]
    imported = qlive("data", "import", source / "etf", *lists, "--out", folder)
    imported.succeeded()
    assert "jump" not in imported.text
    return folder


class Market:
    """The fixture's own files, as frames with a row for each day and a column for each fund."""

    def __init__(self, source):
        bars = {path.stem: pd.read_csv(path, index_col=0, parse_dates=True) for path in sorted(source.glob("etf/*"))}
        self.open, self.close = (
            pd.DataFrame({name: bars[name][field] for name in bars}) for field in ("open", "close")
        )
        self.dividend, self.ratio = self.close.fillna(0) * 0, self.close.fillna(0) * 0 + 1
        names = {int(name[2:]): name for name in bars}
        for row in pd.read_csv(source / "etf_dividends.csv", parse_dates=["ex_date"]).itertuples():
            days = bars[names[row.code]].index
            if days[0] < row.ex_date <= days[-1]:
                self.dividend.loc[days[days >= row.ex_date][0], names[row.code]] = row.dividend_per_share
        for row in pd.read_csv(source / "etf_splits.csv", parse_dates=["split_date"]).itertuples():
            days = bars[names[row.code]].index
            self.ratio.loc[days[days > row.split_date][0], names[row.code]] = row.split_ratio
        before = self.close.ffill().shift()
        self.adjusted = self.close * (before * self.ratio / (before - self.dividend)).fillna(1).cumprod()

    def account(self, capital, days, weights_of, fill_prices):
        """Trades fractions of a share. Only the prices that qlive's simulated exchange gave are taken from qlive."""
        cash, shares, values = capital, self.close.iloc[0].fillna(0) * 0, {}
        marks = self.close.ffill().fillna(0)
        for day in days:
            signal_day = marks.index[marks.index.get_loc(day) - 1]
            weights = weights_of(signal_day, day)
            wanted = None
            if weights is not None:
                held = shares * marks.loc[signal_day]
                wanted = weights.reindex(shares.index, fill_value=0) * (cash + held.sum()) - held
            cash += (shares * self.dividend.loc[day]).sum()
            shares = shares * self.ratio.loc[day]
            if wanted is not None:
                price = fill_prices.reindex([day]).iloc[0].reindex(shares.index).fillna(self.open.loc[day])
                sold = wanted.clip(upper=0) / marks.loc[signal_day] * self.ratio.loc[day]
                traded = (sold + wanted.clip(lower=0) / price).fillna(0).where(price.notna(), 0)
                cash -= (traded * price).sum() + (traded * price).abs().sum() * 0.00025
                shares = shares + traded
            values[day] = cash + (shares * marks.loc[day]).sum()
        return pd.Series(values)


def backtest(strategy, funds, out, capital, *flags):
    outcome = qlive("backtest", strategy, "--data", funds, "--capital", capital, "--out", out, *flags)
    outcome.succeeded()
    report = pd.read_csv(out / "report.csv", index_col="date", parse_dates=True)
    fills = pd.read_csv(out / "fills.csv", parse_dates=["date"]).assign(value=lambda it: it.price * it.quantity)
    totals = fills.groupby(["date", "instrument"])[["value", "quantity"]].sum()
    return outcome, report, (totals["value"] / totals["quantity"]).unstack()


@pytest.mark.slow
def test_the_etf_rotation_equals_pandas_through_splits_and_dividends(fixtures, funds, tmp_path):
    _, report, prices = backtest(EXAMPLES / "etf_rotation.yaml", funds, tmp_path / "out", 1_000_000)
    market = Market(fixtures / "cn-funds")
    universe = yaml.safe_load((EXAMPLES / "etf_rotation.yaml").read_text())["universe"]
    momentum = market.adjusted[universe] / market.adjusted[universe].shift(20) - 1

    def weights_of(signal_day, day):
        if day != report.index[0] and signal_day.to_period("W") == day.to_period("W"):
            return None
        best = momentum.loc[signal_day].dropna().nlargest(2)
        return pd.Series(0.475, index=best[best >= 0].index, dtype=float)

    expected = market.account(1_000_000, report.index, weights_of, prices)
    assert len(report) > 1300
    assert np.abs(report["account"] / expected - 1).max() < 0.002

    held = pd.read_csv(tmp_path / "out/positions.csv", parse_dates=["date"]).pivot(index="date", columns="instrument")
    held = held["amount"].reindex_like(market.close).shift() > 0
    assert (held & (market.ratio != 1)).sum().sum() >= 2 and (held & (market.dividend > 0)).sum().sum() >= 2


def test_the_table_of_weights_equals_pandas(fixtures, funds, tmp_path):
    flags = ["--end", "2025-07-31"]
    outcome, report, prices = backtest(EXAMPLES / "weights.csv", funds, tmp_path / "out", 2_000_000, *flags)
    table = pd.read_csv(EXAMPLES / "weights.csv", parse_dates=["date"])
    by_day = {date: rows.set_index("instrument")["weight"] for date, rows in table.groupby("date")}
    expected = Market(fixtures / "cn-funds").account(2_000_000, report.index, lambda day, _: by_day.get(day), prices)
    assert str(report.index[0].date()) == "2025-01-02" and "as unproved" in outcome.text
    assert np.abs(report["account"] / expected - 1).max() < 0.0005
    assert report["value"].iloc[0] / report["account"].iloc[0] == pytest.approx(0.8, abs=0.01)


def test_the_python_class_holds_the_funds_above_their_mean(fixtures, funds, tmp_path, monkeypatch):
    require_modules("grpc")
    monkeypatch.setenv("QLIVE_PYTHON", sys.executable)
    flags = ["--start", "2025-01-02", "--end", "2025-03-31"]
    outcome, _, _ = backtest(EXAMPLES / "trend.py", funds, tmp_path / "out", 1_000_000, *flags)
    assert "as backtested" in outcome.text
    universe = ["SH510300", "SH510500", "SH510880", "SH513100", "SH518880", "SZ159928"]
    close = Market(fixtures / "cn-funds").adjusted.loc[:"2025-03-28", universe].tail(60)
    positions = pd.read_csv(tmp_path / "out/positions.csv").query("date == '2025-03-31'")
    assert 0 < len(positions) < 6 and set(positions["instrument"]) == set(close.columns[close.iloc[-1] > close.mean()])


@pytest.mark.parametrize(
    ("change", "is_valid"),
    [
        ({}, True),
        ({"band": 0.01, "least_order_value": 0, "trade_at": "close", "schedule": "monthly"}, True),
        ({"portfolio": {"rule": "optimiser", "max_weight": 0.5, "ic": 0.1, "slippage": 0, "risk_aversion": 5}}, True),
        ({"band": 2}, False),
        ({"schedule": "hourly"}, False),
        ({"portfolio": {"rule": "top"}}, False),
        ({"portfolio": {"rule": "top", "count": 1, "max_weight": 0.1}}, False),
        ({"weights": "weights.csv"}, False),
        ({"colour": "red"}, False),
    ],
)
def test_the_schema_and_qlive_agree(change, is_valid, funds, tmp_path):
    strategy = yaml.safe_load((EXAMPLES / "etf_rotation.yaml").read_text()) | change
    (tmp_path / "strategy.yaml").write_text(yaml.safe_dump(strategy))
    flags = ["--data", funds, "--capital", 100_000, "--start", "2026-08-03", "--out", tmp_path / "out"]
    outcome = qlive("backtest", tmp_path / "strategy.yaml", *flags)
    outcome.succeeded() if is_valid else outcome.ended(2, "strategy.yaml, at ")
    assert jsonschema.Draft202012Validator(SCHEMA).is_valid(strategy) == is_valid


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.name)
def test_each_example_fits_the_schema(path):
    jsonschema.validate(yaml.safe_load(path.read_text()), SCHEMA)

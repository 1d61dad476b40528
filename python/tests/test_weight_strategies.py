"""Exports real runs of `WeightStrategyBase` subclasses, and holds qlive's targets against Qlib's own backtest."""

import json
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import weight_runs
from support import Outcome, edit, listed, qlive, qlive_binary, read_json, require_modules, run_demo, simulated_daemon

from qlive._factors import provider
from qlive._retrain import cli as retrain_cli
from qlive.strategy_api import Day

require_modules("qlib", "lightgbm", "grpc", "cvxpy", "ecos")
pytestmark = pytest.mark.slow

CAPITAL = 2_000_000
LOGGED = """

class Logged(Exported):
    def targets(self, day):
        import json

        targets = super().targets(day)
        with open({path!r}, "a") as log:
            print(json.dumps([str(day.trade_date.date()), targets, day.positions["weight"].to_dict()]), file=log)
        return targets
"""


@pytest.fixture(scope="module")
def data(market, tmp_path_factory):
    """The runs add the index's weights to it."""
    return shutil.copytree(market, tmp_path_factory.mktemp("weights") / "data")


@pytest.fixture(scope="module")
def runs(data):
    folder = data.parent / "runs"
    trained = subprocess.run([sys.executable, weight_runs.__file__, data, folder], capture_output=True, text=True)
    assert trained.returncode == 0, trained.stderr[-4000:]
    return folder


@pytest.fixture(autouse=True)
def this_python(monkeypatch):
    monkeypatch.setenv("QLIVE_PYTHON", sys.executable)


def backtest(folder, data, *flags):
    out = folder.with_name("backtest")
    outcome = qlive("backtest", folder, "--data", data, "--capital", CAPITAL, "--out", out, *flags)
    return Outcome(outcome.code, outcome.text, out)


def decisions(folder, data, *flags):
    """Returns the targets and the weights held by trade day, from the first of the backtest's passes."""
    log = folder.with_name("targets.jsonl")
    with (folder / "strategy.py").open("a") as code:
        code.write(LOGGED.format(path=str(log)))
    backtest(folder, data, *flags).succeeded("ADMITTED as backtested")
    found = {}
    for day, targets, held in map(json.loads, log.read_text().splitlines()):
        found.setdefault(pd.Timestamp(day), (pd.Series(targets, dtype=float), pd.Series(held, dtype=float)))
    return found


def assert_qlib_bought(folder, data, targets_by_day, sized_on_the_day=False):
    """Qlib's holdings after each day are its targets to within a lot, but for the stocks that it could not trade."""
    bars = provider.read(data, ["close", "factor", "change"]).astype(float)
    close, factor, change = (bars[name].unstack() for name in bars)
    amounts = pd.read_csv(folder / "positions.csv", parse_dates=["date"]).set_index(["date", "instrument"])["amount"]
    equity = pd.read_csv(folder / "report.csv", parse_dates=True, index_col="date")["account"].shift()
    compared = 0
    for day, targets in targets_by_day.items():
        price = (close if sized_on_the_day else close.ffill().shift()).loc[day]
        names = targets.index.union(amounts[day].index)
        names = names[close.loc[day, names].notna() & (change.loc[day, names].abs() < 0.095)]
        held = (amounts[day].reindex(names, fill_value=0) * price[names]) / equity[day]
        lot = 100 / factor.loc[day, names] * price[names] / equity[day]
        assert ((held - targets.reindex(names, fill_value=0)).abs() <= lot).all(), (day, held, targets)
        compared += len(names)
    assert compared >= 4 * len(targets_by_day) > 0


def test_six_lines_give_the_targets_of_qlib_on_every_day_and_trade_in_the_daemon(runs, data, export, tmp_path):
    workspace = shutil.copytree(runs / "six_lines", tmp_path / "workspace")
    folder = export(workspace).succeeded("weights of Qlib's backtest in its first 20", "next: qlive backtest")
    shutil.rmtree(workspace)
    qlive("import", folder, "--out", tmp_path / "bundle").ended(2, "qlive backtest")
    found = decisions(folder, data)
    # The last evening decides for a day after the backtest.
    del found[pd.Timestamp("2026-09-01")]
    assert len(found) == 43
    assert_qlib_bought(folder, data, {day: targets for day, (targets, _) in found.items()})

    home = run_demo(tmp_path / "home", 3, "--bundle", tmp_path / "backtest/bundle", "--data", data)
    columns = ["date", "instrument", "side", "quantity", "price"]
    traded = pd.DataFrame(listed(home, "fills"))[columns].astype({"price": float})
    tested = pd.read_csv(tmp_path / "backtest/fills.csv").query("date <= '2026-07-03'")[columns]
    assert len(traded) >= 10 and traded.to_numpy().tolist() == tested.to_numpy().tolist()


def test_enhanced_indexing_starts_as_in_qlib_and_goes_on_from_the_real_book(runs, data, export, tmp_path):
    workspace = shutil.copytree(runs / "indexing", tmp_path / "workspace")
    folder = export(workspace).succeeded("weights of Qlib's backtest in its first 20")
    (first_day, (first_targets, _)), *later = decisions(folder, data, "--end", "2026-07-31").items()
    assert_qlib_bought(folder, data, {first_day: first_targets})
    assert first_targets.sum() == pytest.approx(0.9)
    # The optimiser may turn over 0.3 of what it invests. That bound is reached only if it starts from this very book.
    turnover = pd.Series([targets.sub(held, fill_value=0).abs().sum() / 0.9 for _, (targets, held) in later])
    assert turnover.median() == pytest.approx(0.3, abs=1e-3)

    shutil.rmtree(workspace / "risk/20260703")
    outcome = backtest(folder, data)
    assert outcome.code != 0 and f"no risk model for 2026-07-03; write it to {workspace}/risk/20260703" in outcome.text


def test_a_strategy_gets_the_fields_the_history_and_the_modules_that_it_reads(runs, data, export):
    folder = export(runs / "calm").succeeded("weights of Qlib's backtest in its first 12")
    text = (folder / "strategy.py").read_text()
    assert "'high', 'low'" in text and "lookback = 120" in text and "COUNT = 5" in text
    first_day, (targets, _) = next(iter(decisions(folder, data, "--end", "2026-07-03").items()))
    assert_qlib_bought(folder, data, {first_day: targets}, sized_on_the_day=True)
    assert targets.sum() == pytest.approx(0.95 / 1.0015)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("weekly", "Qlib deals a week on its last day"),
        ("remembers", "remembers earlier days"),
        ("counts_steps", "not from the number of the step"),
        ("own_orders", "makes its own orders"),
        ("times", "reads SH000999, and qlive sends only"),
    ],
)
def test_what_would_not_be_the_same_is_refused(name, cause, runs, export):
    export(runs / name).ended(2, "`qlive backtest` would refuse", cause)


def test_enhanced_indexing_is_refused_without_its_solver(runs, export, monkeypatch):
    monkeypatch.setattr("cvxpy.installed_solvers", lambda: ["CLARABEL"])
    export(runs / "indexing").ended(2, "pip install ecos")


def test_a_forced_export_is_still_refused_by_the_program(runs, data, export):
    backtest(export(runs / "remembers", "--force").succeeded("will refuse"), data).ended(2, "Remembers")


def test_a_strategy_that_saw_the_trade_day_is_exported_with_a_warning(runs, export):
    export(runs / "peeks").succeeded("warning: Peeks differs from Qlib's backtest", "asks about the trade day")


def test_retraining_proves_the_export_with_a_backtest(runs, data, export, capfd, tmp_path):
    home, out = tmp_path / "home", tmp_path / "new"
    folder = export(runs / "six_lines").succeeded()
    edit(folder / "strategy.py", "lookback = 60", "lookback = 30")
    with simulated_daemon(home, data):
        terms = ["--name", "alpha", "--capital", CAPITAL, "--venue", "paper", "--stage", "advice"]
        qlive("deploy", folder, *terms, "--home", home).succeeded()
        flags = ["--home", home, "--out", out, "--qlive", qlive_binary(), "--workspace", runs / "six_lines"]
        code = retrain_cli.main(["alpha", *map(str, flags)])
        printed = capfd.readouterr()
        Outcome(code, "".join(printed)).succeeded("under the exchange rules", "by hand is not carried over")
        assert read_json(out / "certificate/parity.json")["kind"] == "backtested"
        assert read_json(out / "comparison.json")["rank_correlation"] < 0.99
        qlive(*shlex.split(printed.out.splitlines()[-1])[1:]).succeeded()
        assert listed(home, "status")[0]["bundle"] == (out / "certificate/bundle/bundle.sha256").read_text().strip()


def test_retraining_does_not_replace_a_rule_of_the_users_own(runs, data, export, capfd, tmp_path):
    export(runs / "six_lines").succeeded()
    (tmp_path / "own.yaml").write_text("scores: export\nportfolio: {rule: top, count: 5}\n")
    with simulated_daemon(tmp_path / "home", data):
        terms = ["--name", "alpha", "--capital", CAPITAL, "--venue", "paper", "--stage", "advice"]
        qlive("deploy", tmp_path / "own.yaml", *terms, "--home", tmp_path / "home").succeeded()
        flags = ["--home", tmp_path / "home", "--out", tmp_path / "new", "--qlive", qlive_binary()]
        assert retrain_cli.main(["alpha", *map(str, flags)]) == 2
    assert "a strategy of your own" in capfd.readouterr().err


def decide(body, **settings):
    """Runs a strategy with this body on ten days of three stocks. B is at its limit, and C is held and suspended."""
    from qlive.qlib_weights import QlibWeightStrategy

    days = pd.bdate_range(end="2026-07-03", periods=10)
    close = pd.DataFrame({name: np.arange(11.0, 21.0) for name in "ABC"}, days)
    close.loc[days[-1], "C"] = np.nan
    bars = {"close": close, "volume": close, "factor": close * 0 + 2, "change": close * 0 + [0.01, 0.1, 0]}
    held = {"quantity": 100, "price": 9.5, "value": 950.0, "weight": 0.095, "opened_on": days[-3]}
    positions = pd.DataFrame([held], ["C"])
    scores = pd.Series(1.0, list("ABC"))
    day = Day(days[-1], pd.Timestamp("2026-07-06"), bars, list("ABC"), scores, positions, pd.DataFrame(), 9050.0, 1e4)
    source = f"""
from qlib.contrib.strategy import WeightStrategyBase
from qlib.data import D

class Own(WeightStrategyBase):
    def generate_target_weight_position(self, score, current, trade_start_time, trade_end_time):
        step, today, exchange = (trade_start_time, trade_end_time), "2026-07-03", self.trade_exchange
        return {body}
"""
    attributes = {"qlib_class": "own.Own", "modules": {"own": source}, "lookback": 10, "qlib_kwargs": settings}
    return type("Exported", (QlibWeightStrategy,), attributes)().targets(day)


@pytest.mark.parametrize(
    ("body", "targets"),
    [
        ("None", None),
        ("{}", {}),
        ("dict(A=0.2, B=0.2, C=0.2, Z=0.2)", {"A": 0.1, "C": 0.1}),
        ("current.get_stock_weight_dict()", {"C": 0.0475}),
        ("{'A': current.get_stock_amount('C') / 100, 'C': current.get_stock_count('C', 'day')}", {"A": 0.25, "C": 1.5}),
        ("{'A': exchange.get_close('A', *step) / 100}", {"A": 0.1}),
        ("{'A': sum(exchange.is_stock_tradable(name, *step) for name in 'ABC') / 10}", {"A": 0.1}),
        ("{'A': len(D.features(['A'], ['$close'], today, '2030-01-01'))}", {"A": 0.5}),
        ("{'A': D.features(['A'], ['Ref($close,-1)'], today, today).count().sum()}", {}),
        ("{'A': D.features(['A'], ['Mean($close,5)'], today, today).iloc[0, 0] / 100}", {"A": 0.09}),
    ],
)
def test_the_strategy_knows_its_book_and_nothing_past_the_signal_day(body, targets):
    assert decide(body, risk_degree=0.5) == (targets and pytest.approx(targets))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("D.features(['A'], ['$open'], today, today)", "add 'open' to `fields`"),
        ("D.features(['A'], ['Mean($close,30)'], today, today)", "raise `lookback`"),
        ("exchange.get_volume('A', '2026-01-05', today)", "raise `lookback`"),
        ("D.features(D.instruments('csi300'), ['$close'], today, today)", "members of csi300"),
        ("self.signal.get_signal('2026-07-02', today)", "only the signal day's"),
    ],
)
def test_data_that_was_not_sent_is_an_error_and_not_a_gap(body, cause):
    with pytest.raises(LookupError, match=cause):
        decide(body)

"""Real Qlib runs of tree models, filters, rolling tasks and longer steps: exported, proved, and traded."""

import os
import pickle
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import edit, listed, parity, qlive, qlive_binary, read_json, require_modules, run_demo

require_modules("qlib")

from qlive._export import refusals  # noqa: E402

DAYS = 40


def proved(folder, market):
    verdict = parity(folder, market)
    assert verdict["pass"], verdict["first_divergence"]
    compared = {check["layer"]: check["compared"] for check in verdict["checks"] if check["basis"] == "end_to_end"}
    assert compared["scores"] == len(pd.read_parquet(folder / "pred.parquet"))
    assert compared["orders"] >= len(pd.read_csv(folder / "orders.csv")) > 0
    return verdict


def require_trades_like_its_replay(folder, market, least_fills):
    home = run_demo(folder.with_name("home"), DAYS, "--bundle", folder, "--data", market)
    instance, daemon = listed(home, "status")
    out = folder.with_name("replay")
    flags = ["--rules", "exchange", "--end", daemon["engine_time"][:10], "--out", out]
    qlive("replay", folder, "--data", market, *flags).succeeded()
    kinds = {"date": str, "instrument": str, "side": str, "quantity": int, "price": float, "fees": float}
    traded = pd.DataFrame(listed(home, "fills"))[list(kinds)].astype(kinds)
    assert len(traded) >= least_fills
    pd.testing.assert_frame_equal(traded, pd.read_csv(out / "fills.csv")[list(kinds)].astype(kinds), check_exact=True)
    assert float(instance["equity"]) == pd.read_csv(out / "report.csv")["account"].iloc[-1]


def changed_task(source, tmp_path, change):
    folder = shutil.copytree(source, tmp_path / "changed")
    [path] = folder.glob("mlruns/*/*/artifacts/task")
    task = pickle.loads(path.read_bytes())
    change(task["record"][1]["kwargs"]["config"])
    path.write_bytes(pickle.dumps(task))
    return folder


@pytest.mark.parametrize("name", ["xgboost", "catboost", "ensemble", "filtered", "rolling_module"])
def test_a_real_run_passes_parity_and_trades_like_its_replay(more_runs, market, export, name):
    folder = export(more_runs / name).succeeded("reproduce")
    assert not (folder / "tables.json").exists()
    assert proved(folder, market)["kind"] == "reproduced"
    require_trades_like_its_replay(folder, market, least_fills=DAYS)


def test_a_weekly_run_passes_parity_and_trades_like_its_replay(more_runs, market, export):
    folder = export(more_runs / "weekly").succeeded()
    assert set(pd.to_datetime(pd.read_csv(folder / "orders.csv")["date"]).dt.day_name()) == {"Monday"}
    proved(folder, market)
    require_trades_like_its_replay(folder, market, least_fills=10)


def test_a_monthly_run_passes_parity(more_runs, market, export):
    folder = export(more_runs / "monthly").succeeded()
    assert pd.read_csv(folder / "report.csv")["date"].tolist() == ["2026-07-01", "2026-08-03"]
    proved(folder, market)


def test_an_ensemble_keeps_each_members_weight_and_features(more_runs, export):
    members = read_json(export(more_runs / "ensemble").succeeded() / "model.json")["members"]
    assert [member["weight"] for member in members] == [1, 0.2, 0.3]
    assert len(members[1]["features"]) < len(members[0]["features"])


def test_a_subclass_of_lightgbms_model_passes_parity(more_runs, market, export):
    proved(export(more_runs / "subclass").succeeded(), market)


def test_the_filters_decide_which_stocks_are_scored(more_runs, market, export):
    folder = export(more_runs / "filtered").succeeded()
    edit(folder / "conf.yaml", "*0.97", "*0.99")
    assert not parity(folder, market)["pass"]


@pytest.mark.parametrize(("name", "own_processors"), [("rolling_tasks", 0), ("rolling_refitted", 2)])
def test_rolling_tasks_are_joined_and_backtested(more_runs, market, export, name, own_processors):
    export(more_runs / name).ended(2, "3 runs finished", "--rolling")
    folder = export(more_runs / name, "--rolling").succeeded("3 models")
    periods = read_json(folder / "model.json")["periods"]
    assert [period["first_day"] for period in periods] == ["2026-07-01", "2026-07-22", "2026-08-12"]
    assert all(period["fitted_until"] < period["first_day"] for period in periods)
    assert len(list(folder.glob("periods/*/processors.json"))) == own_processors
    proved(folder, market)


def test_each_refusal_of_a_rolling_run_names_the_way_on(more_runs, export, tmp_path):
    folder = shutil.copytree(more_runs / "rolling_module", tmp_path / "run")
    [joined] = [path.parents[1] for path in folder.glob("mlruns/*/*/params/exp_name")]
    periods = [path.parents[1] for path in folder.glob("mlruns/*/*/artifacts/task")]
    export(periods[0]).ended(2, f"one period of a rolling run; export {joined}")
    export(folder, "--rolling").ended(2, "leave the flag out")
    (folder / "conf.yaml").rename(folder / "conf.txt")
    export(joined).ended(2, "conf_path with --workflow")
    shutil.rmtree(periods[0].parent)
    export(joined, "--workflow", folder / "conf.txt").ended(2, "put that experiment back")


def test_everything_that_parity_would_refuse_is_named_at_once(more_runs, export, tmp_path):
    def change(config):
        config["strategy"]["kwargs"]["method_buy"] = "random"
        config["backtest"]["exchange_kwargs"]["volume_threshold"] = ("current", "$volume")

    folder = changed_task(more_runs / "xgboost", tmp_path, change)
    export(folder).ended(2, "method_buy: random", "use top", "volume_threshold", "leave it out", "--force")
    forced = export(folder, "--force").succeeded("will refuse")
    qlive("import", forced, "--out", tmp_path / "bundle").ended(2, "method_buy")


def test_a_feature_that_looks_ahead_is_refused_in_any_form(more_runs, export):
    for flags in ([], ["--score-table"]):
        export(more_runs / "peeking", *flags).ended(2, "feature ROC5: Ref($close,-1)/$close looks ahead")


def test_a_processor_that_was_fitted_on_test_days_is_warned_of_and_fails_the_gate(more_runs, market, export):
    folder = export(more_runs / "overlapping").succeeded("learned from days up to 2026-07-15")
    assert "no_look_ahead" in parity(folder, market)["failed_gates"]


def test_the_program_on_the_path_has_the_last_word(more_runs, export, tmp_path, monkeypatch):
    folder = changed_task(more_runs / "xgboost", tmp_path, lambda config: config["strategy"]["kwargs"].update(topk=0))
    monkeypatch.setenv("PATH", str(Path(qlive_binary()).parent), prepend=os.pathsep)
    export(folder).ended(2, "would refuse", "topk")


EXECUTOR = {"class": "SimulatorExecutor"}
# Each row is a section of the backtest's settings, what is put into it, and whether qlive takes that.
SETTINGS = [
    ("strategy", {"class": "Mine"}, False),
    ("strategy.kwargs", {"method_sell": "random"}, False),
    ("strategy.kwargs", {"momentum": 1}, False),
    ("strategy.kwargs", {"hold_thresh": 2, "only_tradable": True, "momentum": None}, True),
    ("", {"executor": {"class": "NestedExecutor"}}, False),
    ("", {"executor": EXECUTOR | {"kwargs": {"time_per_step": "30min"}}}, False),
    ("", {"executor": EXECUTOR | {"kwargs": {"trade_type": "parallel"}}}, False),
    ("", {"executor": EXECUTOR | {"kwargs": {"settle_type": "cash"}}}, False),
    ("", {"executor": EXECUTOR | {"kwargs": {"time_per_step": "1day", "verbose": True}}}, True),
    ("backtest", {"pos_type": "InfPosition"}, False),
    ("backtest", {"account": {"cash": 1e6, "SH609900": 100}}, False),
    ("backtest", {"account": {"cash": 1e6}}, True),
    ("backtest.exchange_kwargs", {"limit_threshold": ["$change>0.09", "$change<-0.09"]}, False),
    ("backtest.exchange_kwargs", {"deal_price": "($open+$close)/2"}, False),
    ("backtest.exchange_kwargs", {"freq": "1min"}, False),
    ("backtest.exchange_kwargs", {"deal_price": ["$open", "vwap"], "trade_unit": None, "impact_cost": 0.1}, True),
]


def test_the_early_refusals_agree_with_the_program(more_runs, export, tmp_path):
    folder = export(more_runs / "xgboost").succeeded()
    original = (folder / "conf.yaml").read_text()
    for number, (section, settings, is_taken) in enumerate(SETTINGS):
        config = yaml.safe_load(original)
        place = config["task"]["record"][1]["kwargs"]["config"]
        for key in filter(None, section.split(".")):
            place = place[key]
        place.update(settings)
        (folder / "conf.yaml").write_text(yaml.safe_dump(config))
        qlive("import", folder, "--out", tmp_path / str(number)).ended(0 if is_taken else 2)
        assert (refusals.of_workflow(config, config["task"], gives_weights=False) == []) == is_taken, settings

"""Retrains a running instance with the real `qrun`, and moves workflows' dates."""

import shlex

import pandas as pd
import pytest
import yaml
from research_runs import workflow
from support import Outcome, listed, qlive, qlive_binary, read_json, simulated_daemon

from qlive import _expressions
from qlive._errors import BadInput
from qlive._retrain import cli, dates

CALENDAR = pd.bdate_range("2026-01-01", "2026-12-31")


@pytest.fixture
def retrain(capfd, tmp_path):
    def run(*arguments):
        flags = ["--home", tmp_path / "home", "--out", tmp_path / "new", "--qlive", qlive_binary()]
        code = cli.main(list(map(str, [*flags, *arguments])))
        return Outcome(code, "".join(capfd.readouterr()), tmp_path / "new")

    return run


@pytest.fixture
def task():
    return yaml.safe_load(yaml.safe_dump(workflow("linear", "data")["task"]))


def moved(task, calendar=CALENDAR, test_days=None):
    new = dates.applied(task, dates.latest(task, calendar, test_days, None, "conf.yaml"), calendar, "conf.yaml")
    return new["dataset"]["kwargs"], new["record"][1]["kwargs"]["config"]["backtest"]


def test_one_command_retrains_and_a_person_replaces(more_runs, market, export, retrain, tmp_path):
    home = tmp_path / "home"
    with simulated_daemon(home, market):
        settings = ["--name", "alpha", "--capital", 2_000_000, "--venue", "paper", "--stage", "advice"]
        qlive("deploy", export(more_runs / "filtered").succeeded(), *settings, "--home", home).succeeded()
        before = listed(home, "status")[0]["bundle"]
        retrain("beta").ended(2, "it runs alpha")
        assert not retrain("alpha", "--dry-run").succeeded("test 2026-12-02 to 2026-12-31").exists()

        outcome = retrain("alpha")
        out = outcome.succeeded("Nothing was replaced", "rank IC")
        assert listed(home, "status")[0]["bundle"] == before
        assert read_json(out / "bundle/manifest.json")["research"]["fitted_until"] == "2026-11-30"
        verdict = read_json(out / "certificate/parity.json")
        assert verdict["admitted"] and verdict["unchecked_gates"] == []
        compared = read_json(out / "comparison.json")
        # Parity gives the return of trading's own ranking only where a tie makes it differ from the run's.
        run_return = pd.read_csv(out / "export/report.csv")["account"].iloc[-1] / 2_000_000 - 1
        expected = verdict["own_ranking"]["replay_return"] if verdict["own_ranking"] else run_return
        assert compared["retrained"]["return"] == pytest.approx(expected)
        assert compared["running"]["scored_days"] == compared["retrained"]["scored_days"] >= 20
        assert compared["rank_correlation"] < 0.99

        qlive(*shlex.split(outcome.text.splitlines()[-1])[1:]).succeeded()
        assert listed(home, "status")[0]["bundle"] == (out / "bundle/bundle.sha256").read_text().strip() != before
    retrain("alpha", "--out", tmp_path / "again").ended(2, "no later ones")


def test_the_periods_end_with_the_data_and_no_label_reaches_into_the_next(task):
    dataset, backtest = moved(task)
    assert dataset["segments"] == {
        "train": ["2026-08-03", "2026-10-30"],
        "valid": ["2026-11-03", "2026-11-30"],
        "test": ["2026-12-02", "2026-12-31"],
    }
    handler = dataset["handler"]["kwargs"]
    assert (handler["start_time"], handler["end_time"]) == ("2026-03-02", "2026-12-31")
    assert handler["infer_processors"][0]["kwargs"]["fit_end_time"] == "2026-10-30"
    assert (backtest["start_time"], backtest["end_time"]) == ("2026-12-02", "2026-12-30")


def test_a_longer_label_widens_the_gap_and_a_filter_goes_on(task):
    loader = task["dataset"]["kwargs"]["handler"]["kwargs"]["data_loader"]["kwargs"]
    loader["config"]["label"][0] = ["Ref($close, -6)/Ref($close, -1) - 1"]
    loader["filter_pipe"] = [{"filter_end_time": "2026-08-31"}, {"filter_end_time": "2026-04-01"}]
    del task["dataset"]["kwargs"]["segments"]["valid"]
    dataset, _ = moved(task)
    assert dataset["segments"]["train"][1] == "2026-11-24" and "valid" not in dataset["segments"]
    filters = dataset["handler"]["kwargs"]["data_loader"]["kwargs"]["filter_pipe"]
    assert [entry["filter_end_time"] for entry in filters] == [None, "2026-04-01"]


@pytest.mark.parametrize(("step", "end"), [("week", "2026-12-25"), ("1month", "2026-11-30")])
def test_a_backtest_ends_one_step_before_the_data(task, step, end):
    task["record"][1]["kwargs"]["config"]["executor"] = {"kwargs": {"time_per_step": step}}
    assert moved(task)[1]["end_time"] == end


def test_too_little_data_is_refused(task):
    with pytest.raises(BadInput, match="no days to train on"):
        moved(task, test_days=5000)
    with pytest.raises(BadInput, match="no later ones"):
        moved(task, CALENDAR[CALENDAR < "2026-07-20"])


@pytest.mark.parametrize(
    ("expression", "days"),
    [("Ref($close, -2)/Ref($close, -1) - 1", 2), ("Mean(Ref(Ref($a,-1),-5),3)", 6), ("Ref(Ref($a,-1),3)", 0), ("(", 0)],
)
def test_how_far_an_expression_looks_ahead(expression, days):
    assert _expressions.days_ahead(expression) == days

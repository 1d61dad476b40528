"""A model with no export is scored each evening from the run's own pickle."""

import shutil
import sys
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import yaml
from support import Outcome, eventually, imported, listed, parity, qlive, read_json, run_workflow, simulated_daemon

from qlive._export import cli as export_cli
from qlive._nightly import cli
from qlive._saved_model import past_data

DAY = "2026-09-01"


@pytest.fixture(scope="module")
def own(more_runs, tmp_path_factory):
    """The model and a processor are the user's own code, and the workspace is gone after the export."""
    folder = tmp_path_factory.mktemp("own")
    workspace = shutil.copytree(more_runs / "own", folder / "workspace")
    assert export_cli.main([str(workspace), "--out", str(folder / "export"), "--score-table"]) == 0
    shutil.rmtree(workspace)
    return imported(folder / "export")


@pytest.fixture
def nightly(capfd, tmp_path):
    def run(*arguments):
        code = cli.main(["--tables", str(tmp_path / "written"), *map(str, arguments)])
        return Outcome(code, "".join(capfd.readouterr()), tmp_path / "written")

    return run


def test_a_network_that_reads_the_whole_day_is_proved_from_its_pickle(more_runs, market, export):
    export(more_runs / "gats").ended(2, "depends on the other rows", "--score-table")
    folder = export(more_runs / "gats", "--score-table").succeeded("the saved model reproduces 564 scores")
    verdict = parity(folder, market)
    assert verdict["pass"] and verdict["kind"] == "reproduced"


def test_rehearsed_evenings_give_the_scores_of_a_longer_run(own, more_runs, market, nightly, tmp_path):
    period = ["--day", "2026-09-04", "--until", "2026-09-07"]
    written = nightly(own, "--data", market, "--rehearse", *period).succeeded("checked against the run's own")
    longer = tmp_path / "longer"
    longer.mkdir()
    shutil.copy(more_runs / "own/own_models.py", longer)
    config = yaml.safe_load((more_runs / "own/conf.yaml").read_text())
    dataset = config["task"]["dataset"]["kwargs"]
    dataset["handler"]["kwargs"]["end_time"] = dataset["segments"]["test"][1] = "2026-09-30"
    del config["task"]["record"][1]
    (longer / "conf.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    run_workflow(longer, "conf.yaml")
    expected = pd.read_pickle(next(longer.glob("mlruns/*/*/artifacts/pred.pkl"))).iloc[:, 0]
    paths = sorted(written.glob("*/*.csv"))
    assert [path.stem for path in paths] == ["2026-09-04", "2026-09-07"]
    for path in paths:
        table = pd.read_csv(path, index_col="instrument")
        assert len(table) > 1 and set(table["available_at"]) == {f"{path.stem}T15:05:00+08:00"}
        assert table["value"].to_dict() == pytest.approx(expected.loc[path.stem].to_dict(), rel=1e-9)


def test_a_daemon_on_a_simulated_clock_starts_the_evening_and_plans_from_its_scores(own, market, tmp_path):
    home = tmp_path / "home"
    program = [sys.executable, "-c", "from qlive._nightly.cli import main; exit(main())"]
    with simulated_daemon(home, market, nightly=program) as serve:
        settings = ["--name", "own", "--capital", 2_000_000, "--venue", "paper", "--stage", "advice"]
        qlive("deploy", own, *settings, "--home", home).succeeded()
        serve(DAY, DAY)
        eventually(lambda: any(home.glob(f"tables/*/{DAY}.csv")), home / "log")
        # The daemon looks for the table again when its clock moves.
        serve(DAY, "2026-09-02")
        plans = {plan["signal_date"]: plan for plan in listed(home, "plans")}
    [table] = home.glob(f"tables/*/{DAY}.csv")
    best = pd.read_csv(table, index_col="instrument")["value"].nlargest(4)
    assert [line["instrument"] for line in plans[DAY]["lines"]] == list(best.index)


def test_late_or_changed_data_gives_no_scores(own, market, nightly, tmp_path, monkeypatch):
    monkeypatch.setattr(cli, "now", lambda: datetime.fromisoformat(f"{DAY}T18:00:00+08:00"))
    nightly(own, "--once").ended(2, "give --data")
    late = past_data.until(market, pd.Timestamp("2026-08-31"), tmp_path / "late")
    nightly(own, "--data", late, "--once").ended(3, f"does not have {DAY}")
    changed = past_data.until(market, pd.Timestamp(DAY), tmp_path / "changed")
    for path in changed.glob("features/*/high.day.bin"):
        values = np.fromfile(path, "<f4")
        values[1:] *= 1.5
        values.tofile(path)
    outcome = nightly(own, "--data", changed, "--once")
    outcome.ended(1, "no longer gives", "the research had")
    assert not list(outcome.out.glob("*/*"))


def test_an_edited_pickle_is_not_loaded(own, market, nightly, tmp_path):
    edited = shutil.copytree(own, tmp_path / "edited")
    [entry] = read_json(edited / "tables.json")["tables"].values()
    (edited / entry["saved_model"]).write_bytes(b"other")
    nightly(edited, "--data", market, "--rehearse", "--day", DAY).ended(2, "hash differs")


def test_a_rehearsal_writes_nothing_into_a_home_on_the_real_clock(own, market, nightly, tmp_path):
    qlive("init", "--home", tmp_path / "home", "--data", market).succeeded()
    nightly(own, "--tables", tmp_path / "home/tables", "--rehearse", "--day", DAY).ended(2, "real clock")
    assert not (tmp_path / "home/tables").exists()
    nightly(own, "--rehearse").ended(2, "--day")
    nightly(own, "--until", DAY).ended(2, "goes with --rehearse")
    nightly(own, "--rehearse", "--day", DAY, "--until", "2026-08-31").ended(2, "before --day")

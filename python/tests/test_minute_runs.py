"""Exports runs that Qlib really made on bars of minutes, and has the real `qlive parity` judge the result."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest
from support import edit, qlive, read_json, require_modules

require_modules("qlib", "lightgbm")

import minute_runs  # noqa: E402

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def runs(fixtures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("minute-runs")
    trained = subprocess.run([sys.executable, minute_runs.__file__, fixtures, folder], capture_output=True, text=True)
    assert trained.returncode == 0, trained.stderr[-4000:]
    return folder


@pytest.mark.parametrize("name", minute_runs.tasks())
def test_a_run_passes_parity_on_every_layer(runs, export, name):
    folder = export(runs / name / "mlruns").succeeded()
    orders = pd.read_csv(folder / "orders.csv", parse_dates=["date"])
    assert len(orders) > 30 and orders["date"].dt.time.nunique() >= 4
    data = ["--data", runs / name / "days", "--minutes", runs / name / "minutes"]
    outcome = qlive("parity", folder, *data, "--out", folder.with_name("dossier"))
    checks = read_json(folder.with_name("dossier") / "parity.json")["checks"]
    assert [check["result"] for check in checks] == ["equal"] * 7, outcome.text


def test_a_run_that_deals_on_other_bars_than_it_scores_is_refused(runs, export, tmp_path):
    folder = shutil.copytree(export(runs / "thirty/mlruns").succeeded(), tmp_path / "changed")
    edit(folder / "conf.yaml", "time_per_step: 30min", "time_per_step: 60min")
    qlive("import", folder, "--out", tmp_path / "bundle").ended(2, "time_per_step", "30min")

"""Exports runs that Qlib really made, and has the real `qlive parity` judge the result."""

import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from research_runs import EXPRESSIONS
from support import edit, factor_script, parity, qlive, read_json, require_modules

require_modules("onnx", "qlib", "torch")

import onnx  # noqa: E402


def copy_of(runs, name, tmp_path):
    return shutil.copytree(runs / name, tmp_path / name)


def artifacts(folder):
    return next(folder.glob("mlruns/*/*/artifacts"))


def require_parity(folder, market):
    verdict = parity(folder, market)
    assert verdict["pass"], verdict["first_divergence"]


def operators(folder):
    model = onnx.load(folder / "model.onnx")
    assert [entry.version for entry in model.opset_import] == [17]
    return [node.op_type for node in model.graph.node]


def test_alpha158_with_lightgbm_passes_parity(runs, market, export):
    folder = export(runs / "alpha158/mlruns").succeeded("158 features reproduce")
    assert list(read_json(folder / "features.json"))[:2] == ["KMID", "KLEN"]
    assert not list(folder.rglob("*.pkl")) and not (folder / "model.json").exists()
    assert list(pd.read_parquet(folder / "pred.parquet").columns) == ["date", "instrument", "score", "label"]
    assert len(pd.read_csv(folder / "orders.csv")) > 50
    require_parity(folder, market)


def test_a_nested_loader_gives_sorted_columns_fitted_values_and_a_static_table(runs, market, export):
    folder = export(runs / "static").succeeded("--table Mood=FILE")
    features, fitted = read_json(folder / "features.json"), read_json(folder / "processors.json")
    assert list(features) == list(fitted[2]["mean_train"]) == ["EMA9", "Mood", "ROC5", "VSTD"]
    assert fitted[3]["method"] == "robust"
    [(table_id, entry)] = read_json(folder / "tables.json")["tables"].items()
    assert features["Mood"] == f"Table('{table_id}')" and entry["values"] == "research"
    assert pd.read_parquet(folder / "features_sample.parquet").dtypes[["Mood", "ROC5"]].tolist() == ["f8", "f4"]
    require_parity(folder, market)


def test_the_manuals_steps_give_a_certified_instance(runs, market, tmp_path):
    page = (Path(__file__).resolve().parents[2] / "docs/paper.md").read_text(encoding="utf-8")
    steps = page.split("## Step by step")[1].split("```sh\n")[1].split("```")[0]
    # No gateway answers here, which `doctor` would report.
    commands = "qlive-export mlruns --out export\n" + steps.replace("qlive doctor\n", "")
    assert len(commands.splitlines()) == 6
    qlive("--version").succeeded()
    programs = [Path(os.environ["QLIVE_BINARY"]).parent, Path(sys.executable).parent, os.environ["PATH"]]
    environment = os.environ | {"DATA": str(market), "PATH": os.pathsep.join(map(str, programs))}
    # The daemon looks for its gateway at a port that this test holds.
    with socket.create_server(("127.0.0.1", 0)) as gateway:
        own_port = f"sed -i s/:7801/:{gateway.getsockname()[1]}/ qlive-home/qlive.yaml\nqlive run &"
        script = (
            f"set -e; trap 'kill $!' EXIT\n{commands.replace('qlive run &', own_port)}qlive status --json >status.json"
        )
        folder = copy_of(runs, "alpha158", tmp_path)
        done = subprocess.run(["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    instance = read_json(folder / "status.json")[0]
    assert (instance["stage"], instance["overridden_gates"]) == ("approve", []) and instance["certificate"]


def test_least_squares_on_collinear_features_is_allowed_its_own_rounding_and_no_more(runs, market, export):
    folder = export(runs / "collinear").succeeded()
    model = read_json(folder / "model.json")
    assert max(map(abs, model["coefficients"].values())) > 5
    require_parity(folder, market)
    changed = shutil.copytree(folder, folder.with_name("changed"))
    model["coefficients"]["KMID"] += 0.01
    (changed / "model.json").write_text(json.dumps(model))
    assert parity(changed, market)["first_divergence"]["layer"] == "scores"


def test_tanh_passes_parity(runs, market, export):
    require_parity(export(runs / "tanh").succeeded(), market)


def test_a_linear_model_in_an_sqlite_store_passes_parity(runs, market, export):
    folder = export(runs / "linear/mlflow.db").succeeded()
    assert list(read_json(folder / "model.json")["coefficients"]) == list(EXPRESSIONS)
    require_parity(folder, market)


@pytest.mark.parametrize(
    ("name", "operator", "sequence"),
    [("mlp", "Gemm", {}), ("gru_360", "GRU", {}), ("gru_ts", "GRU", {"steps": 8, "fill": "ffill+bfill"})],
)
def test_a_network_passes_parity(runs, market, export, name, operator, sequence):
    folder = export(runs / name).succeeded()
    assert read_json(folder / "model.json") == {"kind": "onnx", **sequence}
    assert operator in operators(folder)
    require_parity(folder, market)


def test_a_generated_network_on_generated_factors_passes_parity(runs, market, export):
    folder = export(runs / "general").succeeded("workspace-of-0", "workspace-of-1")
    tables = read_json(folder / "tables.json")
    assert tables["missing_together"] == ["Busy", "Momentum"] and "LSTM" in operators(folder)
    for table_id, entry in tables["tables"].items():
        assert entry["values"] == "recomputed" and (folder / entry["code"]).is_file()
        assert str(pd.read_parquet(folder / f"tables/{table_id}.parquet")["date"].min()) == "2026-06-24"
    require_parity(folder, market)


def test_factors_as_expressions_are_missing_together_as_in_the_research(runs, market, export):
    busy = "Busy=If(Count($volume,5)==5,$volume/Mean($volume,5),np.nan)"
    folder = export(runs / "generated", "--expression", busy, "--expression", "Momentum=$close/Ref($close,10)-1")
    assert list(read_json(folder.succeeded() / "features.json")) == [*EXPRESSIONS, "Momentum", "Busy"]
    sample = pd.read_parquet(folder.out / "features_sample.parquet")
    assert sample["Busy"].isna().any() and sample["Busy"].isna().equals(sample["Momentum"].isna())
    require_parity(folder.out, market)


def test_of_two_scripts_with_one_name_the_one_that_gives_the_research_values_is_taken(runs, export, tmp_path):
    for folder, days in (("right", 10), ("wrong", 9)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "factor.py").write_text(factor_script("Momentum", f"close / close.shift({days}) - 1"))
    flags = ["--factors", tmp_path / "wrong", "--factors", tmp_path / "right", "--static", "Busy"]
    folder = export(runs / "generated", *flags).succeeded()
    [code] = folder.glob("code/*.py")
    assert "shift(10)" in code.read_text()


def test_a_model_with_no_export_is_refused_and_then_exported_as_scores(runs, market, export):
    export(runs / "opaque").ended(2, "Opaque is not", "--score-table")
    # This model ranks over the whole test period.
    export(runs / "opaque", "--score-table").ended(1, "it looks ahead")
    folder = export(runs / "opaque", "--score-table", "--static", "score").succeeded("--table score=FILE")
    assert read_json(folder / "features.json") == {} and read_json(folder / "processors.json") == []
    assert (folder / f"tables/{read_json(folder / 'model.json')['table']}.parquet").is_file()
    require_parity(folder, market)


@pytest.mark.parametrize(
    ("name", "code", "cause"),
    [
        ("relative", 2, "depends on the other rows of its batch"),
        ("doubled", 1, "does not reproduce the run: on 2026-07-01"),
        ("clipping", 1, "feature ROC5"),
    ],
)
def test_code_that_computes_more_than_the_export_would_is_refused(runs, export, name, code, cause):
    export(runs / name).ended(code, cause, "--score-table")


def test_a_sale_that_the_indicator_lost_is_recovered(runs, export):
    orders = pd.read_csv(export(runs / "buys_back", "--force").succeeded() / "orders.csv")
    assert orders[orders["date"] == "2026-07-02"]["side"].tolist() == ["sell", "buy"]


def test_orders_that_cannot_be_recovered_are_left_out(runs, export, tmp_path):
    folder = copy_of(runs, "buys_back", tmp_path)
    path = artifacts(folder) / "portfolio_analysis/report_normal_1day.pkl"
    (pd.read_pickle(path) * 1.001).to_pickle(path)
    out = export(folder, "--force").succeeded("gives another report")
    assert (out / "positions.csv").exists() and not (out / "orders.csv").exists()


def test_data_revised_since_the_run_fails_the_check(runs, market, export, tmp_path):
    revised = shutil.copytree(market, tmp_path / "revised")
    path = revised / "features/sh609901/close.day.bin"
    values = np.fromfile(path, "<f4")
    values[1 + (market / "calendars/day.txt").read_text().split().index("2026-07-15")] *= 1.01
    values.tofile(path)
    export(runs / "linear", "--data", revised).ended(1, "on 2026-07-15 for SH609901", "--data")


def test_the_workflow_is_the_one_that_ran_and_not_the_file_as_it_is_now(runs, export, tmp_path):
    folder = copy_of(runs, "linear", tmp_path)
    edit(folder / "conf.yaml", "topk: 4", "topk: 9")
    before = sorted(folder.rglob("*"))
    workflow = yaml.safe_load((export(folder).succeeded(str(folder)) / "conf.yaml").read_text())
    assert workflow["task"]["record"][1]["kwargs"]["config"]["strategy"]["kwargs"]["topk"] == 4
    assert "exp_manager" not in workflow["qlib_init"] and sorted(folder.rglob("*")) == before
    export(folder, "--workflow", folder / "conf.yaml", out="other").ended(2, "leave out --workflow")


def test_a_run_that_recorded_no_task_takes_a_workflow_file(runs, export, tmp_path):
    folder = copy_of(runs, "linear", tmp_path)
    for name in ("task", "config", "dataset"):
        (artifacts(folder) / name).unlink()
    export(folder).ended(2, "--workflow")
    export(folder, "--workflow", folder / "conf.yaml").succeeded("reproduce")


def test_several_runs_are_listed_and_one_is_chosen(runs, export, tmp_path):
    folder = copy_of(runs, "tanh", tmp_path)
    run = artifacts(folder).parent
    shutil.copytree(run, run.with_name("second"))
    export(folder).ended(2, "2 runs finished", "--run", run.name, "second")
    export(folder, "--run", "none").ended(2, "0 runs")
    export(folder, "--run", "sec", out="chosen").succeeded("second")
    edit(run.with_name("second") / "meta.yaml", "status: 3", "status: 4")
    export(run.parent).succeeded(run.name)


def test_a_run_with_no_backtest_or_a_damaged_file_is_refused(runs, export, tmp_path):
    folder = artifacts(copy_of(runs, "linear", tmp_path))
    (folder / "pred.pkl").write_bytes((folder / "pred.pkl").read_bytes()[:500])
    export(folder).ended(2, "pred.pkl", "cannot be loaded")
    task = pickle.loads((folder / "task").read_bytes())
    (folder / "task").write_bytes(pickle.dumps(task | {"record": task["record"][:1]}))
    export(folder).ended(2, "no PortAnaRecord")


def test_a_folder_with_no_run_and_an_output_that_exists_are_refused(export, tmp_path):
    export(tmp_path / "nowhere").ended(2, "no such folder")
    export(tmp_path).ended(2, "no run with a pred.pkl")
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/notes.txt").write_text("mine")
    export(tmp_path, "--out", tmp_path / "kept").ended(2, "already exists")
    assert (tmp_path / "kept/notes.txt").read_text() == "mine"

"""Deliveries, against real Qlib and the recorded exchanges of the other tools."""

import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import yaml
from support import REPOSITORY, edit, listed, qlive, read_json, run_demo

KEY = "factor_hypothesis_specification"
PROMPTS = f"{KEY}: |-\n  Be brief {{{{ scenario }}}}.\n  [qlive] Old advice.\nother: |\n  因子: kept\n"


def deliver(home, target, *flags, out="out"):
    return qlive("deliver", target, home / "feedback.json", "--home", home, "--out", home / out, *flags)


def with_feedback(home):
    qlive("feedback", "demo", "--home", home, "--out", home / "feedback.json").succeeded()
    return home


@pytest.fixture(scope="module")
def traded(tmp_path_factory):
    """A run that was tested to the end of January, and has traded until April."""
    folder = tmp_path_factory.mktemp("traded")
    export, data = shutil.copytree(REPOSITORY / "demo/run", folder / "export"), folder / "data"
    qlive("data", "synthetic", "--out", data).succeeded()
    edit(export / "conf.yaml", "2026-12-30", "2026-01-30")
    edit(export / "conf.yaml", "../../target/synthetic-market", f"{data}\n  kernels: 1")
    return with_feedback(run_demo(folder / "home", 60, "--bundle", export, "--data", data))


@pytest.fixture
def home(traded, tmp_path):
    return shutil.copytree(traded, tmp_path / "home", ignore=shutil.ignore_patterns("tapes"))


def qrun(folder, name):
    shutil.rmtree(folder / "mlruns", ignore_errors=True)
    line = [sys.executable, "-m", "qlib.cli.run", name]
    done = subprocess.run(
        line, cwd=folder, capture_output=True, text=True, env=os.environ | {"MLFLOW_ALLOW_FILE_STORE": "true"}
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return pd.read_pickle(next(folder.glob("mlruns/**/report_normal_1day.pkl")))


def test_qlib_runs_the_workflow_at_the_measured_costs_and_on_rolled_dates(home):
    feedback = read_json(home / "feedback.json")
    feedback["cost_model"]["buy"]["slippage"]["value"] = 0.002
    (home / "feedback.json").write_text(json.dumps(feedback))
    deliver(home, "qlib").succeeded("simulated")
    report = qrun(home / "out", "conf.yaml")
    first = report[report.turnover > 0].iloc[0]
    assert first.cost / first.turnover == pytest.approx(feedback["cost_model"]["buy"]["fees"] + 0.002, abs=1e-6)
    assert report.index[-1] == pd.Timestamp("2026-01-30")
    rolled, end = qrun(home / "out", "conf_retrain.yaml"), pd.Timestamp(feedback["eval_window"][1])
    assert rolled.index[0] > pd.Timestamp("2026-03-01") and 0 < (end - rolled.index[-1]).days < 6
    assert rolled.turnover.sum() > 1


def same_shape(ours, recorded):
    if not isinstance(recorded, dict) or not recorded:
        return recorded is None or type(ours) is type(recorded)
    return ours.keys() == recorded.keys() and all(same_shape(ours[key], recorded[key]) for key in recorded)


def test_the_fork_gets_its_files_and_one_new_template_version(home, api, rd_agent):
    recorded = api.replay(rd_agent / "api")[-1]
    api.answers["GET", "/scheduler/templates/qlib/v0/file"] = (200, {"content": PROMPTS})
    flags = ("--publish", "--base-version", "v0", "--url", api.url, "--loops", 5, "--note", "no {{ 1 }} {% x %}\nhere")
    deliver(home, "rd-agent", *flags, "--dry-run").succeeded("task_config.json", "dry run")
    assert not api.posts() and not (home / "out").exists() and not listed(home, "deliveries")

    first = deliver(home, "rd-agent", *flags)
    deliver(home, "rd-agent", *flags).succeeded("made before")
    [(path, body)] = api.posts()
    assert path == recorded["path"] and same_shape(body, recorded["request"])
    assert [file | {"content": ""} for file in body["files"]] == [recorded["request"]["files"][0] | {"content": ""}]
    first.succeeded(f"RD_AGENT_SETTINGS__APP_TPL=../app_tpl/qlib/{body['version']}/rdagent")
    prompts, task = yaml.safe_load(body["files"][0]["content"]), read_json(home / "out/task_config.json")
    advice = task["prompt_patch"][KEY]["append"]
    assert prompts == {KEY: "\n".join(["Be brief {{ scenario }}.", *advice]), "other": "因子: kept\n"}
    assert (
        "{" not in "".join(advice)
        and "simulated" in advice[0]
        and (task["mode"], task["loop_n"]) == ("factor_evolve", 5)
    )
    request = read_json(home / "out/experiment_request.json")
    assert same_shape(request, read_json(rd_agent / "published/experiment_request.normalized.json"))
    assert [(it["target"], it["loops"]) for it in listed(home, "deliveries")] == [("rd-agent", 5)]

    edit(home / "feedback.json", '"keep_return_not_lower_than": 0.1', '"keep_return_not_lower_than": 0.25')
    deliver(home, "rd-agent", *flags).ended(2, "other content")
    deliver(home, "rd-agent", *flags, out="again").succeeded()
    assert api.posts()[1][1]["version"] != body["version"] and "25.00%" in api.posts()[1][1]["files"][0]["content"]
    assert not any("/scheduler/tasks" in path or "activate" in path for _, path, _ in api.requests)


def test_a_bad_file_or_a_refusal_is_named_and_not_recorded(home, api):
    deliver(home, "rd-agent", "--publish", "--base-version", "v9", "--url", api.url).ended(3, "404", "v9")
    (home / "prompts.yaml").write_text(PROMPTS, encoding="utf-8")
    deliver(home, "rd-agent", "--publish", "--prompts", home / "prompts.yaml", "--url", api.url).ended(3, "Not Found")
    deliver(home, "quant-eam", "--snapshot", "s", "--url", api.url).ended(2, "not from Quant-EAM")
    edit(home / "feedback.json", "reduce_slippage", "reduce_slipage")
    deliver(home, "qlib").ended(2, "feedback.json", "reduce_slipage", "line")
    assert not listed(home, "deliveries")


def test_the_kernel_gets_one_idea_of_the_recorded_form(rd_agent, api, tmp_path):
    kernel = rd_agent.parent / "quant-eam"
    created, _, refused = (it for it in read_json(kernel / "api_samples.json") if it["path"] == "/jobs/idea")
    run, recorded = kernel / "ma_cross_pass", created["request"]
    dossier, data = run / "artifacts/dossiers/fd5e2ffd4102", run / "data/lake/snap_ma_cross_pass"
    home = with_feedback(run_demo(tmp_path / "home", 120, "--bundle", dossier, "--data", data))
    curve, gap = pd.read_csv(dossier / "curve.csv"), read_json(home / "feedback.json")["gap"]
    capital = float(listed(home, "status")[0]["capital"])
    assert gap["research_pnl"] == pytest.approx(capital * (curve.equity[119] - 1), abs=0.005)
    assert abs(gap["steps"][-1]["pnl"]) <= 0.01

    flags = ("--snapshot", recorded["snapshot_id"], "--template", "ma_crossover", "--url", api.url)
    api.answers["POST", "/jobs/idea"] = (refused["status"], refused["response"])
    deliver(home, "quant-eam", *flags).ended(3, "must not override policies")
    api.answers["POST", "/jobs/idea"] = (created["status"], created["response"])
    deliver(home, "quant-eam", *flags).succeeded(created["response"]["job_id"])
    deliver(home, "quant-eam", *flags).succeeded("made before")
    [(_, first), (_, body)] = api.posts()
    assert (
        body == first and body.keys() == recorded.keys() and body["extensions"].keys() == recorded["extensions"].keys()
    )
    assert all(body[key] == recorded[key] for key in body.keys() - {"hypothesis_text", "symbols", "extensions"})
    assert set(recorded["symbols"]) <= set(body["symbols"]) and body["extensions"]["live_feedback"]["loop_budget"] == 3
    deliver(home, "qlib").ended(2, "not from Qlib")

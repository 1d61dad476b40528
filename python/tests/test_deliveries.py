"""Deliveries, against real Qlib and the recorded exchanges of the other tools."""

import json
import shlex
import shutil
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest
import yaml
from support import REPOSITORY, edit, listed, qlive, read_json, require_modules, run_demo, run_workflow

KEY = "factor_hypothesis_specification"
PROMPTS = f"{KEY}: |-\n  Be brief {{{{ scenario }}}}.\n  [qlive] Old advice.\nother: |\n  因子: kept\n"
PROMPTS_PATH = "rdagent/scenarios/qlib/prompts.yaml"


def deliver(home, target, *flags, out="out"):
    return qlive("deliver", target, home / "feedback.json", "--home", home, "--out", home / out, *flags)


def with_feedback(home):
    qlive("feedback", "demo", "--home", home, "--out", home / "feedback.json").succeeded()
    return home


@pytest.fixture(scope="module")
def traded(tmp_path_factory):
    """A run that was tested to the end of January, and has traded until April."""
    folder = tmp_path_factory.mktemp("traded")
    export, data = shutil.copytree(REPOSITORY / "examples/demo/run", folder / "export"), folder / "data"
    qlive("data", "synthetic", "--out", data).succeeded()
    edit(export / "conf.yaml", "2026-12-30", "2026-01-30")
    edit(export / "conf.yaml", "../../target/synthetic-market", f"{data}\n  kernels: 1")
    return with_feedback(run_demo(folder / "home", 60, "--bundle", export, "--data", data))


@pytest.fixture
def home(traded, tmp_path):
    return shutil.copytree(traded, tmp_path / "home", ignore=shutil.ignore_patterns("tapes"))


def qrun(folder, name):
    run_workflow(folder, name)
    return pd.read_pickle(next(folder.glob("mlruns/**/report_normal_1day.pkl")))


def test_qlib_runs_the_workflow_at_the_measured_costs_and_on_rolled_dates(home):
    require_modules("qlib")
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


def serve_templates(api, versions, unlisted=()):
    """As the fork does: what is missing has status 200 and an `error`, and a manifest may omit a file."""
    names = [{"scenario": name.split("/")[0], "version": name.split("/")[1]} for name in versions]
    api.answers["GET", "/scheduler/templates"] = (200, {"items": names})
    for name in ("qlib/v0", "qlib/v4", "qlib/v9", "all/v4", "all/v9"):
        files = versions.get(name, {})

        def read(route, files=files):
            [path] = parse_qs(urlsplit(route).query)["path"]
            return 200, {"path": path, "content": files[path]} if path in files else {"error": "file not found"}

        items = [{"path": path} for path in files if path not in unlisted]
        api.answers["GET", f"/scheduler/templates/{name}/file"] = read
        api.answers["GET", f"/scheduler/templates/{name}/files"] = (200, {"items": items})


def printed_command(outcome, part):
    [line] = [line for line in outcome.text.splitlines() if part in line]
    return shlex.split(line)


def test_the_forks_builder_runs_before_its_runner_and_both_find_the_task(home):
    outcome = deliver(home, "rd-agent", out="it's here")
    task = str(home / "it's here/task_config.json")
    assert printed_command(outcome, "aistock_task_runner") == [
        *("python", "template_tools/template_bundle_builder.py", "--task-config", task, "--overwrite", "&&"),
        *("python", "template_tools/aistock_task_runner.py", "--task-config", task),
    ]


@pytest.mark.parametrize("base", ["v4", "all/v4"])
def test_a_later_version_of_the_fork_keeps_its_other_prompts(home, api, base):
    coder = "rdagent/components/coder/factor_coder/prompts.yaml"
    others = {coder: "a: 1\n", "rdagent/scenarios/qlib/experiment/prompts_data_loading.yaml": "b: 因子\n"}
    workflow = {"rdagent/scenarios/qlib/experiment/factor_template/conf_baseline.yaml": "c: {{ c }}\n"}
    serve_templates(api, {"all/v4": {PROMPTS_PATH: PROMPTS} | others | workflow}, unlisted=[coder])
    api.answers["POST", "/scheduler/templates/publish"] = (200, {"manifest_hash": "0"})
    deliver(home, "rd-agent", "--base-version", base, "--url", api.url).succeeded()
    assert not api.posts()
    deliver(home, "rd-agent", "--base-version", base, "--url", api.url, "--publish").succeeded()
    [(_, body)] = api.posts()
    task = read_json(home / "out/task_config.json")
    assert (task["scenario"], task["version"]) == (body["scenario"], body["version"])
    assert task["template_files"] == body["files"]
    published = {file["path"]: file["content"] for file in body["files"]}
    prompt, patch = yaml.safe_load(published.pop(PROMPTS_PATH))[KEY], task["prompt_patch"][KEY]
    assert published == others and prompt == "\n".join([patch["replace"], *patch["append"]])
    missing = deliver(home, "rd-agent", "--base-version", "v9", "--url", api.url)
    missing.ended(3, "no version v9", "Its versions are: v4")


def test_upstream_gets_the_advice_in_its_prompts(home):
    require_modules("jinja2")
    import jinja2

    outcome = deliver(home, "rd-agent-upstream", "--note", "mind {{ this }}")
    words = printed_command(outcome, "--base_features_path")
    assert f"APP_TPL={home / 'out/app_tpl'}" in words and words[-3:] == [str(home / "out"), "--loop_n", "3"]
    prompt = yaml.safe_load((home / "out/app_tpl/scenarios/qlib/prompts.yaml").read_text(encoding="utf-8"))[KEY]
    own = jinja2.DictLoader({f"rdagent.scenarios.qlib.prompts:{KEY}": "Its own text."})
    rendered = jinja2.Environment(loader=own).from_string(prompt).render()
    assert rendered + "\n" == "Its own text.\n" + (home / "out/instruction.txt").read_text(encoding="utf-8")


# Upstream's check, and then the loader of its workflows, which gets the lists as Python prints them into YAML.
EVALUATE = """
import json, sys, qlib, yaml
from qlib.data import D
from qlib.data.dataset.loader import QlibDataLoader
qlib.init(provider_uri=sys.argv[1], kernels=1)
factors = json.load(open(sys.argv[2]))
D.features(["SH609900"], list(factors.values()), start_time="2008-01-01", end_time="2026-01-30")
config = [yaml.safe_load(str(list(part))) for part in (factors.values(), factors)]
values = QlibDataLoader({"feature": config}).load(["SH609900"], "2026-01-05", "2026-01-30")["feature"]
print(json.dumps([name for name in values if values[name].isna().all()]))
"""


def test_real_qlib_evaluates_every_base_factor_and_what_is_left_out_is_named(tmp_path):
    require_modules("qlib")
    export, data = tmp_path / "export", tmp_path / "data"
    qlive("data", "synthetic", "--out", data).succeeded()
    export.mkdir()
    for name in ("conf.yaml", "processors.json", "model.txt"):
        shutil.copy(REPOSITORY / "examples/demo/run" / name, export)
    full_window = "If(Count($volume,5)==5,$volume/Mean($volume,5),np.nan)"
    changed = {
        "KLEN": f"Float64({full_window})",
        "KMID2": "Float64(CSRank($close/Ref($close,5)))",
        "KUP": "1-CSZScore($volume)",
        "KUP2": "Float64(($close - $open)/$open)",
        "KLOW": "If($vwap>$close,1,0)",
        "KLOW2": "Corr($vwap,$volume,5)",
        "KSFT": "Float64($close/\nChangeInstrument(\"SH000999\",$close)+Rolling($close,3,'mean'))",
    }
    features = read_json(REPOSITORY / "examples/demo/run/features.json")
    assert changed.keys() < features.keys()
    (export / "features.json").write_text(json.dumps(features | changed))
    home = with_feedback(run_demo(tmp_path / "home", 3, "--bundle", export, "--data", data))
    deliver(home, "rd-agent-upstream").succeeded(
        "KMID2 is left out: Qlib has no operator CSRank",
        "KUP is left out: Qlib has no operator CSZScore",
        "KUP2 is left out: it is the same expression as KMID",
        "KLOW is left out: Qlib's Gt fails on data without $vwap",
        "KLOW2 is left out: Qlib's Corr fails",
        "VWAP0 has no values unless",
    )
    factors = read_json(home / "out/base_factors.json")
    assert features.keys() - factors.keys() == {"KMID2", "KUP", "KUP2", "KLOW", "KLOW2"}
    assert factors["KLEN"] == full_window and factors["ROC5"] == features["ROC5"]

    for path in data.glob("features/*/vwap.day.bin"):
        path.unlink()
    line = [sys.executable, "-c", EVALUATE, data, home / "out/base_factors.json"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert json.loads(done.stdout.splitlines()[-1]) == ["VWAP0"]


def test_the_fork_gets_its_files_and_one_new_template_version(home, api, rd_agent):
    recorded = api.replay(rd_agent / "api")[-1]
    serve_templates(api, {"qlib/v0": {PROMPTS_PATH: PROMPTS}})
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

    flags = ("--snapshot", recorded["snapshot_id"], "--url", api.url)
    deliver(home, "quant-eam", *flags, "--template", "ma_cross").ended(2, "buy-and-hold", "rsi_mean_reversion")
    deliver(home, "quant-eam", *flags, "--template", "buy_and_hold_mvp", "--dry-run").succeeded()
    assert not api.posts()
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
    assert body["extensions"]["strategy_template"] == "ma_crossover"
    assert set(recorded["symbols"]) <= set(body["symbols"]) and body["extensions"]["live_feedback"]["loop_budget"] == 3
    deliver(home, "qlib").ended(2, "not from Qlib")

//! Quant-EAM's own dossiers: what is imported, what is refused, and what parity makes of them.

use std::{fs, path::Path};

use qlive_contracts::Hash;
use qlive_testkit::fixture;
use serde_json::Value;

use crate::support::*;

const MA_CROSS: (&str, &str) = ("ma_cross_pass", "fd5e2ffd4102");
const RSI: (&str, &str) = ("rsi_reversion_pass", "1f02006fc1ba");
const FAILED: (&str, &str) = ("mixed_ops_fail", "de97867ce518");

/// A copy of a case, with the path of its dossier inside.
fn copy_of(cases: &Path, (case, run): (&str, &str)) -> (Folder, String) {
    let folder = Folder::new();
    copy_folder(&cases.join(case), &folder);
    (folder, format!("artifacts/dossiers/{run}"))
}

fn parity(folder: &Folder, source: &str) -> Value {
    let (code, out, err) = folder.attempt(&format!("parity {source} --data data --out proof"), &[]);
    assert!(code < 2, "{out}{err}");
    folder.json("proof/parity.json")
}

fn snapshot((case, _): (&str, &str)) -> String {
    format!("data/lake/snap_{case}/ohlcv_1d.csv")
}

/// Changes a bundle's manifest or signals as a faulty import would have, with hashes that agree.
fn plant(folder: &Folder, file: &str, from: &str, to: &str) {
    let hash = |name: &str| Hash::of(fs::read(folder.join("bundle").join(name)).unwrap()).to_string();
    let before = hash("signal_dsl.json");
    folder.edit(&format!("bundle/{file}"), from, to);
    folder.edit("bundle/manifest.json", &before, &hash("signal_dsl.json"));
    fs::write(folder.join("bundle/bundle.sha256"), hash("manifest.json")).unwrap();
}

#[test]
fn each_dsl_run_replays_byte_for_byte_and_passes() {
    for case in [MA_CROSS, RSI, FAILED] {
        let (folder, dossier) = copy_of(&fixture!("quant-eam"), case);
        folder.run(&format!("import {dossier} --out bundle"));
        for segment in ["", "segments/train_000", "segments/test_000"] {
            let theirs = folder.join(&dossier).join(segment);
            let metrics = folder.json(&format!("{dossier}/{segment}/metrics.json"));
            let (start, end) = (text(&metrics["start"]), text(&metrics["end"]));
            let period = if segment.is_empty() { String::new() } else { format!("--start {start} --end {end}") };
            folder.run(&format!("replay bundle --data data/lake/snap_{} --rules research {period} --out out", case.0));
            for name in ["curve.csv", "trades.csv"] {
                let [ours, theirs] =
                    [folder.join("out"), theirs.clone()].map(|run| fs::read_to_string(run.join(name)).unwrap());
                assert_eq!(ours, theirs, "{case:?} {segment} {name}");
            }
        }
        let parity = parity(&folder, "bundle");
        assert_eq!(project(parity["checks"].as_array().unwrap(), "result").concat(), ["equal"; 5]);
        let is_objected_to = parity["failed_gates"].as_array().unwrap().contains(&"research_verdict".into());
        assert_eq!((&parity["pass"], is_objected_to), (&true.into(), case == FAILED));
    }
}

#[test]
fn the_engine_enters_and_exits_on_the_kernels_days() {
    for case in [MA_CROSS, FAILED] {
        let (folder, dossier) = copy_of(&fixture!("quant-eam"), case);
        folder.run(&format!("replay {dossier} --data data --rules exchange --out out"));
        let mut ours = project_csv(&folder.join("out/fills.csv"), "date instrument side");
        ours.sort();
        ours.dedup();
        let (mut theirs, mut held) = (Vec::new(), Vec::new());
        for row in read_csv(&folder.join(&dossier).join("positions.csv")) {
            let symbol = qlive_testkit::symbol(&row["symbol"]).to_string();
            let is_held = number(&row, "qty") > 0.0;
            if is_held != held.contains(&symbol) {
                theirs.push(vec![
                    row["dt"][..10].to_owned(),
                    symbol.clone(),
                    if is_held { "buy" } else { "sell" }.into(),
                ]);
                held.retain(|other| *other != symbol);
                held.extend(is_held.then_some(symbol));
            }
        }
        theirs.sort();
        assert!(theirs.len() > 25);
        assert_eq!(ours, theirs);
    }
}

#[test]
fn an_exit_that_could_not_fill_is_tried_again() {
    let (folder, dossier) = copy_of(&fixture!("quant-eam"), MA_CROSS);
    let bars = fs::read_to_string(folder.join(snapshot(MA_CROSS))).unwrap();
    let exit_day = bars.lines().find(|line| line.starts_with("600000.SH,2024-06-26")).unwrap();
    folder.edit(&snapshot(MA_CROSS), exit_day.split(',').nth(6).unwrap(), "0");
    folder.run(&format!("replay {dossier} --data data --rules exchange --end 2024-06-28 --out out"));
    let mut sold = project_csv(&folder.join("out/fills.csv"), "side instrument date");
    sold.retain(|fill| fill[0] == "sell");
    assert_eq!(sold, [["sell", "SH600000", "2024-06-27"]]);
}

#[test]
fn a_run_that_never_evaluated_its_dsl_is_refused_whatever_its_card_says() {
    for case in [("runner_ignores_dsl", "31a6cf8f4f02"), ("ma_cross_pass", "8d269d0d6f9e")] {
        let (folder, dossier) = copy_of(&fixture!("quant-eam"), case);
        let import = format!("import {dossier} --out bundle");
        folder.fails(&import, 2, &["never evaluated its DSL", "buy_and_hold_mvp", "sweep"]);
        let signals = folder.json("blueprint.json")["strategy_spec"].to_string();
        fs::write(folder.join(&dossier).join("signal_dsl.json"), signals).unwrap();
        folder.fails(&import, 2, &["never evaluated its DSL"]);
        assert!(!folder.join("bundle").exists());
    }
}

#[test]
fn an_edited_dossier_or_policy_is_refused_by_name() {
    let dossier = format!("artifacts/dossiers/{}", MA_CROSS.1);
    for (file, from, to, rehash, expected) in [
        ("{}/curve.csv", ",1.0\n", ",1.1\n", false, "curve.csv: its hash"),
        ("{}/signal_dsl.json", "\"fast\": 5", "\"fast\": 6", true, "not the signals that ran"),
        ("{}/config_snapshot.json", "\"600000.SH\",", "", true, "not the dossier's run_id"),
        ("{}/metrics.json", "\"lag_bars\": 1", "\"lag_bars\": 2", true, "lag_bars is 2"),
        ("{}/dossier_manifest.json", "\"curve.csv\":", "\"../curve.csv\":", false, "not a file inside"),
        ("{}/gate_results.json", MA_CROSS.1, "0123456789ab", false, "is of run"),
        (
            "policies/cost_policy_v1.yaml",
            "commission_bps: 1.0",
            "commission_bps: 0.5",
            false,
            "cost_policy_v1.yaml: this is not",
        ),
        ("policies/risk_policy_v1.yaml", "policy_id: risk", "policy_id: other", false, "no readable policy risk_"),
        ("policies/policy_lock_v1.json", "0bad5cde", "00000000", false, "locks cost_policy_v1_base"),
    ] {
        let ((folder, _), file) = (copy_of(&fixture!("quant-eam"), MA_CROSS), file.replace("{}", &dossier));
        let hash = || Hash::of(fs::read(folder.join(&file)).unwrap()).to_string();
        let before = hash();
        folder.edit(&file, from, to);
        if rehash {
            folder.edit(&format!("{dossier}/dossier_manifest.json"), &before, &hash());
        }
        folder.fails(&format!("import {dossier} --out bundle"), 2, &[expected]);
    }
    let (folder, _) = copy_of(&fixture!("quant-eam"), MA_CROSS);
    fs::rename(folder.join("policies"), folder.join("elsewhere")).unwrap();
    folder.fails(&format!("import {dossier} --out bundle"), 2, &["--policies"]);
    folder.run(&format!("import {dossier} --policies elsewhere --out bundle"));
}

#[test]
fn the_kernels_own_verdict_is_read_and_its_holdout_is_not() {
    let cases = fixture!("quant-eam");
    let said = |case, change: &dyn Fn(&Folder, &str)| {
        let (folder, dossier) = copy_of(&cases, case);
        change(&folder, &dossier);
        let (code, out, err) = folder.attempt(&format!("import {dossier} --out bundle"), &[]);
        assert_eq!(code, 0, "{err}");
        out + &err
    };
    let events = format!("artifacts/registry/cards/card_{}/events.jsonl", MA_CROSS.1);
    let champion = said(MA_CROSS, &|_, _| ());
    assert!(champion.contains("registry: champion") && !champion.contains("not admitted"), "{champion}");
    assert!(said(RSI, &|_, _| ()).contains("registry: challenger"));
    let promote = |to: &'static str| said(MA_CROSS, &|f, _| f.edit(&events, "\"new_status\":\"champion\"", to));
    assert!(promote("\"new_status\":\"retired\"").contains("not admitted: its card has been retired"));
    assert!(promote("\"new_status\":\"legend\"").contains("registry: challenger"));
    let ungated = said(MA_CROSS, &|f, dossier| fs::remove_file(f.join(dossier).join("gate_results.json")).unwrap());
    assert!(ungated.contains("gates have not been run"));
    let flattered = said(FAILED, &|f, dossier| {
        f.edit(&format!("{dossier}/gate_results.json"), "\"overall_pass\": false", "\"overall_pass\": true");
    });
    assert!(flattered.contains("failed the kernel's gates (gate_cost_x2_v1, gate_delay_plus_1bar_v1, risk_policy"));

    let (folder, dossier) = copy_of(&fixture!("quant-eam"), FAILED);
    let secret =
        folder.json(&format!("{dossier}/gate_results.json"))["holdout_summary"]["metrics_minimal"]["total_return"]
            .to_string();
    let mut shown =
        folder.run(&format!("import {dossier} --out bundle")) + &folder.run("parity bundle --data data --out proof");
    for inner in ["bundle", "bundle/evidence", "proof"] {
        let paths = fs::read_dir(folder.join(inner)).unwrap().map(|entry| entry.unwrap().path());
        shown.extend(paths.filter_map(|path| fs::read_to_string(path).ok()));
    }
    assert!(
        shown.len() > 50_000
            && !shown.contains(&secret[..9])
            && !shown.contains("holdout")
            && !shown.contains("2024-12-")
    );
}

#[test]
fn each_planted_fault_fails_in_its_own_layer() {
    type Plant = fn(&Folder);
    let faults: [(&str, Plant); 6] = [
        ("scores", |f| plant(f, "signal_dsl.json", "\"slow\": 20", "\"slow\": 21")),
        ("scores", |f| plant(f, "manifest.json", "\"lag\": 1", "\"lag\": 2")),
        ("equity", |f| plant(f, "manifest.json", "\"commission_bps\": 1.0", "\"commission_bps\": 1.001")),
        ("equity", |f| plant(f, "manifest.json", "\"slippage_bps\": 2.0", "\"slippage_bps\": 3.0")),
        ("features", |f| f.edit(&snapshot(MA_CROSS), "600000.SH,2024-06-03,", "600000.SH,2024-06-03,1")),
        ("features", |f| f.edit(&snapshot(MA_CROSS), "600036.SH,2024-09-02,", "600036.SH,2024-09-01,")),
    ];
    for (layer, plant) in faults {
        let (folder, dossier) = copy_of(&fixture!("quant-eam"), MA_CROSS);
        folder.run(&format!("import {dossier} --out bundle"));
        plant(&folder);
        let parity = parity(&folder, "bundle");
        assert!(parity["pass"] == false && parity["first_divergence"]["layer"] == layer, "{layer}: {parity}");
    }
    // A snapshot that has grown since the run still proves it.
    let (folder, dossier) = copy_of(&fixture!("quant-eam"), MA_CROSS);
    folder.edit(
        &snapshot(MA_CROSS),
        "\r\n",
        "\r\nAAA,2025-01-02,1,1,1,1,1,,x\r\n600000.SH,2025-01-02,9,9,9,9,9,2025-01-02T16:00:00,x\r\n",
    );
    let parity = parity(&folder, &dossier);
    assert!(parity["pass"] == true && text(&parity["notes"][0]).contains("hash differs"), "{parity}");
}

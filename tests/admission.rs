//! The stress gates, and what `deploy` and `stage` make of a certificate.

use std::{fs, path::Path};

use qlive_testkit::fixture;
use serde_json::{Value, json};

use crate::support::*;

const DEPLOY: &str = "deploy export --capital 2000000 --venue paper";

fn gate(folder: &Folder, dossier: &str, id: &str) -> Value {
    let results = folder.json(&format!("{dossier}/gate_results.json"));
    results["results"].as_array().unwrap().iter().find(|gate| gate["gate_id"] == id).unwrap().clone()
}

fn instance(folder: &Folder, name: &str) -> Value {
    folder.list("status").into_iter().find(|row| row["instance"] == name).unwrap()
}

#[test]
fn nothing_rises_above_advice_without_its_own_intact_certificate() {
    let folder = Folder::with_demo_export();
    assert!(folder.run("parity export --data data --out proof").contains("\nADMITTED"));
    let (_daemon, address) = folder.simulated_daemon(Path::new("data"));
    for stage in ["approve", "auto"] {
        folder.fails(&format!("{DEPLOY} --name a --stage {stage}"), 2, &["needs a certificate", "qlive parity"]);
    }
    folder.run(&format!("{DEPLOY} --name a --stage advice"));
    folder.fails("stage a approve", 2, &["needs a certificate"]);

    copy_folder(&folder.join("export"), &folder.join("other"));
    folder.edit("other/conf.yaml", "topk: 8", "topk: 9");
    folder.fails("parity other --data data --out failed", 1, &["FAILED", "NOT ADMITTED"]);
    let other = "deploy other --name b --capital 1000000 --venue paper --stage auto --certificate";
    folder.fails(&format!("{other} proof"), 2, &["certificate of bundle"]);
    folder.fails(&format!("{other} failed --override-gates --reason hope"), 2, &["parity failed"]);
    folder.edit("failed/parity.json", "\"pass\": false", "\"pass\": true");
    folder.fails(&format!("{other} failed"), 2, &["parity.json", "hash differs"]);
    folder.fails(&format!("{other} data"), 2, &["not a certificate"]);
    assert_eq!(folder.list("status").len(), 2);

    folder.run("stage a approve --certificate proof");
    let kept = folder.join("home/dossiers").join(text(&instance(&folder, "a")["certificate"]));
    assert_eq!(fs::read(kept.join("report.html")).unwrap(), fs::read(folder.join("proof/report.html")).unwrap());
    folder.run("stage a advice");
    folder.run("stage a auto --override-gates --reason test");
    folder.serve(&address, "2026-01-05");
    assert!(!folder.list("fills").is_empty());
    folder.run("audit");
}

#[test]
fn a_failed_gate_bars_admission_until_a_person_overrides_it_for_good() {
    let folder = Folder::with_demo_export();
    let said = folder.run("parity export --data data --capital 15000 --out small");
    assert!(said.contains("PASSED") && said.contains("NOT ADMITTED: it failed exchange_rules"), "{said}");
    assert!(gate(&folder, "small", "exchange_rules")["metrics"]["invested_ratio"].as_f64().unwrap() < 0.8);
    folder.run("parity export --data data --out proof");

    let (daemon, address) = folder.simulated_daemon(Path::new("data"));
    let deploy = format!("{DEPLOY} --name a --stage approve --certificate small");
    folder.fails(&deploy, 2, &["failed the gates exchange_rules", "--override-gates"]);
    folder.fails(&format!("{deploy} --override-gates"), 2, &["--reason"]);
    folder.fails(&format!("{deploy} --override-gates --reason="), 2, &["needs a reason"]);
    folder.fails(&format!("{deploy} --override-gates --reason trial"), 0, &["admitted past", "tried with 15000"]);
    folder.run("stage a approve --certificate proof");
    drop(daemon);
    let _daemon = folder.start_daemon(&format!("ws://{address}"));
    assert_eq!(instance(&folder, "a")["overridden_gates"], json!(["exchange_rules"]));
    assert!(folder.run("status").contains("a was admitted past the failed gate exchange_rules"));

    folder.run(&format!("{DEPLOY} --name b --stage advice --certificate small"));
    folder.fails("stage b approve", 2, &["needs a certificate"]);
}

#[test]
fn a_home_takes_only_certificates_of_its_own_gate_policy() {
    let folder = Folder::with_demo_export();
    let (daemon, address) = folder.simulated_daemon(Path::new("data"));
    drop(daemon);
    fs::copy(folder.join("home/policies/gates_standard_v1.yaml"), folder.join("home/policies/gates_strict_v1.yaml"))
        .unwrap();
    for (from, to) in [
        ("id: gates_standard", "id: gates_strict"),
        ("{delay: 0.05, costs: 0.10, parameters: 0.10", "{delay: -1, costs: 0, parameters: 0"),
        ("min_t_statistic: 2.0", "min_t_statistic: -100"),
    ] {
        folder.edit("home/policies/gates_strict_v1.yaml", from, to);
    }
    folder.run("policies lock");
    folder.edit("home/qlive.yaml", "gates_standard", "gates_strict");
    let _daemon = folder.start_daemon(&format!("ws://{address}"));
    folder.run("parity export --data data --out proof");
    folder.fails(&format!("{DEPLOY} --name a --stage auto --certificate proof"), 2, &["gates_strict_v1", "--home"]);
    folder.run("parity export --data data --home home --out strict");
    let failed = folder.json("strict/parity.json")["failed_gates"].clone();
    assert_eq!(failed, json!(["delay_one_bar", "doubled_costs", "perturbed_parameters"]));
}

/// Each stressed return must be what a replay of the changed settings gives.
#[test]
fn the_gates_run_the_real_strategy() {
    let folder = Folder::with_demo_export();
    folder.run("parity export --data data --capital 3000000 --out proof");
    let replayed = |rules: &str, edits: &[(&str, &str)]| {
        copy_folder(&demo_run(), &folder.join("changed"));
        edits.iter().for_each(|(from, to)| folder.edit("changed/conf.yaml", from, to));
        folder.run(&format!("replay changed --data data --rules {rules} --out out"));
        let report = read_csv(&folder.join("out/report.csv"));
        let first = &report[0];
        let capital = number(first, "account") / (1.0 + number(first, "return") - number(first, "cost"));
        number(report.last().unwrap(), "account") / capital - 1.0
    };
    let assert_stressed = |id: &str, expected: f64| {
        let found = gate(&folder, "proof", id)["metrics"]["stressed_return"].as_f64().unwrap();
        assert!((found - expected).abs() < 1e-9, "{id}: {found} and {expected}");
    };
    let doubled = [
        ("open_cost: 0.0003", "open_cost: 0.0006"),
        ("close_cost: 0.0008", "close_cost: 0.0016"),
        ("min_cost: 5", "min_cost: 10"),
    ];
    assert_stressed("doubled_costs", replayed("research", &doubled));
    assert_stressed("exchange_rules", replayed("exchange --capital 3000000", &[]));
    let neighbours =
        [("topk: 8", "topk: 6"), ("topk: 8", "topk: 10"), ("n_drop: 2", "n_drop: 1"), ("n_drop: 2", "n_drop: 3")];
    assert_stressed(
        "perturbed_parameters",
        neighbours.map(|edit| replayed("research", &[edit])).into_iter().fold(9.0, f64::min),
    );

    // With every feature a day older, each score is the day before's.
    let features = folder.json("export/features.json").as_object().unwrap().clone().into_iter();
    let older = Value::from_iter(features.map(|(name, expression)| (name, format!("Ref({},1)", text(&expression)))));
    fs::write(folder.join("export/features.json"), older.to_string()).unwrap();
    folder.edit("export/conf.yaml", "test: [2026-01-05", "test: [2026-01-06");
    folder.run("replay export --data data --rules research --out out");
    let report = read_csv(&folder.join("out/report.csv"));
    assert_stressed("delay_one_bar", number(report.last().unwrap(), "account") / number(&report[0], "account") - 1.0);
}

#[test]
fn a_run_that_learned_from_its_test_period_looks_ahead() {
    let folder = Folder::with_demo_export();
    folder.edit("export/conf.yaml", "2025-12-29]", "2026-01-31]");
    assert!(folder.run("parity export --data data --out proof").contains("learned from days up to 2026-01-31"));
    assert_eq!(folder.json("proof/parity.json")["failed_gates"], json!(["no_look_ahead"]));
}

#[test]
fn a_run_that_failed_the_kernels_gates_is_not_admitted() {
    let (case, folder) = (fixture!("quant-eam/mixed_ops_fail"), Folder::new());
    folder.run_with("import {} --out bundle", &[&case.join("artifacts/dossiers/de97867ce518")]);
    folder.run_with("parity bundle --data {} --out proof", &[&case.join("data")]);
    let _daemon = folder.simulated_daemon(&case.join("data"));
    let deploy = "deploy bundle --name a --capital 1000000 --venue paper --certificate proof --stage";
    folder.fails(&format!("{deploy} approve"), 2, &["not admitted", "research_verdict"]);
    folder.run(&format!("{deploy} advice"));
}

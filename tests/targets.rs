//! A table of weights in a running daemon: from the command line, from a watched file, and in every report.

use std::fs;

use qlive_testkit::fixture;
use serde_json::Value;

use crate::support::*;

const A: &str = "SH609900";
const B: &str = "SZ004902";
const C: &str = "SH609912";

fn write_table(folder: &Folder, file: &str, rows: &[(&str, &str, &str)]) {
    let lines: String = rows.iter().map(|(date, name, weight)| format!("{date},{name},{weight}\n")).collect();
    fs::write(folder.join(file), format!("date,instrument,weight\n{lines}")).unwrap();
}

/// On the evening of 2026-01-06, with a fifth of its equity in each of A and B.
fn trading_a_table(stage: &str) -> (Folder, Running, String) {
    let folder = Folder::new();
    folder.run("data synthetic --out data");
    write_table(&folder, "weights.csv", &[("2026-01-05", A, "0.2"), ("2026-01-05", B, "0.2")]);
    assert!(
        folder
            .run("backtest weights.csv --data data --capital 2000000 --end 2026-01-20 --out proof")
            .contains("as unproved")
    );
    let (daemon, address) = folder.simulated_daemon(&folder.join("data"));
    folder.run(&format!(
        "deploy weights.csv --name a --capital 2000000 --venue paper --stage {stage} --certificate proof"
    ));
    folder.serve(&address, "2026-01-05");
    if stage == "approve" {
        assert!(folder.run("approve a").contains("Plan a-20260106: approved"));
    }
    folder.serve(&address, "2026-01-06");
    assert_weights(&folder, &[(A, 0.2), (B, 0.2)]);
    (folder, daemon, address)
}

/// A day's move in price changes a weight by a tenth at most.
#[track_caller]
fn assert_weights(folder: &Folder, expected: &[(&str, f64)]) {
    let amount = |value: &Value| text(value).parse::<f64>().unwrap();
    let equity = amount(&folder.instance("a")["equity"]);
    let positions = folder.list("positions");
    assert_eq!(positions.len(), expected.len(), "{positions:?}");
    for (name, weight) in expected {
        let held = positions.iter().find(|row| row["instrument"] == *name).unwrap();
        assert!((amount(&held["value"]) / equity / weight - 1.0).abs() < 0.1, "{held}");
    }
}

fn planned(folder: &Folder) -> Vec<Vec<String>> {
    let plans = folder.list("plans");
    plans
        .iter()
        .filter(|plan| plan["date"] == "2026-01-07")
        .flat_map(|plan| project(plan["lines"].as_array().unwrap(), "side instrument"))
        .collect()
}

#[test]
fn new_targets_trade_as_given_and_every_report_explains_them() {
    let (folder, _daemon, address) = trading_a_table("approve");
    write_table(&folder, "next.csv", &[("2025-12-31", B, "0.1"), ("2026-01-06", A, "0.1"), ("2026-01-06", C, "0.2")]);
    assert!(folder.run("targets a next.csv").contains("a has its targets of 2026-01-06."));
    eventually("the plan", || (planned(&folder) == [["sell", A], ["sell", B], ["buy", C]]).then_some(()));
    folder.run("approve a");
    folder.run("targets a next.csv");
    folder.serve(&address, "2026-01-07");
    assert_weights(&folder, &[(A, 0.1), (C, 0.2)]);

    folder.serve(&address, "2026-01-09");
    let orders = folder.list("orders");
    assert!(orders.iter().all(|order| text(&order["date"]).as_str() <= "2026-01-07"));
    let why = folder.run(&format!("why {}", text(&orders.last().unwrap()["order_id"])));
    assert!(why.contains("from a weight of 0.00% to a target of 20.00%"), "{why}");
    let gap: Value = serde_json::from_str(&folder.run("gap a --json")).unwrap();
    let [research, actual] = ["research_pnl", "actual_pnl"].map(|name| text(&gap[name]).parse::<f64>().unwrap());
    assert!(research != 0.0 && (research - actual).abs() < 2000.0, "{gap}");
    assert_eq!(project(gap["steps"].as_array().unwrap(), "name pnl").last().unwrap(), &["residual", "0.0"]);
    assert_eq!(folder.list("health a")[0]["days_without_scores"], 0);
    folder.run("feedback a --out feedback.json");
    folder.fails("deliver qlib feedback.json --out parcel", 2, &["no research run to send feedback to"]);
    assert!(folder.run("audit").contains("0 mismatched, 0 unchecked"));
}

#[test]
fn targets_that_cannot_be_traded_are_refused_with_the_cause_and_change_nothing() {
    let (folder, _daemon, address) = trading_a_table("auto");
    for (rows, cause) in [
        (&[("2026-01-06", A, "NaN")][..], "line 2: the weight of SH609900 is not a number"),
        (&[("2026-01-06", A, "0.6"), ("2026-01-06", B, "0.6")], "the weights sum to 1.2"),
        (&[("2026-01-06", "SH600519", "0.1")], "SH600519: the home's history has no bars for it"),
        (&[("2026-01-06", "SH000999", "0.1")], "SH000999: it is no A share or ETF"),
        (&[("2026-01-06", A, "0.5")], "--risk-policy risk_concentrated_v1"),
        (&[("2026-01-05", A, "0.1")], "whose trade day has passed"),
    ] {
        write_table(&folder, "next.csv", rows);
        folder.fails("targets a next.csv", 2, &[cause]);
    }
    let viewer = folder.add_user("viewer", "viewer");
    assert!(folder.attempt_as(&viewer, "targets a weights.csv").1.contains("needs the role trader"));
    folder.serve(&address, "2026-01-07");
    assert_eq!(project(&folder.list("orders"), "date").concat(), ["2026-01-06"; 2]);
}

#[test]
fn a_watched_file_is_taken_once_and_a_bad_one_is_reported() {
    let (folder, daemon, address) = trading_a_table("auto");
    write_table(&folder, "home/targets/a.csv", &[("2026-01-06", A, "20")]);
    eventually("the refusal", || folder.run("status").contains("the weight of SH609900 is 20").then_some(()));
    write_table(&folder, "home/targets/a.csv", &[("2026-01-06", C, "0.2")]);
    eventually("the plan", || (planned(&folder).len() == 3).then_some(()));
    eventually("the refusal gone", || (!folder.run("status").contains("targets were refused")).then_some(()));

    // A restart reads the file again, and that must not undo what came after it.
    write_table(&folder, "next.csv", &[("2026-01-06", B, "0.1")]);
    folder.run("targets a next.csv");
    drop(daemon);
    write_table(&folder, "home/targets/nobody.csv", &[("2026-01-06", C, "0.2")]);
    let _daemon = folder.start_daemon(&format!("ws://{address}"));
    folder.serve(&address, "2026-01-06");
    eventually("both files read", || folder.run("status").contains("there is no instance nobody").then_some(()));
    folder.serve(&address, "2026-01-07");
    assert_weights(&folder, &[(B, 0.1)]);
}

#[test]
fn a_concentrated_strategy_is_refused_until_it_has_a_policy_that_fits() {
    let folder = Folder::new();
    folder.run("data synthetic --out data");
    write_table(&folder, "weights.csv", &[("2026-01-05", A, "1"), ("2026-01-06", B, "0.5"), ("2026-01-06", C, "0.5")]);
    folder.run("backtest weights.csv --data data --capital 200000 --end 2026-01-09 --out proof");
    let (_daemon, address) = folder.simulated_daemon(&folder.join("data"));
    let deploy = "deploy proof/bundle --name a --capital 200000 --venue paper --stage auto --certificate proof";
    folder.fails(deploy, 2, &["100.0% of its equity in one name", "--risk-policy risk_concentrated_v1"]);
    folder.run(&format!("{deploy} --risk-policy risk_concentrated_v1"));
    folder.serve(&address, "2026-01-06");
    assert_weights(&folder, &[(A, 1.0)]);
    folder.serve(&address, "2026-01-07");
    assert_weights(&folder, &[(B, 0.5), (C, 0.5)]);
}

#[test]
fn on_paper_a_table_needs_no_certificate_and_takes_targets_before_the_market_has_begun() {
    let folder = Folder::new();
    folder.run("data synthetic --out data");
    write_table(&folder, "weights.csv", &[("2025-06-30", A, "0.2")]);
    let (_daemon, address) = folder.simulated_daemon(&folder.join("data"));
    let deploy = "deploy weights.csv --name a --capital 2000000 --venue paper --stage auto";
    assert!(folder.run(deploy).contains("The certificate is unproved"));
    write_table(&folder, "next.csv", &[("2026-01-05", B, "0.1")]);
    folder.run("targets a next.csv");
    folder.serve(&address, "2026-01-06");
    assert_weights(&folder, &[(B, 0.1)]);
}

#[test]
fn a_concentrated_research_run_may_advise_but_not_trade_under_the_standard_policy() {
    let run = fixture!("quant-eam/mixed_ops_fail");
    let folder = Folder::new();
    let dossier = run.join("artifacts/dossiers/de97867ce518");
    folder.run_with("import {} --out bundle", &[&dossier]);
    folder.run_with("parity bundle --data {} --out proof", &[&run.join("data")]);
    let _daemon = folder.simulated_daemon(&run.join("data"));
    let deploy =
        "deploy bundle --name a --capital 1000000 --venue paper --certificate proof --override-gates --reason test";
    folder.fails(
        &format!("{deploy} --stage approve"),
        2,
        &["`qlive deploy` the option --risk-policy risk_concentrated_v1"],
    );
    folder.run(&format!("{deploy} --stage advice"));
    folder.fails("stage a approve", 2, &["`qlive policies use` the option --risk-policy risk_concentrated_v1"]);
    folder.run("policies use a --risk-policy risk_concentrated_v1");
    folder.run("stage a approve --override-gates --reason test");
}

//! Strategy files: their backtests, their certificates, and the same strategies in the daemon.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

use qlive_testkit::{fixture, repository};
use serde_json::{Value, json};

use crate::support::*;

const TRADE: &str = "date instrument side quantity price fees";

fn example(name: &str) -> PathBuf {
    repository().join("examples/strategies").join(name)
}

fn gate(folder: &Folder, id: &str) -> String {
    let summary = folder.json("proof/parity.json");
    text(&summary["gates"].as_array().unwrap().iter().find(|gate| gate["gate"] == id).unwrap()["result"])
}

/// Trades `proof`'s bundle on paper from the backtest's first day, and compares the fills with the backtest's.
fn assert_trades_as_backtested(folder: &Folder, options: &str) -> Running {
    let capital = text(&folder.json("proof/parity.json")["capital"]);
    let days = project_csv(&folder.join("proof/report.csv"), "date").concat();
    let (start, end) = (&days[0], &days[days.len() - 1]);
    let (daemon, address) = folder.simulated_daemon(&folder.join("data"));
    folder.run(&format!(
        "deploy proof/bundle --name a --capital {capital} --venue paper --stage auto --certificate proof {options}"
    ));
    folder.run(&format!("gateway simulate --data data --start {start} --end {end} --pause 0 --listen {address}"));
    let fills = project(&folder.list("fills"), TRADE);
    assert!(!fills.is_empty());
    assert_eq!(fills, project_csv(&folder.join("proof/fills.csv"), TRADE));
    assert!(folder.run("audit").contains("0 mismatched, 0 unchecked"));
    daemon
}

fn gap_steps(folder: &Folder) -> BTreeMap<String, f64> {
    let gap: Value = serde_json::from_str(&folder.run("gap a --json")).unwrap();
    let steps = project(gap["steps"].as_array().unwrap(), "name pnl");
    steps.into_iter().map(|step| (step[0].clone(), step[1].parse().unwrap())).collect()
}

#[test]
fn the_etf_rotation_paper_trades_as_it_was_backtested() {
    let funds = fixture!("cn-funds");
    let folder = Folder::new();
    let lists = ["etf", "etf_dividends.csv", "etf_splits.csv"].map(|name| funds.join(name));
    folder.run_with("data import {} --actions {} --actions {} --out data", &[&lists[0], &lists[1], &lists[2]]);
    // It holds SH515050 and SH512480 through their splits in these months.
    let backtest = "backtest {} --data data --capital 500000 --start 2026-04-01 --end 2026-07-08 --out proof";
    assert!(folder.run_with(backtest, &[&example("etf_rotation.yaml")]).contains("ADMITTED as backtested"));
    let _daemon = assert_trades_as_backtested(&folder, "--risk-policy risk_concentrated_v1");

    let order = text(&folder.list("orders")[0]["order_id"]);
    let why: Value = serde_json::from_str(&folder.run(&format!("why {order} --json"))).unwrap();
    assert_eq!((&why["factors"][0]["factor"], &why["factors"][0]["contribution"]), (&"momentum".into(), &why["score"]));
    let steps = gap_steps(&folder);
    assert_eq!(["live_data", "exchange_rules", "people", "residual"].map(|step| steps[step]), [0.0; 4], "{steps:?}");
    let health = folder.list("health a").pop().unwrap();
    assert!(health["rank_ic"]["research"].is_object() && health["tracking_error"].is_number(), "{health}");
    folder.run("feedback a --out feedback.json");
    assert!(folder.json("feedback.json").to_string().contains("SH510300"));
}

#[test]
fn the_multi_factor_example_trades_once_a_month() {
    let data = fixture!("cn-daily");
    let folder = Folder::new();
    let backtest = "backtest {} --data {} --capital 5000000 --start 2025-01-10 --end 2025-06-30 --out proof";
    folder.run_with(backtest, &[&example("multi_factor.yaml"), &data]);
    let dates: BTreeSet<String> = project_csv(&folder.join("proof/orders.csv"), "date").concat().into_iter().collect();
    let expected = ["2025-01-10", "2025-02-05", "2025-03-03", "2025-04-01", "2025-05-06", "2025-06-03"];
    assert_eq!(Vec::from_iter(dates), expected);
    let last_day = read_csv(&folder.join("proof/positions.csv")).into_iter().filter(|row| row["date"] == "2025-06-30");
    assert_eq!(last_day.count(), 30);
    assert_eq!(["repeats_itself", "no_look_ahead"].map(|id| gate(&folder, id)), ["pass"; 2]);
    assert!(fs::read_to_string(folder.join("proof/report.html")).unwrap().contains("SH000300"));

    // The replay of the same bundle writes the same files.
    let replay = "replay proof/bundle --data {} --rules exchange --capital 5000000 --start 2025-01-10 --end 2025-06-30 --out again";
    folder.run_with(replay, &[&data]);
    for name in ["scores.csv", "orders.csv", "fills.csv", "positions.csv", "report.csv"] {
        assert_eq!(
            fs::read(folder.join("proof").join(name)).unwrap(),
            fs::read(folder.join("again").join(name)).unwrap()
        );
    }
}

#[test]
fn the_optimiser_example_keeps_within_its_bounds() {
    let data = fixture!("cn-daily");
    let folder = Folder::new();
    let backtest = "backtest {} --data {} --capital 20000000 --start 2025-06-03 --end 2025-07-31 --out proof";
    folder.run_with(backtest, &[&example("optimised.yaml"), &data]);
    let report = read_csv(&folder.join("proof/report.csv"));
    assert!(number(&report[0], "value") / number(&report[0], "account") > 0.9);
    let turnovers: Vec<f64> = report[1..].iter().map(|day| number(day, "turnover")).filter(|&it| it > 0.0).collect();
    assert!(turnovers.len() == 8 && turnovers.iter().all(|&turnover| turnover < 0.31), "{turnovers:?}");
    let positions = read_csv(&folder.join("proof/positions.csv"));
    let first_day = positions.iter().filter(|row| row["date"] == "2025-06-03");
    assert!(first_day.map(|row| number(row, "weight")).all(|weight| weight < 0.026));
}

#[test]
fn a_research_runs_scores_trade_under_the_optimiser_and_why_names_what_binds() {
    let folder = Folder::with_demo_export();
    let file = "scores: export\nportfolio: {rule: optimiser, max_weight: 0.04, max_turnover: 0.2}\n";
    fs::write(folder.join("strategy.yaml"), file).unwrap();
    folder.run("backtest strategy.yaml --data data --capital 2000000 --start 2026-01-06 --end 2026-01-16 --out proof");
    let _daemon = assert_trades_as_backtested(&folder, "");
    let why = folder.run(&format!("why {}", text(&folder.list("orders")[0]["order_id"])));
    assert!(why.contains("the limit of 4% on one name") && why.contains("Factors on 2026-01-05"), "{why}");
    assert_eq!(gap_steps(&folder)["residual"], 0.0);

    // Its measured slippage can become the optimiser's own. A high one leaves nothing worth trading after the first day.
    folder.run("feedback a --out feedback.json");
    let mut feedback = folder.json("feedback.json");
    for side in ["buy", "sell"] {
        feedback["cost_model"][side]["slippage"] = json!({"value": 0.05});
    }
    fs::write(folder.join("feedback.json"), feedback.to_string()).unwrap();
    let turnover = || number(read_csv(&folder.join("proof/report.csv")).last().unwrap(), "total_turnover");
    let at_default_slippage = turnover();
    folder.edit("strategy.yaml", "max_weight: 0.04", "max_weight: 0.04, slippage: feedback.json");
    folder.run("backtest strategy.yaml --data data --capital 2000000 --start 2026-01-06 --end 2026-01-16 --out proof");
    assert!(turnover() < 2.1e6 && at_default_slippage > 3e6, "{} {at_default_slippage}", turnover());
}

#[test]
fn an_optimiser_whose_bounds_contradict_each_other_holds_and_says_so() {
    let folder = Folder::new();
    folder.run("data synthetic --out data");
    let file =
        "universe: [SH609900, SZ004902]\nfactors: {price: $close}\nportfolio: {rule: optimiser, max_weight: 0.1}\n";
    fs::write(folder.join("strategy.yaml"), file).unwrap();
    let said = folder
        .run("backtest strategy.yaml --data data --capital 2000000 --start 2026-01-05 --end 2026-01-09 --out proof");
    assert!(said.contains("0 orders") && said.contains("the optimiser gave no targets"), "{said}");
    let (_daemon, address) = folder.simulated_daemon(&folder.join("data"));
    folder.run("deploy strategy.yaml --name a --capital 2000000 --venue paper --stage auto --certificate proof");
    folder.serve(&address, "2026-01-05");
    assert!(folder.run("status").contains("the optimiser gave no targets") && folder.list("orders").is_empty());
}

#[test]
fn a_research_run_is_backtested_too_and_keeps_the_certificate_of_its_parity() {
    let folder = Folder::with_demo_export();
    let backtest = "backtest export --data data --capital 2000000 --start 2026-01-06 --end 2026-02-27 --out proof";
    assert!(folder.run(backtest).contains("ADMITTED as reproduced"));
    assert!(folder.join("proof/parity.html").is_file());
    let _daemon = assert_trades_as_backtested(&folder, "");
    folder.run(&backtest.replace("02-27", "01-30"));
    folder.fails(&backtest.replace("proof", "export"), 2, &["already exists and holds something else"]);
}

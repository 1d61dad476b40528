//! Qlib runs whose step is a week or a month.

use std::{collections::BTreeSet, fs, path::Path};

use qlive_testkit::{fixture, repository};
use serde_json::Value;

use crate::{oracle::python, parity::assert_reproduces, support::*};

const TRADE: &str = "date instrument side quantity price fees";

fn set_step(folder: &Folder, step: &str) {
    let executor = format!(
        "          executor: {{class: SimulatorExecutor, module_path: qlib.backtest.executor, \
         kwargs: {{time_per_step: {step}, generate_portfolio_metrics: true}}}}\n          backtest:"
    );
    folder.edit("export/conf.yaml", "          backtest:", &executor);
}

/// Has Qlib backtest a stored run's scores in longer steps, and compares every order, holding and report row. The
/// period begins and ends inside a step. Returns the dates of the steps.
fn compare_with_qlib(step: &str, changes: &[(&str, &str)], (run, data): (&Path, &Path)) -> Option<Vec<String>> {
    let folder = Folder::new();
    let export = folder.join("export");
    copy_folder(run, &export);
    set_step(&folder, step);
    let period = "start_time: 2025-01-02\n            end_time: 2025-12-31";
    folder.edit("export/conf.yaml", period, "start_time: 2025-01-08\n            end_time: 2025-12-23");
    for (from, to) in changes {
        folder.edit("export/conf.yaml", from, to);
    }
    let data = fs::canonicalize(data).unwrap();
    if !python(&repository().join("tests/step_backtest.py"), &[data.to_str().unwrap()], &export) {
        return None;
    }
    assert!(assert_reproduces(&export, &data).len() > 50);
    Some(project_csv(&export.join("report.csv"), "date").concat())
}

#[test]
fn weekly_steps_are_qlibs_through_holidays_limits_and_suspensions() {
    let (run, data) = (fixture!("qlib-runs/alpha20-robust"), fixture!("cn-daily"));
    // With so low a threshold, some stocks are past it on every day of a week.
    let changes = [("limit_threshold: 0.095", "limit_threshold: 0.001"), ("n_drop: 3", "n_drop: 8")];
    let Some(steps) = compare_with_qlib("week", &changes, (&run, &data)) else { return };
    assert_eq!(steps[0], "2025-01-13");
    assert!(steps.windows(2).any(|pair| pair == ["2025-09-29", "2025-10-13"]), "{steps:?}");
}

#[test]
fn monthly_steps_are_qlibs() {
    let (run, data) = (fixture!("qlib-runs/alpha20-robust"), fixture!("cn-daily"));
    let Some(steps) = compare_with_qlib("1mon", &[("deal_price: open", "deal_price: close")], (&run, &data)) else {
        return;
    };
    assert_eq!((steps.len(), steps[0].as_str()), (11, "2025-02-05"));
}

/// The demo's model in weekly steps, with the synthetic market in `data`.
fn weekly_demo() -> Folder {
    let folder = Folder::with_demo_bundle();
    set_step(&folder, "1w");
    folder.edit(
        "export/conf.yaml",
        "end_time: 2026-12-30\n            account",
        "end_time: 2026-02-11\n            account",
    );
    folder.edit("export/conf.yaml", "test: [2026-01-05, 2026-12-30]", "test: [2026-01-05, 2026-02-11]");
    folder
}

#[test]
fn a_weekly_run_trades_on_fridays_from_the_week_before_and_is_explained() {
    let folder = weekly_demo();
    folder.run("replay export --data data --rules research --out research");
    folder.run("replay export --data data --rules exchange --out exchange");
    folder.run("demo --home home --headless --stage auto --days 28 --bundle export --data data");
    let fills = project(&folder.list("fills"), TRADE);
    assert_eq!(fills, project_csv(&folder.join("exchange/fills.csv"), TRADE));
    // The first week has no scores before it, and the run ends on a Wednesday.
    let days: BTreeSet<&str> = fills.iter().map(|fill| fill[0].as_str()).collect();
    assert_eq!(Vec::from_iter(days), ["2026-01-16", "2026-01-23", "2026-01-30", "2026-02-06"]);
    let first_buys = |file: &str, date: &str| -> Vec<String> {
        let orders = project_csv(&folder.join(file), "date instrument").into_iter();
        orders.filter(|order| order[0] == date).map(|order| order[1].clone()).collect()
    };
    assert_eq!(first_buys("exchange/orders.csv", "2026-01-16"), first_buys("research/orders.csv", "2026-01-12"));
    assert!(folder.run("audit").contains("0 mismatched, 0 unchecked"));

    let order = text(&folder.list("orders")[0]["order_id"]);
    let why: Value = serde_json::from_str(&folder.run(&format!("why {order} --json"))).unwrap();
    assert!(why["rank"] == 1 && why["revised_score"].is_null(), "{why}");
    assert!(folder.run(&format!("why {order}")).contains("Factors on 2026-01-09"));

    let gap: Value = serde_json::from_str(&folder.run("gap demo --json")).unwrap();
    let total = &gap["days"].as_array().unwrap().last().unwrap()["cumulative"];
    let steps = project(total["steps"].as_array().unwrap(), "name pnl");
    let pnl = |name: &str| steps.iter().find(|step| step[0] == name).unwrap()[1].parse::<f64>().unwrap();
    assert_eq!((pnl("live_data"), pnl("residual")), (0.0, 0.0));
    assert_eq!(folder.list("health demo")[0]["days_without_scores"], 0);
}

#[test]
fn the_gates_judge_a_weekly_run_by_its_days_and_its_dealing_dates() {
    let folder = weekly_demo();
    // No such run exists, so a replay stands in for its report.
    folder.run("replay export --data data --rules research --out out");
    fs::copy(folder.join("out/report.csv"), folder.join("export/report.csv")).unwrap();
    let (_, said, _) = folder.attempt("parity export --data data --out proof", &[]);
    assert!(said.contains("of its 28 days") && said.contains("The run ends inside a week"), "{said}");
    let summary = folder.json("proof/parity.json");
    let gate = summary["gates"].as_array().unwrap().iter().find(|gate| gate["gate"] == "exchange_rules").unwrap();
    let metric = |name: &str| gate["metrics"][name].as_f64().unwrap();
    assert!(gate["result"] == "pass" && metric("orders") >= 16.0, "{gate}");
    assert!(metric("repeated_orders") >= 0.9 * metric("orders"), "{gate}");
}

#[test]
fn a_strategy_file_takes_a_weekly_runs_daily_scores() {
    let folder = weekly_demo();
    fs::write(folder.join("strategy.yaml"), "scores: export\nportfolio: {rule: top, count: 8}\n").unwrap();
    folder.attempt(
        "backtest strategy.yaml --data data --capital 2000000 --start 2026-01-06 --end 2026-01-08 --out proof",
        &[],
    );
    let days: BTreeSet<String> = project_csv(&folder.join("proof/fills.csv"), "date").concat().into_iter().collect();
    assert_eq!(Vec::from_iter(days), ["2026-01-06", "2026-01-07", "2026-01-08"]);
}

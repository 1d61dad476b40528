//! Dated tables, in the bundle, in replay and in the daemon.

use std::{fs, path::Path};

use serde_json::json;

use crate::support::*;

/// The demo's run, with one feature as a table. Its research period ends on `last_day`.
fn with_table(values: &str, expression: &str, last_day: &str) -> Folder {
    let folder = Folder::with_demo_export();
    let mut features = folder.json("export/features.json");
    features["KMID"] = "Table('body-1')".into();
    fs::write(folder.join("export/features.json"), features.to_string()).unwrap();
    let tables = json!({"tables": {"body-1": {"values": values, "dtype": "float32"}}});
    fs::write(folder.join("export/tables.json"), tables.to_string()).unwrap();
    fs::write(folder.join("value.json"), json!({"value": expression}).to_string()).unwrap();
    folder.run(&format!("factors --expressions value.json --data data --start 2025-12-01 --end {last_day} --out export/tables/body-1.parquet"));
    folder
}

const BODY: &str = "($close-$open)/$open";

fn write_table(folder: &Folder, day: &str, available_at: &str) {
    folder.run(&format!("factors --expressions value.json --data data --start {day} --end {day} --out day.csv"));
    let rows = project_csv(&folder.join("day.csv"), "instrument value").into_iter();
    let rows: String = rows
        .map(|row| format!("{},{},{available_at}\n", row[0], f64::from(row[1].parse().unwrap_or(f32::NAN))))
        .collect();
    fs::create_dir_all(folder.join("home/tables/body-1")).unwrap();
    fs::write(folder.join(format!("home/tables/body-1/{day}.csv")), format!("instrument,value,available_at\n{rows}"))
        .unwrap();
}

/// The same, with a research period that ends before the days that are traded.
fn after_research() -> Folder {
    let folder = with_table("recomputed", BODY, "2025-12-31");
    let conf = fs::read_to_string(folder.join("export/conf.yaml")).unwrap();
    let test = conf.lines().find(|line| line.contains("test:")).unwrap().trim();
    folder.edit("export/conf.yaml", test, "test: [2025-12-01, 2025-12-31]");
    folder.edit(
        "export/conf.yaml",
        "2026-01-05\n            end_time: 2026-12-30",
        "2025-12-01\n            end_time: 2025-12-31",
    );
    folder
}

#[test]
fn recomputed_values_are_proved_and_copied_ones_are_said_not_to_be() {
    let parity = |values, expression| {
        let folder = with_table(values, expression, "2026-12-31");
        folder.attempt("parity export --data data --out proof", &[]);
        folder.json("proof/parity.json")
    };
    let (proved, copied) = (parity("recomputed", BODY), parity("research", BODY));
    assert!(proved["pass"] == true && proved["notes"] == json!([]), "{proved}");
    assert!(copied["pass"] == true && text(&copied["notes"][0]).contains("body-1 is taken as the run had it"));
    assert!(copied["checks"][0]["compared"].as_u64() < proved["checks"][0]["compared"].as_u64());
    let stale = parity("recomputed", "Ref(($close-$open)/$open,1)");
    assert_eq!(project(&[stale["first_divergence"].clone()], "layer item"), [["features", "KMID"]]);
}

#[test]
fn a_replay_is_idle_on_a_day_whose_table_is_missing_late_or_another_days() {
    let folder = after_research();
    write_table(&folder, "2026-01-05", "2026-01-05T18:00:00+08:00");
    write_table(&folder, "2026-01-06", "2026-01-07T09:20:00+08:00");
    write_table(&folder, "2026-01-07", "2026-01-06T18:00:00+08:00");
    write_table(&folder, "2026-01-09", "2026-01-12T01:00:00Z");
    let period = "--data data --rules research --start 2026-01-06 --end 2026-01-12 --out";
    folder.fails(
        &format!("replay export --tables home/tables {period} out"),
        0,
        &["4 decisions gave no plan", "until 2026-01-07 09:20"],
    );
    folder.run_with(&format!("replay {{}} {period} plain"), &[&demo_run()]);
    let mut expected = read_csv(&folder.join("plain/scores.csv"));
    expected.retain(|row| ["2026-01-05", "2026-01-09"].contains(&&*row["date"]));
    assert!(!expected.is_empty() && read_csv(&folder.join("out/scores.csv")) == expected);
    folder.fails(&format!("replay export {period} out"), 0, &["give --tables"]);
}

#[test]
fn the_daemon_makes_no_plan_until_the_days_table_has_come() {
    let folder = after_research();
    let (_daemon, address) = folder.simulated_daemon(Path::new("data"));
    folder.fails("deploy export --name a --capital 2000000 --venue paper --stage advice", 0, &["qlive-nightly"]);
    write_table(&folder, "2026-01-05", "2026-01-05T20:00:00+08:00");
    folder.serve(&address, "2026-01-06");
    let signal_days =
        || project(&folder.list("plans"), "signal_date").concat().into_iter().filter(|day| &**day >= "2026-01-05");
    assert!(signal_days().eq(["2026-01-05"]));
    let problem = text(&folder.list("status")[0]["planning_problem"]);
    assert!(problem.contains("2026-01-06.csv") && problem.contains("missing"), "{problem}");

    write_table(&folder, "2026-01-06", "2026-01-07T08:00:00+08:00");
    folder.serve(&address, "2026-01-07");
    assert!(signal_days().eq(["2026-01-05", "2026-01-06"]));
}

#[test]
fn a_short_table_gives_no_plan_and_its_few_missing_rows_are_named_until_it_is_completed() {
    let folder = after_research();
    let (daemon, address) = folder.simulated_daemon(Path::new("data"));
    folder.run("deploy export --name a --capital 2000000 --venue paper --stage advice");
    let write_rows = |day: &str, keeps: &dyn Fn(usize, &str) -> bool| {
        write_table(&folder, day, &format!("{day}T18:00:00+08:00"));
        let path = folder.join(format!("home/tables/body-1/{day}.csv"));
        let text = fs::read_to_string(&path).unwrap();
        let kept = text.split_inclusive('\n').enumerate().filter(|&(at, line)| at == 0 || keeps(at, line));
        fs::write(path, kept.map(|(_, line)| line).collect::<String>()).unwrap();
    };
    write_rows("2026-01-05", &|at, _| at <= 5);
    folder.serve(&address, "2026-01-05");
    let problem = text(&folder.instance("a")["planning_problem"]);
    assert!(problem.contains("2026-01-05 is incomplete: it has 5 values"), "{problem}");

    // This name is the best of that day.
    let best = "SH609906";
    let plans_to_buy_best = || {
        let plan = folder.list("plans").pop().unwrap();
        assert_eq!(plan["signal_date"], "2026-01-05");
        plan["lines"].as_array().unwrap().iter().any(|line| line["instrument"] == best)
    };
    drop(daemon);
    write_rows("2026-01-05", &|_, line| !line.starts_with(best));
    let daemon = folder.start_daemon(&format!("ws://{address}"));
    eventually("the notice", || daemon.output().contains(&format!("has no row for {best}")).then_some(()));
    assert!(!plans_to_buy_best());
    write_rows("2026-01-05", &|_, _| true);
    eventually("a new plan", || plans_to_buy_best().then_some(()));
}

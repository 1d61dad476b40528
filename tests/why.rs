//! `qlive why`, and its contributions against LightGBM's own.

use std::{fs, path::Path};

use qlive_testkit::{fixture, repository};
use serde_json::Value;

use crate::{oracle::python, support::*};

/// Of the first buy, and of the last sell and buy.
fn explained(folder: &Folder) -> Vec<Value> {
    let orders = folder.list("orders");
    let last = |side: &str| orders.iter().rfind(|order| order["side"] == side).unwrap();
    let why = |order: &Value| folder.run(&format!("why {} --json", text(&order["order_id"])));
    [&orders[0], last("sell"), last("buy")].map(|order| serde_json::from_str(&why(order)).unwrap()).into()
}

fn figure(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn assert_sums_to_the_score(why: &Value) {
    let sum: f64 = why["factors"].as_array().unwrap().iter().map(|it| figure(&it["contribution"])).sum();
    assert!(why["method"] == "shapley" && why["revised_score"].is_null(), "{why}");
    assert!((figure(&why["base"]) + sum - figure(&why["score"])).abs() < 1e-12, "{why}");
}

fn assert_equals_lightgbm(folder: &Folder, export: &Path) {
    let all = explained(folder);
    all.iter().for_each(assert_sums_to_the_score);
    fs::write(folder.join("why.json"), serde_json::to_vec(&all).unwrap()).unwrap();
    if !python(&repository().join("tests/contributions.py"), &[export.to_str().unwrap()], folder) {
        return;
    }
    for (at, why) in all.iter().enumerate() {
        let expected = &folder.json("expected.json")[at];
        assert!((figure(&expected["base"]) - figure(&why["base"])).abs() < 1e-12);
        for factor in why["factors"].as_array().unwrap() {
            let difference = figure(&expected["factors"][text(&factor["factor"])]) - figure(&factor["contribution"]);
            assert!(difference.abs() < 1e-12, "{factor}: {difference}");
        }
    }
}

#[test]
fn an_order_is_explained_from_its_score_to_its_fills() {
    let folder = Folder::new();
    folder.run("demo --home home --headless --stage auto --days 3");
    assert_equals_lightgbm(&folder, &demo_run());
    let (why, fill) = (explained(&folder).remove(0), folder.list("fills").remove(0));
    assert_eq!((&why["rank"], &why["fills"][0]["price"]), (&1.into(), &fill["price"]));
    let said = folder.run(&format!("why {}", text(&fill["order_id"])));
    for part in ["rank 1 of", "Rule: ", "base", "at stage auto", "position_weight", "Fills"] {
        assert!(said.contains(part), "{part}: {said}");
    }
    folder.fails("why Q9N99999", 2, &["order"]);
}

#[test]
fn contributions_on_real_data_are_lightgbms() {
    for export in [fixture!("qlib-runs/alpha158-lgb"), fixture!("qlib-runs/alpha20-robust")] {
        let (folder, data) = (Folder::new(), fixture!("cn-daily"));
        folder.run_with("demo --home home --headless --stage auto --days 4 --bundle {} --data {}", &[&export, &data]);
        assert_equals_lightgbm(&folder, &export);
    }
}

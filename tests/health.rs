//! Health, on a market with two planted factors, one of which is switched off as trading begins.

use std::fs;

use qlive_market::synthetic;
use qlive_testkit::day;
use serde_json::Value;

use crate::support::*;

/// Each field is the coming label under some noise. `fading` is only noise from 2026 on.
fn write_market(folder: &Folder) {
    let mut market = synthetic::generate(synthetic::DEMO_SEED);
    let switch_row = market.days.binary_search(&day("2026-01-05")).unwrap();
    for stock in &mut market.instruments {
        let closes = stock.fields["close"].clone();
        let label = |at: usize| closes.get(at + 2).map_or(0.0, |later| later / closes[at + 1] - 1.0);
        let noise = |at: usize, salt: u32| {
            (((stock.symbol.code() + salt) as f64 * 12.9898 + at as f64 * 78.233).sin() * 43758.5453).fract() as f32
                / 10.0
        };
        let is_on = |at: usize| f32::from(u8::from(stock.first_row + at < switch_row));
        let steady = (0..closes.len()).map(|at| label(at) + noise(at, 100)).collect();
        let fading = (0..closes.len()).map(|at| label(at) * is_on(at) + noise(at, 200)).collect();
        stock.fields.extend([("steady", steady), ("fading", fading)]);
    }
    fs::remove_dir_all(folder.join("data")).unwrap();
    market.write(&folder.join("data")).unwrap();
}

#[test]
fn a_factor_that_is_switched_off_is_flagged_demotes_and_is_left_out_of_the_next_research() {
    let folder = Folder::with_demo_bundle();
    write_market(&folder);
    let mut features = folder.json("export/features.json");
    (features["KMID"], features["KLEN"]) = ("$steady".into(), "$fading".into());
    fs::write(folder.join("export/features.json"), features.to_string()).unwrap();
    // No such run exists, so a replay stands in for its report.
    folder.run("replay export --data data --rules research --out out");
    fs::copy(folder.join("out/report.csv"), folder.join("export/report.csv")).unwrap();
    folder.run("parity export --data data --out proof");
    folder.run("init --simulated --data data");
    folder.own_policy("risk", &[("factor_decay: {limit: \"0.5\"", "factor_decay: {limit: \"0.001\"")]);
    let address = free_address();
    let _daemon = folder.start_daemon(&format!("ws://{address}"));
    folder.run(&format!(
        "{DEPLOY_ON_PAPER} --name a --stage auto --risk-policy risk_own_v1 --override-gates --reason test"
    ));
    let statuses = |health: &Value| project(&health["factors"].as_array().unwrap()[..2], "factor status");

    folder.serve(&address, "2026-01-16");
    let health = folder.list("health a").remove(0);
    assert_eq!(statuses(&health), [["KMID", "too_little_data"], ["KLEN", "too_little_data"]]);
    assert_eq!(project(&[health], "days ic_decay score_drift tracking_error"), [["11", "null", "null", "null"]]);
    assert!(folder.run("health a").contains("too little data") && folder.instance("a")["stage"] == "auto");

    folder.serve(&address, "2026-02-27");
    assert_eq!(statuses(&folder.list("health a")[0]), [["KMID", "healthy"], ["KLEN", "decayed"]]);
    eventually("the demotion", || (folder.instance("a")["stage"] == "approve").then_some(()));
    folder.run("feedback a --out feedback.json");
    assert_eq!(
        folder.json("feedback.json")["live_metrics"]["risk_events"],
        serde_json::json!(["hit_factor_decay_limit", "demoted"])
    );
    folder.run("deliver rd-agent-upstream feedback.json --out next");
    let base = folder.json("next/base_factors.json");
    assert!(base["KMID"] == "$steady" && base["KLEN"].is_null());
    folder.run("audit");
}

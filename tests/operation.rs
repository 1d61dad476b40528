//! A home made with `init`, run with `run`, and fed by `gateway simulate` from another process.

use std::{fs, net::TcpListener, path::Path};

use qlive_market::synthetic;
use qlive_testkit::{day, fixture};

use crate::support::*;

#[test]
fn instances_are_deployed_approved_halted_and_resumed_across_reconnections() {
    const DEPLOY: &str =
        "deploy export --capital 2,000,000 --venue paper --certificate proof --override-gates --reason test";
    let folder = Folder::with_demo_export();
    folder.run("parity export --data data --out proof");
    let (_daemon, address) = folder.simulated_daemon(Path::new("data"));
    for (name, stage) in [("careful", "approve"), ("careful", "approve"), ("自动", "auto")] {
        folder.run(&format!("{DEPLOY} --name {name} --stage {stage}"));
    }
    folder.fails(&format!("{DEPLOY} --name careful --stage auto"), 2, &["careful exists already"]);
    folder.fails(&format!("{DEPLOY} --name x --stage auto --risk-policy none"), 2, &["no risk policy \"none\""]);
    folder.fails("deploy data --name x --capital 1 --venue paper --stage advice", 2, &["data", "not a bundle"]);
    folder.fails("halt --instance nobody", 2, &["no instance nobody"]);
    let fills = |name: &str, date: &str| folder.list(&format!("fills --instance {name} --day {date}")).len();

    folder.serve(&address, "2026-01-05");
    assert_eq!((fills("careful", "2026-01-05"), fills("自动", "2026-01-05")), (0, 8));
    folder.fails("approve careful-20260105", 2, &["expired", "open now: careful-20260106"]);
    folder.run("approve careful-20260106");
    folder.run("halt --instance 自动");
    folder.serve(&address, "2026-01-06");
    assert_eq!((fills("careful", "2026-01-06"), fills("自动", "2026-01-06")), (8, 0));

    folder.fails("resume", 2, &["`halt instance 自动` is"]);
    folder.run("resume --instance 自动");
    folder.run("approve careful-20260107");
    folder.run("stage careful advice");
    folder.serve(&address, "2026-01-07");
    assert!(fills("careful", "2026-01-07") == 0 && fills("自动", "2026-01-07") > 0);
    folder.run("audit");
}

#[test]
fn both_services_refuse_a_wrong_token() {
    let folder = Folder::with_demo_bundle();
    let (_daemon, address) = folder.simulated_daemon(Path::new("data"));
    fs::write(folder.join("secret"), "s3cret\r\n").unwrap();
    let _gateway = folder.spawn(&format!("gateway simulate --token-file secret --listen {address}"), &[]);
    eventually("the refusal", || {
        text(&folder.daemon_status()["feed_problem"]).contains("the token is wrong").then_some(())
    });
    assert_eq!(folder.daemon_status()["quotes"], 0);

    fs::write(folder.join("home/control.token"), "guess").unwrap();
    folder.fails("halt", 3, &["the token is missing or wrong"]);
    assert_eq!(folder.daemon_status()["halts"], serde_json::json!([]));
}

#[test]
fn feed_bars_stand_in_for_late_history_and_a_revision_is_noticed() {
    let folder = Folder::with_demo_bundle();
    let market = synthetic::generate(synthetic::DEMO_SEED);
    market.through(day("2026-01-05")).write(&folder.join("late")).unwrap();
    let (daemon, address) = folder.simulated_daemon(Path::new("data"));
    drop(daemon);
    folder.edit("home/qlive.yaml", "/data'", "/late'");
    let _daemon = folder.start_daemon(&format!("ws://{address}"));
    folder.run("deploy bundle --capital 2,000,000 --venue paper --name a --stage advice");
    folder.serve(&address, "2026-01-07");
    let plans = folder.list("plans");
    let expected =
        [["2026-01-05", "history", "null"], ["2026-01-06", "feed", "2026-01-05"], ["2026-01-07", "feed", "2026-01-05"]];
    assert_eq!(project(&plans[1..], "signal_date bars_from members_as_of"), expected);

    // The source catches up, and what it now says of the days built from the feed is different.
    let mut revised = market.through(day("2026-01-08"));
    for closes in
        revised.instruments.iter_mut().step_by(2).map(|instrument| instrument.fields.get_mut("close").unwrap())
    {
        closes.iter_mut().rev().skip(1).take(5).for_each(|close| *close *= 0.9);
    }
    fs::remove_dir_all(folder.join("late")).unwrap();
    revised.write(&folder.join("late")).unwrap();
    folder.serve(&address, "2026-01-08");

    let best = |data: &str, date: &str| {
        folder.run(&format!("replay bundle --data {data} --rules research --start {date} --end {date} --out out"));
        let mut scores = read_csv(&folder.join("out/scores.csv"));
        scores.retain(|row| row["date"] == date);
        scores.sort_by(|a, b| number(b, "score").total_cmp(&number(a, "score")));
        scores[..8].iter().map(|row| row["instrument"].clone()).collect::<Vec<_>>()
    };
    let planned = |plan: &serde_json::Value| project(plan["lines"].as_array().unwrap(), "instrument").concat();
    let last = folder.list("plans").pop().unwrap();
    assert_eq!(planned(&plans[3]), best("data", "2026-01-07"));
    assert_eq!((planned(&last), &last["bars_from"]), (best("late", "2026-01-08"), &"history".into()));
    assert_ne!(planned(&last), best("data", "2026-01-08"));
}

#[test]
fn recorded_snapshots_reach_the_daemon_and_become_its_bars() {
    let (snapshots, data) = (fixture!("cn-intraday/SH600519_2023-02-07_snapshots.csv"), fixture!("cn-daily"));
    let folder = Folder::new();
    let printed = folder.run_with("data bars {}", &[&snapshots]);
    assert!(
        printed.ends_with("2023-02-07,SH600519,1808.08,1808.80,1787.73,1797.00,2432171,4373671735.48\n"),
        "{printed}"
    );

    folder.import(&fixture!("qlib-runs/alpha20-robust"));
    folder.edit("export/conf.yaml", "&market csi300", "&market [SH600519]");
    folder.edit("export/conf.yaml", "topk: 20", "topk: 1");
    // No such run exists, so a replay stands in for its report.
    folder.run_with("replay export --data {} --rules research --out out", &[&data]);
    fs::copy(folder.join("out/report.csv"), folder.join("export/report.csv")).unwrap();
    folder.run_with("parity export --data {} --out proof", &[&data]);
    let (_daemon, address) = folder.simulated_daemon(&data);
    folder.run("deploy export --name m --capital 2000000 --venue paper --stage auto --risk-policy risk_research_v1 --certificate proof --override-gates --reason test");
    folder.run_with(&format!("gateway simulate --snapshots {{}} --pause 0 --listen {address}"), &[&snapshots]);

    assert_eq!(project(&folder.list("fills"), "time quantity price"), [["09:25:01", "1000", "1808.08"]]);
    assert_eq!(project(&folder.list("positions"), "quantity sellable price"), [["1000", "0", "1797.00"]]);
    let bars: qlive_contracts::DayBars =
        serde_json::from_slice(&fs::read(folder.join("home/bars/2023-02-07.json")).unwrap()).unwrap();
    assert_eq!((bars.bars[0].high.to_string(), bars.bars[0].volume.0), ("1808.80".to_owned(), 2_432_171));
    assert_eq!(folder.daemon_status()["quotes"], 5146);
    folder.run("audit");
}

#[test]
fn a_calendar_near_its_end_is_reported_with_its_cure() {
    let folder = Folder::new();
    folder.run("init");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    fs::write(folder.join("home/calendar.yaml"), "{first_day: 2020-01-01, last_day: 2020-12-31, closed: []}").unwrap();
    let daemon = folder.start_daemon(&format!("ws://{}", listener.local_addr().unwrap()));
    for said in [daemon.output(), folder.run("status")] {
        assert!(said.contains("calendar ended on 2020-12-31") && said.contains("calendar.yaml"), "{said}");
    }
}

use std::{thread, time::Duration};

use rand_chacha::{
    ChaCha8Rng,
    rand_core::{RngCore, SeedableRng},
};

use crate::support::*;

/// Kills the demo again and again, from its first instant on. What was on record must stay, and the end must
/// be that of a run that was never killed.
fn assert_survives_kills(folder: &Folder, seed: u64) {
    let demo = |home: &str| format!("demo --home {home} --headless --stage auto --days 40 --bundle bundle --data data");
    folder.run(&demo("calm"));
    let (mut dice, mut seen, mut kills_while_trading) = (ChaCha8Rng::seed_from_u64(seed), Vec::new(), 0);
    // The wait grows until a run gets somewhere, so that this works on a machine of any speed.
    let mut wait_ms = 5;
    loop {
        let mut running = folder.spawn(&demo("home"), &[]);
        thread::sleep(Duration::from_micros(wait_ms * 1000 + dice.next_u64() % 15_000));
        if running.has_ended() {
            break;
        }
        drop(running);
        let fills = if folder.join("home/qlive.yaml").exists() { folder.list("fills") } else { Vec::new() };
        assert!(fills.starts_with(&seen), "a recorded fill was lost or changed");
        kills_while_trading += usize::from(!fills.is_empty());
        wait_ms = if fills.len() > seen.len() { wait_ms * 4 / 5 } else { wait_ms + 1 + wait_ms / 5 };
        seen = fills;
    }
    assert!(kills_while_trading >= 3);
    let order = "date time plan_id line instrument side quantity limit_price state filled_quantity";
    for (listing, fields) in
        [("fills", FILL), ("orders", order), ("positions", "instrument quantity cost"), ("status", "cash")]
    {
        assert_eq!(
            project(&folder.list(listing), fields),
            project(&folder.list(&format!("{listing} --home calm")), fields),
            "{listing}"
        );
    }
    assert!(folder.run("audit").contains("0 mismatched, 0 unchecked"));
}

#[test]
fn a_strategy_that_trades_the_close_survives_kills() {
    assert_survives_kills(&Folder::with_demo_bundle(), 1);
}

#[test]
fn a_large_strategy_that_trades_the_open_survives_kills() {
    let folder = Folder::with_demo_bundle();
    // At this size orders are split and fill in parts, so kills land inside them.
    folder.edit("export/conf.yaml", "deal_price: close", "deal_price: open");
    folder.edit("export/conf.yaml", "account: 2000000", "account: 80000000");
    std::fs::remove_dir_all(folder.join("bundle")).unwrap();
    folder.run("import export --out bundle");
    assert_survives_kills(&folder, 2);
}

#[test]
fn an_acknowledged_approval_and_halt_outlive_a_kill() {
    let folder = Folder::new();
    let demo = folder.spawn("demo --home home", &[]);
    let plan = demo.word_after("qlive approve ");
    folder.run("halt --reason drill");
    folder.run(&format!("approve {plan} --line 1"));
    drop(demo);

    let status = folder.daemon_status();
    assert_eq!((&status["running"], &status["halts"][0]["reason"]), (&false.into(), &"drill".into()));
    folder.fails("resume", 3, &["no daemon is running"]);
    folder.run("demo --home home --headless --days 2");
    let line = &folder.list("plans")[0]["lines"][0];
    assert!(line["verdict"] == "approved" && text(&line["obstacle"]).starts_with("halted"), "{line}");
    assert!(folder.list("orders").is_empty());
}

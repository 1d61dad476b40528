//! A user's Python class, in its own process: in a backtest, in the daemon, and when either is killed.

use std::{env, fs, thread, time::Duration};

use rand_chacha::{
    ChaCha8Rng,
    rand_core::{RngCore, SeedableRng},
};

use crate::support::*;

/// It holds the two names that fell most, and misbehaves as the file `fault` in its folder says.
const CLASS: &str = r#"
import os
import signal
import time
from pathlib import Path

from qlive.strategy_api import Strategy


class Reversal(Strategy):
    universe = ["SH609900", "SH609901", "SH609912", "SZ004902", "SZ004903"]
    fields = ["close"]
    lookback = 4
    time_limit_seconds = 60

    def targets(self, day):
        print("deciding", day.date)
        fault = Path("fault").read_text() if Path("fault").exists() else ""
        if fault == "raise":
            raise ValueError("no luck")
        if fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "die once":
            Path("fault").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "hang":
            time.sleep(3600)
        if fault == "nan":
            return {"SH609900": float("nan")}
        if fault == "unknown":
            return {"SH600519": 0.1}
        close = day.bars["close"]
        assert close.index[-1] == day.date and len(close) == 4
        bought = day.fills[day.fills["side"] == "buy"]
        self.note = f"{len(day.positions)} held, {len(bought)} bought lately"
        # The weight depends on the fills, so the daemon trades alike only if it tells the class the same ones.
        weight = 0.2 - 0.01 * len(bought)
        return dict.fromkeys((close.iloc[-1] / close.iloc[0]).nsmallest(2).index, weight)
"#;
const BACKTEST: &str =
    "backtest class.py --data data --capital 2000000 --start 2026-01-05 --end 2026-01-13 --out proof";
const DEPLOY: &str = "deploy class.py --name a --capital 2000000 --venue paper --stage auto --certificate proof";
const TRADE: &str = "date instrument side quantity price fees";

fn with_class(code: &str) -> Option<Folder> {
    if env::var_os("QLIVE_PYTHON").is_none() {
        qlive_testkit::skip("QLIVE_PYTHON");
        return None;
    }
    let folder = Folder::new();
    folder.run("data synthetic --out data");
    fs::write(folder.join("class.py"), code).unwrap();
    Some(folder)
}

#[test]
fn a_class_trades_in_the_daemon_as_in_its_backtest_however_either_is_killed() {
    let Some(folder) = with_class(CLASS) else { return };
    assert!(folder.run(BACKTEST).contains("ADMITTED as backtested"));
    let (mut daemon, address) = folder.simulated_daemon(&folder.join("data"));
    folder.run(DEPLOY);
    let serve =
        format!("gateway simulate --data data --start 2026-01-05 --end 2026-01-13 --pause 0 --listen {address}");
    let mut market = folder.spawn(&serve, &[]);
    let mut dice = ChaCha8Rng::seed_from_u64(1);
    // The wait grows until a run gets somewhere, so that this works on a machine of any speed.
    let (mut kills, mut wait_ms, mut fills_seen) = (0, 300, 0);
    loop {
        thread::sleep(Duration::from_millis(wait_ms + dice.next_u64() % 300));
        if market.has_ended() {
            break;
        }
        drop(daemon);
        kills += 1;
        let fills = folder.list("fills").len();
        wait_ms = if fills > fills_seen { wait_ms * 4 / 5 } else { wait_ms * 3 / 2 };
        fills_seen = fills;
        if kills % 3 == 1 {
            fs::write(folder.join("fault"), "die once").unwrap();
        }
        daemon = folder.start_daemon(&format!("ws://{address}"));
    }
    assert!(kills >= 3, "{kills}");
    assert_eq!(project(&folder.list("fills"), TRADE), project_csv(&folder.join("proof/fills.csv"), TRADE));
    let why = folder.run(&format!("why {}", text(&folder.list("orders")[0]["order_id"])));
    assert!(why.contains("Note: 0 held, 0 bought lately"), "{why}");
    assert!(folder.run("audit").contains("0 mismatched, 0 unchecked"));
}

#[test]
fn a_class_that_fails_leaves_the_instance_holding_and_a_person_told() {
    let Some(folder) = with_class(&CLASS.replace("seconds = 60", "seconds = 5")) else { return };
    folder.run(BACKTEST);
    let (_daemon, address) = folder.simulated_daemon(&folder.join("data"));
    folder.run(DEPLOY);
    folder.serve(&address, "2026-01-05");
    fs::write(folder.join("fault"), "raise").unwrap();
    folder.serve(&address, "2026-01-06");
    assert!(folder.run("status").contains("ValueError on line 20: no luck"));
    let positions = project(&folder.list("positions"), "instrument quantity");
    folder.serve(&address, "2026-01-07");
    assert_eq!(project(&folder.list("positions"), "instrument quantity"), positions);

    for (fault, cause) in [
        ("die", "its process ended"),
        ("hang", "did not answer within 5 seconds"),
        ("nan", "the weight of SH609900 is not a number"),
        ("unknown", "SH600519, which the data or the strategy's universe does not have"),
    ] {
        fs::write(folder.join("fault"), fault).unwrap();
        folder.fails(&BACKTEST.replace("proof", "failed"), 2, &[cause]);
    }
    assert!(!folder.join("failed").exists());
}

#[test]
fn a_file_that_is_no_strategy_is_refused_with_the_cause() {
    let Some(folder) = with_class("") else { return };
    for (code, cause) in [
        ("x = 1".to_owned(), "it needs one subclass of qlive.strategy_api.Strategy"),
        ("def (".to_owned(), "SyntaxError"),
        (CLASS.replace("lookback = 4", "lookback = 0"), "at lookback: expected a whole number"),
    ] {
        fs::write(folder.join("class.py"), code).unwrap();
        folder.fails(BACKTEST, 2, &["class.py", cause]);
    }
}

#[test]
fn a_class_that_does_not_repeat_itself_is_not_admitted() {
    let random = CLASS.replace("weight = 0.2 -", "weight = 0.1 + os.urandom(1)[0] / 2560 -");
    let Some(folder) = with_class(&random) else { return };
    assert!(folder.run(BACKTEST).contains("NOT ADMITTED: it failed repeats_itself, no_look_ahead"));
}

//! Strategies that decide during the day: proved against Qlib, and then run in the daemon on bars built from quotes.

use std::{collections::BTreeMap, env, fs, path::Path, thread, time::Duration};

use qlive_contracts::{Event, ScoreOutcome, ScoreResult};
use qlive_store::{TapeReader, segment_path, segments};
use qlive_testkit::fixture;
use rand_chacha::{
    ChaCha8Rng,
    rand_core::{RngCore, SeedableRng},
};

use crate::support::*;

const TRADE: &str = "date time instrument side quantity price fees";
const DEPLOY: &str = "--name a --capital 5000000 --venue paper --certificate proof --risk-policy risk_research_v1";
const DAYS: &str = "--start 2025-10-20 --end 2025-10-22";
const SYNTHETIC_DAYS: &str = "--start 2026-12-28 --end 2026-12-30";

/// The bits of each score, by the start of its bar and its instrument.
type ScoreBits = BTreeMap<(String, String), u64>;

fn taped_scores(folder: &Folder) -> ScoreBits {
    let tapes = folder.join("home/tapes");
    let mut found = ScoreBits::new();
    for (day, epoch) in segments(&tapes) {
        // A kill may have torn a segment.
        let Ok((_, mut tape)) = TapeReader::open(&segment_path(&tapes, day, epoch)) else { continue };
        while let Ok(Some(input)) = tape.next_input() {
            let Event::Scored(ScoreResult { request, outcome: ScoreOutcome::Scores(scores) }) = input.event else {
                continue;
            };
            let start = request.bar.unwrap().at().plus_seconds(-15 * 60).to_string();
            for score in scores.scores {
                let earlier = found.insert((start.clone(), score.symbol.to_string()), score.value.to_bits());
                assert!(earlier.is_none_or(|bits| bits == score.value.to_bits()), "{start} was scored in two ways");
            }
        }
    }
    found
}

/// The daemon has the batch's scores from the eve's last bar on, and the fills of the exchange replay.
fn assert_equals_the_replays(folder: &Folder, data: &Path) {
    folder.run_with("replay {} --data {} --rules research --out batch", &[&folder.join("run"), data]);
    let batch = read_csv(&folder.join("batch/scores.csv"));
    let batch = batch.iter().filter(|row| ("2025-10-17 14:45".."2025-10-23").contains(&row["date"].as_str()));
    let bits = |row: &Row| ((row["date"].clone(), row["instrument"].clone()), number(row, "score").to_bits());
    let (batch, taped): (ScoreBits, _) = (batch.map(bits).collect(), taped_scores(folder));
    assert_eq!((batch.len(), taped.len()), (49 * 40, 49 * 40));
    assert_eq!(batch.iter().find(|(key, bits)| taped.get(key) != Some(bits)), None);

    folder.run_with(&format!("replay run --data {{}} --rules exchange {DAYS} --out exchange"), &[data]);
    let fills = project(&folder.list("fills"), TRADE);
    assert!(fills.len() > 15, "{fills:?}");
    assert_eq!(fills, project_csv(&folder.join("exchange/fills.csv"), TRADE));
    assert!(folder.run("audit").contains("0 mismatched, 0 unchecked"));
}

/// With the 15-minute run in `run`, proved and deployed on a home that has `history`.
fn with_the_run(folder: &Folder, (run, data): (&Path, &Path), history: &Path) -> (Running, String) {
    copy_folder(run, &folder.join("run"));
    folder.run_with("parity run --data {} --out proof", &[data]);
    folder.run_with("init --simulated --data {}", &[data]);
    let config = fs::read_to_string(folder.join("home/qlive.yaml")).unwrap();
    let line = config.lines().find(|line| line.starts_with("history:")).unwrap();
    folder.edit("home/qlive.yaml", line, &format!("history: '{}'", history.display()));
    let address = free_address();
    let daemon = folder.start_daemon(&format!("ws://{address}"));
    folder.run(&format!("deploy run {DEPLOY} --stage auto"));
    (daemon, address)
}

/// Copies a folder of 15-minute bars as it was before `day`.
fn copy_before(day: &str, from: &Path, to: &Path) {
    copy_folder(from, to);
    let calendar = fs::read_to_string(from.join("calendars/15min.txt")).unwrap();
    let kept: Vec<&str> = calendar.lines().take_while(|stamp| *stamp < day).collect();
    fs::write(to.join("calendars/15min.txt"), kept.join("\n")).unwrap();
    let members = fs::read_to_string(from.join("instruments/all.txt")).unwrap();
    fs::write(to.join("instruments/all.txt"), members.replace(calendar.lines().last().unwrap(), kept[kept.len() - 1]))
        .unwrap();
    for instrument in fs::read_dir(to.join("features")).unwrap() {
        for file in fs::read_dir(instrument.unwrap().path()).unwrap() {
            fs::File::options()
                .write(true)
                .open(file.unwrap().path())
                .unwrap()
                .set_len(4 + 4 * kept.len() as u64)
                .unwrap();
        }
    }
}

#[test]
fn a_real_run_at_15_minutes_passes_parity_and_a_changed_order_fails_it() {
    let (run, data) = (fixture!("cn-minute/run"), fixture!("cn-minute/qlib"));
    let folder = Folder::new();
    copy_folder(&run, &folder.join("run"));
    let said = folder.run_with("parity run --data {} --out proof", &[&data]);
    assert!(said.contains("risk_intraday_v1"), "{said}");
    let checks = project(folder.json("proof/parity.json")["checks"].as_array().unwrap(), "layer result compared");
    assert!(checks.iter().all(|check| check[1] == "equal"), "{checks:?}");
    assert_eq!([&checks[1], &checks[3]], [&["scores", "equal", "38400"], &["orders", "equal", "592"]]);

    folder.edit("run/orders.csv", "2025-10-09 10:15:00,SH600875", "2025-10-09 10:30:00,SH600875");
    let (code, said, _) = folder.attempt("parity run --data {} --out changed", &[&data]);
    assert!(code == 1 && said.contains("2025-10-09 10:15"), "{said}");
}

#[test]
fn the_daemon_gives_the_replays_scores_and_fills_however_often_it_is_killed() {
    let (run, data) = (fixture!("cn-minute/run"), fixture!("cn-minute/qlib"));
    let folder = Folder::new();
    let (mut daemon, address) = with_the_run(&folder, (&run, &data), &data);
    let mut market =
        folder.spawn(&format!("gateway simulate --data {{}} {DAYS} --pause 4 --listen {address}"), &[&data]);
    let mut dice = ChaCha8Rng::seed_from_u64(1);
    let mut killed_at = Vec::new();
    eventually("the market open", || folder.daemon_status()["quotes"].as_u64().filter(|&count| count > 0));
    // Each life lasts until the engine's clock has moved on by up to three hours.
    while !market.has_ended() {
        let minutes = dice.next_u64() % 180;
        let now = || qlive_testkit::moment(&text(&folder.daemon_status()["engine_time"]));
        let until = now().plus_seconds(60 * minutes as i32 + 60);
        eventually("the clock move", || (market.has_ended() || now() >= until).then_some(()));
        thread::sleep(Duration::from_millis(dice.next_u64() % 50));
        killed_at.push(now().time().to_string());
        drop(daemon);
        daemon = folder.start_daemon(&format!("ws://{address}"));
    }
    assert!(killed_at.iter().filter(|time| ("09:30".."15:00").contains(&time.as_str())).count() >= 3, "{killed_at:?}");
    assert_equals_the_replays(&folder, &data);
}

#[test]
fn the_days_that_the_daemon_has_seen_become_its_history() {
    let (run, data) = (fixture!("cn-minute/run"), fixture!("cn-minute/qlib"));
    let folder = Folder::new();
    copy_before("2025-10-20", &data, &folder.join("history"));
    let (mut daemon, address) = with_the_run(&folder, (&run, &data), &folder.join("history"));
    for day in ["2025-10-20", "2025-10-21", "2025-10-22"] {
        let serve = format!("gateway simulate --data {{}} --start {day} --end {day} --pause 0 --listen {address}");
        folder.run_with(&serve, &[&data]);
        drop(daemon);
        daemon = folder.start_daemon(&format!("ws://{address}"));
    }
    assert_equals_the_replays(&folder, &data);
}

#[test]
fn recorded_snapshots_give_the_daemon_the_bars_that_data_bars_prints() {
    let data = fixture!("cn-daily");
    for name in ["SH600519_2023-02-07", "SZ002796_2026-06-16", "SZ002796_2026-06-17"] {
        let snapshots = fixture!("cn-intraday").join(format!("{name}_snapshots.csv"));
        let folder = Folder::new();
        let strategy =
            "universe: [SH600519]\nfactors: {a: $close}\nportfolio: {rule: top, count: 1}\ndecide_at: '14:50'\n";
        fs::write(folder.join("strategy.yaml"), strategy).unwrap();
        folder.run_with("init --simulated --data {}", &[&data]);
        // The data's own calendar ends before two of the days.
        fs::write(folder.join("home/calendar.yaml"), "{first_day: 2023-01-03, last_day: 2026-12-31, closed: []}")
            .unwrap();
        let address = free_address();
        let _daemon = folder.start_daemon(&format!("ws://{address}"));
        folder.run("deploy strategy.yaml --name a --capital 5000000 --venue paper --stage advice --risk-policy risk_research_v1");
        folder.run_with(&format!("gateway simulate --snapshots {{}} --pause 0 --listen {address}"), &[&snapshots]);

        let kept = folder.join(format!("home/minutes/{}.minutes", &name[9..]));
        eventually("the day's bars", || kept.exists().then_some(()));
        let printed = folder.run_with("data bars --minutes {}", &[&snapshots]);
        assert!(printed.lines().count() > 230, "{printed}");
        assert_eq!(folder.run_with("data bars {}", &[&kept]), printed);
    }
}

#[test]
fn the_gap_shows_what_t_plus_one_costs_a_run_that_resells_on_the_day() {
    let (run, data) = (fixture!("cn-minute/run"), fixture!("cn-minute/qlib"));
    let cost_of_t_plus_one = |hold_thresh: &str| {
        let folder = Folder::new();
        folder.import(&run);
        folder.edit("export/conf.yaml", "hold_thresh: 16", hold_thresh);
        folder.run_with("demo --home home --headless --stage auto --days 3 --bundle export --data {}", &[&data]);
        assert!(folder.run("gap demo").contains("T+1"));
        let gap: serde_json::Value = serde_json::from_str(&folder.run("gap demo --json")).unwrap();
        text(&gap["t_plus_one"]).parse::<f64>().unwrap()
    };
    // A day has 16 bars, so the run as it stands never sells on the day of purchase.
    assert_eq!(cost_of_t_plus_one("hold_thresh: 16"), 0.0);
    assert!(cost_of_t_plus_one("hold_thresh: 1").abs() > 1000.0);
}

#[test]
fn imported_bars_serve_an_index_and_its_members_without_any_are_counted() {
    let (data, bars) = (fixture!("cn-daily"), fixture!("cn-minute/15min"));
    let folder = Folder::new();
    folder.run_with("data import {} --freq 15min --daily {} --out minutes", &[&bars, &data]);
    let strategy = "universe: csi300\nfactors: {fall: 'Ref($close, 4) / $close'}\nportfolio: {rule: top, count: 5}\nschedule: 60min\n";
    fs::write(folder.join("strategy.yaml"), strategy).unwrap();
    let backtest = "backtest strategy.yaml --data {} --capital 2000000 --start 2025-06-03 --end 2025-06-04 --out proof";
    let (code, _, said) = folder.attempt(backtest, &[&data]);
    assert!(code == 2 && said.contains("`qlive data import --freq 60min`"), "{said}");
    let (code, _, said) = folder.attempt(&format!("{backtest} --minutes minutes"), &[&data]);
    assert!(code == 0 && said.contains("have no minute bars, and so get no score"), "{said}");
    assert!(read_csv(&folder.join("proof/fills.csv")).len() >= 5);
}

/// Backtests a strategy on the synthetic market, and checks that the daemon makes the same trades.
fn assert_trades_as_backtested(file: &str, text: &str) -> (Folder, Running, Vec<Vec<String>>) {
    let folder = Folder::new();
    folder.run("data synthetic --freq 5min --out data");
    fs::write(folder.join(file), text).unwrap();
    folder.run(&format!("backtest {file} --data data --capital 5000000 {SYNTHETIC_DAYS} --out proof"));
    let (daemon, address) = folder.simulated_daemon(&folder.join("data"));
    folder.run(&format!("deploy {file} {DEPLOY} --stage auto"));
    let length = if text.contains("decide_at") { "5min" } else { "30min" };
    folder.run(&format!("gateway simulate --data data --freq {length} {SYNTHETIC_DAYS} --pause 0 --listen {address}"));
    let fills = project(&folder.list("fills"), TRADE);
    assert_eq!(fills, project_csv(&folder.join("proof/fills.csv"), TRADE));
    assert!(folder.run("audit").contains("0 mismatched, 0 unchecked"));
    (folder, daemon, fills)
}

#[test]
fn a_strategy_file_trades_longer_bars_than_its_data_has_and_every_report_explains_it() {
    let example =
        fs::read_to_string(qlive_testkit::repository().join("examples/strategies/intraday_dips.yaml")).unwrap();
    let (folder, _daemon, fills) = assert_trades_as_backtested("strategy.yaml", &example.replace(": 15min", ": 30min"));
    assert!(fills.len() > 12, "{fills:?}");
    for sell in fills.iter().filter(|fill| fill[3] == "sell") {
        assert!(fills.iter().any(|buy| buy[3] == "buy" && buy[2] == sell[2] && buy[0] < sell[0]), "{sell:?}");
    }
    let why = folder.run(&format!("why {}", text(&folder.list("orders").pop().unwrap()["order_id"])));
    assert!(why.contains("dip"), "{why}");
    let gap = folder.run("gap a");
    assert!(gap.lines().any(|line| line.split_whitespace().take(2).eq(["residual", "0.00"])), "{gap}");
    assert!(!folder.list("slippage").is_empty());
    folder.run("health a");
}

#[test]
fn a_daily_strategy_decides_on_the_day_so_far_and_trades_before_the_close() {
    let strategy = "universe: synthetic
factors: {fall: 'Ref($close, 1) / $close'}
portfolio: {rule: top, count: 5}
decide_at: '14:50'
";
    let (_folder, _daemon, fills) = assert_trades_as_backtested("strategy.yaml", strategy);
    assert!(fills.len() > 15 && fills.iter().all(|fill| fill[1].as_str() > "14:50"), "{fills:?}");
}

#[test]
fn a_morning_without_minute_history_is_a_warning_until_the_instance_is_retired() {
    let folder = Folder::new();
    folder.run("data synthetic --freq 15min --out data");
    let (_daemon, address) = folder.simulated_daemon(&folder.join("data"));
    let strategy = qlive_testkit::repository().join("examples/strategies/intraday_dips.yaml");
    folder.run_with("deploy {} --name a --capital 5000000 --venue paper --stage advice", &[&strategy]);
    fs::remove_file(folder.join("data/calendars/15min.txt")).unwrap();
    let market = folder.spawn(&format!("gateway simulate --data data {SYNTHETIC_DAYS} --listen {address}"), &[]);
    let is_warned = || folder.run("status").contains("a cannot decide today");
    eventually("the warning", || is_warned().then_some(()));
    drop(market);
    folder.run("retire a --reason test");
    eventually("the warning's end", || (!is_warned()).then_some(()));
}

#[test]
fn a_python_class_decides_at_each_bar() {
    if env::var_os("QLIVE_PYTHON").is_none() {
        return qlive_testkit::skip("QLIVE_PYTHON");
    }
    let class = r#"
from qlive.strategy_api import Strategy


class Dips(Strategy):
    universe = ["SH609900", "SH609901", "SH609912", "SZ004902", "SZ004903"]
    fields = ["close"]
    lookback = 10
    schedule = "30min"

    def targets(self, day):
        close = day.bars["close"]
        assert close.index[-1] == day.date and len(close) == 10 and day.date.hour >= 9
        assert (day.positions["sellable"] <= day.positions["quantity"]).all()
        return dict.fromkeys((close.iloc[-1] / close.mean()).nsmallest(2).index, 0.2)
"#;
    let (_folder, _daemon, fills) = assert_trades_as_backtested("class.py", class);
    assert!(fills.len() > 5, "{fills:?}");
}

#[test]
fn the_demo_waits_for_a_mandate_and_then_trades_the_day_by_itself() {
    let folder = Folder::new();
    let demo = folder.spawn("demo --intraday --home home --days 1", &[]);
    demo.word_after("qlive mandate ");
    assert!(folder.list("orders").is_empty());
    assert!(folder.run("mandate demo").contains("It is not approved"));
    folder.fails("mandate demo --loss 2 --approve", 2, &["write 2% as 0.02"]);
    assert!(folder.run("mandate demo --turnover 1.5 --approve").contains("It is in force"));
    let said = demo.wait();
    assert!(said.matches("stocks scored").count() == 17 && said.contains("11:15:06  fill  buy"), "{said}");
    assert!(folder.run("audit").contains("0 mismatched, 0 unchecked"));
}

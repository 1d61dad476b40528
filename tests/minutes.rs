//! Real minute bars as the path of simulated quotes: in a backtest, in the daemon, and to compare execution policies.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use qlive_testkit::fixture;
use serde_json::Value;

use crate::support::*;

const STRATEGY: &str = "universe: [SH600000, SH600030, SH600036, SH600276, SH600887, SH600900, SH601318, SH601899]
factors: {reversal: 'Ref($close, 5) / $close'}
portfolio: {rule: top, count: 4}
trade_at: vwap
";
const TERMS: &str = "--data {} --minutes {} --capital 5000000 --start 2025-04-01 --end 2025-04-15";
const TRADE: &str = "date time instrument side quantity price fees";

fn with_strategy(text: &str) -> Folder {
    let folder = Folder::new();
    fs::write(folder.join("strategy.yaml"), text).unwrap();
    folder
}

/// Counts the fills of continuous trading, and those that are outside their own 15 minutes' range by over two ticks.
fn fills_outside_their_bars(fills: &Path, minutes: &Path) -> (usize, usize) {
    let mut bars: BTreeMap<String, Vec<Row>> = BTreeMap::new();
    let mut fills = read_csv(fills);
    fills.retain(|fill| ("09:31".."14:57").contains(&fill["time"].as_str()));
    let mut is_outside = |fill: &Row| {
        let name = &fill["instrument"];
        let own = bars.entry(name.clone()).or_insert_with(|| read_csv(&minutes.join(format!("{name}.csv"))));
        let at = own.partition_point(|bar| bar["time"] < format!("{} {}", fill["date"], fill["time"]));
        // The price moves into a bar from the close of the one before.
        let prices = [number(&own[at], "low"), number(&own[at], "high"), number(&own[at - 1], "close")];
        let price = number(fill, "price");
        prices.iter().all(|known| price < known - 0.0201) || prices.iter().all(|known| price > known + 0.0201)
    };
    (fills.len(), fills.iter().filter(|fill| is_outside(fill)).count())
}

#[test]
fn fills_lie_in_their_real_bars_in_a_backtest_and_in_the_daemon() {
    let (data, minutes) = (fixture!("cn-daily"), fixture!("cn-minute/15min"));
    let folder = with_strategy(STRATEGY);
    let said = folder.run_with(&format!("backtest strategy.yaml {TERMS} --out proof"), &[&data, &minutes]);
    assert!(said.contains("follow their real minute bars"), "{said}");
    let (fills, outside) = fills_outside_their_bars(&folder.join("proof/fills.csv"), &minutes);
    assert!(fills > 100 && outside == 0, "{outside} of {fills}");
    folder.run_with(&format!("backtest strategy.yaml {} --out invented", TERMS.replace("--minutes {}", "")), &[&data]);
    assert!(fills_outside_their_bars(&folder.join("invented/fills.csv"), &minutes).1 > 20);

    let (_daemon, address) = folder.simulated_daemon(&data);
    folder.run("deploy strategy.yaml --name a --capital 5000000 --venue paper --stage auto --certificate proof --risk-policy risk_research_v1");
    let serve = format!(
        "gateway simulate --data {{}} --minutes {{}} --start 2025-04-01 --end 2025-04-15 --pause 0 --listen {address}"
    );
    folder.run_with(&serve, &[&data, &minutes]);
    assert_eq!(project(&folder.list("fills"), TRADE), project_csv(&folder.join("proof/fills.csv"), TRADE));
}

#[test]
fn the_comparison_has_each_policy_that_the_bars_can_judge_and_the_auction_trades_at_the_very_open() {
    let (data, minutes) = (fixture!("cn-daily"), fixture!("cn-minute/qlib"));
    let folder = with_strategy(&STRATEGY.replace("vwap", "open"));
    let said = folder.run_with(&format!("algorithms strategy.yaml {TERMS} --json"), &[&data, &minutes]);
    let rows: Vec<Value> = serde_json::from_str(&said).unwrap();
    let of = |name: &str| rows.iter().find(|row| row["execution_policy"] == format!("execution_{name}_v1")).unwrap();
    assert_eq!((rows.len(), &of("auction")["slippage_bp"]), (5, &0.0.into()));
    // Its two minutes of waiting would lie inside one bar.
    assert!(!said.contains("execution_passive_v1"));
    assert!(of("twap")["orders"].as_u64() > of("standard")["orders"].as_u64());
    assert!(of("twap")["standard_error_bp"].as_f64() > of("standard")["standard_error_bp"].as_f64());

    folder.run_with(&format!("backtest strategy.yaml {TERMS} --out proof"), &[&data, &minutes]);
    let account = number(read_csv(&folder.join("proof/report.csv")).last().unwrap(), "account");
    assert_eq!(of("standard")["final_account"], format!("{account:.2}"));
}

#[test]
fn vwap_follows_each_stocks_own_curve_in_a_backtest_and_in_the_daemon() {
    let (data, minutes) = (fixture!("cn-daily"), fixture!("cn-minute/qlib"));
    let folder = with_strategy(STRATEGY);
    folder.run_with(&format!("backtest strategy.yaml {TERMS} --out proof"), &[&data, &minutes]);
    folder.run_with("init --simulated --data {}", &[&data]);
    folder.edit("home/qlive.yaml", "minute_folder: null", &format!("minute_folder: '{}'", minutes.display()));
    let address = free_address();
    let _daemon = folder.start_daemon(&format!("ws://{address}"));
    folder.run("deploy strategy.yaml --name a --capital 5000000 --venue paper --stage auto --certificate proof --risk-policy risk_research_v1");
    let serve = format!("gateway simulate {} --pause 0 --listen {address}", TERMS.replace("--capital 5000000", ""));
    folder.run_with(&serve, &[&data, &minutes]);
    assert_eq!(project(&folder.list("fills"), TRADE), project_csv(&folder.join("proof/fills.csv"), TRADE));

    // What has been sent by the snapshot of 11:15 shows which curve a line follows. The slices end at 14:50.
    let due =
        |[by_11, by_11_30, by_14_30]: [f64; 3]| (by_11 + by_11_30) / 2.0 / (by_14_30 + (1.0 - by_14_30) * 2.0 / 3.0);
    let mut orders = project(&folder.list("orders"), "date instrument time filled_quantity");
    orders.retain(|order| order[0] == "2025-04-01");
    let mut all_follow_the_usual = true;
    for name in orders.iter().map(|order| &order[1]).collect::<BTreeSet<_>>() {
        let bars = read_csv(&fixture!("cn-minute/15min").join(format!("{name}.csv")));
        let march = bars.iter().filter(|bar| bar["time"].starts_with("2025-03"));
        let volumes: Vec<f64> = march.map(|bar| number(bar, "volume")).collect();
        let traded_after = |count: usize| {
            let days = volumes.chunks(16).map(|day| day[..count].iter().sum::<f64>() / day.iter().sum::<f64>());
            days.sum::<f64>() / (volumes.len() / 16) as f64
        };
        let sent_by = |time: &str| {
            let own = orders.iter().filter(|order| order[1] == *name && order[2].as_str() <= time);
            own.map(|order| order[3].parse::<f64>().unwrap()).sum::<f64>()
        };
        let sent = sent_by("11:15:00") / sent_by("15:00:00");
        // A slice is a 48th of a line.
        let follows = |curve: [f64; 3]| (sent - due(curve)).abs() < 1.0 / 48.0;
        assert!(follows([6, 8, 14].map(traded_after)), "{name}: {sent} for {}", due([6, 8, 14].map(traded_after)));
        all_follow_the_usual &= follows([0.51, 0.59, 0.87]);
    }
    assert!(!all_follow_the_usual);
}

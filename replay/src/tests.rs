//! Changing data after a time changes nothing up to that time.

use std::{
    fs,
    sync::{Arc, LazyLock},
};

use proptest::prelude::*;
use qlive_contracts::{
    Day, Event, Fact, Hash, Price, Record, Stamp, Timestamp,
    bundle::{Bundle, Manifest},
};
use qlive_engine::Rules;
use qlive_market::{Provider, ProviderData, SimulatedMarket, synthetic};
use qlive_policies::{Library, built_in_calendar, ids};
use qlive_strategies::Strategy;
use qlive_testkit::{day, repository, seeded};
use serde_json::{Value, json};

use crate::{
    backtest::{answers::from_history, simulation::Simulation},
    *,
};

static MARKET: LazyLock<ProviderData> = LazyLock::new(|| synthetic::generate(3).through(day("2025-04-30")));

/// The demo's features and model, over April 2025.
fn strategy(deal_price: &str) -> Arc<Strategy> {
    let read = |name: &str| fs::read(repository().join("examples/demo/run").join(name)).unwrap();
    let manifest: Manifest = serde_json::from_value(json!({
        "format_version": 1, "features": serde_json::from_slice::<Value>(&read("features.json")).unwrap(),
        "universe": {"market": "synthetic"}, "processors": [], "missing_together": [], "tables": {}, "model": {"lightgbm": {"file": "m"}}, "provenance": {}, "files": {},
        "rule": {"topk_dropout": {
            "topk": 8, "n_drop": 3, "hold_thresh": 1, "risk_degree": 0.95, "only_tradable": true, "forbid_all_trade_at_limit": true,
        }},
        "research": {
            "first_signal_day": "2025-04-01", "last_signal_day": "2025-04-30", "start": "2025-04-01", "end": "2025-04-30",
            "capital": 5e7, "benchmark": ["SH000999"], "objections": [],
            "backtest": {"qlib": {"quoted": {"market": "all"}, "limit_threshold": 0.095, "trade_unit": 100,
            "buy_price_field": deal_price, "sell_price_field": deal_price, "buy_cost": 0.001, "sell_cost": 0.001, "min_cost": 5, "impact_cost": 0}},
        },
    }))
    .unwrap();
    Strategy::load(&Bundle::seal(manifest, [("m".to_owned(), read("model.txt"))].into(), String::new()), None).unwrap()
}

fn rules() -> Rules {
    Rules::new(Arc::new(Library::built_in()), ids::MARKET, ids::AS_OF, built_in_calendar()).unwrap()
}

/// Every fact of a simulation of `data`, whose snapshots pass through `alter` first.
fn simulate(
    strategy: &Arc<Strategy>,
    data: &ProviderData,
    alter: impl Fn(Timestamp, &mut Event),
) -> (Vec<Record>, Replay<Stamp>) {
    let folder = tempfile::tempdir().unwrap();
    let rules = rules();
    data.write(folder.path()).unwrap();
    let provider = Provider::open(folder.path()).unwrap();
    let period = Period::new(&strategy.manifest().research, &provider, None, None).unwrap();
    let spec = research_spec("a".parse().unwrap(), Hash::default(), strategy, &period, &rules);
    let instance = (spec, from_history(strategy, &provider, &rules).unwrap());
    let (mut simulation, mut records) =
        Simulation::start(instance, (&strategy.manifest().research, &provider), &period, &rules).unwrap();
    let market = SimulatedMarket::from_daily_bars(
        &provider,
        period.first_day(),
        period.last_day(),
        Arc::clone(&rules.market),
        &rules.as_of,
    )
    .unwrap();
    for mut step in period.days.iter().flat_map(|&day| market.steps(day)) {
        alter(step.at, &mut step.event);
        records.extend(simulation.step(step.at, step.event).unwrap());
    }
    let replay = replay_research(strategy, &provider, &period, 5e7, &rules.as_of, &mut |_| ()).unwrap();
    let ResearchReplay::Qlib(replay) = replay else { panic!("it is a Qlib run") };
    (records, replay)
}

fn until(records: &[Record], at: Timestamp) -> &[Record] {
    &records[..records.partition_point(|record| record.at <= at)]
}

fn april(index: usize) -> Day {
    built_in_calendar().between(day("2025-04-02"), day("2025-04-30"))[index]
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn later_bars_and_membership_change_nothing_earlier(index in 1usize..15, seed in 4u64..1000, cut_off: bool, at_open: bool) {
        let strategy = strategy(if at_open { "open" } else { "close" });
        let last = april(index);
        let mut changed = MARKET.through(last);
        let other = synthetic::generate(seed).through(day("2025-04-30"));
        if !cut_off {
            let rows = changed.days.len();
            for (instrument, future) in changed.instruments.iter_mut().zip(other.instruments.iter().filter(|i| i.first_row == 0).cycle()) {
                for (field, values) in &mut instrument.fields {
                    values.extend(&future.fields[field][rows..]);
                }
            }
            changed.days.clone_from(&other.days);
            for span in changed.markets.values_mut().flatten().skip(1).step_by(2).filter(|span| span.last == last) {
                span.last = april(19);
            }
        }
        let ((facts, research), (changed_facts, changed_research)) = (simulate(&strategy, &MARKET, |_, _| ()), simulate(&strategy, &changed, |_, _| ()));
        let midnight = SimulatedMarket::dawn(last.plus(1));
        prop_assert!(until(&facts, midnight).iter().any(|record| matches!(record.fact, Fact::Filled(_))));
        prop_assert_eq!(until(&facts, midnight), until(&changed_facts, midnight));
        prop_assert_ne!(facts, changed_facts);

        let known = |replay: &Replay<Stamp>| {
            let scores: Vec<_> = replay.scores.clone().into_iter().filter(|(date, _)| date.day <= last).collect();
            let orders: Vec<_> = replay.orders.iter().filter(|order| order.date.day <= last).copied().collect();
            (scores, orders, replay.report[..index + 2].to_vec())
        };
        prop_assert_eq!(known(&research), known(&changed_research));
    }

    #[test]
    fn later_snapshots_change_nothing_earlier(index in 0usize..15, minute in 0i32..14, ticks in 1i64..30, at_open: bool) {
        let strategy = strategy(if at_open { "open" } else { "close" });
        let cut = april(index).at(if at_open { "09:19:00" } else { "14:48:00" }.parse().unwrap()).plus_seconds(minute * 60);
        let (facts, _) = simulate(&strategy, &MARKET, |_, _| ());
        let (changed, _) = simulate(&strategy, &MARKET, |at, event| {
            let Event::Quotes(quotes) = event else { return };
            for quote in quotes.iter_mut().filter(|_| at > cut) {
                let levels = quote.bids.iter_mut().chain(&mut quote.asks).map(|level| &mut level.price);
                levels.chain([&mut quote.last]).filter(|price| price.is_positive()).for_each(|price| *price = *price + Price(10 * ticks));
            }
        });
        prop_assert_eq!(until(&facts, cut), until(&changed, cut));
        prop_assert_ne!(facts, changed);
    }
}

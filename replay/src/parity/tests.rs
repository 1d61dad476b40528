//! However a run ordered its equal scores, parity finds an order that repeats it, and never one that excuses a fault.

use std::sync::LazyLock;

use proptest::{prelude::*, strategy::Strategy};
use qlive_contracts::{
    Day, Hash, Price, Score, Symbol,
    bundle::{Backtest, EnhancedTopk, QlibBacktest, Research, Rule, TargetWeights, TopkDropout, Weighting},
};
use qlive_market::{Provider, synthetic};
use qlive_policies::{Library, ids};
use qlive_strategies::portfolio::Ranking;
use qlive_testkit::{day, seeded};
use serde_json::json;

use super::{check::Check, evidence::QlibEvidence, ties::RunChoices, trading};
use crate::backtest::{
    BarScores, Period,
    research::{Market, signal_scores},
};

const CAPITAL: f64 = 300_000.0;

/// Two months of the synthetic market. A limit of 2% blocks many trades, and the capital is too small for some lots.
static MARKET: LazyLock<(Market, QlibBacktest, Vec<Day>)> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    synthetic::generate(3).through(day("2025-04-30")).write(folder.path()).unwrap();
    let provider = Provider::open(folder.path()).unwrap();
    let research: Research = serde_json::from_value(json!({
        "first_signal_day": "2025-03-03", "last_signal_day": "2025-04-30", "start": "2025-03-03", "end": "2025-04-30",
        "capital": CAPITAL, "benchmark": [], "objections": [],
        "backtest": {"qlib": {"quoted": {"market": "synthetic"}, "limit_threshold": 0.02, "trade_unit": 100,
            "buy_price_field": "close", "sell_price_field": "close", "buy_cost": 0.001, "sell_cost": 0.001,
            "min_cost": 5, "impact_cost": 0}},
    }))
    .unwrap();
    let Backtest::Qlib(settings) = &research.backtest else { panic!("it is a Qlib run") };
    let period = Period::new(&research, &provider, None, None).unwrap();
    let as_of = Library::built_in().as_of(ids::AS_OF).unwrap();
    (Market::load((&research, settings), &provider, &period, &as_of).unwrap(), settings.clone(), period.days)
});

fn draw(seed: u64, day: Day, symbol: Symbol) -> u64 {
    u64::from_str_radix(&Hash::of(format!("{seed} {day} {symbol}")).short(), 16).unwrap()
}

/// Each score is one of a few levels, and about one name in ten has none.
fn coarse_scores(seed: u64, levels: u64) -> BarScores {
    let (market, _, days) = &*MARKET;
    let mut scores = BarScores::new();
    for &day in days {
        for &symbol in market.history.symbols() {
            let drawn = draw(seed, day, symbol);
            if !drawn.is_multiple_of(10) {
                let value = (1 + drawn / 10 % levels) as f64;
                scores.entry(day.into()).or_default().push(Score {
                    symbol,
                    value,
                    close: Price::ZERO,
                    suspended: false,
                    factor: None,
                });
            }
        }
    }
    scores
}

/// Makes a run under `ran` that breaks ties at random, and checks the orders of `claimed` against it.
fn orders_layer(ran: Rule, claimed: Rule, (seed, levels): (u64, u64), keeps_orders: bool) -> Check {
    let (market, settings, _) = &*MARKET;
    let backtest = market.backtest(settings).unwrap();
    let scores = coarse_scores(seed, levels);
    let run = backtest.run_ranked(ran, CAPITAL, |_, quotes, account| {
        let held = account.days_held().into_keys();
        Ranking::new(&signal_scores(quotes, &scores), held, |symbol| draw(!seed, quotes.stamp().day, symbol))
    });
    let orders = keeps_orders.then_some(run.orders);
    let evidence = QlibEvidence { orders, positions: Some(run.positions), ..QlibEvidence::default() };
    let tolerance = Library::built_in().gates("gates_standard_v1").unwrap().orders;
    let choices = RunChoices::new(&evidence, tolerance).unwrap();
    let replay = backtest.run_ranked(claimed, CAPITAL, |qlib_strategy, quotes, account| {
        choices.ranking(qlib_strategy, quotes, account, &scores)
    });
    trading::orders(&replay, &evidence, tolerance)
}

fn dropout() -> impl Strategy<Value = TopkDropout> {
    (4u32..15, 0u32..6, 1u32..4, any::<bool>(), any::<bool>()).prop_map(
        |(topk, n_drop, hold_thresh, only_tradable, forbid_all_trade_at_limit)| TopkDropout {
            topk,
            n_drop,
            hold_thresh,
            risk_degree: 0.95,
            only_tradable,
            forbid_all_trade_at_limit,
        },
    )
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn no_tie_fails_dropout_and_another_topk_does(rule in dropout(), seed: u64, levels in 1u64..8, keeps_orders: bool) {
        let ran = Rule::TopkDropout(rule);
        let check = orders_layer(ran, ran, (seed, levels), keeps_orders);
        prop_assert!(check.is_equal(), "{:?}", check.first);
        let other = Rule::TopkDropout(TopkDropout { topk: rule.topk + 1, ..rule });
        prop_assert!(orders_layer(ran, other, (seed, levels), keeps_orders).differing > 0);
    }

    #[test]
    fn no_tie_fails_the_other_rules(topk in 3u32..15, seed: u64, levels in 1u64..8, keeps_orders: bool, is_enhanced: bool) {
        let rule = |topk: u32| {
            if !is_enhanced {
                return Rule::TargetWeights(TargetWeights { topk, weighting: Weighting::Score, risk_degree: 0.95 });
            }
            Rule::EnhancedTopk(EnhancedTopk {
                topk,
                min_score: 0.1,
                max_position_ratio: 0.9,
                stop_loss: -0.02,
                max_single_order_value: 5e6,
                max_single_order_amount: 5e6,
                lot_size: 100.0,
            })
        };
        let check = orders_layer(rule(topk), rule(topk), (seed, levels), keeps_orders);
        prop_assert!(check.is_equal(), "{:?}", check.first);
        prop_assert!(orders_layer(rule(topk), rule(topk + 1), (seed, levels), keeps_orders).differing > 0);
    }
}

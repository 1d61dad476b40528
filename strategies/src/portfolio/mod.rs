//! Portfolio rules: from a day's scores to the trades that a strategy wants.
//!
//! Each rule is whole in one file, in three parts. It chooses names from a [`Ranking`]. For trading, it turns that choice
//! into [`TradeIntent`]s from what a [`SignalDay`] knows. For parity, it sizes the same choice exactly as Qlib does, from
//! the trade day's own prices, which a [`QlibDay`] gives.

mod enhanced;
pub mod optimiser;
mod qlib_day;
mod ranking;
mod rebalance;
mod signal_day;
mod signals;
mod topk;
mod weights;

pub use enhanced::{TriggeredSell, trigger_by_gain};
pub use qlib_day::{QlibDay, QlibOrder, QlibQuote};
use qlive_contracts::bundle::Rule;
pub use ranking::{Pick, Ranking, sort_key};
pub use signal_day::{SignalDay, TradeIntent};

/// What a rule wants to trade on the next trading day: sells in symbol order, then buys, best first.
pub fn trade_intents(rule: &Rule, day: &SignalDay<'_>) -> Vec<TradeIntent> {
    match rule {
        Rule::Targets(rule) => rebalance::trade_intents(rule, day),
        _ if day.ranking.is_empty() => Vec::new(),
        Rule::TopkDropout(rule) => topk::trade_intents(rule, day),
        Rule::EnhancedTopk(rule) => enhanced::trade_intents(rule, day),
        Rule::TargetWeights(rule) => weights::trade_intents(rule, day),
        Rule::Signals => signals::trade_intents(day),
    }
}

/// A rule as Qlib runs it from day to day.
#[derive(Clone)]
pub struct QlibStrategy {
    rule: Rule,
    entries: enhanced::QlibEntries,
}

impl QlibStrategy {
    pub fn new(rule: Rule) -> Self {
        Self { rule, entries: enhanced::QlibEntries::new() }
    }

    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// The day's orders, sells first. `cash_after` says what cash there will be once the given sells are done.
    pub fn qlib_orders(&mut self, day: impl QlibDay, cash_after: impl FnOnce(&[QlibOrder]) -> f64) -> Vec<QlibOrder> {
        self.entries.retain(|&symbol, _| day.amount_held(symbol) > 0.0);
        if day.ranking().is_empty() {
            return Vec::new();
        }
        match &self.rule {
            Rule::TopkDropout(rule) => topk::qlib_orders(rule, &day, cash_after),
            Rule::EnhancedTopk(rule) => enhanced::qlib_orders(rule, &day, &mut self.entries),
            Rule::TargetWeights(rule) => weights::qlib_orders(rule, &day),
            Rule::Signals => unreachable!("signals run on the kernel's adapter"),
            Rule::Targets(_) => unreachable!("targets have no research rules"),
        }
    }
}

//! What a backtest's report says in words: its settings, and what a reader should know before trusting it.

use std::collections::BTreeSet;

use qlive_config::PolicyIds;
use qlive_contracts::{
    Hash, Stamp, Symbol,
    bundle::{Schedule, TargetSource},
};
use qlive_replay::{Period, Replay};
use qlive_strategies::{Strategy, targets::TargetRule};

pub(super) fn remarks(strategy: &Strategy, period: &Period, replay: &Replay<Stamp>) -> Vec<String> {
    let mut remarks = Vec::new();
    if replay.orders.is_empty() {
        remarks.push("The strategy sent no order in this period.".to_owned());
    }
    if let Some((day, cause)) = replay.idle.first() {
        remarks.push(format!("{} decisions gave no plan, the first {day}: {cause}.", replay.idle.len()));
    }
    let dates = strategy.target_rule().and_then(TargetRule::table).into_iter().flat_map(|table| table.0.keys());
    let outside = dates.filter(|date| !(period.first_signal_day..period.last_day()).contains(date)).count();
    if outside > 0 {
        remarks.push(format!("{outside} of the table's dates trade outside this period, and were left out."));
    }
    let unpriced = unpriced_targets(replay);
    if let Some((day, symbol)) = unpriced.first() {
        let count = unpriced.len();
        remarks.push(format!("{count} targets had no price, and stayed in cash. The first is {symbol} on {day}."));
    }
    let benchmark = strategy.manifest().research.benchmark.first();
    if let Some(benchmark) = benchmark.filter(|_| replay.report.iter().any(|day| day.bench.is_nan())) {
        remarks.push(format!("The data has no bars of the benchmark {benchmark}, so nothing is compared with it."));
    }
    remarks
}

/// Finds the targets of names that were not listed on their day.
fn unpriced_targets(replay: &Replay<Stamp>) -> Vec<(Stamp, Symbol)> {
    let mut unpriced = Vec::new();
    for (day, targets) in &replay.targets {
        let priced = replay.scores[day].iter().filter(|score| score.close.is_positive());
        let mut known: BTreeSet<Symbol> = priced.map(|score| score.symbol).collect();
        let held = &replay.positions[replay.positions.partition_point(|row| row.date < *day)..];
        known.extend(held.iter().take_while(|row| row.date == *day).map(|row| row.instrument));
        let lacking = targets.items.iter().filter(|item| item.weight > 0.0 && !known.contains(&item.symbol));
        unpriced.extend(lacking.map(|item| (*day, item.symbol)));
    }
    unpriced
}

pub(super) fn facts(strategy: &Strategy, bundle: Hash, ids: &PolicyIds) -> Vec<(String, String)> {
    let manifest = strategy.manifest();
    let schedule =
        |daily: Schedule| if manifest.research.bar_length().is_some() { "at each bar" } else { daily.word() };
    let rule = match strategy.target_rule().map(|rule| &rule.settings) {
        None => manifest.rule.to_string(),
        Some(settings) => match &settings.source {
            TargetSource::Top(top) => {
                format!("the best {} at equal weights, {}", top.count, schedule(settings.schedule))
            }
            TargetSource::Optimiser(_) => format!("the optimiser within {}, {}", ids.risk, schedule(settings.schedule)),
            TargetSource::Table => "a table of weights".to_owned(),
            TargetSource::Python(_) => format!("a Python class, {}", schedule(settings.schedule)),
        },
    };
    let facts = [
        ("Rule", format!("{rule}; {}", manifest.research.deal_terms())),
        ("Policies", format!("{}, {}, {}", ids.market, ids.cost, ids.execution)),
        ("Bundle", bundle.short()),
    ];
    facts.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

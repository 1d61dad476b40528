//! Finds the holdings whose price has reached a stop.

use std::ops::Bound;

use qlive_contracts::{Fact, InstanceName, Price, Symbol};
use qlive_risk::StopLevels;

use super::prices::HoldingPricer;
use crate::{feed::Feed, step::Step};

/// Checks each of the instance's holdings that is not known to be between its stops.
pub(super) fn review(step: &mut Step<'_>, pricer: &HoldingPricer<'_>, name: &InstanceName) {
    if !step.instance_rules[name].risk.stops.are_on() {
        return;
    }
    let mut after = Bound::Unbounded;
    while let Some(symbol) = next_to_check(step, pricer.feed, name, after) {
        check(step, pricer, symbol);
        after = Bound::Excluded(symbol);
    }
}

fn next_to_check(step: &Step<'_>, feed: &Feed, name: &InstanceName, after: Bound<Symbol>) -> Option<Symbol> {
    let positions = step.state().instances[name].book.positions.range((after, Bound::Unbounded));
    positions.map(|(&symbol, _)| symbol).find(|&symbol| {
        let last = feed.quotes.get(symbol).map_or(Price::ZERO, |quote| quote.last);
        step.monitor_cache.is_quiet(symbol, last) != Some(true)
    })
}

/// Checks one instrument for every instance that holds it, and returns whether any stop was reached. It also notes the
/// prices between which the next quotes need no check.
#[inline(never)]
pub(crate) fn check(step: &mut Step<'_>, pricer: &HoldingPricer<'_>, symbol: Symbol) -> bool {
    let mut quiet_above = Price(-1);
    let mut quiet_below = Price::MAX + Price(1);
    let mut has_reached_stop = false;
    let mut facts = Vec::new();
    for (name, instance) in &step.state().instances {
        if !instance.book.held(symbol).is_positive() || instance.exits.contains_key(&symbol) {
            continue;
        }
        let stops = &step.instance_rules[name].risk.stops;
        if !stops.are_on() || step.is_catching_up(name) {
            continue;
        }
        let Some(mut entry) = instance.book.entries.get(&symbol).copied() else { continue };
        if let Some(price) = pricer.price(instance, symbol) {
            let levels = StopLevels::of(&entry, stops);
            if let Some(stop) = levels.reached_by(price) {
                facts.push(Fact::StopReached { instance: name.clone(), symbol, stop });
                has_reached_stop = true;
                continue;
            }
            if levels.is_peak(price) {
                facts.push(Fact::PeakRaised { instance: name.clone(), symbol, price });
                entry.peak = price.yuan();
            }
        }
        let (low, high) = StopLevels::of(&entry, stops).quiet_between();
        quiet_above = quiet_above.max(low);
        quiet_below = quiet_below.min(high);
    }
    step.monitor_cache.is_all_quiet = false;
    step.monitor_cache.quiet_ranges.insert(symbol, (quiet_above, quiet_below));
    for fact in facts {
        step.record(fact);
    }
    has_reached_stop
}

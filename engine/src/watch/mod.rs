//! Watches each instance all day: its monitors, its stops, and what else takes `auto` away from it.

pub(crate) mod demotion;
mod market_fall;
pub(crate) mod monitors;
pub(crate) mod prices;
pub(crate) mod stops;

use self::{demotion::FeedOutage, prices::HoldingPricer};
use crate::step::Step;

pub(crate) fn watch_instances(step: &mut Step<'_>, pricer: &HoldingPricer<'_>, outage: &FeedOutage) {
    let was_all_quiet = std::mem::replace(&mut step.monitor_cache.is_all_quiet, true);
    step.for_each_instance(|step, name| {
        demotion::demote_if_due(step, outage, name);
        if step.is_day_open() && !step.is_catching_up(name) {
            monitors::run(step, pricer, name);
            if !(was_all_quiet && step.monitor_cache.is_all_quiet) {
                stops::review(step, pricer, name);
            }
        }
    });
}

//! Takes an instance from `auto` to `approve`.

use qlive_contracts::{Actor, Fact, FeedKind, InstanceName, Stage, Timestamp, Venue};

use crate::{
    feed::{FEED_SILENCE_MS, Feed},
    step::Step,
};

/// For how long the feed has been stale.
#[derive(Debug, Default)]
pub(crate) struct FeedOutage {
    stale_ms: i64,
    last_look: Option<Timestamp>,
}

impl FeedOutage {
    /// Only time that the engine has seen pass counts, so a restart or a jump of the clock is no stale feed.
    pub(crate) fn count(&mut self, step: &Step<'_>, feed: &Feed) {
        let since = self.last_look.replace(step.now).unwrap_or(step.now);
        if step.is_day_open() && feed.is_stale(step.rules, step.now) {
            let seen = step.rules.market.sessions.trading_millis(since.time(), step.now.time());
            self.stale_ms += seen.min(FEED_SILENCE_MS);
        } else {
            self.stale_ms = 0;
        }
    }
}

pub(crate) fn demote(step: &mut Step<'_>, name: &InstanceName, reason: String) {
    if step.state().instances[name].stage != Stage::Auto {
        return;
    }
    step.record(Fact::StageChanged { instance: name.clone(), stage: Stage::Approve, by: Actor::of_daemon(reason) });
    // A demotion withdraws trust from the strategy. It must not close the way out.
    if step.instance_rules[name].risk.stops.are_on() {
        step.record(Fact::StopsKeptAutomatic { instance: name.clone() });
    }
}

pub(super) fn demote_if_due(step: &mut Step<'_>, outage: &FeedOutage, name: &InstanceName) {
    let instance = &step.state().instances[name];
    if instance.stage != Stage::Auto {
        return;
    }
    let causes = step.instance_rules[name].risk.demote_on;
    let is_disagreed = instance.spec.venue == Venue::Live && step.state().account.disagreement.is_some();
    // A public source fails now and then. It prices no live order, and no paper order goes out on an old quote.
    let most_stale = causes.stale_feed_seconds.filter(|_| step.rules.feed != FeedKind::Public);
    let reason = if most_stale.is_some_and(|most| outage.stale_ms > i64::from(most) * 1000) {
        format!("stale_feed: for {} s", outage.stale_ms / 1000)
    } else if causes.disagreement && is_disagreed {
        "disagreement: the books differ from the broker's".to_owned()
    } else if causes.rejects_in_a_row.is_some_and(|most| instance.rejects_in_a_row >= most) {
        format!("rejects_in_a_row: {}", instance.rejects_in_a_row)
    } else {
        return;
    };
    demote(step, name, reason);
}

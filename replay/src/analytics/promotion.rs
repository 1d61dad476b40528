//! Holds the record that an instance has earned with one bundle to a promotion's gates.

use std::fmt;

use qlive_contracts::{BadInput, Day, GateResult, Hash, Money, Order, OrderState, PromotionGate, Side, percent};
use qlive_policies::Promotion;
use rust_decimal::Decimal;

use super::{
    context::AttributionContext,
    health::{gap, yearly_deviation},
    instance_history::InstanceHistory,
};
use crate::{
    audit::Verdict,
    ledger::{DayEnd, Ledger},
};

/// A deviation of fewer says nothing.
const FEWEST_RETURNS: usize = 4;

/// The days on which an instance has run one bundle, from its first order or fill with it.
///
/// Days with another bundle do not count. After a rollback, the bundle's earlier days count again, breaches included.
#[derive(Debug, Clone)]
pub struct TrackRecord<'a> {
    ledger: &'a Ledger,
    instance_history: &'a InstanceHistory,
    bundle: Hash,
    /// The days that have closed, oldest first.
    days: Vec<Day>,
    window_days: usize,
}

/// What the audit found of the window's tape segments.
#[derive(Debug, Clone, Copy, Default)]
pub struct Audited {
    matched: usize,
    failed: usize,
    /// An earlier decision version wrote these. They are whole, but this engine cannot check their decisions.
    superseded: usize,
}

impl Audited {
    pub fn add(&mut self, verdict: &Verdict) {
        match verdict {
            Verdict::Matched { .. } => self.matched += 1,
            Verdict::Superseded(_) => self.superseded += 1,
            Verdict::Mismatch(_) | Verdict::Unchecked(_) => self.failed += 1,
        }
    }

    fn result(self) -> GateResult {
        let has_segments = self.matched + self.failed + self.superseded > 0;
        GateResult {
            gate: PromotionGate::Audit,
            limit: "100%".to_owned(),
            observed: has_segments.then(|| self.to_string()),
            has_passed: self.matched > 0 && self.failed == 0,
        }
    }
}

impl fmt::Display for Audited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.matched, self.matched + self.failed)?;
        if self.superseded > 0 {
            write!(f, ", and {} unchecked from before an upgrade", self.superseded)?;
        }
        Ok(())
    }
}

impl<'a> TrackRecord<'a> {
    pub fn of(ledger: &'a Ledger, instance_history: &'a InstanceHistory, bundle: Hash, window_days: usize) -> Self {
        let orders = ledger.orders().filter(|order| order.terms.instance == instance_history.name);
        let fills = ledger.fills.iter().filter(|fill| fill.owner.as_ref() == Some(&instance_history.name));
        let times = orders.map(|order| order.placed_at).chain(fills.map(|fill| fill.trade.at));
        let first_trade = times.filter(|&time| instance_history.bundle_at(time) == Some(bundle)).min();
        let first_day = first_trade.map_or(Day::MAX, |time| time.day());

        let mut days: Vec<Day> = ledger.closes(&instance_history.name).iter().map(|close| close.day).collect();
        days.retain(|day| *day >= first_day && instance_history.bundle_at_close.get(day) == Some(&bundle));
        Self { ledger, instance_history, bundle, days, window_days }
    }

    /// The window's first day. `None` while no day has closed.
    pub fn window_start(&self) -> Option<Day> {
        self.days.get(self.days.len().saturating_sub(self.window_days)).copied()
    }

    /// The window runs up to now, and leaves out the days that closed with another bundle.
    pub fn is_in_window(&self, day: Day) -> bool {
        let closed_with = self.instance_history.bundle_at_close.get(&day);
        self.window_start().is_some_and(|start| day >= start) && closed_with.is_none_or(|other| *other == self.bundle)
    }

    pub fn tracking_error(&self, context: &AttributionContext<'_>) -> Result<Option<Decimal>, BadInput> {
        let shadow = context.shadow()?;
        let is_own = |pair: &&[DayEnd]| pair.iter().all(|close| self.is_in_window(close.day));
        let pairs = self.ledger.closes(&self.instance_history.name).windows(2).filter(is_own);
        let gaps: Vec<f64> = pairs.filter_map(|pair| gap(&shadow, pair)).collect();
        Ok(yearly_deviation(&gaps, FEWEST_RETURNS).and_then(|error| Decimal::try_from(error).ok()))
    }

    fn recent_orders(&self) -> impl Iterator<Item = &'a Order> {
        self.ledger.orders().filter(|order| {
            order.terms.instance == self.instance_history.name
                && self.instance_history.bundle_at(order.placed_at) == Some(self.bundle)
                && self.window_start().is_some_and(|start| order.placed_at.day() >= start)
        })
    }

    fn slippage(&self) -> Option<Decimal> {
        let mut cost = Money::ZERO;
        let mut traded = Money::ZERO;
        for order in self.recent_orders().filter(|order| order.terms.missed_at.is_none()) {
            let above_mid = order.filled_value - order.terms.arrival.middle.value_of(order.filled);
            cost += if order.terms.side == Side::Buy { above_mid } else { -above_mid };
            traded += order.filled_value;
        }
        cost.checked_div(traded)
    }

    fn rejections(&self) -> Option<Decimal> {
        let is_rejected = |order: &&Order| order.state == OrderState::Rejected && order.was_refused();
        let rejected = self.recent_orders().filter(is_rejected).count();
        Decimal::from(rejected).checked_div(self.recent_orders().count().into())
    }

    fn breaches(&self) -> usize {
        let since = self.window_start().unwrap_or(Day::MIN);
        self.instance_history.breaches.iter().filter(|&&(day, bundle)| bundle == self.bundle && day >= since).count()
    }

    /// `tracking_error` is `None` if it could not be told.
    pub fn judge(&self, gates: &Promotion, audited: Audited, tracking_error: Option<Decimal>) -> Vec<GateResult> {
        let days = self.days.len();
        let mut results = vec![count_result(PromotionGate::DaysRun, gates.min_days, days, days >= gates.min_days)];
        if gates.clean_audit {
            results.push(audited.result());
        }
        for (gate, limit, observed) in [
            (PromotionGate::TrackingError, gates.max_tracking_error, tracking_error),
            (PromotionGate::Slippage, gates.max_slippage, self.slippage()),
            (PromotionGate::Rejections, gates.max_rejections, self.rejections()),
        ] {
            let Some(limit) = limit else { continue };
            let has_passed = observed.is_some_and(|observed| observed <= limit);
            results.push(GateResult { gate, limit: percent(limit), observed: observed.map(percent), has_passed });
        }
        if let Some(most) = gates.max_breaches {
            let breaches = self.breaches();
            results.push(count_result(PromotionGate::Breaches, most, breaches, breaches <= most));
        }
        results
    }
}

fn count_result(gate: PromotionGate, limit: usize, observed: usize, has_passed: bool) -> GateResult {
    GateResult { gate, limit: limit.to_string(), observed: Some(observed.to_string()), has_passed }
}

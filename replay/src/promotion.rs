//! Holds an instance's own record to a promotion's gates.

use std::ops::RangeInclusive;

use qlive_contracts::{BadInput, Day, GateResult, InstanceName, Money, OrderState, PromotionGate, Side, percent};
use qlive_policies::Promotion;
use rust_decimal::Decimal;

use crate::{DayEnd, Inquiry, Ledger, health::tracking_error};

/// A deviation of fewer says nothing.
const FEWEST_RETURNS: usize = 4;

/// The days on which an instance has run, from its first order or fill.
#[derive(Debug, Clone, Copy)]
pub struct TrackRecord<'a> {
    ledger: &'a Ledger,
    name: &'a InstanceName,
    closes: &'a [DayEnd],
    window_days: usize,
}

/// How many of the window's tape segments replayed to the journal's facts, and how many there are.
pub type Audited = (usize, usize);

impl<'a> TrackRecord<'a> {
    pub fn of(ledger: &'a Ledger, name: &'a InstanceName, window_days: usize) -> Self {
        let ordered = ledger.orders().find(|order| order.terms.instance == *name).map(|order| order.placed_at.day());
        let filled =
            ledger.fills.iter().filter(|fill| fill.owner.as_ref() == Some(name)).map(|fill| fill.trade.at.day());
        let (first, closes) = (filled.chain(ordered).min().unwrap_or(Day::MAX), ledger.closes(name));
        Self { ledger, name, closes: &closes[closes.partition_point(|close| close.day < first)..], window_days }
    }

    fn recent(&self) -> &'a [DayEnd] {
        &self.closes[self.closes.len().saturating_sub(self.window_days)..]
    }

    /// From the window's first day, and with today.
    pub fn window(&self) -> Option<RangeInclusive<Day>> {
        self.recent().first().map(|first| first.day..=Day::MAX)
    }

    pub fn tracking_error(&self, inquiry: &Inquiry<'_>) -> Result<Option<Decimal>, BadInput> {
        let found = tracking_error(&inquiry.shadow()?, self.recent(), FEWEST_RETURNS);
        Ok(found.and_then(|error| Decimal::try_from(error).ok()))
    }

    /// `audited` and `tracking_error` are `None` if they could not be told.
    pub fn judge(
        &self,
        gates: &Promotion,
        audited: Option<Audited>,
        tracking_error: Option<Decimal>,
    ) -> Vec<GateResult> {
        let is_recent = |day: Day| self.window().is_some_and(|window| window.contains(&day));
        let orders = || {
            self.ledger.orders().filter(|order| order.terms.instance == *self.name && is_recent(order.placed_at.day()))
        };
        let slipped = orders().map(|order| {
            let dearer = order.filled_value - order.terms.arrival.middle.value_of(order.filled);
            if order.terms.side == Side::Buy { dearer } else { -dearer }
        });
        let slippage = slipped.sum::<Money>().checked_div(orders().map(|order| order.filled_value).sum());
        let rejected = orders().filter(|order| order.state == OrderState::Rejected && order.was_refused()).count();
        let rejections = Decimal::from(rejected).checked_div(orders().count().into());
        let since = self.window().map_or(Day::MIN, |window| *window.start());
        let breaches = self.ledger.breaches.iter().filter(|(name, it)| name == self.name && it.day >= since).count();

        let result = |gate, limit: String, observed: Option<String>, has_passed| GateResult {
            gate,
            limit,
            observed,
            has_passed,
        };
        let ratio = |gate, limit: Option<Decimal>, observed: Option<Decimal>| {
            limit.map(|limit| {
                result(gate, percent(limit), observed.map(percent), observed.is_some_and(|it| it <= limit))
            })
        };
        let (days, audited) = (self.closes.len(), audited.filter(|&(_, all)| all > 0));
        let results = [
            Some(result(
                PromotionGate::DaysRun,
                gates.min_days.to_string(),
                Some(days.to_string()),
                days >= gates.min_days,
            )),
            gates.clean_audit.then(|| {
                let observed = audited.map(|(matched, all)| format!("{matched}/{all}"));
                result(
                    PromotionGate::Audit,
                    "100%".to_owned(),
                    observed,
                    audited.is_some_and(|(matched, all)| matched == all),
                )
            }),
            ratio(PromotionGate::TrackingError, gates.max_tracking_error, tracking_error),
            ratio(PromotionGate::Slippage, gates.max_slippage, slippage),
            ratio(PromotionGate::Rejections, gates.max_rejections, rejections),
            gates.max_breaches.map(|most| {
                result(PromotionGate::Breaches, most.to_string(), Some(breaches.to_string()), breaches <= most)
            }),
        ];
        results.into_iter().flatten().collect()
    }
}

//! Holds an instance's own record to a promotion's gates.

use std::{collections::BTreeMap, ops::RangeInclusive};

use qlive_contracts::{
    BadInput, Day, GateResult, InstanceName, InstanceSpec, Money, OrderState, PromotionGate, Side, bundle, percent,
};
use qlive_engine::Rules;
use qlive_market::Provider;
use qlive_policies::{Promotion, ids};
use qlive_strategies::Strategy;
use rust_decimal::Decimal;

use crate::{
    DayEnd, DayScores, Ledger, Period,
    exchange::{float, from_scores, trade},
    research::{Market, Precedence},
};

const TRADING_DAYS_A_YEAR: f64 = 242.0;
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

    /// Against its own scores, traded with nothing in the way under the research run's rules. A Quant-EAM kernel
    /// cannot trade given scores, so there exchange rules stand in.
    pub fn tracking_error(
        &self,
        strategy: &Strategy,
        scores: &DayScores,
        provider: &Provider,
        rules: &Rules,
    ) -> Result<Option<Decimal>, BadInput> {
        let (spec, research) = (&self.ledger.state.instances[self.name].spec, &strategy.manifest().research);
        let span = self.closes.first().zip(self.closes.last());
        let Some(days) = span.and_then(|(first, last)| provider.days_between(first.day, last.day).ok()) else {
            return Ok(None);
        };
        let first_signal_day = provider.days()[provider.row_from(days[0]).saturating_sub(1)];
        let period =
            Period { days: days.to_vec(), first_signal_day, last_signal_day: days[days.len() - 1], cut_from: None };
        let capital = self.closes[0].equity.max(Money::ONE);
        let shadow = match &research.backtest {
            bundle::Backtest::Qlib(settings) => {
                let market = Market::load((research, settings), provider, &period, &rules.as_of)?;
                market.backtest(settings)?.run(spec.rule, float(capital), scores, &Precedence::new())
            }
            bundle::Backtest::QuantEam(_) => {
                let twin = InstanceSpec {
                    capital,
                    venue: qlive_contracts::Venue::Paper,
                    policies: rules.pin(ids::COST, ids::RESEARCH_RISK, ids::EXECUTION).expect("they are built in"),
                    first_signal_day: Some(first_signal_day),
                    ..spec.clone()
                };
                trade(strategy, (twin, from_scores(scores)), provider, &period, rules, &mut |_| ())?
            }
        };
        Ok(self.deviation_from(&shadow.report.iter().map(|row| (row.date, row.account)).collect()))
    }

    fn deviation_from(&self, shadow: &BTreeMap<Day, f64>) -> Option<Decimal> {
        let gap = |pair: &[DayEnd]| {
            let own = float(pair[1].unit_value) / float(pair[0].unit_value);
            Some(own - shadow.get(&pair[1].day)? / shadow.get(&pair[0].day)?)
        };
        let gaps: Vec<f64> = self.recent().windows(2).filter_map(gap).collect();
        let (count, sum) = (gaps.len() as f64, gaps.iter().sum::<f64>());
        let variance = gaps.iter().map(|gap| (gap - sum / count).powi(2)).sum::<f64>() / (count - 1.0);
        Decimal::try_from((variance * TRADING_DAYS_A_YEAR).sqrt()).ok().filter(|_| gaps.len() >= FEWEST_RETURNS)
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
            let dearer = order.filled_value - order.terms.arrival.value_of(order.filled);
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

//! Measures an instance's fills and lines against the prices that were there to be had.

use std::collections::BTreeMap;

use qlive_contracts::{
    BadInput, Day, Line, LineEnd, LineProgress, OpenPlan, Order, PlanId, Purpose, Shares, Side, Symbol, Timestamp,
};

use super::figures::{Execution, FillSlippage, Shortfall, Slippage, sign};
use crate::{
    analytics::context::{AttributionContext, Bars},
    ledger::{FillSource, LedgerFill},
    statistics::float,
};

impl AttributionContext<'_> {
    pub fn slippage(&self) -> Result<Slippage, BadInput> {
        let bars = self.bars([])?;
        let plans = self.plans();
        let by_id: BTreeMap<&PlanId, &OpenPlan> = plans.iter().map(|open| (&open.plan.id, *open)).collect();
        let measurable = self.fills().filter(|fill| fill.source.has_slippage());
        let fills: Vec<FillSlippage> = measurable.map(|fill| self.measure(fill, &by_id, &bars)).collect();
        let mut by_line: BTreeMap<&(PlanId, u32), Vec<&FillSlippage>> = BTreeMap::new();
        for fill in &fills {
            if let Some(line) = &fill.fill.line {
                by_line.entry(line).or_default().push(fill);
            }
        }
        let mut lines = Vec::new();
        // A plan that was withdrawn before its day missed nothing.
        let is_main = |open: &OpenPlan| open.plan.purpose == Purpose::Strategy && open.plan.follows.is_none();
        let decision = |open: &OpenPlan| (open.plan.trade_day, open.plan.bar);
        let latest: BTreeMap<_, &PlanId> =
            plans.iter().filter(|open| is_main(open)).map(|open| (decision(open), &open.plan.id)).collect();
        let has_come = |day: Day| self.closes().last().is_some_and(|close| day <= close.day);
        for open in plans.iter().filter(|open| has_come(open.plan.trade_day)) {
            let is_withdrawn = is_main(open) && *latest[&decision(open)] != open.plan.id;
            let is_measured = |progress: &LineProgress| progress.end.is_some() && progress.missed_after_days.is_none();
            for line in open.lines().filter(|(_, progress)| is_measured(progress) && !is_withdrawn) {
                let fills = by_line.remove(&(open.plan.id.clone(), line.0.number)).unwrap_or_default();
                lines.extend(self.execution(open, line, &fills, &bars));
            }
        }
        Ok(Slippage { fills, lines })
    }

    fn algorithm(&self, open: &OpenPlan, side: Side) -> &'static str {
        let own = if open.plan.purpose == Purpose::Strategy {
            self.instance_history.spec_on(open.plan.trade_day)
        } else {
            None
        };
        let policy =
            own.and_then(|spec| Some((self.rules.library.execution(&spec.policies.execution.id).ok()?, spec.deal)));
        policy.map_or("cross", |(policy, deal)| policy.window(&deal, side).leg(side).algorithm.word())
    }

    fn research_price(&self, bars: &Bars<'_>, at: Timestamp, key: (Symbol, Side)) -> Option<f64> {
        Some(bars.deal_price_at(self.research_on(at.day())?, at, key)?.as_f64())
    }

    fn measure(&self, fill: &LedgerFill, plans: &BTreeMap<&PlanId, &OpenPlan>, bars: &Bars<'_>) -> FillSlippage {
        let day = fill.trade.at.day();
        let symbol = fill.trade.symbol;
        let side = fill.trade.side;
        let (order, traded) = match fill.source {
            FillSource::Order { id, number, .. } => {
                (self.ledger.order(id), self.instance_history.traded_by_fill.get(&(id, number)).copied())
            }
            _ => (None, None),
        };
        let line = fill.line.as_ref().and_then(|(plan, line)| Some((*plans.get(plan)?, plans[plan].line(*line)?.0)));
        let measured = FillSlippage::of_order(fill.clone(), order, traded);
        FillSlippage {
            algorithm: match (line, order) {
                (Some((open, _)), Some(_)) => self.algorithm(open, side),
                _ => measured.algorithm,
            },
            research: self.research_price(bars, fill.trade.at, (symbol, side)),
            decision: line.map(|(open, line)| decision_price(open, line, bars)),
            day_volume: bars.bar(day, symbol).map(|bar| bar.volume),
            ..measured
        }
    }

    fn execution(
        &self,
        open: &OpenPlan,
        (line, progress): (&Line, &LineProgress),
        fills: &[&FillSlippage],
        bars: &Bars<'_>,
    ) -> Option<Execution> {
        let day = open.plan.trade_day;
        let sign = sign(line.side);
        let orders = self.ledger.orders_of(&open.plan.id, line.number);
        let first_arrival = orders.first().map(|order| order.terms.arrival.middle.as_f64());
        let due = progress.awaited_at.map(|price| price.as_f64()).or(first_arrival);
        let due = due
            .or_else(|| self.research_price(bars, open.plan.expires_at, (line.symbol, line.side)))
            .unwrap_or(decision_price(open, line, bars));
        let mut shortfall = Shortfall::default();
        for fill in fills {
            let shares = fill.fill.trade.quantity.0 as f64;
            let order = orders.iter().find(|order| Some(order.terms.id.to_string()) == fill.fill.source.order_id());
            let spread = order.map_or(0.0, |Order { terms, .. }| {
                let half = (terms.arrival.touch - terms.arrival.middle).as_f64().abs();
                shares * if terms.side.accepts(terms.limit, terms.arrival.touch) { half } else { -half }
            });
            let delay = sign * (first_arrival.unwrap_or(due) - due) * shares;
            shortfall.approval_delay += delay;
            shortfall.spread += spread;
            shortfall.impact += fill.cost_against(due) - delay - spread;
            shortfall.fees += float(fill.fill.fees);
        }
        let is_wanted = !line.size.is_conditional() || progress.size.is_some() || !orders.is_empty();
        let unfilled = match progress.end {
            Some(LineEnd::Expired | LineEnd::Rejected) if is_wanted => line.quantity - progress.filled,
            Some(LineEnd::Done) if progress.shrunk_to.is_some() => line.quantity - progress.filled,
            _ => Shares::ZERO,
        };
        let unfilled = unfilled.max(Shares::ZERO).0 as f64;
        shortfall.missed = bars.bar(day, line.symbol).map_or(0.0, |bar| sign * (bar.close.as_f64() - due) * unfilled);
        let value = fills.iter().map(|fill| float(fill.fill.trade.value())).sum::<f64>() + due * unfilled;
        (value > 0.0).then(|| Execution {
            instance: self.instance_history.name.clone(),
            plan: open.plan.id.clone(),
            line: line.number,
            day,
            symbol: line.symbol,
            side: line.side,
            algorithm: fills.first().map_or_else(|| self.algorithm(open, line.side), |fill| fill.algorithm),
            began: orders.first().map(|order| order.placed_at).or(fills.first().map(|fill| fill.fill.trade.at)),
            value,
            shortfall,
        })
    }
}

fn decision_price(open: &OpenPlan, line: &Line, bars: &Bars<'_>) -> f64 {
    let is_from_before = open.plan.signal_day < open.plan.trade_day && open.plan.follows.is_none();
    float(if is_from_before {
        bars.carried_to(open.plan.trade_day, line.symbol, line.price)
    } else {
        line.price.yuan()
    })
}

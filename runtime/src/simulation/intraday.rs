//! Judges what is particular to an intraday instance, from the journal's facts and the person's commands.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::*;

use super::{
    judgement::{Judgement, require},
    person::INTRADAY,
    world::World,
};

#[derive(Default)]
struct Fold {
    last_bar: Option<BarEnd>,
    mandate: Option<MandateTerms>,
    plans: BTreeMap<PlanId, Plan>,
    /// The orders of those plans that have not ended, with the shares that each has left.
    open: BTreeMap<OrderId, (PlanId, Shares)>,
    seen: BTreeSet<&'static str>,
}

pub(super) fn check(journal: &[Record], world: &mut World) -> Judgement {
    let mut fold = Fold::default();
    for record in journal {
        fold.take(record, world).map_err(|cause| format!("{}: {cause}", record.at))?;
        std::mem::take(&mut fold.seen).into_iter().for_each(|name| world.count(name));
    }
    Ok(())
}

impl Fold {
    fn take(&mut self, record: &Record, world: &World) -> Judgement {
        match &record.fact {
            Fact::BarDecided { decision: BarDecision { bar, unsettled, .. }, .. } => {
                require!(self.last_bar.replace(*bar) < Some(*bar), "{bar} is decided after it was over");
                require!(bar.at() <= record.at, "{bar} is decided before its end");
                let is_in_time = bar.is_close() || record.at < bar.day.at(minute_start(bar.minutes)).plus_seconds(60);
                require!(is_in_time, "{bar} is decided late");
                self.seen.extend((!unsettled.is_empty()).then_some("held back by T+1"));
            }
            Fact::BarsSkipped { through, reason, .. } => {
                require!(self.last_bar.replace(*through) < Some(*through), "{through} is skipped after it was over");
                self.seen.extend(reason.contains("too late").then_some("late scores"));
            }
            // A plan that waits for the next day is made again when the holdings change.
            Fact::Replanned { instance, .. } if instance.to_string() == INTRADAY => {
                require!(self.last_bar.take().is_none_or(BarEnd::is_close), "a bar is planned again during its day");
            }
            Fact::PlanMade { plan, .. } if plan.bar.is_some() => _ = self.plans.insert(plan.id.clone(), plan.clone()),
            Fact::MandateApproved { instance, terms, .. } => {
                let given = Command::ApproveMandate { instance: instance.clone(), terms: terms.clone() };
                require!(world.commands.contains(&given), "nobody gave {terms:?}");
                self.mandate = Some(terms.clone());
            }
            Fact::MandateWithdrawn { .. } => self.mandate = None,
            Fact::MandateApplied { plan, lines } => {
                let Plan { trade_day, lines: planned, .. } = &self.plans[plan];
                let terms = self.mandate.as_ref().filter(|terms| terms.day == *trade_day);
                let universe = &terms.ok_or(format!("no mandate covers {plan}"))?.universe;
                for line in lines.iter().map(|&number| &planned[number as usize - 1]) {
                    let may_buy = universe.as_ref().is_none_or(|universe| universe.contains(&line.symbol));
                    require!(line.side == Side::Sell || may_buy, "the mandate does not have {}", line.symbol);
                }
                self.seen.insert("line under a mandate");
            }
            Fact::OrderPlaced(order) if self.plans.contains_key(&order.plan) => {
                let bar = self.plans[&order.plan].bar;
                let earlier = self.open.iter().find(|(_, (plan, _))| self.plans[plan].bar != bar);
                require!(earlier.is_none(), "{} went out while {earlier:?} of another bar was open", order.id);
                require!(bar == self.last_bar, "{} trades a bar that a newer one has replaced", order.id);
                self.open.insert(order.id, (order.plan.clone(), order.quantity));
                self.seen.insert("intraday order");
            }
            Fact::OrderUpdated {
                order,
                event: OrderEvent::Cancelled | OrderEvent::Rejected | OrderEvent::Expired,
                ..
            }
            | Fact::Disowned { order, .. } => _ = self.open.remove(order),
            Fact::Filled(fill) => {
                self.open.entry(fill.order).and_modify(|(_, left)| *left -= fill.quantity);
                self.open.retain(|_, (_, left)| left.is_positive());
            }
            _ => {}
        }
        Ok(())
    }
}

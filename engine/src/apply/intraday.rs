//! The facts of intraday decisions and of mandates.

use qlive_contracts::{
    Actor, BarEnd, Day, Instance, Mandate, MandateTerms, NewOrder, PlanId, Side, State, Timestamp, Verdict,
};
use qlive_execution::Contradiction;

use super::lookup::{find, progress};

pub(super) fn decide(instance: &mut Instance, bar: BarEnd) {
    instance.intraday.last_bar = Some(bar);
    instance.last_signal_day = Some(bar.day);
    instance.planning_problem = None;
}

pub(super) fn skip(instance: &mut Instance, through: BarEnd, (trade_day, count): (Day, u32), reason: &str) {
    instance.intraday.last_bar = Some(through);
    instance.intraday.skipped = Some((trade_day, instance.intraday.skipped_on(trade_day) + count));
    instance.planning_problem = Some(reason.to_owned());
}

/// It must come before the fill is booked.
pub(super) fn note_purchase(state: &mut State, order: &NewOrder) -> Result<(), Contradiction> {
    let bar = state.plans.get(&order.plan).and_then(|open| open.plan.bar).filter(|_| order.side == Side::Buy);
    let instance = find(&mut state.instances, &order.instance)?;
    if let Some(bar) = bar.filter(|_| !instance.book.held(order.symbol).is_positive()) {
        instance.intraday.bought_after.insert(order.symbol, bar);
    }
    Ok(())
}

pub(super) fn approve_mandate(instance: &mut Instance, terms: &MandateTerms, approvers: u8, by: &Actor) {
    let same = instance.intraday.mandate.take().filter(|mandate| mandate.terms == *terms);
    let mut approved_by = same.map(|mandate| mandate.approved_by).unwrap_or_default();
    approved_by.push(by.who.clone());
    instance.intraday.mandate = Some(Mandate { terms: terms.clone(), approvers, approved_by });
}

pub(super) fn apply_mandate(
    state: &mut State,
    plan: &PlanId,
    lines: &[u32],
    at: Timestamp,
) -> Result<(), Contradiction> {
    let name = &find(&mut state.plans, plan)?.plan.instance;
    let mandate = find(&mut state.instances, name)?.intraday.mandate.clone();
    let mandate = mandate.ok_or_else(|| Contradiction(format!("{name} has no mandate")))?;
    for &number in lines {
        let line = progress(state, plan, number)?;
        line.verdict = Some(Verdict::Approved);
        line.decided_at = Some(at);
        line.approved_by.clone_from(&mandate.approved_by);
        line.is_under_mandate = true;
    }
    Ok(())
}

//! The facts of plans, and of what people say to them.

use qlive_contracts::{
    Actor, Day, Decision, Hash, LineProgress, Money, OpenPlan, Plan, PlanId, Purpose, Refusal, RefusalCode, Shares,
    State, Timestamp, Venue, Verdict,
};
use qlive_execution::{Contradiction, books};

use super::lookup::{find, insert_new, progress};

pub(super) fn make(state: &mut State, plan: &Plan, hash: Hash, at: Timestamp) -> Result<(), Contradiction> {
    let instance = find(&mut state.instances, &plan.instance)?;
    match plan.purpose {
        Purpose::Strategy => {
            instance.last_signal_day = Some(plan.signal_day);
            instance.planning_problem = None;
        }
        Purpose::Stop | Purpose::Flatten => instance.exit_plans += 1,
    }
    let is_automatic = plan.purpose == Purpose::Stop && instance.has_automatic_stops;
    let progress = vec![LineProgress { is_automatic, ..LineProgress::default() }; plan.lines.len()];
    let mut open =
        OpenPlan { plan: plan.clone(), hash, made_at: at, progress, buying_cash: None, resized_after_order: 0 };
    if state.account.unrecorded_on == Some(plan.trade_day) {
        return_if_it_may_have_traded(&mut open, instance.spec.venue);
    }
    insert_new(&mut state.plans, plan.id.clone(), open)
}

/// Earlier approvals of the line end here. A rejection stands.
pub(super) fn return_line(line: &mut LineProgress, cause: Refusal) {
    if line.end.is_some() || line.verdict == Some(Verdict::Rejected) {
        return;
    }
    line.is_returned = true;
    line.is_under_mandate = false;
    line.verdict = None;
    line.decided_at = None;
    line.approved_by.clear();
    line.obstacle = Some(cause);
}

pub(super) fn return_plans_of(state: &mut State, day: Day) {
    state.account.unrecorded_on = Some(day);
    for open in state.plans.values_mut().filter(|open| open.plan.trade_day == day) {
        return_if_it_may_have_traded(open, state.instances[&open.plan.instance].spec.venue);
    }
}

/// An exit cannot trade twice, since it sells no more than the account has.
fn return_if_it_may_have_traded(open: &mut OpenPlan, venue: Venue) {
    if venue == Venue::Live && open.plan.purpose == Purpose::Strategy {
        let cause = Refusal::new(RefusalCode::UnrecordedOrders, "a new approval", open.plan.trade_day);
        for line in &mut open.progress {
            return_line(line, cause.clone());
        }
    }
}

pub(super) fn size_buys(state: &mut State, plan: &PlanId, cash: Money) -> Result<(), Contradiction> {
    let open = find(&mut state.plans, plan)?;
    if open.buying_cash.replace(cash).is_some() {
        open.resized_after_order = state.orders_placed;
    }
    Ok(())
}

pub(super) fn decide(state: &mut State, decision: &Decision, by: &Actor, at: Timestamp) -> Result<(), Contradiction> {
    let approvers = usize::from(find(&mut state.plans, &decision.plan)?.plan.approvers);
    for &number in &decision.lines {
        let line = progress(state, &decision.plan, number)?;
        if decision.verdict == Verdict::Approved {
            line.approved_by.push(by.who.clone());
        }
        if decision.verdict == Verdict::Rejected || line.approved_by.len() >= approvers {
            line.verdict = Some(decision.verdict);
            line.decided_at = Some(at);
        }
        if decision.verdict == Verdict::Rejected {
            overrule(state, &decision.plan, number)?;
        }
    }
    Ok(())
}

pub(super) fn shrink(state: &mut State, plan: &PlanId, lines: &[(u32, Shares)]) -> Result<(), Contradiction> {
    for &(number, most) in lines {
        progress(state, plan, number)?.shrunk_to = Some(most);
        overrule(state, plan, number)?;
    }
    Ok(())
}

/// No new plan may undo what a person has taken out of this one.
fn overrule(state: &mut State, plan: &PlanId, line: u32) -> Result<(), Contradiction> {
    let plan = &find(&mut state.plans, plan)?.plan;
    let instance = find(&mut state.instances, &plan.instance)?;
    match (plan.purpose, instance.exits.get_mut(&plan.lines[line as usize - 1].symbol)) {
        (Purpose::Strategy, _) => instance.committed_on = instance.committed_on.max(Some(plan.trade_day)),
        (Purpose::Stop, Some(exit)) => exit.overruled_on = Some(plan.trade_day),
        _ => {}
    }
    Ok(())
}

pub(super) fn begin_trading(state: &mut State, plan: &PlanId) -> Result<(), Contradiction> {
    let plan = &find(&mut state.plans, plan)?.plan;
    let instance = find(&mut state.instances, &plan.instance)?;
    if plan.purpose == Purpose::Strategy {
        instance.committed_on = instance.committed_on.max(Some(plan.trade_day));
        instance.built_on.get_or_insert(plan.trade_day);
    }
    Ok(())
}

pub(super) fn miss_window(state: &mut State, plan: &PlanId, lines: &[u32]) -> Result<(), Contradiction> {
    let days_closed = state.days_closed;
    for &number in lines {
        progress(state, plan, number)?.missed_after_days = Some(days_closed);
    }
    // A day that the daemon missed whole has never opened, so the purchases of the day before have yet to settle.
    let plan = &find(&mut state.plans, plan)?.plan;
    if state.opened_day < Some(plan.trade_day) {
        books::settle(&mut find(&mut state.instances, &plan.instance)?.book);
    }
    Ok(())
}

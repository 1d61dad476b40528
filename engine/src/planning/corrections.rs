//! What a corrected calendar or clock does to the plans that are waiting.

use qlive_contracts::{Fact, Plan, PlanId, Timestamp};

use super::{
    open_plans::{replan, signal_and_trade_day, withdraw_plans, withdraw_strategy_plans},
    requests::ScoreRequests,
};
use crate::step::Step;

/// A plan trades on the first trading day after its signal. When a correction moves that day, the plan would wait
/// for a day that never opens, or trade a day late. So it is withdrawn with its approvals, and made again.
pub(crate) fn replan_moved_trade_days(step: &mut Step<'_>, requests: &mut ScoreRequests) {
    step.for_each_instance(|step, name| {
        let instance = &step.state().instances[name];
        let committed_on = instance.committed_on;
        let Some(signal_day) = instance.last_signal_day else { return };
        let Ok(trade_day) = step.rules.calendar.next_trading_day(signal_day) else { return };
        let has_moved = |plan: &Plan| {
            let is_overnight = plan.signal_day == signal_day && plan.trade_day > signal_day;
            is_overnight && plan.trade_day != trade_day && committed_on < Some(plan.trade_day)
        };
        if !withdraw_strategy_plans(step, name, has_moved).is_empty() {
            step.record(Fact::Replanned { instance: name.clone(), day: signal_day });
            requests.forget(name);
        }
    });
}

/// The journal had reached a time that has not come. A plan that the wrong time expired is made again if it had not
/// begun, and one that the wrong time made is withdrawn.
pub(crate) fn reset_clock(step: &mut Step<'_>, requests: &mut ScoreRequests, from: Timestamp) {
    let today = step.today();
    let (signal_day, trade_day) = signal_and_trade_day(step).unwrap_or((today.plus(-1), today.plus(1)));
    step.record(Fact::ClockReset { from, signal_day, trade_day });
    let working: Vec<PlanId> = step.state().orders.open().map(|order| order.terms.plan.clone()).collect();
    withdraw_plans(step, |plan| plan.trade_day > trade_day && !working.contains(&plan.id));
    step.for_each_instance(|step, name| {
        if step.state().plans.values().all(|open| open.plan.instance != *name) {
            replan(step, requests, name);
        }
    });
    step.notice(format!("the clock was reset from {from} to {}", step.now));
}

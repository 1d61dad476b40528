//! Opens and withdraws plans, and says which day is being planned.

use qlive_contracts::{BarEnd, Day, Fact, Hash, InstanceName, LineEnd, OpenPlan, OutsideCalendar, Plan, Purpose};

use super::{bars, requests::ScoreRequests};
use crate::step::Step;

/// Earlier versions hashed the whole of every plan, and their tapes must still replay to the same facts.
const FIRST_VERSION_WITH_SHORT_HASHES: u32 = 2;

/// The latest day whose bars are final, and the trading day after it.
pub(crate) fn signal_and_trade_day(step: &Step<'_>) -> Result<(Day, Day), OutsideCalendar> {
    let calendar = &step.rules.calendar;
    let today = step.today();
    let is_final = calendar.is_trading_day(today)? && step.now >= step.rules.as_of.bar_available_at(today);
    let signal_day = if is_final { today } else { calendar.previous_trading_day(today)? };
    Ok((signal_day, calendar.next_trading_day(signal_day)?))
}

/// Whether the instance's window on `trade_day` has passed, so that no plan can be made for it.
pub(crate) fn is_too_late(step: &Step<'_>, name: &InstanceName, trade_day: Day) -> bool {
    let deal = &step.state().instances[name].spec.deal;
    match deal.intraday {
        Some(schedule) => step.now >= bars::deadline(schedule, BarEnd::close_of(trade_day), trade_day),
        None => step.now >= trade_day.at(step.instance_rules[name].execution.planning_deadline(deal)),
    }
}

/// The plan's hash is what an approval cites.
pub(crate) fn record_plan(step: &mut Step<'_>, plan: Plan) {
    let is_exit = plan.purpose != Purpose::Strategy && step.rules.decision_version >= FIRST_VERSION_WITH_SHORT_HASHES;
    let hash = if is_exit {
        // Its order waits for this. A plan never changes, so its id and the input that made it name it as surely.
        Hash::of_parts([plan.id.as_str().as_bytes(), &step.input.to_le_bytes(), &step.now.millis().to_le_bytes()])
    } else {
        Hash::of(serde_json::to_vec(&plan).expect("a plan has only text keys"))
    };
    step.record(Fact::PlanMade { plan, hash });
}

/// Closes the plans that are meant, and returns them. They must have no open order.
pub(crate) fn withdraw_plans(step: &mut Step<'_>, is_meant: impl Fn(&Plan) -> bool) -> Vec<Plan> {
    let meant: Vec<OpenPlan> = step.state().plans.values().filter(|open| is_meant(&open.plan)).cloned().collect();
    for open in &meant {
        let plan = &open.plan.id;
        for (line, _) in open.lines().filter(|(_, progress)| progress.end.is_none()) {
            step.record(Fact::LineEnded { plan: plan.clone(), line: line.number, end: LineEnd::Expired });
        }
        step.record(Fact::PlanClosed { plan: plan.clone() });
    }
    meant.into_iter().map(|open| open.plan).collect()
}

pub(crate) fn withdraw_strategy_plans(
    step: &mut Step<'_>,
    name: &InstanceName,
    is_meant: impl Fn(&Plan) -> bool,
) -> Vec<Plan> {
    withdraw_plans(step, |plan| plan.instance == *name && plan.purpose == Purpose::Strategy && is_meant(plan))
}

/// The book has changed, so a plan that was made from it and has not begun is made again.
pub(crate) fn replan(step: &mut Step<'_>, requests: &mut ScoreRequests, name: &InstanceName) {
    let instance = &step.state().instances[name];
    let Ok((day, trade_day)) = signal_and_trade_day(step) else { return };
    let has_begun = instance.committed_on >= Some(trade_day);
    // Only a decision at the close waits overnight. A later bar starts from the new book in any case.
    let has_nothing_waiting = instance.intraday.last_bar.is_some_and(|bar| !bar.is_close());
    if instance.last_signal_day != Some(day) || has_nothing_waiting || has_begun || is_too_late(step, name, trade_day) {
        return;
    }
    withdraw_strategy_plans(step, name, |plan| plan.trade_day == trade_day);
    step.record(Fact::Replanned { instance: name.clone(), day });
    requests.forget(name);
}

pub(super) fn report_delay(step: &mut Step<'_>, name: &InstanceName, day: Day, reason: String) {
    if step.state().instances[name].planning_problem.as_ref() != Some(&reason) {
        step.record(Fact::PlanDelayed { instance: name.clone(), day, reason });
    }
}

//! Makes a plan again when its day's data has been revised before the plan began to trade.

use qlive_contracts::{Day, Fact, Instance, Line, Plan, Purpose, Rank, Reason, ScoreOutcome, ScoreRequest, Size};
use rust_decimal::{Decimal, dec};

use super::{
    open_plans::{is_too_late, signal_and_trade_day, withdraw_strategy_plans},
    planner::Planner,
    strategy_plan,
};
use crate::{feed::Feed, step::Step};

/// Revised data that moves a line's value by less than this leaves the plan as it is.
const SMALL_REVISION: Decimal = dec!(0.02);

/// Whether the plan of signal day `day` has been made, and neither an order nor a person has committed it yet.
pub fn is_open_to_revision(instance: &Instance, day: Day) -> bool {
    let is_planned = instance.last_signal_day == Some(day) && instance.planning_problem.is_none();
    is_planned && !instance.is_retired && instance.spec.deal.intraday.is_none() && instance.committed_on <= Some(day)
}

/// The plan is replaced only if it would trade otherwise, because replacing it ends its approvals.
pub(super) fn on_revised_scores(step: &mut Step<'_>, feed: &Feed, request: &ScoreRequest, outcome: &ScoreOutcome) {
    let name = &request.instance;
    let Some(instance) = step.state().instances.get(name) else { return };
    let Ok((day, trade_day)) = signal_and_trade_day(step) else { return };
    let is_current = request.day == day && request.bundle == instance.spec.bundle && request.bars_of.is_empty();
    let is_current = is_current && !instance.has_changed_since(request);
    if !is_current || !is_open_to_revision(instance, day) || is_too_late(step, name, trade_day) {
        return;
    }
    let is_of_the_day = |plan: &Plan| plan.purpose == Purpose::Strategy && plan.signal_day == day;
    let mut plans = step.state().plans.values().filter(|open| open.plan.instance == *name);
    let lines: &[Line] = match plans.find(|open| is_of_the_day(&open.plan) && open.plan.follows.is_none()) {
        Some(open) if request.as_of >= open.made_at => &open.plan.lines,
        // Before the market opens, a plan can only have closed for having no lines.
        None if step.now < trade_day.at(step.rules.market.sessions.opening_auction) => &[],
        _ => return,
    };
    let scores = match outcome {
        ScoreOutcome::Scores(scores) => scores,
        ScoreOutcome::Bars(_) => return,
        ScoreOutcome::Unavailable(reason) => {
            step.notice(format!("the plan of {name} for {trade_day} stands, but its data has changed: {reason}"));
            return;
        }
    };
    let revised = Planner::of(step, feed, name).plan(scores, day, trade_day);
    // The morning's dividends and taxes change the book, and so the lines, with no help from the data.
    let book_may_have_moved = step.state().opened_day >= Some(trade_day) && !lines.is_empty();
    if trades_alike(lines, &revised.lines) || (book_may_have_moved && stands_alike(lines, &revised.lines)) {
        return;
    }
    withdraw_strategy_plans(step, name, is_of_the_day);
    step.record(Fact::Replanned { instance: name.clone(), day });
    strategy_plan::make(step, feed, request, trade_day, scores);
    step.notice(format!("the data of {day} was revised, so the plan of {name} for {trade_day} was made again"));
}

fn trades_alike(lines: &[Line], revised: &[Line]) -> bool {
    let is_alike = |line: &Line, other: &Line| {
        let is_same_size = match line.size {
            // These take their sizes from the book when they trade.
            Size::Holding | Size::CashShare(_) | Size::ByGain { .. } => line.size == other.size,
            _ => (line.max_value - other.max_value).abs() <= line.max_value * SMALL_REVISION,
        };
        line.symbol == other.symbol && line.side == other.side && is_same_size
    };
    lines.len() == revised.len() && lines.iter().all(|line| revised.iter().any(|other| is_alike(line, other)))
}

/// Whether the plans have names in common, and each of those has the rank and the score, or the target, that it had.
fn stands_alike(lines: &[Line], revised: &[Line]) -> bool {
    let standing = |line: &Line| -> Option<Rank> {
        if let Reason::Ranked { standing, .. } = line.reason { standing } else { None }
    };
    let compare = |line: &Line| {
        let other = revised.iter().find(|other| other.symbol == line.symbol)?;
        match (line.reason, other.reason) {
            (Reason::Target { to, .. }, Reason::Target { to: revised, .. }) => Some(to == revised),
            _ => Some(standing(line)? == standing(other)?),
        }
    };
    let compared: Vec<bool> = lines.iter().filter_map(compare).collect();
    !compared.is_empty() && !compared.contains(&false)
}

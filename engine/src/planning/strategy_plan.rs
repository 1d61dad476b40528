//! Records a strategy's plan, with the scores that it came from.

use std::collections::BTreeSet;

use qlive_contracts::{Day, Fact, InstanceName, Plan, PlanId, ScoreRequest, Scores, Symbol, SymbolMap};

use super::{
    open_plans::{record_plan, withdraw_strategy_plans},
    planner::Planner,
};
use crate::{feed::Feed, marks, step::Step};

const NAMES_SHOWN: usize = 5;

pub(super) fn make(step: &mut Step<'_>, feed: &Feed, request: &ScoreRequest, trade_day: Day, scores: &Scores) {
    let ScoreRequest { instance: name, bundle, day, .. } = request;
    marks::correct_from_history(step, feed, name, *day, scores);
    let mut plan = Planner::of(step, feed, name).plan(scores, *day, trade_day);
    // After a correction to the calendar, a plan from an earlier signal may be waiting for the same day or a later
    // one. It has no orders yet, and its approvals end with it.
    let withdrawn = withdraw_strategy_plans(step, name, |earlier| earlier.trade_day >= trade_day);
    if let Some(earlier) = withdrawn.iter().rfind(|earlier| earlier.trade_day == trade_day) {
        plan.id = PlanId::new(format!("{}-R", earlier.id));
    }
    step.record(Fact::ScoresUsed { instance: name.clone(), day: *day, bundle: *bundle, scores: scores.clone() });
    record_plan(step, plan);
    if !scores.missing.is_empty() && !Planner::of(step, feed, name).holds_on(trade_day) {
        report_missing_data(step, name, &scores.missing);
    }
}

/// Nothing is missed on a day on which the strategy holds, so its plan needs no scores and is never late.
pub(super) fn hold(step: &mut Step<'_>, name: &InstanceName, day: Day, trade_day: Day) {
    let plan = Planner::with_details(step, name, &SymbolMap::default()).plan(
        &Scores::from_history(Vec::new()),
        day,
        trade_day,
    );
    record_plan(step, Plan { source: None, ..plan });
}

fn report_missing_data(step: &mut Step<'_>, name: &InstanceName, missing: &BTreeSet<Symbol>) {
    let book = &step.state().instances[name].book;
    let mut held_first: Vec<Symbol> = missing.iter().copied().collect();
    held_first.sort_by_key(|&symbol| !book.held(symbol).is_positive());
    let mut names = held_first.iter().take(NAMES_SHOWN).map(Symbol::to_string).collect::<Vec<_>>().join(", ");
    if missing.len() > NAMES_SHOWN {
        names += &format!(" and {} more", missing.len() - NAMES_SHOWN);
    }
    step.notice(format!(
        "the day's data has no row for {names}, and no suspension is known; {name} neither buys nor sells them"
    ));
}

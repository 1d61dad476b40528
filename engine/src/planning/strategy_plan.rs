//! Records a strategy's plan, with the scores that it came from.

use std::collections::{BTreeMap, BTreeSet};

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
    let used = Scores { volume_curves: BTreeMap::new(), ..scores.clone() };
    step.record(Fact::ScoresUsed { instance: name.clone(), day: *day, bundle: *bundle, scores: used });
    record_plan(step, plan);
    if !scores.missing.is_empty() && !Planner::of(step, feed, name).holds_on(trade_day) {
        report_missing_data(step, name, &scores.missing);
    }
    report_unpriced_targets(step, name, scores);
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

/// A name that is not listed yet, or no longer, or that is outside the universe, gets no line.
fn report_unpriced_targets(step: &mut Step<'_>, name: &InstanceName, scores: &Scores) {
    let Some(targets) = &scores.targets else { return };
    let book = &step.state().instances[name].book;
    let priced = scores.scores.iter().filter(|score| score.close.is_positive()).map(|score| score.symbol);
    let known: BTreeSet<Symbol> = priced.chain(book.positions.keys().chain(&scores.missing).copied()).collect();
    let wanted = targets.items.iter().filter(|item| item.weight > 0.0).map(|item| item.symbol);
    let unpriced: Vec<Symbol> = wanted.filter(|symbol| !known.contains(symbol)).collect();
    if !unpriced.is_empty() {
        step.notice(format!(
            "{name} has no price for its targets in {}, so that part stays in cash",
            listed(&unpriced)
        ));
    }
}

fn listed(symbols: &[Symbol]) -> String {
    let names = symbols.iter().take(NAMES_SHOWN).map(Symbol::to_string).collect::<Vec<_>>().join(", ");
    if symbols.len() > NAMES_SHOWN { format!("{names} and {} more", symbols.len() - NAMES_SHOWN) } else { names }
}

fn report_missing_data(step: &mut Step<'_>, name: &InstanceName, missing: &BTreeSet<Symbol>) {
    let book = &step.state().instances[name].book;
    let mut held_first: Vec<Symbol> = missing.iter().copied().collect();
    held_first.sort_by_key(|&symbol| !book.held(symbol).is_positive());
    let names = listed(&held_first);
    step.notice(format!(
        "the day's data has no row for {names}, and no suspension is known; {name} neither buys nor sells them"
    ));
}

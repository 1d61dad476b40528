//! The facts that price holdings.

use std::collections::{BTreeMap, BTreeSet};

use qlive_contracts::{Book, Day, InstanceName, MarkDate, Money, Price, State, Symbol};
use qlive_execution::Contradiction;

use super::lookup::find;

pub(super) fn set(book: &mut Book, marks: &BTreeMap<Symbol, Price>) {
    for (symbol, position) in &mut book.positions {
        position.mark = marks.get(symbol).copied().unwrap_or(position.mark);
    }
}

pub(super) fn date(book: &mut Book, day: Day, unfinished: &BTreeSet<Symbol>) {
    for (symbol, position) in &mut book.positions {
        position.mark_date = Some(MarkDate { day, is_close: !unfinished.contains(symbol) });
    }
}

pub(super) fn extend_steady_days(state: &mut State, day: Day, steady_since: &BTreeMap<Symbol, Day>) {
    let held: BTreeSet<Symbol> = state.books().flat_map(|(.., book)| book.positions.keys().copied()).collect();
    state.steady_days.extend(steady_since.iter().map(|(&symbol, &first)| (symbol, (first, day))));
    state.steady_days.retain(|symbol, _| held.contains(symbol));
}

pub(super) fn correct_close(
    state: &mut State,
    name: &InstanceName,
    day: Day,
    marks: &BTreeMap<Symbol, Price>,
    is_from_history: bool,
) -> Result<(), Contradiction> {
    let has_next_day_opened = state.opened_day > Some(day);
    let instance = find(&mut state.instances, name)?;
    let equity_before = instance.book.equity();
    for (symbol, &price) in marks {
        let position = find(&mut instance.book.positions, symbol)?;
        position.mark = price;
        position.mark_date = is_from_history.then_some(MarkDate { day, is_close: true });
    }
    if has_next_day_opened {
        instance.performance.restate_opening(instance.book.equity() - equity_before);
    }
    Ok(())
}

pub(super) fn catch_up(
    state: &mut State,
    name: &InstanceName,
    day: Day,
    marks: &BTreeMap<Symbol, Price>,
    equity_before: Money,
) -> Result<(), Contradiction> {
    let has_later_day_opened = state.opened_day > Some(day);
    let instance = find(&mut state.instances, name)?;
    instance.planning_problem = None;
    if has_later_day_opened {
        instance.performance.restate_opening(instance.book.equity() - equity_before);
    }
    correct_close(state, name, day, marks, true)
}

//! Keeps each holding's mark dated, and corrects those that the feed left short of the close.
//!
//! A daemon that is down from 14:00 closes the day at older prices. The evening's history corrects them, or else the
//! next morning's reference prices do.

use std::collections::BTreeMap;

use qlive_contracts::{Day, Fact, InstanceName, Position, Price, Quote, Scores, Symbol, Venue};
use rust_decimal::{Decimal, RoundingStrategy::MidpointAwayFromZero, dec};

use crate::{corporate_actions::announcements::Announcements, feed::Feed, step::Step};

/// Earlier versions dated no mark, and their tapes must still replay to the same facts.
const FIRST_VERSION_WITH_DATES: u32 = 2;
/// With no closing auction the official close is an average, which lies this near to the last trade.
const AVERAGED_CLOSE_RANGE: Decimal = dec!(0.01);

/// Records which holdings were quoted up to the close of `day`, and which had no ex-date on it.
pub(crate) fn date(step: &mut Step<'_>, feed: &Feed, announcements: &Announcements, day: Day) {
    let held = step.held_symbols();
    if held.is_empty() || step.rules.decision_version < FIRST_VERSION_WITH_DATES {
        return;
    }
    let close = day.at(step.rules.market.sessions.close);
    let is_final = |quote: &Quote| quote.at >= close && quote.traded().is_some();
    let unfinished = held.into_iter().filter(|&symbol| !feed.quotes.get(symbol).is_some_and(is_final));
    let day_before = step.rules.calendar.previous_trading_day(day).ok();
    let mut steady_since = BTreeMap::new();
    for (&symbol, &reference) in &announcements.steady {
        if feed.quotes.get(symbol).is_some_and(|quote| quote.reference == reference) {
            let unbroken = step.state().steady_days.get(&symbol).filter(|(_, last)| Some(*last) == day_before);
            steady_since.insert(symbol, unbroken.map_or(day, |&(first, _)| first));
        }
    }
    step.record(Fact::MarksDated { day, unfinished: unfinished.collect(), steady_since });
}

/// Takes the closes of `day` from the history that was scored. An instance that is traded by hand may have no feed
/// at all.
pub(crate) fn correct_from_history(step: &mut Step<'_>, feed: &Feed, name: &InstanceName, day: Day, scores: &Scores) {
    let instance = &step.state().instances[name];
    let mut corrected = BTreeMap::new();
    let mut unquoted = BTreeMap::new();
    for score in scores.scores.iter().filter(|score| score.close.is_positive()) {
        let Some(position) = instance.book.positions.get(&score.symbol) else { continue };
        let Some(board) = step.rules.market.board(score.symbol) else { continue };
        if position.distributed_on > Some(day) {
            continue;
        }
        let close = score.close.scaled(Decimal::ONE, board.tick, MidpointAwayFromZero);
        let has_no_feed = instance.spec.venue == Venue::Live && feed.quotes.get(score.symbol).is_none();
        // A stock with no bar that day has only an older close in the history.
        let has_bar = !score.suspended && !scores.missing.contains(&score.symbol);
        let is_news = has_no_feed && close != position.mark;
        // Left above an averaged close, the mark would make tomorrow's reference price look like a small dividend.
        let excess = (position.mark - close).yuan();
        let is_averaged = excess > Decimal::ZERO && excess < position.mark.yuan() * AVERAGED_CLOSE_RANGE;
        if position.mark_date.is_none() {
            unquoted.extend(is_news.then_some((score.symbol, close)));
        } else if has_bar && (is_news || is_averaged || position.is_marked_before_close_of(day)) {
            corrected.insert(score.symbol, close);
        }
    }
    if !corrected.is_empty() {
        step.record(Fact::CloseCorrected { instance: name.clone(), day, marks: corrected, is_from_history: true });
    }
    if !unquoted.is_empty() {
        step.record(Fact::Marked { instance: name.clone(), marks: unquoted });
    }
}

/// Today's reference price is the close of `yesterday`, once any ex-date has been booked.
pub(crate) fn correct_from_references(
    step: &mut Step<'_>,
    feed: &Feed,
    name: &InstanceName,
    yesterday: Day,
    awaits_ex_date: impl Fn(&Step<'_>, Symbol, &Position) -> bool,
) {
    let mut marks: BTreeMap<Symbol, Price> = BTreeMap::new();
    for (&symbol, position) in &step.state().instances[name].book.positions {
        let Some(details) = feed.details.get(symbol).filter(|details| !details.suspended) else { continue };
        if position.is_marked_before_close_of(yesterday)
            && position.mark != details.reference
            && !awaits_ex_date(step, symbol, position)
        {
            marks.insert(symbol, details.reference);
        }
    }
    if !marks.is_empty() {
        step.record(Fact::CloseCorrected { instance: name.clone(), day: yesterday, marks, is_from_history: false });
    }
}

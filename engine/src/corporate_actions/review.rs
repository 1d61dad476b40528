//! Holds each holding against the morning's reference price.
//!
//! An announcement that the reference price contradicts is not booked. A fall of the reference price that nobody
//! announced is booked as the dividend that it implies, so that it does not pass for a loss.

use qlive_contracts::{Day, Distribution, Fact, Price, Symbol};
use qlive_execution::books::entitlement;

use super::{
    announcements::Announcements,
    booking::book_distributions,
    evidence::{Evidence, positions_in},
};
use crate::{broker::link::BrokerLink, feed::Feed, marks, step::Step};

enum Finding {
    Nothing,
    /// This reference price shows that there is no ex-date.
    Steady(Price),
    /// The holding's first quote must decide.
    NeedsQuote,
    Unannounced {
        close: Price,
        reference: Price,
        implied: Distribution,
    },
}

/// Runs once the day's announcements are in, and again whenever more becomes known.
pub(crate) fn review_holdings(
    step: &mut Step<'_>,
    announcements: &mut Announcements,
    feed: &mut Feed,
    link: &BrokerLink,
) {
    let is_due = announcements.is_review_due || !announcements.unconfirmed.is_empty();
    if !is_due || announcements.are_awaited(step.rules, step.now) {
        return;
    }
    if !announcements.unconfirmed.is_empty() {
        book_distributions(step, Evidence { announcements, feed }, link);
    }
    refuse_late_announcements(step, Evidence { announcements, feed });
    announcements.is_review_due = false;
    announcements.unconfirmed.clear();
    let Ok(yesterday) = step.rules.calendar.previous_trading_day(step.today()) else { return };
    if !step.is_day_open() {
        return;
    }
    for symbol in step.held_symbols() {
        match review_holding(step, Evidence { announcements, feed }, symbol, yesterday) {
            Finding::Nothing => {}
            Finding::Steady(reference) => {
                announcements.steady.insert(symbol, reference);
            }
            Finding::NeedsQuote => {
                announcements.unconfirmed.insert(symbol);
            }
            Finding::Unannounced { close, reference, implied } => {
                announce_implied(step, announcements, feed, symbol, (close, reference), implied);
                book_distributions(step, Evidence { announcements, feed }, link);
            }
        }
    }
    let evidence = Evidence { announcements, feed };
    step.for_each_instance(|step, name| {
        if step.is_catching_up(name) {
            return;
        }
        marks::correct_from_references(step, feed, name, yesterday, |step, symbol, position| {
            evidence.is_unbooked(step, symbol, position)
        });
    });
}

/// Deals with announcements that have come after their ex-date closed.
fn refuse_late_announcements(step: &mut Step<'_>, evidence: Evidence<'_>) {
    for (&(day, symbol), &announced) in &evidence.announcements.distributions {
        let is_late = Some(day) <= step.state().closed_day || day < step.today();
        let is_entitled = positions_in(step.state(), symbol).any(|held| entitlement(held, day, announced).is_some());
        let is_news = !step.state().refused_actions.contains(&(day, symbol));
        if is_late && is_entitled && is_news && evidence.was_contradicted(step, symbol, day, announced) {
            step.record(Fact::ActionRefused { symbol, day });
            step.notice(format!(
                "{symbol} has a dividend or bonus shares announced for {day}, but its reference prices since then do \
                 not bear that out. The announcement is not booked"
            ));
        }
    }
}

fn review_holding(step: &mut Step<'_>, evidence: Evidence<'_>, symbol: Symbol, yesterday: Day) -> Finding {
    let Evidence { announcements, feed } = evidence;
    let today = step.today();
    let Some(reference) = feed.details.get(symbol).map(|details| details.reference) else { return Finding::Nothing };
    let announced = announcements.distributions.get(&(today, symbol)).copied();
    let is_borne_out = announced.is_some_and(|announced| evidence.bears_out(step, symbol, today, announced));
    if is_borne_out || announcements.rights_issues.contains(&symbol) {
        return Finding::Nothing;
    }
    if announced.is_some() && !step.state().refused_actions.contains(&(today, symbol)) {
        step.record(Fact::ActionRefused { symbol, day: today });
        step.notice(format!(
            "{symbol} has a dividend or bonus shares announced for {today}, but its reference price of {reference} \
             does not bear that out. The announcement is not booked"
        ));
    }
    let close = positions_in(step.state(), symbol)
        .find(|position| position.distributed_on < Some(today) && position.is_marked_at_close_of(yesterday))
        .map(|position| position.mark);
    let board = step.rules.market.board(symbol);
    let implied = close.zip(board).and_then(|(close, board)| board.implied_distribution(close, reference));
    // A quote is the second witness. It may also bear out what the day's details contradicted.
    match (feed.quotes.get(symbol), close.zip(implied)) {
        (_, None) if close.is_some() && announced.is_none() => Finding::Steady(reference),
        (None, _) if announced.is_some() || implied.is_some() => Finding::NeedsQuote,
        (Some(quote), Some((close, implied))) if quote.reference == reference => {
            Finding::Unannounced { close, reference, implied }
        }
        _ => Finding::Nothing,
    }
}

fn announce_implied(
    step: &mut Step<'_>,
    announcements: &mut Announcements,
    feed: &mut Feed,
    symbol: Symbol,
    (close, reference): (Price, Price),
    implied: Distribution,
) {
    let today = step.today();
    announcements.distributions.insert((today, symbol), implied);
    if let Some(details) = feed.details.get_mut(symbol) {
        details.distribution = Some(implied);
    }
    step.notice(format!(
        "the reference price of {symbol} went from {close} to {reference} on {today}, and no such dividend was \
         announced. It is taken for {} CNY and {} new shares a share; check the issuer's notice",
        implied.cash, implied.bonus_shares
    ));
}

//! Whether the exchange's reference price bears an announcement out.

use qlive_contracts::{Day, Distribution, Position, Price, State, Symbol};
use qlive_execution::books;
use qlive_policies::ex_rights_price;
use rust_decimal::{Decimal, dec};

use super::announcements::Announcements;
use crate::{feed::Feed, step::Step};

/// The reference price may miss the announced fall by this part of it, since an issuer's own shares get nothing.
const FALL_TOLERANCE: Decimal = dec!(0.25);
/// An outdated mark may be this far from the close, which is the widest usual price limit.
const OUTDATED_MARK_TOLERANCE: Decimal = dec!(0.2);
/// No board lets a price rise further in a day.
const WIDEST_LIMIT: Decimal = dec!(0.3);

#[derive(Clone, Copy)]
pub(super) struct Evidence<'a> {
    pub(super) announcements: &'a Announcements,
    pub(super) feed: &'a Feed,
}

impl Evidence<'_> {
    /// Whether an announcement may be booked.
    pub(super) fn bears_out(self, step: &Step<'_>, symbol: Symbol, day: Day, announced: Distribution) -> bool {
        let was_refused = step.state().refused_actions.contains(&(day, symbol));
        if self.was_contradicted(step, symbol, day, announced) {
            return false;
        }
        if day < step.today() {
            return !was_refused;
        }
        let Some(details) = self.feed.details.get(symbol) else { return false };
        let Some(board) = step.rules.market.board(symbol) else { return false };
        if self.announcements.rights_issues.contains(&symbol) {
            return true;
        }
        let yesterday = step.rules.calendar.previous_trading_day(day).unwrap_or(day);
        // A mark with no date may be one of today's prices, unless the announcement came with the morning's details.
        let is_witness = |position: &&Position| {
            let is_from_before = position.mark_date.map_or(details.distribution.is_some(), |date| date.day < day);
            is_from_before && books::entitlement(position, day, announced).is_some()
        };
        let witnesses = current_positions_in(step, symbol).filter(is_witness);
        let Some(position) = witnesses.max_by_key(|position| position.is_marked_at_close_of(yesterday)) else {
            return !was_refused;
        };
        let expected = ex_rights_price(position.mark, announced, board.tick);
        let mut tolerance = board.tick.yuan() + (position.mark - expected).yuan().abs() * FALL_TOLERANCE;
        if !position.is_marked_at_close_of(yesterday) {
            tolerance += expected.yuan() * OUTDATED_MARK_TOLERANCE;
        }
        self.reference_nearest(symbol, expected)
            .is_some_and(|reference| (reference - expected).yuan().abs() <= tolerance)
    }

    /// Whether the prices that were seen around an ex-date that has closed rule the announcement out.
    pub(super) fn was_contradicted(self, step: &Step<'_>, symbol: Symbol, day: Day, announced: Distribution) -> bool {
        let Some(board) = step.rules.market.board(symbol) else { return false };
        // A dividend of under a tick may leave the reference price as it was.
        let must_show = !announced.bonus_shares.is_zero() || announced.cash >= board.tick.yuan();
        if step.state().steady_days.get(&symbol).is_some_and(|&(first, last)| (first..=last).contains(&day)) {
            return must_show;
        }
        // The daemon missed the ex-date, so the price has had some days to move since.
        let Some(details) = self.feed.details.get(symbol).filter(|_| day < step.today()) else { return false };
        positions_in(step.state(), symbol).any(|position| {
            let Some(marked) = position.mark_date.filter(|marked| marked.day < day) else { return false };
            let first_unseen = marked.day.plus(i32::from(marked.is_close));
            let unseen_days = step.rules.calendar.between(first_unseen, step.today().plus(-1));
            let mut highest = ex_rights_price(position.mark, announced, board.tick).yuan();
            for _ in unseen_days {
                highest = highest.saturating_mul(Decimal::ONE + WIDEST_LIMIT);
            }
            details.reference.yuan() - board.tick.yuan() > highest
        })
    }

    /// The day's details and the quotes each give a reference price, and either may be out of date.
    pub(super) fn reference_nearest(self, symbol: Symbol, expected: Price) -> Option<Price> {
        let listed = self.feed.details.get(symbol).map(|details| details.reference);
        let quoted = self.feed.quotes.get(symbol).map(|quote| quote.reference);
        listed.into_iter().chain(quoted).min_by_key(|&reference| (reference - expected).0.abs())
    }

    /// Whether an ex-date has yet to be booked to the holding, which at a broker waits until the account has been read.
    pub(super) fn is_unbooked(self, step: &Step<'_>, symbol: Symbol, position: &Position) -> bool {
        self.announcements.distributions.iter().any(|(&(day, announced_for), &announced)| {
            announced_for == symbol
                && books::entitlement(position, day, announced).is_some()
                && self.bears_out(step, symbol, day, announced)
        })
    }
}

pub(super) fn positions_in(state: &State, symbol: Symbol) -> impl Iterator<Item = &Position> {
    state.books().filter_map(move |(.., book)| book.positions.get(&symbol))
}

/// A book that is still an earlier day's may have missed another ex-date too, so its mark says nothing of this one.
fn current_positions_in<'a>(step: &'a Step<'_>, symbol: Symbol) -> impl Iterator<Item = &'a Position> {
    let current =
        step.state().books().filter(|(owner, ..)| !owner.as_ref().is_some_and(|name| step.is_catching_up(name)));
    current.filter_map(move |(.., book)| book.positions.get(&symbol))
}

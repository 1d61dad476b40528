//! Books ex-dates and delistings to the holdings.

use qlive_contracts::{
    CorporateAction, Day, Distribution, Fact, InstanceName, InstrumentDay, Money, Movement, MovementKind, Owner,
    Position, Price, ReceivableKind, ShareMovement, Symbol,
};
use qlive_execution::books::{self, Entitlement};
use qlive_policies::ex_rights_price;
use rust_decimal::Decimal;

use super::{announcements::Announcements, evidence::Evidence, receivables};
use crate::{
    booking::{is_at_broker, move_from_unassigned},
    broker::link::BrokerLink,
    feed::Feed,
    step::Step,
};

/// Takes the gateway's answer to a query about the holdings.
pub(crate) fn on_actions(
    step: &mut Step<'_>,
    announcements: &mut Announcements,
    feed: &Feed,
    link: &BrokerLink,
    actions: &[CorporateAction],
) {
    announcements.count_answer();
    for &CorporateAction { symbol, day, distribution, rights, is_delisted } in actions {
        if step.state().books().all(|(.., book)| !book.held(symbol).is_positive()) {
            continue;
        }
        if let Some((ratio, price)) = rights {
            if day == step.today() {
                announcements.rights_issues.insert(symbol);
            }
            step.notice(format!(
                "{symbol} has a rights issue of {ratio} a share at {price}, with ex-date {day}. qlive does not \
                 subscribe: do that at the broker or sell before then, or the holding is diluted"
            ));
        }
        if day > step.today() {
            continue;
        }
        if let Some(distribution) = distribution {
            announcements.distributions.insert((day, symbol), distribution);
        }
        if is_delisted {
            write_off(step, symbol);
        }
    }
    on_news(step, announcements, feed, link);
}

/// Books what can be booked now. The holdings are priced again once the next review has seen them.
pub(crate) fn on_news(step: &mut Step<'_>, announcements: &mut Announcements, feed: &Feed, link: &BrokerLink) {
    announcements.is_review_due = true;
    book_distributions(step, Evidence { announcements, feed }, link);
}

pub(super) fn book_distributions(step: &mut Step<'_>, evidence: Evidence<'_>, link: &BrokerLink) {
    for (&(day, symbol), &distribution) in &evidence.announcements.distributions {
        if !evidence.bears_out(step, symbol, day, distribution) {
            continue;
        }
        let facts = entitlements(step, evidence, link, symbol, day, distribution);
        if facts.is_empty() {
            continue;
        }
        for fact in facts {
            step.record(fact);
        }
        pay_paper_books(step, symbol, day);
    }
}

/// One fact for each book that has yet to receive the distribution.
fn entitlements(
    step: &Step<'_>,
    evidence: Evidence<'_>,
    link: &BrokerLink,
    symbol: Symbol,
    day: Day,
    distribution: Distribution,
) -> Vec<Fact> {
    let mut facts = Vec::new();
    let Some(board) = step.rules.market.board(symbol) else { return facts };
    let yesterday = step.rules.calendar.previous_trading_day(step.today()).unwrap_or(step.today());
    for (owner, _, book) in step.state().books() {
        // A book at the broker waits until the account has been read, since a fill may be missing from it.
        if is_at_broker(step.state(), &owner) && !link.has_read_account {
            continue;
        }
        // The lines that an instance missed on an earlier day decide what it held on this one.
        if owner.as_ref().and_then(|name| step.state().missed_day(name)).is_some_and(|missed| missed < day) {
            continue;
        }
        let Some(position) = book.positions.get(&symbol) else { continue };
        let mut mark = ex_rights_price(position.mark, distribution, board.tick).max(board.tick);
        if position.mark_date.is_some_and(|marked| marked.day >= day && marked.is_close) {
            // The news has come after a close that has the ex-date in it already.
            mark = position.mark;
        } else if day == step.today() && !position.is_marked_before_close_of(yesterday) {
            // An outdated mark is corrected afterwards, so that yesterday's move does not count as today's.
            mark = evidence.reference_nearest(symbol, mark).unwrap_or(mark);
        }
        facts.extend(entitlement(owner, position, (symbol, day), distribution, mark));
    }
    facts
}

/// `mark` is the price of a share from the ex-date on.
fn entitlement(
    owner: Owner,
    position: &Position,
    (symbol, day): (Symbol, Day),
    distribution: Distribution,
    mark: Price,
) -> Option<Fact> {
    let Entitlement { cash, shares, stock_dividend } = books::entitlement(position, day, distribution)?;
    let before = mark.yuan() * (Decimal::ONE + distribution.bonus_shares) + distribution.cash;
    let ratio = (mark.yuan() / before).round_dp(12);
    Some(Fact::Distributed { owner, symbol, day, cash, shares, stock_dividend, mark, ratio })
}

/// Books the ex-date of a day that the instance missed. The history's reference price is evidence enough.
pub(crate) fn book_missed(step: &mut Step<'_>, name: &InstanceName, details: &InstrumentDay) {
    let InstrumentDay { symbol, day, reference, .. } = *details;
    let position = step.state().instances[name].book.positions.get(&symbol);
    let Some((position, distribution)) = position.zip(details.distribution) else { return };
    if let Some(fact) = entitlement(Some(name.clone()), position, (symbol, day), distribution, reference) {
        step.record(fact);
        pay_paper_books(step, symbol, day);
    }
}

/// A paper book is paid at once.
fn pay_paper_books(step: &mut Step<'_>, symbol: Symbol, day: Day) {
    receivables::end_where(step, |due, is_at_broker| {
        !is_at_broker && due.symbol == symbol && due.day == day && due.cash >= Money::ZERO
    });
}

/// The shares may stay in the account for years with no price, so they go to the unassigned book for nothing.
fn write_off(step: &mut Step<'_>, symbol: Symbol) {
    if !step.state().account.expected.delisted.contains(&symbol) {
        step.record(Fact::Delisted { symbol });
        step.notice(format!("{symbol} has been delisted, and holdings of it are written off"));
    }
    receivables::end_where(step, |due, _| due.symbol == symbol && due.kind == ReceivableKind::BonusShares);
    let mut movements = Vec::new();
    for (owner, _, book) in step.state().books() {
        let held = book.delivered(symbol);
        if owner.is_some() && held.is_positive() {
            let shares = Some(ShareMovement::settled(symbol, -held, Price::ZERO, step.today()));
            movements.push(Movement { kind: MovementKind::Delisting, owner, cash: Money::ZERO, shares });
        }
    }
    for movement in movements {
        move_from_unassigned(step, movement, None);
    }
}

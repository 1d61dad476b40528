//! The facts that change books and the broker's account.

use qlive_contracts::{
    Book, BrokerAccount, Day, Difference, Disagreement, EnteredFill, Expected, Fill, InstanceName, Money, Movement,
    MovementKind, Owner, Side, State, Timestamp, Trade, Turnover, Venue,
};
use qlive_execution::{Contradiction, books, orders};

use super::{
    intraday,
    lookup::{find, progress, unknown},
};

pub(super) fn book<'a>(state: &'a mut State, owner: &Owner) -> Result<&'a mut Book, Contradiction> {
    match owner {
        Some(name) => Ok(&mut find(&mut state.instances, name)?.book),
        None => Ok(&mut state.account.unassigned),
    }
}

/// `None` for a paper book.
pub(super) fn expected<'a>(state: &'a mut State, owner: &Owner) -> Option<&'a mut Expected> {
    let instance = owner.as_ref().and_then(|name| state.instances.get(name));
    instance.is_none_or(|instance| instance.spec.venue == Venue::Live).then_some(&mut state.account.expected)
}

/// A trade that is reported on a later day has settled already.
fn is_past(state: &State, trade: &Trade) -> bool {
    Some(trade.at.day()) < state.opened_day
}

fn instance_trade(
    state: &mut State,
    name: &InstanceName,
    trade: &Trade,
    fees: Money,
    is_settled: bool,
) -> Result<(), Contradiction> {
    let book = &mut find(&mut state.instances, name)?.book;
    if trade.side == Side::Sell && book.held(trade.symbol) < trade.quantity {
        return Err(Contradiction(format!("{name} sells more {} than it holds", trade.symbol)));
    }
    books::book_trade(book, trade, fees, is_settled);
    Ok(())
}

pub(super) fn fill(state: &mut State, fill: &Fill, at: Timestamp) -> Result<(), Contradiction> {
    state.orders.change(fill.order, |order| orders::fill(order, fill, at)).ok_or_else(|| unknown(fill.order))??;
    let order = &state.orders[fill.order];
    let terms = order.terms.clone();
    let trade = fill.trade(&order.terms);
    intraday::note_purchase(state, &terms)?;
    instance_trade(state, &terms.instance, &trade, fill.fees, terms.same_day_resale || is_past(state, &trade))?;
    if let Ok(line) = progress(state, &terms.plan, terms.line) {
        line.filled += fill.quantity;
    }
    find(&mut state.instances, &terms.instance)?.rejects_in_a_row = 0;
    if terms.venue == Venue::Live {
        note_trade(&mut state.account, Some(terms.instance), &trade, fill.number == 1, at);
    }
    Ok(())
}

pub(super) fn foreign_trade(state: &mut State, trade: &Trade, fees: Money, at: Timestamp) {
    let is_settled = is_past(state, trade);
    books::book_trade(&mut state.account.unassigned, trade, fees, is_settled);
    note_trade(&mut state.account, None, trade, true, at);
}

fn note_trade(account: &mut BrokerAccount, owner: Owner, trade: &Trade, is_new_order: bool, at: Timestamp) {
    account.seen.entry(trade.at.day()).or_default().insert(trade.key());
    let all = &mut account.expected.turnover;
    let day = at.day();
    match all.iter_mut().find(|turnover| turnover.day == day && turnover.owner == owner) {
        Some(known) => {
            known.orders += u32::from(is_new_order);
            known.value += trade.value();
        }
        None => all.push(Turnover { day, owner, orders: 1, value: trade.value() }),
    }
}

pub(super) fn entered_fill(state: &mut State, name: &InstanceName, fill: &EnteredFill) -> Result<(), Contradiction> {
    let trade = &fill.trade;
    instance_trade(state, name, trade, fill.fees.unwrap_or_default(), is_past(state, trade))?;
    if let Some(line) = fill.line.as_ref().and_then(|(plan, line)| progress(state, plan, *line).ok()) {
        line.filled += trade.quantity;
    }
    let instance = find(&mut state.instances, name)?;
    instance.committed_on = instance.committed_on.max(fill.line.as_ref().map(|_| trade.at.day()));
    state.fill_entries += 1;
    Ok(())
}

pub(super) fn movement(state: &mut State, movement: &Movement, day: Day) -> Result<(), Contradiction> {
    let book = book(state, &movement.owner)?;
    let equity_before = book.equity();
    book.cash += movement.cash;
    if let Some(moved) = movement.shares {
        let cost = if movement.kind == MovementKind::BonusRounding {
            Money::ZERO
        } else {
            moved.price.value_of(moved.quantity)
        };
        books::move_shares(book, moved, cost);
    }
    let expected = &mut state.account.expected;
    match (movement.kind, &movement.owner) {
        (MovementKind::FeeCorrection, _) => expected.fees_corrected += movement.cash,
        (MovementKind::DividendTax, _) => expected.tax_paid -= movement.cash,
        (MovementKind::RepoInterest, _) if state.account.lent.is_zero() => expected.loan = None,
        (MovementKind::Interest, _) => expected.interest_on = Some(day),
        (MovementKind::Transfer | MovementKind::Adoption, Some(name)) => {
            let instance = find(&mut state.instances, name)?;
            let added = movement.value();
            instance.capital_added += added;
            instance.performance.add_capital(equity_before, added);
            instance.built_on.take_if(|_| added > Money::ZERO);
        }
        _ => {}
    }
    Ok(())
}

pub(super) fn lent(account: &mut BrokerAccount, cash: Money, day: Day) {
    if cash > account.lent {
        let earlier = account.expected.loan.map_or(Money::ZERO, |(cash, _)| cash);
        account.expected.loan = Some((cash.max(earlier), day));
    }
    account.lent = cash;
}

/// Forgets what lies before the previous agreement, so that the state does not grow.
pub(super) fn agreed(state: &mut State, day: Day) {
    let account = &mut state.account;
    account.since = account.agreed_on.replace(day).or(account.since);
    let is_recent = |day: Day| Some(day) >= account.since;
    account.seen.retain(|&day, _| is_recent(day));
    state.orders.retain(|order| order.state.is_open() || is_recent(order.placed_at.day()));
    let expected = &mut account.expected;
    expected.turnover.retain(|turnover| is_recent(turnover.day));
    expected.fees_corrected = Money::ZERO;
    expected.loan.take_if(|(_, day)| account.lent.is_zero() && !is_recent(*day));
}

pub(super) fn disagreed(
    account: &mut BrokerAccount,
    differences: &[Difference],
    report: Option<&(Day, String)>,
    at: Timestamp,
) {
    account.disagreements += 1;
    let since = account.disagreement.as_ref().map_or(at, |earlier| earlier.since);
    account.disagreement =
        Some(Disagreement { number: account.disagreements, since, differences: differences.to_vec() });
    if let Some((day, key)) = report {
        account.seen.entry(*day).or_default().insert(key.clone());
    }
}

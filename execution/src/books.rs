//! Changes to an instance's book.

use qlive_contracts::{
    Book, Day, Distribution, Entry, Fill, Money, NewOrder, Position, Price, Shares, Side, Symbol, cents,
};
use rust_decimal::{Decimal, prelude::ToPrimitive};

use crate::Contradiction;

pub fn book_fill(book: &mut Book, order: &NewOrder, fill: &Fill) -> Result<(), Contradiction> {
    let value = fill.price.value_of(fill.quantity);
    if order.side == Side::Buy {
        let position = book.positions.entry(order.symbol).or_insert(Position {
            quantity: Shares::ZERO,
            sellable: Shares::ZERO,
            cost: Money::ZERO,
            mark: fill.price,
            opened_on: fill.at.day(),
            distributed_on: None,
        });
        book.entries.entry(order.symbol).or_insert(Entry { price: fill.price.yuan(), base: None });
        position.quantity += fill.quantity;
        if order.same_day_resale {
            position.sellable += fill.quantity;
        }
        position.cost += value + fill.fees;
        position.mark = fill.price;
        book.cash -= value + fill.fees;
        return Ok(());
    }
    let Some(position) = book.positions.get_mut(&order.symbol).filter(|held| held.sellable >= fill.quantity) else {
        return Err(Contradiction(format!("order {} sells more {} than is sellable", order.id, order.symbol)));
    };
    position.cost -= cents(position.cost * Decimal::from(fill.quantity.0) / Decimal::from(position.quantity.0));
    position.quantity -= fill.quantity;
    position.sellable -= fill.quantity;
    position.mark = fill.price;
    if !position.quantity.is_positive() {
        book.positions.remove(&order.symbol);
    }
    book.cash += value - fill.fees;
    Ok(())
}

/// T+1: at the start of a trading day, everything held can be sold.
pub fn settle(book: &mut Book) {
    book.positions.values_mut().for_each(|position| position.sellable = position.quantity);
    book.entries.retain(|symbol, _| book.positions.contains_key(symbol));
}

/// The cash and whole shares due on ex-date `day`, unless they have been booked or the shares came too late.
pub fn entitlement(position: &Position, day: Day, distribution: Distribution) -> Option<(Money, Shares)> {
    let held = Decimal::from(position.quantity.0);
    let bonus = (held * distribution.bonus_shares).floor().to_i64()?;
    (position.opened_on < day && position.distributed_on < Some(day))
        .then(|| (cents(held * distribution.cash), Shares(bonus)))
}

pub fn book_distribution(
    book: &mut Book,
    symbol: Symbol,
    day: Day,
    (cash, shares): (Money, Shares),
    mark: Price,
) -> Result<(), Contradiction> {
    let position = book.positions.get_mut(&symbol).ok_or_else(|| Contradiction(format!("{symbol} is not held")))?;
    if let Some(entry) = book.entries.get_mut(&symbol) {
        entry.price = (entry.price * mark.yuan()).checked_div(position.mark.yuan()).unwrap_or(entry.price).round_dp(6);
        let growth = |base: Shares| i128::from(base.0) * i128::from(shares.0) / i128::from(position.quantity.0);
        entry.base = entry.base.map(|base| base + Shares(growth(base) as i64));
    }
    position.quantity += shares;
    position.sellable += shares;
    (position.mark, position.distributed_on) = (mark, Some(day));
    book.cash += cash;
    Ok(())
}

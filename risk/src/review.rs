//! The checks that can be made when a plan is, from its estimates.

use qlive_contracts::{Book, Line, Money, Refusal, RefusalCode, Side, Symbol, cents};
use qlive_policies::{MarketPolicy, RiskPolicy};

/// What a person should know before approving. Release checks every order again, and decides.
pub fn review_line(
    line: &Line,
    suspended: bool,
    book: &Book,
    market: &MarketPolicy,
    limits: &RiskPolicy,
) -> Result<(), Refusal> {
    let board = market.board(line.symbol).ok_or_else(|| not_tradable(line.symbol))?;
    if suspended {
        return Err(Refusal::new(RefusalCode::Suspended, "trading", "suspended on the signal day"));
    }
    if line.side == Side::Sell {
        return Ok(());
    }
    if !line.quantity.is_positive() {
        let lot = format!("{} for {} shares", line.price.value_of(board.lot.minimum), board.lot.minimum);
        return Err(Refusal::new(RefusalCode::BelowOneLot, lot, "a smaller budget"));
    }
    check_weight(line.price.value_of(book.held(line.symbol) + line.quantity), book, limits)
}

pub(crate) fn not_tradable(symbol: Symbol) -> Refusal {
    Refusal::new(RefusalCode::NotTradable, "an A share or an ETF", symbol)
}

pub(crate) fn check_weight(position_value: Money, book: &Book, limits: &RiskPolicy) -> Result<(), Refusal> {
    let most = book.equity() * limits.max_position_weight;
    if position_value > most {
        return Err(Refusal::new(RefusalCode::PositionWeight, cents(most), cents(position_value)));
    }
    Ok(())
}

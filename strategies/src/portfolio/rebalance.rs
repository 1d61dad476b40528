//! Trades from the book to given targets. Weights are shares of equity at the signal day's close, and are taken as given.

use std::collections::BTreeMap;

use qlive_contracts::{Money, Reason, Shares, Side, Size, Symbol, bundle::Rebalancing, share_of};
use rust_decimal::prelude::ToPrimitive;

use super::signal_day::{SignalDay, TradeIntent, decimal};

pub(super) fn trade_intents(rule: &Rebalancing, day: &SignalDay<'_>) -> Vec<TradeIntent> {
    let Some(targets) = day.targets else { return Vec::new() };
    let book = day.book;
    let price_of = day.price_of;
    let value_held = |symbol: Symbol| price_of(symbol).value_of(book.held(symbol));
    let equity = book.cash + book.cash_due() + book.positions.keys().copied().map(value_held).sum::<Money>();
    let intent = |symbol: Symbol, side: Side, size: Size, to: f64| {
        let from = value_held(symbol).checked_div(equity).and_then(|weight| weight.to_f64()).unwrap_or_default();
        TradeIntent { symbol, side, size, reason: Reason::Target { from, to } }
    };
    // The value that a name lacks is negative if too much of it is held.
    let lack = |symbol: Symbol, weight: f64| share_of(equity, decimal(weight)) - value_held(symbol);
    let whole_lots = |symbol: Symbol, value: Money| {
        let shares = price_of(symbol).shares_for(value);
        day.market.board(symbol).map_or(shares, |board| board.lot.round_down(shares))
    };
    let is_worth_trading = |symbol: Symbol, value: Money| {
        let shares = whole_lots(symbol, value);
        shares.is_positive()
            && value > equity * decimal(rule.band)
            && price_of(symbol).value_of(shares) >= rule.least_order_value
    };

    let weights: BTreeMap<Symbol, f64> = targets.items.iter().map(|item| (item.symbol, item.weight)).collect();
    let mut intents = Vec::new();
    for &symbol in day.days_held.keys() {
        let weight = weights.get(&symbol).copied().unwrap_or_default();
        let surplus = -lack(symbol, weight);
        if weight == 0.0 {
            intents.push(intent(symbol, Side::Sell, Size::Holding, 0.0));
        } else if surplus > Money::ZERO && is_worth_trading(symbol, surplus) {
            intents.push(intent(symbol, Side::Sell, Size::Shares(whole_lots(symbol, surplus)), weight));
        }
    }
    for item in &targets.items {
        let symbol = item.symbol;
        let lack = lack(symbol, item.weight);
        if lack <= Money::ZERO || !price_of(symbol).is_positive() || day.missing.contains(&symbol) {
            continue;
        }
        // A new name that is under one lot stays in the plan, so that a person sees why it is not bought.
        if book.held(symbol) == Shares::ZERO || is_worth_trading(symbol, lack) {
            intents.push(intent(symbol, Side::Buy, Size::Value(lack), item.weight));
        }
    }
    intents
}

//! The codes and the units that all of the sources share.

use qlive_contracts::{Bar, Exchange, Price, Shares, Symbol};
use qlive_market::is_index;

/// The indices that a data folder gets beside its stocks, for benchmarks.
pub const MAIN_INDICES: [&str; 6] = ["SH000001", "SH000016", "SH000300", "SH000852", "SH000905", "SZ399006"];

pub(super) fn is_bond(symbol: Symbol) -> bool {
    matches!((symbol.exchange(), symbol.code() / 10_000), (Exchange::Shanghai, 11 | 13) | (Exchange::Shenzhen, 11 | 12))
}

pub(super) fn is_fund(symbol: Symbol) -> bool {
    matches!((symbol.exchange(), symbol.code() / 10_000), (Exchange::Shanghai, 50..=58) | (Exchange::Shenzhen, 15..=18))
}

/// The shares in a lot, which is how sources count the sizes of a book.
pub(super) fn lot_of(symbol: Symbol) -> f64 {
    if is_bond(symbol) { 10.0 } else { 100.0 }
}

/// Sources count volume in lots on some boards and in shares on others, so the amount decides. Without one, a unit of
/// volume is taken for `usual` shares.
pub(super) fn volume_in_shares(
    symbol: Symbol,
    volume: f64,
    amount: f64,
    price: Price,
    usual: f64,
) -> Result<Shares, String> {
    let implied = amount / volume / price.as_f64();
    let mut unit = usual;
    // An index's amount is that of its members, and says nothing about its level.
    if implied.is_normal() && !is_index(symbol) {
        unit = if implied * implied > lot_of(symbol) { lot_of(symbol) } else { 1.0 };
    }
    shares(volume * unit)
}

pub(super) fn shares(count: f64) -> Result<Shares, String> {
    let is_in_range = (0.0..=Shares::MAX.0 as f64).contains(&count);
    is_in_range.then(|| Shares(count.round() as i64)).ok_or_else(|| format!("the size {count} is out of range"))
}

pub(super) fn cents(yuan: f64) -> Result<i64, String> {
    let is_in_range = (0.0..1e15).contains(&yuan);
    is_in_range.then(|| (yuan * 100.0).round() as i64).ok_or_else(|| format!("the amount {yuan} is out of range"))
}

pub(super) fn price(yuan: f64) -> Result<Price, String> {
    Price::from_yuan(yuan).ok_or_else(|| format!("the price {yuan} is out of range"))
}

/// Refuses a bar that contradicts itself.
pub(super) fn checked_bar(bar: Bar) -> Result<Bar, String> {
    let Bar { open, high, low, close, .. } = bar;
    if !low.is_positive() || low > open.min(close) || high < open.max(close) {
        return Err(format!(
            "the open {open} and the close {close} do not lie between the low {low} and the high {high}"
        ));
    }
    Ok(bar)
}

pub(super) fn tick_of(symbol: Symbol) -> Price {
    if is_fund(symbol) || is_bond(symbol) { Price(1) } else { Price(10) }
}

//! A day's bars as Qlib's exchange sees them.

use qlive_contracts::{Day, Side, Symbol, bundle::Research};
use qlive_market::Row;

pub(super) struct Quotes<'a> {
    row: Row<'a>,
    research: &'a Research,
    /// Ascending indices of the instruments that are listed today.
    listed: Vec<usize>,
}

/// Adjusted, and widened to f64.
pub(super) struct Quote {
    pub(super) day: Day,
    pub(super) symbol: Symbol,
    pub(super) buy_price: f64,
    pub(super) sell_price: f64,
    pub(super) factor: f64,
    pub(super) volume: f64,
}

impl<'a> Quotes<'a> {
    pub(super) fn new(row: Row<'a>, research: &'a Research) -> Self {
        Self { row, research, listed: row.members(0).map(|members| members.indices).unwrap_or_default() }
    }

    pub(super) fn day(&self) -> Day {
        self.row.day()
    }

    /// One such bar makes Qlib ignore lots for the whole backtest.
    pub(super) fn lacks_a_factor(&self) -> bool {
        let (closes, factors) = (self.row.values("close"), self.row.values("factor"));
        self.listed.iter().any(|&index| !closes[index].is_nan() && factors[index].is_nan())
    }

    fn trading(&self, symbol: Symbol) -> Option<usize> {
        let index = self.row.symbols().binary_search(&symbol).ok()?;
        (self.listed.binary_search(&index).is_ok() && !self.row.value("close", index).is_nan()).then_some(index)
    }

    pub(super) fn close(&self, symbol: Symbol) -> Option<f64> {
        self.trading(symbol).map(|index| self.row.value("close", index).into())
    }

    /// With no side, either limit blocks. Limits are judged by the closing return, whatever the deal price.
    pub(super) fn tradable(&self, symbol: Symbol, side: Option<Side>) -> Option<Quote> {
        let index = self.trading(symbol)?;
        let (change, threshold) = (self.row.value("change", index), self.research.limit_threshold as f32);
        if (change >= threshold && side != Some(Side::Sell)) || (change <= -threshold && side != Some(Side::Buy)) {
            return None;
        }
        let value = |field: &str| f64::from(self.row.value(field, index));
        let deal_price = |field: &str| Some(value(field)).filter(|&price| price > 1e-8).unwrap_or(value("close"));
        Some(Quote {
            day: self.day(),
            symbol,
            buy_price: deal_price(&self.research.buy_price_field),
            sell_price: deal_price(&self.research.sell_price_field),
            factor: value("factor"),
            volume: value("volume"),
        })
    }
}

//! Bars of a few minutes each, in one form whatever their source.
//!
//! Sources stamp a bar with its start or its end, and put the auctions in different places. Here a bar is placed by its
//! seconds of trading time since the morning's open. The opening auction belongs to the first bar of the day, and the
//! closing auction to the last.

use std::collections::BTreeMap;

use qlive_contracts::{Day, Symbol};

/// Prices are the exchange's, in CNY. Volume is in the source's own unit, so only its spread over the day is used.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct MinuteBar {
    pub from_second: i32,
    pub to_second: i32,
    pub open: f32,
    pub high: f32,
    pub low: f32,
    pub close: f32,
    pub volume: f32,
}

/// Each instrument's days, with their bars in order. A bar in which nothing traded is left out.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct MinuteHistory {
    pub(crate) days: BTreeMap<(Symbol, Day), Vec<MinuteBar>>,
    /// The days that were left out, because their daily bars contradict them.
    pub(crate) contradicted: Vec<(Symbol, Day)>,
}

impl MinuteHistory {
    pub fn of(&self, symbol: Symbol, day: Day) -> Option<&[MinuteBar]> {
        self.days.get(&(symbol, day)).map(Vec::as_slice)
    }

    /// Tells anyone who is shown results what is real in them.
    pub fn description(&self) -> String {
        let mut text = format!(
            "Quotes are simulated: {} days of single instruments follow their real minute bars. The path on other days, \
             the path inside a bar and the order book are invented.",
            self.days.len()
        );
        if let Some((symbol, day)) = self.contradicted.first() {
            let count = self.contradicted.len();
            text +=
                &format!(" {count} more were left out as they do not fit their daily bars, first {symbol} on {day}.");
        }
        text
    }
}

//! The rows of one source, as it stamped them.

use std::{collections::BTreeMap, ops::RangeInclusive};

use qlive_contracts::{Day, Symbol, Timestamp};

/// These take about 3 GiB while they are read. A year of 300 stocks at one minute has 17 million.
const MAX_ROWS: usize = 100_000_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct StampedBar {
    pub(super) stamp: Timestamp,
    /// The open, the high, the low and the close.
    pub(super) prices: [f32; 4],
    pub(super) volume: f32,
}

pub(super) struct Rows {
    period: RangeInclusive<Day>,
    /// The bars of the source that is being read.
    pub(super) bars: BTreeMap<Symbol, Vec<StampedBar>>,
    /// This counts those of earlier sources too.
    count: usize,
}

impl Rows {
    pub(super) fn within(period: RangeInclusive<Day>) -> Self {
        Self { period, bars: BTreeMap::new(), count: 0 }
    }

    /// Sources fill a suspension, or a minute with no trade, with zeros, gaps or the last price. Such a row is no bar.
    pub(super) fn add(&mut self, symbol: Symbol, bar: StampedBar) -> Result<(), String> {
        let has_traded = bar.volume > 0.0 && bar.prices.iter().all(|&price| price > 0.0);
        if !has_traded || !self.period.contains(&bar.stamp.day()) {
            return Ok(());
        }
        if !bar.prices.iter().chain([&bar.volume]).all(|value| value.is_finite()) {
            return Err("a price or the volume is infinite".to_owned());
        }
        self.count += 1;
        if self.count > MAX_ROWS {
            return Err(format!("the period has over {MAX_ROWS} minute bars; choose a shorter one, or fewer files"));
        }
        self.bars.entry(symbol).or_default().push(bar);
        Ok(())
    }
}

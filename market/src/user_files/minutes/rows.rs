//! The rows of one source, as it stamped them.

use std::{collections::BTreeMap, ops::RangeInclusive, path::Path};

use qlive_contracts::{BadInput, Bar, Day, Symbol, TimeOfDay, Timestamp, files};
use serde::{Deserialize, Serialize};

use crate::{
    source_bars::{read_stored, stored_bytes},
    user_files::units::Hints,
};

/// These take about 6 GiB while they are read. A year of 300 stocks at one minute has 17 million.
pub(super) const MAX_ROWS: usize = 100_000_000;

/// An unadjusted bar with the stamp that its source gave it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct StampedBar {
    pub stamp: Timestamp,
    /// The open, the high, the low and the close.
    pub prices: [f64; 4],
    pub volume: f64,
    /// This is zero if the source has none.
    pub amount: f64,
}

impl StampedBar {
    pub fn of(stamp: Timestamp, bar: &Bar) -> Self {
        let prices = [bar.open, bar.high, bar.low, bar.close].map(|price| price.as_f64());
        Self { stamp, prices, volume: bar.volume.0 as f64, amount: bar.amount_cents as f64 / 100.0 }
    }

    /// Reads what [`StampedBar::write_all`] has written.
    pub fn read_all(path: &Path) -> Result<Vec<Self>, BadInput> {
        read_stored(path)
    }

    pub fn write_all(bars: &[Self], path: &Path) -> Result<(), BadInput> {
        files::write_whole(path, stored_bytes(&bars))
    }

    /// Sources fill a suspension, or a minute with no trade, with zeros, gaps or the last price. Such a row is no bar.
    pub(in crate::user_files) fn has_traded(&self) -> bool {
        self.volume > 0.0 && self.prices.iter().all(|&price| price > 0.0)
    }

    pub(super) fn values(&self) -> ([f64; 4], f64, f64) {
        (self.prices, self.volume, self.amount)
    }
}

/// Reads TDX's stamp, which has the date in its first two bytes and the minute of the day in the others.
pub fn read_tdx_stamp([date_low, date_high, minute_low, minute_high]: [u8; 4]) -> Option<Timestamp> {
    let date = i32::from(u16::from_le_bytes([date_low, date_high]));
    let minute = i32::from(u16::from_le_bytes([minute_low, minute_high]));
    let day = Day::from_ymd(date / 2048 + 2004, (date % 2048 / 100) as u32, (date % 2048 % 100) as u32)?;
    (minute < 24 * 60).then(|| day.at(TimeOfDay::hms(0, minute, 0)))
}

pub(in crate::user_files) struct Rows {
    period: RangeInclusive<Day>,
    pub(in crate::user_files) bars: BTreeMap<Symbol, Vec<StampedBar>>,
    /// What the source says of its units.
    pub(in crate::user_files) units: Hints,
    /// An amount that is the volume times an average price says nothing about the unit of that volume.
    pub(in crate::user_files) amounts_are_derived: bool,
    pub(super) count: usize,
}

impl Rows {
    pub(super) fn within(period: RangeInclusive<Day>) -> Self {
        Self { period, bars: BTreeMap::new(), units: Hints::default(), amounts_are_derived: false, count: 0 }
    }

    pub(super) fn add(&mut self, symbol: Symbol, mut bar: StampedBar) -> Result<(), String> {
        if !self.period.contains(&bar.stamp.day()) {
            return Ok(());
        }
        if Timestamp::checked(bar.stamp.millis()).is_err() {
            return Err(format!("{} is not between 1990 and 2199", bar.stamp));
        }
        if bar.amount.is_nan() {
            bar.amount = 0.0;
        }
        let [open, high, low, close] = bar.prices;
        let needed = [("open", open), ("high", high), ("low", low), ("close", close), ("volume", bar.volume)];
        let is_impossible = |&(_, value): &(&str, f64)| !value.is_nan() && !(0.0..1e15).contains(&value);
        if let Some((name, value)) = needed.into_iter().chain([("amount", bar.amount)]).find(is_impossible) {
            return Err(format!("the {name}, {value}, is below 0 or too large; correct it"));
        }
        if let Some((name, _)) = needed.into_iter().find(|&(_, value)| value.is_nan() || value == 0.0) {
            let shows_trading = bar.volume > 0.0 || bar.volume.is_nan() && high > low;
            if shows_trading {
                return Err(format!("a bar with trading has no {name}; fill it in, or remove the row"));
            }
            return Ok(());
        }
        self.count += 1;
        if self.count > MAX_ROWS {
            return Err(format!("it has over {MAX_ROWS} minute bars; split it"));
        }
        self.bars.entry(symbol).or_default().push(bar);
        Ok(())
    }
}

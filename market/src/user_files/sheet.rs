//! The rows of one source, under our names for its columns.

use std::collections::BTreeMap;

use qlive_contracts::{BadInput, Day, Symbol};

use super::{options::Prices, warnings::Warnings};
use crate::source_bars::{SourceBar, SourceBars};

pub(super) const PRICE_COLUMNS: [&str; 6] = ["open", "high", "low", "close", "pre_close", "vwap"];
/// The factor by which unadjusted prices have yet to be multiplied.
pub(super) const ADJ_FACTOR: &str = "adj_factor";
/// Qlib's: the prices beside it have been multiplied by it, and the volume divided.
pub(super) const FACTOR: &str = "factor";

/// Columns of one length. NaN is a missing value.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Columns(pub(super) BTreeMap<String, Vec<f64>>);

/// A column that may be absent, in which case every value is missing.
#[derive(Clone, Copy)]
pub(super) struct Column<'a>(&'a [f64]);

impl Columns {
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(super) fn get(&self, name: &str) -> Column<'_> {
        Column(self.0.get(name).map_or(&[], Vec::as_slice))
    }

    pub(super) fn drop_empty(&mut self) {
        self.0.retain(|_, values| values.iter().any(|value| !value.is_nan()));
    }

    /// For each row, whether amount / volume, times `scale`, is a price of that day. `None` where there is no telling.
    pub(super) fn amount_fits(&self, scale: f64) -> impl Fn(usize) -> Option<bool> {
        let [low, high, volume, amount] = ["low", "high", "volume", "amount"].map(|name| self.get(name));
        move |row| {
            let average = amount.at(row) * scale / volume.at(row);
            let low = low.at(row);
            let high = high.at(row);
            // The margin is for vendors who round volume to whole lots.
            (average.is_normal() && low <= high).then_some(low * 0.995 <= average && average <= high * 1.005)
        }
    }
}

impl Column<'_> {
    pub(super) fn at(self, row: usize) -> f64 {
        self.0.get(row).copied().unwrap_or(f64::NAN)
    }
}

#[derive(Default)]
pub(super) struct Sheet {
    pub(super) place: String,
    /// What `lines` counts; empty for a source that has no lines.
    pub(super) line_word: &'static str,
    pub(super) lines: Vec<u32>,
    pub(super) keys: Vec<(Symbol, Day)>,
    pub(super) columns: Columns,
    pub(super) prices: Option<Prices>,
}

impl Sheet {
    pub(super) fn of_source(bars: &SourceBars, place: &str) -> Self {
        let mut columns = Columns::default();
        let mut add = |name: &str, value: &dyn Fn(&SourceBar) -> f64| {
            columns.0.insert(name.to_owned(), bars.rows.iter().map(value).collect());
        };
        for (column, name) in bars.columns.iter().enumerate() {
            add(name, &|row| row.value(column));
        }
        let if_known = |value: f64| if value > 0.0 { value } else { f64::NAN };
        add("open", &|row| row.bar.open.as_f64());
        add("high", &|row| row.bar.high.as_f64());
        add("low", &|row| row.bar.low.as_f64());
        add("close", &|row| row.bar.close.as_f64());
        add("pre_close", &|row| if_known(row.bar.reference.as_f64()));
        add("volume", &|row| row.bar.volume.0 as f64);
        add("amount", &|row| if_known(row.bar.amount_cents as f64 / 100.0));
        columns.drop_empty();
        let keys = bars.rows.iter().map(|row| (row.bar.symbol, row.day)).collect();
        Self { place: place.to_owned(), keys, columns, prices: Some(Prices::Unadjusted), ..Self::default() }
    }

    /// A sheet without bars only adds columns to the bars of other sheets.
    pub(super) fn has_bars(&self) -> bool {
        self.columns.has("close")
    }

    pub(super) fn place_of(&self, row: usize) -> String {
        match self.lines.get(row) {
            Some(line) => format!("{}, {} {line}", self.place, self.line_word),
            None => format!("{}, {} on {}", self.place, self.keys[row].0, self.keys[row].1),
        }
    }

    /// Empties the rows of days without trading, and refuses values that no market shows.
    pub(super) fn check_rows(&mut self, warnings: &mut Warnings) -> Result<(), BadInput> {
        let [high, low, close, volume] = ["high", "low", "close", "volume"].map(|name| self.columns.get(name));
        let has_bars = self.has_bars();
        let has_volume = self.columns.has("volume");
        let is_idle = |row: usize| {
            let close = close.at(row);
            let volume = volume.at(row);
            let has_range = high.at(row) > low.at(row);
            let is_unpriced = close.is_nan() || close == 0.0;
            has_bars && (volume == 0.0 || volume.is_nan()) && (is_unpriced || has_volume && !has_range)
        };
        let idle: Vec<usize> = (0..self.keys.len()).filter(|&row| is_idle(row)).collect();
        for values in self.columns.0.values_mut() {
            for &row in &idle {
                values[row] = f64::NAN;
            }
        }

        for (name, values) in &self.columns.0 {
            let is_price = PRICE_COLUMNS.contains(&name.as_str()) || [FACTOR, ADJ_FACTOR].contains(&name.as_str());
            let is_size = ["volume", "amount"].contains(&name.as_str());
            let is_needed = ["open", "high", "low", "close", "volume", FACTOR].contains(&name.as_str());
            if !is_price && !is_size {
                continue;
            }
            for (row, &value) in values.iter().enumerate() {
                let cause = if value.is_nan() {
                    if !is_needed || idle.binary_search(&row).is_ok() {
                        continue;
                    }
                    if name != "close" && name != FACTOR {
                        warnings.add(self.place_of(row), format_args!("a day with trading has no {name}"));
                        continue;
                    }
                    "is missing on a day with trading; fill it in, or remove the row"
                } else if value.abs() >= 1e15 {
                    "is too large; correct it"
                } else if is_price && value < 1e-9 {
                    "is not above 0; if forward adjustment made it so, export unadjusted prices"
                } else if value < 0.0 {
                    "is below 0; correct it"
                } else {
                    continue;
                };
                return Err(BadInput::new(self.place_of(row), format!("column {name}: {value} {cause}")));
            }
        }
        Ok(())
    }
}

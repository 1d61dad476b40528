//! What an update must know of each instrument to add days without reading its history.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use qlive_contracts::{BadInput, Day, Hash, Symbol, files};
use serde::{Deserialize, Serialize};

use super::{fields::Derived, options::Prices, series::Series, sheet::Columns};

/// It can be rebuilt from the exact values, and without it an update rewrites the folder.
pub(super) const LAST_BARS_FILE: &str = "last-bars.bin";
const HASH_DIGITS: usize = 64;

pub(super) type LastBars = BTreeMap<Symbol, LastBar>;

#[derive(Serialize, Deserialize)]
pub(super) struct LastBar {
    pub(super) first_day: Day,
    pub(super) day: Day,
    /// How many bars the instrument has.
    pub(super) bars: usize,
    prices: Option<Prices>,
    /// The exact values of its last bar.
    columns: Columns,
    /// `None` if its prices are adjusted in a way that a new day may change.
    pub(super) running_factor: Option<f64>,
    pub(super) fields: BTreeSet<String>,
}

impl LastBar {
    pub(super) fn of(series: &Series, derived: &Derived) -> Self {
        let last = series.days.len() - 1;
        let columns = series.columns.0.iter().map(|(name, values)| (name.clone(), vec![values[last]]));
        Self {
            first_day: series.days[0],
            day: series.days[last],
            bars: series.days.len(),
            prices: series.prices,
            columns: Columns(columns.collect()),
            running_factor: derived.running_factor,
            fields: derived.fields.0.keys().cloned().collect(),
        }
    }

    pub(super) fn series(&self, symbol: Symbol) -> Series {
        Series { symbol, prices: self.prices, days: vec![self.day], columns: self.columns.clone() }
    }

    /// Whether `series` begins with this very bar, and has no column that it lacks.
    pub(super) fn begins(&self, series: &Series) -> bool {
        let is_same = |(name, values): (&String, &Vec<f64>)| {
            self.columns.0.get(name).is_some_and(|own| own[0] == values[0] || own[0].is_nan() && values[0].is_nan())
        };
        series.days[0] == self.day && series.prices == self.prices && series.columns.0.iter().all(is_same)
    }
}

/// `None` if the file is missing or damaged.
pub(super) fn read(folder: &Path) -> Option<LastBars> {
    let bytes = fs::read(folder.join(LAST_BARS_FILE)).ok()?;
    let (hash, body) = bytes.split_at_checked(HASH_DIGITS)?;
    (Hash::of(body).to_string().as_bytes() == hash).then(|| postcard::from_bytes(body).ok())?
}

pub(super) fn write(folder: &Path, last_bars: &LastBars) -> Result<(), BadInput> {
    let body = postcard::to_stdvec(last_bars).expect("numbers and names can be stored");
    files::write_whole(&folder.join(LAST_BARS_FILE), [Hash::of(&body).to_string().into_bytes(), body].concat())
}

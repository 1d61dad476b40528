//! Daily bars as a history source gave them, in CNY and shares.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use qlive_contracts::{BadInput, Bar, Day, Locate, Symbol, files};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// A file's first byte.
const FORMAT_VERSION: u8 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SourceBars {
    /// The names of the source's other fields, such as `turnover_rate`.
    pub columns: Vec<String>,
    pub rows: Vec<SourceBar>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceBar {
    pub day: Day,
    /// Its reference price and its amount are zero if they are not known.
    pub bar: Bar,
    /// One value for each of the columns, or fewer if the last ones are missing.
    pub values: Vec<f64>,
}

impl SourceBar {
    pub fn new(day: Day, bar: Bar) -> Self {
        Self { day, bar, values: Vec::new() }
    }

    pub(crate) fn value(&self, column: usize) -> f64 {
        self.values.get(column).copied().unwrap_or(f64::NAN)
    }
}

/// Those of `days` that a source has finished, if it gives each instrument's bars apart. `last_days` has the last day
/// that it gave for each instrument, and the days up to `complete_until` are known to be finished.
///
/// A few instruments stop trading on any day. If over a tenth seem to, the source is late with the rest.
pub fn complete_days(days: &BTreeSet<Day>, last_days: Vec<Day>, mut complete_until: Day) -> BTreeSet<Day> {
    let reaching = |day: Day| last_days.iter().filter(|&&last| last >= day).count();
    for &day in days.range(complete_until.plus(1)..) {
        let before = reaching(complete_until);
        if (before - reaching(day)) * 10 > before.max(10) {
            break;
        }
        complete_until = day;
    }
    days.range(..=complete_until).copied().collect()
}

impl SourceBars {
    pub fn of_day(day: Day, bars: impl IntoIterator<Item = Bar>) -> Self {
        Self { columns: Vec::new(), rows: bars.into_iter().map(|bar| SourceBar::new(day, bar)).collect() }
    }

    /// Gives one day's bars these values of a field. The field may have some values already.
    pub fn set_column(&mut self, name: &str, values: &BTreeMap<Symbol, f64>) {
        let column = self.columns.iter().position(|known| known == name).unwrap_or_else(|| {
            self.columns.push(name.to_owned());
            self.columns.len() - 1
        });
        for row in &mut self.rows {
            if let Some(&value) = values.get(&row.bar.symbol) {
                row.values.resize(row.values.len().max(column + 1), f64::NAN);
                row.values[column] = value;
            }
        }
    }

    pub fn read(path: &Path) -> Result<Self, BadInput> {
        read_stored(path)
    }

    pub fn write(&self, path: &Path) -> Result<(), BadInput> {
        files::write_whole(path, self.bytes())
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        stored_bytes(self)
    }
}

pub(crate) fn read_stored<T: DeserializeOwned>(path: &Path) -> Result<T, BadInput> {
    match files::read(path)?.split_first() {
        Some((&FORMAT_VERSION, body)) => postcard::from_bytes(body).map_err(|_| "is damaged; delete its folder"),
        _ => Err("is damaged, or a newer qlive wrote it"),
    }
    .at(path.display())
}

pub(crate) fn stored_bytes(bars: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(bars, vec![FORMAT_VERSION]).expect("numbers and names can be stored")
}

//! A folder's content id: a chain of hashes, with one link for each day, so that adding a day adds one link.

use qlive_contracts::{Day, Hash, PartialHash};

use super::{series::Series, sheet::Columns};

/// The links of some days, which are hashed side by side while the instruments are written one by one.
pub(super) struct DayHashes(Vec<(Day, PartialHash)>);

impl DayHashes {
    pub(super) fn new(days: &[Day]) -> Self {
        Self(days.iter().map(|&day| (day, PartialHash::default())).collect())
    }

    /// Instruments must come in order. A bar on another day than these is left out.
    pub(super) fn add(&mut self, series: &Series, fields: &Columns) {
        let mut bytes = Vec::new();
        for (row, day) in series.days.iter().enumerate() {
            let Ok(position) = self.0.binary_search_by_key(day, |(day, _)| *day) else { continue };
            bytes.clear();
            bytes.extend(series.symbol.number().to_le_bytes());
            for columns in [&series.columns, fields] {
                for (name, values) in columns.0.iter().filter(|(_, values)| !values[row].is_nan()) {
                    bytes.extend_from_slice(name.as_bytes());
                    bytes.push(b'=');
                    bytes.extend_from_slice(&values[row].to_le_bytes());
                }
                bytes.push(b';');
            }
            self.0[position].1.add(&bytes);
        }
    }

    /// `before` is the id of the earlier days.
    pub(super) fn content_id(self, before: Hash) -> Hash {
        self.0.into_iter().fold(before, |before, (day, bars)| Hash::of(format!("{before}{day}{}", bars.finish())))
    }
}

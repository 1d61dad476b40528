//! Describes any Qlib folder's minute bars, and gives them back in CNY and shares.

use std::{collections::BTreeSet, fmt, path::Path};

use qlive_contracts::{BadInput, BarLength, Day, Locate, Symbol};
use qlive_policies::{Library, ids};

use super::manifest::{Factors, MinuteManifest};
use crate::user_files::minutes::{QlibMinutes, StampedBar, Stamps, calendar_name};

/// What a folder has at one frequency, and by which conventions.
#[derive(Debug, Clone, PartialEq)]
pub struct MinuteSummary {
    stamps: Stamps,
    instruments: usize,
    days: BTreeSet<Day>,
    is_full_grid: bool,
    fields: BTreeSet<String>,
    is_adjusted: bool,
    is_imported: bool,
}

fn open(folder: &Path, frequency: BarLength) -> Result<QlibMinutes, BadInput> {
    if !folder.join(calendar_name(frequency)).is_file() {
        return Err(BadInput::new(folder.display(), format!("has no {frequency} bars")));
    }
    QlibMinutes::open(folder, frequency)
}

impl MinuteSummary {
    pub fn survey(folder: &Path, frequency: BarLength) -> Result<Self, BadInput> {
        let minutes = open(folder, frequency)?;
        let sessions = Library::built_in().market(ids::MARKET).at(ids::MARKET)?.sessions;
        let calendar = folder.join(calendar_name(frequency));
        let stamps =
            Stamps::of(minutes.stamps.iter().map(|stamp| (stamp.time(), 1.0)), &sessions).at(calendar.display())?;
        let days: BTreeSet<Day> = minutes.stamps.iter().map(|stamp| stamp.day()).collect();
        let manifest = MinuteManifest::read(folder, frequency)?;
        let mut fields = BTreeSet::new();
        let mut is_adjusted = manifest.as_ref().is_some_and(|manifest| manifest.factors != Factors::AllOne);
        for &symbol in minutes.instruments.keys() {
            fields.extend(minutes.fields(symbol));
            if manifest.is_none() && !is_adjusted {
                let factors = minutes.optional(symbol, "factor")?.unwrap_or_default();
                is_adjusted = factors.iter().any(|&factor| factor > 0.0 && factor != 1.0);
            }
        }
        Ok(Self {
            stamps,
            instruments: minutes.instruments.len(),
            is_full_grid: minutes.stamps.len() == days.len() * frequency.bars_a_day(),
            days,
            fields,
            is_adjusted,
            is_imported: manifest.is_some(),
        })
    }
}

impl fmt::Display for MinuteSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        write!(f, "{}: {} on {}", self.stamps, count(self.instruments, "instrument"), count(self.days.len(), "day"))?;
        if let Some((first, last)) = self.days.first().zip(self.days.last()) {
            write!(f, ", from {first} to {last}")?;
        }
        writeln!(f, ".\nFields: ${}", Vec::from_iter(self.fields.iter().map(String::as_str)).join(" $"))?;
        let per_day = self.stamps.frequency.bars_a_day();
        match (self.is_imported, self.is_full_grid) {
            (true, _) => writeln!(
                f,
                "A day has {per_day} bars, with the auctions in the first and the last. A bar with no trade is NaN. \
                 Volume is in shares, and amount in CNY."
            ),
            (false, true) => {
                writeln!(f, "A day has {per_day} bars. No import wrote them, so their units are not known.")
            }
            (false, false) => {
                writeln!(f, "Not every day has {per_day} bars; `qlive data import --freq` puts them on that grid.")
            }
        }?;
        f.write_str(if self.is_adjusted {
            "Prices are multiplied by $factor, and volume is divided by it."
        } else if self.is_imported {
            "The prices are unadjusted, so each dividend or split looks like a loss. --daily gives them factors."
        } else {
            "No $factor adjusts the prices."
        })
    }
}

/// Returns the bars with trading, with the folder's own stamps and with its factors taken out.
pub fn stored_minute_bars(folder: &Path, frequency: BarLength, symbol: Symbol) -> Result<Vec<StampedBar>, BadInput> {
    let minutes = open(folder, frequency)?;
    if !minutes.instruments.contains_key(&symbol) {
        return Err(BadInput::new(folder.display(), format!("has no {frequency} bars of {symbol}")));
    }
    Ok(minutes.rows(symbol)?.into_iter().map(|row| row.bar).filter(StampedBar::has_traded).collect())
}

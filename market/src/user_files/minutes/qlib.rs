//! Qlib's intraday folders.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use qlive_contracts::{BadInput, BarLength, Locate, Symbol, Timestamp, files};

use super::rows::{Rows, StampedBar};
use crate::{
    table_reader::read_timestamp,
    user_files::units::{Hints, Units},
};

pub(in crate::user_files) fn calendar_name(frequency: BarLength) -> String {
    format!("calendars/{frequency}.txt")
}

/// The frequencies of the folder's minute bars, the finest first.
pub fn frequencies(folder: &Path) -> Vec<BarLength> {
    BarLength::all().filter(|&frequency| folder.join(calendar_name(frequency)).is_file()).collect()
}

/// A folder's files of one frequency.
pub(in crate::user_files) struct QlibMinutes {
    frequency: BarLength,
    pub(in crate::user_files) stamps: Vec<Timestamp>,
    /// The folder of each instrument that has closes.
    pub(in crate::user_files) instruments: BTreeMap<Symbol, PathBuf>,
}

/// A row in which the instrument has a close, with the adjustment taken out.
pub(in crate::user_files) struct QlibRow {
    pub(in crate::user_files) row: usize,
    pub(in crate::user_files) bar: StampedBar,
    pub(in crate::user_files) vwap: Option<f64>,
}

impl QlibMinutes {
    pub(in crate::user_files) fn open(folder: &Path, frequency: BarLength) -> Result<Self, BadInput> {
        let stamps = calendar(&folder.join(calendar_name(frequency)))?;
        let features = folder.join("features");
        let mut instruments = BTreeMap::new();
        for entry in fs::read_dir(&features).at(features.display())? {
            let path = entry.at(features.display())?.path();
            let Ok(symbol) = path.file_name().unwrap_or_default().to_string_lossy().parse::<Symbol>() else { continue };
            if path.join(format!("close.{frequency}.bin")).is_file() {
                instruments.insert(symbol, path);
            }
        }
        Ok(Self { frequency, stamps, instruments })
    }

    /// The names of the fields that the instrument has files for.
    pub(in crate::user_files) fn fields(&self, symbol: Symbol) -> Vec<String> {
        let ending = format!(".{}.bin", self.frequency);
        let files = fs::read_dir(&self.instruments[&symbol]).into_iter().flatten().flatten();
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(&ending)?.to_owned())).collect()
    }

    fn path(&self, symbol: Symbol, field: &str) -> PathBuf {
        self.instruments[&symbol].join(format!("{field}.{}.bin", self.frequency))
    }

    /// Returns a value for each row of the calendar, or `None` if there is no such file.
    pub(in crate::user_files) fn optional(&self, symbol: Symbol, field: &str) -> Result<Option<Vec<f32>>, BadInput> {
        let path = self.path(symbol, field);
        path.is_file().then(|| values(&path, self.stamps.len())).transpose()
    }

    pub(in crate::user_files) fn rows(&self, symbol: Symbol) -> Result<Vec<QlibRow>, BadInput> {
        let [open, high, low, close, volume] = ["open", "high", "low", "close", "volume"]
            .map(|field| values(&self.path(symbol, field), self.stamps.len()));
        let (prices, volumes) = ([open?, high?, low?, close?], volume?);
        let [factors, amounts, vwaps] = ["factor", "amount", "vwap"].map(|field| self.optional(symbol, field));
        let (factors, amounts, vwaps) = (factors?, amounts?, vwaps?);
        let mut rows = Vec::new();
        for (row, &stamp) in self.stamps.iter().enumerate().filter(|&(row, _)| !prices[3][row].is_nan()) {
            let value = |field: &Option<Vec<f32>>| field.as_ref().map(|values| f64::from(values[row]));
            let factor = value(&factors).unwrap_or(1.0);
            let bar = StampedBar {
                stamp,
                prices: prices.each_ref().map(|field| shortest(field[row], factor)),
                volume: shortest(volumes[row], factor.recip()),
                amount: value(&amounts).filter(|amount| !amount.is_nan()).unwrap_or_default(),
            };
            let vwap = value(&vwaps).map(|vwap| vwap / factor).filter(|vwap| vwap.is_normal());
            rows.push(QlibRow { row, bar, vwap });
        }
        Ok(rows)
    }
}

/// The number with the fewest decimals that gives `stored` when it is multiplied by `factor`. This undoes float32's
/// rounding, so a price comes back as 9.64 and not as 9.6400003.
pub(super) fn shortest(stored: f32, factor: f64) -> f64 {
    let plain = f64::from(stored) / factor;
    let rounded = [1.0, 1e2, 1e3].map(|scale| (plain * scale).round() / scale);
    rounded.into_iter().find(|rounded| (rounded * factor) as f32 == stored).unwrap_or(plain)
}

pub(super) fn read(folder: &Path, frequency: BarLength, rows: &mut Rows) -> Result<(), BadInput> {
    let minutes = QlibMinutes::open(folder, frequency)?;
    rows.units = Hints::new("", "", Some(Units::PLAIN));
    let mut has_amounts = false;
    for (&symbol, path) in &minutes.instruments {
        has_amounts |= minutes.path(symbol, "amount").is_file();
        for QlibRow { mut bar, vwap, .. } in minutes.rows(symbol)? {
            if !has_amounts {
                bar.amount = vwap.unwrap_or_default() * bar.volume;
            }
            rows.add(symbol, bar).at(format_args!("{}, {}", path.display(), bar.stamp))?;
        }
    }
    rows.amounts_are_derived = !has_amounts;
    Ok(())
}

fn calendar(path: &Path) -> Result<Vec<Timestamp>, BadInput> {
    let text = files::read_text(path)?;
    let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
    let stamp = |(number, line): (usize, &str)| {
        read_timestamp(line)
            .ok_or("expected a time, as in 2025-01-02 09:30:00")
            .at(format_args!("{}, line {number}", path.display()))
    };
    lines.map(stamp).collect()
}

/// Returns a value for each row of the calendar. The file's first number is the row of its first value.
fn values(path: &Path, rows: usize) -> Result<Vec<f32>, BadInput> {
    let bytes = files::read(path)?;
    let (words, rest) = bytes.as_chunks::<4>();
    let mut numbers = words.iter().map(|&word| f32::from_le_bytes(word));
    let first_row = numbers.next().unwrap_or_default();
    let fits = first_row >= 0.0 && (first_row as usize).saturating_add(numbers.len()) <= rows;
    if !rest.is_empty() || !fits {
        return Err(BadInput::new(path.display(), "it is cut short, or does not fit the folder's calendar"));
    }
    let mut values = vec![f32::NAN; first_row as usize];
    values.extend(numbers);
    values.resize(rows, f32::NAN);
    Ok(values)
}

//! Qlib's intraday folders, from `1min` to `60min`.

use std::{fs, path::Path};

use qlive_contracts::{BadInput, Locate, Symbol, Timestamp, files};

use super::rows::{Rows, StampedBar};
use crate::table_reader::read_timestamp;

const FREQUENCIES: [&str; 6] = ["1min", "5min", "10min", "15min", "30min", "60min"];

/// The finest frequency that the folder has.
pub(super) fn frequency(folder: &Path) -> Option<&'static str> {
    FREQUENCIES.into_iter().find(|frequency| folder.join(format!("calendars/{frequency}.txt")).is_file())
}

pub(super) fn read(folder: &Path, frequency: &str, rows: &mut Rows) -> Result<(), BadInput> {
    let stamps = calendar(&folder.join(format!("calendars/{frequency}.txt")))?;
    let features = folder.join("features");
    for entry in fs::read_dir(&features).at(features.display())? {
        let path = entry.at(features.display())?.path();
        let Ok(symbol) = path.file_name().unwrap_or_default().to_string_lossy().parse::<Symbol>() else { continue };
        let file = |field: &str| path.join(format!("{field}.{frequency}.bin"));
        if !file("close").is_file() {
            continue;
        }
        let [open, high, low, close, volume] =
            ["open", "high", "low", "close", "volume"].map(|field| values(&file(field), stamps.len()));
        let (prices, volume) = ([open?, high?, low?, close?], volume?);
        let factors = file("factor").is_file().then(|| values(&file("factor"), stamps.len())).transpose()?;
        for (row, &stamp) in stamps.iter().enumerate() {
            let factor = factors.as_ref().map_or(1.0, |factors| factors[row]);
            let prices = prices.each_ref().map(|field| field[row] / factor);
            rows.add(symbol, StampedBar { stamp, prices, volume: volume[row] * factor }).at(path.display())?;
        }
    }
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

//! TDX's binary `.lc1` and `.lc5` files.

use std::path::Path;

use qlive_contracts::{BadInput, Day, Locate, TimeOfDay, files};

use super::rows::{Rows, StampedBar};
use crate::user_files::{instrument::Naming, warnings::Warnings};

const RECORD_BYTES: usize = 32;

pub(super) fn read(path: &Path, rows: &mut Rows) -> Result<(), BadInput> {
    let place = path.display().to_string();
    let naming = Naming { path: Some(path), ..Naming::default() };
    let symbol = naming.of_file(&[], &place, &mut Warnings::default());
    let symbol = symbol.map_err(|_| BadInput::new(&place, "its name has no code, as in sh600000.lc1"))?;
    let bytes = files::read(path)?;
    let (records, []) = bytes.as_chunks::<RECORD_BYTES>() else {
        let cause =
            format!("is cut short: {} bytes is not a whole number of 32-byte records; copy it again", bytes.len());
        return Err(BadInput::new(place, cause));
    };
    for (number, record) in (1..).zip(records) {
        let bar = bar(record).ok_or_else(|| "it has no valid date and time; copy the file again".to_owned());
        bar.and_then(|bar| rows.add(symbol, bar)).at(format_args!("{place}, record {number}"))?;
    }
    Ok(())
}

/// A record has its date, its minute of the day, four prices, the amount and the volume.
fn bar(record: &[u8; RECORD_BYTES]) -> Option<StampedBar> {
    let [date, minute] = [0, 1].map(|index| i32::from(u16::from_le_bytes(record.as_chunks::<2>().0[index])));
    let day = Day::from_ymd(date / 2048 + 2004, (date % 2048 / 100) as u32, (date % 2048 % 100) as u32)?;
    let words = record.as_chunks::<4>().0;
    (minute < 24 * 60).then(|| StampedBar {
        stamp: day.at(TimeOfDay::hms(0, minute, 0)),
        prices: [1, 2, 3, 4].map(|index| f32::from_le_bytes(words[index])),
        volume: u32::from_le_bytes(words[6]) as f32,
    })
}

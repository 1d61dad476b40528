//! TDX's binary `.lc1` and `.lc5` files.

use std::path::Path;

use qlive_contracts::{BadInput, Locate, files};

use super::{
    qlib::shortest,
    rows::{Rows, StampedBar, read_tdx_stamp},
};
use crate::user_files::{
    instrument::Naming,
    units::{Hints, Units},
    warnings::Warnings,
};

const RECORD_BYTES: usize = 32;

pub(super) fn read(path: &Path, naming: Naming<'_>, rows: &mut Rows, warnings: &mut Warnings) -> Result<(), BadInput> {
    let place = path.display().to_string();
    let symbol = naming.of_file(&[], &place, warnings);
    let symbol = symbol.map_err(|_| BadInput::new(&place, "its name has no code, as in sh600000.lc1"))?;
    let bytes = files::read(path)?;
    let (records, []) = bytes.as_chunks::<RECORD_BYTES>() else {
        let cause =
            format!("is cut short: {} bytes is not a whole number of 32-byte records; copy it again", bytes.len());
        return Err(BadInput::new(place, cause));
    };
    rows.units = Hints::new("", "", Some(Units::PLAIN));
    for (number, record) in (1..).zip(records) {
        let bar = bar(record).ok_or_else(|| "it has no valid date and time; copy the file again".to_owned());
        bar.and_then(|bar| rows.add(symbol, bar)).at(format_args!("{place}, record {number}"))?;
    }
    Ok(())
}

/// A record has its stamp, four prices, the amount and the volume.
fn bar(record: &[u8; RECORD_BYTES]) -> Option<StampedBar> {
    let words = record.as_chunks::<4>().0;
    Some(StampedBar {
        stamp: read_tdx_stamp(words[0])?,
        prices: [1, 2, 3, 4].map(|index| shortest(f32::from_le_bytes(words[index]), 1.0)),
        amount: f32::from_le_bytes(words[5]).into(),
        volume: u32::from_le_bytes(words[6]).into(),
    })
}

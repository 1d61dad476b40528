//! The file in which a home keeps a day's minute bars, until its minute history has that day.

use std::{collections::BTreeMap, path::Path};

use qlive_contracts::{BadInput, Day, Locate, MINUTES_A_DAY, Symbol, files};
use serde::{Deserialize, Serialize};

use super::{day::LiveDay, instrument::InstrumentMinutes};

/// The last byte is the format's version. The rest of the file is a [`KeptDay`] in postcard's encoding.
const MAGIC: &[u8] = b"QLMINUTES\n\x01";

#[derive(Serialize, Deserialize)]
struct KeptDay {
    day: Day,
    heard: Vec<bool>,
    suspended: BTreeMap<Symbol, u32>,
    instruments: Vec<(Symbol, InstrumentMinutes)>,
}

impl LiveDay {
    pub fn write(&self, path: &Path) -> Result<(), BadInput> {
        let kept = (self.day, &self.heard, &self.suspended, self.instruments.values());
        files::write_whole(path, postcard::to_extend(&kept, MAGIC.to_vec()).at(path.display())?)
    }

    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let bytes = files::read(path)?;
        let kept = bytes.strip_prefix(MAGIC).and_then(|rest| postcard::from_bytes::<KeptDay>(rest).ok());
        let is_whole = |kept: &KeptDay| {
            kept.heard.len() == MINUTES_A_DAY as usize && kept.instruments.iter().all(|(_, own)| own.is_whole())
        };
        let cause = "damaged, or written by a newer qlive; delete it, and add that day to the minute history";
        let KeptDay { day, heard, suspended, instruments } = kept.filter(is_whole).ok_or(cause).at(path.display())?;
        let mut live = Self::new(day);
        (live.heard, live.suspended, live.closed) = (heard, suspended, MINUTES_A_DAY - 1);
        for (symbol, own) in instruments {
            live.instruments.insert(symbol, (symbol, own));
        }
        Ok(live)
    }
}
